#include "ops/lerp/lerp.h"

#include <algorithm>

#include "core/checks.h"
#include "core/inplace.h"
#include "elementwise/run.h"
#include "ops/lerp/lerp_math.h"

namespace paddle_compat {
namespace {

using Inputs = c10::SmallVector<const at::Tensor*, elementwise::kMaxInputs>;
using Uniforms = c10::SmallVector<elementwise::Uniform, elementwise::kMaxUniforms>;

Inputs with_weight(Inputs inputs, const at::Tensor& weight) {
  inputs.push_back(&weight);
  return inputs;
}

Inputs with_weight(Inputs inputs, const at::Scalar& /*weight*/) {
  return inputs;
}

// Rounds as Tensor.to does, so that a number and a tensor of that number are the same weight.
elementwise::Uniform one_weight(const at::Scalar& weight, c10::ScalarType dtype) {
  return visit_dtype<Dtypes::kFloats>(dtype, [&]<class T>(T) {
    return at::Scalar(static_cast<double>(T(elementwise::value_as<ComputeType<T>>(weight))));
  });
}

elementwise::Uniform one_weight(const at::Tensor& weight, c10::ScalarType dtype) {
  return weight.is_cpu() ? one_weight(weight.item(), dtype) : weight.to(dtype);
}

// The weight goes between `inputs` and `uniforms`.
template <template <bool> class F, class Weight>
void run_weighted(c10::ScalarType dtype, c10::Device device, const Inputs& inputs,
                  const Weight& weight, Uniforms uniforms, const auto&... outputs) {
  if (device.is_meta()) {
    return;
  }
  if constexpr (std::is_same_v<Weight, at::Tensor>) {
    if (weight.numel() != 1) {
      elementwise::run<F<false>>(
          {.dtype = dtype, .inputs = with_weight(inputs, weight), .uniforms = uniforms},
          outputs...);
      return;
    }
  }
  uniforms.insert(uniforms.begin(), one_weight(weight, dtype));
  elementwise::run<F<true>>({.dtype = dtype, .inputs = inputs, .uniforms = uniforms}, outputs...);
}

struct Result {
  Shape shape;
  c10::Device device;
};

void check_dtypes(std::string_view op, const at::Tensor& x, const at::Tensor& y) {
  check_dtype(op, {"x", x}, Dtypes::kFloats);
  check_dtype_is(op, {"y", y}, x.scalar_type(), "x's");
}

Result check(std::string_view op, const at::Tensor& x, const at::Tensor& y,
             const at::Tensor& weight) {
  check_dtypes(op, x, y);
  check_real(op, {"weight", weight});
  return {.shape = broadcast_shape(
              op, {{"x", x.sym_sizes()}, {"y", y.sym_sizes()}, {"weight", weight.sym_sizes()}}),
          .device = common_device(op, {{"x", x}, {"y", y}, {"weight", weight}})};
}

Result check(std::string_view op, const at::Tensor& x, const at::Tensor& y,
             const at::Scalar& weight) {
  check_dtypes(op, x, y);
  check_real(op, "weight", weight);
  return {.shape = broadcast_shape(op, {{"x", x.sym_sizes()}, {"y", y.sym_sizes()}}),
          .device = common_device(op, {{"x", x}, {"y", y}})};
}

template <class Weight>
void check_inplace(const at::Tensor& x, const at::Tensor& y, const Weight& weight) {
  constexpr std::string_view kOp = LerpInplaceOp::kName;
  const Result result = check(kOp, x, y, weight);
  check_shape_is(kOp, {"x", x}, result.shape, "the broadcast");
  PADDLE_COMPAT_CHECK(kOp, x.device() == result.device, "x must be on the result's device (",
                      result.device, "), but it is on ", x.device());
}

template <class Weight>
at::Tensor lerp_kernel(const at::Tensor& x, const at::Tensor& y, const Weight& weight) {
  const Result result = check(LerpOp::kName, x, y, weight);
  at::Tensor out =
      allocate(result.shape, with_weight({&x, &y}, weight), x.scalar_type(), result.device);
  run_weighted<Lerp>(x.scalar_type(), result.device, {&x, &y}, weight, {}, out);
  return out;
}

template <class Weight>
void lerp_write(const at::Tensor& x, const at::Tensor& y, const Weight& weight) {
  check_inplace(x, y, weight);
  run_weighted<Lerp>(x.scalar_type(), x.device(), {&x, &y}, weight, {}, x);
}

template <class Op, class Weight>
at::Tensor lerp_new_value(const at::Tensor& x, const at::Tensor& y, const Weight& weight) {
  check_inplace(x, y, weight);
  return Op::call(x, y, weight);
}

TensorPair lerp_grad_kernel(const at::Tensor& weight, const at::Tensor& out_grad,
                            c10::SymIntArrayRef x_shape, c10::SymIntArrayRef y_shape,
                            OutputMask mask) {
  constexpr std::string_view kOp = LerpGradOp::kName;
  check_dtype(kOp, {"out_grad", out_grad}, Dtypes::kFloats);
  check_real(kOp, {"weight", weight});
  const std::initializer_list<ShapeArg> shapes{
      {"x_shape", x_shape}, {"y_shape", y_shape}, {"weight", weight.sym_sizes()}};
  for (const auto& [name, shape] : shapes) {
    for (const c10::SymInt& size : shape) {
      PADDLE_COMPAT_CHECK_SYMBOLIC(kOp, size.sym_ge(0), name,
                                   " must have no negative size, but it is ", shape);
    }
  }
  check_shape_is(kOp, {"out_grad", out_grad}, broadcast_shape(kOp, shapes), "the result's");
  const auto dtype = out_grad.scalar_type();
  const auto device = common_device(kOp, {{"out_grad", out_grad}, {"weight", weight}});
  const std::array like{&out_grad, &weight};
  const at::Tensor dx = mask[0] ? allocate(x_shape, like, dtype, device) : at::Tensor();
  const at::Tensor dy = mask[1] ? allocate(y_shape, like, dtype, device) : at::Tensor();
  // Unless the result is 0-D, Paddle takes a gradient as a sum from +0, even of one term.
  const at::Scalar zero = out_grad.dim() > 0 ? 0.0 : -0.0;
  run_weighted<LerpGrad>(dtype, device, {&out_grad}, weight, {zero}, dx, dy);
  return {dx, dy};
}

template <class Op, class InplaceOp, class Weight>
void define_overload(torch::Library& library, std::string_view weight_type) {
  const std::string rest = c10::str(" x, Tensor y, ", weight_type, " weight) -> Tensor");
  define<Op, lerp_kernel<Weight>>(library, "(Tensor" + rest);
  define_inplace<InplaceOp, lerp_write<Weight>, lerp_new_value<Op, Weight>>(
      library, "(Tensor(a!)" + rest + "(a!)");
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  // The tensor overload first: a one-element tensor would also convert to a Scalar.
  define_overload<LerpOp, LerpInplaceOp, at::Tensor>(m, "Tensor");
  define_overload<LerpScalarOp, LerpScalarInplaceOp, at::Scalar>(m, "Scalar");
  define<LerpGradOp, lerp_grad_kernel>(
      m,
      "(Tensor weight, Tensor out_grad, SymInt[] x_shape, "
      "SymInt[] y_shape, bool[2] output_mask) -> (Tensor, Tensor)");
}

}  // namespace paddle_compat
