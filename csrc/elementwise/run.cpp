#include "elementwise/run.h"

#include <ATen/ExpandUtils.h>

#include <algorithm>

#include "elementwise/chunks.h"
#include "elementwise/cuda_sum.h"
#include "elementwise/launch.h"

namespace paddle_compat::elementwise {
namespace {

bool takes_one_pass(const Call& call, const at::Tensor& out) {
  return can_access(out, call.dtype, out.device()) &&
         std::ranges::all_of(call.inputs, [&](const at::Tensor* input) {
           return can_access(*input, call.dtype, out.device()) &&
                  at::is_expandable_to(input->sizes(), out.sizes());
         });
}

void run_with_sums(const Kernels& kernels, Outputs which, const Call& call, const at::Tensor& out,
                   const at::Tensor& other_output = {}) {
#ifdef PADDLE_COMPAT_WITH_CUDA
  if (out.is_cuda()) {
    sum_on_cuda(kernels, which, call, out, other_output);
    return;
  }
#endif
  run_in_chunks(kernels, which, call, out, other_output);
}

void run_one(const Kernels& kernels, Outputs which, const Call& call, const at::Tensor& out) {
  if (!out.defined() || out.is_meta()) {
    return;
  }
  if (takes_one_pass(call, out)) {
    launch(kernels, which, call, {&out});
  } else {
    run_with_sums(kernels, which, call, out);
  }
}

}  // namespace

void run(const Kernels& kernels, const Call& call, const at::Tensor& out) {
  run_one(kernels, Outputs::kAll, call, out);
}

void run(const Kernels& kernels, const Call& call, const at::Tensor& first,
         const at::Tensor& second) {
  const bool both = first.defined() && second.defined() && !first.is_meta();
  const auto can_share_a_pass = [&](const at::Tensor& other_output, const at::Tensor& out) {
    return both && takes_one_pass(call, other_output) &&
           can_access(other_output, compute_dtype(call.dtype), other_output.device()) &&
           at::is_expandable_to(out.sizes(), other_output.sizes());
  };
  if (both && takes_one_pass(call, first) && takes_one_pass(call, second) &&
      first.sizes() == second.sizes()) {
    launch(kernels, Outputs::kAll, call, {&first, &second});
  } else if (can_share_a_pass(second, first)) {
    run_with_sums(kernels, Outputs::kFirst, call, first, second);
  } else if (can_share_a_pass(first, second)) {
    run_with_sums(kernels, Outputs::kSecond, call, second, first);
  } else {
    run_one(kernels, Outputs::kFirst, call, first);
    run_one(kernels, Outputs::kSecond, call, second);
  }
}

}  // namespace paddle_compat::elementwise
