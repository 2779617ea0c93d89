#include "fused/epilogue/epilogue.h"

#include <ATen/ops/batch_norm_update_stats.h>
#include <ATen/ops/var_mean.h>

#include "composite/precision.h"
#include "core/tracking.h"
#include "fused/activation.h"
#include "fused/epilogue/loop.h"
#include "ops/normalization/batch_norm.h"

namespace paddle_compat {
namespace {

using channels::Call;
using channels::Pass;

// ---- The operator that runs the kernels ----

enum Operand : std::uint8_t { kX, kBias, kScale, kShift, kOutScale, kOutShift, kAddend, kResidual };

bool suits_kernels(const at::Tensor& x, c10::ArrayRef<at::Tensor> vectors,
                   c10::ArrayRef<at::Tensor> images) {
  return channels::is_image(x) &&
         std::ranges::all_of(
             vectors, [&](const at::Tensor& each) { return channels::is_vector_for(each, x); }) &&
         std::ranges::all_of(images,
                             [&](const at::Tensor& each) { return channels::is_like(each, x); });
}

// Each channel's statistic has a place of its own, which the kernel may write.
bool is_statistic_for(const at::Tensor& tensor, const at::Tensor& x) {
  return tensor.defined() && x.dim() >= 2 && tensor.sizes() == x.sizes().slice(1, 1) &&
         tensor.is_contiguous() && channels::is_vector_for(tensor, x);
}

// The settings, and the parameters up to out_shift.
Call call_of(const Arguments& args, Pass pass, const at::Tensor& like, const at::Tensor& mean,
             const at::Tensor& variance) {
  const auto given = [&](const char* name) { return optional_tensor(args, name); };
  Call call{.pass = pass, .settings = {}, .like = like};
  call.parameters = {given("bias"),     mean,           variance,
                     given("scale"),    given("shift"), given("out_scale"),
                     given("out_shift")};
  call.settings.activation = activation_of(args);
  call.settings.has_out_scale = !args["out_scale"].isNone();
  call.settings.epsilon = args["epsilon"].toDouble();
  call.settings.training = args["training"].toBool();
  if (call.settings.training) {
    call.settings.count =
        static_cast<double>((like.sym_numel() / like.sym_size(1)).guard_int(__FILE__, __LINE__));
  }
  return call;
}

void check_suits(const Arguments& args, bool suits) {
  PADDLE_COMPAT_CHECK(args.name(), suits, "the kernels do not take these tensors");
}

// The mean and the biased variance, in at least float32.
std::tuple<at::Tensor, at::Tensor> statistics_of(const at::Tensor& x,
                                                 const channels::Settings& settings) {
  if (x.is_cuda()) {
    return at::batch_norm_update_stats(x, {}, {}, 0);
  }
  Call call{.pass = Pass::kMoments, .settings = settings, .like = x, .inputs = {x}};
  at::Tensor& mean = call.parameters[channels::Moments::kMean];
  mean = x.new_zeros({x.size(1)}, compute_dtype(x.scalar_type()));
  call.results_like = {mean};
  mean = channels::by_kernels(call).results[0];
  call.results_like = {mean, mean};
  // The second pass also finds what rounding lost in the first.
  const auto [outputs, results] = channels::by_kernels(call);
  return {mean.add_(results[0]), results[1]};
}

TensorVector forward(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const at::Tensor running_mean = optional_tensor(args, "running_mean");
  const at::Tensor running_var = optional_tensor(args, "running_var");
  Call call = call_of(args, Pass::kEpilogueValue, x, running_mean, running_var);
  call.inputs = {x, optional_tensor(args, "addend"), optional_tensor(args, "residual")};
  call.wanted_outputs = {true};
  check_suits(args, suits_kernels(x, call.parameters, call.inputs));
  if (!call.settings.training) {
    call.counter = channels::new_counter(x, call.parameters);
    return {channels::by_kernels(call).outputs[0], {}, {}, call.counter};
  }
  check_suits(args, is_statistic_for(running_mean, x) && is_statistic_for(running_var, x));
  using Steps = channels::EpilogueValue;
  auto& parameters = call.parameters;
  std::tie(parameters[Steps::kMean], parameters[Steps::kVariance]) =
      statistics_of(x, call.settings);
  parameters[Steps::kRunningMean] = running_mean;
  parameters[Steps::kRunningVariance] = running_var;
  call.results_like = {running_mean, running_var};
  call.results = Call::Results::kInPlace;
  call.settings.momentum = args["momentum"].toDouble();
  if (args["keeps_unbiased"].toBool()) {
    call.settings.variance_correction = call.settings.count / (call.settings.count - 1);
  }
  return {channels::by_kernels(call).outputs[0],
          parameters[Steps::kMean],
          parameters[Steps::kVariance],
          {}};
}

// Where the result says as much as x or the addend, it is saved in their place, since the next
// convolution saves it anyway.
std::vector<std::string_view> unread(const Arguments& args) {
  const auto has = [&](const char* name) { return !args[name].isNone(); };
  const auto is_trained = [&](const char* name) {
    return has(name) && args.tensor(name).requires_grad();
  };
  const Activation activation = activation_of(args);
  const bool training = args["training"].toBool();
  const bool sums_need_x = training || is_trained("scale");
  const bool is_linear = activation == Activation::kNone && !has("out_scale");
  const bool from_result = !is_linear && has_gradient_from_result(activation) &&
                           !has("out_scale") && !has("out_shift") && !has("residual") &&
                           (has("addend") || !sums_need_x);
  std::vector<std::string_view> names{from_result ? "addend" : "out"};
  if (is_linear) {
    names.emplace_back("addend");
  }
  if ((is_linear || from_result) && !sums_need_x) {
    names.emplace_back("x");
  }
  if (training) {
    names.insert(names.end(), {"running_mean", "running_var"});
  }
  return names;
}

// `mean` and `variance` are those that the forward pass used.
TensorVector gradients(const Arguments& args, const at::Tensor& mean, const at::Tensor& variance,
                       channels::Runner run) {
  const at::Tensor& g = args.tensor("out_grad");
  const at::Tensor x = optional_tensor(args, "x");
  const at::Tensor out = optional_tensor(args, "out");
  const at::Tensor& kept = x.defined() ? x : out;
  const OutputMask wanted = args.output_mask();
  Call call = call_of(args, Pass::kEpilogueGradient, kept.defined() ? kept : g, mean, variance);
  call.inputs = {g, x, out.defined() ? out : optional_tensor(args, "addend")};
  call.settings.from_result = out.defined();
  call.counter = optional_tensor(args, "counter");
  check_suits(args, run == channels::by_aten || suits_kernels(g, call.parameters, call.inputs));

  using Steps = channels::NormGradient;
  const auto& parameters = call.parameters;
  const std::array vectors{parameters[Steps::kBias], parameters[Steps::kScale],
                           parameters[Steps::kShift], parameters[Steps::kOutScale],
                           parameters[Steps::kOutShift]};
  for (size_t i = 0; i < vectors.size(); ++i) {
    call.results_like.at(i) = wanted.at(kBias + i) ? vectors.at(i) : at::Tensor();
  }
  // Without a step that changes it, out_grad is the addend's gradient, and may be x's too.
  const bool passes_on =
      call.settings.activation == Activation::kNone && !call.settings.has_out_scale;
  const bool has_factor = variance.defined() || parameters[Steps::kScale].defined();
  const bool takes_two_passes = call.settings.training && wanted[kX];
  call.wanted_outputs = {wanted[kX] && has_factor && !takes_two_passes,
                         !passes_on && (wanted[kAddend] || (wanted[kX] && !has_factor))};

  channels::Outcome found;
  if (takes_two_passes) {
    check_suits(args, x.defined() && mean.defined() && !call.settings.has_out_scale &&
                          args["out_shift"].isNone());
    Call sums = call;
    sums.results = Call::Results::kPartial;
    sums.results_like = {at::Tensor(), mean, mean};
    const channels::Outcome first = run(sums);
    call.pass = Pass::kNormGradient;
    call.parameters[Steps::kScaleGrad] = first.results[1];
    call.parameters[Steps::kShiftGrad] = first.results[2];
    call.wanted_outputs = {true};
    if (first.outputs[1].defined()) {  // one tensor less to read
      call.inputs = {first.outputs[1], x};
      call.settings.activation = Activation::kNone;
    }
    found = run(call);
    found.outputs[1] = first.outputs[1];
  } else if (call.wanted_outputs[0] || call.wanted_outputs[1] ||
             std::ranges::any_of(call.results_like, &at::Tensor::defined)) {
    found = run(call);
  }
  const at::Tensor& inner_grad = passes_on ? g : found.outputs[1];
  TensorVector all{has_factor ? found.outputs[0] : inner_grad};
  all.append(found.results.begin(), found.results.end());
  all.append({inner_grad, g});
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = wanted.at(i) ? std::move(all[i]) : at::Tensor();
  }
  return all;
}

TensorVector gradient(const Arguments& args) {
  const bool training = args["training"].toBool();
  return gradients(args, optional_tensor(args, training ? "mean" : "running_mean"),
                   optional_tensor(args, training ? "variance" : "running_var"),
                   channels::by_kernels);
}

// The saved statistics have no derivatives, so x's own are computed again.
TensorVector gradient_composite(const Arguments& args) {
  if (!args["training"].toBool()) {
    return gradients(args, optional_tensor(args, "running_mean"),
                     optional_tensor(args, "running_var"), channels::by_aten);
  }
  const at::Tensor& x = args.tensor("x");
  const at::Tensor by_channel = x.to(compute_dtype(x.scalar_type())).movedim(1, 0);
  const auto [variance, mean] =
      at::var_mean(by_channel.reshape_symint({x.sym_size(1), -1}), 1, /*unbiased=*/false);
  return gradients(args, mean, variance, channels::by_aten);
}

// ---- What loaded models call ----

TensorVector epilogue(const Arguments& args) {
  return {Epilogue::of(args).apply(args.tensor("x"))};
}

// The activation's backward pass also sums the bias's gradient.
TensorVector linear_epilogue(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const at::Tensor& weight = args.tensor("weight");
  const at::Tensor& bias = args.tensor("bias");
  if (!channels::are_plain({x, weight, bias}) || !channels::is_image(x) || x.dim() < 2 ||
      weight.dim() != 2 || !needs_gradient(bias)) {
    return {activated(call("linear", {x, weight, bias})[0], activation_of(args))};
  }
  const at::Tensor product = call("linear", {x.flatten(0, -2), weight, c10::IValue()})[0];
  const at::Tensor out = Epilogue{.bias = bias, .activation = activation_of(args)}.apply(product);
  return {x.dim() == 2 ? out : out.unflatten(0, x.sizes().slice(0, x.dim() - 1))};
}

// With out_scale and out_shift, and without. Only one result of a kernel can have a gradient.
TensorVector forked_epilogue(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const Epilogue first{.bias = optional_tensor(args, "bias"), .activation = activation_of(args)};
  const Epilogue second{.scale = args.tensor("out_scale"), .shift = args.tensor("out_shift")};
  const std::array all{x, first.bias, second.scale, second.shift};
  const auto is_constant = [&](const at::Tensor& each) {
    return !each.defined() ||
           (!needs_gradient(each) && (each.dtype() == x.dtype() || is_autocast_on(x)));
  };
  if (channels::are_plain(all) && std::ranges::all_of(all, is_constant) &&
      suits_kernels(x, at::TensorList(all).slice(1), {})) {
    const auto [scaled, activated] =
        channels::by_kernels(
            {.pass = Pass::kEpilogueValue,
             .settings = {.activation = first.activation},
             .like = x,
             .inputs = {x},
             .parameters = {first.bias, {}, {}, {}, {}, second.scale, second.shift},
             .wanted_outputs = {true, true}})
            .outputs;
    return {scaled, activated};
  }
  const at::Tensor activated = first.apply(x);
  return {second.apply(activated), activated};
}

// scale_shift and scaled_hardswish, whose coefficients broadcast as torch's operands do.
TensorVector scaled(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const auto given = [&](const char* name) {
    if (!args.has(name)) {
      return at::Tensor();
    }
    const at::Tensor& each = args.tensor(name);
    return each.dim() == 1 && x.dim() > 2 && each.sym_numel() != 1 ? each.unsqueeze(0) : each;
  };
  return {Epilogue{.scale = given("scale"),
                   .shift = given("shift"),
                   .out_scale = given("out_scale"),
                   .out_shift = given("out_shift"),
                   .activation = args.has("out_scale") ? Activation::kHardSwish : Activation::kNone}
              .apply(x)};
}

TensorVector fused_batch_norm(const Arguments& args) {
  return {batch_norm(args, {.activation = activation_of(args)})};
}

TensorVector batch_norm_epilogue(const Arguments& args) {
  PADDLE_COMPAT_CHECK(args.name(), !DataFormat(args).channels_last(),
                      "the channels must be axis 1");
  return {batch_norm(args, {.bias = optional_tensor(args, "x_bias"),
                            .addend = optional_tensor(args, "addend"),
                            .residual = optional_tensor(args, "residual"),
                            .activation = activation_of(args)})};
}

at::Tensor times(const at::Tensor& x, const at::Tensor& vector) {
  return vector.defined() ? x * channels::along_channels(vector, x) : x;
}

at::Tensor plus(const at::Tensor& x, const at::Tensor& vector) {
  return vector.defined() ? x + channels::along_channels(vector, x) : x;
}

c10::IValue or_none(const at::Tensor& tensor) {
  return tensor.defined() ? c10::IValue(tensor) : c10::IValue();
}

}  // namespace

