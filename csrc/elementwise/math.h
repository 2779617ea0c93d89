// The functions that a formula may call besides C++'s operators. See Note [Formulas].

#pragma once

#include <cmath>
#include <type_traits>

#include "elementwise/formula.h"

#ifndef __CUDACC__
#include "elementwise/simd.h"
#endif

namespace paddle_compat::math {

#ifdef __CUDACC__
template <class V>
using Lane = V;
using std::trunc;
#else
using simd::Lane;
using simd::trunc;
#endif

template <class V>
inline constexpr bool kIsInteger = std::is_integral_v<Lane<V>>;

// The next two also take at::Tensor, so that a formula made of them can serve as a composite.

template <class V, class Condition>
PADDLE_COMPAT_INLINE V select(const Condition& condition, const V& chosen, const V& otherwise) {
  if constexpr (std::is_class_v<V>) {
    return chosen.where(condition, otherwise);
  } else {
    return condition ? chosen : otherwise;
  }
}

// `value` times 1 or 0.
template <class V, class Condition>
PADDLE_COMPAT_INLINE V times(const V& value, const Condition& condition) {
  if constexpr (std::is_class_v<V>) {
    return value * condition;
  } else {
    return value * (condition ? V{} + 1 : V{});
  }
}

}  // namespace paddle_compat::math
