#include "elementwise/cpu_kernel.h"
#include "ops/lerp/lerp_math.h"

namespace paddle_compat::elementwise {

template struct CpuKernels<Lerp<false>, kCompiledIsa>;
template struct CpuKernels<Lerp<true>, kCompiledIsa>;
template struct CpuKernels<LerpGrad<false>, kCompiledIsa>;
template struct CpuKernels<LerpGrad<true>, kCompiledIsa>;

}  // namespace paddle_compat::elementwise
