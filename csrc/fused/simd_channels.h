// What the convolutions' kernels need besides simd.h, for vectors of float32 channels.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "elementwise/simd_memory.h"
#include "fused/epilogue/formulas.h"

namespace paddle_compat::simd::inline PADDLE_COMPAT_ISA_NAMESPACE {

// Calls body(i) for each i below kCount, as a constant, so that arrays can live in registers.
template <int kCount, class Body>
PADDLE_COMPAT_INLINE void unroll(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (body(std::integral_constant<int, kIndex>{}), ...);
  }(std::make_integer_sequence<int, kCount>{});
}

inline std::int64_t ceil_div(std::int64_t a, std::int64_t b) {
  return (a + b - 1) / b;
}

inline constexpr int kLineFloats = 16;  // in a cache line

// Asks for a line in the second-level cache. It may lie outside the array.
PADDLE_COMPAT_INLINE void prefetch(const float* array, std::int64_t index) {
  const std::uintptr_t address = std::bit_cast<std::uintptr_t>(array) + (index * sizeof(float));
  __builtin_prefetch(std::bit_cast<const void*>(address), /*rw=*/0, /*locality=*/2);
}

// a*b + c, fused where that is fast. Only for results that may differ between instruction sets.
PADDLE_COMPAT_INLINE Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> c) {
#ifdef PADDLE_COMPAT_AVX512
  return _mm512_fmadd_ps(a, b, c);
#elif defined(PADDLE_COMPAT_AVX2)
  return _mm256_fmadd_ps(a, b, c);
#else
  return (a * b) + c;
#endif
}

// hardswish(x) * scale + shift in four instructions and with no division. It is for a convolution's
// sum, whose last bit depends on the instruction set anyway.
class ScaledHardSwish {
 public:
  PADDLE_COMPAT_INLINE ScaledHardSwish(float scale, float shift)
      : slope_(splat(scale * (1.0F / 6))),
        offset_(splat(scale / 2)),
        least_(splat(std::min(scale, 0.0F))),
        most_(splat(std::max(scale, 0.0F))),
        shift_(splat(shift)) {}

  PADDLE_COMPAT_INLINE Vec<float> operator()(Vec<float> x) const {
    return multiply_add(x, math::clamp(multiply_add(x, slope_, offset_), least_, most_), shift_);
  }

 private:
  Vec<float> slope_;
  Vec<float> offset_;
  Vec<float> least_;
  Vec<float> most_;
  Vec<float> shift_;
};

// Loads and stores whole vectors.
struct AllLanes {
  PADDLE_COMPAT_INLINE static Vec<float> load(const float* source) { return simd::load(source); }
  PADDLE_COMPAT_INLINE static void store(float* target, Vec<float> value) {
    simd::store(target, value);
  }
};

// Loads and stores only the first lanes, for the channels that do not fill a vector. The other
// lanes load as zero, and their memory is not touched.
class FirstLanes {
 public:
#ifdef PADDLE_COMPAT_AVX512
  explicit FirstLanes(int count) : mask_((1U << count) - 1) {}

  PADDLE_COMPAT_INLINE Vec<float> load(const float* source) const {
    return _mm512_maskz_loadu_ps(mask_, source);
  }
  PADDLE_COMPAT_INLINE void store(float* target, Vec<float> value) const {
    _mm512_mask_storeu_ps(target, mask_, value);
  }

 private:
  __mmask16 mask_;
#elif defined(PADDLE_COMPAT_AVX2)
  explicit FirstLanes(int count)
      : mask_(std::bit_cast<__m256i>(Vec<std::int32_t>{0, 1, 2, 3, 4, 5, 6, 7} < count)) {}

  PADDLE_COMPAT_INLINE Vec<float> load(const float* source) const {
    return _mm256_maskload_ps(source, mask_);
  }
  PADDLE_COMPAT_INLINE void store(float* target, Vec<float> value) const {
    _mm256_maskstore_ps(target, mask_, value);
  }

 private:
  __m256i mask_;
#else
  explicit FirstLanes(int count) : bytes_(count * sizeof(float)) {}

  Vec<float> load(const float* source) const {
    Vec<float> value{};
    std::memcpy(&value, source, bytes_);
    return value;
  }
  void store(float* target, Vec<float> value) const { std::memcpy(target, &value, bytes_); }

 private:
  std::size_t bytes_;
#endif
};

}  // namespace paddle_compat::simd::inline PADDLE_COMPAT_ISA_NAMESPACE
