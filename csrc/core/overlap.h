// Whether tensors share memory. Tensors with symbolic sizes are taken not to.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace paddle_compat {

// Whether two elements of `tensor` have one address. Exact, unlike at::has_internal_overlap, which
// misses views such as unfold's.
bool overlaps_itself(const at::Tensor& tensor);

bool shares_storage(const at::Tensor& a, const at::Tensor& b);

enum class Overlap : std::uint8_t {
  kHarmless,  // no shared address, or each element with its own counterpart
  kPartial,
  kPossible,  // interleaved, like two columns of a matrix
};

Overlap overlap(const at::Tensor& written, const at::Tensor& read);

}  // namespace paddle_compat
