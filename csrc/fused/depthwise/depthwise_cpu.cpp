// See Note [Depthwise convolution]. All three kernels walk a row in tiles of a few pixels by one
// vector of channels. A tile stays in registers, and each input that it needs is loaded once for
// each row of the filter.

#include <algorithm>
#include <array>
#include <numeric>

#include "fused/dense/tiles.h"

namespace paddle_compat {
namespace {

using simd::unroll;
using std::int64_t;
using V = simd::Vec<float>;
constexpr int kLanes = simd::kLanes<float>;
constexpr int kTile = 8;  // enough independent sums to keep two multipliers busy
// A row is walked once for each block of channels, so that its weights stay in the L1 cache.
constexpr int64_t kBlockChannels = 128;

using simd::ceil_div;

// Where one row of outputs finds its operands. All but `rows` and `width` count floats.
struct Row {
  int64_t channels;
  DepthwiseAxis width;
  int64_t rows;  // of the filter, without those that fall outside the image
  int64_t in_start;
  int64_t in_row_step;
  int64_t weight_start;
  int64_t weight_row_step;
  int64_t weight_tap_step;
  int64_t out_start;
  int64_t out_pixel_step;
};

// The inputs that a tile's outputs take from one row. With kTaps == 1 it fits any filter, one tap
// at a time. Only a window with kAtEdge may hang over the row's ends.
template <int kTapCount, int kStride, bool kAtEdge>
struct Window {
  static constexpr int kTaps = kTapCount;
  static constexpr int kColumns = ((kTile - 1) * kStride) + kTaps;

  PADDLE_COMPAT_INLINE Window(const Row& row, int64_t pixel)
      : row(row),
        first_column((pixel * row.width.stride) - row.width.padding),
        pixels(row.width.out - pixel),
        out_start(row.out_start + (pixel * row.out_pixel_step)) {}

  // Calls body(pixel, offset) for each of the tile's outputs.
  template <class Body>
  PADDLE_COMPAT_INLINE void for_each_output(const Body& body) const {
    int64_t offset = out_start;
    unroll<kTile>([&](auto pixel) {
      if (has_output(pixel)) {
        body(pixel, offset);
      }
      offset += row.out_pixel_step;
    });
  }

  PADDLE_COMPAT_INLINE bool has_output(int pixel) const { return !kAtEdge || pixel < pixels; }

  // Asks for the next tile's new inputs in the last row, which no earlier row of outputs has read.
  // The vectors that share a cache line each ask for some of the columns.
  PADDLE_COMPAT_INLINE void prefetch_next(const float* in, int64_t channel) const {
    constexpr int kAsked = (kColumns - kTaps + 1) * kLanes / simd::kLineFloats;
    const int64_t start = row.in_start + ((row.rows - 1) * row.in_row_step) + channel;
    const int64_t first = first_column + kColumns + (channel % simd::kLineFloats / kLanes * kAsked);
    unroll<kAtEdge ? 0 : kAsked>(
        [&](auto i) { simd::prefetch(in, start + ((first + i) * row.channels)); });
  }

  // Calls body(in_offset, column, weight_offset) for each run of kTaps taps in the filter.
  template <class Body>
  PADDLE_COMPAT_INLINE void for_each_run(const Body& body) const {
    const int64_t runs = kTaps == 1 ? row.width.taps : 1;
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t column = first_column + (run * row.width.dilation);
      int64_t in = row.in_start + (column * row.channels);
      int64_t weight = row.weight_start + (run * row.weight_tap_step);
      for (int64_t i = 0; i < row.rows; ++i) {
        body(in, column, weight);
        in += row.in_row_step;
        weight += row.weight_row_step;
      }
    }
  }

  // Calls body(pixel, tap, input) for each product of a run.
  template <class Lanes, class Body>
  PADDLE_COMPAT_INLINE void for_each_product(const Lanes& lanes, const float* in, int64_t offset,
                                             int64_t column, const Body& body) const {
    const int64_t spacing = kTaps == 1 ? row.width.stride : 1;
    const int64_t step = spacing * row.channels;
    const auto columns = static_cast<std::uint64_t>(row.width.in);
    unroll<kColumns>([&](auto i) {
      if (!kAtEdge || static_cast<std::uint64_t>(column + (i * spacing)) < columns) {
        const V input = lanes.load(in + offset);
        unroll<kTaps>([&](auto tap) {
          constexpr int kStart = decltype(i)::value - decltype(tap)::value;
          if constexpr (kStart >= 0 && kStart % kStride == 0 && kStart / kStride < kTile) {
            body(kStart / kStride, tap, input);
          }
        });
      }
      offset += step;
    });
  }

  Row row;
  int64_t first_column;
  int64_t pixels;  // from the tile's first to the row's end
  int64_t out_start;
};

struct Convolve {
  const float* in;
  const float* weight;
  const float* bias;
  float* out;

