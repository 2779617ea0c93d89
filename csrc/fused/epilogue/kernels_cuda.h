// The launches of a channel pass on CUDA. See Note [Channel passes].

#pragma once

#include <c10/core/Device.h>

#include "fused/epilogue/kernels.h"

namespace paddle_compat::channels {

// Into how many parts a channel is split, each for a block of its own. It depends on the layout
// alone, so every GPU adds in the same order.
int cuda_splits(Pass pass, const Layout& layout, const Operands& operands);

// A pass with sums writes a result for each split and place, so its results are [splits, places].
void launch_pass(Pass pass, const Layout& layout, const Operands& operands, c10::Device device);

// Adds up such partial results, of the compute type, into each of `totals` that is wanted.
void launch_totals(const std::array<Vector, kMaxResults>& partial,
                   const std::array<Vector, kMaxResults>& totals, c10::ScalarType dtype,
                   c10::Device device);

}  // namespace paddle_compat::channels
