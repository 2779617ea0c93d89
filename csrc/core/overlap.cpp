#include "core/overlap.h"

#include <c10/util/SmallVector.h>

#include <algorithm>
#include <vector>

namespace paddle_compat {
namespace {

struct Axis {
  int64_t stride;
  int64_t size;
};

using Axes = c10::SmallVector<Axis, 6>;

bool has_known_addresses(const at::Tensor& tensor) {
  return tensor.has_storage() && tensor.layout() == c10::kStrided &&
         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides() &&
         c10::asIntArrayRefSlowOpt(tensor.sym_sizes()).has_value() && tensor.numel() > 0;
}

// The axes of more than one element, by increasing stride.
Axes long_axes(const at::Tensor& tensor) {
  Axes axes;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.size(axis) > 1) {
      axes.push_back({.stride = tensor.stride(axis), .size = tensor.size(axis)});
    }
  }
  std::ranges::sort(axes, {}, &Axis::stride);
  return axes;
}

// Marks every offset in turn: slow, and reached only by unusual as_strided views.
bool repeats_an_offset(const Axes& axes, int64_t span, int64_t count) {
  std::vector<bool> taken(span);
  for (int64_t element = 0; element < count; ++element) {
    int64_t offset = 0;
    int64_t rest = element;
    for (const auto [stride, size] : axes) {
      offset += rest % size * stride;
      rest /= size;
    }
    if (taken[offset]) {
      return true;
    }
    taken[offset] = true;
  }
  return false;
}

struct Extent {
  int64_t begin;  // in bytes
  int64_t end;
  bool has_gaps;
};

Extent extent(const at::Tensor& tensor) {
  int64_t span = 1;
  bool has_gaps = false;
  for (const auto [stride, size] : long_axes(tensor)) {
    has_gaps |= stride > span;
    span += stride * (size - 1);
  }
  const int64_t begin = tensor.storage_offset() * tensor.element_size();
  return {.begin = begin, .end = begin + (span * tensor.element_size()), .has_gaps = has_gaps};
}

bool same_elements(const at::Tensor& a, const at::Tensor& b) {
  if (a.sizes() != b.sizes()) {
    return false;
  }
  for (int64_t axis = 0; axis < a.dim(); ++axis) {
    if (a.size(axis) > 1 && a.stride(axis) != b.stride(axis)) {
      return false;
    }
  }
  return a.element_size() == b.element_size() && a.storage_offset() == b.storage_offset();
}

}  // namespace

bool overlaps_itself(const at::Tensor& tensor) {
  if (!has_known_addresses(tensor) || tensor.is_contiguous()) {
    return false;
  }
  const Axes axes = long_axes(tensor);
  int64_t span = 1;
  int64_t count = 1;
  bool interleaved = false;
  for (const auto [stride, size] : axes) {
    interleaved |= stride < span;
    span += stride * (size - 1);
    count *= size;
    if (count > span) {
      return true;
    }
  }
  return interleaved && repeats_an_offset(axes, span, count);
}

bool shares_storage(const at::Tensor& a, const at::Tensor& b) {
  return a.is_same(b) || (a.has_storage() && b.has_storage() &&
                          a.storage().unsafeGetStorageImpl() == b.storage().unsafeGetStorageImpl());
}

Overlap overlap(const at::Tensor& written, const at::Tensor& read) {
  if (!shares_storage(written, read) || !has_known_addresses(written) ||
      !has_known_addresses(read) || same_elements(written, read)) {
    return Overlap::kHarmless;
  }
  const Extent a = extent(written);
  const Extent b = extent(read);
  if (a.end <= b.begin || b.end <= a.begin) {
    return Overlap::kHarmless;
  }
  return a.has_gaps || b.has_gaps ? Overlap::kPossible : Overlap::kPartial;
}

}  // namespace paddle_compat
