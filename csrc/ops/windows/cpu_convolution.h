// Note [Convolution on the CPU]
// oneDNN is fastest on channels-last images, as it then need not reorder them around each call.
// ATen keeps whatever layout it is given, and on one thread it passes oneDNN over for a 1x1 kernel.
// The functions here steer it, with no change to torch's settings.

#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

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

  at::Tensor by_aten() const;
};

// Whether the rest of this file applies: to plain float32 CPU tensors, with oneDNN on.
bool suits_onednn(const Conv2d& conv);

// The same values and gradients as ATen's, usually in a channels-last result.
at::Tensor convolve_in_best_layout(Conv2d conv);

// For a weight that does not change: oneDNN's reordered copy of it is kept for later calls, and
// `activation`, by oneDNN's name, is applied in the same pass. Returns nothing where that cannot be
// done or would be slower, and where a derivative is wanted.
std::optional<at::Tensor> convolve_prepacked(const Conv2d& conv, std::string_view activation);

}  // namespace paddle_compat
