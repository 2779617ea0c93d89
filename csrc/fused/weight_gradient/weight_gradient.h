// Note [The weight's gradient]
// For a convolution without groups it is a matrix product. Each row belongs to an output channel,
// each column to a tap and an input channel, and the sum runs over the pixels. In a channels-last
// image the taps of one row of the filter lie side by side, so even three input channels fill most
// of a SIMD vector. Such a run of columns is rounded up to whole vectors.

#pragma once

#include <cstdint>

#include "fused/depthwise/depthwise.h"

namespace paddle_compat {

// Images are as in Note [Depthwise convolution].
struct WeightGradientShape {
  std::int64_t in_channels;
  std::int64_t out_channels;
  DepthwiseAxis height;
  DepthwiseAxis width;
};

struct IndexRange {
  std::int64_t begin;
  std::int64_t end;
};

// Choose kIsa with elementwise::visit_isa. A matrix of sums has the kernel's own layout.
template <elementwise::Isa kIsa>
struct WeightGradientKernels {
  // The number of floats in a matrix of sums.
  static std::int64_t size(const WeightGradientShape& shape);

  // Sums over a range of out_grad's pixels, which are counted through the batch. It writes share
  // number `share` of the matrix, out of `shares`. The values do not depend on `shares`.
  static void sum(const WeightGradientShape& shape, const float* x, const float* out_grad,
                  IndexRange pixels, std::int64_t share, std::int64_t shares, float* sums);

  // Adds up `count` consecutive matrices, and writes a range of output channels of a contiguous
  // [out, in, height, width] gradient. It overwrites those rows of the first matrix.
  static void collect(const WeightGradientShape& shape, float* sums, std::int64_t count,
                      IndexRange out_channels, float* weight_grad);
};

}  // namespace paddle_compat
