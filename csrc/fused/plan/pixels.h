// A plan's kernels for one row of a channels-last image. See Note [Plans].

#pragma once

#include <cstdint>

#include "fused/dense/dense.h"

namespace paddle_compat::plan {

// Pixels that are `step` floats apart, each with its channels side by side.
template <class Float>
struct PixelsOf {
  Float* data;
  std::int64_t step;
};

using Pixels = PixelsOf<const float>;
using PixelRoom = PixelsOf<float>;

enum class Pooling : std::uint8_t { kMax, kMeanOfImage, kMeanWithPadding };

// The arguments of the operator _gate.
struct Gate {
  const float* bias;  // may be null
  bool is_hard;
  float slope;
  float offset;
  bool adds_x;
};

struct PixelKernels {
  // The factor of each channel of one sample.
  void (*open_gate)(const float* logits, const Gate& gate, float* factors, std::int64_t channels);
  // With `factors`, it multiplies each channel by its own. `to` may be `from`.
  void (*copy)(Pixels from, const float* factors, PixelRoom to, std::int64_t pixels,
               std::int64_t channels);
  // From channels that are `channel_step` floats apart.
  void (*interleave)(Pixels from, std::int64_t channel_step, PixelRoom to, std::int64_t pixels,
                     std::int64_t channels);
  // The epilogue after the bias. `out` may be `x`.
  void (*finish)(const float* x, const ConvolutionEpilogue& terms, float* out, std::int64_t floats);
  // In place.
  void (*softmax)(float* logits, std::int64_t count);
  // Adds each channel to its sum.
  void (*add_up)(Pixels from, float* sums, std::int64_t pixels, std::int64_t channels);
  // One row of the result from one sample, x. No window may hold only padding. `room` takes a row
  // of x.
  void (*pool)(Pooling pooling, const DepthwiseShape& shape, const float* x, std::int64_t row,
               float* room, float* out);
};

template <elementwise::Isa kIsa>
PixelKernels compiled_pixel_kernels();

// For this processor.
const PixelKernels& pixel_kernels();

}  // namespace paddle_compat::plan
