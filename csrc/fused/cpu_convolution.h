// Convolution and its gradients by our own CPU kernels, for graphs that run under autograd.

#pragma once

#include <optional>

#include "ops/windows/convolution.h"

namespace paddle_compat {

// A channels-last result, or nothing if the kernels do not take these tensors. They take plain
// float32 CPU tensors, with one group or with one for each channel. With `transposed`, it is
// at::conv_transpose2d of the same arguments.
std::optional<at::Tensor> convolve_on_cpu(const Conv2d& conv, bool transposed = false);

}  // namespace paddle_compat
