#include <ATen/ops/zeros_like.h>

#include "core/autograd.h"
#include "ops/clip/clip.h"

namespace paddle_compat {
namespace {

OptionalTensor if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

}  // namespace

struct ClipBackward : Differentiable<ClipBackward> {
  static void save(AutogradContext* ctx, const at::Tensor& x, const OptionalScalar& min,
                   const OptionalScalar& max, const OptionalTensor& min_tensor,
                   const OptionalTensor& max_tensor, std::string_view version) {
    ctx->save_for_backward(
        {x, min_tensor.value_or(at::Tensor()), max_tensor.value_or(at::Tensor())});
    ctx->saved_data["min"] = min;
    ctx->saved_data["max"] = max;
    ctx->saved_data["version"] = version;
  }

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    return {ClipGradOp::call(saved[0], grads[0], ctx->saved_data["min"].toOptional<at::Scalar>(),
                             ctx->saved_data["max"].toOptional<at::Scalar>(), if_defined(saved[1]),
                             if_defined(saved[2]), ctx->saved_data["version"].toStringView())};
  }
};

// The inputs are x and out_grad. clip_grad is piecewise constant in one and linear in the other.
struct ClipGradBackward : Differentiable<ClipGradBackward> {
  static constexpr auto save = ClipBackward::save;

  static variable_list gradients(AutogradContext* ctx, const variable_list& grads) {
    const auto [for_x, for_out_grad] = wanted_gradients(ctx);
    return {for_x ? at::zeros_like(grads[0]) : at::Tensor(),
            for_out_grad ? ClipBackward::gradients(ctx, grads)[0] : at::Tensor()};
  }
};

namespace {

at::Tensor clip_autograd(const at::Tensor& x, const OptionalScalar& min, const OptionalScalar& max,
                         const OptionalTensor& min_tensor, const OptionalTensor& max_tensor,
                         std::string_view version) {
  at::Tensor out = ClipOp::call_below_autograd(x, min, max, min_tensor, max_tensor, version);
  if (needs_gradient(x)) {
    ClipBackward::record({out}, {x}, x, min, max, min_tensor, max_tensor, version);
  }
  if (has_tangent(x)) {
    set_tangent(out,
                ClipGradOp::call(primal(x), tangent(x), min, max, min_tensor, max_tensor, version));
  }
  return out;
}

at::Tensor clip_grad_autograd(const at::Tensor& x, const at::Tensor& out_grad,
                              const OptionalScalar& min, const OptionalScalar& max,
                              const OptionalTensor& min_tensor, const OptionalTensor& max_tensor,
                              std::string_view version) {
  at::Tensor dx =
      ClipGradOp::call_below_autograd(x, out_grad, min, max, min_tensor, max_tensor, version);
  if (needs_gradient(x, out_grad)) {
    ClipGradBackward::record({dx}, {x, out_grad}, x, min, max, min_tensor, max_tensor, version);
  }
  if (has_tangent(out_grad)) {
    set_tangent(dx, ClipGradOp::call(primal(x), tangent(out_grad), min, max, min_tensor, max_tensor,
                                     version));
  } else if (has_tangent(x)) {
    set_tangent(dx, at::zeros_like(tangent(x)));
  }
  return dx;
}

}  // namespace

TORCH_LIBRARY_IMPL(paddle_compat, Autograd, m) {
  m.impl(ClipOp::kOverload, TORCH_FN(clip_autograd));
  m.impl(ClipGradOp::kOverload, TORCH_FN(clip_grad_autograd));
}

}  // namespace paddle_compat
