// Turns a formula into CUDA kernels through ATen's launch helpers, which use the current stream and
// split a tensor that 32-bit offsets cannot reach. Only *_cuda.cu files include this.

#pragma once

#include <c10/cuda/CUDAGuard.h>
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

template <class F>
void CudaKernels<F>::launch(at::TensorIteratorBase& iter, Uniforms uniforms, Outputs outputs) {
  const c10::cuda::CUDAGuard guard(iter.device());
  visit_formula<F>(iter.dtype(), outputs, [&](auto part, auto element) {
    using Part = decltype(part);
    const DeviceFormula<Part, decltype(element)> functor(uniforms);
    if constexpr (Part::kArity.outputs == 1) {
      at::native::gpu_kernel_nocast(iter, functor);
    } else {
      // gpu_kernel_multiple_outputs is this loop behind a check that admits only lambdas.
      for (auto& piece : iter.with_32bit_indexing()) {
        at::native::gpu_kernel_multiple_outputs_impl(piece, functor);
      }
    }
  });
}

}  // namespace paddle_compat::elementwise
