#include "elementwise/cpu_kernel.h"
#include "ops/atan2/atan2_math.h"

namespace paddle_compat::elementwise {

template struct CpuKernels<Atan2, kCompiledIsa>;
template struct CpuKernels<Atan2Grad, kCompiledIsa>;

}  // namespace paddle_compat::elementwise
