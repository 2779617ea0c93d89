// Note [Sums on CUDA]
// The gradient of a broadcast operand is summed in the kernel that computes its terms, which also
// writes the other operand's gradient. Every axis is either kept or summed. A block is a rectangle
// of threads over those two ranges, with neighbouring threads along the innermost axis. Each thread
// adds a few terms in the compute type, and then the block adds up its threads' sums. A long sum is
// shared between blocks, whose partial sums a second launch adds in the same way. There are no
// atomics, and the order depends on the tensors' layout alone, so every run gives the same bits.
// As in Note [CUDA kernels], there is a vectorized kernel and a strided one. The first computes
// offsets in 32 bits, which is faster, and the second in 64 bits, so it takes tensors of any size.

#pragma once

#include "elementwise/cuda_elements.cuh"

namespace paddle_compat::elementwise {

__device__ __forceinline__ std::uint32_t upper_half_of_product(std::uint32_t a, std::uint32_t b) {
  return __umulhi(a, b);
}

__device__ __forceinline__ std::uint64_t upper_half_of_product(std::uint64_t a, std::uint64_t b) {
  return __umul64hi(a, b);
}

template <class Index, int kOperands>
struct SumPosition {
  std::array<Index, kOperands> offsets{};
  Index group = 0;  // along the row

  // Moves to `index` of a range.
  __device__ __forceinline__ void advance(const SumLayout& layout, const SumRange& range,
                                          bool has_row, Index index) {
#pragma unroll 1
    for (int number = range.first_axis; number < range.end_axis; ++number) {
      const SumAxis& axis = layout.axes[number];
      const Index outer =
          (index + upper_half_of_product(index, static_cast<Index>(axis.multiplier))) >> axis.shift;
      const Index coordinate = index - (outer * static_cast<Index>(axis.size));
      index = outer;
      if (has_row && number == range.first_axis) {
        group = coordinate;
      }
#pragma unroll
      for (int i = 0; i < kOperands; ++i) {
        offsets[i] += coordinate * static_cast<Index>(axis.strides[i]);
      }
    }
  }
};

// How many lanes of a group exist. In packets all do. Otherwise a group's elements lie `row_groups`
// apart, so that neighbouring threads read neighbouring elements, and the last may be past the end.
template <int kLanes, bool kInPackets>
__device__ __forceinline__ int lanes_in_group(const SumLayout& layout, std::int64_t group) {
  int lanes = 0;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    lanes += static_cast<int>(kInPackets || group + (lane * layout.row_groups) < layout.row_length);
  }
  return lanes;
}

// Applies F to one group, adds the terms to `sums`, and stores the other output if there is one.
template <class F, class T, bool kInPackets, class V, int kLanes>
__device__ __forceinline__ void add_group(const CudaOperands& operands, const SumLayout& layout,
                                          const auto& position, Packet<V, kLanes>& sums) {
  const int lanes = lanes_in_group<kLanes, kInPackets>(layout, position.group);
  const auto lanes_of = [&](int i) {
    return [&, i](int lane) {  // a lane past the end reads the first, so that a load needs no test
      return position.offsets[i] + (lane < lanes ? lane * layout.lane_strides[i] : 0);
    };
  };
  const auto load = [&](int i) {
    if constexpr (kInPackets) {
      return PacketLoad<T, kLanes>(operands.tensors[i], position.offsets[i]);
    } else {
      return gather<T, kLanes>(operands.tensors[i], lanes_of(i));
    }
  };
  apply_formula<F, T, kLanes>(operands, load, [&](int i, const Packet<V, kLanes>& results) {
    if (F::kArity.outputs == 1 || i == layout.output) {
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        sums[lane] += lane < lanes ? results[lane] : 0;
      }
    } else if (operands.tensors[i].data != nullptr) {
      if constexpr (kInPackets) {
        store_packet<T>(operands.tensors[i], position.offsets[i], results);
      } else {
        scatter<F::kDtypes>(operands.tensors[i], lanes_of(i), results, lanes);
      }
    }
  });
}

