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

}  // namespace paddle_compat::math
