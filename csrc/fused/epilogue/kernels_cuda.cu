// The CUDA kernels of a channel pass. See Note [Channel passes].
//
// A block takes up to 32 neighbouring channels and a share of their elements. Each thread stays on
// its own channels, so their coefficients and sums stay in its registers. Sums meet in shared
// memory and never in an atomic, so every run gives the same bits.
//
// Note [The last block]
// The blocks' sums must be added up in turn. Each block counts itself when it is done, and the last
// one adds them, which saves a launch. The count needs a word that starts at zero. The forward pass
// clears one and saves it, and the last block leaves it at zero for another backward pass.

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <algorithm>
#include <bit>

#include "elementwise/cuda_kernel.cuh"
#include "fused/epilogue/kernels_cuda.h"

namespace paddle_compat::channels {
namespace {

constexpr unsigned kWarp = 32;
constexpr unsigned kWarps = 8;
constexpr unsigned kThreads = kWarps * kWarp;
constexpr int kPacketsInFlight = 2;  // of each input, for each thread

// More lanes of a half type would need too many registers for their coefficients and sums.
template <class T>
constexpr int kWideLanes = sizeof(T) == sizeof(double) ? 2 : 4;

constexpr std::int64_t divided_up(std::int64_t a, std::int64_t b) {
  return (a + b - 1) / b;
}

// A block's threads form `width` columns of `height` rows. A column's packets hold neighbouring
// channels in channels-last memory, and otherwise neighbouring elements of one channel.
struct Tiling {
  Layout layout;
  bool is_planar;
  unsigned lanes;
  unsigned width;
  unsigned height;
  unsigned block_channels;
  std::uint32_t channel_blocks;
  std::uint32_t rows;  // a column's packets
  at::cuda::detail::IntDivider<std::uint32_t> packets_per_plane;
  std::int64_t splits;
};

int widest_lanes(const Layout& layout, const Operands& operands) {
  const int lanes =
      visit_dtype<Dtypes::kFloats>(operands.dtype, []<class T>(T) { return kWideLanes<T>; });
  const auto is_aligned = [&](const void* data) {
    return reinterpret_cast<std::uintptr_t>(data) % (lanes * c10::elementSize(operands.dtype)) == 0;
  };
  const bool fits = (layout.inner > 1 ? layout.inner : layout.channels) % lanes == 0 &&
                    operands.first_pitch % lanes == 0 &&
                    std::ranges::all_of(operands.inputs, is_aligned) &&
                    std::ranges::all_of(operands.outputs, is_aligned);
  return fits ? lanes : 1;
}

Tiling tiling_of(Pass pass, const Layout& layout, const Operands& operands) {
  constexpr unsigned kLeastPackets = 4;  // for each thread, to pay for its coefficients
  Tiling tiling{};
  tiling.layout = layout;
  tiling.is_planar = layout.inner > 1;
  tiling.lanes = widest_lanes(layout, operands);
  const std::int64_t packets_per_plane = tiling.is_planar ? layout.inner / tiling.lanes : 1;
  tiling.packets_per_plane = packets_per_plane;
  tiling.rows = layout.outer * packets_per_plane;
  if (tiling.is_planar) {
    tiling.height = std::clamp(std::bit_ceil(tiling.rows / kLeastPackets), kWarps, kThreads);
    tiling.width = kThreads / tiling.height;
    tiling.block_channels = tiling.width;
  } else {
    const std::int64_t columns = layout.channels / tiling.lanes;
    tiling.width = divided_up(columns, divided_up(layout.channels, kWarp));
    tiling.height = kThreads / tiling.width;
    tiling.block_channels = tiling.width * tiling.lanes;
  }
  tiling.channel_blocks = divided_up(layout.channels, tiling.block_channels);

  // Every split's sums are read again, so a pass with sums has only the blocks that fill a GPU.
  const bool has_partial_sums =
      visit_pass(pass, []<class P>(P) { return P::kSums + P::kTotals > 0; });
  const std::int64_t enough_blocks = has_partial_sums ? 512 : 8192;
  tiling.splits = std::min(divided_up(enough_blocks, layout.groups * tiling.channel_blocks),
                           divided_up(tiling.rows, std::int64_t{tiling.height} * kLeastPackets));
  // In a normalisation every block reads all the splits' sums, which must stay few beside its rows.
  if (has_partial_sums && operands.settings.training) {
    tiling.splits =
        std::min(tiling.splits, static_cast<std::int64_t>(std::sqrt(tiling.rows) / 2) + 1);
  }
  return tiling;
}

template <class S>
__device__ __forceinline__ S warp_total(S value) {
#pragma unroll
  for (unsigned distance = kWarp / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xFFFFFFFFU, value, distance);
  }
  return value;
}

// A partial result is a matrix with a column for each number of its total. The whole block adds up
// `width` columns, from `first` on. `width` is 1 or a power of two from 32.
template <class S>
__device__ __forceinline__ void add_columns(const Vector& partial, const Vector& total,
                                            std::uint32_t first, std::uint32_t width, S* shared) {
  const std::uint32_t column = first + (threadIdx.x % width);
  const std::int64_t step = std::int64_t{total.size} * (kThreads / width);
  S sum = 0;
  if (column < total.size) {
#pragma unroll 8
    for (std::int64_t i = (std::int64_t{total.size} * (threadIdx.x / width)) + column;
         i < std::int64_t{partial.size}; i += step) {
      sum += __ldcg(static_cast<const S*>(partial.data) + i);  // another block wrote it
    }
  }
  shared[threadIdx.x] = width == 1 ? warp_total(sum) : sum;
  __syncthreads();
  if (threadIdx.x < width && column < total.size) {
    sum = 0;
    for (std::uint32_t i = threadIdx.x; i < kThreads; i += max(width, kWarp)) {
      sum += shared[i];
    }
    total.set(column, sum);
  }
  __syncthreads();
}

// An index that varies would copy a kernel's argument to local memory.
__device__ __forceinline__ Vector chosen(const std::array<Vector, kMaxResults>& vectors,
                                         unsigned index) {
  Vector found;
#pragma unroll
  for (unsigned i = 0; i < kMaxResults; ++i) {
    if (i == index) {
      found = vectors[i];
    }
  }
  return found;
}

template <class P, class T, int kLanes>
class Block {
 public:
  using S = ComputeType<T>;

  // Each thread's sums have a slot for each lane. The padding spreads them over the banks.
  static constexpr int kSlots = P::kSums == 0 ? 1 : (kThreads + kWarps) * kLanes;

  struct Shared {
    using ByChannel = std::array<S, kWarp>;

    std::array<ByChannel, kMaxParameters> parameters;
    std::array<std::array<ByChannel, kWarps>, std::max(P::kTotals, 1)> partial_totals;
    std::array<std::array<S, kSlots>, std::max(P::kSums, 1)> slots;
    std::array<ByChannel, std::max(P::kSums, 1)> sums;
    bool is_last;
  };

  __device__ __forceinline__ Block(const Tiling& tiling, const Operands& operands, Shared& shared)
      : tiling_(tiling), operands_(operands), shared_(shared) {}

  __device__ __forceinline__ void run() {
    load_parameters();
    const unsigned column =
        tiling_.is_planar ? threadIdx.x / tiling_.height : threadIdx.x % tiling_.width;
    const unsigned row =
        tiling_.is_planar ? threadIdx.x % tiling_.height : threadIdx.x / tiling_.width;
    const unsigned channel = tiling_.is_planar ? column : column * kLanes;
    if (row < tiling_.height && channel < channels_) {
      take_elements(channel, row);
#pragma unroll
      for (int k = 0; k < P::kSums * kLanes; ++k) {
        slot(k / kLanes, (((column * kLanes) + (k % kLanes)) * tiling_.height) + row) = sums_[k];
      }
    }
    if constexpr (P::kSums > 0) {
      add_slots();
    }
    if constexpr (P::kResults > 0) {
      write_results();
    }
    if (operands_.counter != nullptr) {
      count_block();
    }
  }

 private:
  using Packet = elementwise::Packet<T, kLanes>;
  static constexpr unsigned kPlainParameters = kMaxParameters - P::kTotals;

  __device__ __forceinline__ S& slot(int sum, unsigned index) const {
    return shared_.slots[sum][index + (index / kWarp)];
  }

  // Each warp reads one parameter for all the channels, so that the reads wait side by side.
  __device__ __forceinline__ void load_parameters() const {
    const unsigned warp = threadIdx.x / kWarp;
    const unsigned channel = threadIdx.x % kWarp;
    if (channel < channels_) {
#pragma unroll
      for (unsigned i = 0; i < kPlainParameters; ++i) {
        if (i % kWarps == warp) {
          shared_.parameters[i][channel] =
              operands_.parameters[i].template get<S>(first_place_ + channel);
        }
      }
#pragma unroll
      for (int i = 0; i < P::kTotals; ++i) {
        const S* partial = static_cast<const S*>(operands_.parameters[kPlainParameters + i].data);
        S total = 0;
#pragma unroll 4
        for (std::int64_t split = warp; split < operands_.partial_sums; split += kWarps) {
          total += partial[(split * tiling_.layout.places()) + first_place_ + channel];
        }
        shared_.partial_totals[i][warp][channel] = total;
      }
    }
    __syncthreads();
  }

  __device__ __forceinline__ Parameters<S> parameters(unsigned channel) const {
    Parameters<S> found{};
#pragma unroll
    for (unsigned i = 0; i < kPlainParameters; ++i) {
      found[i] = shared_.parameters[i][channel];
    }
#pragma unroll
    for (unsigned i = 0; i != P::kTotals * kWarps; ++i) {
      found[kPlainParameters + (i / kWarps)] +=
          shared_.partial_totals[i / kWarps][i % kWarps][channel];
    }
    return found;
  }

  // Where a column's packet lies in the first input, and in every other tensor.
  __device__ __forceinline__ std::array<std::int64_t, 2> offsets(unsigned channel,
                                                                 std::uint32_t packet) const {
    const Layout& layout = tiling_.layout;
    const auto [plane, in_plane] = tiling_.packets_per_plane.divmod(packet);
    const std::int64_t outer = (group_ * layout.outer) + plane;
    const std::int64_t within =
        ((first_channel_ + channel) * layout.inner) + (std::int64_t{in_plane} * kLanes);
    return {(outer * operands_.first_pitch) + within,
            (outer * layout.channels * layout.inner) + within};
  }

  __device__ __forceinline__ std::array<Packet, P::kInputs> load(
      std::array<std::int64_t, 2> at) const {
    std::array<Packet, P::kInputs> packets;
#pragma unroll
    for (int i = 0; i < P::kInputs; ++i) {
      packets[i] = Packet::filled(static_cast<T>(-0.0F));
      if (const T* input = static_cast<const T*>(operands_.inputs[i])) {
        packets[i] = *reinterpret_cast<const Packet*>(input + at[i == 0 ? 0 : 1]);
      }
    }
    return packets;
  }

  __device__ __forceinline__ void take_elements(unsigned channel, unsigned row) {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      coefficients_[lane] =
          P::coefficients(operands_.settings, parameters(channel + (tiling_.is_planar ? 0 : lane)));
    }
    const std::uint32_t stride = gridDim.y * tiling_.height;
#pragma unroll 1
    for (std::uint32_t first = (blockIdx.y * tiling_.height) + row; first < tiling_.rows;
         first += kPacketsInFlight * stride) {
      std::array<std::array<Packet, P::kInputs>, kPacketsInFlight> packets;
      std::array<std::int64_t, kPacketsInFlight> targets{};
#pragma unroll
      for (int k = 0; k < kPacketsInFlight; ++k) {
        if (first + (k * stride) < tiling_.rows) {
          const auto at = offsets(channel, first + (k * stride));
          targets[k] = at[1];
          packets[k] = load(at);
        }
      }
#pragma unroll
      for (int k = 0; k < kPacketsInFlight; ++k) {
        if (first + (k * stride) < tiling_.rows) {
          take_packet(packets[k], targets[k]);
        }
      }
    }
  }

