#pragma once

#include "elementwise/math.h"

#ifndef __CUDACC__
#include "ops/atan2/atan2_simd.h"
#endif

namespace paddle_compat {

struct Atan2 : elementwise::Formula<Dtypes::kFloats, /*kInputs=*/2> {
  static constexpr int kInterleavedVectors = 4;

  template <class V>
  PADDLE_COMPAT_INLINE static V apply(V x, V y) {
#ifdef __CUDACC__
    return std::atan2(x, y);
#else
    return simd::atan2(x, y);
#endif
  }
};

// Paddle's order of operations, and no guard: the origin gives NaN.
struct Atan2Grad
    : elementwise::Formula<Dtypes::kFloats, /*kInputs=*/3, /*kUniforms=*/0, /*kOutputs=*/2> {
  template <class V>
  PADDLE_COMPAT_INLINE static elementwise::Pair<V> apply(V x, V y, V g) {
    const V d = (x * x) + (y * y);
    return {.first = (g * y) / d, .second = ((-g) * x) / d};
  }
};

}  // namespace paddle_compat
