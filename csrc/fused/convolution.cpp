// fused_conv2d: conv2d and an activation, with the result in any memory layout.
// See Note [Convolution on the CPU].

#include "ops/windows/convolution.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <ATen/ops/linear.h>

#include "composite/plain.h"
#include "composite/precision.h"
#include "fused/activation.h"
#include "fused/cpu_convolution.h"
#include "fused/epilogue/epilogue.h"
#include "fused/heap.h"
#include "fused/plan/steps.h"

namespace paddle_compat {
namespace {

constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;

// Whether each pixel of the result comes from that pixel of x alone, and from all its channels.
bool is_pointwise(const Conv2d& conv) {
  return conv.weight.size(2) == 1 && conv.weight.size(3) == 1 && conv.groups == 1 &&
         conv.weight.size(1) == conv.x.size(1) && conv.stride == std::array<int64_t, 2>{1, 1} &&
         conv.padding == std::array<int64_t, 2>{0, 0};
}

// As after global pooling. That is a small matrix product, which takes less than a call of oneDNN.
bool is_one_pixel(const Conv2d& conv) {
  return is_pointwise(conv) && conv.x.size(2) == 1 && conv.x.size(3) == 1;
}

// oneDNN's operator checks less than ATen's, whose messages are the better ones for the rest.
bool fits_together(const Conv2d& conv) {
  return conv.groups > 0 && conv.x.size(1) == conv.weight.size(1) * conv.groups &&
         conv.weight.size(0) % conv.groups == 0 &&
         (!conv.bias.defined() || conv.bias.sizes() == conv.weight.sizes().slice(0, 1));
}

// Whether this file's routes apply: to plain float32 CPU tensors, with oneDNN on.
bool suits_onednn(const Conv2d& conv) {
  const auto suits = [](const at::Tensor& tensor) {
    return is_plain_cpu(tensor) && tensor.layout() == at::kStrided &&
           tensor.scalar_type() == at::kFloat && tensor.numel() > 0;
  };
  return at::hasMKLDNN() && at::globalContext().userEnabledMkldnn() && suits(conv.x) &&
         suits(conv.weight) && (!conv.bias.defined() || suits(conv.bias)) && fits_together(conv);
}

// The same values and gradients as ATen's, usually in a channels-last result.
at::Tensor convolve_in_best_layout(Conv2d conv) {
  const int64_t batch = conv.x.size(0);
  if (is_one_pixel(conv)) {
    return at::linear(conv.x.flatten(1), conv.weight.flatten(1), conv.bias).view({batch, -1, 1, 1});
  }
  if (std::optional<at::Tensor> out = convolve_on_cpu(conv)) {
    return *std::move(out);
  }
  // oneDNN is fastest on channels-last images, which it need not reorder around each call.
  if (!conv.x.is_contiguous(kChannelsLast)) {
    // ATen takes the layout from the weight too. A copy of x would be saved for the backward pass.
    conv.weight = conv.weight.to(conv.weight.options(), /*non_blocking=*/false, /*copy=*/false,
                                 kChannelsLast);
  }
  return conv.by_aten();
}

// Tensor cores read half types channels-last, and cuDNN transposes any other layout around each
// call. The result keeps the layout, so only a model's input is ever copied. cuDNN adds a bias in a
// launch of its own, which can as well apply the activation.
at::Tensor convolve_on_cuda(Conv2d conv, Activation activation) {
  const bool is_cast = is_autocast_on(conv.x) && conv.x.scalar_type() != at::kDouble;
  const auto dtype = is_cast ? at::autocast::get_autocast_dtype(at::kCUDA) : conv.x.scalar_type();
  if (is_half(dtype) && conv.x.is_floating_point() && conv.weight.is_floating_point()) {
    conv.x = conv.x.to(dtype, /*non_blocking=*/false, /*copy=*/false, kChannelsLast);
    if (is_cast &&
        !conv.weight.is_contiguous(kChannelsLast)) {  // one copy, where two would be made
      conv.weight = conv.weight.to(dtype, /*non_blocking=*/false, /*copy=*/false, kChannelsLast);
    }
  }
  if (activation == Activation::kNone || !conv.bias.defined() || !fits_together(conv)) {
    return activated(conv.by_aten(), activation);
  }
  const at::Tensor bias = std::exchange(conv.bias, {});
  return Epilogue{.bias = bias, .activation = activation}.apply(conv.by_aten());
}

// An optimized model's TorchScript sets `constant_weight`, and so gets a plan's kernels.
TensorVector fused_conv2d(const Arguments& args) {
  if (args["constant_weight"].toBool() && !is_autocast_on(args.tensor("x"))) {
    plan::Context alone;
    if (at::Tensor out = plan::convolution({&args.op(), args.values()}, alone); out.defined()) {
      return {std::move(out)};
    }
  }
  const Activation last = activation_of(args);
  const DataFormat format(args);
  const Conv2d conv = Conv2d::of(args);
  if (conv.x.is_cuda() && is_plain(conv.x)) {
    return {format.from_aten(convolve_on_cuda(conv, last))};
  }
  if (!suits_onednn(conv)) {
    return {format.from_aten(activated(conv.by_aten(), last))};
  }
  keep_heap_between_calls();
  return {format.from_aten(activated(convolve_in_best_layout(conv), last))};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "fused_conv2d(Tensor x, Tensor weight, Tensor? bias=None, int[2] stride=1, "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", int[2] dilation=1, )"
                   R"(int groups=1, str data_format="NCHW", str activation="none", )"
                   "bool constant_weight=False) -> Tensor",
                   fused_conv2d);
}

}  // namespace paddle_compat
