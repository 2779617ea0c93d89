// Which boxes suppress each other in `nms` and among proposals, for the CPU and for CUDA.

#pragma once

#include <cstdint>

#include "core/macros.h"

namespace paddle_compat {

template <class T>
struct Corners {
  T left;
  T top;
  T right;
  T bottom;

  PADDLE_COMPAT_INLINE static Corners at(const T* boxes, int64_t index) {
    const T* box = boxes + (4 * index);
    return {box[0], box[1], box[2], box[3]};
  }
};

template <class T>
struct OverlapRule {
  T threshold;
  T pixel;
  // The gap beyond which two boxes share nothing. Paddle's CPU kernel has 0, and its GPU kernel
  // `pixel`, so that there a gap of under a pixel leaves them a sliver in common.
  T widest_gap;

  // It has no branch, so that the CPU's loop is vectorized.
  PADDLE_COMPAT_INLINE bool suppresses(Corners<T> a, Corners<T> b) const {
    const T shared =
        side(a.left, a.right, b.left, b.right) * side(a.top, a.bottom, b.top, b.bottom);
    return shared / (area(a) + area(b) - shared) > threshold;
  }

  PADDLE_COMPAT_INLINE T side(T a_low, T a_high, T b_low, T b_high) const {
    const T length = (a_high < b_high ? a_high : b_high) - (a_low > b_low ? a_low : b_low);
    return (length >= -widest_gap ? length : -pixel) + pixel;
  }

  PADDLE_COMPAT_INLINE T area(Corners<T> box) const {
    return (box.right - box.left + pixel) * (box.bottom - box.top + pixel);
  }
};

inline constexpr int64_t kBitsInAWord = 64;

// Fills one word of a square table, in which each box's row has a bit set for each later box that
// it would suppress.
template <class T>
struct OverlapBits {
  OverlapRule<T> rule;
  const T* boxes;
  int64_t count;
  int64_t words_in_a_row;
  int64_t* table;

  PADDLE_COMPAT_INLINE void operator()(int64_t index) const {
    // Neighbouring threads take different rows, and so read the same later box together.
    const int64_t row = index % count;
    const int64_t word = index / count;
    const Corners<T> box = Corners<T>::at(boxes, row);
    uint64_t bits = 0;
    for (int64_t bit = 0; bit < kBitsInAWord; ++bit) {
      const int64_t other = (word * kBitsInAWord) + bit;
      if (row < other && other < count && rule.suppresses(box, Corners<T>::at(boxes, other))) {
        bits |= uint64_t{1} << bit;
      }
    }
    table[(row * words_in_a_row) + word] = static_cast<int64_t>(bits);
  }
};

}  // namespace paddle_compat
