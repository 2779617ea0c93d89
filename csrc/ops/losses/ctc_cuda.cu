// The CTC loss's CUDA kernels. They use no atomics, so every run gives the same bits.

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/losses/ctc_cuda.h"

namespace paddle_compat {
namespace {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kMostThreads = 256;
constexpr int64_t kMostBlocks = 1 << 20;

template <class T>
constexpr T kImpossible = -std::numeric_limits<T>::infinity();

// log(exp(a) + exp(b) + exp(c))
template <class T>
__device__ T log_of_sum(T a, T b, T c) {
  const T largest = std::max(std::max(a, b), c);
  const T shift = largest == kImpossible<T> ? 0 : largest;
  return std::log(std::exp(a - shift) + std::exp(b - shift) + std::exp(c - shift)) + shift;
}

// One sequence of the batch, in one direction.
template <class T>
struct Sequence {
  __device__ Sequence(const CtcArrays<T>& arrays, int64_t index, bool is_reversed)
      : arrays(arrays),
        index(index),
        is_reversed(is_reversed),
        steps(arrays.input_lengths[index]),
        length(arrays.label_lengths[index]) {}

  __device__ int64_t states() const { return (2 * length) + 1; }

  __device__ int64_t class_of(int64_t state) const {
    const int64_t at = is_reversed ? length - 1 - (state / 2) : state / 2;
    return state % 2 == 0 ? arrays.blank : arrays.labels[(index * arrays.width) + at];
  }

  __device__ T log_prob(int64_t step, int64_t state) const {
    const int64_t row = ((is_reversed ? steps - 1 - step : step) * arrays.batch) + index;
    return arrays.log_probs[(row * arrays.classes) + class_of(state)];
  }

  __device__ T* paths(int64_t step) const {
    const int64_t table = (is_reversed ? arrays.batch : 0) + index;
    return arrays.paths + (((table * arrays.steps) + step) * ((2 * arrays.width) + 1));
  }

  // The log-probability of the paths that may enter a state at a step. A path may stay, move on by
  // one state, or skip the blank between two different classes.
  __device__ T entering(int64_t step, int64_t state, bool may_skip) const {
    if (step == 0) {
      return state < 2 ? 0 : kImpossible<T>;
    }
    const T* before = paths(step - 1) + state;
    return log_of_sum(before[0], state > 0 ? before[-1] : kImpossible<T>,
                      may_skip ? before[-2] : kImpossible<T>);
  }

  // All the block's threads must call it.
  __device__ bool is_valid() const {
    bool holds = 0 <= steps && steps <= arrays.steps && 0 <= length && length <= arrays.width;
    for (int64_t at = threadIdx.x; holds && at < length; at += blockDim.x) {
      const int64_t label = class_of((2 * at) + 1);
      holds = 0 <= label && label < arrays.classes;
    }
    return __syncthreads_and(static_cast<int>(holds)) != 0;
  }

