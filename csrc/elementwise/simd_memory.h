// Moves one vector between memory and registers. Half types are float32 in registers.

#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "elementwise/simd.h"

namespace paddle_compat::simd::inline PADDLE_COMPAT_ISA_NAMESPACE {

template <class V>
PADDLE_COMPAT_INLINE V read(const void* source) {
  V value;
  std::memcpy(&value, source, sizeof(V));
  return value;
}

template <class V>
PADDLE_COMPAT_INLINE void write(void* target, V value) {
  std::memcpy(target, &value, sizeof(V));
}

template <class T>
  requires std::is_arithmetic_v<T>
PADDLE_COMPAT_INLINE auto load(const T* source) {
  return read<Vec<T>>(source);
}

template <class T>
  requires std::is_arithmetic_v<T>
PADDLE_COMPAT_INLINE void store(T* target, auto value) {
  write(target, value);
}

using Bits32 = Vec<std::uint32_t>;

// The nearest bfloat16, ties to even, in the low half of each lane.
PADDLE_COMPAT_INLINE Bits32 round_to_bfloat16(Vec<float> value) {
  const auto bits = std::bit_cast<Bits32>(value);
  const Bits32 rounded = bits + 0x7FFFU + ((bits >> 16U) & 1U);
  // The carry could turn a NaN into an infinity or a zero; all ones is a NaN.
  // NOLINTNEXTLINE(misc-redundant-expression)
  return (rounded | std::bit_cast<Bits32>(value != value)) >> 16U;
}

#ifdef PADDLE_COMPAT_AVX512

PADDLE_COMPAT_INLINE Vec<float> load(const c10::Half* source) {
  return _mm512_cvtph_ps(read<__m256i>(source));
}

PADDLE_COMPAT_INLINE void store(c10::Half* target, Vec<float> value) {
  write(target, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
}

PADDLE_COMPAT_INLINE Vec<float> load(const c10::BFloat16* source) {
  return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(read<__m256i>(source)), 16));
}

PADDLE_COMPAT_INLINE void store(c10::BFloat16* target, Vec<float> value) {
  write(target, _mm512_cvtepi32_epi16(std::bit_cast<__m512i>(round_to_bfloat16(value))));
}

#elif defined(PADDLE_COMPAT_AVX2)

PADDLE_COMPAT_INLINE Vec<float> load(const c10::Half* source) {
  return _mm256_cvtph_ps(read<__m128i>(source));
}

PADDLE_COMPAT_INLINE void store(c10::Half* target, Vec<float> value) {
  write(target, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
}

PADDLE_COMPAT_INLINE Vec<float> load(const c10::BFloat16* source) {
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(read<__m128i>(source)), 16));
}

PADDLE_COMPAT_INLINE void store(c10::BFloat16* target, Vec<float> value) {
  const auto bits = std::bit_cast<__m256i>(round_to_bfloat16(value));
  write(target, _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1)));
}

#else

using Bits16 = Vec<std::uint16_t, kLanes<float>>;

PADDLE_COMPAT_INLINE Vec<float> load(const c10::Half* source) {
  return Vec<float>{source[0], source[1], source[2], source[3]};
}

PADDLE_COMPAT_INLINE void store(c10::Half* target, Vec<float> value) {
  for (int lane = 0; lane < kLanes<float>; ++lane) {
    target[lane] = c10::Half(value[lane]);
  }
}

PADDLE_COMPAT_INLINE Vec<float> load(const c10::BFloat16* source) {
  return std::bit_cast<Vec<float>>(__builtin_convertvector(read<Bits16>(source), Bits32) << 16U);
}

PADDLE_COMPAT_INLINE void store(c10::BFloat16* target, Vec<float> value) {
  write(target, __builtin_convertvector(round_to_bfloat16(value), Bits16));
}

#endif

}  // namespace paddle_compat::simd::inline PADDLE_COMPAT_ISA_NAMESPACE
