// Note [Dense convolution]
// A convolution of channels-last float32 images as a matrix product: a tile of a few pixels by a
// panel of a few vectors of output channels stays in registers, up to and through the epilogue.
//
// A tile needs the weights of neighbouring output channels side by side. `optimize` stores a weight
// in that order, by its strides alone. So it is packed once and held once, whatever the image's
// size, and no copy of it can go stale. A small image reads it in place. A large one first copies
// each panel into the thread's scratch memory, where any other weight is packed at each call.
//
// The input is taken in bands of rows that fit in the cache. A band is copied only if it needs
// padding, or if a function gives its rows, which lets the caller compute them just in time.

#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

#include "fused/depthwise/depthwise.h"

namespace paddle_compat {

using WindowAxis = DepthwiseAxis;
using ConvolutionEpilogue = DepthwiseEpilogue;

// Writes one row of one sample, as [width, channels].
using RowWriter = c10::function_ref<void(std::int64_t sample, std::int64_t row, float* to)>;

// No size may be 0, and `out` must not overlap an operand. Nothing needs alignment or padding.
struct DenseConvolution {
  std::int64_t batch = 1;
  std::int64_t in_channels = 1;
  std::int64_t out_channels;
  std::int64_t groups = 1;
  WindowAxis height;
  WindowAxis width;

  const float* x = nullptr;  // [batch, height, width, channels], or null if only `write_row` has it
  RowWriter write_row = nullptr;

  // [out, in / groups, height, width]. With a `matrix_step`, it is instead
  // [height, width, in / groups, out], with rows of `out` that many floats apart.
  const float* weight;
  std::int64_t matrix_step = 0;

  ConvolutionEpilogue epilogue;
  float* out;                 // [batch, height, width, channels]
  std::int64_t out_row_step;  // in floats; the epilogue's images have the same
};

// Choose kIsa with elementwise::visit_isa.
template <elementwise::Isa kIsa>
struct DenseKernels {
  // Computes one of `shares` parts of the result. Their number does not change any value.
  static void forward(const DenseConvolution& conv, int share, int shares);
};

// Runs the whole convolution, on torch's threads.
void convolve(const DenseConvolution& conv);

}  // namespace paddle_compat
