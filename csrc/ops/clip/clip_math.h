#pragma once

#include "elementwise/math.h"

namespace paddle_compat {

// Comparisons, not min and max: NaN passes through, and -0 stays -0 at a bound of 0.
struct Clip : elementwise::Formula<Dtypes::kFloatsAndInts, /*kInputs=*/1, /*kUniforms=*/2> {
  template <class V>
  PADDLE_COMPAT_INLINE static V apply(V x, V lo, V hi) {
    const V capped = hi < x ? hi : x;  // in this form each line is one x86 instruction
    return capped < lo ? lo : capped;
  }
};

// Selects and does not multiply, so that a NaN or inf in g stops where x is clipped.
template <bool kPassesAtBounds>
struct ClipGrad : elementwise::Formula<Clip::kDtypes, /*kInputs=*/2, /*kUniforms=*/2> {
  template <class V>
  PADDLE_COMPAT_INLINE static V apply(V x, V g, V lo, V hi) {
    if constexpr (kPassesAtBounds) {
      return lo <= x && x <= hi ? g : V{};
    } else {
      return lo < x && x < hi ? g : V{};
    }
  }
};

}  // namespace paddle_compat
