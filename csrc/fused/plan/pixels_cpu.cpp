#include "fused/dense/tiles.h"
#include "fused/plan/pixels.h"

namespace paddle_compat::plan {
namespace {

using dense::kLanes;
using dense::V;
using std::int64_t;

// Calls body(lanes, i) for the vector at each i.
template <class Body>
PADDLE_COMPAT_INLINE void for_each_vector(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes <= end; begin += kLanes) {
    body(simd::AllLanes{}, begin);
  }
  if (begin < end) {
    body(simd::FirstLanes(static_cast<int>(end - begin)), begin);
  }
}

[[gnu::flatten]] void open_gate(const float* logits, const Gate& gate, float* factors,
                                int64_t channels) {
  for_each_vector(0, channels, [&](auto lanes, int64_t c) {
    const V logit =
        lanes.load(logits + c) + (gate.bias == nullptr ? V{} : lanes.load(gate.bias + c));
    const V factor =
        gate.is_hard ? HardSigmoid::value(logit, simd::splat(gate.slope), simd::splat(gate.offset))
                     : logistic(logit);
    lanes.store(factors + c, gate.adds_x ? factor + 1 : factor);
  });
}

[[gnu::flatten]] void copy(Pixels from, const float* factors, PixelRoom to, int64_t pixels,
                           int64_t channels) {
  if (factors == nullptr && from.step == channels && to.step == channels) {
    std::copy_n(from.data, pixels * channels, to.data);
    return;
  }
  for (int64_t i = 0; i < pixels; ++i) {
    for_each_vector(0, channels, [&](auto lanes, int64_t c) {
      const V value = lanes.load(from.data + c);
      lanes.store(to.data + c, factors == nullptr ? value : value * lanes.load(factors + c));
    });
    from.data += from.step;
    to.data += to.step;
  }
}

// With a fixed number of channels, the compiler makes shuffles of the loop.
void interleave_colours(const float* __restrict from, int64_t channel_step, float* __restrict to,
                        int64_t pixels) {
  for (int64_t i = 0; i < pixels; ++i) {
    for (int64_t c = 0; c < 3; ++c) {
      to[(3 * i) + c] = from[(c * channel_step) + i];
    }
  }
}

void interleave(Pixels from, int64_t channel_step, PixelRoom to, int64_t pixels, int64_t channels) {
  if (channels == 3 && from.step == 1 && to.step == 3) {
    interleave_colours(from.data, channel_step, to.data, pixels);
    return;
  }
  constexpr int64_t kAtOnce = 16;  // a cache line of each channel
  for (int64_t first = 0; first < pixels; first += kAtOnce) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t i = first; i < std::min(first + kAtOnce, pixels); ++i) {
        to.data[(i * to.step) + c] = from.data[(c * channel_step) + (i * from.step)];
      }
    }
  }
}

void finish(const float* x, const ConvolutionEpilogue& terms, float* out, int64_t floats) {
  dense::finish_run(x, terms, out, 0, floats);
}

[[gnu::flatten]] void softmax(float* logits, int64_t count) {
  const int64_t whole = count / kLanes * kLanes;
  V largest = simd::splat(logits[0]);
  for (int64_t i = 0; i < whole; i += kLanes) {
    const V next = simd::load(logits + i);
    largest = next > largest ? next : largest;
  }
  float top = *std::max_element(logits + std::min(whole, count - 1), logits + count);
  dense::for_each<kLanes>([&](int lane) { top = std::max(top, largest[lane]); });

  constexpr float kUnderflows = -87;  // `exponential` itself never gives 0
  simd::Vec<double> sums{};           // a float32 sum would lose small terms beside the largest
  for_each_vector(0, count, [&](auto lanes, int64_t i) {
    const V difference = lanes.load(logits + i) - top;
    lanes.store(logits + i, difference < kUnderflows ? V{} : exponential(difference));
    const auto [first, second] = simd::widen(lanes.load(logits + i));  // with zeros beyond the end
    sums += first + second;
  });
  double total = 0;
  dense::for_each<kLanes / 2>([&](int lane) { total += sums[lane]; });
  const auto factor = static_cast<float>(1 / total);
  for_each_vector(0, count, [&](auto lanes, int64_t i) {
    lanes.store(logits + i, lanes.load(logits + i) * factor);
  });
}

[[gnu::flatten]] void add_up(Pixels from, float* sums, int64_t pixels, int64_t channels) {
  constexpr int kAtOnce = 8;
  const auto step = [&]<int kPixels>() {
    for_each_vector(0, channels, [&](auto lanes, int64_t c) {
      V sum = lanes.load(from.data + c);
      dense::for_each<kPixels - 1>(
          [&](int i) { sum += lanes.load(from.data + ((i + 1) * from.step) + c); });
      lanes.store(sums + c, lanes.load(sums + c) + sum);
    });
    from.data += kPixels * from.step;
    pixels -= kPixels;
  };
  while (pixels >= kAtOnce) {
    step.operator()<kAtOnce>();
  }
  while (pixels > 0) {
    step.operator()<1>();
  }
}

// The inputs of one output that lie inside the image.
struct Covered {
  Covered(const WindowAxis& axis, int64_t output)
      : first(std::max<int64_t>(0, (output * axis.stride) - axis.padding)),
        count(std::min(axis.in, (output * axis.stride) - axis.padding + axis.taps) - first) {}

  int64_t first;
  int64_t count;
};

// Reduces `count` runs of floats, which are `step` apart, to one. A sum is divided by `divisor`.
template <bool kIsMax>
[[gnu::flatten]] void reduce(const float* from, int64_t count, int64_t step, int64_t divisor,
                             float* to, int64_t floats) {
  for_each_vector(0, floats, [&](auto lanes, int64_t i) {
    V result = lanes.load(from + i);
    for (int64_t k = 1; k < count; ++k) {
      const V next = lanes.load(from + (k * step) + i);
      if constexpr (kIsMax) {
        // The first line keeps a NaN in the result, and the second brings one in.
        result = next > result ? next : result;
        // NOLINTNEXTLINE(misc-redundant-expression)
        result = std::bit_cast<V>(std::bit_cast<simd::Mask<V>>(result) | (next != next));
      } else {
        result += next;
      }
    }
    lanes.store(to + i, kIsMax || divisor == 1 ? result : result / static_cast<float>(divisor));
  });
}

// First down the window, and then across it.
void pool(Pooling pooling, const DepthwiseShape& shape, const float* x, int64_t row, float* room,
          float* out) {
  const auto& [channels, height, width] = shape;
  const auto reduce_runs = pooling == Pooling::kMax ? reduce<true> : reduce<false>;
  const int64_t row_floats = width.in * channels;
  const Covered down(height, row);
  reduce_runs(x + (down.first * row_floats), down.count, row_floats, 1, room, row_floats);
  for (int64_t column = 0; column < width.out; ++column) {
    const Covered across(width, column);
    const int64_t divisor =
        pooling == Pooling::kMeanOfImage ? down.count * across.count : height.taps * width.taps;
    reduce_runs(room + (across.first * channels), across.count, channels, divisor,
                out + (column * channels), channels);
  }
}

}  // namespace

template <elementwise::Isa kIsa>
PixelKernels compiled_pixel_kernels() {
  return {.open_gate = open_gate,
          .copy = copy,
          .interleave = interleave,
          .finish = finish,
          .softmax = softmax,
          .add_up = add_up,
          .pool = pool};
}

template PixelKernels compiled_pixel_kernels<elementwise::kCompiledIsa>();

}  // namespace paddle_compat::plan