Epilogue Epilogue::of(const Arguments& args) {
  const auto given = [&](const char* name) { return optional_tensor(args, name); };
  return {.bias = given("bias"),
          .scale = given("scale"),
          .shift = given("shift"),
          .addend = given("addend"),
          .out_scale = given("out_scale"),
          .out_shift = given("out_shift"),
          .residual = given("residual"),
          .activation = activation_of(args)};
}

bool Epilogue::is_affine() const {
  return activation == Activation::kNone &&
         std::ranges::none_of(std::array{&bias, &addend, &out_scale, &out_shift, &residual},
                              &at::Tensor::defined);
}

// A convolution casts its bias under autocast.
at::Tensor Epilogue::add_bias(const at::Tensor& x) const {
  return plus(x, bias.defined() && is_autocast_on(x) ? bias.to(x.scalar_type()) : bias);
}

at::Tensor Epilogue::finish(const at::Tensor& shifted) const {
  const at::Tensor inner = add_defined(shifted, addend);
  return add_defined(plus(times(activated(inner, activation), out_scale), out_shift), residual);
}

at::Tensor Epilogue::apply(const at::Tensor& x) const {
  std::optional<at::Tensor> out = fused(x);
  return out ? *std::move(out) : finish(plus(times(add_bias(x), scale), shift));
}

