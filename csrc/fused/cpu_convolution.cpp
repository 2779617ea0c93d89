// Note [Convolution on the CPU]
// ATen calls oneDNN, which reorders the weight on every call, has a high fixed cost, and is slow at
// the gradients of depthwise and channels-last convolutions. `_cpu_conv2d` calls our kernels
// instead. It leaves to ATen only a dense convolution's gradient for x at a stride above 1, unless
// the windows tile x.
//
// A transposed convolution is the same three computations with x and the result exchanged.

#include "fused/cpu_convolution.h"

#include <ATen/Context.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <bit>

#include "composite/plain.h"
#include "composite/precision.h"
#include "core/layout.h"
#include "core/threads.h"
#include "elementwise/cpu_loop.h"
#include "fused/dense/dense.h"
#include "fused/heap.h"
#include "fused/weight_gradient/weight_gradient.h"
#include "ops/windows/window.h"

namespace paddle_compat {
namespace {

using elementwise::Isa;
using elementwise::visit_isa;

constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;

const float* input(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
}

float* output(const at::Tensor& tensor) {
  return tensor.mutable_data_ptr<float>();
}

IndexRange part_of(int64_t count, int64_t part, int64_t parts) {
  return {.begin = count * part / parts, .end = count * (part + 1) / parts};
}

// The three computations of a convolution that is not transposed, on channels-last images.
class Passes {
 public:
  // Nothing unless the kernels take these arguments. ATen has the messages for invalid ones.
  static std::optional<Passes> of(const Conv2d& conv, bool transposed) {
    const auto suits = [](const at::Tensor& tensor, int64_t rank) {
      return is_plain_cpu(tensor) && tensor.layout() == at::kStrided &&
             tensor.scalar_type() == at::kFloat && tensor.dim() == rank && tensor.numel() > 0;
    };
    if (!suits(conv.x, 4) || !suits(conv.weight, 4)) {
      return std::nullopt;
    }
    const at::IntArrayRef filters = conv.weight.sizes();
    const bool is_depthwise = conv.groups > 1 && filters[0] == conv.groups && filters[1] == 1;
    if (conv.groups != 1 && !is_depthwise) {
      return std::nullopt;
    }
    Passes passes;
    passes.weight_ = &conv.weight;
    passes.is_depthwise_ = is_depthwise;
    passes.batch_ = conv.x.size(0);
    passes.in_channels_ = filters[1] * conv.groups;
    passes.out_channels_ = filters[0];
    const int64_t given = transposed ? passes.out_channels_ : passes.in_channels_;
    const int64_t made = transposed ? passes.in_channels_ : passes.out_channels_;
    const bool fits = conv.x.size(1) == given && find_axis(conv, transposed, 0, passes.height_) &&
                      find_axis(conv, transposed, 1, passes.width_) &&
                      (!conv.bias.defined() || (suits(conv.bias, 1) && conv.bias.size(0) == made));
    return fits ? std::optional(passes) : std::nullopt;
  }

  std::array<int64_t, 4> x_shape() const { return {batch_, in_channels_, height_.in, width_.in}; }
  std::array<int64_t, 4> out_shape() const {
    return {batch_, out_channels_, height_.out, width_.out};
  }

  at::Tensor forward(const at::Tensor& x, const at::Tensor& bias) const {
    at::Tensor out = new_image(out_shape());
    if (is_depthwise_) {
      const auto kernel = visit_isa([]<Isa kIsa> { return &DepthwiseKernels<kIsa>::forward; });
      const std::vector<float> weight = weight_by_taps();
      float* const target = output(out);
      in_ranges(batch_ * height_.out, cost(), [&](int64_t begin, int64_t end) {
        kernel(depthwise_shape(), input(x), weight.data(), {.bias = input(bias)}, target, begin,
               end);
      });
      return out;
    }
    const at::Tensor weight = weight_->contiguous();
    convolve({.batch = batch_,
              .in_channels = in_channels_,
              .out_channels = out_channels_,
              .height = height_,
              .width = width_,
              .x = input(x),
              .write_row = {},
              .weight = input(weight),
              .epilogue = {.bias = input(bias)},
              .out = output(out),
              .out_row_step = width_.out * out_channels_});
    return out;
  }

