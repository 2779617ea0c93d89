// The shape and strides of results. Sizes are SymInts, so one rule serves real and fake tensors.

#pragma once

#include <ATen/core/DimVector.h>
#include <ATen/core/Tensor.h>

#include <initializer_list>
#include <string_view>

namespace paddle_compat {

using Shape = at::SymDimVector;

// Pointers, because copying a tensor that Python owns can take the GIL.
using Tensors = c10::ArrayRef<const at::Tensor*>;

struct ShapeArg {
  const char* name;
  c10::SymIntArrayRef shape;
};

Shape broadcast_shape(std::string_view op, std::initializer_list<ShapeArg> args);

// Dense strides for `shape`, with the axes in the memory order of `like`. The first tensor that
// can tell two axes apart decides, as it does for torch's elementwise operators.
Shape strides_like(c10::SymIntArrayRef shape, Tensors like);

// An uninitialised tensor with those strides.
at::Tensor allocate(c10::SymIntArrayRef shape, Tensors like, c10::ScalarType dtype,
                    c10::Device device);

inline at::Tensor allocate_like(const at::Tensor& x) {
  return allocate(x.sym_sizes(), {&x}, x.scalar_type(), x.device());
}

}  // namespace paddle_compat
