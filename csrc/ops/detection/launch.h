// Runs a function object for each index below a count, on the CPU's threads or on a GPU.

#pragma once

#include <ATen/Parallel.h>
#include <c10/core/Device.h>

#include <algorithm>

#include "core/definition.h"
#include "core/threads.h"

namespace paddle_compat {

// On the device's current stream. detection_cuda.cu lists each Work.
template <class Work>
void for_each_on_cuda(const Work& work, int64_t count, c10::Device device);

// Calls work(begin, end) for one share of the range on each thread. A share is a multiple of
// `unit`.
template <class Work>
void in_shares(int64_t count, int64_t unit, const Work& work) {
  const int64_t units = (count + unit - 1) / unit;
  const int64_t shares = std::min<int64_t>(at::get_num_threads(), units);
  on_threads(shares, [&](int64_t share) {
    work(units * share / shares * unit, std::min(units * (share + 1) / shares * unit, count));
  });
}

template <class Work>
void for_each_index(const Work& work, int64_t count, c10::Device device) {
  if (device.is_cpu()) {
    in_shares(count, 64, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        work(index);
      }
    });
  } else if constexpr (kWithCuda) {
    for_each_on_cuda(work, count, device);
  }
}

// Calls visitor(T{}) for float32 or float64, which are all that these kernels compute in.
template <class Visitor>
void visit_compute_type(c10::ScalarType dtype, const Visitor& visitor) {
  if (dtype == c10::kDouble) {
    visitor(double{});
  } else {
    visitor(float{});
  }
}

}  // namespace paddle_compat
