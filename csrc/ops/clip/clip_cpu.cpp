#include "elementwise/cpu_kernel.h"
#include "ops/clip/clip_math.h"

namespace paddle_compat::elementwise {

template struct CpuKernels<Clip, kCompiledIsa>;
template struct CpuKernels<ClipGrad<false>, kCompiledIsa>;
template struct CpuKernels<ClipGrad<true>, kCompiledIsa>;

}  // namespace paddle_compat::elementwise
