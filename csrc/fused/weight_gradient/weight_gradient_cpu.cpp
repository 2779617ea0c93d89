// See Note [The weight's gradient]. For each block of pixels, out_grad is packed once. Then one
// panel of x's columns at a time is packed into the first-level cache, and multiplied by all of it.

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "fused/simd_channels.h"
#include "fused/weight_gradient/weight_gradient.h"

namespace paddle_compat {
namespace {

using simd::unroll;
using std::int64_t;
using V = simd::Vec<float>;
constexpr int kLanes = simd::kLanes<float>;

// A tile of sums takes three quarters of the registers.
constexpr int kTileRows = elementwise::kCompiledIsa == elementwise::Isa::kAvx512 ? 8 : 4;
constexpr int kTileVectors = 3;
constexpr std::size_t kPanelBytes = 24 << 10;
constexpr int kBlockPixels = kPanelBytes / (kTileVectors * sizeof(V));

using simd::ceil_div;

// The layout of a matrix of sums.
struct Matrix {
  explicit Matrix(const WeightGradientShape& shape)
      : run_taps(shape.width.dilation == 1 ? shape.width.taps : 1),
        runs_across(shape.width.taps / run_taps),
        run_vectors(ceil_div(run_taps * shape.in_channels, kLanes)),
        vectors(shape.height.taps * runs_across * run_vectors),
        columns(vectors * kLanes),
        rows(ceil_div(shape.out_channels, kTileRows) * kTileRows) {}

  int64_t run_taps;
  int64_t runs_across;  // in one row of the filter
  int64_t run_vectors;
  int64_t vectors;
  int64_t columns;
  int64_t rows;
};

// Neighbouring pixels of one row of out_grad, and where the first one's window starts in x.
struct Stretch {
  int64_t pixels;
  int64_t top;
  int64_t left;       // in floats from the start of a row
  int64_t row_start;  // of row `top`, in floats from the start of x
};

// A block of pixels, with the packed operands.
class Block {
 public:
  Block(const WeightGradientShape& shape, const float* x, const float* out_grad)
      : shape_(shape),
        matrix_(shape),
        x_(x),
        out_grad_(out_grad),
        gradients_(std::make_unique_for_overwrite<Gradients[]>(  // NOLINT(*-avoid-c-arrays)
            matrix_.rows / kTileRows * kBlockPixels)) {}

  void move_to(int64_t first, int64_t count) {
    count_ = count;
    find_stretches(first);
    pack_gradients(out_grad_ + (first * shape_.out_channels));
  }

  // Computes kVectors vectors of columns in every row of `sums`.
  template <int kVectors>
  void multiply(int64_t first_vector, bool adds, float* sums) {
    pack_inputs<kVectors>(first_vector);
    for (int64_t row = 0; row < matrix_.rows; row += kTileRows) {
      tile<kVectors>(&gradients_[row / kTileRows * count_], adds,
                     sums + (row * matrix_.columns) + (first_vector * kLanes));
    }
  }

 private:
  using Gradients = std::array<float, kTileRows>;

  void find_stretches(int64_t first) {
    const auto& [channels, out_channels, height, width] = shape_;
    stretch_count_ = 0;
    for (int64_t pixel = first; pixel < first + count_;) {
      const int64_t row = pixel / width.out;
      const int64_t column = pixel % width.out;
      const int64_t top = (row % height.out * height.stride) - height.padding;
      const int64_t pixels = std::min(width.out - column, first + count_ - pixel);
      stretches_[stretch_count_++] = {
          .pixels = pixels,
          .top = top,
          .left = ((column * width.stride) - width.padding) * channels,
          .row_start = ((row / height.out * height.in) + top) * width.in * channels};
      pixel += pixels;
    }
  }

