// How a bound becomes a value of x's dtype. The host runs this, or the GPU for a bound held there.

#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/dtypes.h"
#include "core/macros.h"

namespace paddle_compat {

// A bound as it was given. A double alone would round large integers.
struct Number {
  bool is_integer = false;
  std::int64_t integer = 0;
  double real = 0;

  template <class T>
  PADDLE_COMPAT_INLINE static Number of(T value) {
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      return value >> 63U == 0 ? of(static_cast<std::int64_t>(value))
                               : of(static_cast<double>(value));
    } else if constexpr (std::is_integral_v<T>) {
      return {.is_integer = true, .integer = value};
    } else {
      return {.real = value};
    }
  }

  template <class T>
  PADDLE_COMPAT_INLINE T cast() const {
    return is_integer ? static_cast<T>(integer) : static_cast<T>(real);
  }

  PADDLE_COMPAT_INLINE bool is_nan() const { return !is_integer && std::isnan(real); }
};

// Half types are reached through float32, and rounding to nearest twice can miss by one ulp.
// It cannot if the first step leaves an inexact value with an odd last bit.
PADDLE_COMPAT_INLINE float round_to_odd(Number number) {
  if (number.is_integer && std::fabs(number.cast<double>()) >= 0x1p53) {
    constexpr std::int64_t kLowBits = 0x7FF;  // what a double may have no room for
    if ((number.integer & kLowBits) != 0) {
      number.integer = (number.integer & ~kLowBits) | (kLowBits + 1);
    }
  }
  const auto exact = number.cast<double>();
  auto nearest = static_cast<float>(exact);
  if (nearest < exact || nearest > exact) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &nearest, sizeof(bits));
    bits = (bits - (std::fabs(nearest) > std::fabs(exact) ? 1U : 0U)) | 1U;
    std::memcpy(&nearest, &bits, sizeof(bits));
  }
  return nearest;
}

template <class T>
PADDLE_COMPAT_INLINE T saturate(Number number) {
  constexpr T kLowest = std::numeric_limits<T>::lowest();
  constexpr T kHighest = std::numeric_limits<T>::max();
  if (number.is_integer ? number.integer >= kHighest
                        : number.real >= -static_cast<double>(kLowest)) {
    return kHighest;
  }
  const bool fits = number.is_integer ? number.integer >= kLowest : number.real >= kLowest;
  return fits ? number.cast<T>() : kLowest;
}

template <class T>
PADDLE_COMPAT_INLINE T convert_bound(Number number, bool through_float32) {
  if (through_float32) {
    number = Number::of(number.cast<float>());
  }
  if constexpr (std::is_integral_v<T>) {
    return saturate<T>(number);
  } else if constexpr (std::is_floating_point_v<T>) {
    return number.cast<T>();
  } else {
    return T(round_to_odd(number));
  }
}

template <class T>
struct Interval {
  ComputeType<T> lo;
  ComputeType<T> hi;
  bool valid;

  PADDLE_COMPAT_INLINE Interval(Number min, Number max, bool through_float32)
      : lo(convert_bound<T>(min, through_float32)),
        hi(convert_bound<T>(max, through_float32)),
        valid(!min.is_nan() && !max.is_nan() && lo <= hi) {}
};

}  // namespace paddle_compat
