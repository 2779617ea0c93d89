#include "elementwise/cpu_kernel.h"
#include "ops/trunc/trunc_math.h"

namespace paddle_compat::elementwise {

template struct CpuKernels<Trunc, kCompiledIsa>;

}  // namespace paddle_compat::elementwise
