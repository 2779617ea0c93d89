// The CTC loss, from logits. ATen's keeps a table whose shape depends on the lengths, which no
// compiler can trace. So `warpctc` is opaque, and its gradient fills that table again.
// On the CPU, eager mode calls ATen's directly. A GPU has our own kernels, because ATen's would
// make the host wait for the lengths.

#include <ATen/ops/_assert_async.h>
#include <ATen/ops/_ctc_loss.h>
#include <ATen/ops/_ctc_loss_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/where.h>

#include "composite/host.h"
#include "composite/plain.h"
#include "composite/precision.h"
#include "composite/straight_through.h"
#include "core/operator.h"
#include "core/tracking.h"
#include "ops/losses/ctc_cuda.h"
#include "ops/losses/reduction.h"

namespace paddle_compat {
namespace {

void check_sequences(const Arguments& args) {
  check_rank(args, "x", 3, 3);
  check_rank(args, "labels", 2, 2);
  check_integers(args, "labels");
  const at::Tensor& x = args.tensor("x");
  PADDLE_COMPAT_CHECK(args.name(), x.scalar_type() == at::kFloat || x.scalar_type() == at::kDouble,
                      "x must be float32 or float64, but it is ", dtype_name(x.scalar_type()));
  for (const char* name : {"input_lengths", "label_lengths"}) {
    check_integers(args, name);
    check_shape_is(args.name(), args.arg(name), {x.sym_size(1)}, "the batch's");
  }
  const at::Tensor& labels = args.tensor("labels");
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), labels.sym_size(0).sym_eq(x.sym_size(1)),
                               "labels must have ", x.sym_size(1), " rows, but its shape is ",
                               labels.sym_sizes());
}

// One of the integer arguments, as int64 on the device of `like`.
at::Tensor integers_beside(const Arguments& args, const char* name, const at::Tensor& like) {
  return sent_to(args.tensor(name), like.device(), at::kLong);
}

// ATen's forward pass.
struct Alignments {
  explicit Alignments(const Arguments& args) : Alignments(args, args.tensor("x").log_softmax(2)) {}

  Alignments(const Arguments& args, at::Tensor of_x)
      : log_probs(std::move(of_x)),
        labels(args.tensor("labels").to(log_probs.device(), at::kLong)),
        input_lengths(integers_on_host(args.tensor("input_lengths"))),
        label_lengths(integers_on_host(args.tensor("label_lengths"))),
        blank(args["blank"].toInt()) {
    check_labels(args);
    std::tie(loss, table) = at::_ctc_loss(log_probs, labels, input_lengths, label_lengths, blank,
                                          /*zero_infinity=*/true);
  }

  // A label that is too long for its input costs nothing, and has no gradient.
  at::Tensor finite_loss() const { return at::where(loss.isinf(), 0, loss); }

  // ATen would read out of bounds. What lies beyond a label's length may be anything.
  void check_labels(const Arguments& args) const {
    const std::vector<int64_t> values = integers_on_host(args.tensor("labels"));
    const int64_t width = labels.size(1);
    for (int64_t row = 0; row < labels.size(0); ++row) {
      for (int64_t i = 0; i < std::min(label_lengths[row], width); ++i) {
        const int64_t label = values[(row * width) + i];
        PADDLE_COMPAT_CHECK(args.name(), 0 <= label && label < log_probs.size(2),
                            "labels must be from 0 to ", log_probs.size(2) - 1, ", but one is ",
                            label);
      }
    }
  }

  at::Tensor log_probs;
  at::Tensor labels;
  std::vector<int64_t> input_lengths;
  std::vector<int64_t> label_lengths;
  int64_t blank;
  at::Tensor loss;
  at::Tensor table;
};

// Lengths on the host can be checked there at no cost.
at::Tensor lengths_on_gpu(const Arguments& args, const char* name, int64_t most) {
  if (args.tensor(name).is_cpu()) {
    for (const int64_t length : integers_on_host(args.tensor(name))) {
      PADDLE_COMPAT_CHECK(args.name(), 0 <= length && length <= most, name, " must be from 0 to ",
                          most, ", but one is ", length);
    }
  }
  return integers_beside(args, name, args.tensor("x")).contiguous();
}

// The losses, or with `out_grad` the gradient. A bad label or length fails on the GPU, as a bad
// index does in torch.
template <class T>
at::Tensor on_gpu_as(const Arguments& args, const at::Tensor& out_grad) {
  const at::Tensor log_probs = args.tensor("x").log_softmax(2).contiguous();
  const at::Tensor labels = integers_beside(args, "labels", log_probs).contiguous();
  const int64_t steps = log_probs.size(0);
  const int64_t batch = log_probs.size(1);
  const int64_t classes = log_probs.size(2);
  const int64_t width = labels.size(1);
  const int64_t blank = args["blank"].toInt();
  PADDLE_COMPAT_CHECK(args.name(), 0 <= blank && blank < classes, "blank must be from 0 to ",
                      classes - 1, ", but it is ", blank);
  const at::Tensor input_lengths = lengths_on_gpu(args, "input_lengths", steps);
  const at::Tensor label_lengths = lengths_on_gpu(args, "label_lengths", width);
  const int64_t directions = out_grad.defined() ? 2 : 1;
  const at::Tensor paths = log_probs.new_empty({directions, batch, steps, (2 * width) + 1});
  const at::Tensor log_likelihoods = log_probs.new_empty({batch});
  at::Tensor losses = log_probs.new_empty({batch});
  const at::Tensor is_valid = log_probs.new_empty({batch}, at::kBool);
  const CtcArrays<T> arrays{.steps = steps,
                            .batch = batch,
                            .classes = classes,
                            .width = width,
                            .blank = blank,
                            .log_probs = log_probs.const_data_ptr<T>(),
                            .labels = labels.const_data_ptr<int64_t>(),
                            .input_lengths = input_lengths.const_data_ptr<int64_t>(),
                            .label_lengths = label_lengths.const_data_ptr<int64_t>(),
                            .paths = paths.mutable_data_ptr<T>(),
                            .log_likelihoods = log_likelihoods.mutable_data_ptr<T>(),
                            .losses = losses.mutable_data_ptr<T>(),
                            .is_valid = is_valid.mutable_data_ptr<bool>()};
  ctc_paths_on_cuda(arrays, directions, paths.device());
  if (!out_grad.defined()) {
    at::_assert_async(
        is_valid.all(),
        c10::str("paddle_compat::", args.name(), ": labels must be from 0 to ", classes - 1,
                 ", input_lengths from 0 to ", steps, " and label_lengths from 0 to ", width));
    return losses;
  }
  const at::Tensor scales = out_grad.to(log_probs.options()).contiguous();
  at::Tensor gradient = log_probs.new_empty(log_probs.sizes());
  ctc_gradient_on_cuda(arrays, scales.const_data_ptr<T>(), gradient.mutable_data_ptr<T>(),
                       paths.device());
  return gradient;
}