  at::Tensor x_gradient(const at::Tensor& out_grad) const {
    at::Tensor x_grad = new_image(x_shape());
    const auto is_tiled = [](const WindowAxis& axis) {
      return axis.stride == axis.taps && axis.dilation == 1 && axis.padding == 0 &&
             axis.out * axis.taps == axis.in;
    };
    if (is_depthwise_) {
      const auto kernel = visit_isa([]<Isa kIsa> { return &DepthwiseKernels<kIsa>::x_gradient; });
      const std::vector<float> weight = weight_by_taps();
      float* const target = output(x_grad);
      in_ranges(batch_ * height_.in, cost(), [&](int64_t begin, int64_t end) {
        kernel(depthwise_shape(), input(out_grad), weight.data(), target, begin, end);
      });
    } else if (is_tiled(height_) && is_tiled(width_)) {
      spread_tiles(out_grad, x_grad);
    } else if (height_.stride == 1 && width_.stride == 1) {
      convolve_backwards(out_grad, x_grad);
    } else {  // x_grad stands in for x, of which only the shape and the layout are read
      return std::get<0>(at::convolution_backward(
          out_grad, x_grad, *weight_, std::nullopt, {height_.stride, width_.stride},
          {height_.padding, width_.padding}, {height_.dilation, width_.dilation},
          /*transposed=*/false, /*output_padding=*/{0, 0}, /*groups=*/1, {true, false, false}));
    }
    return x_grad;
  }

  // The pixels are summed in slabs that depend only on the shapes, and the slabs are added in
  // order. So the values do not depend on the number of threads.
  at::Tensor weight_gradient(const at::Tensor& x, const at::Tensor& out_grad) const {
    at::Tensor weight_grad = at::empty(weight_->sizes(), at::kFloat);
    visit_isa([&]<Isa kIsa> {
      if (is_depthwise_) {
        sum_depthwise<DepthwiseKernels<kIsa>>(input(x), input(out_grad), output(weight_grad));
      } else {
        sum_dense<WeightGradientKernels<kIsa>>(input(x), input(out_grad), output(weight_grad));
      }
    });
    return weight_grad;
  }

