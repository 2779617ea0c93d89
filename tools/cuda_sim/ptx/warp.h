// The state of 32 threads. They take each instruction together, which spreads the cost of
// interpreting it.

#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>
#include <vector>

#include "runtime/memory.h"

namespace cuda_sim::ptx {

inline constexpr unsigned kWarpSize = 32;

using Word = std::uint64_t;
using Lanes = std::uint32_t;  // one bit for each thread
inline constexpr Lanes kAllLanes = ~Lanes{0};

// An index into Warp::slots. Registers, constants, labels and the addresses of variables each have
// one, so an instruction reads all its operands alike.
using Slot = size_t;

// Parameters and local variables have addresses from here on, which leaves null invalid.
inline constexpr Address kPrivateBase = 1U << 16U;

class SharedMemory;

struct Votes {
  unsigned yes = 0;
  unsigned no = 0;
};

struct Warp {
  std::vector<std::array<Word, kWarpSize>> slots;
  std::vector<std::byte> private_memory;
  int device = 0;
  unsigned first_thread = 0;  // its number in the block
  SharedMemory* shared = nullptr;
  Votes block_votes;  // at the last barrier

  Lanes lanes_where(Slot predicate) const {
    Lanes lanes = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      lanes |= static_cast<Lanes>(slots[predicate][lane] & 1U) << lane;
    }
    return lanes;
  }

  template <class T>
  T get(Slot slot, int lane) const {
    if constexpr (std::is_same_v<T, bool>) {
      return (slots[slot][lane] & 1U) != 0;
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(slots[slot][lane]);
    } else {
      T value;
      std::memcpy(&value, &slots[slot][lane], sizeof(T));
      return value;
    }
  }

  // A signed integer is extended, because a load may name a register wider than its type.
  template <class T>
  void set(Slot slot, int lane, T value) {
    Word word = 0;
    if constexpr (std::is_integral_v<T>) {
      word = static_cast<Word>(value);  // NOLINT(bugprone-signed-char-misuse)
    } else {
      std::memcpy(&word, &value, sizeof(T));
    }
    slots[slot][lane] = word;
  }
};

inline bool has_lane(Lanes lanes, int lane) {
  return ((lanes >> lane) & 1U) != 0;
}

void for_each_lane(Lanes lanes, const auto& work) {
  for (; lanes != 0; lanes &= lanes - 1) {
    work(std::countr_zero(lanes));
  }
}

// What one instruction does to the given threads.
using Step = std::function<void(Warp&, Lanes)>;

}  // namespace cuda_sim::ptx
