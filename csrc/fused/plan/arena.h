// The memory of a plan's intermediate results. See Note [Plans].

#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <mutex>
#include <vector>

namespace paddle_compat::plan {

// One buffer, in which each tensor takes the first gap that it fits. So the layout follows each
// call's own sizes, and memory that is still in the cache is used again first. A tensor that would
// end beyond the buffer comes from the heap, and the next call gets a larger buffer.
class Arena {
 public:
  at::Tensor empty(at::IntArrayRef sizes, at::IntArrayRef strides);
  bool holds(const at::Tensor& tensor) const;
  // After each call. It also shrinks a buffer that many calls have left mostly unused.
  void fit_to_use();

 private:
  struct Block {
    size_t offset;
    size_t bytes;
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  // its views keep it alive too
  };

  void resize(size_t need);

  std::shared_ptr<c10::DataPtr> buffer_;  // each tensor in it owns it too
  size_t capacity_ = 0;
  std::vector<Block> blocks_;  // by offset
  size_t most_used_ = 0;       // of this buffer
  size_t recently_used_ = 0;
  int recent_calls_ = 0;
};

// The arenas that no call is using. All plans share them, and they go with the last plan.
class Arenas {
 public:
  static std::shared_ptr<Arenas> shared();

  std::unique_ptr<Arena> take();
  void give_back(std::unique_ptr<Arena> arena);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Arena>> idle_;
};

// An uninitialised float32 tensor, from the heap if there is no arena.
at::Tensor new_tensor(Arena* arena, at::IntArrayRef sizes,
                      at::MemoryFormat format = at::MemoryFormat::Contiguous);

}  // namespace paddle_compat::plan
