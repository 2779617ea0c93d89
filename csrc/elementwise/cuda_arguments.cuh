// What the host passes to the kernels of cuda_kernel.cuh and cuda_sum_kernel.cuh. It is the same
// for every formula.

#pragma once

#include <c10/macros/Macros.h>  // which the next header needs, and does not include

#include <ATen/cuda/detail/IntegerDivider.cuh>
#include <array>
#include <cstdint>

#include "elementwise/formula.h"

namespace paddle_compat::elementwise {

inline constexpr int kMaxOperands = kMaxOutputs + kMaxInputs;

inline constexpr int kThreadsPerBlock = 128;
// A vectorized thread has so little to do that starting smaller blocks could limit its speed.
inline constexpr int kVectorizedThreads = 256;
inline constexpr int kSummingThreads = 256;
// What one thread takes of each operand, in the vectorized kernel and in the strided one.
inline constexpr int kPacketBytes = 16;
inline constexpr int kStridedElements = 4;

struct CudaOperand {
  char* data = nullptr;      // null for a number from the host
  std::uint64_t number = 0;  // its bits, in the compute type
  c10::ScalarType dtype = c10::ScalarType::Undefined;
  bool repeats = true;  // whether it is an input that broadcasts along the innermost axis
};

struct CudaOperands {
  std::int64_t count = 0;
  std::array<CudaOperand, kMaxOperands> tensors;  // the outputs, then the inputs
  std::array<CudaOperand, kMaxUniforms> uniforms;
};

struct CudaAxis {
  at::cuda::detail::IntDivider<std::uint32_t> size;
  std::array<std::uint32_t, kMaxOperands> strides;  // in bytes
};

// Innermost axis first.
template <int kAxes>
struct CudaLayout {
  static constexpr int kMaxRank = kAxes;
  int rank = 0;
  std::array<CudaAxis, kMaxRank> axes{};
};

// A launch has under 2^31 elements and no axis of size 1, so 30 axes are enough for any tensor.
// ATen's OffsetCalculator stops at 25.
using ElementLayout = CudaLayout<30>;
// Its innermost axis counts packets. Rank 0 stands for one axis of any length, whose last packet
// may be partial.
using PacketLayout = CudaLayout<4>;

// An axis of a sum. Its size may need 64 bits, for which ATen's IntDivider has no fast division.
struct SumAxis {
  std::uint64_t size = 1;
  // For n whose top bit is 0, n / size is (n + the upper half of n * multiplier) >> shift.
  std::uint64_t multiplier = 0;
  int shift = 0;
  std::array<std::int64_t, kMaxOperands> strides{};  // in bytes
};

// The kept axes or the summed ones, taken as one.
struct SumRange {
  std::int64_t count = 1;
  int first_axis = 0;
  int end_axis = 0;
  int log2_threads = 0;  // of a block, along this range
};

// See Note [Sums on CUDA]. A row is the innermost axis, which is the first of its range and counts
// groups of lanes.
struct SumLayout {
  int output = 0;  // the one that is summed
  bool row_is_summed = false;
  bool stores_packets =
      false;  // whether a thread's sums are an aligned packet of the kernel's dtype
  std::int64_t row_length = 0;  // in elements
  std::int64_t row_groups = 0;
  std::array<std::int64_t, kMaxOperands> lane_strides{};
  std::int64_t share_stride = 0;  // between the partial sums of blocks that share a sum
  SumRange kept;
  SumRange summed;
  std::array<SumAxis, 40>
      axes{};  // none has size 1, so these hold any tensor of under 2^41 elements
};

}  // namespace paddle_compat::elementwise
