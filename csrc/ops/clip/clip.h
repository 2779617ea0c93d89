#pragma once

#include <optional>
#include <string_view>

#include "core/operator.h"

namespace paddle_compat {

using OptionalScalar = std::optional<at::Scalar>;
using OptionalTensor = std::optional<at::Tensor>;

// The tensors, then min, max, min_tensor, max_tensor and version.
template <class Result, class... Tensor>
using WithBounds = Result(Tensor..., const OptionalScalar&, const OptionalScalar&,
                          const OptionalTensor&, const OptionalTensor&, std::string_view);

using ClipOp = Operator<"clip", WithBounds<at::Tensor, const at::Tensor&>>;
using ClipInplaceOp = Operator<"clip_", WithBounds<at::Tensor&, at::Tensor&>>;
using ClipGradOp =
    Operator<"clip_grad", WithBounds<at::Tensor, const at::Tensor&, const at::Tensor&>>;

}  // namespace paddle_compat
