#include "ops/clip/clip.h"

#include "core/checks.h"
#include "core/inplace.h"
#include "elementwise/run.h"
#include "ops/clip/bounds.h"
#include "ops/clip/clip_math.h"

namespace paddle_compat {
namespace {

void clip_into(const at::Tensor& x, const Bounds& bounds, const at::Tensor& out) {
  const auto dtype = out.scalar_type();
  elementwise::run<Clip>({.dtype = dtype, .inputs = {&x}, .uniforms = bounds.resolve(dtype)}, out);
}

at::Tensor clip_kernel(const at::Tensor& x, const OptionalScalar& min, const OptionalScalar& max,
                       const OptionalTensor& min_tensor, const OptionalTensor& max_tensor,
                       std::string_view version) {
  const Bounds bounds(ClipOp::kName, x, min, max, min_tensor, max_tensor, version);
  at::Tensor out = allocate(x.sym_sizes(), {&x}, bounds.result_dtype(), x.device());
  clip_into(x, bounds, out);
  return out;
}

void clip_write(const at::Tensor& x, const OptionalScalar& min, const OptionalScalar& max,
                const OptionalTensor& min_tensor, const OptionalTensor& max_tensor,
                std::string_view version) {
  clip_into(x, Bounds(ClipInplaceOp::kName, x, min, max, min_tensor, max_tensor, version), x);
}

at::Tensor clip_new_value(const at::Tensor& x, const OptionalScalar& min, const OptionalScalar& max,
                          const OptionalTensor& min_tensor, const OptionalTensor& max_tensor,
                          std::string_view version) {
  const Bounds bounds(ClipInplaceOp::kName, x, min, max, min_tensor, max_tensor, version);
  // In place an integer x keeps its dtype, and "3.3" then has nothing that "2.6" lacks.
  const bool promoted = bounds.result_dtype() != x.scalar_type();
  return ClipOp::call(x, min, max, min_tensor, max_tensor, promoted ? "2.6" : version);
}

at::Tensor clip_grad_kernel(const at::Tensor& x, const at::Tensor& out_grad,
                            const OptionalScalar& min, const OptionalScalar& max,
                            const OptionalTensor& min_tensor, const OptionalTensor& max_tensor,
                            std::string_view version) {
  constexpr std::string_view kOp = ClipGradOp::kName;
  const Bounds bounds(kOp, x, min, max, min_tensor, max_tensor, version);
  const auto dtype = bounds.result_dtype();
  check_dtype_is(kOp, {"out_grad", out_grad}, dtype, "the result's");
  check_shape_is(kOp, {"out_grad", out_grad}, x.sym_sizes(), "x's");
  check_same_device(kOp, {"out_grad", out_grad}, {"x", x});
  const std::array inputs{&x, &out_grad};
  const auto uniforms = bounds.resolve(dtype);
  const elementwise::Call call{.dtype = dtype, .inputs = inputs, .uniforms = uniforms};
  at::Tensor dx = allocate(x.sym_sizes(), inputs, dtype, x.device());
  if (bounds.gradient_passes_at_bounds()) {
    elementwise::run<ClipGrad<true>>(call, dx);
  } else {
    elementwise::run<ClipGrad<false>>(call, dx);
  }
  return dx;
}

std::string with_bounds(std::string_view tensors, std::string_view result) {
  return c10::str("(", tensors,
                  ", Scalar? min=None, Scalar? max=None, Tensor? min_tensor=None, "
                  "Tensor? max_tensor=None, *, str version=\"2.6\") -> ",
                  result);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define<ClipOp, clip_kernel>(m, with_bounds("Tensor x", "Tensor"));
  define_inplace<ClipInplaceOp, clip_write, clip_new_value>(
      m, with_bounds("Tensor(a!) x", "Tensor(a!)"));
  define<ClipGradOp, clip_grad_kernel>(m, with_bounds("Tensor x, Tensor out_grad", "Tensor"));
}

}  // namespace paddle_compat
