// Batch, layer and spectral normalisation: Paddle's statistics and parameters around ATen's
// kernels.

#include <ATen/Context.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/zeros_like.h>
#include <c10/util/accumulate.h>

#include <limits>

#include "composite/attributes.h"
#include "composite/plain.h"
#include "composite/precision.h"
#include "composite/straight_through.h"
#include "ops/normalization/batch_norm.h"

namespace paddle_compat {
namespace {

// The arguments of at::batch_norm. In training it moves `mean` and `variance` towards the batch's
// mean and unbiased variance, by the share `step`.
struct Normalization {
  at::Tensor x;
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor mean;
  at::Tensor variance;
  bool training;
  double epsilon;
  double step = 1;

  at::Tensor by_aten() const {
    return at::batch_norm(x, weight, bias, mean, variance, training, step, epsilon,
                          at::globalContext().userEnabledCuDNN());
  }
};

// An axis of size 1 may have any stride, so a channels-last tensor can pass for a contiguous one.
// ATen's backward pass on the CPU then takes x and its gradient for alike, and misreads one of
// them. A symbolic size counts, because an exported program may be run with 1 for it.
bool may_be_misread(const at::Tensor& x) {
  return x.dim() >= 4 && x.is_cpu() &&
         (x.unsafeGetTensorImpl()->has_symbolic_sizes_strides() ||
          std::ranges::count(x.sizes(), 1) > 0);
}

// For a traced graph, which may be trained although it was traced without gradients. Reshaping x
// would keep the normalisation from being folded into its convolution. So the result is sliced
// whole, which Inductor and the ONNX exporter remove, and whose backward pass makes a new gradient.
at::Tensor with_unmistakable_gradient(const Normalization& norm) {
  const auto sliced = [](const at::Tensor& out) {
    return out.slice(-1, 0, std::numeric_limits<int64_t>::max());
  };
  // A channels-last gradient is safe beside any x, but the ONNX exporter keeps the transposes.
  if (!norm.training && norm.x.is_contiguous_or_false()) {
    return sliced(norm.by_aten());
  }
  return sliced(norm.by_aten().movedim(1, -1)).movedim(-1, 1);
}

at::Tensor normalize(Normalization norm) {
  const at::Tensor image = norm.x;
  if (!may_be_misread(image)) {
    return norm.by_aten();
  }
  if (image.unsafeGetTensorImpl()->is_python_dispatch()) {
    return with_unmistakable_gradient(norm);
  }
  if (!c10::GradMode::is_enabled() ||
      image.suggest_memory_format() != at::MemoryFormat::Contiguous) {
    return norm.by_aten();
  }
  norm.x = image.flatten(2);  // with three axes there is only one layout
  return norm.by_aten().reshape_symint(image.sym_sizes());
}

// ATen updates a running statistic without counting a new version of it, and yet saves it. So this
// counts the version, and gives ATen an alias that later updates leave valid.
at::Tensor for_update(const at::Tensor& statistic) {
  statistic.unsafeGetTensorImpl()->bump_version();
  return statistic.variable_data();
}

// The arguments of a batch normalisation, checked.
class BatchNorm {
 public:
  explicit BatchNorm(const Arguments& args)
      : format(args),
        running_mean(args.tensor("running_mean")),
        running_var(args.tensor("running_var")),
        weight(optional_tensor(args, "weight")),
        bias(optional_tensor(args, "bias")),
        momentum(float32_attribute(args, "momentum")),
        epsilon(float32_attribute(args, "epsilon")) {
    check_rank(args, "x", 2, 5);
    x = format.to_aten(args.tensor("x"));
    for (const char* name : {"running_mean", "running_var", "weight", "bias"}) {
      if (!args[name].isNone()) {
        check_shape_is(args.name(), args.arg(name), x.sym_sizes().slice(1, 1), "the channels'");
      }
    }
  }

  // The number of values in each channel.
  c10::SymInt count() const {
    return x.sym_size(0) * c10::multiply_integers(x.sym_sizes().slice(2));
  }

  at::Tensor per_channel(const at::Tensor& vector) const { return along_axis(vector, 1, x.dim()); }

  at::Tensor by_fixed(const at::Tensor& mean, const at::Tensor& variance) const {
    return normalize({x, weight, bias, mean, variance, /*training=*/false, epsilon});
  }

