// Simulated quantisation: floats are rounded to a grid of levels, and stay floats.
//
// A scale is the magnitude that gets the level `qmax`. There is one for the whole tensor, or one
// for each index of `axis`. The grid is symmetric, since Paddle's kernels never read a zero point.
// Scales get no gradient, and x's gradient passes straight through the rounding and the clipping.

#include <ATen/ops/where.h>

#include <cmath>

#include "composite/attributes.h"
#include "composite/straight_through.h"

namespace paddle_compat {
namespace {

// These two values of qmax choose a grid of 8-bit floats in place of the integers.
constexpr int64_t kLargestE4M3 = 448;
constexpr int64_t kLargestE5M2 = 57344;

std::optional<int64_t> channel_axis(const Arguments& args) {
  if (args["axis"].isNone()) {
    return std::nullopt;
  }
  return checked_axis(args, args["axis"].toInt(), args.tensor("x").dim());
}

// The argument `name` in `dtype`, shaped to broadcast against x.
at::Tensor scale_of(const Arguments& args, const char* name, std::optional<int64_t> axis,
                    c10::ScalarType dtype) {
  const at::Tensor& x = args.tensor("x");
  check_dtype(args.name(), args.arg(name), Dtypes::kFloats);
  const at::Tensor scale = args.tensor(name).detach().to(dtype);
  if (TORCH_GUARD_OR_FALSE(scale.sym_numel().sym_eq(1))) {
    return scale.reshape({});
  }
  PADDLE_COMPAT_CHECK(args.name(), axis.has_value(), name,
                      " must have one element, but its shape is ", scale.sym_sizes());
  const int64_t channels = axis.value_or(0);
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), scale.sym_numel().sym_eq(x.sym_size(channels)), name,
                               " must have an element for each of x's ", x.sym_size(channels),
                               " channels, but its shape is ", scale.sym_sizes());
  return along_axis(scale, channels, x.dim());
}

// The divisor is a tensor because ATen on CUDA would multiply by a number's reciprocal.
at::Tensor divided(const at::Tensor& x, double divisor) {
  return x / at::scalar_tensor(divisor, x.options());
}

// Adds the largest number below 0.5, since adding 0.5 would carry that very number up to 1.
at::Tensor round_half_away(const at::Tensor& x) {
  const double almost_half =
      x.scalar_type() == at::kDouble ? std::nextafter(0.5, 0.0) : std::nextafter(0.5F, 0.0F);
  return (x + x.clamp(-almost_half, almost_half)).trunc();
}

// The arguments of a rounding, checked. Half types compute in float32.
class Grid {
 public:
  explicit Grid(const Arguments& args)
      : qmax_(args["qmax"].toInt()), round_type_(args["round_type"].toInt()) {
    check_dtype(args.name(), args.arg("x"), Dtypes::kFloats);
    PADDLE_COMPAT_CHECK(args.name(), 0 < qmax_ && qmax_ < (int64_t{1} << 31),
                        "qmax must be from 1 to 2^31 - 1, but it is ", qmax_);
    PADDLE_COMPAT_CHECK(args.name(), round_type_ == 0 || round_type_ == 1,
                        "round_type must be 0 or 1, but it is ", round_type_);
    const c10::ScalarType dtype = compute_dtype(args.tensor("x").scalar_type());
    scale_ = scale_of(args, "scale", channel_axis(args), dtype);
    levels_per_unit_ = at::where(scale_.le(1e-30), scale_.add(1e-6), scale_).reciprocal() * qmax_;
  }

  at::Tensor unrounded(const at::Tensor& x) const {
    return x.to(scale_.scalar_type()) * levels_per_unit_;
  }

  // round_type 1 clips to the scale, and rounds halves away from zero. round_type 0 rounds them to
  // even, and has one more level at the bottom, as int8 has -128.
  at::Tensor levels(const at::Tensor& x) const {
    const at::Tensor wide = x.detach().to(scale_.scalar_type());
    if (round_type_ == 1) {
      return round_half_away(unrounded(wide.clamp(-scale_, scale_)));
    }
    if (qmax_ == kLargestE4M3 || qmax_ == kLargestE5M2) {
      const auto float8 = qmax_ == kLargestE4M3 ? at::kFloat8_e4m3fn : at::kFloat8_e5m2;
      return unrounded(wide).clamp(-qmax_, qmax_).to(float8).to(wide.scalar_type());
    }
    return unrounded(wide).round().clamp(-qmax_ - 1, qmax_);
  }

  at::Tensor values(const at::Tensor& levels, bool divides_first) const {
    const auto qmax = static_cast<double>(qmax_);
    return divides_first ? levels * divided(scale_, qmax) : divided(levels * scale_, qmax);
  }

 private:
  int64_t qmax_;
  int64_t round_type_;
  at::Tensor scale_;
  at::Tensor levels_per_unit_;
};

