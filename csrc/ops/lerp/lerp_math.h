#pragma once

#include "elementwise/math.h"

namespace paddle_compat {

// The weight comes last: as a uniform if there is one weight for all elements, else as an input.
template <bool kOneWeight, int kOtherInputs, int kOutputs>
using Weighted = elementwise::Formula<Dtypes::kFloats, kOtherInputs + (kOneWeight ? 0 : 1),
                                      kOneWeight ? 1 : 0, kOutputs>;

// One formula for every weight, where torch.lerp changes to another from 0.5 on.
template <bool kOneWeight>
struct Lerp : Weighted<kOneWeight, /*kOtherInputs=*/2, /*kOutputs=*/1> {
  template <class V>
  PADDLE_COMPAT_INLINE static V apply(V x, V y, V w) {
    return x + (w * (y - x));
  }
};

// Paddle takes each gradient as a sum that starts at +0, even of one term, so none is ever -0.
template <bool kOneWeight>
struct LerpGrad : Weighted<kOneWeight, /*kOtherInputs=*/1, /*kOutputs=*/2> {
  template <class V>
  PADDLE_COMPAT_INLINE static elementwise::Pair<V> apply(V g, V w) {
    return {.first = ((1 - w) * g) + 0, .second = (w * g) + 0};
  }
};

}  // namespace paddle_compat
