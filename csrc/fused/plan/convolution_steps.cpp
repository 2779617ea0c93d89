// A plan's convolutions and matrix products.

#include <c10/util/accumulate.h>

#include <algorithm>

#include "core/threads.h"
#include "elementwise/cpu_loop.h"
#include "fused/activation.h"
#include "fused/plan/steps.h"
#include "ops/windows/convolution.h"

namespace paddle_compat::plan {
namespace {

bool is_bias(const at::Tensor& bias, int64_t channels) {
  return !bias.defined() || (is_readable(bias) && bias.dim() == 1 && bias.numel() == channels);
}

// The call's own bias and activation, and the next step's terms if both fit into one epilogue.
Epilogue take_epilogue(const at::Tensor& bias, Activation activation, at::IntArrayRef sizes,
                       Context& context) {
  const bool joins = context.next.has_value() && activation == Activation::kNone &&
                     !(bias.defined() && context.next->bias.defined()) &&
                     fits(*context.next, sizes);
  if (!joins) {
    return {.bias = bias, .activation = activation};
  }
  Epilogue epilogue = *std::move(context.next);
  context.next.reset();
  if (bias.defined()) {
    epilogue.bias = bias;
  }
  return epilogue;
}

// The terms for a part of the result that starts `offset` floats into it.
ConvolutionEpilogue from_offset(ConvolutionEpilogue terms, int64_t offset) {
  for (const float** image : {&terms.addend, &terms.residual}) {
    if (*image != nullptr) {
      *image += offset;
    }
  }
  return terms;
}

// Reads x's rows where they lie, or else as they are needed.
void convolve_image(const Image& x, DenseConvolution conv) {
  const auto write_row = [&](int64_t sample, int64_t row, float* to) {
    x.write_row(sample, row, {to, x.channels()});
  };
  conv.batch = x.batch();
  conv.in_channels = x.channels();
  conv.x = x.dense();
  conv.write_row = write_row;
  convolve(conv);
}

// Whether it lies in memory as [height, width, in, out]. See Note [Dense convolution].
bool is_packed(const at::Tensor& weight) {
  int64_t stride = 1;
  for (const int axis : {0, 1, 3, 2}) {
    if (weight.size(axis) != 1 && weight.stride(axis) != stride) {
      return false;
    }
    stride *= weight.size(axis);
  }
  return true;
}

// A depthwise weight that lies in memory as [taps, channels].
at::Tensor taps_first(const at::Tensor& weight, Arena* arena) {
  if (is_packed(weight)) {
    return weight;
  }
  const int64_t channels = weight.size(0);
  const int64_t taps = weight.size(2) * weight.size(3);
  at::Tensor filters = new_tensor(arena, {taps, channels});
  pixel_kernels().interleave({weight.const_data_ptr<float>(), 1}, taps,
                             {filters.mutable_data_ptr<float>(), channels}, taps, channels);
  return filters;
}

at::Tensor depthwise(Image x, const at::Tensor& weight, const DepthwiseShape& shape,
                     Epilogue epilogue, const Context& context) {
  const auto forward = elementwise::visit_isa(
      []<elementwise::Isa kIsa> { return &DepthwiseKernels<kIsa>::forward; });
  const float* const in = x.make_dense(context.arena);
  const at::Tensor filters = taps_first(weight, context.arena);
  const ConvolutionEpilogue terms = for_kernel(epilogue, context.arena);
  const std::array sizes{x.batch(), shape.channels, shape.height.out, shape.width.out};
  constexpr int64_t kStaysInCache = 1 << 15;  // floats
  if (context.feeds_convolution && !context.has_next() &&
      c10::multiply_integers(sizes) > kStaysInCache) {
    // Only a convolution reads it, and its room for a row has no gaps between the pixels.
    const auto write = [=, keeps_alive = epilogue](int64_t sample, int64_t row, PixelRoom to) {
      DepthwiseShape one_row = shape;
      one_row.height.padding -= row * shape.height.stride;
      one_row.height.out = 1;
      const int64_t offset = ((sample * sizes[2]) + row) * sizes[3] * sizes[1];
      forward(one_row, in + (sample * x.height() * x.row_floats()), filters.const_data_ptr<float>(),
              from_offset(terms, offset), to.data, 0, 1);
    };
    return Image::deferred(sizes, kMostPasses + 1, write);
  }
  at::Tensor out = new_tensor(context.result_arena, sizes, kChannelsLast);
  auto* const data = out.mutable_data_ptr<float>();
  const auto taps = static_cast<double>(shape.height.taps * shape.width.taps);
  const double cost = static_cast<double>(out.numel()) * (taps + kCostOfMoving);
  in_ranges(sizes[0] * sizes[2], cost, [&](int64_t begin, int64_t end) {
    forward(shape, in, filters.const_data_ptr<float>(), terms, data, begin, end);
  });
  return out;
}

// The operator itself has the better messages for the rest.
bool fits_together(const Conv2d& conv) {
  return is_image(conv.x) && is_readable(conv.weight) && conv.groups > 0 &&
         conv.x.size(1) % conv.groups == 0 && conv.x.size(1) / conv.groups == conv.weight.size(1) &&
         conv.weight.size(0) % conv.groups == 0 && is_bias(conv.bias, conv.weight.size(0));
}

// The dense kernel copies the padding, and every row between a window's taps.
bool is_moderate(const WindowAxis& axis) {
  constexpr int64_t kMost = 256;
  return axis.out > 0 &&
         std::max({axis.stride, axis.dilation, axis.padding, axis.out - axis.in}) <= kMost;
}

}  // namespace

at::Tensor convolution(const Call& call, Context& context) {
  const Arguments args = call.arguments();
  const Activation activation = activation_of(args);
  const DataFormat format(args);
  if (!is_image(args.tensor("x")) || !is_readable(args.tensor("weight")) ||
      (format.channels_last() && args.tensor("x").is_meta())) {
    return {};
  }
  const UnpaddedConv2d conv = UnpaddedConv2d::of(args);
  if (!fits_together(conv)) {
    return {};
  }
  const auto axis = [&](int i) {
    return WindowAxis{.in = conv.x.size(2 + i),
                      .out = conv.out_size[i],
                      .taps = conv.weight.size(2 + i),
                      .stride = conv.stride[i],
                      .dilation = conv.dilation[i],
                      .padding = conv.padding[i]};
  };
  const DepthwiseShape shape{.channels = conv.weight.size(0), .height = axis(0), .width = axis(1)};
  if (!is_moderate(shape.height) || !is_moderate(shape.width)) {
    return {};
  }

  Image x(conv.x);
  const at::Tensor weight = is_packed(conv.weight) ? conv.weight : conv.weight.contiguous();
  const std::array sizes{x.batch(), shape.channels, shape.height.out, shape.width.out};
  Context alone{.arena = context.arena, .result_arena = context.result_arena};
  Context& used = format.channels_last() ? alone : context;  // other steps take axis 1 for channels
  Epilogue epilogue = take_epilogue(conv.bias, activation, sizes, used);
  if (conv.groups > 1 && conv.groups == x.channels() && conv.groups == shape.channels) {
    return format.from_aten(depthwise(x, weight, shape, std::move(epilogue), used));
  }
  if (x.passes() > kMostPasses && shape.height.taps > 1) {  // bands overlap
    x.make_dense(context.arena);
  }
  const at::Tensor out = new_tensor(context.result_arena, sizes, kChannelsLast);
  convolve_image(x, {.out_channels = shape.channels,
                     .groups = conv.groups,
                     .height = shape.height,
                     .width = shape.width,
                     .weight = weight.const_data_ptr<float>(),
                     .matrix_step = is_packed(weight) ? shape.channels : 0,
                     .epilogue = for_kernel(epilogue, context.arena),
                     .out = out.mutable_data_ptr<float>(),
                     .out_row_step = shape.width.out * shape.channels});
  return format.from_aten(out);
}

// Where the kernel is as large as the stride, each pixel of x gives a patch of its own. One row of
// all the patches is then a 1x1 convolution, with the row's pixels for channels.
at::Tensor transposed_convolution(const Call& call, Context& context) {
  const Arguments args = call.arguments();
  const at::Tensor& weight = args.tensor("weight");
  const at::Tensor bias = optional_tensor(args, "bias");
  const auto is = [&](const char* name, at::IntArrayRef wanted) {
    return wanted.equals(args[name].toDimVector());
  };
  if (!is_image(args.tensor("x")) || !is_readable(weight) || weight.dim() != 4 ||
      weight.size(0) != args.tensor("x").size(1) || !is_bias(bias, weight.size(1)) ||
      !is("stride", weight.sizes().slice(2)) || !is("dilation", {1, 1}) ||
      !(is("padding", {0}) || is("padding", {0, 0})) || !is("output_padding", {0, 0}) ||
      !is("output_size", {}) || args["padding_algorithm"].toStringView() != "EXPLICIT" ||
      args["groups"].toInt() != 1 || args["data_format"].toStringView() != "NCHW") {
    return {};
  }
  const Image x(args.tensor("x"));
  const int64_t rows = weight.size(2);
  const int64_t patch_floats = weight.size(3) * weight.size(1);  // in one row
  const std::array sizes{x.batch(), weight.size(1), x.height() * rows, x.width() * weight.size(3)};
  Epilogue epilogue = take_epilogue(bias, Activation::kNone, sizes, context);
  if (epilogue.bias.defined()) {
    epilogue.bias = epilogue.bias.flatten().expand({weight.size(3), -1});
  }
  const ConvolutionEpilogue terms = for_kernel(epilogue, context.arena);
  const at::Tensor matrix = weight.contiguous(kChannelsLast);  // [in, rows, columns, out]
  at::Tensor out = new_tensor(context.result_arena, sizes, kChannelsLast);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t offset = row * x.width() * patch_floats;
    convolve_image(x, {.out_channels = patch_floats,
                       .height = {.in = x.height(), .out = x.height(), .taps = 1},
                       .width = {.in = x.width(), .out = x.width(), .taps = 1},
                       .weight = matrix.const_data_ptr<float>() + (row * patch_floats),
                       .matrix_step = rows * patch_floats,
                       .epilogue = from_offset(terms, offset),
                       .out = out.mutable_data_ptr<float>() + offset,
                       .out_row_step = rows * x.width() * patch_floats});
  }
  return out;
}

