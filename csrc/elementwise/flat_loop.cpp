#include "elementwise/flat_loop.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "core/subnormals.h"
#include "core/threads.h"

namespace paddle_compat::elementwise {
namespace {

constexpr int64_t kTileBytes = 8192;     // the most, which leaves room in the L1 cache
constexpr int64_t kTileElements = 1024;  // enough to hide the cost of calling the kernel
constexpr int64_t kFewestTiles = 4;      // to repay writing one out

using Operands = std::array<char*, kMaxOutputs + kMaxInputs>;

// How far a tensor steps along an axis of the result, in elements.
int64_t step_of(const at::Tensor& tensor, const at::Tensor& out, int64_t axis) {
  const int64_t own = axis + tensor.dim() - out.dim();
  return own < 0 || tensor.sizes()[own] == 1 ? 0 : tensor.strides()[own];
}

bool lies_like(const at::Tensor& tensor, const at::Tensor& out) {
  for (int64_t axis = 0; axis < out.dim(); ++axis) {
    if (step_of(tensor, out, axis) != step_of(out, out, axis)) {
      return false;
    }
  }
  return true;
}

// After this many elements of the result, an input's values come again.
int64_t period_of(const at::Tensor& input, const at::Tensor& out) {
  int64_t period = 1;
  for (int64_t axis = 0; axis < out.dim(); ++axis) {
    if (step_of(input, out, axis) != 0) {
      period = std::max(period, out.strides()[axis] * out.sizes()[axis]);
    }
  }
  return period;
}

// Goes on from the first `filled` bytes with copies of them.
void repeat(char* data, int64_t filled, int64_t bytes) {
  for (; filled < bytes; filled *= 2) {
    std::memcpy(data + filled, data, std::min(filled, bytes - filled));
  }
}

struct Axis {
  int64_t size;
  int64_t in_step;  // in bytes
  int64_t out_step;
};

// NOLINTNEXTLINE(misc-no-recursion): once for each axis, from the outermost
void write_out(const char* from, char* to, std::span<const Axis> axes) {
  const auto [size, in_step, out_step] = axes.front();
  if (axes.size() == 1 && in_step == out_step) {
    std::memcpy(to, from, size * out_step);
    return;
  }
  for (int64_t i = 0; i < (in_step == 0 ? 1 : size); ++i) {
    if (axes.size() == 1) {
      std::memcpy(to + (i * out_step), from + (i * in_step), out_step);
    } else {
      write_out(from + (i * in_step), to + (i * out_step), axes.subspan(1));
    }
  }
  if (in_step == 0) {
    repeat(to, out_step, size * out_step);
  }
}

// The input's values for the result's first `length` elements, which are some whole periods.
void fill_tile(const at::Tensor& input, const at::Tensor& out, int64_t length, char* tile) {
  const int64_t size = out.element_size();
  const int64_t period = period_of(input, out);
  c10::SmallVector<Axis> axes{{.size = length / period, .in_step = 0, .out_step = period * size}};
  for (int64_t axis = 0; axis < out.dim(); ++axis) {
    if (const int64_t step = step_of(out, out, axis); step != 0 && step < period) {
      axes.push_back({.size = out.sizes()[axis],
                      .in_step = step_of(input, out, axis) * size,
                      .out_step = step * size});
    }
  }
  std::ranges::sort(axes, std::greater{}, &Axis::out_step);
  write_out(static_cast<const char*>(input.const_data_ptr()), tile, {axes.data(), axes.size()});
}

}  // namespace

bool run_flat(CpuKernel kernel, Tensors inputs, const void* uniforms, Tensors outputs) {
  const at::Tensor& out = *outputs[0];
  if (!out.is_non_overlapping_and_dense() || !lies_like(*outputs.back(), out)) {
    return false;
  }
  const int64_t count = out.numel();
  const int64_t size = out.element_size();
  Operands starts{};
  std::array<int64_t, starts.size()> steps{};  // in bytes; 0 for an input that is in a tile
  steps.fill(size);
  std::ranges::transform(outputs, starts.begin(), [](const at::Tensor* output) {
    return static_cast<char*>(output->mutable_data_ptr());
  });
  int64_t period = 0;  // the longest, of which every other one is a divisor
  for (size_t i = 0; i < inputs.size(); ++i) {
    starts[outputs.size() + i] =
        const_cast<char*>(static_cast<const char*>(inputs[i]->const_data_ptr()));
    if (!lies_like(*inputs[i], out)) {
      period = std::max(period, period_of(*inputs[i], out));
      steps[outputs.size() + i] = 0;
    }
  }
  if (period * size > kTileBytes || period * kFewestTiles > count) {
    return false;
  }

  // NOLINTNEXTLINE(*-member-init): each is written before it is read
  alignas(64) std::array<std::array<char, kTileBytes>, kMaxInputs> tiles;
  const int64_t wanted = std::min(kTileElements, count / kFewestTiles);
  const int64_t length =
      period == 0 ? kTileElements : period * std::max<int64_t>(1, wanted / period);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (steps[outputs.size() + i] == 0) {
      fill_tile(*inputs[i], out, length, tiles[i].data());
      starts[outputs.size() + i] = tiles[i].data();
    }
  }
  const double cost = static_cast<double>(count) * kCostOfMoving;
  in_ranges((count + length - 1) / length, cost, [&](int64_t first_tile, int64_t end_tile) {
    const KeepSubnormals guard;  // on whichever thread this runs
    const int64_t end = std::min(end_tile * length, count);
    const int64_t run = period == 0 ? count : length;
    for (int64_t done = first_tile * length; done < end; done += run) {
      Operands operands{};
      for (size_t i = 0; i < outputs.size() + inputs.size(); ++i) {
        operands[i] = starts[i] + (done * steps[i]);
      }
      kernel(operands.data(), uniforms, std::min(run, end - done), /*repeated=*/0);
    }
  });
  return true;
}

}  // namespace paddle_compat::elementwise