TensorVector quantize(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const Grid grid(args);
  return {straight_through(grid.unrounded(x), grid.levels(x)).to(x.scalar_type())};
}

// Quantises and dequantises. Paddle 1's CPU kernel has another order, which changes the last bit.
TensorVector fake_quantize(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const Grid grid(args);
  const bool divides_first = args["paddle_1"].toBool() && !x.is_cuda();
  return {straight_through(x, grid.values(grid.levels(x), divides_first).to(x.scalar_type()))};
}

// The product of two tensors of levels needs both of their scales. Integers take the scale's dtype.
TensorVector dequantize(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  check_real(args.name(), args.arg("x"));
  const auto result = (x.is_floating_point() ? x : args.tensor("scale")).scalar_type();
  const c10::ScalarType dtype = compute_dtype(result);
  // The backward pass keeps copies, since an observer may move a scale before it runs.
  const at::Tensor scale = scale_of(args, "scale", channel_axis(args), dtype).clone();
  at::Tensor out = x.to(dtype);
  if (args["second_scale"].isNone()) {
    out = out * scale;
  } else {
    const at::Tensor second = scale_of(args, "second_scale", std::nullopt, dtype).clone();
    const bool scales_first = x.is_cuda() || args["paddle_1"].toBool();
    out = scales_first ? out * (scale * second) : out * scale * second;
  }
  return {divided(out, float32_attribute(args, "max_range")).to(result)};
}

// A vector: the largest magnitude in each channel, or in all of x.
at::Tensor largest_magnitudes(const Arguments& args) {
  check_dtype(args.name(), args.arg("x"), Dtypes::kFloats);
  const at::Tensor x = args.tensor("x").detach();
  const std::optional<int64_t> axis = channel_axis(args);
  // The extra axis keeps the list from being empty, which would mean every axis.
  const at::Tensor channels = (axis ? x.movedim(*axis, 0) : x.unsqueeze(0)).unsqueeze(-1);
  at::DimVector others;
  for (int64_t each = 1; each < channels.dim(); ++each) {
    others.push_back(each);
  }
  const bool is_empty = TORCH_GUARD_OR_FALSE(x.sym_numel().sym_eq(0));
  return is_empty ? channels.sum(others) : channels.abs().amax(others);
}

TensorVector abs_max(const Arguments& args) {
  return {largest_magnitudes(args)};
}

// Paddle divides a decaying sum of the magnitudes, `accum`, by a decaying count, `state`. A model
// saved in eval mode has neither, and gets the count's limit, which is 1 / (1 - moving_rate).
at::Tensor moving_average(const Arguments& args, const at::Tensor& found) {
  const double rate = float32_attribute(args, "moving_rate");
  if (args["accum"].isNone() || args["state"].isNone()) {
    return args.tensor("scale").reshape({-1}).mul(rate) + found.mul(1 - rate);
  }
  const at::Tensor& accum = args.tensor("accum");
  const at::Tensor& state = args.tensor("state");
  accum.mul_(rate).add_(found.reshape_as(accum));
  state.mul_(rate).add_(1);
  return accum / state;
}

// Returns x as it is, so that whatever rounds the result must run after the update.
TensorVector observe_scale(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const std::string_view method = choice(args, "method", {"moving_average", "max", "latest"});
  if (!args["training"].toBool() || TORCH_GUARD_OR_FALSE(x.sym_numel().sym_eq(0))) {
    return {x};
  }
  const at::Tensor& scale = args.tensor("scale");
  at::Tensor found = largest_magnitudes(args).to(scale.scalar_type());
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), scale.sym_numel().sym_eq(found.sym_numel()),
                               "scale must have ", found.sym_numel(),
                               " elements, but its shape is ", scale.sym_sizes());
  if (method == "moving_average") {
    found = moving_average(args, found);
  } else if (method == "max") {
    found = found.maximum(scale.reshape({-1}));
  }
  scale.copy_(found.reshape_as(scale));
  return {x};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "quantize(Tensor x, Tensor scale, int qmax=127, int round_type=1, "
                   "int? axis=None) -> Tensor",
                   quantize);
  define_composite(m,
                   "fake_quantize(Tensor x, Tensor scale, int qmax=127, int round_type=1, "
                   "int? axis=None, bool paddle_1=False) -> Tensor",
                   fake_quantize);
  define_composite(m,
                   "dequantize(Tensor x, Tensor scale, float max_range=127., int? axis=None, "
                   "Tensor? second_scale=None, bool paddle_1=False) -> Tensor",
                   dequantize);
  define_composite(m, "abs_max(Tensor x, int? axis=None) -> Tensor", abs_max);
  define_composite(m,
                   "observe_scale(Tensor(a) x, Tensor(b!) scale, bool training, "
                   R"(str method="moving_average", int? axis=None, float moving_rate=0.9, )"
                   "Tensor(c!)? accum=None, Tensor(d!)? state=None) -> Tensor(a)",
                   observe_scale);
}

}  // namespace paddle_compat
