// Cross entropy, with hard or soft labels.

#include <ATen/ops/arange.h>
#include <ATen/ops/nll_loss.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/where.h>

#include "composite/host.h"
#include "composite/plain.h"
#include "composite/precision.h"
#include "composite/straight_through.h"
#include "core/layout.h"
#include "ops/losses/reduction.h"

namespace paddle_compat {
namespace {

// From it, the sign of ignore_index decides whether a mean leaves ignored labels out of its
// divisor. Before it, they are left out if there are any.
constexpr Release kDivisorChangedIn{3, 0};
constexpr double kLogOfZero = -1e20;  // as Paddle has it

// For each sample, with the class axis kept at size 1.
struct Samples {
  at::Tensor loss;
  at::Tensor weight;  // undefined without class weights
  at::Tensor count;   // what the sample adds to a mean's divisor, before its weight
};

class CrossEntropy {
 public:
  CrossEntropy(const Arguments& args, const FullPrecision& precision)
      : args_(args),
        x_(precision.input(args.tensor("input"))),
        weight_(precision.input(optional_tensor(args, "weight"))),
        axis_(checked_axis(args, args["axis"].toInt(), x_.dim())),
        ignore_index_(args["ignore_index"].toInt()),
        use_softmax_(args["use_softmax"].toBool()),
        smoothing_(static_cast<float>(args["label_smoothing"].toDouble())),
        by_sign_(args.release() >= kDivisorChangedIn) {
    PADDLE_COMPAT_CHECK(args.name(), 0 <= smoothing_ && smoothing_ <= 1,
                        "label_smoothing must be from 0 to 1, but it is ", smoothing_);
    PADDLE_COMPAT_CHECK(args.name(), ignore_index_ <= 0 || !args["soft_label"].toBool(),
                        "ignore_index does not go with soft_label, but it is ", ignore_index_);
    if (weight_.defined()) {
      check_shape_is(args.name(), args.arg("weight"), {classes()}, "the classes'");
    }
  }

  at::Tensor result() const {
    const at::Tensor& label = args_.tensor("label");
    // With smoothing, Paddle takes any label of the input's shape for a soft one.
    const bool is_soft = label.dim() == x_.dim() && (args_["soft_label"].toBool() ||
                                                     (smoothing_ > 0 && label.is_floating_point()));
    PADDLE_COMPAT_CHECK(args_.name(), is_soft || smoothing_ > 0 || !args_["soft_label"].toBool(),
                        "a soft label must have the input's shape ", x_.sym_sizes(),
                        ", but its shape is ", label.sym_sizes());
    if (!is_soft && is_as_in_aten()) {
      const at::Tensor log_p = x_.log_softmax(axis_);
      // A copy of the labels is saved, since the caller may write to its own.
      return at::nll_loss(x_.dim() == 2 ? log_p : log_p.reshape({-1, x_.size(-1)}),
                          hard_label().flatten().clone(), {}, aten_reduction(args_), ignore_index_);
    }
    Samples samples;
    if (is_soft) {
      check_shape_is(args_.name(), args_.arg("label"), x_.sym_sizes(), "the input's");
      samples = of_soft(smoothed(label.to(x_.scalar_type())));
    } else {
      samples = smoothing_ > 0 ? of_smoothed_hard(hard_label()) : of_hard(hard_label());
    }
    const auto weighted = [&](const at::Tensor& tensor) {
      return samples.weight.defined() ? tensor * samples.weight : tensor;
    };
    const at::Tensor loss = weighted(samples.loss);
    if (reduction(args_) == "mean") {
      const at::Tensor divisor = weighted(samples.count.to(x_.scalar_type())).sum();
      return loss.sum() / at::where(divisor.eq(0), divisor.add(1), divisor);
    }
    return reduce(args_, label.dim() < x_.dim() && smoothing_ == 0 ? loss.squeeze(axis_) : loss);
  }

 private:
  c10::SymInt classes() const { return x_.sym_size(axis_); }

  at::Tensor along_classes(const at::Tensor& vector) const {
    return along_axis(vector, axis_, x_.dim());
  }

  at::Tensor sum_classes(const at::Tensor& tensor) const {
    return tensor.sum(axis_, /*keepdim=*/true);
  }

  at::Tensor hard_label() const {
    check_integers(args_, "label");
    const at::Tensor& label = args_.tensor("label");
    Shape shape(x_.sym_sizes());
    const bool has_class_axis = label.dim() == x_.dim();
    if (has_class_axis) {
      shape[axis_] = 1;
    } else {
      shape.erase(shape.begin() + axis_);
    }
    check_shape_is(args_.name(), args_.arg("label"), shape, "the samples'");
    return (has_class_axis ? label : label.unsqueeze(axis_)).to(at::kLong);
  }

  // Both of Paddle's factors are float32.
  at::Tensor smoothed(const at::Tensor& label) const {
    if (smoothing_ == 0) {
      return label;
    }
    const float share = smoothing_ / static_cast<float>(classes().guard_int(__FILE__, __LINE__));
    return label.mul(1 - smoothing_).add(share);
  }

