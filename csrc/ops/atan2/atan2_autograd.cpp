#include "core/autograd.h"
#include "core/dtypes.h"
#include "ops/atan2/atan2.h"

namespace paddle_compat {
namespace {

// The derivatives at (x, y) along a direction (a, b), either part of which may be undefined. They
// are made of differentiable operators, so every higher derivative follows.
class Derivatives {
 public:
  Derivatives(at::Tensor x, at::Tensor y, const at::Tensor& result_like)
      : x_(std::move(x)),
        y_(std::move(y)),
        result_like_(result_like),
        dtype_(compute_dtype(result_like.scalar_type())) {}

  // How atan2 changes.
  at::Tensor first(const at::Tensor& a, const at::Tensor& b) const {
    const auto spread = [&](const at::Tensor& tensor) {
      return tensor.to(result_like_.device(), dtype_).expand_as(result_like_);
    };
    const at::Tensor x = spread(x_);
    const at::Tensor y = spread(y_);
    const at::Tensor along_x =
        a.defined() ? std::get<0>(Atan2GradOp::call(x, y, spread(a), {true, false})) : a;
    const at::Tensor along_y =
        b.defined() ? std::get<1>(Atan2GradOp::call(x, y, spread(b), {false, true})) : b;
    return add_defined(along_x, along_y).to(result_like_.scalar_type());
  }

  // How the dx and dy of atan2_grad change, with g held fixed.
  TensorPair second(const at::Tensor& g, const at::Tensor& a, const at::Tensor& b,
                    OutputMask mask) const {
    const at::Tensor x = x_.to(dtype_);
    const at::Tensor y = y_.to(dtype_);
    const at::Tensor d = (x * x) + (y * y);
    const at::Tensor u = x / d;  // dividing first keeps d*d from overflowing
    const at::Tensor v = y / d;
    const at::Tensor mixed = g * ((u - v) * (u + v));
    const at::Tensor twice_y = g * (2 * u * v);  // twice by x is its negative
    const auto apply_row = [&](const at::Tensor& input, const at::Tensor& by_x,
                               const at::Tensor& by_y) {
      return add_defined(a.defined() ? by_x * a : a, b.defined() ? by_y * b : b)
          .sum_to_size_symint(input.sym_sizes())
          .to(input.scalar_type());
    };
    return {mask[0] ? apply_row(x_, -twice_y, mixed) : at::Tensor(),
            mask[1] ? apply_row(y_, mixed, twice_y) : at::Tensor()};
  }

 private:
  at::Tensor x_;
  at::Tensor y_;
  at::Tensor result_like_;
  c10::ScalarType dtype_;
};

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
    const Derivatives at_point(saved[0], saved[1], out_grad);
    variable_list result = as_list(at_point.second(out_grad, a, b, wanted_gradients(ctx)));
    result.push_back(ctx->needs_input_grad(2) ? at_point.first(a, b) : at::Tensor());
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
    set_tangent(out, Derivatives(primal(x), primal(y), out).first(tangent(x), tangent(y)));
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
      by_point = Derivatives(primal(x), primal(y), out_grad)
                     .second(primal(out_grad), tangent(x), tangent(y), mask);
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
