#include "elementwise/cpu_kernel.h"
#include "ops/extremum/extremum_math.h"

namespace paddle_compat::elementwise {

template struct CpuKernels<Extremum<true, false>, kCompiledIsa>;
template struct CpuKernels<Extremum<true, true>, kCompiledIsa>;
template struct CpuKernels<Extremum<false, false>, kCompiledIsa>;
template struct CpuKernels<Extremum<false, true>, kCompiledIsa>;
template struct CpuKernels<ExtremumGrad<false>, kCompiledIsa>;
template struct CpuKernels<ExtremumGrad<true>, kCompiledIsa>;

}  // namespace paddle_compat::elementwise
