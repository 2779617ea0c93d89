// The checks and results of an operator that broadcasts x and y, and of its `_grad` operator.

#pragma once

#include <string_view>

#include "core/operator.h"

namespace paddle_compat::elementwise {

at::Tensor allocate_result(std::string_view op, const at::Tensor& x, const at::Tensor& y,
                           c10::ScalarType dtype);

// `dtype` is the result's. Each gradient has its input's shape and dtype.
TensorPair allocate_gradients(std::string_view op, const at::Tensor& x, const at::Tensor& y,
                              const at::Tensor& out_grad, c10::ScalarType dtype, OutputMask mask);

// A gradient from its terms, in differentiable operators.
at::Tensor sum_like(const at::Tensor& terms, const at::Tensor& input);

}  // namespace paddle_compat::elementwise
