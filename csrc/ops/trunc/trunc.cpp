#include "ops/trunc/trunc.h"

#include "core/checks.h"
#include "core/inplace.h"
#include "elementwise/run.h"
#include "ops/trunc/trunc_math.h"

namespace paddle_compat {
namespace {

void trunc_into(std::string_view op, const at::Tensor& x, const at::Tensor& out) {
  check_dtype(op, {"x", x}, Trunc::kDtypes);
  elementwise::run<Trunc>({.dtype = x.scalar_type(), .inputs = {&x}}, out);
}

at::Tensor trunc_kernel(const at::Tensor& x) {
  at::Tensor out = allocate_like(x);
  trunc_into(TruncOp::kName, x, out);
  return out;
}

void trunc_write(const at::Tensor& x) {
  trunc_into(TruncInplaceOp::kName, x, x);
}

at::Tensor trunc_grad_kernel(const at::Tensor& out_grad) {
  check_dtype(TruncGradOp::kName, {"out_grad", out_grad}, Trunc::kDtypes);
  return allocate_like(out_grad).zero_();
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define<TruncOp, trunc_kernel>(m, "(Tensor x) -> Tensor");
  define_inplace<TruncInplaceOp, trunc_write, TruncOp::call>(m, "(Tensor(a!) x) -> Tensor(a!)");
  define<TruncGradOp, trunc_grad_kernel>(m, "(Tensor out_grad) -> Tensor");
}

}  // namespace paddle_compat
