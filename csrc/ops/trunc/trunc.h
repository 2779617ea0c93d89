#pragma once

#include "core/operator.h"

namespace paddle_compat {

using TruncOp = Operator<"trunc", at::Tensor(const at::Tensor&)>;
using TruncInplaceOp = Operator<"trunc_", at::Tensor&(at::Tensor&)>;
using TruncGradOp = Operator<"trunc_grad", at::Tensor(const at::Tensor&)>;

}  // namespace paddle_compat