  const CtcArrays<T>& arrays;
  int64_t index;
  bool is_reversed;
  int64_t steps;
  int64_t length;
};

// A block takes one sequence in one direction, and its threads share out the states.
template <class T>
__global__ void __launch_bounds__(kMostThreads) ctc_paths_kernel(const CtcArrays<T> arrays) {
  const Sequence<T> sequence(arrays, blockIdx.x, blockIdx.y == 1);
  const bool is_valid = sequence.is_valid();
  for (int64_t step = 0; is_valid && step < sequence.steps; ++step) {
    for (int64_t state = threadIdx.x; state < sequence.states(); state += blockDim.x) {
      const bool may_skip = state > 1 && sequence.class_of(state) != sequence.class_of(state - 2);
      sequence.paths(step)[state] =
          sequence.entering(step, state, may_skip) + sequence.log_prob(step, state);
    }
    __syncthreads();
  }
  if (threadIdx.x == 0 && !sequence.is_reversed) {
    // A whole path ends in one of the last two states, so one more step could enter the last.
    const T total =
        is_valid ? sequence.entering(sequence.steps, sequence.states() - 1, false) : kImpossible<T>;
    arrays.log_likelihoods[sequence.index] = total;
    arrays.losses[sequence.index] = total == kImpossible<T> ? 0 : -total;
    arrays.is_valid[sequence.index] = is_valid;
  }
}

// Takes from each class of the label the share of all paths that are in that class at this step.
// The thread of a class's first state does so for all its states.
template <class T>
__device__ void subtract_occupancies(const Sequence<T>& sequence, int64_t step, T scale, T* row) {
  const Sequence<T> reversed(sequence.arrays, sequence.index, true);
  const int64_t states = sequence.states();
  const T* from_start = sequence.paths(step);
  const T* from_end = reversed.paths(sequence.steps - 1 - step);
  const T total = sequence.arrays.log_likelihoods[sequence.index];
  for (int64_t state = threadIdx.x; state < states; state += blockDim.x) {
    const int64_t own = sequence.class_of(state);
    int64_t first = 0;
    while (sequence.class_of(first) != own) {
      ++first;
    }
    const T log_prob = sequence.log_prob(step, state);  // both directions have counted it
    if (first != state || log_prob == kImpossible<T>) {
      continue;
    }
    T share = 0;
    for (int64_t other = state; other < states; ++other) {
      if (sequence.class_of(other) == own) {
        share += std::exp(from_start[other] + from_end[states - 1 - other] - log_prob - total);
      }
    }
    row[own] = (std::exp(log_prob) - share) * scale;
  }
}

// A block takes one step of one sequence at a time.
template <class T>
__global__ void __launch_bounds__(kMostThreads)
    ctc_gradient_kernel(const CtcArrays<T> arrays, const T* out_grad, T* gradient) {
  for (int64_t row = blockIdx.x; row < arrays.steps * arrays.batch; row += gridDim.x) {
    const Sequence<T> sequence(arrays, row % arrays.batch, false);
    const int64_t step = row / arrays.batch;
    const bool counts =
        step < sequence.steps && arrays.log_likelihoods[sequence.index] != kImpossible<T>;
    const T scale = out_grad[sequence.index];
    const int64_t start = row * arrays.classes;
    for (int64_t at = start + threadIdx.x; at < start + arrays.classes; at += blockDim.x) {
      gradient[at] = counts ? std::exp(arrays.log_probs[at]) * scale : 0;
    }
    __syncthreads();
    if (counts) {
      subtract_occupancies(sequence, step, scale, gradient + start);
    }
  }
}

unsigned threads_for(int64_t items) {
  return std::min((items + kWarpSize - 1) / kWarpSize * kWarpSize, kMostThreads);
}

}  // namespace

template <class T>
void ctc_paths_on_cuda(const CtcArrays<T>& arrays, int64_t directions, c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  const dim3 blocks(arrays.batch, directions);
  const unsigned threads = threads_for((2 * arrays.width) + 1);
  ctc_paths_kernel<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(arrays);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

template <class T>
void ctc_gradient_on_cuda(const CtcArrays<T>& arrays, const T* out_grad, T* gradient,
                          c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  const unsigned blocks = std::min(arrays.steps * arrays.batch, kMostBlocks);
  const unsigned threads = threads_for(std::max(arrays.classes, (2 * arrays.width) + 1));
  ctc_gradient_kernel<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(arrays, out_grad,
                                                                                 gradient);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

template void ctc_paths_on_cuda(const CtcArrays<float>&, int64_t, c10::Device);
template void ctc_paths_on_cuda(const CtcArrays<double>&, int64_t, c10::Device);
template void ctc_gradient_on_cuda(const CtcArrays<float>&, const float*, float*, c10::Device);
template void ctc_gradient_on_cuda(const CtcArrays<double>&, const double*, double*, c10::Device);

}  // namespace paddle_compat
