#include "core/inplace.h"

#include <ATen/FunctionalTensorWrapper.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/autograd/function.h>

#include "core/checks.h"

namespace paddle_compat::inplace {

void check_writable(std::string_view op, const at::Tensor& x) {
  PADDLE_COMPAT_CHECK(op, !x.is_inference() || c10::InferenceMode::is_enabled(),
                      "x must not be an inference tensor outside inference mode; clone it first");
  PADDLE_COMPAT_CHECK(op, !overlaps_itself(x),
                      "x must not have elements that overlap in memory, but its shape is ",
                      x.sym_sizes(), " and its strides are ", x.sym_strides(), "; clone it first");
}

void check_not_leaf(std::string_view op, const at::Tensor& x) {
  const at::TensorBase& owner = x.is_view() ? x._base() : x;
  PADDLE_COMPAT_CHECK(
      op, !needs_gradient(x) || !(x.is_leaf() || (owner.is_leaf() && owner.requires_grad())),
      "x must not be a leaf that requires grad, or a view of one; use the "
      "out-of-place operator or torch.no_grad()");
}

void check_no_overlap(std::string_view op, const at::Tensor& x, const at::Tensor& read,
                      const std::string& name) {
  PADDLE_COMPAT_CHECK(op, overlap(x, read) != Overlap::kPartial, name,
                      " must not overlap part of x in memory; clone it first");
}

at::Tensor& overwrite(at::Tensor& x, const at::Tensor& value) {
  const bool recorded = needs_gradient(x);
  x.copy_(value);
  if (recorded && !x.is_view()) {
    // copy_ would add a tensor of +0 to the old x's gradient, and so lose every -0 in it.
    x.grad_fn()->set_next_edge(0, {});
  }
  return x;
}

at::Tensor& replace(at::Tensor& x, const at::Tensor& value) {
  namespace functional = at::functionalization::impl;
  if (!functional::isFunctionalTensor(x)) {
    return x.copy_(value);
  }
  functional::replace_(x, functional::from_functional_tensor(value));
  functional::commit_update(x);
  functional::sync(x);
  return x;
}

}  // namespace paddle_compat::inplace
