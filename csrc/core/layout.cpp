#include "core/layout.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <numeric>

#include "core/checks.h"
#include "core/huge_pages.h"

namespace paddle_compat {
namespace {

bool is_known(const c10::SymBool& condition) {
  return TORCH_GUARD_OR_FALSE(condition);
}

std::string describe(std::initializer_list<ShapeArg> args) {
  std::string text;
  for (const ShapeArg& arg : args) {
    text += c10::str(text.empty() ? "" : ", ", arg.name, " ", arg.shape);
  }
  return text;
}

// How far `tensor` steps along an axis of `shape`: 0 where it is broadcast.
c10::SymInt step(const at::Tensor& tensor, c10::SymIntArrayRef shape, int64_t axis) {
  const int64_t own_axis = axis + tensor.dim() - std::ssize(shape);
  if (own_axis < 0 ||
      (is_known(tensor.sym_size(own_axis).sym_eq(1)) && !is_known(shape[axis].sym_eq(1)))) {
    return 0;
  }
  return tensor.sym_stride(own_axis);
}

enum class Position : std::uint8_t { kInside, kOutside, kUndecided };

Position position(int64_t axis, int64_t other, c10::SymIntArrayRef shape, Tensors like) {
  for (const at::Tensor* tensor : like) {
    const c10::SymInt own = step(*tensor, shape, axis);
    const c10::SymInt others = step(*tensor, shape, other);
    if (is_known(own.sym_eq(0)) || is_known(others.sym_eq(0))) {
      continue;
    }
    if (is_known(own.sym_gt(others))) {
      return Position::kOutside;
    }
    if (is_known(own.sym_lt(others)) || is_known(shape[axis].sym_lt(shape[other]))) {
      return Position::kInside;
    }
  }
  return Position::kUndecided;
}

bool all_contiguous(Tensors tensors) {
  return std::ranges::all_of(
      tensors, [](const at::Tensor* tensor) { return tensor->is_contiguous_or_false(); });
}

// Innermost axis first. Broadcasting makes the order partial, which rules out std::sort.
at::DimVector memory_order(c10::SymIntArrayRef shape, Tensors like) {
  at::DimVector order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (all_contiguous(like)) {
    return order;
  }
  for (size_t placed = 1; placed < order.size(); ++placed) {
    size_t moving = placed;
    for (size_t inner = placed; inner-- > 0;) {
      const Position found = position(order[moving], order[inner], shape, like);
      if (found == Position::kOutside) {
        break;
      }
      if (found == Position::kInside) {
        std::swap(order[moving], order[inner]);
        moving = inner;
      }
    }
  }
  return order;
}

// This bypasses the dispatcher, which would add a few hundred nanoseconds to every call.
at::Tensor allocate_on_cpu(c10::SymIntArrayRef shape, Tensors like, c10::ScalarType dtype) {
  constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::CPU);
  const at::IntArrayRef sizes = C10_AS_INTARRAYREF_SLOW(shape);
  const size_t bytes = c10::multiply_integers(sizes) * c10::elementSize(dtype);
  c10::Allocator* allocator = c10::GetCPUAllocator();
  at::Tensor result = all_contiguous(like)
                          ? at::detail::empty_generic(sizes, allocator, kKeys, dtype, std::nullopt)
                          : at::detail::empty_strided_generic(
                                sizes, c10::asIntArrayRefUnchecked(strides_like(shape, like)),
                                allocator, kKeys, dtype);
  if (allocator == c10::GetDefaultCPUAllocator()) {
    ask_for_huge_pages(result.mutable_data_ptr(), bytes);
  }
  return result;
}

}  // namespace

Shape broadcast_shape(std::string_view op, std::initializer_list<ShapeArg> args) {
  size_t rank = 0;
  for (const ShapeArg& arg : args) {
    rank = std::max(rank, arg.shape.size());
  }
  Shape result(rank, 1);
  for (const ShapeArg& arg : args) {
    size_t axis = rank - arg.shape.size();
    for (const c10::SymInt& size : arg.shape) {
      c10::SymInt& common = result[axis++];
      if (is_known(common.sym_eq(1))) {
        common = size;
      } else if (!is_known(size.sym_eq(1))) {
        PADDLE_COMPAT_CHECK_SYMBOLIC(op, size.sym_eq(common), "the shapes must broadcast, but got ",
                                     describe(args));
      }
    }
  }
  return result;
}

Shape strides_like(c10::SymIntArrayRef shape, Tensors like) {
  Shape strides(shape.size());
  c10::SymInt stride = 1;
  for (const int64_t axis : memory_order(shape, like)) {
    strides[axis] = stride;
    stride *= shape[axis].max(1);
  }
  return strides;
}

at::Tensor allocate(c10::SymIntArrayRef shape, Tensors like, c10::ScalarType dtype,
                    c10::Device device) {
  if (device.is_cpu()) {
    return allocate_on_cpu(shape, like, dtype);
  }
  const auto options = at::TensorOptions(dtype).device(device);
  return all_contiguous(like) ? at::empty_symint(shape, options)
                              : at::empty_strided_symint(shape, strides_like(shape, like), options);
}

}  // namespace paddle_compat