  __device__ __forceinline__ void take_packet(const std::array<Packet, P::kInputs>& packets,
                                              std::int64_t target) {
    std::array<Packet, P::kOutputs> outputs;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      Inputs<S> in{};
#pragma unroll
      for (int i = 0; i < P::kInputs; ++i) {
        in[i] = static_cast<S>(packets[i][lane]);
      }
      const auto found = P::apply(operands_.settings, in, coefficients_[lane]);
#pragma unroll
      for (int i = 0; i < P::kOutputs; ++i) {
        outputs[i][lane] = static_cast<T>(found[i]);
      }
#pragma unroll
      for (int i = 0; i < P::kSums; ++i) {
        sums_[(i * kLanes) + lane] += found[P::kOutputs + i];
      }
    }
#pragma unroll
    for (int i = 0; i < P::kOutputs; ++i) {
      if (T* output = static_cast<T*>(operands_.outputs[i])) {
        *reinterpret_cast<Packet*>(output + target) = outputs[i];
      }
    }
  }

  // A channel's slots are consecutive, and one warp adds them.
  __device__ __forceinline__ void add_slots() const {
    __syncthreads();
    const unsigned count = tiling_.is_planar ? tiling_.height * kLanes : tiling_.height;
#pragma unroll 1
    for (unsigned pair = threadIdx.x / kWarp; pair < channels_ * P::kSums; pair += kWarps) {
      const unsigned channel = pair / P::kSums;
      S total = 0;
#pragma unroll 1
      for (unsigned i = threadIdx.x % kWarp; i < count; i += kWarp) {
        total += slot(pair % P::kSums, (channel * count) + i);
      }
      total = warp_total(total);
      if (threadIdx.x % kWarp == 0) {
        shared_.sums[pair % P::kSums][channel] = total;
      }
    }
    __syncthreads();
  }

  // See Note [The last block].
  __device__ __forceinline__ void count_block() const {
    if constexpr (P::kSums == 0) {
      if (threadIdx.x == 0 && blockIdx.x == 0 && blockIdx.y == 0) {
        *operands_.counter = 0;
      }
    } else {
      const std::uint32_t last = (gridDim.x * gridDim.y) - 1;
      __threadfence();
      __syncthreads();
      if (threadIdx.x == 0) {
        shared_.is_last = atomicInc(operands_.counter, last) == last;
        __threadfence();
      }
      __syncthreads();
      if (shared_.is_last) {
        add_up_results();
      }
    }
  }

  __device__ __forceinline__ void add_up_results() const {
#pragma unroll 1
    for (int i = 0; i < P::kResults; ++i) {
      const Vector total = chosen(operands_.totals, i);
      std::uint32_t width = total.size == 1 ? 1 : kWarp;
      while (width < min(total.size, kThreads)) {
        width *= 2;
      }
#pragma unroll 1
      for (std::uint32_t first = 0; total.data != nullptr && first < total.size; first += width) {
        add_columns(chosen(operands_.results, i), total, first, width, shared_.slots[0].data());
      }
    }
  }

  // By the first warp, with a channel for each thread.
  __device__ __forceinline__ void write_results() const {
    if (threadIdx.x >= kWarp || (P::kSums == 0 && blockIdx.y > 0)) {
      return;
    }
    const bool has_channel = threadIdx.x < channels_;
    const unsigned channel = has_channel ? threadIdx.x : 0;
    std::array<S, std::max(P::kSums, 1)> sums{};
#pragma unroll
    for (int i = 0; i < P::kSums; ++i) {
      sums[i] = shared_.sums[i][channel];
    }
    const auto results = P::results(operands_.settings, parameters(channel), sums.data());
    const std::uint32_t place = (blockIdx.y * tiling_.layout.places()) + first_place_ + channel;
#pragma unroll
    for (int i = 0; i < P::kResults; ++i) {
      if (P::kSums > 0 && operands_.totals[i].data != nullptr && operands_.totals[i].size == 1) {
        const S of_block = warp_total(has_channel ? results[i] : 0);
        if (threadIdx.x == 0) {
          operands_.results[i].set((blockIdx.y * gridDim.x) + blockIdx.x, of_block);
        }
      } else if (has_channel) {
        operands_.results[i].set(place, results[i]);
      }
    }
  }

  const Tiling& tiling_;
  const Operands& operands_;
  Shared& shared_;
  std::uint32_t group_ = blockIdx.x / tiling_.channel_blocks;
  std::uint32_t first_channel_ = blockIdx.x % tiling_.channel_blocks * tiling_.block_channels;
  std::uint32_t first_place_ = (group_ * tiling_.layout.channels) + first_channel_;
  unsigned channels_ =
      min(tiling_.block_channels, static_cast<unsigned>(tiling_.layout.channels - first_channel_));
  std::array<std::array<S, P::kCoefficients>, kLanes> coefficients_;
  std::array<S, std::max(P::kSums, 1) * kLanes> sums_{};
};