  // 1 if the running variance is the batch's biased one, and otherwise 0. It is a number so that it
  // sets no condition on a symbolic size.
  c10::SymInt is_biased(std::string_view running_variance) const {
    if (running_variance != "auto") {
      return running_variance == "biased" ? 1 : 0;
    }
    if (!x.is_cuda()) {
      return 1;
    }
    if (x.dim() > 3) {
      return 0;
    }
    // cuDNN's variance is unbiased. From these batch sizes Paddle's GPU kernel does without cuDNN.
    const int64_t too_large_for_cudnn = x.dim() == 2 ? 10'240 : 880'801;
    return (x.sym_size(0) / too_large_for_cudnn).min(1);
  }

  at::Tensor by_batch(std::string_view running_variance) const {
    // One value a channel has no variance, and Paddle passes it through.
    if (TORCH_GUARD_OR_FALSE(count().sym_le(1))) {
      return unchanged();
    }
    const c10::SymInt biased = is_biased(running_variance);
    if (is_plain(x) && biased == 0) {  // then ATen's kernel makes Paddle's update
      return normalize({x, weight, bias, for_update(running_mean), for_update(running_var),
                        /*training=*/true, epsilon, 1 - momentum});
    }
    const at::Tensor mean = at::zeros_like(running_mean);
    const at::Tensor variance = at::zeros_like(running_var);
    at::Tensor out = normalize({x, weight, bias, mean, variance, /*training=*/true, epsilon});
    update(mean,
           biased.maybe_as_int() == 0 ? variance : variance.sub(variance.div(count()), biased));
    return out;
  }

  // With the epilogue in one kernel, unless ATen too needs only one call.
  std::optional<at::Tensor> fused(Epilogue epilogue, bool training,
                                  std::string_view running_variance) const {
    if (!is_plain(x) || (training && count() <= 1)) {
      return std::nullopt;
    }
    const bool keeps_unbiased = is_biased(running_variance) == 0;
    if (epilogue.is_affine() && (!training || keeps_unbiased)) {
      return std::nullopt;
    }
    epilogue.scale = weight;
    epilogue.shift = bias;
    return epilogue.fused(x, {.running_mean = running_mean,
                              .running_var = running_var,
                              .epsilon = epsilon,
                              .training = training,
                              .momentum = momentum,
                              .keeps_unbiased = keeps_unbiased});
  }

  // Paddle's momentum weighs the old value.
  void update(const at::Tensor& mean, const at::Tensor& variance) const {
    running_mean.lerp_(mean.detach().to(running_mean.scalar_type()), 1 - momentum);
    running_var.lerp_(variance.detach().to(running_var.scalar_type()), 1 - momentum);
  }

  // x itself, with gradients of zero for the parameters.
  at::Tensor unchanged() const {
    at::Tensor out = x.clone();
    for (const at::Tensor& parameter : {weight, bias}) {
      if (parameter.defined()) {
        out = out + per_channel(parameter.mul(0).to(x.scalar_type()));
      }
    }
    return out;
  }