// Undefined where ATen must do the work.
at::Tensor on_gpu(const Arguments& args, const at::Tensor& out_grad = {}) {
  if constexpr (kWithCuda) {
    if (const at::Tensor& x = args.tensor("x"); x.is_cuda() && x.numel() > 0) {
      return x.scalar_type() == at::kDouble ? on_gpu_as<double>(args, out_grad)
                                            : on_gpu_as<float>(args, out_grad);
    }
  }
  return {};
}

TensorVector forward(const Arguments& args) {
  check_sequences(args);
  const at::Tensor& x = args.tensor("x");
  if (x.is_meta()) {
    return {at::empty_symint({x.sym_size(1)}, x.options())};
  }
  const at::Tensor loss = on_gpu(args);
  return {loss.defined() ? loss : Alignments(args).finite_loss()};
}

// What ATen's backward pass gives for log-probabilities is the gradient of their logits.
TensorVector gradient(const Arguments& args) {
  check_sequences(args);
  const at::Tensor& x = args.tensor("x");
  at::Tensor g = args.tensor("out_grad");
  check_shape_is(args.name(), args.arg("out_grad"), {x.sym_size(1)}, "the result's");
  if (x.is_meta()) {
    return {at::empty_symint(x.sym_sizes(), x.options())};
  }
  if (args["norm_by_times"].toBool()) {
    g = g / integers_beside(args, "input_lengths", g).clamp_min(1);
  }
  if (const at::Tensor result = on_gpu(args, g); result.defined()) {
    return {result};
  }
  const Alignments a(args);
  return {at::_ctc_loss_backward(g, a.log_probs, a.labels, a.input_lengths, a.label_lengths, a.loss,
                                 a.table, a.blank, /*zero_infinity=*/true)
              .contiguous()};
}

at::Tensor jvp(const Arguments& args, const TensorVector& directions) {
  const at::Tensor slopes =
      args.call_with({{"out_grad", at::ones_like(args.tensor("out_grad"))}})[0];
  return (slopes * directions[0]).sum(at::IntArrayRef{0, 2});
}

TensorVector refuse_hvp(const Arguments& args, const TensorVector& /*directions*/,
                        OutputMask /*wanted*/) {
  PADDLE_COMPAT_CHECK(args.name(), false,
                      "the CTC loss has no second derivative, here or in Paddle");
}

// The value and the gradient of `warpctc`, with ATen's table kept for the backward pass.
at::Tensor in_eager_mode(const Arguments& args) {
  check_sequences(args);
  const at::Tensor& x = args.tensor("x");
  return Alignments(args, straight_through(x, x.detach().log_softmax(2))).finite_loss();
}

// A mean divides each loss by its label's length, or by 1 for an empty label.
TensorVector ctc_loss(const Arguments& args) {
  const FullPrecision precision(args.name(), args.arg("log_probs"));
  Stack sequences = args.values().slice(0, 6).vec();
  sequences[0] = precision.input(args.tensor("log_probs"));
  const at::Tensor& x = sequences[0].toTensor();
  const bool is_eager =
      is_plain_cpu(x) && needs_gradient(x) && !has_tangent(x) && !args["norm_by_times"].toBool();
  const Operator& warpctc = find_operator("warpctc");
  at::Tensor loss =
      is_eager ? in_eager_mode(warpctc.arguments(sequences)) : warpctc.call(sequences)[0];
  if (reduction(args) == "mean") {
    loss = loss / integers_beside(args, "label_lengths", loss).clamp_min(1);
  }
  return {precision.result(reduce(args, loss))};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m, {.forward = {"warpctc(Tensor x, Tensor labels, Tensor input_lengths, "
                         "Tensor label_lengths, int blank=0, bool norm_by_times=False) -> Tensor",
                         forward, nullptr},
             .gradient = {"warpctc_grad(Tensor x, Tensor out_grad, Tensor labels, "
                          "Tensor input_lengths, Tensor label_lengths, int blank=0, "
                          "bool norm_by_times=False) -> Tensor",
                          gradient, nullptr},
             .jvp = jvp,
             .hvp = refuse_hvp});
  define_composite(m,
                   "ctc_loss(Tensor log_probs, Tensor labels, Tensor input_lengths, "
                   "Tensor label_lengths, int blank=0, bool norm_by_times=False, "
                   R"(str reduction="mean") -> Tensor)",
                   ctc_loss);
}

}  // namespace paddle_compat