// Two blocks on a multiprocessor are enough. Aiming for more, ptxas would spill registers.
template <class P, class T, int kLanes>
__global__ void __launch_bounds__(kThreads, 2)
    channel_pass_kernel(const Tiling tiling, const Operands operands) {
  __shared__ typename Block<P, T, kLanes>::Shared shared;
  Block<P, T, kLanes>(tiling, operands, shared).run();
}

// For partial results that are too many for one block, or that have no counter.
template <class S>
__global__ void __launch_bounds__(kThreads) channel_totals_kernel(const Operands operands) {
  __shared__ std::array<S, kThreads> shared;
  const Vector total = chosen(operands.totals, blockIdx.y);
  if (total.data != nullptr && blockIdx.x * kWarp < total.size) {
    add_columns(chosen(operands.results, blockIdx.y), total, blockIdx.x * kWarp,
                total.size == 1 ? 1 : kWarp, shared.data());
  }
}

template <class P, class T>
  requires(P::kOutputs == 0)
void launch(const Tiling& /*tiling*/, const Operands& /*operands*/) {
  TORCH_INTERNAL_ASSERT(false, "this pass is only for the CPU");
}

template <class P, class T>
void launch(const Tiling& tiling, const Operands& operands) {
  const auto kernel =
      tiling.lanes == 1 ? channel_pass_kernel<P, T, 1> : channel_pass_kernel<P, T, kWideLanes<T>>;
  const dim3 blocks(tiling.layout.groups * tiling.channel_blocks, tiling.splits);
  kernel<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(tiling, operands);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace

Grid grid_of(Pass pass, const Layout& layout, const Operands& operands) {
  const Tiling tiling = tiling_of(pass, layout, operands);
  return {.splits = tiling.splits, .blocks = layout.groups * tiling.channel_blocks * tiling.splits};
}

void launch_pass(Pass pass, const Layout& layout, const Operands& operands, c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  const Tiling tiling = tiling_of(pass, layout, operands);
  visit_pass(pass, [&](auto formulas) {
    visit_dtype<Dtypes::kFloats>(operands.dtype, [&](auto element) {
      launch<decltype(formulas), decltype(element)>(tiling, operands);
    });
  });
}

void launch_totals(const Operands& operands, c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  const auto kernel =
      operands.dtype == c10::kDouble ? channel_totals_kernel<double> : channel_totals_kernel<float>;
  const std::uint32_t most = std::ranges::max(operands.totals, {}, &Vector::size).size;
  const dim3 blocks(divided_up(most, kWarp), kMaxResults);
  kernel<<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(operands);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace paddle_compat::channels
