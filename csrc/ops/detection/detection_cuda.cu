// The detection operators' CUDA kernels.

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/TypeCast.h>

#include <algorithm>

#include "ops/detection/device_suppression.h"
#include "ops/detection/samplers.h"
#include "ops/detection/taps.h"

namespace paddle_compat {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr int64_t kThreads = 256;
constexpr int64_t kMostBlocks = 1 << 20;

// Each thread calls a function object with its index.
template <class Work>
__global__ void __launch_bounds__(kThreads) for_each_kernel(const Work work, int64_t count) {
  const int64_t threads = gridDim.x * kThreads;
  for (int64_t index = (blockIdx.x * kThreads) + threadIdx.x; index < count; index += threads) {
    work(index);
  }
}

// Whether no earlier thread of the block has a bit set in its warp's word.
__device__ bool is_first_in_block(const std::array<unsigned, kThreads / kWarpSize>& words) {
  const unsigned warp = threadIdx.x / kWarpSize;
  unsigned earlier = words[warp] & ((1U << (threadIdx.x % kWarpSize)) - 1);
  for (unsigned other = 0; other < warp; ++other) {
    earlier |= words[other];
  }
  return earlier == 0;
}

// The block goes through its list in chunks, with a box for each thread. A box first meets those
// that earlier chunks have kept. Then the best one left is kept and the others meet it, until none
// is left. The threshold only falls, so a box that is out stays out.
template <class Job>
__global__ void __launch_bounds__(kThreads) greedy_kernel(const Job job) {
  using Box = Job::Box;
  __shared__ std::array<unsigned, kThreads / kWarpSize> still_in;
  const BoxList list = job.list(blockIdx.x);
  const int64_t end = list.first + list.count;
  Box* kept = reinterpret_cast<Box*>(job.settings.kept) + list.first;
  int64_t kept_count = 0;
  auto threshold = job.settings.threshold;
  for (int64_t chunk = list.first; chunk < end && kept_count < job.settings.limit;
       chunk += kThreads) {
    const int64_t at = chunk + threadIdx.x;
    bool is_in = at < end && job.is_candidate(at);
    const Box box = is_in ? job.box(list, at) : Box{};
    auto largest = kDropped<decltype(threshold)>;
    const auto meet = [&](int64_t index) {
      const auto overlap = job.overlap(box, kept[index]);
      is_in = overlap <= threshold && largest <= threshold;
      largest = std::max(largest, overlap);
    };
    for (int64_t index = 0; is_in && index < kept_count; ++index) {
      meet(index);
    }
    while (kept_count < job.settings.limit) {
      const unsigned word = __ballot_sync(~0U, static_cast<int>(is_in));
      if (threadIdx.x % kWarpSize == 0) {
        still_in[threadIdx.x / kWarpSize] = word;
      }
      if (__syncthreads_or(static_cast<int>(is_in)) == 0) {
        break;
      }
      if (is_in && is_first_in_block(still_in)) {
        kept[kept_count] = box;
        job.keep(list, at);
        is_in = false;
      }
      __syncthreads();
      threshold = next_threshold(threshold, job.settings.eta);
      if (is_in) {
        meet(kept_count);
      }
      ++kept_count;
    }
  }
}

}  // namespace

template <class Job>
void suppress_on_cuda(const Job& job, int64_t lists, c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  const auto blocks = c10::checked_convert<int32_t>(lists, "a number of lists");
  greedy_kernel<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(job);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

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
#define PADDLE_COMPAT_KERNELS(T)                                                    \
  PADDLE_COMPAT_KERNEL(OneElement<RoiAlign<T>, Gather<T>>);                         \
  PADDLE_COMPAT_KERNEL(OneElement<RoiAlign<T>, Scatter<T>>);                        \
  PADDLE_COMPAT_KERNEL(OneElement<PsRoiPool<T>, Gather<T>>);                        \
  PADDLE_COMPAT_KERNEL(OneElement<PsRoiPool<T>, Scatter<T>>);                       \
  PADDLE_COMPAT_KERNEL(OneElement<RoiPool<T>, FindLargest<T>>);                     \
  PADDLE_COMPAT_KERNEL(OneElement<Points<T>, Gather<T>>);                           \
  PADDLE_COMPAT_KERNEL(OneElement<Points<T>, Scatter<T>>);                          \
  PADDLE_COMPAT_KERNEL(PointGradient<T>);                                           \
  PADDLE_COMPAT_KERNEL(FindCandidates<T>);                                          \
  PADDLE_COMPAT_KERNEL(LargestOverlaps<T>);                                         \
  PADDLE_COMPAT_KERNEL(DecayScores<T>);                                             \
  PADDLE_COMPAT_KERNEL(PlaceSurvivors<T>);                                          \
  PADDLE_COMPAT_KERNEL(FillTable<T>);                                               \
  template void suppress_on_cuda(const GreedyAmongValid<T>&, int64_t, c10::Device); \
  template void suppress_on_cuda(const GreedyByClass<T>&, int64_t, c10::Device)
// NOLINTEND(bugprone-macro-parentheses)

PADDLE_COMPAT_KERNELS(float);
PADDLE_COMPAT_KERNELS(double);

}  // namespace paddle_compat
