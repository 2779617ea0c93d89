// Runs a launch, one block after the other. A warp runs until all its threads wait or have
// returned.

#include <algorithm>
#include <cfenv>
#include <map>

#include "ptx/kernel.h"
#include "ptx/shared_memory.h"
#include "runtime/error.h"

namespace cuda_sim::ptx {
namespace {

// A GPU does not follow the host's floating-point modes, such as torch.set_flush_denormal.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&host_);
    std::fesetenv(FE_DFL_ENV);  // NOLINT(*-no-int-to-ptr)
  }
  ~DefaultFloatingPoint() { std::fesetenv(&host_); }

 private:
  std::fenv_t host_{};
};

Lanes passing_guard(const Statement& statement, const Warp& warp, Lanes lanes) {
  if (!statement.guard.has_value()) {
    return lanes;
  }
  const Lanes set = warp.lanes_where(*statement.guard);
  return lanes & (statement.guard_negated ? ~set : set);
}

// Where the threads of one warp are in the code.
class Progress {
 public:
  Progress(const std::vector<Statement>& code, Warp& warp, Lanes lanes)
      : code_(code), warp_(warp), live_(lanes), ready_{{0, lanes}} {}

  // Until every thread has returned or waits for the block.
  void run() {
    while (!ready_.empty() || release_warp_peers()) {
      run_hindmost();
    }
  }

  bool has_returned() const { return live_ == 0; }

  // The barrier at which all the live threads wait.
  std::optional<size_t> barrier() const {
    const size_t position = blocked_.begin()->first;
    const bool is_one = blocked_.size() == 1 && code_[position].waits_for == Peers::kBlock;
    return is_one ? std::optional(position) : std::nullopt;
  }

  void cast_votes(Slot predicate, Votes& votes) const {
    const Lanes yes = warp_.lanes_where(predicate);
    votes.yes += std::popcount(live_ & yes);
    votes.no += std::popcount(live_ & ~yes);
  }

  void pass_barrier(size_t position, Votes votes) {
    warp_.block_votes = votes;
    release(position, live_);
  }

 private:
  // Threads that branch apart stop at their positions. Those furthest behind always run first, so
  // the groups join again where their paths do.
  void run_hindmost() {
    auto [position, lanes] = std::pair<size_t, Lanes>(*ready_.begin());
    ready_.erase(ready_.begin());
    while (lanes != 0 && (ready_.empty() || position < ready_.begin()->first)) {
      const Statement& statement = code_.at(position++);
      const Lanes active = passing_guard(statement, warp_, lanes);
      if (active == 0) {
        continue;
      }
      if (statement.waits_for != Peers::kNone) {
        blocked_[position - 1] |= active;
      } else if (statement.step) {
        statement.step(warp_, active);
        continue;
      } else {
        jump(statement, active);
      }
      lanes &= ~active;
    }
    if (lanes != 0) {
      ready_[position] |= lanes;
    }
  }

  void jump(const Statement& statement, Lanes lanes) {
    const auto go_to = [&](size_t label, Lanes going) {
      ready_[warp_.get<Word>(statement.labels.at(label), 0)] |= going;
    };
    if (statement.labels.empty()) {
      live_ &= ~lanes;
    } else if (statement.operand.has_value()) {
      for_each_lane(lanes, [&, index = *statement.operand](int lane) {
        go_to(warp_.get<std::uint32_t>(index, lane), Lanes{1} << lane);
      });
    } else {
      go_to(0, lanes);
    }
  }

  // Lets one group go on whose mask names no live thread that is elsewhere.
  bool release_warp_peers() {
    for (const auto [position, lanes] : blocked_) {
      const Statement& statement = code_[position];
      if (statement.waits_for != Peers::kWarp || !statement.operand.has_value()) {
        continue;
      }
      for (Lanes rest = lanes; rest != 0; rest &= rest - 1) {
        const int lane = std::countr_zero(rest);
        const Lanes peers = warp_.get<Lanes>(*statement.operand, lane) & live_;
        if (!has_lane(peers, lane)) {
          throw Error(cudaErrorIllegalInstruction, "a thread that is not in its own mask");
        }
        if ((peers & ~lanes) == 0) {
          release(position, peers);
          return true;
        }
      }
    }
    return false;
  }

  void release(size_t position, Lanes lanes) {
    code_[position].step(warp_, lanes);
    ready_[position + 1] |= lanes;
    blocked_[position] &= ~lanes;
    if (blocked_[position] == 0) {
      blocked_.erase(position);
    }
  }

  const std::vector<Statement>& code_;
  Warp& warp_;
  Lanes live_;
  std::map<size_t, Lanes> ready_;
  std::map<size_t, Lanes> blocked_;
};

// As on a GPU, a barrier does not wait for threads that have returned.
void run_together(const std::vector<Statement>& code, std::span<Progress> warps,
                  SharedMemory& shared) {
  while (true) {
    std::optional<size_t> barrier;
    Votes votes;
    for (Progress& warp : warps) {
      warp.run();
      if (warp.has_returned()) {
        continue;
      }
      const auto own = warp.barrier();
      if (!own.has_value() || *own != barrier.value_or(*own)) {
        throw Error(cudaErrorLaunchFailure,
                    "a barrier, shuffle or vote that not all its live threads reach");
      }
      barrier = own;
      if (const auto predicate = code[*own].operand) {
        warp.cast_votes(*predicate, votes);
      }
    }
    if (!barrier.has_value()) {
      return;
    }
    shared.synchronize_block();
    for (Progress& warp : warps) {
      if (!warp.has_returned()) {
        warp.pass_barrier(*barrier, votes);
      }
    }
  }
}

Word volume(dim3 size) {
  return Word{size.x} * size.y * size.z;
}

std::array<Word, 3> unravel(Word index, dim3 size) {
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

void set_in_every_lane(Warp& warp, const Coordinates& slots, const std::array<Word, 3>& values) {
  for (size_t axis = 0; axis < slots.size(); ++axis) {
    warp.slots[slots[axis]].fill(values[axis]);
  }
}

// Makes `warp` the threads of a block from `first` on, and returns the lanes that exist.
Lanes assign_threads(const Kernel& kernel, Warp& warp, dim3 block, unsigned first) {
  const Lanes lanes = kAllLanes >> (kWarpSize - std::min<Word>(kWarpSize, volume(block) - first));
  warp.first_thread = first;
  for_each_lane(lanes, [&](int lane) {
    const auto thread = unravel(first + lane, block);
    for (size_t axis = 0; axis < thread.size(); ++axis) {
      warp.set(kernel.thread[axis], lane, thread[axis]);
    }
  });
  return lanes;
}

// Runs those warps of every block that start at thread `first`, as many as there are `warps`.
void run_grid(const Kernel& kernel, const Launch& launch, std::span<Warp> warps, unsigned first) {
  std::vector<Lanes> lanes;
  for (Warp& warp : warps) {
    lanes.push_back(assign_threads(kernel, warp, launch.block_size, first));
    first += kWarpSize;
  }
  SharedMemory& shared = *kernel.warp.shared;
  std::vector<Progress> progress;
  for (Word index = 0; index < volume(launch.grid_size); ++index) {
    progress.clear();
    for (size_t i = 0; i < warps.size(); ++i) {
      set_in_every_lane(warps[i], kernel.block, unravel(index, launch.grid_size));
      progress.emplace_back(kernel.code, warps[i], lanes[i]);
    }
    shared.start_block();
    run_together(kernel.code, progress, shared);
  }
}

}  // namespace

void execute(Kernel& kernel, const Launch& launch) {
  const DefaultFloatingPoint modes;
  Warp& warp = kernel.warp;
  warp.device = launch.device;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    std::ranges::copy(launch.arguments[i], &warp.private_memory[kernel.parameters[i].offset]);
  }
  const dim3 grid = launch.grid_size;
  const dim3 block = launch.block_size;
  set_in_every_lane(warp, kernel.grid_size, {grid.x, grid.y, grid.z});
  set_in_every_lane(warp, kernel.block_size, {block.x, block.y, block.z});
  std::vector<size_t> shared_sizes = kernel.shared_sizes;
  shared_sizes[0] = launch.shared_bytes;
  SharedMemory shared(shared_sizes, volume(block));
  warp.shared = &shared;
  const bool has_barrier = std::ranges::any_of(
      kernel.code, [](const Statement& statement) { return statement.waits_for == Peers::kBlock; });
  if (has_barrier || shared_sizes.size() > 1 || launch.shared_bytes > 0) {
    std::vector<Warp> warps((volume(block) + kWarpSize - 1) / kWarpSize, warp);
    run_grid(kernel, launch, warps, 0);
    return;
  }
  // Independent warps take turns with one set of registers, which stays in the host's cache.
  for (unsigned first = 0; first < volume(block); first += kWarpSize) {
    run_grid(kernel, launch, {&warp, 1}, first);
  }
}

}  // namespace cuda_sim::ptx
