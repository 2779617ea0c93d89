// Note [Taps]
// RoI pooling and deformable convolution compute each *item* of their result, such as one bin of
// one box, from a few pixels of a feature map, and do so alike for every channel. A tap is one of
// those pixels with its weight. A *sampler* lists an item's taps (samplers.h), and an *action* uses
// them: to sum, to send a gradient back, or to find a maximum. Both are compiled for the CPU and
// for CUDA.
//
// On a GPU each thread takes one channel of one item. The CPU lists the taps of a few items once,
// and then goes through the channels several at a time. Its threads never add to the same element,
// so its gradients are the same on every run and with any number of threads.

#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "core/macros.h"

#ifdef __CUDACC__
#include <ATen/cuda/Atomic.cuh>
#endif

namespace paddle_compat {

// The result, or its gradient, as contiguous [items / run, channels, run].
struct Items {
  int64_t count;
  int64_t channels;
  int64_t run;

  PADDLE_COMPAT_INLINE int64_t offset(int64_t item) const {
    return (item / run * channels * run) + (item % run);
  }
};

// Where some neighbouring channels of one item lie: in the feature map, beyond a tap's own offset,
// and among the items.
struct Lanes {
  int64_t in_map;
  int64_t map_step;
  int64_t in_items;
  int64_t item_step;

  PADDLE_COMPAT_INLINE int64_t map(int lane) const { return in_map + (lane * map_step); }
  PADDLE_COMPAT_INLINE int64_t items(int lane) const { return in_items + (lane * item_step); }
};

// In each action, taps(visit) calls visit(offset, weight) for each of the item's taps.

template <class T>
struct Gather {
  static constexpr bool kAddsToMap = false;
  const T* map;
  T* items;

  template <int kLanes, class Taps>
  PADDLE_COMPAT_INLINE void run(const Taps& taps, Lanes at) const {
    std::array<T, kLanes> sums{};
    taps([&](int64_t offset, T weight) {
      for (int lane = 0; lane < kLanes; ++lane) {
        sums[lane] += weight * map[offset + at.map(lane)];
      }
    });
    for (int lane = 0; lane < kLanes; ++lane) {
      items[at.items(lane)] = sums[lane];
    }
  }
};

// Gather's transpose, and so its gradient.
template <class T>
struct Scatter {
  static constexpr bool kAddsToMap = true;
  T* map;
  const T* items;

  template <int kLanes, class Taps>
  PADDLE_COMPAT_INLINE void run(const Taps& taps, Lanes at) const {
    std::array<T, kLanes> values{};
    for (int lane = 0; lane < kLanes; ++lane) {
      values[lane] = items[at.items(lane)];
    }
    taps([&](int64_t offset, T weight) {
      for (int lane = 0; lane < kLanes; ++lane) {
#ifdef __CUDA_ARCH__
        gpuAtomicAddNoReturn(map + offset + at.map(lane), weight * values[lane]);
#else
        map[offset + at.map(lane)] += weight * values[lane];
#endif
      }
    });
  }
};

// Finds the offset of the first of the largest taps, or gives `none` if there are no taps.
template <class T>
struct FindLargest {
  static constexpr bool kAddsToMap = false;
  const T* map;
  int64_t* items;
  int64_t none;

  template <int kLanes, class Taps>
  PADDLE_COMPAT_INLINE void run(const Taps& taps, Lanes at) const {
    std::array<T, kLanes> largest{};
    std::array<int64_t, kLanes> found{};
    bool is_empty = true;
    taps([&](int64_t offset, T /*weight*/) {
      for (int lane = 0; is_empty && lane < kLanes; ++lane) {
        largest[lane] = -std::numeric_limits<T>::infinity();
        found[lane] = offset;
      }
      is_empty = false;
      for (int lane = 0; lane < kLanes; ++lane) {
        // Arithmetic in place of a branch, which the processor could not predict.
        const T value = map[offset + at.map(lane)];
        found[lane] += (offset - found[lane]) * static_cast<int64_t>(value > largest[lane]);
        largest[lane] = value > largest[lane] ? value : largest[lane];
      }
    });
    for (int lane = 0; lane < kLanes; ++lane) {
      items[at.items(lane)] = is_empty ? none : found[lane] + at.map(lane);
    }
  }
};

// A GPU thread's work: one element of the items.
template <class Sampler, class Action>
struct OneElement {
  Sampler sampler;
  Action action;
  Items items;

  PADDLE_COMPAT_INLINE void operator()(int64_t index) const {
    const int64_t outer = index / items.run;
    const int64_t item = (outer / items.channels * items.run) + (index % items.run);
    const Lanes at{outer % items.channels * sampler.map.channel_step, 0, index, 0};
    action.template run<1>([&](const auto& visit) { sampler.taps(item, visit); }, at);
  }
};

}  // namespace paddle_compat
