// Turns a formula into CUDA kernels on the current stream, mostly through ATen's launch helpers,
// which split a tensor that 32-bit offsets cannot reach. Only *_cuda.cu files include this.

#pragma once

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <thrust/tuple.h>

#include <ATen/native/cuda/Loops.cuh>
#include <array>
#include <utility>

#include "elementwise/formula.h"
#include "elementwise/uniform.h"

namespace paddle_compat::elementwise {

template <class T>
class DeviceUniform {
 public:
  explicit DeviceUniform(const Uniform& uniform) {
    if (const auto* tensor = std::get_if<at::Tensor>(&uniform)) {
      address_ = tensor->const_data_ptr<T>();
    } else {
      value_ = value_as<ComputeType<T>>(std::get<c10::Scalar>(uniform));
    }
  }

  PADDLE_COMPAT_INLINE ComputeType<T> get() const {
    return address_ == nullptr ? value_ : static_cast<ComputeType<T>>(*address_);
  }

 private:
  const T* address_ = nullptr;
  ComputeType<T> value_{};
};

template <class T, size_t>
using Each = T;

// ATen reads a functor's arity and types from its operator(), which therefore is no template.
template <class F, class T, class Inputs = std::make_index_sequence<F::kArity.inputs>,
          class Uniforms = std::make_index_sequence<F::kArity.uniforms>>
class DeviceFormula;

template <class F, class T, size_t... kInput, size_t... kUniform>
class DeviceFormula<F, T, std::index_sequence<kInput...>, std::index_sequence<kUniform...>> {
 public:
  using Result = std::conditional_t<F::kArity.outputs == 1, T, thrust::tuple<T, T>>;

  explicit DeviceFormula([[maybe_unused]] Uniforms uniforms)
      : uniforms_{DeviceUniform<T>(uniforms[kUniform])...} {}

  PADDLE_COMPAT_INLINE Result operator()(Each<T, kInput>... inputs) const {
    const auto result =
        F::apply(static_cast<ComputeType<T>>(inputs)..., uniforms_[kUniform].get()...);
    if constexpr (F::kArity.outputs == 1) {
      return static_cast<T>(result);
    } else {
      return Result(static_cast<T>(result.first), static_cast<T>(result.second));
    }
  }

 private:
  std::array<DeviceUniform<T>, F::kArity.uniforms> uniforms_;
};

// ATen vectorises kernels of one output only. Here a thread moves 16 bytes of each operand.
template <class T>
using Packet = at::native::memory::aligned_vector<T, 16 / sizeof(T)>;

inline constexpr int kThreads = 256;

template <class Functor, class T, class... Input>
__global__ void __launch_bounds__(kThreads)
    contiguous_pair_kernel(Functor functor, int64_t count, T* first, T* second,
                           const Input*... inputs) {
  constexpr int kLanes = sizeof(Packet<T>) / sizeof(T);
  const int64_t packet = (int64_t{blockIdx.x} * kThreads) + threadIdx.x;
  if (packet >= count / kLanes) {
    for (int64_t at = packet * kLanes; at < count; ++at) {
      thrust::tie(first[at], second[at]) = functor(inputs[at]...);
    }
    return;
  }
  const auto apply = [&](const auto... loaded) {
    Packet<T> firsts;
    Packet<T> seconds;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      thrust::tie(firsts.val[lane], seconds.val[lane]) = functor(loaded.val[lane]...);
    }
    reinterpret_cast<Packet<T>*>(first)[packet] = firsts;
    reinterpret_cast<Packet<T>*>(second)[packet] = seconds;
  };
  apply(reinterpret_cast<const Packet<T>*>(inputs)[packet]...);
}

template <class T, class Functor, size_t... kInput>
void launch_pair(at::TensorIteratorBase& iter, const Functor& functor,
                 std::index_sequence<kInput...> /*inputs*/) {
  const auto data = [&](int operand) { return static_cast<T*>(iter.data_ptr(operand)); };
  bool in_packets = iter.is_contiguous();
  for (int operand = 0; operand < iter.ntensors(); ++operand) {
    in_packets &= reinterpret_cast<std::uintptr_t>(data(operand)) % sizeof(Packet<T>) == 0;
  }
  if (!in_packets) {
    // gpu_kernel_multiple_outputs is this loop behind a check that admits only lambdas.
    for (auto& piece : iter.with_32bit_indexing()) {
      at::native::gpu_kernel_multiple_outputs_impl(piece, functor);
    }
    return;
  }
  constexpr int64_t kPerBlock = kThreads * sizeof(Packet<T>) / sizeof(T);
  const auto blocks = static_cast<unsigned>((iter.numel() + kPerBlock - 1) / kPerBlock);
  contiguous_pair_kernel<Functor, T, Each<T, kInput>...>
      <<<blocks, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(functor, iter.numel(), data(0),
                                                                   data(1), data(2 + kInput)...);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

template <class F>
void CudaKernels<F>::launch(at::TensorIteratorBase& iter, Uniforms uniforms, Outputs outputs) {
  const c10::cuda::CUDAGuard guard(iter.device());
  visit_formula<F>(iter.dtype(), outputs, [&](auto part, auto element) {
    using Part = decltype(part);
    const DeviceFormula<Part, decltype(element)> functor(uniforms);
    if constexpr (Part::kArity.outputs == 1) {
      at::native::gpu_kernel_nocast(iter, functor);
    } else {
      launch_pair<decltype(element)>(iter, functor,
                                     std::make_index_sequence<Part::kArity.inputs>{});
    }
  });
}

}  // namespace paddle_compat::elementwise
