#include "ops/atan2/atan2.h"

#include "core/checks.h"
#include "elementwise/binary.h"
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

at::Tensor atan2_kernel(const at::Tensor& x, const at::Tensor& y) {
  constexpr std::string_view kOp = Atan2Op::kName;
  const auto dtype = result_dtype(kOp, x, y);
  at::Tensor out = elementwise::allocate_result(kOp, x, y, dtype);
  elementwise::run<Atan2>({.dtype = dtype, .inputs = {&x, &y}}, out);
  return out;
}

TensorPair atan2_grad_kernel(const at::Tensor& x, const at::Tensor& y, const at::Tensor& out_grad,
                             OutputMask mask) {
  constexpr std::string_view kOp = Atan2GradOp::kName;
  const auto dtype = result_dtype(kOp, x, y);
  const auto [dx, dy] = elementwise::allocate_gradients(kOp, x, y, out_grad, dtype, mask);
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
