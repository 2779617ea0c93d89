#include "ops/mul/mul.h"

#include <ATen/ops/_unsafe_view.h>
#include <ATen/ops/mm.h>
#include <c10/util/accumulate.h>

#include "core/checks.h"
#include "core/layout.h"

namespace paddle_compat {
namespace {

// A tensor seen as a matrix whose rows are its first `split` axes.
class Flattened {
 public:
  Flattened(const at::Tensor& tensor, int64_t split)
      : tensor_(tensor),
        row_axes_(tensor.sym_sizes().slice(0, split)),
        column_axes_(tensor.sym_sizes().slice(split)) {}

  c10::SymIntArrayRef row_axes() const { return row_axes_; }
  c10::SymIntArrayRef column_axes() const { return column_axes_; }
  c10::SymInt rows() const { return c10::multiply_integers(row_axes_); }
  c10::SymInt columns() const { return c10::multiply_integers(column_axes_); }

  // A view where the strides allow one.
  at::Tensor matrix() const {
    return row_axes_.size() == 1 && column_axes_.size() == 1
               ? tensor_
               : tensor_.reshape_symint({rows(), columns()});
  }

 private:
  const at::Tensor& tensor_;
  c10::SymIntArrayRef row_axes_;
  c10::SymIntArrayRef column_axes_;
};

Flattened flatten(std::string_view op, Arg arg, const char* split_name, int64_t split) {
  PADDLE_COMPAT_CHECK(op, split >= 1, split_name, " must be at least 1, but it is ", split);
  PADDLE_COMPAT_CHECK(op, arg.tensor.dim() > split, arg.name, " must have more than ", split_name,
                      " (", split, ") dimensions, but its shape is ", arg.tensor.sym_sizes());
  return {arg.tensor, split};
}

std::pair<Flattened, Flattened> factors(std::string_view op, const at::Tensor& x,
                                        const at::Tensor& y, int64_t p, int64_t q) {
  check_dtype(op, {"x", x}, Dtypes::kFloats);
  check_dtype_is(op, {"y", y}, x.scalar_type(), "x's");
  check_same_device(op, {"y", y}, {"x", x});
  const Flattened a = flatten(op, {"x", x}, "x_num_col_dims", p);
  const Flattened b = flatten(op, {"y", y}, "y_num_col_dims", q);
  PADDLE_COMPAT_CHECK_SYMBOLIC(
      op, a.columns().sym_eq(b.rows()), "x's columns must match y's rows, but x ", x.sym_sizes(),
      " with x_num_col_dims = ", p, " has ", a.columns(), " columns and y ", y.sym_sizes(),
      " with y_num_col_dims = ", q, " has ", b.rows(), " rows");
  return {a, b};
}

at::Tensor product(const at::Tensor& a, const at::Tensor& b, c10::SymIntArrayRef shape) {
  // Autocast has had its say at mul itself, and must not change a gradient's dtype.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const at::Tensor matrix = at::mm(a, b);
  // Nothing else refers to the matrix, so the result need not be tracked as a view of it.
  return shape.size() == 2 ? matrix : at::_unsafe_view_symint(matrix, shape);
}

at::Tensor mul_kernel(const at::Tensor& x, const at::Tensor& y, int64_t p, int64_t q) {
  const at::AutoDispatchBelowADInplaceOrView no_view_tracking;
  const auto [a, b] = factors(MulOp::kName, x, y, p, q);
  Shape shape(a.row_axes());
  shape.append(b.column_axes().begin(), b.column_axes().end());
  return product(a.matrix(), b.matrix(), shape);
}

TensorPair mul_grad_kernel(const at::Tensor& x, const at::Tensor& y, const at::Tensor& out_grad,
                           int64_t p, int64_t q, OutputMask mask) {
  constexpr std::string_view kOp = MulGradOp::kName;
  const at::AutoDispatchBelowADInplaceOrView no_view_tracking;
  const auto [a, b] = factors(kOp, x, y, p, q);
  check_dtype_is(kOp, {"out_grad", out_grad}, x.scalar_type(), "x's");
  check_same_device(kOp, {"out_grad", out_grad}, {"x", x});
  const Flattened g = flatten(kOp, {"out_grad", out_grad}, "x_num_col_dims", p);
  PADDLE_COMPAT_CHECK_SYMBOLIC(
      kOp, g.rows().sym_eq(a.rows()).sym_and(g.columns().sym_eq(b.columns())),
      "out_grad must flatten to ", a.rows(), " x ", b.columns(), " with x_num_col_dims = ", p,
      ", but its shape is ", out_grad.sym_sizes());
  PADDLE_COMPAT_CHECK(kOp, mask[0] || mask[1],
                      "output_mask must ask for at least one gradient, but it is [False, False]");
  const at::Tensor matrix = g.matrix();
  return {mask[0] ? product(matrix, b.matrix().t(), x.sym_sizes()) : at::Tensor(),
          mask[1] ? product(a.matrix().t(), matrix, y.sym_sizes()) : at::Tensor()};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define<MulOp, mul_kernel>(
      m, "(Tensor x, Tensor y, int x_num_col_dims=1, int y_num_col_dims=1) -> Tensor");
  define<MulGradOp, mul_grad_kernel>(
      m,
      "(Tensor x, Tensor y, Tensor out_grad, int x_num_col_dims, "
      "int y_num_col_dims, bool[2] output_mask) -> (Tensor, Tensor)");
}

}  // namespace paddle_compat
