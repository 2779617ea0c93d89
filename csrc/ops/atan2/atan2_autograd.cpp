#include "elementwise/binary.h"
#include "elementwise/binary_autograd.h"
#include "ops/atan2/atan2.h"

namespace paddle_compat {
namespace {

// How the dx and dy of atan2_grad change along (a, b), either of which may be undefined, with g
// held fixed. It is made of differentiable operators, so every higher derivative follows.
TensorPair curvature(const at::Tensor& x, const at::Tensor& y, const at::Tensor& g,
                     const at::Tensor& a, const at::Tensor& b, OutputMask mask) {
  const at::Tensor rise = x.to(compute_dtype(g.scalar_type()));
  const at::Tensor run = y.to(rise.scalar_type());
  const at::Tensor d = (rise * rise) + (run * run);
  const at::Tensor u = rise / d;  // dividing first keeps d*d from overflowing
  const at::Tensor v = run / d;
  const at::Tensor mixed = g * ((u - v) * (u + v));
  const at::Tensor twice_y = g * (2 * u * v);  // twice by x is its negative
  const auto apply_row = [&](const at::Tensor& by_x, const at::Tensor& by_y) {
    return add_defined(a.defined() ? by_x * a : a, b.defined() ? by_y * b : b);
  };
  return {mask[0] ? elementwise::sum_like(apply_row(-twice_y, mixed), x) : at::Tensor(),
          mask[1] ? elementwise::sum_like(apply_row(mixed, twice_y), y) : at::Tensor()};
}

}  // namespace

struct Atan2Backward : Differentiable<Atan2Backward> {
  static void save(AutogradContext* ctx, const at::Tensor& x, const at::Tensor& y) {
    ctx->save_for_backward({x, y});
  }

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    return as_list(Atan2GradOp::call(saved[0], saved[1], grads[0], wanted_gradients(ctx)));
  }
};

struct Atan2GradBackward : Differentiable<Atan2GradBackward> {
  static void save(AutogradContext* ctx, const at::Tensor& x, const at::Tensor& y,
                   const at::Tensor& out_grad, OutputMask mask) {
    ctx->save_for_backward({x, y, out_grad});
    save_mask(ctx, mask);
  }

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    const at::Tensor& out_grad = saved[2];
    const auto [a, b] = unmask(ctx, grads);
    variable_list result =
        as_list(curvature(saved[0], saved[1], out_grad, a, b, wanted_gradients(ctx)));
    if (ctx->needs_input_grad(2)) {
      result.push_back(elementwise::change_along<Atan2GradOp>(saved[0], saved[1], a, b, out_grad));
    }
    return result;
  }
};

namespace {

at::Tensor atan2_autograd(const at::Tensor& x, const at::Tensor& y) {
  at::Tensor out = Atan2Op::call_below_autograd(x, y);
  if (needs_gradient(x, y)) {
    Atan2Backward::record({out}, {x, y}, x, y);
  }
  if (has_tangent(x, y)) {
    set_tangent(out, elementwise::change_along<Atan2GradOp>(primal(x), primal(y), tangent(x),
                                                            tangent(y), out));
  }
  return out;
}

TensorPair atan2_grad_autograd(const at::Tensor& x, const at::Tensor& y, const at::Tensor& out_grad,
                               OutputMask mask) {
  auto [dx, dy] = Atan2GradOp::call_below_autograd(x, y, out_grad, mask);
  if (needs_gradient(x, y, out_grad)) {
    Atan2GradBackward::record({dx, dy}, {x, y, out_grad}, x, y, out_grad, mask);
  }
  if (has_tangent(x, y, out_grad)) {
    TensorPair by_point;
    TensorPair by_out_grad;
    if (has_tangent(x, y)) {
      by_point = curvature(primal(x), primal(y), primal(out_grad), tangent(x), tangent(y), mask);
    }
    if (has_tangent(out_grad)) {
      by_out_grad = Atan2GradOp::call(primal(x), primal(y), tangent(out_grad), mask);
    }
    set_tangents({dx, dy}, by_point, by_out_grad);
  }
  return {dx, dy};
}

}  // namespace

TORCH_LIBRARY_IMPL(paddle_compat, Autograd, m) {
  m.impl(Atan2Op::kOverload, TORCH_FN(atan2_autograd));
  m.impl(Atan2GradOp::kOverload, TORCH_FN(atan2_grad_autograd));
}

}  // namespace paddle_compat
