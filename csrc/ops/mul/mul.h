#pragma once

#include "core/operator.h"

namespace paddle_compat {

using MulOp = Operator<"mul", at::Tensor(const at::Tensor&, const at::Tensor&, int64_t, int64_t)>;
using MulGradOp = Operator<"mul_grad", TensorPair(const at::Tensor&, const at::Tensor&,
                                                  const at::Tensor&, int64_t, int64_t, OutputMask)>;

}  // namespace paddle_compat