  template <class W, class Lanes>
  PADDLE_COMPAT_INLINE void tile(const W& window, const Lanes& lanes, int64_t channel) const {
    std::array<V, kTile> sums;
    const V start = bias != nullptr ? lanes.load(bias + channel) : V{};
    unroll<kTile>([&](auto pixel) { sums[pixel] = start; });
    window.prefetch_next(in, channel);
    window.for_each_run([&](int64_t in_offset, int64_t column, int64_t weight_offset) {
      std::array<V, W::kTaps> taps;
      unroll<W::kTaps>([&](auto tap) {
        taps[tap] =
            lanes.load(weight + (weight_offset + channel + (tap * window.row.weight_tap_step)));
      });
      window.for_each_product(lanes, in, in_offset + channel, column,
                              [&](int pixel, int tap, V input) {
                                sums[pixel] = simd::multiply_add(input, taps[tap], sums[pixel]);
                              });
    });
    window.for_each_output(
        [&](int pixel, int64_t offset) { lanes.store(out + offset + channel, sums[pixel]); });
  }
};

struct AddWeightGradient {
  const float* in;
  const float* out_grad;
  float* weight_grad;

  template <class W, class Lanes>
  PADDLE_COMPAT_INLINE void tile(const W& window, const Lanes& lanes, int64_t channel) const {
    std::array<V, kTile> gradients{};
    window.for_each_output([&](int pixel, int64_t offset) {
      gradients[pixel] = lanes.load(out_grad + offset + channel);
    });
    window.for_each_run([&](int64_t in_offset, int64_t column, int64_t weight_offset) {
      std::array<V, W::kTaps> sums{};
      window.for_each_product(
          lanes, in, in_offset + channel, column, [&](int pixel, int tap, V input) {
            // Past the row's end a gradient of 0 would make NaN of an inf.
            if (window.has_output(pixel)) {
              sums[tap] = simd::multiply_add(input, gradients[pixel], sums[tap]);
            }
          });
      unroll<W::kTaps>([&](auto tap) {
        float* total = weight_grad + (weight_offset + channel + (tap * window.row.weight_tap_step));
        lanes.store(total, lanes.load(total) + sums[tap]);
      });
    });
  }
};

// The operation comes by value, so that its pointers need not be read again after each store.
template <class W, class Lanes, class Operation>
[[gnu::noinline, gnu::flatten]] void run_tiles(Operation operation, const Row& row, int64_t pixel,
                                               Lanes lanes, int64_t begin, int64_t end) {
  const W window(row, pixel);
  for (int64_t channel = begin; channel < end; channel += kLanes) {
    operation.tile(window, lanes, channel);
  }
}

template <int kTaps, int kStride, class Operation>
void run_row_with(const Operation& operation, const Row& row) {
  using Inside = Window<kTaps, kStride, false>;
  using AtEdge = Window<kTaps, kStride, true>;
  const DepthwiseAxis& width = row.width;
  const int64_t whole = row.channels / kLanes * kLanes;
  const int64_t reach = ((kTile - 1) * width.stride) + ((width.taps - 1) * width.dilation);
  for (int64_t begin = 0; begin < row.channels; begin += kBlockChannels) {
    const int64_t end = std::min(begin + kBlockChannels, whole);
    const bool has_rest = whole < std::min(begin + kBlockChannels, row.channels);
    for (int64_t pixel = 0; pixel < width.out; pixel += kTile) {
      const int64_t column = (pixel * width.stride) - width.padding;
      if (column >= 0 && column + reach < width.in && pixel + kTile <= width.out) {
        run_tiles<Inside>(operation, row, pixel, simd::AllLanes{}, begin, end);
      } else {
        run_tiles<AtEdge>(operation, row, pixel, simd::AllLanes{}, begin, end);
      }
      if (has_rest) {
        const simd::FirstLanes rest(static_cast<int>(row.channels - whole));
        run_tiles<AtEdge>(operation, row, pixel, rest, whole, row.channels);
      }
    }
  }
}

template <class Operation>
void run_row(const Operation& operation, const Row& row) {
  const auto is = [&](int64_t taps, int64_t stride) {
    return row.width.taps == taps && row.width.stride == stride && row.width.dilation == 1;
  };
  if (is(3, 1)) {
    run_row_with<3, 1>(operation, row);
  } else if (is(3, 2)) {
    run_row_with<3, 2>(operation, row);
  } else if (is(5, 1)) {
    run_row_with<5, 1>(operation, row);
  } else if (is(5, 2)) {
    run_row_with<5, 2>(operation, row);
  } else if (is(7, 1)) {
    run_row_with<7, 1>(operation, row);
  } else {
    run_row_with<1, 1>(operation, row);
  }
}

// The operands of out's row `index`.
Row out_row(const DepthwiseShape& shape, int64_t index) {
  const auto& [channels, height, width] = shape;
  const int64_t top = (index % height.out * height.stride) - height.padding;
  const int64_t first = top < 0 ? ceil_div(-top, height.dilation) : 0;
  const int64_t end = std::min(height.taps, ceil_div(height.in - top, height.dilation));
  const int64_t in_row = (index / height.out * height.in) + top + (first * height.dilation);
  return {.channels = channels,
          .width = width,
          .rows = end - first,
          .in_start = in_row * width.in * channels,
          .in_row_step = height.dilation * width.in * channels,
          .weight_start = first * width.taps * channels,
          .weight_row_step = width.taps * channels,
          .weight_tap_step = channels,
          .out_start = index * width.out * channels,
          .out_pixel_step = channels};
}

// The taps that read one input, last first, and the outputs that they read it for. Both are evenly
// spaced, so x's gradient is a convolution too. The outputs may lie outside the image.
struct Readers {
  Readers(const DepthwiseAxis& axis, int64_t input)
      : tap_step(axis.stride / std::gcd(axis.stride, axis.dilation)),
        out_step(axis.dilation * tap_step / axis.stride),
        last_tap(axis.taps - 1) {
    const auto start = [&] { return input + axis.padding - (last_tap * axis.dilation); };
    while (last_tap >= 0 && start() % axis.stride != 0) {
      --last_tap;
    }
    count = last_tap < 0 ? 0 : (last_tap / tap_step) + 1;
    first_out = start() / axis.stride;
  }

