// Average and max pooling, in 2-D and 3-D: Paddle's windows and divisors around ATen's kernels.

#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/max_pool2d_with_indices.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/max_pool3d_with_indices.h>
#include <ATen/ops/where.h>
#include <c10/util/accumulate.h>

#include <limits>

#include "fused/lean_max_pool.h"
#include "ops/windows/window.h"

namespace paddle_compat {
namespace {

// Before it, max pooling with a mask ignores ceil_mode.
constexpr Release kMaskHasCeilModeSince{3, 0};

// ATen's defaults have one number for all axes, which Inductor and the ONNX exporter misread.
template <size_t N>
constexpr AxisInts<N> kNoPadding{};
constexpr AxisInts<2> kNoDilation2d{1, 1};
constexpr AxisInts<3> kNoDilation3d{1, 1, 1};

// The arguments that every pooling takes, checked.
template <size_t N>
struct Pooling {
  explicit Pooling(const Arguments& args)
      : format(args),
        kernel(per_axis<N>(args, "kernel_size")),
        stride(args["stride"].toListRef().empty() ? kernel : per_axis<N>(args, "stride")) {
    check_rank(args, "x", N + 2, N + 2);
    check_dtype(args.name(), args.arg("x"), Dtypes::kFloats);
    x = format.to_aten(args.tensor("x"));
    padding = Padding<N>::of(args, x, as_sizes(kernel), stride);
  }

  // Pads the end, so that whole windows give Paddle's size. Unlike torch's ceil_mode, this keeps a
  // last window that starts beyond the image.
  void complete_last_window(const Arguments& args, bool ceil_mode) {
    for (size_t i = 0; i < N && ceil_mode; ++i) {
      padding.after[i] += stride[i] - 1;
    }
    padding.make_room(args, x, as_sizes(kernel), stride);
  }

  // It takes even padding of at most half a window. In 3-D the window must also fit in x itself.
  bool aten_can_pad() const {
    bool can = padding.is_even();
    for (size_t i = 0; i < N && can; ++i) {
      can = 2 * padding.even()[i] <= kernel[i] &&
            (N == 2 || !TORCH_GUARD_OR_FALSE(image_size(x, i).sym_lt(kernel[i])));
    }
    return can;
  }

  at::Tensor means(const at::Tensor& image, AxisInts<N> pad = {}, bool counts_pad = true) const {
    constexpr auto kByAten = N == 2 ? at::avg_pool2d : at::avg_pool3d;
    return kByAten(image, kernel, stride, pad, /*ceil_mode=*/false, counts_pad, std::nullopt);
  }

  at::Tensor maxima(const at::Tensor& image, AxisInts<N> pad = {}) const {
    if constexpr (N == 2) {
      return lean_max_pool2d(image, kernel, stride, pad, kNoDilation2d);
    } else {
      return at::max_pool3d(image, kernel, stride, pad, kNoDilation3d);
    }
  }

  std::tuple<at::Tensor, at::Tensor> maxima_with_indices(const at::Tensor& image) const {
    if constexpr (N == 2) {
      return at::max_pool2d_with_indices(image, kernel, stride, kNoPadding<N>, kNoDilation2d);
    } else {
      return at::max_pool3d_with_indices(image, kernel, stride, kNoPadding<N>, kNoDilation3d);
    }
  }

