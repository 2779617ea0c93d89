// The detection operators' CUDA kernels. Each thread calls a function object with its index.

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <algorithm>

#include "ops/detection/overlaps.h"
#include "ops/detection/samplers.h"
#include "ops/detection/taps.h"

namespace paddle_compat {
namespace {

constexpr int64_t kThreads = 256;
constexpr int64_t kMostBlocks = 1 << 20;

template <class Work>
__global__ void __launch_bounds__(kThreads) for_each_kernel(const Work work, int64_t count) {
  const int64_t threads = gridDim.x * kThreads;
  for (int64_t index = (blockIdx.x * kThreads) + threadIdx.x; index < count; index += threads) {
    work(index);
  }
}

}  // namespace

template <class Work>
void for_each_on_cuda(const Work& work, int64_t count, c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  const auto blocks = static_cast<unsigned>(std::min((count / kThreads) + 1, kMostBlocks));
  for_each_kernel<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(work, count);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

#define PADDLE_COMPAT_KERNEL(...) \
  template void for_each_on_cuda(const __VA_ARGS__&, int64_t, c10::Device)

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define PADDLE_COMPAT_KERNELS(T)                                \
  PADDLE_COMPAT_KERNEL(OneElement<RoiAlign<T>, Gather<T>>);     \
  PADDLE_COMPAT_KERNEL(OneElement<RoiAlign<T>, Scatter<T>>);    \
  PADDLE_COMPAT_KERNEL(OneElement<PsRoiPool<T>, Gather<T>>);    \
  PADDLE_COMPAT_KERNEL(OneElement<PsRoiPool<T>, Scatter<T>>);   \
  PADDLE_COMPAT_KERNEL(OneElement<RoiPool<T>, FindLargest<T>>); \
  PADDLE_COMPAT_KERNEL(OneElement<Points<T>, Gather<T>>);       \
  PADDLE_COMPAT_KERNEL(OneElement<Points<T>, Scatter<T>>);      \
  PADDLE_COMPAT_KERNEL(PointGradient<T>);                       \
  PADDLE_COMPAT_KERNEL(OverlapBits<T>)
// NOLINTEND(bugprone-macro-parentheses)

PADDLE_COMPAT_KERNELS(float);
PADDLE_COMPAT_KERNELS(double);

}  // namespace paddle_compat
