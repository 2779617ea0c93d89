// Winograd's F(2x2, 3x3), as in Lavin and Gray, "Fast Algorithms for Convolutional Neural
// Networks". It takes 16 products for 2x2 outputs, where the plain sum takes 36. Its only
// coefficients are 1 and 1/2, so it is as accurate. An infinite input can give NaN in place of inf.

#pragma once

#include "fused/dense/packing.h"

namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE {

// A method of dense_cpu.cpp, whose positions are squares of 2x2 of the result's pixels.
class Winograd {
 public:
  static constexpr int64_t kOutputsPerAxis = 2;
  static constexpr int64_t kPositionsAtOnce = kPixelMultiple;

  // With fewer channels or pixels, the transforms cost more than they save.
  static bool suits(const DenseConvolution& conv) {
    const auto is_plain = [](const WindowAxis& axis) {
      return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && axis.out >= 4;
    };
    return is_plain(conv.height) && is_plain(conv.width) && conv.groups == 1 &&
           conv.in_channels >= 16 && conv.out_channels >= 6 &&
           conv.out_row_step == conv.width.out * conv.out_channels;
  }

  // The input's rows are `row_step` floats apart.
  Winograd(const DenseConvolution& conv, int64_t row_step)
      : conv_(conv),
        row_step_(row_step),
        in_(conv.in_channels),
        // An odd number of cache lines, so that a square's points fall into different cache sets.
        point_step_((ceil_div(in_, kLine) | 1) * kLine),
        square_step_((kPoints * point_step_) + kLine) {}

  int64_t packed_per_vector() const { return in_ * kPoints * kLanes; }
  int64_t work_floats() const { return kPositionsAtOnce * (square_step_ + kProductStep); }

  // To [points, in, vectors, lanes].
  [[gnu::flatten]] Weights weights_of(const Panel& panel, float* packed, float* work) const {
    const int64_t width = panel.vectors * kLanes;
    const int64_t in = in_;
    const auto transform_filter = [&](int64_t k, int64_t v, const auto& load_tap) {
      transform<3, 4>([&](int i, int j) { return load_tap((i * 3) + j); },
                      [](const auto& g) { return of_filter(g); },
                      [&](int i, int j, V point) {
                        simd::store(packed + (((((i * 4) + j) * in) + k) * width) + (v * kLanes),
                                    point);
                      });
    };
    if (const int64_t row_step = conv_.matrix_step; row_step != 0) {
      const simd::FirstLanes lanes(static_cast<int>(std::min(kLanes, panel.channels)));
      for (int64_t k = 0; k < in; ++k) {
        for (int64_t v = 0; v < panel.vectors; ++v) {
          transform_filter(k, v, [&](int tap) {
            const int64_t place = (((tap * in) + k) * row_step) + panel.first_of(v);
            simd::prefetch(conv_.weight, place + (4 * row_step));
            return lanes.load(conv_.weight + place);
          });
        }
      }
      return Weights::packed(packed, panel.vectors);
    }
    for (int64_t v = 0; v < panel.vectors; ++v) {
      float* filter = work;
      for_each_column(conv_.weight, in * 9, panel, v, [&](V column) {
        simd::store(filter, column);
        filter += kLanes;
      });
      for (int64_t k = 0; k < in; ++k) {
        transform_filter(k, v,
                         [&](int tap) { return simd::load(work + (((k * 9) + tap) * kLanes)); });
      }
    }
    return Weights::packed(packed, panel.vectors);
  }

  void compute(const Panel* first, const Panel* end, const Position* positions, int64_t count,
               float* work) const {
    float* const products = work + (kPositionsAtOnce * square_step_);
    transform_inputs(positions, count, work);
    for (const Panel* panel = first; panel != end; ++panel) {
      visit_width(*panel, [&]<int kVectors>(auto lanes) {
        multiply<kVectors>(*panel, work, count, products);
        transform_products<kVectors>(*panel, lanes, products, positions, count);
      });
    }
  }

 private:
  static constexpr int64_t kPoints = 16;
  static constexpr int64_t kLine = simd::kLineFloats;
  static constexpr int64_t kProductStep = (kPoints * 4 * kLanes) + kLine;

  PADDLE_COMPAT_INLINE static std::array<V, 4> of_filter(const std::array<V, 3>& g) {
    const V ends = g[0] + g[2];
    return {g[0], (ends + g[1]) * 0.5F, (ends - g[1]) * 0.5F, g[2]};
  }

  PADDLE_COMPAT_INLINE static std::array<V, 4> of_input(const std::array<V, 4>& d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  }

  PADDLE_COMPAT_INLINE static std::array<V, 2> of_product(const std::array<V, 4>& m) {
    return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
  }

  // Applies a transform of kIn values to kOut along the rows, and then along the columns.
  template <int kIn, int kOut, class Load, class Transform, class Store>
  PADDLE_COMPAT_INLINE static void transform(const Load& load, const Transform& along_axis,
                                             const Store& store) {
    std::array<std::array<V, kOut>, kIn> rows;
    std::array<V, kIn> line;
    for_each<kIn>([&](int i) {
      for_each<kIn>([&](int j) { line[j] = load(i, j); });
      rows[i] = along_axis(line);
    });
    for_each<kOut>([&](int j) {
      for_each<kIn>([&](int i) { line[i] = rows[i][j]; });
      const std::array<V, kOut> column = along_axis(line);
      for_each<kOut>([&](int i) { store(i, j, column[i]); });
    });
  }

  // To [squares, points, in].
  [[gnu::noinline, gnu::flatten]] void transform_inputs(const Position* positions, int64_t count,
                                                        float* inputs) const {
    const int64_t in = in_;
    const int64_t row_step = row_step_;
    const int64_t point_step = point_step_;
    for (int64_t square = 0; square < count; ++square) {
      for (int64_t k = 0; k < in; k += kLanes) {
        const int64_t channel = std::min(k, in - kLanes);
        const float* const from = positions[square].in + channel;
        float* const to = inputs + (square * square_step_) + channel;
        transform<4, 4>(
            [&](int i, int j) { return simd::load(from + (i * row_step) + (j * in)); },
            [](const auto& d) { return of_input(d); },
            [&](int i, int j, V point) { simd::store(to + (((i * 4) + j) * point_step), point); });
      }
    }
  }

  // To [squares, points, vectors, lanes].
  template <int kVectors>
  [[gnu::noinline, gnu::flatten]] void multiply(const Panel& panel, const float* inputs,
                                                int64_t count, float* products) const {
    constexpr int kSquares = kTilePixels<kVectors>;
    constexpr int64_t kWidth = kVectors * kLanes;
    std::array<const float*, kPositionsAtOnce> squares{};
    for (int64_t square = 0; square < kPositionsAtOnce; ++square) {
      squares[square] = inputs + (std::min(square, count - 1) * square_step_);
    }
    const int64_t channels = in_;
    const int64_t point_step = point_step_;
    for (int64_t point = 0; point < kPoints; ++point) {
      const float* const packed = panel.weights.row + (point * channels * kWidth);
      for (int64_t first = 0; first < count; first += kSquares) {
        Tile<kSquares, kVectors> sums;
        std::array<const float*, kSquares> in{};
        for_each<kSquares>([&](int p) { in[p] = squares[first + p]; });
        for_each<kSquares, kVectors>([&](int p, int v) { sums[p][v] = V{}; });
        Weights rows = Weights::packed(packed, kVectors);
        accumulate<kSquares, kVectors>(sums, in, point * point_step,
                                       (point * point_step) + channels, rows);
        float* const to = products + (first * kProductStep) + (point * kWidth);
        for_each<kSquares, kVectors>(
            [&](int p, int v) { simd::store(to + (p * kProductStep) + (v * kLanes), sums[p][v]); });
      }
    }
  }

  template <int kVectors, class Lanes>
  [[gnu::noinline, gnu::flatten]] void transform_products(const Panel& panel, Lanes lanes,
                                                          const float* products,
                                                          const Position* positions,
                                                          int64_t count) const {
    const ConvolutionEpilogue terms = conv_.epilogue;
    float* const out = conv_.out;
    const auto bias = load_bias<kVectors>(terms.bias, panel, lanes);
    std::array<int64_t, kVectors> channels{};
    for_each<kVectors>([&](int v) { channels[v] = panel.first_of(v); });
    for (int64_t square = 0; square < count; ++square) {
      // Last pixel first. One beyond the image takes a neighbour's place, and is then overwritten.
      const Position& at = positions[square];
      const int64_t right = at.has_right ? conv_.out_channels : 0;
      const int64_t below = at.has_below ? conv_.out_row_step : 0;
      const std::array places{at.out + below + right, at.out + below, at.out + right, at.out};
      Tile<4, kVectors> pixels;
      for_each<kVectors>([&](int v) {
        const float* const from = products + (square * kProductStep) + (v * kLanes);
        transform<4, 2>(
            [&](int i, int j) { return simd::load(from + (((i * 4) + j) * kLanes * kVectors)); },
            [](const auto& m) { return of_product(m); },
            [&](int i, int j, V sum) { pixels[3 - (i * 2) - j][v] = sum + bias[v]; });
      });
      finish<4, kVectors>(pixels, terms, lanes, out,
                          [&](int p, int v) { return places[p] + channels[v]; });
    }
  }

  const DenseConvolution& conv_;
  int64_t row_step_;
  int64_t in_;
  int64_t point_step_;
  int64_t square_step_;
};

}  // namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE
