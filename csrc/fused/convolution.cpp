// fused_conv2d: conv2d and an activation, with the result in any memory layout.
// See Note [Convolution on the CPU].

#include "ops/windows/convolution.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/linear.h>

#include <mutex>

#include "composite/plain.h"
#include "core/tracking.h"
#include "fused/activation.h"
#include "fused/cpu_convolution.h"
#include "fused/epilogue/epilogue.h"
#include "fused/epilogue/loop.h"
#include "fused/heap.h"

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

// The operators that Inductor uses for the same purpose. They are private, and not in every build.
struct OneDnnOperators {
  std::optional<c10::OperatorHandle> pack = find("mkldnn::_reorder_convolution_weight");
  std::optional<c10::OperatorHandle> convolve = find("mkldnn::_convolution_pointwise");

  static std::optional<c10::OperatorHandle> find(const char* name) {
    return c10::Dispatcher::singleton().findSchema({name, ""});
  }
};

// A weight in oneDNN's own layout. It hangs on the weight, so it is freed with it, and the module
// holds only ordinary tensors, which can be copied, saved and moved.
struct PackedWeight : c10::BackendMeta {
  // What the copy was made from and for. The best layout depends on the image's shape.
  struct Key {
    const void* data;
    int64_t version;
    int threads;
    at::DimVector sizes;  // x's, the weight's and its strides, and the window's

    bool operator==(const Key&) const = default;
  };

  PackedWeight(Key key, at::Tensor packed, const c10::Storage& source)
      : key(std::move(key)), packed(std::move(packed)), source(source.getWeakStorageImpl()) {}

  Key key;
  at::Tensor packed;
  c10::weak_intrusive_ptr<c10::StorageImpl> source;  // once freed, its address may be another's
};

at::Tensor packed_weight(const Conv2d& conv, const c10::OperatorHandle& pack) {
  const at::Tensor& weight = conv.weight;
  PackedWeight::Key key{.data = weight.const_data_ptr(),
                        .version = weight._version(),
                        .threads = at::get_num_threads(),
                        .sizes = {conv.groups}};
  for (const at::IntArrayRef part :
       std::initializer_list<at::IntArrayRef>{conv.x.sizes(), weight.sizes(), weight.strides(),
                                              conv.stride, conv.padding, conv.dilation}) {
    key.sizes.append(part.begin(), part.end());
  }
  static std::mutex mutex;  // several threads may run one model
  c10::TensorImpl& owner = *weight.unsafeGetTensorImpl();
  {
    const std::scoped_lock lock(mutex);
    const auto* kept = dynamic_cast<const PackedWeight*>(owner.get_backend_meta());
    if (kept != nullptr && kept->key == key && !kept->source.expired()) {
      return kept->packed;
    }
    // Packing asks for a writable pointer. If the weight is marked copy-on-write, as an eager call
    // of an optimized model leaves it, two threads must not be the first to ask.
    static_cast<void>(weight.mutable_data_ptr());
  }
  std::vector<c10::IValue> stack{weight,        conv.padding, conv.stride,
                                 conv.dilation, conv.groups,  conv.x.sizes()};
  pack.callBoxed(stack);
  const std::scoped_lock lock(mutex);
  owner.set_backend_meta(
      c10::make_intrusive<PackedWeight>(std::move(key), stack[0].toTensor(), weight.storage()));
  return stack[0].toTensor();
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

// For a weight that does not change: oneDNN's reordered copy of it is kept for later calls, and
// `activation`, by oneDNN's name, is applied in the same pass. Returns nothing where that cannot be
// done or would be slower, and where a derivative is wanted.
std::optional<at::Tensor> convolve_prepacked(const Conv2d& conv, std::string_view activation) {
  static const OneDnnOperators operators;
  const at::Tensor& bias = conv.bias.defined() ? conv.bias : conv.weight;
  // An inference tensor has no version to tell of a change.
  if (!operators.pack || !operators.convolve || is_one_pixel(conv) || conv.weight.is_inference() ||
      needs_gradient(conv.x, conv.weight, bias) || has_tangent(conv.x, conv.weight, bias) ||
      !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCPU)) {
    return std::nullopt;
  }
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  std::vector<c10::IValue> stack{conv.x.contiguous(kChannelsLast),
                                 packed_weight(conv, *operators.pack),
                                 conv.bias.defined() ? conv.bias.contiguous() : c10::IValue(),
                                 conv.padding,
                                 conv.stride,
                                 conv.dilation,
                                 conv.groups,
                                 activation,
                                 c10::List<std::optional<at::Scalar>>(),
                                 c10::IValue()};
  operators.convolve->callBoxed(stack);
  return std::move(stack[0]).toTensor();
}

// Tensor cores read half types channels-last, and cuDNN transposes any other layout around each
// call. The result keeps the layout, so only a model's input is ever copied. cuDNN adds a bias in a
// launch of its own, which can as well apply the activation.
at::Tensor convolve_on_cuda(Conv2d conv, Activation activation) {
  const bool is_cast = channels::is_autocast_on(conv.x) && conv.x.scalar_type() != at::kDouble;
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

TensorVector fused_conv2d(const Arguments& args) {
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
  if (args["constant_weight"].toBool() && last != Activation::kRelu6) {
    if (const std::optional<at::Tensor> out =
            convolve_prepacked(conv, args["activation"].toStringView())) {
      return {format.from_aten(*out)};
    }
  }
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
