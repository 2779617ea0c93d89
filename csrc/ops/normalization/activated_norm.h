// A batch normalisation and the activation after it.

#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

namespace paddle_compat {

// The arguments of at::batch_norm. In training it leaves the batch's mean and unbiased variance in
// `mean` and `variance`.
struct Normalization {
  at::Tensor x;
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor mean;
  at::Tensor variance;
  bool training;
  double epsilon;
};

// swish and hardswish need their input for their gradient, which would be one more saved image for
// each layer. On the CPU it is not saved, and the backward pass computes it again from x.
at::Tensor normalize_and_activate(Normalization norm, std::string_view activation);

}  // namespace paddle_compat
