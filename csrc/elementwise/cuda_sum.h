// Runs a formula on CUDA when an output is smaller than the inputs. See Note [Sums on CUDA].

#pragma once

#include "elementwise/run.h"

namespace paddle_compat::elementwise {

// Gives `out` the sum of one output over its broadcast axes, if it has any. `other_output`, if
// defined, has the shape of the whole call and gets the other output in the same pass. An input of
// a dtype that no kernel reads, such as bool, is converted first.
void sum_on_cuda(const Kernels& kernels, Outputs which, const Call& call, const at::Tensor& out,
                 const at::Tensor& other_output);

}  // namespace paddle_compat::elementwise
