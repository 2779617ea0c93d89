// The `reduction` argument of a loss.

#pragma once

#include <ATen/core/Reduction.h>

#include "composite/attributes.h"

namespace paddle_compat {

inline std::string_view reduction(const Arguments& args) {
  return choice(args, "reduction", {"none", "mean", "sum"});
}

inline at::Tensor reduce(const Arguments& args, const at::Tensor& loss) {
  const std::string_view how = reduction(args);
  if (how == "none") {
    return loss;
  }
  return how == "mean" ? loss.mean() : loss.sum();
}

inline at::Reduction::Reduction aten_reduction(const Arguments& args) {
  const std::string_view name = reduction(args);
  if (name == "none") {
    return at::Reduction::None;
  }
  return name == "sum" ? at::Reduction::Sum : at::Reduction::Mean;
}

}  // namespace paddle_compat