  DataFormat format;
  at::Tensor x;
  at::Tensor running_mean;
  at::Tensor running_var;
  at::Tensor weight;
  at::Tensor bias;
  double momentum;
  double epsilon;
};

TensorVector plain_batch_norm(const Arguments& args) {
  return {batch_norm(args, {})};
}

// A training step by statistics that the caller has found, as from several processes. They get
// gradients.
TensorVector batch_norm_by(const Arguments& args) {
  const BatchNorm norm(args);
  const at::Tensor& mean = args.tensor("mean");
  const at::Tensor& variance = args.tensor("variance");
  norm.update(mean, variance);
  at::Tensor scale = variance.add(norm.epsilon).rsqrt();
  scale = norm.weight.defined() ? scale * norm.weight : scale;
  at::Tensor out = (norm.x - norm.per_channel(mean)) * norm.per_channel(scale);
  out = norm.bias.defined() ? out + norm.per_channel(norm.bias) : out;
  return {norm.format.from_aten(out.to(norm.x.scalar_type()))};
}

// Paddle keeps the parameters flat, whatever the normalised shape is.
TensorVector layer_norm(const Arguments& args) {
  const at::DimVector shape = args["normalized_shape"].toDimVector();
  const auto shaped = [&](const char* name) {
    const at::Tensor flat = optional_tensor(args, name);
    const bool fits = !flat.defined() || (flat.dim() == 1 && shape.size() == 1);
    return fits ? flat : flat.reshape(shape);
  };
  return {at::layer_norm(args.tensor("x"), shape, shaped("weight"), shaped("bias"),
                         float32_attribute(args, "epsilon"))};
}

// weight over its largest singular value, which power iteration estimates from u and v. Paddle's
// gradient is not the derivative: it multiplies by the result's sum elementwise, where the
// derivative has an inner product with out_grad.
TensorVector spectral_norm(const Arguments& args) {
  constexpr int64_t kMaxIterations = 1000;  // real models take one, or a few
  const FullPrecision precision(args.name(), args.arg("weight"));
  const int64_t axis = checked_axis(args, args["dim"].toInt(), args.tensor("weight").dim());
  const int64_t iterations = args["power_iters"].toInt();
  PADDLE_COMPAT_CHECK(args.name(), 0 <= iterations && iterations <= kMaxIterations,
                      "power_iters must be from 0 to ", kMaxIterations, ", but it is ", iterations);
  const double eps = float32_attribute(args, "eps");
  const auto unit = [&](const at::Tensor& x) { return x / x.square().sum().sqrt().add(eps); };
  const at::Tensor weight = precision.input(args.tensor("weight")).movedim(axis, 0);
  const at::Tensor matrix = weight.detach().reshape_symint({weight.sym_size(0), -1});
  check_shape_is(args.name(), args.arg("u"), {matrix.sym_size(0)}, "a column's");
  check_shape_is(args.name(), args.arg("v"), {matrix.sym_size(1)}, "a row's");
  at::Tensor u = precision.input(args.tensor("u").detach()).unsqueeze(1);
  at::Tensor v = precision.input(args.tensor("v").detach()).unsqueeze(1);
  for (int64_t i = 0; i < iterations; ++i) {
    v = unit(matrix.t().mm(u));
    u = unit(matrix.mm(v));
  }
  const at::Tensor sigma = (u * matrix.mm(v)).sum();
  const at::Tensor value = weight.detach() / sigma;
  const at::Tensor slope = (1 - (u * v.t() * value.sum())).reshape_as(weight) / sigma;
  return {precision.result(straight_through(weight * slope, value).movedim(0, axis).contiguous())};
}

}  // namespace

at::Tensor batch_norm(const Arguments& args, const Epilogue& epilogue) {
  BatchNorm norm(args);
  const std::string_view running_variance =
      choice(args, "running_variance", {"auto", "biased", "unbiased"});
  const bool training = args["training"].toBool();
  const bool is_fixed = args["use_global_stats"].toOptional<bool>().value_or(!training);
  if (is_fixed || training) {
    if (const std::optional<at::Tensor> out = norm.fused(epilogue, !is_fixed, running_variance)) {
      return norm.format.from_aten(*out);
    }
  }
  norm.x = epilogue.add_bias(norm.x);
  at::Tensor out = is_fixed ? norm.by_fixed(norm.running_mean, norm.running_var)
                            : norm.by_batch(running_variance);
  if (!is_fixed && !training) {  // Paddle's backward pass takes the running statistics all the same
    out = straight_through(norm.by_fixed(norm.running_mean.clone(), norm.running_var.clone()), out);
  }
  return norm.format.from_aten(epilogue.finish(out));
}

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "spectral_norm(Tensor weight, Tensor u, Tensor v, int dim=0, "
                   "int power_iters=1, float eps=1e-12) -> Tensor",
                   spectral_norm);
  define_composite(m,
                   "batch_norm(Tensor x, Tensor(a!) running_mean, Tensor(b!) running_var, "
                   "Tensor? weight=None, Tensor? bias=None, float momentum=0.9, "
                   R"(float epsilon=1e-05, str data_format="NCHW", bool training=False, )"
                   R"(bool? use_global_stats=None, str running_variance="auto") -> Tensor)",
                   plain_batch_norm);
  define_composite(m,
                   "batch_norm_by(Tensor x, Tensor mean, Tensor variance, "
                   "Tensor(a!) running_mean, Tensor(b!) running_var, Tensor? weight=None, "
                   "Tensor? bias=None, float momentum=0.9, float epsilon=1e-05, "
                   R"(str data_format="NCHW") -> Tensor)",
                   batch_norm_by);
  define_composite(m,
                   "layer_norm(Tensor x, int[] normalized_shape, Tensor? weight=None, "
                   "Tensor? bias=None, float epsilon=1e-05) -> Tensor",
                   layer_norm);
}

}  // namespace paddle_compat
