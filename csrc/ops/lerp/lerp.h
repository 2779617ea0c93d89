#pragma once

#include "core/operator.h"

namespace paddle_compat {

template <class Weight>
using LerpSignature = at::Tensor(const at::Tensor&, const at::Tensor&, const Weight&);
template <class Weight>
using LerpInplaceSignature = at::Tensor&(at::Tensor&, const at::Tensor&, const Weight&);

using LerpOp = Operator<"lerp", LerpSignature<at::Tensor>>;
using LerpScalarOp = Operator<"lerp.Scalar", LerpSignature<at::Scalar>>;
using LerpInplaceOp = Operator<"lerp_", LerpInplaceSignature<at::Tensor>>;
using LerpScalarInplaceOp = Operator<"lerp_.Scalar", LerpInplaceSignature<at::Scalar>>;
using LerpGradOp =
    Operator<"lerp_grad", TensorPair(const at::Tensor&, const at::Tensor&, c10::SymIntArrayRef,
                                     c10::SymIntArrayRef, OutputMask)>;

}  // namespace paddle_compat
