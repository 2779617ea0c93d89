#include "core/recycler.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/env.h>

#include <array>
#include <atomic>
#include <new>
#include <span>

#include "core/huge_pages.h"

namespace paddle_compat {
namespace {

constexpr size_t kSmallest = size_t{128} << 10U;  // from here glibc may go to the kernel
constexpr size_t kLarge = size_t{1} << 20U;
constexpr size_t kLargest = size_t{16} << 20U;

// The header of an allocation; the data follows it.
struct alignas(c10::gAlignment) Block {
  size_t bytes;
};

// No lock, so that a forked child cannot inherit one that is held.
std::array<std::atomic<Block*>, 8> kept_small;
std::array<std::atomic<Block*>, 4> kept_large;

std::span<std::atomic<Block*>> kept(size_t bytes) {
  if (bytes < kLarge) {
    return kept_small;
  }
  return kept_large;
}

// Newest first. The oldest falls off the end.
void keep(Block* block) {
  for (std::atomic<Block*>& slot : kept(block->bytes)) {
    block = slot.exchange(block);
    if (block == nullptr) {
      return;
    }
  }
  c10::free_cpu(block);
}

Block* take(size_t bytes) {
  for (std::atomic<Block*>& slot : kept(bytes)) {
    Block* block = slot.exchange(nullptr);
    if (block != nullptr && block->bytes == bytes) {
      return block;
    }
    c10::free_cpu(slot.exchange(block));  // null, unless another thread has just filled the slot
  }
  void* fresh = c10::alloc_cpu(sizeof(Block) + bytes);
  ask_for_huge_pages(fresh, sizeof(Block) + bytes);
  return new (fresh) Block{bytes};
}

void release(void* data) {
  c10::profiledCPUMemoryReporter().Delete(data);
  keep(static_cast<Block*>(data) - 1);
}

struct Recycler final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    if (recycler_for(bytes) == nullptr) {  // a storage that is being resized
      return c10::GetCPUAllocator()->allocate(bytes);
    }
    void* data = take(bytes) + 1;
    c10::profiledCPUMemoryReporter().New(data, bytes);
    return {data, data, release, c10::Device(c10::kCPU)};
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }
};

}  // namespace

c10::Allocator* recycler_for(size_t bytes) {
  static Recycler recycler;
  static const bool enabled = c10::utils::get_env("PADDLE_COMPAT_RECYCLE") != "0";
  const bool applies = enabled && bytes >= kSmallest && bytes <= kLargest &&
                       c10::GetCPUAllocator() == c10::GetDefaultCPUAllocator();
  return applies ? &recycler : nullptr;
}

}  // namespace paddle_compat
