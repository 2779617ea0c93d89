// The parts of a convolution that stay in registers. See Note [Dense convolution].

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "fused/dense/dense.h"
#include "fused/simd_channels.h"

namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE {

using std::int64_t;
using V = simd::Vec<float>;
inline constexpr int64_t kLanes = simd::kLanes<float>;
inline constexpr bool kHas32Registers = elementwise::kCompiledIsa == elementwise::Isa::kAvx512;

using simd::ceil_div;

inline int64_t round_up(int64_t a, int64_t b) {
  return ceil_div(a, b) * b;
}

// A panel's weights, with one row for each term of the sum. All distances count floats.
struct Weights {
  const float* row;
  int64_t row_step;
  int64_t last_vector;  // from the row's start; the others follow each other

  static Weights packed(const float* first_row, int64_t vectors) {
    return {.row = first_row, .row_step = vectors * kLanes, .last_vector = (vectors - 1) * kLanes};
  }
};

// Some of one group's output channels. A last vector that would not be full starts earlier
// instead, and computes some channels again. So only a group of less than one vector needs a mask.
struct Panel {
  int64_t first_in;  // the group's first input channel
  int64_t first_out;
  int64_t channels;
  int64_t vectors;
  Weights weights{};

  int64_t first_of(int64_t vector) const {
    return first_out + std::max<int64_t>(0, std::min(vector * kLanes, channels - kLanes));
  }
};

// As many as the registers allow, and a divisor of kPixelMultiple.
template <int kVectors>
inline constexpr int kTilePixels = std::min(8, (kHas32Registers ? 24 : 12) / kVectors);
inline constexpr int64_t kPixelMultiple = 24;

template <int kPixels, int kVectors>
using Tile = std::array<std::array<V, kVectors>, kPixels>;

// Calls body<kVectors>(lanes) for the panel's width.
template <class Body>
void visit_width(const Panel& panel, const Body& body) {
  if (panel.channels < kLanes) {
    body.template operator()<1>(simd::FirstLanes(static_cast<int>(panel.channels)));
  } else if (panel.vectors == 1) {
    body.template operator()<1>(simd::AllLanes{});
  } else if (panel.vectors == 2) {
    body.template operator()<2>(simd::AllLanes{});
  } else if (panel.vectors == 3) {
    body.template operator()<3>(simd::AllLanes{});
  } else if constexpr (kHas32Registers) {
    body.template operator()<4>(simd::AllLanes{});
  }
}

// Calls body(i) for each i below kCount, unrolled, so that arrays can live in registers.
template <int kCount, class Body>
PADDLE_COMPAT_INLINE void for_each(const Body& body) {
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) {
    body(i);
  }
}

// Calls body(pixel, vector) for each of a tile's elements.
template <int kPixels, int kVectors, class Body>
PADDLE_COMPAT_INLINE void for_each(const Body& body) {
  for_each<kPixels * kVectors>([&](int i) { body(i / kVectors, i % kVectors); });
}

// Adds each pixel's floats from `begin` up to `end`, times the weights. It moves on to the next
// rows of those.
template <int kPixels, int kVectors>
PADDLE_COMPAT_INLINE void accumulate(Tile<kPixels, kVectors>& sums,
                                     const std::array<const float*, kPixels>& in, int64_t begin,
                                     int64_t end, Weights& rows) {
  int64_t k = begin;
  do {
    std::array<V, kVectors> weights;
    for_each<kVectors>([&](int v) {
      weights[v] = simd::load(rows.row + (v + 1 < kVectors ? v * kLanes : rows.last_vector));
    });
    for_each<kPixels, kVectors>([&](int p, int v) {
      sums[p][v] = simd::multiply_add(simd::splat(in[p][k]), weights[v], sums[p][v]);
    });
    rows.row += rows.row_step;
  } while (++k != end);
}

// Applies the epilogue after the bias, and stores the tile in order. `place(pixel, vector)` is
// where a vector lies in `out`.
template <int kPixels, int kVectors, class Lanes, class Place>
PADDLE_COMPAT_INLINE void finish(Tile<kPixels, kVectors>& tile, const ConvolutionEpilogue& terms,
                                 const Lanes& lanes, float* out, const Place& place) {
  const auto add = [&](const float* image) {
    if (image != nullptr) {
      for_each<kPixels, kVectors>(
          [&](int p, int v) { tile[p][v] += lanes.load(image + place(p, v)); });
    }
  };
  // Each activation gets a branch of its own, or the choice would be made for every vector.
  const auto apply = [&](Activation activation) {
    if (terms.activation == activation) {
      for_each<kPixels, kVectors>(
          [&](int p, int v) { tile[p][v] = activate(tile[p][v], activation); });
    }
  };
  add(terms.addend);
  if (terms.activation == Activation::kHardSwish) {
    const simd::ScaledHardSwish hardswish(terms.out_scale, terms.out_shift);
    for_each<kPixels, kVectors>([&](int p, int v) { tile[p][v] = hardswish(tile[p][v]); });
  } else {
    apply(Activation::kRelu);
    apply(Activation::kRelu6);
    apply(Activation::kSigmoid);
    apply(Activation::kSwish);
    if (terms.out_scale != 1 || terms.out_shift != 0) {
      const V scale = simd::splat(terms.out_scale);
      const V shift = simd::splat(terms.out_shift);
      for_each<kPixels, kVectors>(
          [&](int p, int v) { tile[p][v] = simd::multiply_add(tile[p][v], scale, shift); });
    }
  }
  add(terms.residual);
  for_each<kPixels, kVectors>([&](int p, int v) { lanes.store(out + place(p, v), tile[p][v]); });
}

// The same from `begin` up to `end` in the floats of x, which may be `out`.
[[gnu::flatten]] inline void finish_run(const float* x, ConvolutionEpilogue terms, float* out,
                                        int64_t begin, int64_t end) {
  constexpr int kAtOnce = 4;
  const auto step = [&]<int kVectors>(auto lanes) {
    const auto place = [&](int /*pixel*/, int v) { return begin + (v * kLanes); };
    Tile<1, kVectors> tile;
    for_each<kVectors>([&](int v) { tile[0][v] = lanes.load(x + place(0, v)); });
    finish<1, kVectors>(tile, terms, lanes, out, place);
    begin += kVectors * kLanes;
  };
  while (begin + (kAtOnce * kLanes) <= end) {
    step.operator()<kAtOnce>(simd::AllLanes{});
  }
  while (begin < end) {
    step.operator()<1>(simd::FirstLanes(static_cast<int>(std::min(kLanes, end - begin))));
  }
}

template <int kVectors, class Lanes>
PADDLE_COMPAT_INLINE std::array<V, kVectors> load_bias(const float* bias, const Panel& panel,
                                                       const Lanes& lanes) {
  std::array<V, kVectors> vectors{};
  if (bias != nullptr) {
    for_each<kVectors>([&](int v) { vectors[v] = lanes.load(bias + panel.first_of(v)); });
  }
  return vectors;
}

// One position of the window: where its first input is, and where its result goes in `out`.
struct Position {
  const float* in;
  int64_t out;
  // For a position of 2x2 outputs: whether its second column and row are inside the image.
  bool has_right;
  bool has_below;
};

}  // namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE
