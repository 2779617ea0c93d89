#include "ptx/shared_memory.h"

#include <string>

#include "runtime/error.h"

namespace cuda_sim::ptx {

SharedMemory::SharedMemory(const std::vector<size_t>& variable_sizes, size_t threads)
    : last_meetings_(threads) {
  constexpr size_t kLimit = size_t{48} << 10U;  // of a kernel that has not asked for more
  size_t total = 0;
  for (const size_t size : variable_sizes) {
    total += size;
    if (total > kLimit) {
      throw Error(cudaErrorInvalidValue, "more than 48 KiB of shared memory");
    }
    variables_.push_back(
        {.bytes = std::vector<std::byte>(size), .histories = std::vector<History>(size)});
  }
}

void SharedMemory::start_block() {
  synchronize_block();
  block_start_ = now_;
}

void SharedMemory::synchronize_block() {
  last_barrier_ = ++now_;
}

void SharedMemory::synchronize_warp(unsigned first_thread, Lanes lanes) {
  ++now_;
  for_each_lane(lanes, [&](int lane) {
    for_each_lane(lanes, [&](int other) { last_meetings_[first_thread + lane][other] = now_; });
  });
}

std::byte* SharedMemory::access(Address address, size_t bytes, unsigned thread, Use use) {
  const size_t index = (address - kBase) / kSpacing;
  const size_t offset = address % kSpacing;
  if (index >= variables_.size() || offset + bytes > variables_[index].bytes.size()) {
    throw Error(cudaErrorIllegalAddress, "an access outside every shared variable");
  }
  Variable& variable = variables_[index];
  for (size_t byte = offset; byte < offset + bytes; ++byte) {
    record(variable.histories[byte], thread, use);
  }
  return &variable.bytes[offset];
}

bool SharedMemory::races(const Visit& earlier, const Visit& later) const {
  if (earlier.time < last_barrier_ || earlier.thread == later.thread ||
      (earlier.is_atomic && later.is_atomic)) {
    return false;
  }
  return earlier.thread / kWarpSize != later.thread / kWarpSize ||
         earlier.time >= last_meetings_[later.thread][earlier.thread % kWarpSize];
}

void SharedMemory::record(History& history, unsigned thread, Use use) const {
  const Visit visit{
      .time = now_, .thread = static_cast<std::uint16_t>(thread), .is_atomic = use == Use::kAtomic};
  const auto check_after = [&](const Visit& earlier) {
    if (races(earlier, visit)) {
      throw Error(cudaErrorLaunchFailure, "a race on shared memory: no barrier between threads " +
                                              std::to_string(earlier.thread) + " and " +
                                              std::to_string(thread));
    }
  };
  if (use != Use::kWrite && history.write.time < block_start_) {
    throw Error(cudaErrorLaunchFailure, "a read of shared memory that nothing has written");
  }
  check_after(history.write);
  if (use == Use::kRead) {
    if (history.reads[0].thread != thread) {
      history.reads[1] = history.reads[0];
    }
    history.reads[0] = visit;
    return;
  }
  for (const Visit& read : history.reads) {
    check_after(read);
  }
  history.write = visit;
}

}  // namespace cuda_sim::ptx
