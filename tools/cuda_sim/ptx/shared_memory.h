// The shared memory of one block. It remembers which threads last used each byte and when, so it
// finds a missing barrier in whatever order the threads happen to run.

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ptx/warp.h"

namespace cuda_sim::ptx {

enum class Use : std::uint8_t { kRead, kWrite, kAtomic };

class SharedMemory {
 public:
  // Variables lie far apart, so that an overrun of one never lands in the next.
  static Address address_of(size_t variable) { return kBase + (variable * kSpacing); }
  static bool covers(Address address) { return address >= kBase && address <= UINT32_MAX; }

  SharedMemory(const std::vector<size_t>& variable_sizes, size_t threads);

  // Forgets what the last block wrote.
  void start_block();
  void synchronize_block();
  void synchronize_warp(unsigned first_thread, Lanes lanes);

  // The bytes at an address. Throws if they are out of bounds, unwritten or raced for.
  std::byte* access(Address address, size_t bytes, unsigned thread, Use use);

 private:
  static constexpr Address kBase = 1U << 30U;
  static constexpr Address kSpacing = 1U << 20U;

  using Time = std::uint32_t;  // advances at every barrier

  struct Visit {
    Time time = 0;
    std::uint16_t thread = 0;
    bool is_atomic = false;
  };

  // Of two readers, at least one is not the thread that writes next.
  struct History {
    Visit write;
    std::array<Visit, 2> reads;
  };

  struct Variable {
    std::vector<std::byte> bytes;
    std::vector<History> histories;
  };

  bool races(const Visit& earlier, const Visit& later) const;
  void record(History& history, unsigned thread, Use use) const;

  std::vector<Variable> variables_;
  Time now_ = 0;
  Time block_start_ = 0;
  Time last_barrier_ = 0;
  // When each thread last met each lane of its warp at a __syncwarp().
  std::vector<std::array<Time, kWarpSize>> last_meetings_;
};

}  // namespace cuda_sim::ptx
