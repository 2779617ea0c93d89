// The elementwise steps that follow a convolution, as one kernel each way where that is possible.
// See Note [Channel passes].

#pragma once

#include <optional>

#include "core/arguments.h"
#include "fused/epilogue/formulas.h"

namespace paddle_compat {

// Where a normalisation finds its mean and variance.
struct Statistics {
  at::Tensor running_mean;
  at::Tensor running_var;
  double epsilon = 0;
  bool training = false;  // whether it takes x's own, and updates the running ones
  double momentum = 0;
  bool keeps_unbiased = false;
};

// activation((x + bias) * scale + shift + addend) * out_scale + out_shift + residual, where any
// tensor may be undefined. A 1-D coefficient lies along the channels, which are axis 1.
struct Epilogue {
  at::Tensor bias{};
  at::Tensor scale{};
  at::Tensor shift{};
  at::Tensor addend{};
  at::Tensor out_scale{};
  at::Tensor out_shift{};
  at::Tensor residual{};
  Activation activation = Activation::kNone;

  // Whether there is nothing to do besides the scale and the shift.
  bool is_affine() const;

  at::Tensor apply(const at::Tensor& x) const;
  // In one kernel, which with `statistics` normalises after the bias. Returns nothing for tensors
  // that the kernels do not take.
  std::optional<at::Tensor> fused(const at::Tensor& x, const Statistics& statistics = {}) const;

  // In ordinary operators: the step before the scale, and those after the shift.
  at::Tensor add_bias(const at::Tensor& x) const;
  at::Tensor finish(const at::Tensor& shifted) const;
};

}  // namespace paddle_compat