// Adds up the first kCount sums of each `1 << log2_threads` threads that lie `step` apart. The
// first of those threads gets the totals. Every thread of the block must call this.
template <int kCount, class V, int kLanes>
__device__ __forceinline__ void add_across_threads(Packet<V, kLanes>& sums, unsigned step,
                                                   int log2_threads, bool is_first) {
  constexpr unsigned kWarpSize = 32;
  const unsigned span = step << log2_threads;
#pragma unroll 1
  for (; step < span && step < kWarpSize; step *= 2) {
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      sums[lane] += __shfl_xor_sync(~0U, sums[lane], static_cast<int>(step));
    }
  }
  if (step == span) {
    return;
  }
  __shared__ V of_thread[kCount][kSummingThreads];  // NOLINT(*-avoid-c-arrays)
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) {
    of_thread[lane][threadIdx.x] = sums[lane];
  }
  __syncthreads();
#pragma unroll 1
  for (unsigned distance = step; is_first && distance < span; distance += step) {
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      sums[lane] += of_thread[lane][threadIdx.x + distance];
    }
  }
}

// blockIdx.x picks a part of the kept range, and blockIdx.y a share of the summed one.
template <class F, class T, int kLanes, bool kInPackets>
__device__ __forceinline__ void sum_block(const CudaOperands& operands, const SumLayout& layout) {
  using Index = std::conditional_t<kInPackets, std::uint32_t, std::uint64_t>;
  const SumRange& kept = layout.kept;
  const SumRange& summed = layout.summed;
  const bool row_is_summed = layout.row_is_summed;
  const int log2_row_threads = row_is_summed ? summed.log2_threads : kept.log2_threads;
  const unsigned along_row = threadIdx.x & ((1U << log2_row_threads) - 1);
  const unsigned across_rows = threadIdx.x >> log2_row_threads;
  const unsigned first_term = row_is_summed ? along_row : across_rows;
  const Index place =
      (Index{blockIdx.x} << kept.log2_threads) + (row_is_summed ? across_rows : along_row);

  const bool has_place = place < static_cast<Index>(kept.count);

  SumPosition<Index, F::kArity.outputs + F::kArity.inputs> start;
  auto sums = Packet<ComputeType<T>, kLanes>::filled(0);
  if (has_place) {
    start.advance(layout, kept, !row_is_summed, place);
#pragma unroll 1
    for (Index term = (blockIdx.y << summed.log2_threads) + first_term;
         term < static_cast<Index>(summed.count); term += gridDim.y << summed.log2_threads) {
      auto position = start;
      position.advance(layout, summed, row_is_summed, term);
      add_group<F, T, kInPackets>(operands, layout, position, sums);
    }
  }

  if (row_is_summed) {
#pragma unroll
    for (int lane = 1; lane < kLanes; ++lane) {
      sums[0] += sums[lane];
    }
    add_across_threads<1>(sums, 1, summed.log2_threads, first_term == 0);
  } else {
    add_across_threads<kLanes>(sums, 1U << kept.log2_threads, summed.log2_threads, first_term == 0);
  }
  if (first_term != 0 || !has_place) {
    return;
  }

  const CudaOperand& out = operands.tensors[layout.output];
  const std::int64_t offset = (layout.output == 0 ? start.offsets[0] : start.offsets[1]) +
                              (blockIdx.y * layout.share_stride);
  if (kInPackets && layout.stores_packets) {
    store_packet<T>(out, offset, sums);
  } else {
    scatter<F::kDtypes>(
        out, [&](int lane) { return offset + (lane * layout.lane_strides[layout.output]); }, sums,
        row_is_summed ? 1 : lanes_in_group<kLanes, kInPackets>(layout, start.group));
  }
}

// The second bounds leave every formula enough registers, and keep enough loads in flight.
template <class F, class T>
__global__ void __launch_bounds__(kSummingThreads, 4)
    summing_vectorized_kernel(const CudaOperands operands, const SumLayout layout) {
  sum_block<F, T, kPacketBytes / sizeof(T), /*kInPackets=*/true>(operands, layout);
}

template <class F, class T>
__global__ void __launch_bounds__(kSummingThreads, 3)
    summing_strided_kernel(const CudaOperands operands, const SumLayout layout) {
  sum_block<F, T, kStridedElements, /*kInPackets=*/false>(operands, layout);
}

}  // namespace paddle_compat::elementwise
