// Kernels and launches that are wrong on purpose, for test_simulator.py. Most functions double
// `count` floats, or try to, and each returns the launch's error.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

namespace {

constexpr int kThreads = 64;

__global__ void twice(float* data, unsigned count) {
  if (threadIdx.x < count) {
    data[threadIdx.x] *= 2;
  }
}

__global__ void twice_in_packets(float4* data) {
  const float4 packet = data[threadIdx.x];
  data[threadIdx.x] = {2 * packet.x, 2 * packet.y, 2 * packet.z, 2 * packet.w};
}

// Shared memory is declared as an array, and CUDA's votes take their predicates as int.
// NOLINTBEGIN(modernize-avoid-c-arrays, readability-implicit-bool-conversion)

constexpr unsigned kFullMask = ~0U;

enum class Fault : unsigned char {
  kNone,
  kOverrun,
  kUnwritten,
  kReadTooEarly,
  kWriteTooEarly,
  kSkippedBarrier,
  kNoWarpBarrier,
};

// Reverses the kThreads floats of each block: three times in all, of which the last two are within
// each warp and cancel.
template <Fault kFault>
__device__ void reverse_through(volatile float* shared, float* data) {
  const unsigned thread = (threadIdx.y * blockDim.x) + threadIdx.x;
  float& value = data[(blockIdx.z * kThreads) + thread];
  if (kFault != Fault::kUnwritten || blockIdx.z == 0 || thread != 5) {
    shared[kFault == Fault::kOverrun ? thread + 1 : thread] = value;
  }
  if (kFault == Fault::kSkippedBarrier && thread != 40) {
    __syncthreads();
  }
  if (kFault != Fault::kReadTooEarly) {
    __syncthreads();
  }
  // The first warp runs first, so an early read of its part is a race and nothing else.
  value = shared[kFault == Fault::kReadTooEarly ? thread % 32 : kThreads - 1 - thread];
  if (kFault != Fault::kWriteTooEarly) {
    __syncthreads();
  }
  for (int turn = 0; turn < 2; ++turn) {
    shared[thread] = value;
    if (kFault != Fault::kNoWarpBarrier) {
      __syncwarp();
    }
    value = shared[thread ^ 31];
    __syncwarp();
  }
}

template <Fault kFault>
__global__ void reverse(float* data) {
  __shared__ float shared[kThreads];
  reverse_through<kFault>(shared, data);
}

// The compiler cannot know which memory the pointer is to, so it uses generic addresses.
__global__ void reverse_in_dynamic_memory(float* data, float* scratch) {
  extern __shared__ float dynamic[];
  reverse_through<Fault::kNone>(scratch == nullptr ? dynamic : scratch, data);
}

// Row r of `data` gets each lane's result of the r-th call.
__global__ void shuffle_and_vote(int* data) {
  const int lane = static_cast<int>(threadIdx.x);
  const int results[] = {
      __shfl_sync(kFullMask, lane, 3, 8),
      __shfl_up_sync(kFullMask, lane, 2, 16),
      __shfl_down_sync(kFullMask, lane, 5),
      __shfl_xor_sync(kFullMask, lane, 9),
      __shfl_xor_sync(lane < 16 ? 0xFFFFU : 0xFFFF0000U, lane, 1),
      static_cast<int>(__ballot_sync(kFullMask, lane % 2 == 0)),
      __any_sync(kFullMask, lane == 7),
      __all_sync(kFullMask, lane != 7),
      __syncthreads_count(lane < 11),
      __syncthreads_or(lane == 7),
      __syncthreads_and(lane != 7),
  };
  for (const int result : results) {
    data[lane] = result;
    data += 32;
  }
}

__global__ void sum_of_warp(float* data) {
  float sum = data[threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(kFullMask, sum, distance);
  }
  data[threadIdx.x] = sum;
}

__global__ void integer_atomics(int* data) {
  __shared__ int total;
  const int thread = static_cast<int>(threadIdx.x);
  if (thread == 0) {
    total = 0;
  }
  __syncthreads();
  atomicAdd(&total, thread);
  atomicMax(&data[1], thread);
  atomicMin(&data[2], -thread);
  atomicOr(&data[3], 1 << (thread % 4));
  atomicCAS(&data[4], 0, 7);
  atomicInc(reinterpret_cast<unsigned*>(&data[5]), 9);
  __threadfence();
  __syncthreads();
  atomicExch(&data[0], total);
}

struct Choices {
  int of_row[12];
};

// A row of `data` for each block. The choice is an indexed load from a parameter, and a jump table.
template <class T>
__global__ void functions(T* data, Choices choices) {
  T& x = data[(blockIdx.x * blockDim.x) + threadIdx.x];
  switch (choices.of_row[blockIdx.x]) {
    case 0:
      x = exp(x);
      break;
    case 1:
      x = exp2(x);
      break;
    case 2:
      x = log(x);
      break;
    case 3:
      x = log1p(x);
      break;
    case 4:
      x = sqrt(x);
      break;
    case 5:
      x = rsqrt(x);
      break;
    case 6:
      x = 1 / x;
      break;
    case 7:
      x = x / 3;
      break;
    case 8:
      x = tanh(x);
      break;
    case 9:
      x = erf(x);
      break;
    case 10:
      x = __half22float2(__floats2half2_rn(0, x)).y + static_cast<T>(__half(x));
      break;
    case 11:
      x = __bfloat1622float2(__floats2bfloat162_rn(x, 0)).x + static_cast<float>(__nv_bfloat16(x));
      break;
    default:
      break;
  }
}

// NOLINTEND(modernize-avoid-c-arrays, readability-implicit-bool-conversion)

// The first element gains them all, and each other one becomes the total that its thread found.
__global__ void running_total(float* data) {
  data[threadIdx.x + 1] = atomicAdd(data, data[threadIdx.x + 1]);
}

__global__ void quotient_and_remainder(int* data) {
  const int dividend = data[0];
  const int divisor = data[1];
  data[0] = dividend / divisor;
  data[1] = data[2] % divisor;
}

__global__ void round_floor_and_ceil(float* data) {
  data[0] = roundf(data[0]);
  data[1] = floorf(data[1]);
  data[2] = ceilf(data[2]);
}

__global__ void nap() {
  __nanosleep(1);
}

const char* outcome() {
  return cudaGetErrorString(cudaGetLastError());
}

const dim3 kTwoBlocks(1, 1, 2);
const dim3 kSquare(8, 8);

template <class T>
const char* apply_functions(T* data, int count, cudaStream_t stream) {
  functions<<<12, count / 12, 0, stream>>>(data, {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}});
  return outcome();
}

}  // namespace

