// Lets a composite take a faster route in eager mode, and the ordinary one everywhere else.

#pragma once

#include <ATen/TensorSubclassLikeUtils.h>

namespace paddle_compat {

// False while a compiler, an exporter, a torch.func transform or a dispatch mode watches the call,
// and for subclasses and meta tensors. All of those get the operators that they have rules for.
inline bool is_plain(const at::Tensor& tensor) {
  return !at::isTensorSubclassLike(tensor) && !tensor.is_nested() &&
         (tensor.is_cpu() || tensor.is_cuda()) &&
         !c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchDynamicLayerFrontMode);
}

// On the CPU a route may also depend on a tensor's values, since reading them waits for nothing.
inline bool is_plain_cpu(const at::Tensor& tensor) {
  return tensor.is_cpu() && is_plain(tensor);
}

// Whether every element is from `least` to `most`, and so not NaN. False unless is_plain_cpu.
inline bool is_known_to_lie_in(const at::Tensor& tensor, double least, double most) {
  if (!is_plain_cpu(tensor) || tensor.numel() == 0) {
    return false;
  }
  const auto [lowest, highest] = tensor.detach().aminmax();
  return least <= lowest.item<double>() && highest.item<double>() <= most;
}

}  // namespace paddle_compat
