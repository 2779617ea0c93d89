// Kernels and launches that are wrong on purpose, for test_simulator.py. Most functions double
// `count` floats, or try to, and each returns the launch's error.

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

__global__ void twice_with_barrier(float* data) {
  const float value = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = 2 * value;
}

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

const char* outcome() {
  return cudaGetErrorString(cudaGetLastError());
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

const char* uses_a_barrier(float* data, int count, cudaStream_t stream) {
  twice_with_barrier<<<1, count, 0, stream>>>(data);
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