  DataFormat format;
  at::Tensor x;
  AxisInts<N> kernel;
  AxisInts<N> stride;
  Padding<N> padding;
};

// The divisor's factor for each of `count` windows along one axis. With its padding counted, a
// window on the CPU still ends where the image would if its last padding were as wide as its first.
template <size_t N>
at::Tensor counted_elements(const Pooling<N>& p, size_t i, const c10::SymInt& count,
                            bool exclusive) {
  const c10::SymInt& before = p.padding.before[i];
  const c10::SymInt margin = exclusive ? c10::SymInt(0) : before;
  const at::Tensor window = at::arange(count, p.x.options().dtype(at::kLong));
  const at::Tensor start = window.mul(p.stride[i]) - size_like(before, window);
  const at::Tensor end = start.add(p.kernel[i]).clamp_max(image_size(p.x, i) + margin);
  // A window with nothing in it gives 0, where Paddle's gives NaN.
  return (end - start.clamp_min(-margin)).clamp_min(1);
}

template <size_t N>
TensorVector avg_pool(const Arguments& args) {
  Pooling<N> p(args);
  const bool exclusive = args["exclusive"].toBool();
  const bool was_even = p.padding.is_even();
  p.complete_last_window(args, args["ceil_mode"].toBool());
  const int64_t area = c10::multiply_integers(p.kernel);
  at::Tensor out;
  if (was_even && p.aten_can_pad()) {
    out = p.means(p.x, p.padding.even(), /*counts_pad=*/!exclusive);
  } else if (!exclusive && p.x.is_cuda()) {  // Paddle's GPU kernel divides by the whole window
    out = p.means(p.padding.add_to(p.x));
  } else {
    out = p.means(p.padding.add_to(p.x));
    at::Tensor counts = counted_elements(p, 0, image_size(out, 0), exclusive);
    for (size_t i = 1; i < N; ++i) {
      counts = counts.unsqueeze(-1) * counted_elements(p, i, image_size(out, i), exclusive);
    }
    out = out / counts.to(compute_dtype(out.scalar_type())).div(area).to(out.scalar_type());
  }
  // Paddle rescales the mean, so a window that was cut short is not simply its sum over this.
  if (!args["divisor_override"].isNone()) {
    const double divisor = args["divisor_override"].toDouble();
    PADDLE_COMPAT_CHECK(args.name(), divisor != 0, "divisor_override must not be 0");
    out = out.mul(static_cast<double>(area) / divisor);
  }
  return {p.format.from_aten(out)};
}

// Paddle's maximum starts from float32's lowest value, which is what an empty window gives.
template <size_t N>
at::Tensor padded_for_max(const Pooling<N>& p) {
  const double lowest = visit_dtype<Dtypes::kFloats>(p.x.scalar_type(), [](auto element) {
    return static_cast<double>(std::numeric_limits<decltype(element)>::lowest());
  });
  return p.padding.add_to(p.x, std::max<double>(lowest, std::numeric_limits<float>::lowest()));
}

template <size_t N>
TensorVector max_pool(const Arguments& args) {
  args.release();  // only checks it, as the rule changed for the form with a mask alone
  Pooling<N> p(args);
  p.complete_last_window(args, args["ceil_mode"].toBool());
  return {p.format.from_aten(p.aten_can_pad() ? p.maxima(p.x, p.padding.even())
                                              : p.maxima(padded_for_max(p)))};
}

// The mask holds each maximum's position in its flattened image, or -1 for an empty window.
template <size_t N>
TensorVector max_pool_with_mask(const Arguments& args) {
  Pooling<N> p(args);
  if (padding_algorithm(args) == "SAME") {
    p.padding = {};  // Paddle has a kernel apart for masks, which is not told of SAME
  }
  p.complete_last_window(args,
                         args["ceil_mode"].toBool() && args.release() >= kMaskHasCeilModeSince);
  const at::Tensor padded = padded_for_max(p);
  auto [out, index] = p.maxima_with_indices(padded);
  std::array<at::Tensor, N> coordinates;
  for (size_t i = N - 1; i > 0; --i) {
    const at::Tensor size = size_like(image_size(padded, i), index);
    coordinates[i] = index.remainder(size);
    index = index.div(size, "floor");
  }
  coordinates[0] = index;
  at::Tensor offset;
  at::Tensor inside;
  for (size_t i = 0; i < N; ++i) {
    const at::Tensor place = coordinates[i].sub(p.padding.before[i]);
    const at::Tensor fits = place.ge(0) & place.lt(image_size(p.x, i));
    offset = i == 0 ? place : (offset * size_like(image_size(p.x, i), place)) + place;
    inside = i == 0 ? fits : inside & fits;
  }
  const at::Tensor mask = at::where(inside, offset, -1).to(at::kInt);
  return {p.format.from_aten(out), p.format.from_aten(mask)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "avg_pool2d(Tensor x, int[2] kernel_size, int[2] stride=[], "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(bool ceil_mode=False, str data_format="NCHW", bool exclusive=True, )"
                   "float? divisor_override=None) -> Tensor",
                   avg_pool<2>);
  define_composite(m,
                   "max_pool2d(Tensor x, int[2] kernel_size, int[2] stride=[], "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(bool ceil_mode=False, str data_format="NCHW", *, )"
                   R"(str version="2.6") -> Tensor)",
                   max_pool<2>);
  define_composite(m,
                   "max_pool2d_with_mask(Tensor x, int[2] kernel_size, int[2] stride=[], "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(bool ceil_mode=False, str data_format="NCHW", *, )"
                   R"(str version="2.6") -> (Tensor, Tensor))",
                   max_pool_with_mask<2>);
  define_composite(m,
                   "avg_pool3d(Tensor x, int[3] kernel_size, int[3] stride=[], "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(bool ceil_mode=False, str data_format="NCHW", bool exclusive=True, )"
                   "float? divisor_override=None) -> Tensor",
                   avg_pool<3>);
  define_composite(m,
                   "max_pool3d(Tensor x, int[3] kernel_size, int[3] stride=[], "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(bool ceil_mode=False, str data_format="NCHW", *, )"
                   R"(str version="2.6") -> Tensor)",
                   max_pool<3>);
  define_composite(m,
                   "max_pool3d_with_mask(Tensor x, int[3] kernel_size, int[3] stride=[], "
                   R"(int[] padding=[0], str padding_algorithm="EXPLICIT", )"
                   R"(bool ceil_mode=False, str data_format="NCHW", *, )"
                   R"(str version="2.6") -> (Tensor, Tensor))",
                   max_pool_with_mask<3>);
}

}  // namespace paddle_compat
