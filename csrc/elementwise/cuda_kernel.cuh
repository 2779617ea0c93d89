// Note [CUDA kernels]
// A formula has two kernels for each dtype. The vectorized one moves 16 bytes at a time, and needs
// every operand to be of that dtype and either dense and aligned, or a single value. The strided
// one takes any layout, and converts other dtypes as it reads and writes, so neither needs a
// temporary. Nothing in them depends on the GPU's architecture. Only *_cuda.cu files include this.

#pragma once

#include <array>
#include <cstring>
#include <utility>

#include "elementwise/cuda_arguments.cuh"
#include "elementwise/kernels.h"

namespace paddle_compat::elementwise {

// As Tensor::to, which reaches a half type through float32. Calls name the namespace, since c10 has
// a `convert` too.
template <class To, class From>
__device__ __forceinline__ To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else {
    return static_cast<To>(static_cast<ComputeType<To>>(value));
  }
}

// A number from the host, or the one element of a tensor of type T.
template <class T>
__device__ __forceinline__ ComputeType<T> read_uniform(const CudaOperand& operand) {
  if (operand.data != nullptr) {
    return *reinterpret_cast<const T*>(operand.data);
  }
  ComputeType<T> value;
  std::memcpy(&value, &operand.number, sizeof(value));
  return value;
}

// The elements of one operand that one thread works on.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Packet : std::array<T, kCount> {
  __device__ __forceinline__ static Packet filled(T value) {
    Packet packet;
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      packet[lane] = value;
    }
    return packet;
  }
};

// Applies F to kCount elements. load(i) returns the Packet of operands.tensors[i], and
// store(i, packet) takes it in the compute type. All loads come first, so that they overlap.
template <class F, class T, int kCount, size_t... kInput, size_t... kUniform>
__device__ __forceinline__ void apply_formula(const CudaOperands& operands, const auto& load,
                                              const auto& store, std::index_sequence<kInput...>,
                                              std::index_sequence<kUniform...>) {
  using V = ComputeType<T>;
  constexpr int kOutputs = F::kArity.outputs;
  const std::array<Packet<T, kCount>, sizeof...(kInput)> inputs{load(kOutputs + kInput)...};
  [[maybe_unused]] const std::array<V, kMaxUniforms> uniforms{
      read_uniform<T>(operands.uniforms[kUniform])...};
  std::array<Packet<V, kCount>, kOutputs> outputs;
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) {
    const auto result = F::apply(static_cast<V>(inputs[kInput][lane])..., uniforms[kUniform]...);
    if constexpr (kOutputs == 1) {
      outputs[0][lane] = result;
    } else {
      outputs[0][lane] = result.first;
      outputs[1][lane] = result.second;
    }
  }
#pragma unroll
  for (int output = 0; output < kOutputs; ++output) {
    store(output, outputs[output]);
  }
}

template <class F, class T, int kCount>
__device__ __forceinline__ void apply_formula(const CudaOperands& operands, const auto& load,
                                              const auto& store) {
  apply_formula<F, T, kCount>(operands, load, store, std::make_index_sequence<F::kArity.inputs>(),
                              std::make_index_sequence<F::kArity.uniforms>());
}

// Elements `first` to `first + kCount` of dense operands.
template <class F, class T, int kCount>
__device__ __forceinline__ void apply_dense(const CudaOperands& operands, std::int64_t first) {
  using Elements = Packet<T, kCount>;
  const auto at = [&](int i) {
    return reinterpret_cast<Elements*>(operands.tensors[i].data + (first * sizeof(T)));
  };
  const auto load = [&](int i) {
    const CudaOperand& input = operands.tensors[i];
    return input.is_uniform ? Elements::filled(elementwise::convert<T>(read_uniform<T>(input)))
                            : *at(i);
  };
  apply_formula<F, T, kCount>(operands, load, [&](int i, const auto& results) {
    Elements rounded;
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      rounded[lane] = elementwise::convert<T>(results[lane]);
    }
    *at(i) = rounded;
  });
}

template <class F, class T>
__global__ void __launch_bounds__(kThreadsPerBlock) vectorized_kernel(const CudaOperands operands) {
  constexpr int kLanes = kPacketBytes / sizeof(T);
  const std::int64_t first = ((std::int64_t{blockIdx.x} * kThreadsPerBlock) + threadIdx.x) * kLanes;
  if (first + kLanes <= operands.count) {
    apply_dense<F, T, kLanes>(operands, first);
    return;
  }
#pragma unroll 1
  for (std::int64_t element = first; element < operands.count; ++element) {
    apply_dense<F, T, 1>(operands, element);
  }
}

