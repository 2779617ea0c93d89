// Brings a panel's weights into the order in which a tile reads them.

#pragma once

#include <utility>

#include "fused/dense/tiles.h"

namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE {

template <class Half, int... kLane>
PADDLE_COMPAT_INLINE auto join(Half low, Half high, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(low, high, kLane...);
}

// Four floats from each of rows[0], rows[4] and so on.
template <int kCount = kLanes>
PADDLE_COMPAT_INLINE simd::Vec<float, kCount> load_quads(const float* const* rows, int64_t column) {
  if constexpr (kCount == 4) {
    return simd::read<simd::Vec<float, 4>>(rows[0] + column);
  } else {
    constexpr int kHalf = kCount / 2;
    return join(load_quads<kHalf>(rows, column), load_quads<kHalf>(rows + kHalf, column),
                std::make_integer_sequence<int, kCount>{});
  }
}

// Shuffles each four lanes alike. A choice from 0 to 3 is a's lane, and one from 4 to 7 is b's.
template <int... kChoice>
PADDLE_COMPAT_INLINE V shuffle_quads(V a, V b) {
  constexpr std::array kLane{(kChoice < 4 ? kChoice : kChoice - 4 + kLanes)...};
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return __builtin_shufflevector(a, b, (kLane[kIndex % 4] + (kIndex / 4 * 4))...);
  }(std::make_integer_sequence<int, kLanes>{});
}

// Calls take(vector) with each column of the weight's rows for one vector of output channels.
template <class Take>
PADDLE_COMPAT_INLINE void for_each_column(const float* weight, int64_t columns, const Panel& panel,
                                          int64_t vector, const Take& take) {
  std::array<const float*, kLanes> rows{};
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    rows[lane] = weight + ((panel.first_of(vector) + std::min(lane, panel.channels - 1)) * columns);
  }
  int64_t column = 0;
  for (; column + 4 <= columns; column += 4) {
    for_each<4 * kLanes / simd::kLineFloats>([&](int line) {  // the next vector's rows, in order
      simd::prefetch(rows[0], ((columns + column) * kLanes) + (int64_t{line} * simd::kLineFloats));
    });
    std::array<V, 4> quads;
    for_each<4>([&](int i) { quads[i] = load_quads(rows.data() + i, column); });
    const V low01 = shuffle_quads<0, 4, 1, 5>(quads[0], quads[1]);
    const V low23 = shuffle_quads<0, 4, 1, 5>(quads[2], quads[3]);
    const V high01 = shuffle_quads<2, 6, 3, 7>(quads[0], quads[1]);
    const V high23 = shuffle_quads<2, 6, 3, 7>(quads[2], quads[3]);
    take(shuffle_quads<0, 1, 4, 5>(low01, low23));
    take(shuffle_quads<2, 3, 6, 7>(low01, low23));
    take(shuffle_quads<0, 1, 4, 5>(high01, high23));
    take(shuffle_quads<2, 3, 6, 7>(high01, high23));
  }
  for (; column < columns; ++column) {
    V value{};
    for_each<kLanes>([&](int lane) { value[lane] = rows[lane][column]; });
    take(value);
  }
}

// From [out, in, taps] to [taps, in, vectors, lanes].
[[gnu::flatten]] inline void pack_filters(const float* weight, int64_t in, int64_t taps,
                                          const Panel& panel, float* packed) {
  const int64_t width = panel.vectors * kLanes;
  for (int64_t v = 0; v < panel.vectors; ++v) {
    float* channel = packed + (v * kLanes);
    int64_t tap = 0;
    for_each_column(weight, in * taps, panel, v, [&](V column) {
      simd::store(channel + (tap * in * width), column);
      if (++tap == taps) {
        tap = 0;
        channel += width;
      }
    });
  }
}

// From [in, out] to [in, vectors, lanes].
inline void pack_matrix(const float* weight, int64_t in, int64_t row_step, Panel panel,
                        float* packed) {
  visit_width(panel, [&]<int kVectors>(auto lanes) {
    for (int64_t k = 0; k < in; ++k) {
      for_each<kVectors>([&](int v) {
        simd::prefetch(weight, (k * row_step) + panel.first_out + ((kVectors + v) * kLanes));
        simd::store(packed + (((k * kVectors) + v) * kLanes),
                    lanes.load(weight + (k * row_step) + panel.first_of(v)));
      });
    }
  });
}

}  // namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE
