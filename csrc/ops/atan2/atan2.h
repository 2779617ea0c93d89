#pragma once

#include "core/operator.h"

namespace paddle_compat {

using Atan2Op = Operator<"atan2", at::Tensor(const at::Tensor&, const at::Tensor&)>;
using Atan2GradOp = Operator<"atan2_grad", TensorPair(const at::Tensor&, const at::Tensor&,
                                                      const at::Tensor&, OutputMask)>;

}  // namespace paddle_compat
