#pragma once

#include "elementwise/math.h"

namespace paddle_compat {

struct Trunc : elementwise::Formula<Dtypes::kFloatsAndInts, /*kInputs=*/1> {
  template <class V>
  PADDLE_COMPAT_INLINE static V apply(V x) {
    if constexpr (math::kIsInteger<V>) {
      return x;
    } else {
      return math::trunc(x);
    }
  }
};

}  // namespace paddle_compat