extern "C" {

const char* correct(float* data, int count, cudaStream_t stream) {
  twice<<<1, kThreads, 0, stream>>>(data, count);
  return outcome();
}

const char* assumes_alignment(float* data, int count, cudaStream_t stream) {
  twice_in_packets<<<1, count / 4, 0, stream>>>(reinterpret_cast<float4*>(data));
  return outcome();
}

const char* overruns(float* data, int count, cudaStream_t stream) {
  return correct(data, count + 1, stream);
}

const char* uses_the_default_stream(float* data, int count, cudaStream_t /*stream*/) {
  return correct(data, count, nullptr);
}

#define REVERSES(name, fault)                                         \
  const char* name(float* data, int /*count*/, cudaStream_t stream) { \
    reverse<Fault::fault><<<kTwoBlocks, kSquare, 0, stream>>>(data);  \
    return outcome();                                                 \
  }

REVERSES(reverses, kNone)
REVERSES(overruns_shared_memory, kOverrun)
REVERSES(leaves_a_gap, kUnwritten)
REVERSES(reads_too_early, kReadTooEarly)
REVERSES(writes_too_early, kWriteTooEarly)
REVERSES(skips_a_barrier, kSkippedBarrier)
REVERSES(trusts_the_warp, kNoWarpBarrier)

// Half of `count` floats are shared.
const char* reverses_in_dynamic_memory(float* data, int count, cudaStream_t stream) {
  const size_t bytes = count / 2 * sizeof(float);
  reverse_in_dynamic_memory<<<kTwoBlocks, kSquare, bytes, stream>>>(data, nullptr);
  return outcome();
}

const char* shuffles_and_votes(int* data, int /*count*/, cudaStream_t stream) {
  shuffle_and_vote<<<1, 32, 0, stream>>>(data);
  return outcome();
}

const char* assumes_a_whole_warp(float* data, int count, cudaStream_t stream) {
  sum_of_warp<<<1, count, 0, stream>>>(data);
  return outcome();
}

const char* updates_atomically(int* data, int /*count*/, cudaStream_t stream) {
  integer_atomics<<<1, kThreads, 0, stream>>>(data);
  return outcome();
}

const char* functions_of_float32(float* data, int count, cudaStream_t stream) {
  return apply_functions(data, count, stream);
}

const char* functions_of_float64(double* data, int count, cudaStream_t stream) {
  return apply_functions(data, count, stream);
}

const char* sleeps(float* /*data*/, int /*count*/, cudaStream_t stream) {
  nap<<<1, 1, 0, stream>>>();
  return outcome();
}

const char* adds_atomically(float* data, int count, cudaStream_t stream) {
  running_total<<<1, count - 1, 0, stream>>>(data);
  return outcome();
}

const char* divides(int* data, int /*count*/, cudaStream_t stream) {
  quotient_and_remainder<<<1, 1, 0, stream>>>(data);
  return outcome();
}

const char* rounds(float* data, int /*count*/, cudaStream_t stream) {
  round_floor_and_ceil<<<1, 1, 0, stream>>>(data);
  return outcome();
}

const char* prefetches(float* data, int count, cudaStream_t stream) {
  cudaMemPrefetchAsync(data, count * sizeof(float), cudaMemLocation{}, 0, stream);
  return outcome();
}

}  // extern "C"
