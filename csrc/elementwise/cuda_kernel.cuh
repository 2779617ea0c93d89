// Note [CUDA kernels]
// A formula has two kernels for each dtype. The vectorized one moves 16 bytes at a time. It needs
// every operand to be of that dtype and, along the innermost axis, either dense and aligned or
// broadcast. The strided one takes any layout, and converts other dtypes as it reads and writes, so
// neither needs a temporary. Nothing in them depends on the GPU's architecture. Only *_cuda.cu
// files include this.

#pragma once

#include <array>

#include "elementwise/cuda_elements.cuh"
#include "elementwise/cuda_sum_kernel.cuh"
#include "elementwise/kernels.h"

namespace paddle_compat::elementwise {

// For each of the first kOperands tensors, the offsets of the elements with these indices.
template <int kOperands, size_t kCount>
__device__ __forceinline__ auto offsets_of(std::array<std::uint32_t, kCount> indices,
                                           const auto& layout) {
  std::array<std::array<std::uint32_t, kCount>, kOperands> offsets{};
#pragma unroll 1
  for (int axis = 0; axis < layout.rank; ++axis) {
#pragma unroll
    for (size_t lane = 0; lane < kCount; ++lane) {
      const auto split = layout.axes[axis].size.divmod(indices[lane]);
      indices[lane] = split.div;
#pragma unroll
      for (int i = 0; i < kOperands; ++i) {
        offsets[i][lane] += split.mod * layout.axes[axis].strides[i];
      }
    }
  }
  return offsets;
}

template <class F, class T, int kCount>
__device__ __forceinline__ void apply_to_packets(const CudaOperands& operands,
                                                 const auto& offset_of) {
  apply_formula<F, T, kCount>(
      operands, [&](int i) { return PacketLoad<T, kCount>(operands.tensors[i], offset_of(i)); },
      [&](int i, const auto& results) {
        store_packet<T>(operands.tensors[i], offset_of(i), results);
      });
}

template <class F, class T>
__global__ void __launch_bounds__(kVectorizedThreads)
    vectorized_kernel(const CudaOperands operands, const PacketLayout layout) {
  constexpr int kLanes = kPacketBytes / sizeof(T);
  constexpr int kOperands = F::kArity.outputs + F::kArity.inputs;
  const std::int64_t packet = (std::int64_t{blockIdx.x} * kVectorizedThreads) + threadIdx.x;
  const std::int64_t first = packet * kLanes;
  const auto flat_offset = [&](int i, std::int64_t element) -> std::int64_t {
    return operands.tensors[i].repeats ? 0 : element * sizeof(T);
  };
  if (first + kLanes <= operands.count) {
    const auto in_rows =
        offsets_of<kOperands>(std::array{static_cast<std::uint32_t>(packet)}, layout);
    apply_to_packets<F, T, kLanes>(operands, [&](int i) -> std::int64_t {
      return layout.rank == 0 ? flat_offset(i, first) : in_rows[i][0];
    });
    return;
  }
#pragma unroll 1
  for (std::int64_t element = first; element < operands.count; ++element) {
    apply_to_packets<F, T, 1>(operands, [&](int i) { return flat_offset(i, element); });
  }
}

// A thread's elements lie one block width apart, so that neighbouring threads read neighbouring
// elements. Without the second bound, ptxas spills registers to fit more blocks on a
// multiprocessor.
template <class F, class T>
__global__ void __launch_bounds__(kThreadsPerBlock, 8)
    strided_kernel(const CudaOperands operands, const ElementLayout layout) {
  const std::uint32_t first = (blockIdx.x * kThreadsPerBlock * kStridedElements) + threadIdx.x;
  const auto count = static_cast<std::uint32_t>(operands.count);
  if (first >= count) {
    return;
  }
  const auto lanes = static_cast<int>(((count - first - 1) / kThreadsPerBlock) + 1);
  std::array<std::uint32_t, kStridedElements> indices{};
#pragma unroll
  for (int lane = 0; lane < kStridedElements; ++lane) {
    indices[lane] =
        lane < lanes ? first + (lane * kThreadsPerBlock) : first;  // so that a load needs no test
  }
  const auto offsets = offsets_of<F::kArity.outputs + F::kArity.inputs>(indices, layout);
  const auto lanes_of = [&](int i) { return [&, i](int lane) { return offsets[i][lane]; }; };
  apply_formula<F, T, kStridedElements>(
      operands,
      [&](int i) { return gather<T, kStridedElements>(operands.tensors[i], lanes_of(i)); },
      [&](int i, const auto& results) {
        scatter<F::kDtypes>(operands.tensors[i], lanes_of(i), results, lanes);
      });
}

// Whether an output may be smaller than the inputs. Those of a formula with two are the gradients
// of operands that broadcast. A *_cuda.cu file may set this for another formula.
template <class F>
inline constexpr bool kIsSummed = F::kArity.outputs == 2;

template <class F>
CudaKernel find_kernels(c10::ScalarType dtype, Outputs outputs) {
  return visit_formula<F>(dtype, outputs, []<class Part, class T>(Part, T) {
    CudaKernel kernel{.vectorized = reinterpret_cast<const void*>(&vectorized_kernel<Part, T>),
                      .strided = reinterpret_cast<const void*>(&strided_kernel<Part, T>)};
    if constexpr (kIsSummed<Part>) {
      kernel.vectorized_sum = reinterpret_cast<const void*>(&summing_vectorized_kernel<Part, T>);
      kernel.strided_sum = reinterpret_cast<const void*>(&summing_strided_kernel<Part, T>);
    }
    return kernel;
  });
}

template <class Family>
CudaKernel CudaKernels<Family>::find(int formula, c10::ScalarType dtype, Outputs outputs) {
  static const auto kFinders =
      Family::map_formulas([](auto each) { return &find_kernels<decltype(each)>; });
  return kFinders[formula](dtype, outputs);
}

}  // namespace paddle_compat::elementwise