// Where a thread's elements are in each of the first kOperands tensors. They lie one block width
// apart, so that neighbouring threads read neighbouring elements.
template <int kOperands>
class StridedElements {
 public:
  __device__ __forceinline__ StridedElements(std::uint32_t first, std::uint32_t count,
                                             const CudaLayout& layout) {
    std::array<std::uint32_t, kStridedElements> rest{};
#pragma unroll
    for (int lane = 0; lane < kStridedElements; ++lane) {
      const std::uint32_t element = first + (lane * kThreadsPerBlock);
      exists_[lane] = element < count;
      rest[lane] = exists_[lane] ? element : first;  // so that a load needs no test
    }
#pragma unroll 1
    for (int axis = 0; axis < layout.rank; ++axis) {
#pragma unroll
      for (int lane = 0; lane < kStridedElements; ++lane) {
        const auto split = layout.axes[axis].size.divmod(rest[lane]);
        rest[lane] = split.div;
#pragma unroll
        for (int i = 0; i < kOperands; ++i) {
          offsets_[i][lane] += split.mod * layout.axes[axis].strides[i];
        }
      }
    }
  }

  template <class T>
  __device__ __forceinline__ auto load(int i, const CudaOperand& input) const {
    using Elements = Packet<T, kStridedElements>;
    if (input.data == nullptr) {
      return Elements::filled(elementwise::convert<T>(read_uniform<T>(input)));
    }
    Elements values;
    visit_dtype<Dtypes::kFloatsAndInts>(input.dtype, [&](auto stored) {
#pragma unroll
      for (int lane = 0; lane < kStridedElements; ++lane) {
        values[lane] = elementwise::convert<T>(*address<decltype(stored)>(i, lane, input));
      }
    });
    return values;
  }

  template <Dtypes kDtypes>
  __device__ __forceinline__ void store(int i, const CudaOperand& output,
                                        const auto& values) const {
    visit_dtype<kDtypes>(output.dtype, [&](auto stored) {
#pragma unroll
      for (int lane = 0; lane < kStridedElements; ++lane) {
        if (exists_[lane]) {
          *address<decltype(stored)>(i, lane, output) =
              elementwise::convert<decltype(stored)>(values[lane]);
        }
      }
    });
  }

 private:
  template <class T>
  __device__ __forceinline__ T* address(int i, int lane, const CudaOperand& operand) const {
    return reinterpret_cast<T*>(operand.data + offsets_[i][lane]);
  }

  std::array<bool, kStridedElements> exists_{};
  std::array<std::array<std::uint32_t, kStridedElements>, kOperands> offsets_{};
};

// Without the second bound, ptxas spills registers to fit more blocks on a multiprocessor.
template <class F, class T>
__global__ void __launch_bounds__(kThreadsPerBlock, 8)
    strided_kernel(const CudaOperands operands, const CudaLayout layout) {
  const std::uint32_t first = (blockIdx.x * kThreadsPerBlock * kStridedElements) + threadIdx.x;
  const auto count = static_cast<std::uint32_t>(operands.count);
  if (first >= count) {
    return;
  }
  const StridedElements<F::kArity.outputs + F::kArity.inputs> elements(first, count, layout);
  apply_formula<F, T, kStridedElements>(
      operands, [&](int i) { return elements.template load<T>(i, operands.tensors[i]); },
      [&](int i, const auto& results) {
        elements.template store<F::kDtypes>(i, operands.tensors[i], results);
      });
}

template <class F>
CudaKernel find_kernels(c10::ScalarType dtype, Outputs outputs) {
  return visit_formula<F>(dtype, outputs, []<class Part, class T>(Part, T) {
    return CudaKernel{.vectorized = reinterpret_cast<const void*>(&vectorized_kernel<Part, T>),
                      .strided = reinterpret_cast<const void*>(&strided_kernel<Part, T>)};
  });
}

template <class Family>
CudaKernel CudaKernels<Family>::find(int formula, c10::ScalarType dtype, Outputs outputs) {
  static const auto kFinders =
      Family::map_formulas([](auto each) { return &find_kernels<decltype(each)>; });
  return kFinders[formula](dtype, outputs);
}

}  // namespace paddle_compat::elementwise
