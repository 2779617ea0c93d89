#include "core/autograd.h"
#include "ops/mul/mul.h"

namespace paddle_compat {
namespace {

// mul and its derivatives for one pair of attributes. An undefined argument stands for zero.
struct Product {
  int64_t p;
  int64_t q;

  void save(AutogradContext* ctx) const {
    ctx->saved_data["p"] = p;
    ctx->saved_data["q"] = q;
  }

  static Product saved(AutogradContext* ctx) {
    return {.p = ctx->saved_data["p"].toInt(), .q = ctx->saved_data["q"].toInt()};
  }

  // How mul(x, y) changes along (a, b).
  at::Tensor first(const at::Tensor& x, const at::Tensor& y, const at::Tensor& a,
                   const at::Tensor& b) const {
    return add_defined(a.defined() ? MulOp::call(a, y, p, q) : a,
                       b.defined() ? MulOp::call(x, b, p, q) : b);
  }

  // How mul_grad(x, y, g) changes along (a, b): dx depends on y alone, and dy on x.
  TensorPair second(const at::Tensor& x, const at::Tensor& y, const at::Tensor& g,
                    const at::Tensor& a, const at::Tensor& b, OutputMask mask) const {
    mask = {mask[0] && b.defined(), mask[1] && a.defined()};
    return mask[0] || mask[1]
               ? MulGradOp::call(a.defined() ? a : x, b.defined() ? b : y, g, p, q, mask)
               : TensorPair();
  }
};

}  // namespace

// Each factor is needed only for the other's gradient.
struct MulBackward : Differentiable<MulBackward> {
  static void save(AutogradContext* ctx, const at::Tensor& x, const at::Tensor& y,
                   Product product) {
    const bool both = x.is_nested();  // a jagged tensor can make no stand-in
    ctx->save_for_backward({both || y.requires_grad() ? x : at::Tensor(),
                            both || x.requires_grad() ? y : at::Tensor()});
    save_shape(ctx, "x", x);
    save_shape(ctx, "y", y);
    product.save(ctx);
  }

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const at::Tensor& g = grads[0];
    const variable_list saved = ctx->get_saved_variables();
    const auto or_stand_in = [&](const at::Tensor& factor, const char* name) {
      return factor.defined() ? factor : g.new_zeros({}).expand_symint(saved_shape(ctx, name));
    };
    const auto [p, q] = Product::saved(ctx);
    return as_list(MulGradOp::call(or_stand_in(saved[0], "x"), or_stand_in(saved[1], "y"), g, p, q,
                                   wanted_gradients(ctx)));
  }
};

struct MulGradBackward : Differentiable<MulGradBackward> {
  static void save(AutogradContext* ctx, const at::Tensor& x, const at::Tensor& y,
                   const at::Tensor& out_grad, Product product, OutputMask mask) {
    ctx->save_for_backward({x, y, out_grad});
    product.save(ctx);
    save_mask(ctx, mask);
  }

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& y = saved[1];
    const at::Tensor& g = saved[2];
    const auto [a, b] = unmask(ctx, grads);
    const Product product = Product::saved(ctx);
    variable_list result = as_list(product.second(x, y, g, a, b, wanted_gradients(ctx)));
    result.push_back(ctx->needs_input_grad(2) ? product.first(x, y, a, b).reshape_as(g)
                                              : at::Tensor());
    return result;
  }
};

namespace {

at::Tensor mul_autograd(const at::Tensor& x, const at::Tensor& y, int64_t p, int64_t q) {
  const Product product{.p = p, .q = q};
  at::Tensor out = MulOp::call_below_autograd(x, y, p, q);
  if (needs_gradient(x, y)) {
    MulBackward::record({out}, {x, y}, x, y, product);
  }
  if (has_tangent(x, y)) {
    set_tangent(out, product.first(primal(x), primal(y), tangent(x), tangent(y)));
  }
  return out;
}

TensorPair mul_grad_autograd(const at::Tensor& x, const at::Tensor& y, const at::Tensor& out_grad,
                             int64_t p, int64_t q, OutputMask mask) {
  const Product product{.p = p, .q = q};
  auto [dx, dy] = MulGradOp::call_below_autograd(x, y, out_grad, p, q, mask);
  if (needs_gradient(x, y, out_grad)) {
    MulGradBackward::record({dx, dy}, {x, y, out_grad}, x, y, out_grad, product, mask);
  }
  if (has_tangent(x, y, out_grad)) {
    const TensorPair by_factors =
        product.second(primal(x), primal(y), primal(out_grad), tangent(x), tangent(y), mask);
    const TensorPair by_out_grad =
        has_tangent(out_grad) ? MulGradOp::call(primal(x), primal(y), tangent(out_grad), p, q, mask)
                              : TensorPair();
    set_tangents({dx, dy}, by_factors, by_out_grad);
  }
  return {dx, dy};
}

}  // namespace

TORCH_LIBRARY_IMPL(paddle_compat, Autograd, m) {
  m.impl(MulOp::kOverload, TORCH_FN(mul_autograd));
  m.impl(MulGradOp::kOverload, TORCH_FN(mul_grad_autograd));
}

}  // namespace paddle_compat
