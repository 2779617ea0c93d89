// A plan's steps other than convolutions, and the table of them all.

#include "fused/plan/steps.h"

#include <map>

#include "core/threads.h"
#include "fused/activation.h"
#include "fused/scratch.h"
#include "ops/windows/window.h"

namespace paddle_compat::plan {
namespace {

// Whether it is absent, or a number for each of an image's channels.
bool is_per_channel(const at::Tensor& vector, int64_t channels) {
  return !vector.defined() || (is_readable(vector) && vector.numel() == channels &&
                               (vector.dim() == 1 || ((vector.dim() == 3 || vector.dim() == 4) &&
                                                      vector.size(-3) == channels)));
}

// Whether it is absent, or one number that adds no axis to an image.
bool is_one_number(const at::Tensor& tensor) {
  return !tensor.defined() || (is_readable(tensor) && tensor.numel() == 1 && tensor.dim() <= 4);
}

float number_or(const at::Tensor& tensor, float absent) {
  return tensor.defined() ? *tensor.const_data_ptr<float>() : absent;
}

// The terms that are not tensors of the image's size or a bias.
ConvolutionEpilogue numbers_of(const Epilogue& epilogue) {
  return {.activation = epilogue.activation,
          .out_scale = number_or(epilogue.out_scale, 1),
          .out_shift = number_or(epilogue.out_shift, 0)};
}

// For a deferred image to read. Its rows' cost stays bounded, however long a chain of them is.
Image source_of(const at::Tensor& tensor, Arena* arena) {
  Image image(tensor);
  if (image.passes() >= kMostPasses) {
    image.make_dense(arena);
  }
  return image;
}

// ---- Elementwise steps ----

std::optional<Epilogue> read_epilogue(const Call& call) {
  return Epilogue::of(call.arguments());
}

std::optional<Epilogue> read_scale_shift(const Call& call) {
  return Epilogue{.out_scale = call.values[1].toTensor(), .out_shift = call.values[2].toTensor()};
}

std::optional<Epilogue> read_add(const Call& call) {
  const bool is_plain_sum = call.values[2].isInt() && call.values[2].toInt() == 1;
  return is_plain_sum ? std::optional(Epilogue{.addend = call.values[1].toTensor()}) : std::nullopt;
}

std::optional<Epilogue> read_relu(const Call& /*call*/) {
  return Epilogue{.activation = Activation::kRelu};
}

template <EpilogueReader kRead>
at::Tensor elementwise_step(const Call& call, Context& context) {
  const at::Tensor& given = call.values[0].toTensor();
  const std::optional<Epilogue> epilogue = kRead(call);
  if (!is_channels_last_image(given) || !epilogue.has_value() || !fits(*epilogue, given.sizes()) ||
      epilogue->bias.defined() || epilogue->residual.defined()) {
    return {};
  }
  const Image x(given);
  const auto addend =
      epilogue->addend.defined() ? std::optional<Image>(epilogue->addend) : std::nullopt;
  const ConvolutionEpilogue numbers = numbers_of(*epilogue);
  at::Tensor out = new_tensor(context.result_arena, given.sizes(), kChannelsLast);
  auto* const data = out.mutable_data_ptr<float>();
  in_ranges(x.batch() * x.height(), x.cost(), [&](int64_t begin, int64_t end) {
    const Scratch room(x.row_floats());
    ConvolutionEpilogue terms = numbers;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t sample = i / x.height();
      const int64_t row = i % x.height();
      float* const to = data + (i * x.row_floats());
      terms.addend = addend.has_value() ? addend->dense_row(sample, row, room.data()) : nullptr;
      pixel_kernels().finish(x.dense_row(sample, row, to), terms, to, x.row_floats());
    }
  });
  return out;
}

// ---- Steps that give deferred images ----

at::Tensor gate(const Call& call, Context& context) {
  const Arguments args = call.arguments();
  const at::Tensor& given = args.tensor("x");
  const at::Tensor bias = optional_tensor(args, "bias");
  const bool is_hard = choice(args, "activation", {"sigmoid", "hardsigmoid"}) == "hardsigmoid";
  if (!is_channels_last_image(given) || !is_readable(args.tensor("logits")) ||
      !args.tensor("logits").sizes().equals({given.size(0), given.size(1), 1, 1}) ||
      !is_per_channel(bias, given.size(1))) {
    return {};
  }
  const Image x = source_of(given, context.arena);
  const at::Tensor logits = args.tensor("logits").contiguous();
  const at::Tensor dense_bias = bias.defined() ? bias.contiguous() : bias;
  const at::Tensor factors = new_tensor(context.arena, {x.batch(), x.channels()});
  const Gate formula{.bias = bias.defined() ? dense_bias.const_data_ptr<float>() : nullptr,
                     .is_hard = is_hard,
                     .slope = static_cast<float>(args["slope"].toDouble()),
                     .offset = static_cast<float>(args["offset"].toDouble()),
                     .adds_x = args["adds_x"].toBool()};
  for (int64_t first = 0; first < factors.numel(); first += x.channels()) {
    pixel_kernels().open_gate(logits.const_data_ptr<float>() + first, formula,
                              factors.mutable_data_ptr<float>() + first, x.channels());
  }
  return Image::deferred(
      given.sizes(), x.passes() + 1, [x, factors](int64_t sample, int64_t row, PixelRoom to) {
        pixel_kernels().copy(x.read_row(sample, row, to),
                             factors.const_data_ptr<float>() + (sample * x.channels()), to,
                             x.width(), x.channels());
      });
}

at::Tensor concatenation(const Call& call, Context& context) {
  const std::vector<at::Tensor> tensors = call.values[0].toTensorVector();
  const auto fits_first = [&](const at::Tensor& each) {
    return is_channels_last_image(each) && each.size(0) == tensors[0].size(0) &&
           each.sizes().slice(2) == tensors[0].sizes().slice(2);
  };
  if (call.values[1].toInt() != 1 || tensors.empty() || !std::ranges::all_of(tensors, fits_first)) {
    return {};
  }
  std::vector<Image> parts;
  at::DimVector sizes(tensors[0].sizes());
  sizes[1] = 0;
  int passes = 1;
  for (const at::Tensor& each : tensors) {
    parts.push_back(source_of(each, context.arena));
    sizes[1] += each.size(1);
    passes = std::max(passes, parts.back().passes() + 1);
  }
  return Image::deferred(sizes, passes, [parts](int64_t sample, int64_t row, PixelRoom to) {
    for (const Image& part : parts) {
      part.write_row(sample, row, to);
      to.data += part.channels();
    }
  });
}

// To the nearest pixel, by a power of two. Another factor's inverse is rounded, which can move an
// output to the previous pixel.
at::Tensor upsampling(const Call& call, Context& context) {
  const Arguments args = call.arguments();
  const at::Tensor& given = args.tensor("x");
  const std::vector<double> scales = args["scale_factor"].toDoubleVector();
  const auto is_power_of_two = [](double scale) {
    return std::ranges::count(std::array{1.0, 2.0, 4.0, 8.0, 16.0, 32.0}, scale) > 0;
  };
  if (!is_channels_last_image(given) || args["mode"].toStringView() != "nearest" ||
      args["data_format"].toStringView() != "NCHW" || args["align_corners"].toBool() ||
      !args["size"].toListRef().empty() || scales.size() != 2 ||
      !std::ranges::all_of(scales, is_power_of_two)) {
    return {};
  }
  const Image x = source_of(given, context.arena);
  const auto down = static_cast<int64_t>(scales[0]);
  const auto across = static_cast<int64_t>(scales[1]);
  const auto write = [=](int64_t sample, int64_t row, PixelRoom to) {
    const PixelRoom firsts{to.data, to.step * across};
    const Pixels from = x.read_row(sample, row / down, firsts);
    for (int64_t i = from.data == to.data ? 1 : 0; i < across; ++i) {
      pixel_kernels().copy(from, nullptr, {to.data + (i * to.step), firsts.step}, x.width(),
                           x.channels());
    }
  };
  return Image::deferred({x.batch(), x.channels(), x.height() * down, x.width() * across},
                         x.passes() + 1, write);
}

// ---- Pooling ----

// The rows are summed in bands of a fixed size, so the number of threads changes no value.
at::Tensor mean_of_pixels(const Call& call, Context& context) {
  const at::Tensor& given = call.values[0].toTensor();
  if (!is_channels_last_image(given) || !call.values[1].isList() ||
      call.values[1].toDimVector() != at::DimVector{2, 3} || !call.values[2].toBool() ||
      !call.values[3].isNone()) {
    return {};
  }
  const Image x(given);
  const int64_t channels = x.channels();
  const int64_t band_rows = std::max<int64_t>(1, 1024 / x.width());
  const int64_t bands = (x.height() + band_rows - 1) / band_rows;
  const at::Tensor partial = new_tensor(context.arena, {x.batch(), bands, channels});
  auto* const sums = partial.mutable_data_ptr<float>();
  in_ranges(x.batch() * bands, x.cost() / 2, [&](int64_t begin, int64_t end) {
    const Scratch room(x.row_floats());
    std::fill(sums + (begin * channels), sums + (end * channels), 0.0F);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t sample = i / bands;
      const int64_t band = i % bands;
      for (int64_t row = band * band_rows; row < std::min((band + 1) * band_rows, x.height());
           ++row) {
        pixel_kernels().add_up(x.read_row(sample, row, {room.data(), channels}),
                               sums + (i * channels), x.width(), channels);
      }
    }
  });
  at::Tensor out = new_tensor(context.result_arena, {x.batch(), channels, 1, 1});
  auto* const means = out.mutable_data_ptr<float>();
  std::fill_n(means, out.numel(), 0.0F);
  for (int64_t sample = 0; sample < x.batch(); ++sample) {
    pixel_kernels().add_up({sums + (sample * bands * channels), channels},
                           means + (sample * channels), bands, channels);
  }
  const auto pixels = static_cast<float>(x.height() * x.width());
  std::transform(means, means + out.numel(), means, [=](float sum) { return sum / pixels; });
  return out;
}