std::optional<at::Tensor> Epilogue::fused(const at::Tensor& x, const Statistics& statistics) const {
  const std::array vectors{
      bias, scale, shift, out_scale, out_shift, statistics.running_mean, statistics.running_var};
  const std::array images{x, addend, residual};
  if (!channels::are_plain(images) || !channels::are_plain(vectors) ||
      !suits_kernels(x, vectors, images)) {
    return std::nullopt;
  }
  if (statistics.running_mean.defined()) {
    const auto suits = [&](const at::Tensor& each) {
      return is_statistic_for(each, x) && !each.requires_grad();
    };
    if (!suits(statistics.running_mean) || !suits(statistics.running_var)) {
      return std::nullopt;
    }
  } else if (!is_autocast_on(x) && std::ranges::any_of(vectors, [&](const at::Tensor& each) {
               return each.defined() && each.dtype() != x.dtype();
             })) {
    return std::nullopt;  // a wider coefficient widens the result
  }
  if (statistics.training) {
    statistics.running_mean.unsafeGetTensorImpl()->bump_version();
    statistics.running_var.unsafeGetTensorImpl()->bump_version();
  }
  return call(
      "_fused_epilogue",
      {x, or_none(bias), or_none(scale), or_none(shift), or_none(out_scale), or_none(out_shift),
       or_none(addend), or_none(residual), or_none(statistics.running_mean),
       or_none(statistics.running_var), kActivationNames.at(static_cast<size_t>(activation)),
       statistics.training, statistics.epsilon, statistics.momentum, statistics.keeps_unbiased})[0];
}

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m,
         {.operands = kResidual + 1,
          .forward = {"_fused_epilogue(Tensor x, Tensor? bias, Tensor? scale, Tensor? shift, "
                      "Tensor? out_scale, Tensor? out_shift, Tensor? addend, Tensor? residual, "
                      "Tensor(a!)? running_mean, Tensor(b!)? running_var, str activation, "
                      "bool training, float epsilon, float momentum, bool keeps_unbiased) "
                      "-> (Tensor out, Tensor mean, Tensor variance, Tensor counter)",
                      forward, nullptr},
          .gradient =
              {"_fused_epilogue_grad(Tensor? x, Tensor? bias, Tensor? scale, Tensor? shift, "
               "Tensor? out_scale, Tensor? out_shift, Tensor? addend, "
               "Tensor? running_mean, Tensor? running_var, Tensor? out, Tensor? mean, "
               "Tensor? variance, Tensor? counter, Tensor out_grad, str activation, bool training, "
               "float epsilon, bool[8] output_mask) "
               "-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)",
               gradient, gradient_composite},
          .unread = unread});
  define_composite(m,
                   "_epilogue(Tensor x, Tensor? bias=None, Tensor? scale=None, Tensor? shift=None, "
                   "Tensor? addend=None, Tensor? out_scale=None, Tensor? out_shift=None, "
                   R"(Tensor? residual=None, str activation="none") -> Tensor)",
                   epilogue);
  define_composite(m,
                   "fused_batch_norm(Tensor x, Tensor(a!) running_mean, "
                   "Tensor(b!) running_var, Tensor? weight=None, Tensor? bias=None, "
                   R"(float momentum=0.9, float epsilon=1e-05, str data_format="NCHW", )"
                   "bool training=False, bool? use_global_stats=None, "
                   R"(str running_variance="auto", str activation="none") -> Tensor)",
                   fused_batch_norm);
  define_composite(m,
                   "_batch_norm_epilogue(Tensor x, Tensor(a!) running_mean, "
                   "Tensor(b!) running_var, Tensor? weight, Tensor? bias, float momentum, "
                   "float epsilon, str data_format, bool training, bool? use_global_stats, "
                   "str running_variance, Tensor? x_bias, Tensor? addend, Tensor? residual, "
                   "str activation) -> Tensor",
                   batch_norm_epilogue);
  define_composite(m,
                   "_forked_epilogue(Tensor x, Tensor? bias, Tensor out_scale, Tensor out_shift, "
                   "str activation) -> (Tensor, Tensor)",
                   forked_epilogue);
  define_composite(
      m, "_linear_epilogue(Tensor x, Tensor weight, Tensor bias, str activation) -> Tensor",
      linear_epilogue);
  define_composite(m, "scale_shift(Tensor x, Tensor scale, Tensor shift) -> Tensor", scaled);
  define_composite(m,
                   "scaled_hardswish(Tensor x, Tensor scale, Tensor shift, Tensor out_scale, "
                   "Tensor out_shift) -> Tensor",
                   scaled);
}

}  // namespace paddle_compat
