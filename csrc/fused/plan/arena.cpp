#include "fused/plan/arena.h"

#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/strides.h>

#include <algorithm>

#include "core/huge_pages.h"

namespace paddle_compat::plan {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kHasBuffer = false;  // the sanitizer cannot see an overrun inside one
#else
constexpr bool kHasBuffer = true;
#endif

at::Tensor from_heap(at::IntArrayRef sizes, at::IntArrayRef strides) {
  at::Tensor tensor = at::detail::empty_strided_cpu(sizes, strides, at::kFloat);
  ask_for_huge_pages(tensor.mutable_data_ptr(), tensor.nbytes());
  return tensor;
}

at::Tensor inside(const std::shared_ptr<c10::DataPtr>& buffer, size_t offset, size_t bytes) {
  using Owner = std::shared_ptr<c10::DataPtr>;
  c10::DataPtr data(
      static_cast<char*>(buffer->get()) + offset, new Owner(buffer),
      [](void* owner) { delete static_cast<Owner*>(owner); }, at::kCPU);
  c10::Storage storage(c10::Storage::use_byte_size_t(), bytes, std::move(data));
  return at::detail::make_tensor<c10::TensorImpl>(std::move(storage),
                                                  c10::DispatchKeySet(c10::DispatchKey::CPU),
                                                  caffe2::TypeMeta::Make<float>());
}

}  // namespace

at::Tensor Arena::empty(at::IntArrayRef sizes, at::IntArrayRef strides) {
  constexpr size_t kCacheLine = 64;
  const size_t exact = at::detail::computeStorageNbytes(sizes, strides, sizeof(float));
  const size_t bytes = (exact + kCacheLine - 1) / kCacheLine * kCacheLine;
  std::erase_if(blocks_, [](const Block& block) { return block.storage.expired(); });
  size_t offset = 0;
  auto next = blocks_.begin();
  for (; next != blocks_.end() && next->offset - offset < bytes; ++next) {
    offset = next->offset + next->bytes;
  }
  at::Tensor tensor;
  if (offset + bytes <= capacity_) {
    tensor = inside(buffer_, offset, exact);
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  } else {
    tensor = from_heap(sizes, strides);
  }
  blocks_.insert(next, {offset, bytes, tensor.storage().getWeakStorageImpl()});
  recently_used_ = std::max(recently_used_, offset + bytes);
  return tensor;
}

bool Arena::holds(const at::Tensor& tensor) const {
  const auto is_its_block = [&](const Block& block) {
    return block.storage._unsafe_get_target() == tensor.storage().unsafeGetStorageImpl() &&
           block.offset + block.bytes <= capacity_;
  };
  return tensor.has_storage() && std::ranges::any_of(blocks_, is_its_block);
}

void Arena::fit_to_use() {
  constexpr int kRecentCalls = 256;
  most_used_ = std::max(most_used_, recently_used_);
  if (most_used_ > capacity_) {
    resize(most_used_);
  }
  if (++recent_calls_ == kRecentCalls) {
    if (2 * recently_used_ < most_used_) {
      resize(recently_used_);
    }
    recently_used_ = 0;
    recent_calls_ = 0;
  }
}

// The spare half is only addresses until a larger call writes to it.
void Arena::resize(size_t need) {
  blocks_.clear();
  buffer_.reset();
  capacity_ = 0;
  most_used_ = need;
  if (kHasBuffer) {
    buffer_ = std::make_shared<c10::DataPtr>(c10::GetCPUAllocator()->allocate(2 * need));
    capacity_ = 2 * need;
    ask_for_huge_pages(buffer_->get(), capacity_);
  }
}

std::shared_ptr<Arenas> Arenas::shared() {
  static std::mutex mutex;
  static std::weak_ptr<Arenas> existing;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Arenas> arenas = existing.lock();
  if (arenas == nullptr) {
    existing = arenas = std::make_shared<Arenas>();
  }
  return arenas;
}

std::unique_ptr<Arena> Arenas::take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    return std::make_unique<Arena>();
  }
  std::unique_ptr<Arena> arena = std::move(idle_.back());
  idle_.pop_back();
  return arena;
}

void Arenas::give_back(std::unique_ptr<Arena> arena) {
  arena->fit_to_use();
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(arena));
}

at::Tensor new_tensor(Arena* arena, at::IntArrayRef sizes, at::MemoryFormat format) {
  const at::DimVector strides = format == at::MemoryFormat::ChannelsLast
                                    ? at::DimVector(c10::get_channels_last_strides_2d(sizes))
                                    : c10::contiguous_strides(sizes);
  return arena == nullptr ? from_heap(sizes, strides) : arena->empty(sizes, strides);
}

}  // namespace paddle_compat::plan
