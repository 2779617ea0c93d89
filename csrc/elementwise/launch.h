// One pass of a formula over tensors that need no conversion and no sum.

#pragma once

#include "elementwise/run.h"

namespace paddle_compat::elementwise {

// All tensors have call.dtype and one device, and the inputs broadcast to the outputs' shape.
void launch(const Kernels& kernels, Outputs which, const Call& call, Tensors outputs);

}  // namespace paddle_compat::elementwise