// With whole windows, and even padding of at most half a window.
at::Tensor pooling(const Call& call, Context& context) {
  const Arguments args = call.arguments();
  const at::Tensor& given = args.tensor("x");
  const bool is_mean = args.has("exclusive");
  if (!is_channels_last_image(given) || args["data_format"].toStringView() != "NCHW" ||
      padding_algorithm(args) != "EXPLICIT" || args["ceil_mode"].toBool() ||
      args["stride"].toListRef().empty() || (is_mean && !args["divisor_override"].isNone())) {
    return {};
  }
  const AxisInts<2> kernel = per_axis<2>(args, "kernel_size");
  const AxisInts<2> stride = per_axis<2>(args, "stride");
  const Padding<2> padding = Padding<2>::as_given(args);
  std::array<WindowAxis, 2> axes{};
  for (int i = 0; i < 2; ++i) {
    const int64_t before = padding.before[i].expect_int();
    if (!padding.is_even() || before > kernel[i] / 2 ||
        given.size(2 + i) < kernel[i] - (2 * before)) {
      return {};
    }
    axes[i] = {.in = given.size(2 + i),
               .out = ((given.size(2 + i) - (kernel[i] - (2 * before))) / stride[i]) + 1,
               .taps = kernel[i],
               .stride = stride[i],
               .padding = before};
  }
  Pooling kind = Pooling::kMax;
  if (is_mean) {
    kind = args["exclusive"].toBool() ? Pooling::kMeanOfImage : Pooling::kMeanWithPadding;
  }
  Image x(given);
  const float* const in = x.make_dense(context.arena);
  const DepthwiseShape shape{.channels = x.channels(), .height = axes[0], .width = axes[1]};
  at::Tensor out = new_tensor(context.result_arena,
                              {x.batch(), x.channels(), axes[0].out, axes[1].out}, kChannelsLast);
  auto* const data = out.mutable_data_ptr<float>();
  in_ranges(x.batch() * axes[0].out, x.cost(), [&](int64_t begin, int64_t end) {
    const Scratch room(x.row_floats());
    for (int64_t i = begin; i < end; ++i) {
      const int64_t sample = i / axes[0].out;
      const int64_t row = i % axes[0].out;
      pixel_kernels().pool(kind, shape, in + (sample * x.height() * x.row_floats()), row,
                           room.data(), data + (i * axes[1].out * x.channels()));
    }
  });
  return out;
}