 private:
  // A power of two, which divides evenly among most numbers of threads.
  static int64_t slab_count(int64_t wanted) {
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 1, 32)));
  }

  // Returns false for a window that is invalid, or too sparse to be worth the kernels' while.
  static bool find_axis(const Conv2d& conv, bool transposed, int i, WindowAxis& axis) {
    constexpr int64_t kWidestStep = 64;
    const int64_t size = conv.x.size(2 + i);
    axis = {.in = size,
            .out = size,
            .taps = conv.weight.size(2 + i),
            .stride = conv.stride.at(i),
            .dilation = conv.dilation.at(i),
            .padding = conv.padding.at(i)};
    if (std::min(axis.stride, axis.dilation) < 1 ||
        std::max(axis.stride, axis.dilation) > kWidestStep || axis.padding < 0 ||
        axis.padding > reach(axis)) {
      return false;
    }
    if (transposed) {
      axis.in = ((size - 1) * axis.stride) + reach(axis) + 1 - (2 * axis.padding);
    }
    const int64_t starts = axis.in + (2 * axis.padding) - reach(axis);
    axis.out = ((starts - 1) / axis.stride) + 1;
    return axis.in > 0 && starts > 0;
  }

  // From a window's first tap to its last.
  static int64_t reach(const WindowAxis& axis) { return (axis.taps - 1) * axis.dilation; }

  static at::Tensor new_image(at::IntArrayRef shape) {
    const at::Tensor pixels =
        allocate({shape[0], shape[2], shape[3], shape[1]}, {}, at::kFloat, at::kCPU);
    return pixels.permute({0, 3, 1, 2});
  }

  int64_t taps() const { return height_.taps * width_.taps; }
  int64_t pixels() const { return batch_ * height_.out * width_.out; }
  double cost() const {
    return static_cast<double>(pixels()) * static_cast<double>(weight_->numel());
  }
  static double cost_of_moving(int64_t floats) {
    return static_cast<double>(floats) * kCostOfMoving;
  }
  DepthwiseShape depthwise_shape() const {
    return {.channels = out_channels_, .height = height_, .width = width_};
  }

  // A depthwise weight as [height, width, channels].
  std::vector<float> weight_by_taps() const {
    const at::Tensor weight = weight_->contiguous();
    const float* source = input(weight);
    std::vector<float> by_taps(weight.numel());
    for (int64_t channel = 0; channel < out_channels_; ++channel) {
      for (int64_t tap = 0; tap < taps(); ++tap) {
        by_taps[(tap * out_channels_) + channel] = *source++;
      }
    }
    return by_taps;
  }

  // Where the windows tile x, each row of the filter gives whole rows of x's gradient, as a 1x1
  // convolution whose channels are those of a window's row.
  void spread_tiles(const at::Tensor& out_grad, const at::Tensor& x_grad) const {
    const at::Tensor weight = weight_->contiguous(kChannelsLast);
    const int64_t run = width_.taps * in_channels_;
    const int64_t row = width_.in * in_channels_;
    for (int64_t tap = 0; tap < height_.taps; ++tap) {
      convolve({.batch = batch_,
                .in_channels = out_channels_,
                .out_channels = run,
                .height = {.in = height_.out, .out = height_.out, .taps = 1},
                .width = {.in = width_.out, .out = width_.out, .taps = 1},
                .x = input(out_grad),
                .write_row = {},
                .weight = input(weight) + (tap * run),
                .matrix_step = height_.taps * run,
                .epilogue = {},
                .out = output(x_grad) + (tap * row),
                .out_row_step = height_.taps * row});
    }
  }

  // At stride 1, x's gradient is a convolution by the mirrored filters, with the weight's first two
  // axes exchanged.
  void convolve_backwards(const at::Tensor& out_grad, const at::Tensor& x_grad) const {
    const at::Tensor weight = weight_->contiguous();
    const at::Tensor mirrored = at::empty({weight.numel()}, at::kFloat);
    const float* const source = input(weight);
    float* const target = output(mirrored);
    const int64_t size = taps();
    in_ranges(in_channels_, cost_of_moving(weight.numel()), [&](int64_t begin, int64_t end) {
      constexpr int64_t kTogether = 16;  // filters, so that each cache line is read once
      for (int64_t first = 0; first < out_channels_; first += kTogether) {
        for (int64_t in = begin; in < end; ++in) {
          for (int64_t out = first; out < std::min(first + kTogether, out_channels_); ++out) {
            const float* filter = source + (((out * in_channels_) + in) * size);
            std::reverse_copy(filter, filter + size,
                              target + (((in * out_channels_) + out) * size));
          }
        }
      }
    });
    const auto backwards = [](WindowAxis axis) {
      std::swap(axis.in, axis.out);
      axis.padding = reach(axis) - axis.padding;
      return axis;
    };
    convolve({.batch = batch_,
              .in_channels = out_channels_,
              .out_channels = in_channels_,
              .height = backwards(height_),
              .width = backwards(width_),
              .x = input(out_grad),
              .write_row = {},
              .weight = target,
              .epilogue = {},
              .out = output(x_grad),
              .out_row_step = width_.in * in_channels_});
  }

  template <class Kernels>
  void sum_depthwise(const float* x, const float* out_grad, float* weight_grad) const {
    const int64_t rows = batch_ * height_.out;
    const int64_t size = weight_->numel();
    const int64_t slabs = slab_count(std::min(pixels() / 192, rows));
    const at::Tensor sums = at::zeros({slabs, size}, at::kFloat);
    float* const first = output(sums);
    in_ranges(slabs, cost(), [&](int64_t begin, int64_t end) {
      for (int64_t slab = begin; slab < end; ++slab) {
        const IndexRange own = part_of(rows, slab, slabs);
        Kernels::weight_gradient(depthwise_shape(), x, out_grad, first + (slab * size), own.begin,
                                 own.end);
      }
    });
    for (int64_t slab = 1; slab < slabs; ++slab) {
      std::transform(first, first + size, first + (slab * size), first, std::plus{});
    }
    for (int64_t channel = 0; channel < out_channels_; ++channel) {
      for (int64_t tap = 0; tap < taps(); ++tap) {
        *weight_grad++ = first[(tap * out_channels_) + channel];
      }
    }
  }

  template <class Kernels>
  void sum_dense(const float* x, const float* out_grad, float* weight_grad) const {
    const WeightGradientShape shape{.in_channels = in_channels_,
                                    .out_channels = out_channels_,
                                    .height = height_,
                                    .width = width_};
    const int64_t size = Kernels::size(shape);
    // A large weight gets few slabs, and the threads share each one's columns.
    const int64_t slabs = slab_count(std::min(pixels() / 512, (1 << 19) / size));
    const at::Tensor sums = at::empty({slabs, size}, at::kFloat);
    float* const first = output(sums);
    in_shares(cost(), [&](int thread, int threads) {
      const int64_t shares = (threads + slabs - 1) / slabs;
      const IndexRange tasks = part_of(slabs * shares, thread, threads);
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        const int64_t slab = task / shares;
        Kernels::sum(shape, x, out_grad, part_of(pixels(), slab, slabs), task % shares, shares,
                     first + (slab * size));
      }
    });
    in_ranges(out_channels_, cost_of_moving(slabs * size), [&](int64_t begin, int64_t end) {
      Kernels::collect(shape, first, slabs, {.begin = begin, .end = end}, weight_grad);
    });
  }

  const at::Tensor* weight_ = nullptr;
  bool is_depthwise_ = false;
  int64_t batch_ = 0;
  int64_t in_channels_ = 0;
  int64_t out_channels_ = 0;
  WindowAxis height_{};
  WindowAxis width_{};
};

