#include "elementwise/cuda_kernel.cuh"
#include "ops/reductions/reductions.h"

namespace paddle_compat::elementwise {

template <>
inline constexpr bool kIsSummed<WhereTied> = true;  // to count the ties

template struct CudaKernels<Reductions>;

}  // namespace paddle_compat::elementwise