template <EpilogueReader kRead>
constexpr Native kElementwise{.run = elementwise_step<kRead>, .read_epilogue = kRead};

}  // namespace

bool fits(const Epilogue& epilogue, at::IntArrayRef sizes) {
  const auto is_like = [&](const at::Tensor& image) {
    return !image.defined() || (is_image(image) && image.sizes() == sizes);
  };
  return !epilogue.scale.defined() && !epilogue.shift.defined() &&
         is_per_channel(epilogue.bias, sizes[1]) && is_like(epilogue.addend) &&
         is_one_number(epilogue.out_scale) && is_one_number(epilogue.out_shift) &&
         is_like(epilogue.residual);
}

ConvolutionEpilogue for_kernel(Epilogue& epilogue, Arena* arena) {
  const auto dense = [&](at::Tensor& tensor) -> const float* {
    if (!tensor.defined()) {
      return nullptr;
    }
    Image image(tensor);
    const float* data = image.make_dense(arena);
    tensor = image.tensor();
    return data;
  };
  ConvolutionEpilogue terms = numbers_of(epilogue);
  if (epilogue.bias.defined()) {
    epilogue.bias = epilogue.bias.contiguous();
    terms.bias = epilogue.bias.const_data_ptr<float>();
  }
  terms.addend = dense(epilogue.addend);
  terms.residual = dense(epilogue.residual);
  return terms;
}

Native find_native(std::string_view name) {
  static const std::map<std::string_view, Native> kNatives{
      {"aten::add.Tensor", kElementwise<read_add>},
      {"aten::cat", {concatenation}},
      {"aten::mean.dim", {mean_of_pixels}},
      {"aten::relu", kElementwise<read_relu>},
      {"paddle_compat::_epilogue", kElementwise<read_epilogue>},
      {"paddle_compat::_gate", {gate}},
      {"paddle_compat::avg_pool2d", {pooling}},
      {"paddle_compat::conv2d_transpose", {transposed_convolution}},
      {"paddle_compat::fused_conv2d", {convolution}},
      {"paddle_compat::interpolate", {upsampling}},
      {"paddle_compat::linear", {linear}},
      {"paddle_compat::max_pool2d", {pooling}},
      {"paddle_compat::scale_shift", kElementwise<read_scale_shift>},
  };
  const auto found = kNatives.find(name);
  return found == kNatives.end() ? Native() : found->second;
}

}  // namespace paddle_compat::plan
