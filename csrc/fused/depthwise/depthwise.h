// Note [Depthwise convolution]
// Each channel has a filter of its own, so in a channels-last image a SIMD vector of channels is
// the unit of work, and no operand has to be reordered. The kernels take raw float32 pointers and a
// range of rows, which leaves memory and threads to the caller. Rows are counted through the whole
// batch: row r is row r % height of sample r / height. Pointers always address the whole tensor.
//
// Images are dense [batch, height, width, channels], and a weight is [height, width, channels].
// Nothing needs alignment or padding. A result must not overlap an operand.

#pragma once

#include <cstdint>

#include "elementwise/isa.h"
#include "fused/epilogue/formulas.h"

namespace paddle_compat {

// Along either axis, tap k of output i reads input `i * stride + k * dilation - padding`, or zero
// if that is outside the image. So the padding at the end follows from `out`.
struct DepthwiseAxis {
  std::int64_t in;
  std::int64_t out;
  std::int64_t taps;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t padding = 0;
};

struct DepthwiseShape {
  std::int64_t channels;
  DepthwiseAxis height;
  DepthwiseAxis width;
};

// out = activation(sum + bias + addend) * out_scale + out_shift + residual. Null terms are left
// out.
struct DepthwiseEpilogue {
  const float* bias = nullptr;    // one for each channel
  const float* addend = nullptr;  // in out's shape
  Activation activation = Activation::kNone;
  float out_scale = 1;
  float out_shift = 0;
  const float* residual = nullptr;  // in out's shape
};

// Choose kIsa with elementwise::visit_isa.
template <elementwise::Isa kIsa>
struct DepthwiseKernels {
  // Writes out's rows from `begin` up to `end`.
  static void forward(const DepthwiseShape& shape, const float* x, const float* weight,
                      const DepthwiseEpilogue& epilogue, float* out, std::int64_t begin,
                      std::int64_t end);

  // Writes x_grad's rows from `begin` up to `end`.
  static void x_gradient(const DepthwiseShape& shape, const float* out_grad, const float* weight,
                         float* x_grad, std::int64_t begin, std::int64_t end);

  // Adds to weight_grad the terms of out_grad's rows from `begin` up to `end`.
  static void weight_gradient(const DepthwiseShape& shape, const float* x, const float* out_grad,
                              float* weight_grad, std::int64_t begin, std::int64_t end);
};

}  // namespace paddle_compat
