// Lets a composite take a faster route in eager mode, and the ordinary one everywhere else.

#pragma once

#include <ATen/TensorSubclassLikeUtils.h>

namespace paddle_compat {

// False while a compiler, an exporter, a torch.func transform or a dispatch mode watches the call,
// and for subclasses and meta tensors. All of those get the operators that they have rules for.
inline bool is_plain(const at::Tensor& tensor) {
  return !at::isTensorSubclassLike(tensor) && !tensor.is_nested() &&
         (tensor.is_cpu() || tensor.is_cuda());
}

}  // namespace paddle_compat