  static at::Tensor log_of(const at::Tensor& probability) {
    const at::Tensor is_zero = probability.eq(0);
    return at::where(is_zero, kLogOfZero, at::where(is_zero, 1, probability).log());
  }

  bool counts_ignored() const { return by_sign_ && ignore_index_ < 0; }

  // Whether hard labels are known to need none of Paddle's own rules, so that one call will do.
  bool is_as_in_aten() const {
    const at::Tensor& label = args_.tensor("label");
    if (!use_softmax_ || smoothing_ > 0 || weight_.defined() || axis_ != x_.dim() - 1 ||
        reduction(args_) == "none" || !is_plain_cpu(x_) || !is_plain_cpu(label)) {
      return false;
    }
    check_integers(args_, "label");
    const int64_t classes = x_.size(-1);
    int64_t kept = 0;
    for (const int64_t each : integers_on_host(label)) {
      if (each == ignore_index_ ? counts_ignored() : (each < 0 || each >= classes)) {
        return false;
      }
      kept += static_cast<int64_t>(each != ignore_index_);
    }
    return kept > 0;
  }

  Samples of_hard(const at::Tensor& label) const {
    const at::Tensor kept = label.ne(ignore_index_);
    const at::Tensor index = at::where(kept, label, 0);
    const at::Tensor picked =
        use_softmax_ ? x_.log_softmax(axis_).gather(axis_, index) : log_of(x_.gather(axis_, index));
    return {.loss = at::where(kept, picked.neg(), 0),
            .weight = weight_.defined() ? weight_.index_select(0, index.flatten()).view_as(index)
                                        : at::Tensor(),
            .count = counts_ignored() && !weight_.defined() ? at::ones_like(kept) : kept};
  }

  Samples of_soft(const at::Tensor& label) const {
    const at::Tensor fixed = label.detach();
    at::Tensor loss;
    if (use_softmax_) {
      // The gradient is softmax - label, which is the derivative only if the label sums to 1.
      const at::Tensor log_p = x_.detach().log_softmax(axis_);
      loss = straight_through(x_.logsumexp(axis_, /*keepdim=*/true) - sum_classes(x_ * fixed),
                              sum_classes(at::where(fixed.eq(0), 0, log_p * fixed)).neg());
    } else {
      loss = sum_classes(log_of(x_) * fixed).neg();
    }
    // Paddle compares each probability with ignore_index as if it were a hard label. Where it
    // counts labels at all, it then counts the probabilities that differ.
    const at::Tensor differs = label.ne(ignore_index_);
    at::Tensor count = sum_classes(differs);
    if (counts_ignored()) {
      count = at::ones_like(count);
    } else if (!by_sign_) {
      count = at::where(differs.all(), 1, count);
    }
    return {
        .loss = loss,
        .weight = weight_.defined() ? sum_classes(label * along_classes(weight_)) : at::Tensor(),
        .count = count};
  }

  // Smoothing makes a label soft, in float32, and so Paddle ignores none. It refuses an ignored
  // label that is no class, and that one we leave out.
  Samples of_smoothed_hard(const at::Tensor& label) const {
    const at::Tensor dropped = label.eq(ignore_index_) & (label.lt(0) | label.ge(classes()));
    const at::Tensor all_classes = at::arange(classes(), label.options());
    // Looking each label up refuses one that is no class.
    const at::Tensor index = at::where(dropped, 0, label);
    const at::Tensor checked = all_classes.index_select(0, index.flatten()).view_as(index);
    const at::Tensor one_hot = checked.eq(along_classes(all_classes)).to(at::kFloat);
    Samples samples = of_soft(smoothed(one_hot).to(x_.scalar_type()));
    samples.loss = at::where(dropped, 0, samples.loss);
    if (!counts_ignored() || weight_.defined()) {
      samples.count = at::where(dropped, 0, samples.count);
    }
    return samples;
  }

  const Arguments& args_;
  at::Tensor x_;
  at::Tensor weight_;
  int64_t axis_;
  int64_t ignore_index_;
  bool use_softmax_;
  float smoothing_;
  bool by_sign_;
};

TensorVector cross_entropy(const Arguments& args) {
  PADDLE_COMPAT_CHECK(args.name(), args.tensor("input").dim() > 0,
                      "input must have an axis for the classes, but it is 0-D");
  const FullPrecision precision(args.name(), args.arg("input"));
  return {precision.result(CrossEntropy(args, precision).result())};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "cross_entropy(Tensor input, Tensor label, Tensor? weight=None, "
                   R"(int ignore_index=-100, str reduction="mean", bool soft_label=False, )"
                   "int axis=-1, bool use_softmax=True, float label_smoothing=0., *, "
                   R"(str version="2.6") -> Tensor)",
                   cross_entropy);
}

}  // namespace paddle_compat
