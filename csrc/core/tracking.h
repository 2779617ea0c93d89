// What autograd is following about a tensor, in reverse and in forward mode.

#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>

namespace paddle_compat {

template <class... Tensor>
bool needs_gradient(const Tensor&... tensors) {
  return c10::GradMode::is_enabled() && (tensors.requires_grad() || ...);
}

// Undefined if there is none. Forward mode has a single level, 0.
inline const at::Tensor& tangent(const at::Tensor& tensor) {
  return tensor._fw_grad(0);
}

template <class... Tensor>
bool has_tangent(const Tensor&... tensors) {
  return (tangent(tensors).defined() || ...);
}

inline at::Tensor primal(const at::Tensor& tensor) {
  return has_tangent(tensor) ? tensor._fw_primal(0) : tensor;
}

inline void set_tangent(const at::Tensor& result, const at::Tensor& value) {
  if (result.defined() && value.defined()) {
    result._set_fw_grad(value, 0, /*is_inplace_op=*/false);
  }
}

}  // namespace paddle_compat
