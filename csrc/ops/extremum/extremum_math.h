#pragma once

#include "elementwise/math.h"

namespace paddle_compat {

// b wins a tie, and if either is NaN, unless kKeepsNan.
template <bool kTakesLarger, bool kKeepsNan>
struct Extremum : elementwise::Formula<Dtypes::kFloatsAndInts, /*kInputs=*/2> {
  template <class V>
  PADDLE_COMPAT_INLINE static V apply(const V& a, const V& b) {
    V winner = math::select(kTakesLarger ? a > b : a < b, a, b);
    if constexpr (kKeepsNan) {
      winner = math::select(a != a, a, winner);  // NOLINT(misc-redundant-expression)
    }
    return winner;
  }
};

// The gradients of x and y, where x wins if a > b. Paddle multiplies and does not select, so the
// loser gets NaN from an infinite g, and -0 from a negative one.
template <bool kSplitsTies>
struct ExtremumGrad
    : elementwise::Formula<Dtypes::kFloats, /*kInputs=*/3, /*kUniforms=*/0, /*kOutputs=*/2> {
  template <class V>
  PADDLE_COMPAT_INLINE static elementwise::Pair<V> apply(const V& a, const V& b, const V& g) {
    if constexpr (kSplitsTies) {
      const V half = math::times(g / 2, a == b);
      return {.first = math::times(g, a > b) + half, .second = math::times(g, a < b) + half};
    } else {
      return {.first = math::times(g, a > b), .second = math::times(g, a <= b)};
    }
  }
};

}  // namespace paddle_compat
