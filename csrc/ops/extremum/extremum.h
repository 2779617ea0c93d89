// maximum and minimum, which mirror each other.

#pragma once

#include <string_view>

#include "core/operator.h"

namespace paddle_compat {

template <Literal kName, Literal kGradName, bool kLarger>
struct ExtremumOps {
  static constexpr bool kTakesLarger = kLarger;
  using Op = Operator<kName, at::Tensor(const at::Tensor&, const at::Tensor&, std::string_view)>;
  using GradOp = Operator<kGradName, TensorPair(const at::Tensor&, const at::Tensor&,
                                                const at::Tensor&, OutputMask, std::string_view)>;
};

using MaximumOps = ExtremumOps<"maximum", "maximum_grad", true>;
using MinimumOps = ExtremumOps<"minimum", "minimum_grad", false>;

}  // namespace paddle_compat