  void pack_gradients(const float* source) {
    const int64_t channels = shape_.out_channels;
    const int64_t count = count_;
    const int64_t whole = channels / kTileRows;
    constexpr int64_t kTogether = 8;  // pixels, so that reads and writes both use whole lines
    for (int64_t first = 0; first < count; first += kTogether) {
      const int64_t end = std::min(first + kTogether, count);
      for (int64_t tile = 0; tile < whole; ++tile) {
        Gradients* target = &gradients_[tile * count];
        for (int64_t pixel = first; pixel < end; ++pixel) {
          std::memcpy(target + pixel, source + (pixel * channels) + (tile * kTileRows),
                      sizeof(Gradients));
        }
      }
    }
    const int64_t rest = channels % kTileRows;
    for (int64_t pixel = 0; rest > 0 && pixel < count; ++pixel) {
      const float* last = source + ((pixel + 1) * channels) - rest;
      Gradients& target = gradients_[(whole * count) + pixel];
      unroll<kTileRows>([&](auto i) { target[i] = i < rest ? last[i] : 0; });
    }
  }

  // Where a vector of columns lies in a window.
  struct Place {
    int64_t down;    // in rows
    int64_t across;  // in floats
  };

  Place place_of(int64_t vector) const {
    const int64_t run = vector / matrix_.run_vectors;
    return {.down = run / matrix_.runs_across * shape_.height.dilation,
            .across = (run % matrix_.runs_across * shape_.width.dilation * shape_.in_channels) +
                      (vector % matrix_.run_vectors * kLanes)};
  }

  // The floats from `at` on of a row of `size`, with zeros for those outside it.
  static V load_at_edge(const float* row, int64_t at, int64_t size) {
    if (at >= 0 && at + kLanes <= size) {
      return simd::load(row + at);
    }
    V value{};
    for (int64_t i = std::max<int64_t>(at, 0); i < std::min(at + kLanes, size); ++i) {
      value[i - at] = row[i];
    }
    return value;
  }

  // Lanes past the end of a run get whatever follows in x's row. Their sums are never read.
  template <int kVectors>
  [[gnu::flatten]] void pack_inputs(int64_t first_vector) {
    std::array<Place, kVectors> places;
    unroll<kVectors>([&](auto i) { places[i] = place_of(first_vector + i); });
    const auto [leftmost, rightmost] = std::ranges::minmax(places, {}, &Place::across);
    const int64_t height = shape_.height.in;
    const int64_t step = shape_.width.stride * shape_.in_channels;
    const int64_t size = shape_.width.in * shape_.in_channels;
    V* target = panel_.data();
    for (const Stretch stretch : std::span(stretches_).first(stretch_count_)) {
      std::array<const float*, kVectors> rows;
      unroll<kVectors>([&](auto i) {
        const int64_t row = stretch.top + places[i].down;
        rows[i] =
            row >= 0 && row < height ? x_ + (stretch.row_start + (places[i].down * size)) : nullptr;
      });
      const int64_t end = stretch.left + (stretch.pixels * step);
      // The windows that start from `first` up to `last` lie inside the image.
      const int64_t first = -leftmost.across;
      const bool has_rows = rows.front() != nullptr && rows.back() != nullptr;
      const int64_t last =
          has_rows ? std::min(end - 1, size - kLanes - rightmost.across) : first - 1;
      for (int64_t at = stretch.left; at < end;) {
        if (at < first || at > last) {
          unroll<kVectors>([&](auto i) {
            target[i] =
                rows[i] != nullptr ? load_at_edge(rows[i], at + places[i].across, size) : V{};
          });
          at += step;
          target += kTileVectors;
          continue;
        }
        for (; at <= last; at += step, target += kTileVectors) {
          unroll<kVectors>(
              [&](auto i) { target[i] = simd::load(rows[i] + (at + places[i].across)); });
          // What the next panel starts with
          __builtin_prefetch(rows.back() + (at + places.back().across + (2 * kLanes)));
        }
      }
    }
  }