at::Tensor linear(const Call& call, Context& context) {
  const Arguments args = call.arguments();
  const at::Tensor& weight = args.tensor("weight");
  const at::Tensor& given = args.tensor("x");
  Epilogue epilogue{.bias = optional_tensor(args, "bias")};
  if (!is_readable(given) || !is_readable(weight) || weight.dim() != 2 || given.dim() == 0 ||
      !weight.is_contiguous() || given.size(-1) != weight.size(0) ||
      !is_bias(epilogue.bias, weight.size(1))) {
    return {};
  }
  if (weight.size(0) > 1024) {  // BLAS is better at long sums
    return {};
  }
  const int64_t rows = given.numel() / weight.size(0);
  const at::Tensor x = given.contiguous();
  at::DimVector sizes(x.sizes());
  sizes.back() = weight.size(1);
  at::Tensor out = new_tensor(context.result_arena, sizes);
  convolve({.batch = 1,
            .in_channels = weight.size(0),
            .out_channels = weight.size(1),
            .height = {.in = rows, .out = rows, .taps = 1},
            .width = {.in = 1, .out = 1, .taps = 1},
            .x = x.const_data_ptr<float>(),
            .weight = weight.const_data_ptr<float>(),
            .matrix_step = weight.size(1),
            .epilogue = for_kernel(epilogue, context.arena),
            .out = out.mutable_data_ptr<float>(),
            .out_row_step = weight.size(1)});
  // Over a recognizer's classes, this is the largest tensor, so it is overwritten.
  if (context.next_softmax == -1 || context.next_softmax == out.dim() - 1) {
    context.next_softmax.reset();
    auto* const data = out.mutable_data_ptr<float>();
    const double cost = 4 * kCostOfMoving * static_cast<double>(out.numel());
    in_ranges(rows, cost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        pixel_kernels().softmax(data + (row * sizes.back()), sizes.back());
      }
    });
  }
  return out;
}

}  // namespace paddle_compat::plan
