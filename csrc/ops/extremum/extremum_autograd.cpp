#include <ATen/ops/zeros_like.h>

#include "elementwise/binary_autograd.h"
#include "ops/extremum/extremum.h"

namespace paddle_compat {
namespace {

void save_with_version(AutogradContext* ctx, variable_list tensors, std::string_view version) {
  ctx->save_for_backward(std::move(tensors));
  ctx->saved_data["version"] = version;
}

std::string_view saved_version(AutogradContext* ctx) {
  return ctx->saved_data["version"].toStringView();
}

}  // namespace

template <class Ops>
struct ExtremumBackward : Differentiable<ExtremumBackward<Ops>> {
  static void save(AutogradContext* ctx, const at::Tensor& x, const at::Tensor& y,
                   std::string_view version) {
    save_with_version(ctx, {x, y}, version);
  }

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    return as_list(
        Ops::GradOp::call(saved[0], saved[1], grads[0], wanted_gradients(ctx), saved_version(ctx)));
  }
};

// The gradients are piecewise constant in x and y, and linear in out_grad.
template <class Ops>
struct ExtremumGradBackward : Differentiable<ExtremumGradBackward<Ops>> {
  static void save(AutogradContext* ctx, const at::Tensor& x, const at::Tensor& y,
                   const at::Tensor& out_grad, OutputMask mask, std::string_view version) {
    save_with_version(ctx, {x, y, out_grad}, version);
    save_mask(ctx, mask);
  }

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    const auto [a, b] = unmask(ctx, grads);
    const auto [for_x, for_y] = wanted_gradients(ctx);
    return {for_x ? at::zeros_like(saved[0]) : at::Tensor(),
            for_y ? at::zeros_like(saved[1]) : at::Tensor(),
            ctx->needs_input_grad(2) ? elementwise::change_along<typename Ops::GradOp>(
                                           saved[0], saved[1], a, b, saved[2], saved_version(ctx))
                                     : at::Tensor()};
  }
};

namespace {

template <class Ops>
at::Tensor extremum_autograd(const at::Tensor& x, const at::Tensor& y, std::string_view version) {
  at::Tensor out = Ops::Op::call_below_autograd(x, y, version);
  if (needs_gradient(x, y)) {
    ExtremumBackward<Ops>::record({out}, {x, y}, x, y, version);
  }
  if (has_tangent(x, y)) {
    set_tangent(out, elementwise::change_along<typename Ops::GradOp>(
                         primal(x), primal(y), tangent(x), tangent(y), out, version));
  }
  return out;
}

template <class Ops>
TensorPair extremum_grad_autograd(const at::Tensor& x, const at::Tensor& y,
                                  const at::Tensor& out_grad, OutputMask mask,
                                  std::string_view version) {
  auto [dx, dy] = Ops::GradOp::call_below_autograd(x, y, out_grad, mask, version);
  if (needs_gradient(x, y, out_grad)) {
    ExtremumGradBackward<Ops>::record({dx, dy}, {x, y, out_grad}, x, y, out_grad, mask, version);
  }
  if (has_tangent(out_grad)) {
    set_tangents({dx, dy},
                 Ops::GradOp::call(primal(x), primal(y), tangent(out_grad), mask, version));
  } else if (has_tangent(x, y)) {
    set_tangents({dx, dy},
                 {dx.defined() ? at::zeros_like(dx) : dx, dy.defined() ? at::zeros_like(dy) : dy});
  }
  return {dx, dy};
}

template <class Ops>
void implement_autograd(torch::Library& library) {
  library.impl(Ops::Op::kOverload, TORCH_FN(extremum_autograd<Ops>));
  library.impl(Ops::GradOp::kOverload, TORCH_FN(extremum_grad_autograd<Ops>));
}

}  // namespace

TORCH_LIBRARY_IMPL(paddle_compat, Autograd, m) {
  implement_autograd<MaximumOps>(m);
  implement_autograd<MinimumOps>(m);
}

}  // namespace paddle_compat
