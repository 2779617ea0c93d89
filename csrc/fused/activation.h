// The activations that a fused operator can end in, by name and in ordinary operators.

#pragma once

#include <ATen/ops/hardtanh.h>
#include <ATen/ops/silu.h>

#include "composite/attributes.h"
#include "fused/epilogue/formulas.h"

namespace paddle_compat {

// In the order of the enum.
inline constexpr std::array<std::string_view, 6> kActivationNames{"none",    "relu",  "relu6",
                                                                  "sigmoid", "swish", "hardswish"};

// The argument `activation`.
inline Activation activation_of(const Arguments& args) {
  const std::string_view given = args["activation"].toStringView();
  const auto* found = std::ranges::find(kActivationNames, given);
  PADDLE_COMPAT_CHECK(args.name(), found != kActivationNames.end(), "activation must be one of ",
                      c10::Join(", ", kActivationNames), R"(, but it is ")", given, '"');
  return static_cast<Activation>(found - kActivationNames.begin());
}

inline at::Tensor activated(const at::Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::kRelu:
      return x.relu();
    case Activation::kRelu6:
      return at::hardtanh(x, 0, 6);
    case Activation::kSigmoid:
      return x.sigmoid();
    case Activation::kSwish:
      return at::silu(x);
    case Activation::kHardSwish:
      return call("hardswish", {x})[0];
    default:
      return x;
  }
}

}  // namespace paddle_compat
