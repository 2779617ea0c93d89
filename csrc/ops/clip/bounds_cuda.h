// Bounds that are on the GPU are converted and checked there, without host synchronisation.

#pragma once

#include <ATen/core/Tensor.h>

#include "ops/clip/bound_math.h"

namespace paddle_compat {

struct BoundSource {
  Number on_host;
  const void* on_device = nullptr;  // read instead of on_host, if set
  c10::ScalarType dtype = c10::ScalarType::Undefined;
};

// Writes lo and hi to the two elements of `out`, or fails a device-side assertion.
void resolve_on_device(BoundSource min, BoundSource max, bool through_float32,
                       const at::Tensor& out);

}  // namespace paddle_compat
