#include "elementwise/binary.h"

#include "core/checks.h"
#include "core/layout.h"

namespace paddle_compat::elementwise {
namespace {

Shape result_shape(std::string_view op, const at::Tensor& x, const at::Tensor& y) {
  return broadcast_shape(op, {{"x", x.sym_sizes()}, {"y", y.sym_sizes()}});
}

}  // namespace

at::Tensor allocate_result(std::string_view op, const at::Tensor& x, const at::Tensor& y,
                           c10::ScalarType dtype) {
  const auto device = common_device(op, {{"x", x}, {"y", y}});
  return allocate(result_shape(op, x, y), {&x, &y}, dtype, device);
}

TensorPair allocate_gradients(std::string_view op, const at::Tensor& x, const at::Tensor& y,
                              const at::Tensor& out_grad, c10::ScalarType dtype, OutputMask mask) {
  check_dtype_is(op, {"out_grad", out_grad}, dtype, "the result's");
  check_shape_is(op, {"out_grad", out_grad}, result_shape(op, x, y), "the result's");
  const auto device = common_device(op, {{"x", x}, {"y", y}, {"out_grad", out_grad}});
  const auto gradient_of = [&](Arg arg) {
    const at::Tensor& input = arg.tensor;
    PADDLE_COMPAT_CHECK(op, input.is_floating_point(), arg.name,
                        " must be a float tensor to have a gradient, but it is ",
                        dtype_name(input.scalar_type()));
    return allocate(input.sym_sizes(), {&input, &out_grad}, input.scalar_type(), device);
  };
  return {mask[0] ? gradient_of({"x", x}) : at::Tensor(),
          mask[1] ? gradient_of({"y", y}) : at::Tensor()};
}

at::Tensor sum_like(const at::Tensor& terms, const at::Tensor& input) {
  // A sum of one term would turn -0 into +0.
  const bool one_term = TORCH_GUARD_OR_FALSE(terms.sym_numel().sym_eq(input.sym_numel()));
  const auto shape = input.sym_sizes();
  return (one_term ? terms.reshape_symint(shape) : terms.sum_to_size_symint(shape))
      .to(input.scalar_type());
}

}  // namespace paddle_compat::elementwise
