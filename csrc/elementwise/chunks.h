// Note [Chunks]
// On the CPU, a sum over broadcast axes needs its terms, and an operand of another dtype needs a
// converted copy. To keep those temporaries small, the work is halved until a chunk fits the cache.
// Halves that add to the same elements are summed pairwise, so the rounding error grows with the
// logarithm of the number of terms. Terms and partial sums of half types are float32, and are
// rounded once. Threads take whole chunks, and do not change where the cuts fall.

#pragma once

#include "elementwise/run.h"

namespace paddle_compat::elementwise {

// Computes one output, whatever the dtypes of the tensors and however much smaller `out` is.
// `other_output`, if defined, gets the other output in the same pass. It has the shape of the whole
// call, and a kernel of the compute type can access it.
void run_in_chunks(const Kernels& kernels, Outputs which, const Call& call, const at::Tensor& out,
                   const at::Tensor& other_output = {});

}  // namespace paddle_compat::elementwise
