// conv2d and its transpose: Paddle's padding rules around ATen's convolution.

#include <ATen/ops/conv_transpose2d.h>

#include "composite/activation.h"
#include "core/heap.h"
#include "ops/windows/cpu_convolution.h"
#include "ops/windows/window.h"

namespace paddle_compat {
namespace {

// The arguments that both operators take, checked.
struct Convolution {
  explicit Convolution(const Arguments& args)
      : format(args),
        weight(args.tensor("weight")),
        bias(optional_tensor(args, "bias")),
        stride(pair(args, "stride")),
        dilation(pair(args, "dilation")),
        groups(args["groups"].toInt()) {
    check_rank(args, "x", 4, 4);
    check_rank(args, "weight", 4, 4);
    x = format.to_aten(args.tensor("x"));
    if (padding_algorithm(args) == "SAME") {
      dilation = {1, 1};  // as in Paddle
    }
    for (size_t i = 0; i < 2; ++i) {
      window[i] = ((Padding::size(weight, i) - 1) * dilation[i]) + 1;
    }
    padding = Padding::of(args, x, window, stride);
  }

  DataFormat format;
  at::Tensor x;
  at::Tensor weight;
  at::Tensor bias;
  Ints2 stride;
  Ints2 dilation;
  int64_t groups;
  Sizes2 window;
  Padding padding;
};

// ATen pads both sides of an axis alike, so any other padding is added to x.
Conv2d for_aten(const Arguments& args) {
  Convolution c(args);
  c.padding.make_room(args, c.x, c.window, c.stride);
  const bool even = c.padding.is_even();
  return {.x = even ? c.x : c.padding.add_to(c.x),
          .weight = c.weight,
          .bias = c.bias,
          .stride = c.stride,
          .padding = even ? c.padding.even() : Ints2{},
          .dilation = c.dilation,
          .groups = c.groups};
}

TensorVector conv2d(const Arguments& args) {
  return {DataFormat(args).from_aten(for_aten(args).by_aten())};
}

// What loaded models call: conv2d and an activation, with the result in any memory layout.
// See Note [Convolution on the CPU].
TensorVector fused_conv2d(const Arguments& args) {
  const std::string_view last = activation(args);
  const DataFormat format(args);
  const Conv2d conv = for_aten(args);
  if (!suits_onednn(conv)) {
    return {format.from_aten(activated(conv.by_aten(), last))};
  }
  keep_heap_between_calls();
  if (args["constant_weight"].toBool()) {
    if (const std::optional<at::Tensor> out = convolve_prepacked(conv, last)) {
      return {format.from_aten(*out)};
    }
  }
  return {format.from_aten(activated(convolve_in_best_layout(conv), last))};
}

// The rows and columns that are added at the end: `output_padding`, or what `output_size` needs.
Sizes2 output_padding(const Arguments& args, const Convolution& c) {
  const Ints2 given = pair(args, "output_padding", 0);
  const std::vector<c10::SymInt> wanted = args["output_size"].toSymIntVector();
  PADDLE_COMPAT_CHECK(args.name(), wanted.empty() || (wanted.size() <= 2 && given == Ints2{}),
                      "output_size must be one or two numbers, and cannot go with output_padding");
  Sizes2 extra{given[0], given[1]};
  for (size_t i = 0; i < 2 && !wanted.empty(); ++i) {
    const c10::SymInt least = ((Padding::size(c.x, i) - 1) * c.stride[i]) + c.window[i] -
                              c.padding.before[i] - c.padding.after[i];
    extra[i] = (i == 0 ? wanted.front() : wanted.back()) - least;
    PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), extra[i].sym_ge(0) & extra[i].sym_lt(c.stride[i]),
                                 "output_size must have a ", i == 0 ? "height" : "width", " from ",
                                 least, " to ", least + c.stride[i] - 1, ", but it is ",
                                 c10::SymIntArrayRef(wanted));
  }
  return extra;
}

// Here padding is cut from the result.
TensorVector conv2d_transpose(const Arguments& args) {
  const Convolution c(args);
  const bool even = c.padding.is_even();
  const at::Tensor out =
      at::conv_transpose2d_symint(c.x, c.weight, c.bias, c10::fromIntArrayRefSlow(c.stride),
                                  even ? c.padding.before : Sizes2{0, 0}, output_padding(args, c),
                                  c.groups, c10::fromIntArrayRefSlow(c.dilation));
  return {c.format.from_aten(even ? out : c.padding.cut_from(out))};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  const std::string first =
      "(Tensor x, Tensor weight, Tensor? bias=None, int[2] stride=1, int[] padding=[0], "
      R"(str padding_algorithm="EXPLICIT", int[2] dilation=1, int groups=1, )"
      R"(str data_format="NCHW")";
  define_composite(m, "conv2d" + first + ") -> Tensor", conv2d);
  define_composite(
      m,
      "fused_conv2d" + first + R"(, str activation="none", bool constant_weight=False) -> Tensor)",
      fused_conv2d);
  define_composite(
      m,
      "conv2d_transpose" + first + ", int[2] output_padding=0, SymInt[] output_size=[]) -> Tensor",
      conv2d_transpose);
}

}  // namespace paddle_compat
