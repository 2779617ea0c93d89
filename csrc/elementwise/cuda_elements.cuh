// How one thread of a CUDA kernel loads its elements, applies a formula and stores the results.
// Offsets are in bytes.

#pragma once

#include <array>
#include <cstring>
#include <utility>

#include "elementwise/cuda_arguments.cuh"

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

template <class V>
__device__ __forceinline__ V host_number(const CudaOperand& operand) {
  V value;
  std::memcpy(&value, &operand.number, sizeof(value));
  return value;
}

// A number from the host, or the one element of a tensor of type T.
template <class T>
__device__ __forceinline__ ComputeType<T> read_uniform(const CudaOperand& operand) {
  if (operand.data != nullptr) {
    return *reinterpret_cast<const T*>(operand.data);
  }
  return host_number<ComputeType<T>>(operand);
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

// Applies F to kCount elements. load(i) returns the Packet or PacketLoad of operands.tensors[i],
// and store(i, packet) takes it in the compute type. All loads come first, so that they overlap.
template <class F, class T, int kCount, size_t... kInput, size_t... kUniform>
__device__ __forceinline__ void apply_formula(const CudaOperands& operands, const auto& load,
                                              const auto& store, std::index_sequence<kInput...>,
                                              std::index_sequence<kUniform...>) {
  using V = ComputeType<T>;
  constexpr int kOutputs = F::kArity.outputs;
  const std::array<decltype(load(0)), sizeof...(kInput)> loads{load(kOutputs + kInput)...};
  [[maybe_unused]] const std::array<V, kMaxUniforms> uniforms{
      read_uniform<T>(operands.uniforms[kUniform])...};
  const std::array<Packet<T, kCount>, sizeof...(kInput)> inputs{
      static_cast<Packet<T, kCount>>(loads[kInput])...};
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

// Neighbouring elements of type T in one access, or one value for all lanes. The constructor only
// starts the load. Unpacking it there would make the thread wait before it starts the next one.
template <class T, int kCount>
class PacketLoad {
 public:
  using Elements = Packet<T, kCount>;

  __device__ __forceinline__ PacketLoad(const CudaOperand& input, std::int64_t offset)
      : input_(input) {
    if (!input.repeats) {
      bits_ = *reinterpret_cast<const Bits*>(input.data + offset);
    }
    if (input.repeats && input.data != nullptr) {
      one_ = *reinterpret_cast<const T*>(input.data + offset);
    }
  }

  __device__ __forceinline__ explicit operator Elements() const {
    const T number = elementwise::convert<T>(host_number<ComputeType<T>>(input_));
    const auto repeated = Elements::filled(input_.data == nullptr ? number : one_);
    Bits bits = bits_;
    if (input_.repeats) {
      std::memcpy(&bits, &repeated, sizeof(bits));
    }
    Elements elements;
    std::memcpy(&elements, &bits, sizeof(bits));
    return elements;
  }

 private:
  using Bits = std::conditional_t<sizeof(Elements) == sizeof(uint4), uint4, Elements>;

  const CudaOperand& input_;
  Bits bits_{};
  T one_{};
};

template <class T, class V, int kCount>
__device__ __forceinline__ void store_packet(const CudaOperand& output, std::int64_t offset,
                                             const Packet<V, kCount>& values) {
  Packet<T, kCount> rounded;
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) {
    rounded[lane] = elementwise::convert<T>(values[lane]);
  }
  *reinterpret_cast<Packet<T, kCount>*>(output.data + offset) = rounded;
}

// Elements of any dtype, each from offset_of(lane).
template <class T, int kCount>
__device__ __forceinline__ Packet<T, kCount> gather(const CudaOperand& input,
                                                    const auto& offset_of) {
  using Elements = Packet<T, kCount>;
  if (input.data == nullptr) {
    return Elements::filled(elementwise::convert<T>(read_uniform<T>(input)));
  }
  Elements values;
  visit_dtype<Dtypes::kFloatsAndInts>(input.dtype, [&]<class Stored>(Stored) {
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      values[lane] =
          elementwise::convert<T>(*reinterpret_cast<const Stored*>(input.data + offset_of(lane)));
    }
  });
  return values;
}

// The reverse, for the first `lanes` values.
template <Dtypes kDtypes, class V, int kCount>
__device__ __forceinline__ void scatter(const CudaOperand& output, const auto& offset_of,
                                        const Packet<V, kCount>& values, int lanes) {
  visit_dtype<kDtypes>(output.dtype, [&]<class Stored>(Stored) {
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      if (lane < lanes) {
        *reinterpret_cast<Stored*>(output.data + offset_of(lane)) =
            elementwise::convert<Stored>(values[lane]);
      }
    }
  });
}

}  // namespace paddle_compat::elementwise
