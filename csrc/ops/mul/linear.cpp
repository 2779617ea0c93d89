// linear, whose weight is [in, out]: the transpose of torch's. With a weight of [in], the result
// has no axis of features.

#include <ATen/ops/linear.h>

#include "composite/attributes.h"
#include "composite/plain.h"
#include "core/tracking.h"

namespace paddle_compat {
namespace {

TensorVector linear(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const at::Tensor& weight = args.tensor("weight");
  check_rank(args, "weight", 1, 2);
  PADDLE_COMPAT_CHECK(args.name(), x.dim() > 0, "x must have an axis of features, but it is 0-D");
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), x.sym_size(-1).sym_eq(weight.sym_size(0)),
                               "weight must be [in, out], with a row for each of x's ",
                               x.sym_size(-1), " features, but its shape is ", weight.sym_sizes());
  const at::Tensor bias = optional_tensor(args, "bias");
  if (weight.dim() == 2) {
    // ATen would make this copy itself, and then add the bias in a pass of its own.
    const bool copies = bias.defined() && x.dim() > 2 && is_plain(x) &&
                        x.layout() == at::kStrided && needs_gradient(weight);
    return {at::linear(copies ? x.contiguous() : x, weight.t(), bias)};
  }
  const at::Tensor out = x.matmul(weight);
  return {bias.defined() ? out + bias.to(out.scalar_type()) : out};  // autocast lowers the product
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m, "linear(Tensor x, Tensor weight, Tensor? bias=None) -> Tensor", linear);
}

}  // namespace paddle_compat
