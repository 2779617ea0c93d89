#include "elementwise/cuda_loop.cuh"
#include "ops/trunc/trunc_math.h"

namespace paddle_compat::elementwise {

template struct CudaKernels<Trunc>;

}  // namespace paddle_compat::elementwise
