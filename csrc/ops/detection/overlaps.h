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
  T pixel;
  // The gap beyond which two boxes share nothing. Paddle's CPU kernel has 0, and its GPU kernel
  // `pixel`, so that there a gap of under a pixel leaves them a sliver in common.
  T widest_gap;

  // The intersection over the union. It has no branch, so that the CPU's loop is vectorized.
  PADDLE_COMPAT_INLINE T overlap(Corners<T> a, Corners<T> b) const {
    const T shared =
        side(a.left, a.right, b.left, b.right) * side(a.top, a.bottom, b.top, b.bottom);
    return shared / (area(a) + area(b) - shared);
  }

  PADDLE_COMPAT_INLINE T side(T a_low, T a_high, T b_low, T b_high) const {
    const T length = (a_high < b_high ? a_high : b_high) - (a_low > b_low ? a_low : b_low);
    return (length >= -widest_gap ? length : -pixel) + pixel;
  }

  PADDLE_COMPAT_INLINE T area(Corners<T> box) const {
    return (box.right - box.left + pixel) * (box.bottom - box.top + pixel);
  }
};

// The threshold after one more box has stayed.
template <class T>
PADDLE_COMPAT_INLINE T next_threshold(T threshold, T eta) {
  return eta < 1 && threshold > 0.5 ? threshold * eta : threshold;
}

}  // namespace paddle_compat
