// The launches of a channel pass on CUDA. See Note [Channel passes].

#pragma once

#include <c10/core/Device.h>

#include "fused/epilogue/kernels.h"

namespace paddle_compat::channels {

// It depends on the tensors alone, so every GPU adds in the same order.
struct Grid {
  std::int64_t splits;  // the parts of a channel, each for a block of its own
  std::int64_t blocks;
};

Grid grid_of(Pass pass, const Layout& layout, const Operands& operands);

// A pass with sums writes partial results: [splits, places], or for a total of one number,
// [blocks].
void launch_pass(Pass pass, const Layout& layout, const Operands& operands, c10::Device device);

// Adds up the partial results into the totals, which without a counter the pass leaves undone.
void launch_totals(const Operands& operands, c10::Device device);

}  // namespace paddle_compat::channels
