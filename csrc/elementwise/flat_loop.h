// Note [Flat calls]
// In most calls every tensor lies in memory as the result does, so the kernel can take it as one
// run. That needs no TensorIterator, which costs more to build than a small call takes.
//
// An input that is broadcast along the result's outer axes, such as one row or a channels-last
// bias, repeats with a period. A short period is written out once, to fill a tile, and the kernel
// then runs tile by tile.

#pragma once

#include "core/layout.h"
#include "elementwise/kernels.h"

namespace paddle_compat::elementwise {

// Returns false, and does nothing, if the call is not flat.
bool run_flat(CpuKernel kernel, Tensors inputs, const void* uniforms, Tensors outputs);

}  // namespace paddle_compat::elementwise