  // Leaves out the outputs that are not from 0 up to `size`.
  void keep_inside(int64_t size) {
    const int64_t skipped = first_out < 0 ? ceil_div(-first_out, out_step) : 0;
    count = std::min(count, ceil_div(size - first_out, out_step)) - skipped;
    first_out += skipped * out_step;
    last_tap -= skipped * tap_step;
  }

  int64_t tap_step;
  int64_t out_step;
  int64_t last_tap;
  int64_t count;
  int64_t first_out;
};

}  // namespace

template <elementwise::Isa kIsa>
void DepthwiseKernels<kIsa>::forward(const DepthwiseShape& shape, const float* x,
                                     const float* weight, const DepthwiseEpilogue& epilogue,
                                     float* out, int64_t begin, int64_t end) {
  const bool is_plain = epilogue.addend == nullptr && epilogue.residual == nullptr &&
                        epilogue.activation == Activation::kNone && epilogue.out_scale == 1 &&
                        epilogue.out_shift == 0;
  for (int64_t index = begin; index < end; ++index) {
    const Row row = out_row(shape, index);
    run_row(Convolve{.in = x, .weight = weight, .bias = epilogue.bias, .out = out}, row);
    if (!is_plain) {  // while the row is in the cache
      dense::finish_run(out, epilogue, out, row.out_start,
                        row.out_start + (shape.width.out * shape.channels));
    }
  }
}

template <elementwise::Isa kIsa>
void DepthwiseKernels<kIsa>::x_gradient(const DepthwiseShape& shape, const float* out_grad,
                                        const float* weight, float* x_grad, int64_t begin,
                                        int64_t end) {
  const auto& [channels, height, width] = shape;
  for (int64_t index = begin; index < end; ++index) {
    Readers down(height, index % height.in);
    down.keep_inside(height.out);
    const int64_t first_row = (index / height.in * height.out) + down.first_out;
    // Pixels that are a stride apart are read by the same taps.
    for (int64_t pixel = 0; pixel < std::min(width.stride, width.in); ++pixel) {
      const Readers across(width, pixel);
      run_row(Convolve{.in = out_grad, .weight = weight, .bias = nullptr, .out = x_grad},
              {.channels = channels,
               .width = {.in = width.out,
                         .out = ceil_div(width.in - pixel, width.stride),
                         .taps = across.count,
                         .dilation = across.out_step,
                         .padding = -across.first_out},
               .rows = down.count,
               .in_start = first_row * width.out * channels,
               .in_row_step = down.out_step * width.out * channels,
               .weight_start = ((down.last_tap * width.taps) + across.last_tap) * channels,
               .weight_row_step = -down.tap_step * width.taps * channels,
               .weight_tap_step = -across.tap_step * channels,
               .out_start = ((index * width.in) + pixel) * channels,
               .out_pixel_step = width.stride * channels});
    }
  }
}

template <elementwise::Isa kIsa>
void DepthwiseKernels<kIsa>::weight_gradient(const DepthwiseShape& shape, const float* x,
                                             const float* out_grad, float* weight_grad,
                                             int64_t begin, int64_t end) {
  for (int64_t index = begin; index < end; ++index) {
    run_row(AddWeightGradient{.in = x, .out_grad = out_grad, .weight_grad = weight_grad},
            out_row(shape, index));
  }
}

template struct DepthwiseKernels<elementwise::kCompiledIsa>;

}  // namespace paddle_compat
