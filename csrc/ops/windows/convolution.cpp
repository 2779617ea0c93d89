// Convolution and its transpose, in 2-D and 3-D: Paddle's padding rules around ATen's convolution.

#include "ops/windows/convolution.h"

#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/conv_transpose3d.h>

#include "composite/plain.h"
#include "fused/cpu_convolution.h"
#include "ops/windows/window.h"

namespace paddle_compat {
namespace {

// The arguments that every convolution takes, checked.
template <size_t N>
struct Convolution {
  explicit Convolution(const Arguments& args)
      : format(args),
        weight(args.tensor("weight")),
        bias(optional_tensor(args, "bias")),
        stride(per_axis<N>(args, "stride")),
        dilation(per_axis<N>(args, "dilation")),
        groups(args["groups"].toInt()) {
    check_rank(args, "x", N + 2, N + 2);
    check_rank(args, "weight", N + 2, N + 2);
    x = format.to_aten(args.tensor("x"));
    if (padding_algorithm(args) == "SAME") {
      dilation.fill(1);  // as in Paddle
    }
    for (size_t i = 0; i < N; ++i) {
      window[i] = ((image_size(weight, i) - 1) * dilation[i]) + 1;
    }
    padding = Padding<N>::of(args, x, window, stride);
  }

  // ATen pads both sides of an axis alike, so this adds any other padding to x. It returns the
  // padding that is left for ATen.
  AxisInts<N> pad_for_aten(const Arguments& args) {
    padding.make_room(args, x, window, stride);
    if (padding.is_even()) {
      return padding.even();
    }
    x = padding.add_to(x);
    return {};
  }

  Conv2d with_padding(AxisInts<2> left_to_pad) const
    requires(N == 2)
  {
    return {.x = x,
            .weight = weight,
            .bias = bias,
            .stride = stride,
            .padding = left_to_pad,
            .dilation = dilation,
            .groups = groups};
  }

  DataFormat format;
  at::Tensor x;
  at::Tensor weight;
  at::Tensor bias;
  AxisInts<N> stride;
  AxisInts<N> dilation;
  int64_t groups;
  AxisSizes<N> window;
  Padding<N> padding;
};

TensorVector conv2d(const Arguments& args) {
  return {DataFormat(args).from_aten(Conv2d::of(args).by_aten())};
}

TensorVector conv3d(const Arguments& args) {
  Convolution<3> c(args);
  const AxisInts<3> padding = c.pad_for_aten(args);
  return {c.format.from_aten(
      at::conv3d(c.x, c.weight, c.bias, c.stride, padding, c.dilation, c.groups))};
}

// What is added at the end of each axis: `output_padding`, or what `output_size` needs.
template <size_t N>
AxisSizes<N> output_padding(const Arguments& args, const Convolution<N>& c) {
  const AxisInts<N> given = per_axis<N>(args, "output_padding", 0);
  const std::vector<c10::SymInt> wanted = args["output_size"].toSymIntVector();
  const bool has_sizes = wanted.size() == 1 || wanted.size() == N;
  PADDLE_COMPAT_CHECK(args.name(), wanted.empty() || (has_sizes && given == AxisInts<N>{}),
                      "output_size must be one or ", kAxisCount<N>,
                      " numbers, and cannot go with output_padding");
  AxisSizes<N> extra = as_sizes(given);
  for (size_t i = 0; i < N && has_sizes; ++i) {
    const c10::SymInt least = ((image_size(c.x, i) - 1) * c.stride[i]) + c.window[i] -
                              c.padding.before[i] - c.padding.after[i];
    extra[i] = wanted[i % wanted.size()] - least;
    PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), extra[i].sym_ge(0) & extra[i].sym_lt(c.stride[i]),
                                 "output_size must have a ", axis_name<N>(i), " from ", least,
                                 " to ", least + c.stride[i] - 1, ", but it is ",
                                 c10::SymIntArrayRef(wanted));
  }
  return extra;
}

// Here padding is cut from the result.
template <size_t N>
TensorVector conv_transpose(const Arguments& args) {
  constexpr auto kByAten = N == 2 ? at::conv_transpose2d_symint : at::conv_transpose3d_symint;
  const Convolution<N> c(args);
  const bool even = c.padding.is_even();
  const AxisSizes<N> extra = output_padding(args, c);
  if constexpr (N == 2) {
    // For a channels-last x, our kernels' result has the layout that ATen's would have.
    if (even && is_plain_cpu(c.x) &&
        c.x.suggest_memory_format() == at::MemoryFormat::ChannelsLast && extra == AxisSizes<N>{}) {
      const Conv2d conv{c.x, c.weight, c.bias, c.stride, c.padding.even(), c.dilation, c.groups};
      if (const std::optional<at::Tensor> out = convolve_on_cpu(conv, /*transposed=*/true)) {
        return {c.format.from_aten(*out)};
      }
    }
  }
  const at::Tensor out =
      kByAten(c.x, c.weight, c.bias, as_sizes(c.stride), even ? c.padding.before : AxisSizes<N>{},
              extra, c.groups, as_sizes(c.dilation));
  return {c.format.from_aten(even ? out : c.padding.cut_from(out))};
}

}  // namespace

Conv2d Conv2d::of(const Arguments& args) {
  Convolution<2> c(args);
  return c.with_padding(c.pad_for_aten(args));
}

UnpaddedConv2d UnpaddedConv2d::of(const Arguments& args) {
  Convolution<2> c(args);
  c.padding.make_room(args, c.x, c.window, c.stride);
  AxisInts<2> out_size{};
  for (size_t i = 0; i < 2; ++i) {
    const c10::SymInt padded = c.padding.before[i] + image_size(c.x, i) + c.padding.after[i];
    out_size[i] = ((padded - c.window[i]).expect_int() / c.stride[i]) + 1;
  }
  return {c.with_padding(c.padding.even()), out_size};
}

at::Tensor Conv2d::by_aten() const {
  return at::conv2d(x, weight, bias, stride, padding, dilation, groups);
}

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "conv2d(Tensor x, Tensor weight, Tensor? bias=None, int[2] stride=1, "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", int[2] dilation=1, )"
                   R"(int groups=1, str data_format="NCHW") -> Tensor)",
                   conv2d);
  define_composite(m,
                   "conv2d_transpose(Tensor x, Tensor weight, Tensor? bias=None, "
                   R"(int[2] stride=1, int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(int[2] dilation=1, int groups=1, str data_format="NCHW", )"
                   "int[2] output_padding=0, SymInt[] output_size=[]) -> Tensor",
                   conv_transpose<2>);
  define_composite(m,
                   "conv3d(Tensor x, Tensor weight, Tensor? bias=None, int[3] stride=1, "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", int[3] dilation=1, )"
                   R"(int groups=1, str data_format="NCHW") -> Tensor)",
                   conv3d);
  define_composite(m,
                   "conv3d_transpose(Tensor x, Tensor weight, Tensor? bias=None, "
                   R"(int[3] stride=1, int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(int[3] dilation=1, int groups=1, str data_format="NCHW", )"
                   "int[3] output_padding=0, SymInt[] output_size=[]) -> Tensor",
                   conv_transpose<3>);
}

}  // namespace paddle_compat