Conv2d conv_of(const Arguments& args, at::Tensor bias) {
  return {.x = args.tensor("x"),
          .weight = args.tensor("weight"),
          .bias = std::move(bias),
          .stride = per_axis<2>(args, "stride"),
          .padding = per_axis<2>(args, "padding", /*least=*/0),
          .dilation = per_axis<2>(args, "dilation"),
          .groups = args["groups"].toInt()};
}

TensorVector forward_composite(const Arguments& args) {
  const Conv2d conv = conv_of(args, optional_tensor(args, "bias"));
  return {at::convolution(conv.x, conv.weight, conv.bias, conv.stride, conv.padding, conv.dilation,
                          args["transposed"].toBool(), /*output_padding=*/{0, 0}, conv.groups)};
}

at::Tensor bias_gradient(const Arguments& args) {
  return args.output_mask()[2] ? args.tensor("out_grad").sum({0, 2, 3}) : at::Tensor();
}

TensorVector gradient_composite(const Arguments& args) {
  const Conv2d conv = conv_of(args, {});
  const OutputMask wanted = args.output_mask();
  const auto [x_grad, weight_grad, unused] = at::convolution_backward(
      args.tensor("out_grad"), conv.x, conv.weight, std::nullopt, conv.stride, conv.padding,
      conv.dilation, args["transposed"].toBool(), /*output_padding=*/{0, 0}, conv.groups,
      {wanted[0], wanted[1], false});
  return {wanted[0] ? x_grad : at::Tensor(), wanted[1] ? weight_grad : at::Tensor(),
          bias_gradient(args)};
}

TensorVector forward(const Arguments& args) {
  const Conv2d conv = conv_of(args, optional_tensor(args, "bias"));
  const bool transposed = args["transposed"].toBool();
  const std::optional<Passes> passes = Passes::of(conv, transposed);
  if (!passes) {
    return forward_composite(args);
  }
  const at::Tensor x = conv.x.contiguous(kChannelsLast);
  if (!transposed) {
    return {passes->forward(x, conv.bias.defined() ? conv.bias.contiguous() : at::Tensor())};
  }
  const at::Tensor out = passes->x_gradient(x);
  return {conv.bias.defined() ? out.add_(along_axis(conv.bias, 1, 4)) : out};
}

TensorVector gradient(const Arguments& args) {
  const Conv2d conv = conv_of(args, {});
  const bool transposed = args["transposed"].toBool();
  const std::optional<Passes> passes = Passes::of(conv, transposed);
  const at::Tensor& given = args.tensor("out_grad");
  if (!passes || !is_plain_cpu(given) || given.scalar_type() != at::kFloat) {
    return gradient_composite(args);
  }
  const std::array<int64_t, 4> shape = transposed ? passes->x_shape() : passes->out_shape();
  check_shape_is(args.name(), args.arg("out_grad"), c10::fromIntArrayRefSlow(shape),
                 "the result's");
  const at::Tensor g = given.contiguous(kChannelsLast);
  const OutputMask wanted = args.output_mask();
  TensorVector gradients{at::Tensor(), at::Tensor(), bias_gradient(args)};
  if (wanted[1]) {
    const at::Tensor x = conv.x.contiguous(kChannelsLast);
    gradients[1] = transposed ? passes->weight_gradient(g, x) : passes->weight_gradient(x, g);
  }
  if (wanted[0]) {
    gradients[0] = transposed ? passes->forward(g, {}) : passes->x_gradient(g);
  }
  return gradients;
}

}  // namespace

std::optional<at::Tensor> convolve_on_cpu(const Conv2d& conv, bool transposed) {
  // Without fused multiply-adds, oneDNN's matrix products are the faster ones.
  const bool is_slower = elementwise::cpu_isa() == Isa::kBaseline && conv.groups == 1;
  if (is_autocast_on(conv.x) || is_slower || !at::globalContext().userEnabledMkldnn() ||
      !Passes::of(conv, transposed)) {
    return std::nullopt;
  }
  keep_heap_between_calls();
  return call("_cpu_conv2d",
              {conv.x, conv.weight, conv.bias.defined() ? conv.bias : c10::IValue(), conv.stride,
               conv.padding, conv.dilation, conv.groups, transposed})[0];
}

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m, {.operands = 3,
             .forward = {"_cpu_conv2d(Tensor x, Tensor weight, Tensor? bias, int[2] stride, "
                         "int[2] padding, int[2] dilation, int groups, bool transposed) -> Tensor",
                         forward, forward_composite},
             .gradient = {"_cpu_conv2d_grad(Tensor x, Tensor weight, Tensor out_grad, "
                          "int[2] stride, int[2] padding, int[2] dilation, int groups, "
                          "bool transposed, bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
                          gradient, gradient_composite}});
}

}  // namespace paddle_compat
