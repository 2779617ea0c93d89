// What conv2d shares with its fused form, in fused/convolution.cpp.

#pragma once

#include "core/arguments.h"

namespace paddle_compat {

// The arguments of at::conv2d.
struct Conv2d {
  at::Tensor x;
  at::Tensor weight;
  at::Tensor bias;
  std::array<int64_t, 2> stride;
  std::array<int64_t, 2> padding;
  std::array<int64_t, 2> dilation;
  int64_t groups;

  // From the arguments of Paddle's conv2d, which it checks.
  static Conv2d of(const Arguments& args);

  at::Tensor by_aten() const;
};

// For a kernel that pads by itself. x is never padded, and `padding` is that before each axis.
struct UnpaddedConv2d : Conv2d {
  std::array<int64_t, 2> out_size;

  static UnpaddedConv2d of(const Arguments& args);
};

}  // namespace paddle_compat
