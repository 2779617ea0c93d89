#pragma once

#include "elementwise/math.h"

namespace paddle_compat {

// If kOneWeight, w is a uniform; otherwise it is an input.

// One formula for every weight, where torch.lerp changes to another from 0.5 on.
template <bool kOneWeight>
struct Lerp : elementwise::Formula<Dtypes::kFloats, /*kInputs=*/kOneWeight ? 2 : 3,
                                   /*kUniforms=*/kOneWeight ? 1 : 0> {
  template <class V>
  PADDLE_COMPAT_INLINE static V apply(V x, V y, V w) {
    return x + (w * (y - x));
  }
};

// Adding `zero` turns -0 into +0 if it is +0, and does nothing if it is -0.
template <bool kOneWeight>
struct LerpGrad : elementwise::Formula<Dtypes::kFloats, /*kInputs=*/kOneWeight ? 1 : 2,
                                       /*kUniforms=*/kOneWeight ? 2 : 1, /*kOutputs=*/2> {
  template <class V>
  PADDLE_COMPAT_INLINE static elementwise::Pair<V> apply(V g, V w, V zero) {
    return {.first = ((1 - w) * g) + zero, .second = (w * g) + zero};
  }
};

}  // namespace paddle_compat
