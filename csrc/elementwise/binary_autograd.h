#pragma once

#include "core/autograd.h"
#include "core/dtypes.h"

namespace paddle_compat::elementwise {

// How an elementwise result changes at (x, y) along (a, b), either of which may be undefined. With
// nothing left to broadcast the Jacobian is diagonal, so the `_grad` operator applies it.
template <class GradOp>
at::Tensor change_along(const at::Tensor& x, const at::Tensor& y, const at::Tensor& a,
                        const at::Tensor& b, const at::Tensor& result_like,
                        const auto&... attributes) {
  const auto dtype = result_like.scalar_type();
  const auto spread = [&](const at::Tensor& tensor) {
    return tensor.to(result_like.device(), dtype).to(compute_dtype(dtype)).expand_as(result_like);
  };
  const at::Tensor wide_x = spread(x);
  const at::Tensor wide_y = spread(y);
  const auto apply = [&](const at::Tensor& direction, OutputMask mask) {
    return direction.defined()
               ? GradOp::call(wide_x, wide_y, spread(direction), mask, attributes...)
               : TensorPair();
  };
  return add_defined(std::get<0>(apply(a, {true, false})), std::get<1>(apply(b, {false, true})))
      .to(dtype);
}

}  // namespace paddle_compat::elementwise
