// Functions of one tensor. See Note [Families]. Each keeps Paddle's order of operations.

#pragma once

#include "elementwise/family.h"

namespace paddle_compat {

struct HardSigmoid : Unary<> {
  static constexpr auto kSchema =
      "hardsigmoid(Tensor x, Scalar slope=0.1666667, Scalar offset=0.5) -> Tensor";
  static constexpr auto kGradientSchema =
      "hardsigmoid_grad(Tensor x, Tensor out_grad, Scalar slope=0.1666667, "
      "Scalar offset=0.5) -> Tensor";

  template <class V>
  PADDLE_COMPAT_INLINE static V value(V x, V slope, V offset) {
    return math::clamp((x * slope) + offset, 0, 1);
  }

  template <class V>
  PADDLE_COMPAT_INLINE static V gradient(V x, V g, V slope, V offset) {
    const V line = (x * slope) + offset;
    return math::times(g, math::both(line > 0, line < 1)) * slope;
  }
};

// Paddle's 6x and 2x overflow for a large finite x. Each select avoids that and changes nothing
// else.
struct HardSwish : Unary<> {
  static constexpr auto kSchema = "hardswish(Tensor x) -> Tensor";
  static constexpr auto kGradientSchema = "hardswish_grad(Tensor x, Tensor out_grad) -> Tensor";

  template <class V>
  PADDLE_COMPAT_INLINE static V value(V x) {
    const V product = math::clamp(x + 3, 0, 6) * x;
    return math::select(product == math::kInfinity, x, product / 6);
  }

  template <class V>
  PADDLE_COMPAT_INLINE static V gradient(V x, V g) {
    const V twice = math::select(math::is_finite(x * 2), x * 2, x);
    const V below_top = math::indicator(x, x + 3 < 6);
    return g * ((math::times(twice + 3, x + 3 > 0) / 6 * below_top) + (1 - below_top));
  }

  template <class V>
  static V hessian(V x) {
    return math::indicator(x, math::both(x + 3 > 0, x + 3 < 6)) / 3;
  }
};

// From 2.0, Paddle's GPU kernels put 0 on the negative side, and its CPU kernels on the positive.
struct LeakyRelu : Unary<> {
  static constexpr auto kSchema =
      "leaky_relu(Tensor x, Scalar negative_slope=0.01, *, "
      R"(str version="2.6") -> Tensor)";
  static constexpr auto kGradientSchema =
      "leaky_relu_grad(Tensor x, Tensor out_grad, Scalar negative_slope=0.01, *, "
      R"(str version="2.6") -> Tensor)";
  static constexpr Release kFloat64AttributesSince{3, 3};
  static constexpr bool kHasInPlace = true;

  template <class V>
  PADDLE_COMPAT_INLINE static V value(V x, V slope) {
    return math::select(x < slope * x, slope * x, x);
  }

  template <class V>
  PADDLE_COMPAT_INLINE static V gradient(V x, V g, V slope) {
    return Changed::double_grad(value(x, slope), g, slope);
  }

  // Known at compile time in a kernel, since only CUDA's compute with scalars.
  template <class V>
  PADDLE_COMPAT_INLINE static bool is_on_gpu(const V& x) {
    if constexpr (math::IsTensor<V>) {
      return x.is_cuda();
    } else {
      return std::is_arithmetic_v<V>;
    }
  }

  struct Changed : Since<2, 0> {
    template <class V>
    PADDLE_COMPAT_INLINE static V value(V x, V slope) {
      const V scaled = slope * x;
      if (is_on_gpu(x)) {
        return math::select(x > 0, x, scaled);
      }
      return math::select(slope < 1, LeakyRelu::value(x, slope),
                          math::select(scaled < x, scaled, x));
    }

    template <class V>
    PADDLE_COMPAT_INLINE static V gradient(V x, V g, V slope) {
      if (is_on_gpu(x)) {
        return math::select(x > 0, g, slope * g);
      }
      return g * (math::times(slope, x < 0) + math::indicator(x, x >= 0));
    }