  template <int kVectors>
  [[gnu::noinline, gnu::flatten]] void tile(const Gradients* gradients, bool adds,
                                            float* target) const {
    const int64_t columns = matrix_.columns;
    std::array<std::array<V, kVectors>, kTileRows> sums;
    unroll<kTileRows>([&](auto row) {
      unroll<kVectors>([&](auto i) {
        sums[row][i] = V{};
        __builtin_prefetch(target + (row * columns) + (i * kLanes));
      });
    });
    const V* inputs = panel_.data();
    for (const Gradients* end = gradients + count_; gradients < end; ++gradients) {
      unroll<kTileRows>([&](auto row) {
        const V gradient = simd::splat((*gradients)[row]);
        unroll<kVectors>(
            [&](auto i) { sums[row][i] = simd::multiply_add(gradient, inputs[i], sums[row][i]); });
      });
      inputs += kTileVectors;
    }
    unroll<kTileRows>([&](auto row) {
      unroll<kVectors>([&](auto i) {
        float* total = target + (row * columns) + (i * kLanes);
        simd::store(total, adds ? simd::load(total) + sums[row][i] : sums[row][i]);
      });
    });
  }

  std::array<V, std::size_t{kBlockPixels} * kTileVectors> panel_;
  std::array<Stretch, kBlockPixels> stretches_;
  int64_t stretch_count_ = 0;
  int64_t count_ = 0;
  WeightGradientShape shape_;
  Matrix matrix_;
  const float* x_;
  const float* out_grad_;
  std::unique_ptr<Gradients[]> gradients_;  // NOLINT(*-avoid-c-arrays): [tile][pixel]
};

}  // namespace

template <elementwise::Isa kIsa>
int64_t WeightGradientKernels<kIsa>::size(const WeightGradientShape& shape) {
  const Matrix matrix(shape);
  return matrix.rows * matrix.columns;
}

template <elementwise::Isa kIsa>
void WeightGradientKernels<kIsa>::sum(const WeightGradientShape& shape, const float* x,
                                      const float* out_grad, IndexRange pixels, int64_t share,
                                      int64_t shares, float* sums) {
  const int64_t vectors = Matrix(shape).vectors;
  const int64_t panels = ceil_div(vectors, kTileVectors);
  const int64_t begin = panels * share / shares * kTileVectors;
  const int64_t end = std::min(panels * (share + 1) / shares * kTileVectors, vectors);
  if (begin >= end) {
    return;
  }
  Block block(shape, x, out_grad);
  const int64_t count = pixels.end - pixels.begin;
  const int64_t block_pixels = ceil_div(count, ceil_div(count, kBlockPixels));
  for (int64_t first = pixels.begin; first < pixels.end; first += block_pixels) {
    block.move_to(first, std::min(block_pixels, pixels.end - first));
    const bool adds = first > pixels.begin;
    for (int64_t vector = begin; vector < end; vector += kTileVectors) {
      if (end - vector == 1) {
        block.multiply<1>(vector, adds, sums);
      } else if (end - vector == 2) {
        block.multiply<2>(vector, adds, sums);
      } else {
        block.multiply<kTileVectors>(vector, adds, sums);
      }
    }
  }
}

template <elementwise::Isa kIsa>
void WeightGradientKernels<kIsa>::collect(const WeightGradientShape& shape, float* sums,
                                          int64_t count, IndexRange out_channels,
                                          float* weight_grad) {
  const Matrix matrix(shape);
  const int64_t channels = shape.in_channels;
  const int64_t taps = shape.height.taps * shape.width.taps;
  for (int64_t out = out_channels.begin; out < out_channels.end; ++out) {
    float* row = sums + (out * matrix.columns);
    for (int64_t n = 1; n < count; ++n) {
      const float* other = row + (n * matrix.rows * matrix.columns);
      for (int64_t i = 0; i < matrix.columns; i += kLanes) {
        simd::store(row + i, simd::load(row + i) + simd::load(other + i));
      }
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float* source = row + (tap / matrix.run_taps * matrix.run_vectors * kLanes) +
                            (tap % matrix.run_taps * channels);
      float* target = weight_grad + (out * channels * taps) + tap;
      for (int64_t channel = 0; channel < channels; ++channel) {
        target[channel * taps] = source[channel];
      }
    }
  }
}

template struct WeightGradientKernels<elementwise::kCompiledIsa>;

}  // namespace paddle_compat
