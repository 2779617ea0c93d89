// Shares a kernel's work among torch's threads, at a cost of about a microsecond.

#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace paddle_compat {

// Calls work(share, shares) for each share. `cost` is the whole work in multiply-adds, and decides
// how many threads are worth waking. It does not pass on the caller's thread-local state, so the
// work must call no operator.
void in_shares(double cost, c10::function_ref<void(int share, int shares)> work);

// Reading and writing one float takes about as long as this many multiply-adds.
inline constexpr double kCostOfMoving = 8;

// Calls work(begin, end) for one range of the numbers below `count` on each thread.
inline void in_ranges(std::int64_t count, double cost,
                      c10::function_ref<void(std::int64_t begin, std::int64_t end)> work) {
  in_shares(cost, [&](int share, int shares) {
    work(count * share / shares, count * (share + 1) / shares);
  });
}

// Calls work(i) for each i below `count`, with the caller's thread-local state.
void on_threads(std::int64_t count, c10::function_ref<void(std::int64_t)> work);

}  // namespace paddle_compat
