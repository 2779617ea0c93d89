#include "ops/atan2/atan2.h"

#include "core/checks.h"
#include "elementwise/run.h"
#include "ops/atan2/atan2_math.h"

namespace paddle_compat {
namespace {

c10::ScalarType result_dtype(std::string_view op, const at::Tensor& x, const at::Tensor& y) {
  check_dtype(op, {"x", x}, Dtypes::kFloatsAndInts);
  check_dtype(op, {"y", y}, Dtypes::kFloatsAndInts);
  return is_int(x.scalar_type()) || is_int(y.scalar_type())
             ? c10::kDouble
             : c10::promoteTypes(x.scalar_type(), y.scalar_type());
}

Shape result_shape(std::string_view op, const at::Tensor& x, const at::Tensor& y) {
  return broadcast_shape(op, {{"x", x.sym_sizes()}, {"y", y.sym_sizes()}});
}

at::Tensor atan2_kernel(const at::Tensor& x, const at::Tensor& y) {
  constexpr std::string_view kOp = Atan2Op::kName;
  const auto dtype = result_dtype(kOp, x, y);
  const auto device = common_device(kOp, {{"x", x}, {"y", y}});
  at::Tensor out = allocate(result_shape(kOp, x, y), {&x, &y}, dtype, device);
  elementwise::run<Atan2>({.dtype = dtype, .inputs = {&x, &y}}, out);
  return out;
}

TensorPair atan2_grad_kernel(const at::Tensor& x, const at::Tensor& y, const at::Tensor& out_grad,
                             OutputMask mask) {
  constexpr std::string_view kOp = Atan2GradOp::kName;
  const auto dtype = result_dtype(kOp, x, y);
  check_dtype_is(kOp, {"out_grad", out_grad}, dtype, "the result's");
  check_shape_is(kOp, {"out_grad", out_grad}, result_shape(kOp, x, y), "the result's");
  const auto device = common_device(kOp, {{"x", x}, {"y", y}, {"out_grad", out_grad}});
  const auto gradient_of = [&](Arg arg) {
    const at::Tensor& input = arg.tensor;
    PADDLE_COMPAT_CHECK(kOp, input.is_floating_point(), arg.name,
                        " must be a float tensor to have a gradient, but it is ",
                        dtype_name(input.scalar_type()));
    return allocate(input.sym_sizes(), {&input, &out_grad}, input.scalar_type(), device);
  };
  const at::Tensor dx = mask[0] ? gradient_of({"x", x}) : at::Tensor();
  const at::Tensor dy = mask[1] ? gradient_of({"y", y}) : at::Tensor();
  elementwise::run<Atan2Grad>({.dtype = dtype, .inputs = {&x, &y, &out_grad}}, dx, dy);
  return {dx, dy};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define<Atan2Op, atan2_kernel>(m, "(Tensor x, Tensor y) -> Tensor");
  define<Atan2GradOp, atan2_grad_kernel>(
      m, "(Tensor x, Tensor y, Tensor out_grad, bool[2] output_mask) -> (Tensor, Tensor)");
}

}  // namespace paddle_compat
