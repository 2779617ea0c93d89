// Applies an action to every item of a sampler, on either device. See Note [Taps].

#pragma once

#include <ATen/Context.h>

#include <string>
#include <vector>

#include "ops/detection/launch.h"
#include "ops/detection/samplers.h"
#include "ops/detection/taps.h"

namespace paddle_compat {

// From a tensor of [images, groups, channels, height, width].
inline FeatureMap feature_map(const at::Tensor& x) {
  return {x.size(3), x.size(4), x.stride(0), x.stride(1), x.stride(2), x.stride(3), x.stride(4)};
}

// The channels that the CPU takes at once. Adjacent ones fill a cache line. Scattered ones each
// need a line of their own, and may all compete for one set of the cache.
inline constexpr int kAdjacentLanes = 16;
inline constexpr int kScatteredLanes = 4;

// The taps of a few consecutive items.
template <class T>
class TapList {
 public:
  // Takes items from `first` on, as many as stay in the fastest cache, and returns the next one.
  template <class Sampler>
  int64_t fill(const Sampler& sampler, const Items& items, int64_t first, int64_t end) {
    constexpr size_t kEnough = 512;
    taps_.clear();
    entries_.clear();
    for (; first < end && taps_.size() + entries_.size() < kEnough; ++first) {
      const size_t begin = taps_.size();
      sampler.taps(first, [&](int64_t offset, T weight) { taps_.push_back({offset, weight}); });
      entries_.push_back({begin, taps_.size(), items.offset(first)});
    }
    return first;
  }

  // Takes kLanes channels at a time while that many are left, and returns the next one.
  template <int kLanes, class Action>
  PADDLE_COMPAT_INLINE int64_t apply(const Action& action, Range channels, int64_t map_step,
                                     int64_t item_step) const {
    int64_t channel = channels.first;
    for (; channel + kLanes <= channels.end; channel += kLanes) {
      for (const Entry& entry : entries_) {
        const auto taps = [&](const auto& visit) {
          for (size_t i = entry.begin; i < entry.end; ++i) {
            visit(taps_[i].offset, taps_[i].weight);
          }
        };
        action.template run<kLanes>(
            taps, {channel * map_step, map_step, entry.offset + (channel * item_step), item_step});
      }
    }
    return channel;
  }

 private:
  struct Tap {
    int64_t offset;
    T weight;
  };

  struct Entry {
    size_t begin;
    size_t end;
    int64_t offset;
  };

  std::vector<Tap> taps_;
  std::vector<Entry> entries_;
};

// Everything is inlined, so that steps of 1 become vector instructions.
template <class Sampler, class Action>
__attribute__((flatten)) void run_on_thread(const Sampler& sampler, Action action, Items items,
                                            Range own_items, Range own_channels) {
  const int64_t step = sampler.map.channel_step;
  TapList<typename Sampler::Weight> list;
  for (int64_t item = own_items.first; item < own_items.end;) {
    item = list.fill(sampler, items, item, own_items.end);
    Range left = own_channels;
    if (step == 1 && items.run == 1) {
      left.first = list.template apply<kAdjacentLanes>(action, left, 1, 1);
    }
    left.first = list.template apply<kScatteredLanes>(action, left, step, items.run);
    list.template apply<1>(action, left, step, items.run);
  }
}

template <class Sampler, class Action>
void run_taps(std::string_view op, const Sampler& sampler, const Action& action, Items items,
              c10::Device device) {
  if (!device.is_cpu()) {
    if (Action::kAddsToMap) {  // in the order in which the threads arrive
      at::Context::alertNotDeterministic("paddle_compat::" + std::string(op));
    }
    if constexpr (kWithCuda) {
      for_each_on_cuda(OneElement<Sampler, Action>{sampler, action, items},
                       items.count * items.channels, device);
    }
  } else if constexpr (Action::kAddsToMap) {
    in_shares(items.channels, kAdjacentLanes, [&](int64_t begin, int64_t end) {
      run_on_thread(sampler, action, items, {0, items.count}, {begin, end});
    });
  } else {
    in_shares(items.count, 16, [&](int64_t begin, int64_t end) {
      run_on_thread(sampler, action, items, {begin, end}, {0, items.channels});
    });
  }
}

}  // namespace paddle_compat
