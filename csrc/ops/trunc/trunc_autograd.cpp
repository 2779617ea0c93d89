#include "core/autograd.h"
#include "ops/trunc/trunc.h"

namespace paddle_compat {

// Serves trunc_grad too: both are constant wherever they have a derivative.
struct TruncBackward : Differentiable<TruncBackward> {
  static void save(AutogradContext* /*ctx*/) {}

  static variable_list gradients(AutogradContext* /*ctx*/, const variable_list& grads) {
    return {TruncGradOp::call(grads[0])};
  }
};

namespace {

template <class Op>
at::Tensor with_zero_derivative(const at::Tensor& x) {
  at::Tensor out = Op::call_below_autograd(x);
  if (needs_gradient(x)) {
    TruncBackward::record({out}, {x});
  }
  if (has_tangent(x)) {
    set_tangent(out, TruncGradOp::call(tangent(x)));
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(paddle_compat, Autograd, m) {
  m.impl(TruncOp::kOverload, TORCH_FN(with_zero_derivative<TruncOp>));
  m.impl(TruncGradOp::kOverload, TORCH_FN(with_zero_derivative<TruncGradOp>));
}

}  // namespace paddle_compat
