// Moves small tensors, such as lengths and offsets, between the host and a device.

#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <vector>

#include "composite/plain.h"

namespace paddle_compat {

// From a GPU, this makes the host wait.
inline std::vector<int64_t> integers_on_host(const at::Tensor& integers) {
  const at::Tensor copy = integers.to(at::kCPU, at::kLong).contiguous();
  return {copy.const_data_ptr<int64_t>(), copy.const_data_ptr<int64_t>() + copy.numel()};
}

// Like `to`, which would make the host wait for a GPU. It goes through pinned memory of its own, so
// the caller may write to the tensor at once.
inline at::Tensor sent_to(const at::Tensor& tensor, c10::Device device, c10::ScalarType dtype) {
  if (!device.is_cuda() || !is_plain_cpu(tensor) || tensor.requires_grad()) {
    return tensor.to(device, dtype);
  }
  const at::Tensor pinned = at::empty(tensor.sizes(), at::TensorOptions(dtype).pinned_memory(true));
  return pinned.copy_(tensor).to(device, dtype, /*non_blocking=*/true);
}

}  // namespace paddle_compat