    // It has 0 on the negative side, on every device.
    template <class V>
    PADDLE_COMPAT_INLINE static V double_grad(V x, V g, V slope) {
      return g * (math::times(slope, x <= 0) + math::indicator(x, x > 0));
    }
  };
};

// Halves round away from zero, and from 3.1 to the even integer.
struct Round : Unary<Dtypes::kFloatsAndInts> {
  static constexpr auto kSchema = R"(round(Tensor x, *, str version="2.6") -> Tensor)";
  static constexpr auto kGradientSchema = "round_grad(Tensor out_grad) -> Tensor";
  static constexpr bool kHasInPlace = true;
  static constexpr bool kKeepsIntegers = true;

  // Adding a whole half would carry some numbers too far, such as the one just below it. A smaller
  // x is added to itself, which keeps the sign of a zero.
  template <class V>
  PADDLE_COMPAT_INLINE static V value(V x) {
    const auto half = just_below_half(x);
    return math::trunc(x + math::clamp(x, -half, half));
  }

  template <class V>
  PADDLE_COMPAT_INLINE static auto just_below_half(const V& like) {
    constexpr double kInFloat = 0.5 - 0x1p-25;
    constexpr double kInDouble = 0.5 - 0x1p-54;
    if constexpr (math::IsTensor<V>) {
      return like.scalar_type() == c10::kDouble ? kInDouble : kInFloat;
    } else if constexpr (std::is_arithmetic_v<V>) {
      return static_cast<V>(sizeof(V) == sizeof(double) ? kInDouble : kInFloat);
    } else {
      return math::splat<V>(just_below_half(like[0]));
    }
  }

  // A product, so a negative g gives -0 and an infinite one NaN. The zero is a float, because
  // torch 2.11's Inductor replaces a product with the integer 0 by +0.
  template <class V>
  PADDLE_COMPAT_INLINE static V gradient(V g) {
    return g * 0.0F;
  }

  struct Changed : Since<3, 1> {
    template <class V>
    PADDLE_COMPAT_INLINE static V value(V x) {
      return math::rint(x);
    }
  };
};

// An overload of its own, so that plain rounding pays for no division.
struct RoundToDecimals : Round {
  static constexpr auto kSchema =
      R"(round.decimals(Tensor x, int decimals, *, str version="2.6") -> Tensor)";

  // It shares round's gradient operator, so this keeps it from compiling the kernels again.
  static void gradient() = delete;

  // What x is multiplied and divided by before it is rounded. One of the two is 1.
  static std::array<double, 2> uniforms(double decimals) {
    return {std::pow(10.0, std::max(decimals, 0.0)), std::pow(10.0, std::max(-decimals, 0.0))};
  }

  // Where a factor or the scaled x is infinite Paddle gives inf or NaN, which the selects avoid.
  template <class Rule, class V>
  PADDLE_COMPAT_INLINE static V round_scaled(V x, V up, V down) {
    const V scaled = x * up / down;
    const V whole = Rule::value(scaled);
    return math::select(math::is_finite(scaled), math::select(whole == 0, whole, whole * down / up),
                        x);
  }

  template <class V>
  PADDLE_COMPAT_INLINE static V value(V x, V up, V down) {
    return round_scaled<Round>(x, up, down);
  }

  struct Changed : Round::Changed {
    template <class V>
    PADDLE_COMPAT_INLINE static V value(V x, V up, V down) {
      return round_scaled<Round::Changed>(x, up, down);
    }
  };
};

struct Trunc : Unary<Dtypes::kFloatsAndInts> {
  static constexpr auto kSchema = "trunc(Tensor x) -> Tensor";
  static constexpr auto kGradientSchema = "trunc_grad(Tensor out_grad) -> Tensor";
  static constexpr Dtypes kGradientDtypes = kDtypes;
  static constexpr bool kHasInPlace = true;
  static constexpr bool kKeepsIntegers = true;

  template <class V>
  PADDLE_COMPAT_INLINE static V value(V x) {
    return math::trunc(x);
  }
};

using Activations = Family<HardSigmoid, HardSwish, LeakyRelu, Round, RoundToDecimals, Trunc>;

}  // namespace paddle_compat
