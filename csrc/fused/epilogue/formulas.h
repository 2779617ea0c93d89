// The activations that a fused kernel can end in, as formulas in the sense of Note [Formulas].
//
// A kernel chooses among them at run time. Every element takes the same branch, which costs less
// than compiling each kernel once for each activation.

#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "ops/activations/activations.h"

namespace paddle_compat {

enum class Activation : std::uint8_t { kNone, kRelu, kRelu6, kSigmoid, kSwish, kHardSwish };

// e to the x, good to 2 units in the last place. A vector's results stop at the smallest normal
// number, which is enough for a sigmoid.
template <class V>
PADDLE_COMPAT_INLINE V exponential(V x) {
  if constexpr (math::IsTensor<V>) {
    return x.exp();
  } else if constexpr (std::is_arithmetic_v<V>) {
    return std::exp(x);
  } else {
    using Lane = std::remove_cvref_t<decltype(x[0])>;
    using Bits = decltype(x < V{});
    using Limits = std::numeric_limits<Lane>;
    // ln 2 in two parts. The first has few bits, so that its product with n is exact.
    constexpr Lane kLn2High = 0.693359375;
    constexpr Lane kLn2Low = -2.1219444005469058277e-4;
    constexpr Lane kLn2 = kLn2High + kLn2Low;
    constexpr Lane kLargest = (Limits::max_exponent - 1) * kLn2;
    constexpr Lane kSmallest = (Limits::min_exponent - 1) * kLn2;
    constexpr int kDegree = sizeof(Lane) == 4 ? 7 : 13;
    // Adding this rounds to an integer n, and leaves the exponent field of 2^n in the low bits.
    constexpr Lane kRounder = (Lane{1.5} / Limits::epsilon()) + (Limits::max_exponent - 1);

    // e^x = 2^n e^r, with a Taylor series for the small r.
    const V bounded = math::clamp(x, math::splat<V>(kSmallest), math::splat<V>(kLargest));
    const V rounded = (bounded * (1 / kLn2)) + kRounder;
    const V n = rounded - kRounder;
    const V r = (bounded - (n * kLn2High)) - (n * kLn2Low);
    constexpr auto kTaylor = [] {
      std::array<Lane, kDegree + 1> inverse_factorials{1};
      for (int k = 1; k <= kDegree; ++k) {
        inverse_factorials[k] = inverse_factorials[k - 1] / static_cast<Lane>(k);
      }
      return inverse_factorials;
    }();
    V series = math::splat<V>(kTaylor[kDegree]);
    for (int k = kDegree - 1; k >= 0; --k) {
      series = (series * r) + kTaylor[k];
    }
    const V power = std::bit_cast<V>(std::bit_cast<Bits>(rounded) << (Limits::digits - 1));
    return math::select(x > kLargest, math::splat<V>(Limits::infinity()), series * power);
  }
}

template <class V>
PADDLE_COMPAT_INLINE V logistic(V x) {
  if constexpr (math::IsTensor<V>) {
    return x.sigmoid();  // whose derivative, unlike a quotient's, stays finite
  } else {
    return 1 / (exponential(-x) + 1);
  }
}

template <class V>
PADDLE_COMPAT_INLINE V activate(V x, Activation activation) {
  switch (activation) {
    case Activation::kRelu:
      return math::select(x < 0, 0, x);
    case Activation::kRelu6:
      return math::clamp(x, 0, 6);
    case Activation::kSigmoid:
      return logistic(x);
    case Activation::kSwish:
      return x * logistic(x);
    case Activation::kHardSwish:
      return HardSwish::value(x);
    default:
      return x;
  }
}

constexpr bool has_gradient_from_result(Activation activation) {
  return activation != Activation::kSwish && activation != Activation::kHardSwish;
}

// The gradient of the activation's input, where has_gradient_from_result.
template <class V>
PADDLE_COMPAT_INLINE V gradient_from_result(V out, V g, Activation activation) {
  switch (activation) {
    case Activation::kRelu:
      return math::select(out <= 0, 0, g);
    case Activation::kRelu6:
      return math::select(out <= 0, 0, math::select(out >= 6, 0, g));
    case Activation::kSigmoid:
      return g * (1 - out) * out;
    default:
      return g;
  }
}

template <class V>
PADDLE_COMPAT_INLINE V gradient_from_input(V x, V g, Activation activation) {
  if (activation == Activation::kSwish) {
    const V s = logistic(x);
    return g * s * ((x * (1 - s)) + 1);
  }
  if (activation == Activation::kHardSwish) {
    return HardSwish::gradient(x, g);
  }
  return gradient_from_result(activate(x, activation), g, activation);
}

}  // namespace paddle_compat
