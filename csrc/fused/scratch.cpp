#include "fused/scratch.h"

#include <memory>
#include <new>

namespace paddle_compat {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr std::int64_t kMostKeptFloats = 2 << 20;

struct Kept {
  struct Free {
    void operator()(float* data) const { ::operator delete(data, kCacheLine); }
  };

  std::unique_ptr<float, Free> data;
  std::int64_t floats = 0;
};

thread_local Kept kept;

}  // namespace

Scratch::Scratch(std::int64_t floats) {
  if (floats > kept.floats) {
    kept = {};
    kept.data.reset(static_cast<float*>(::operator new(floats * sizeof(float), kCacheLine)));
    kept.floats = floats;
  }
  data_ = kept.data.get();
}

Scratch::~Scratch() {
#ifdef __SANITIZE_ADDRESS__
  constexpr bool kIsSanitized = true;  // it finds an overrun only in a block of the exact size
#else
  constexpr bool kIsSanitized = false;
#endif
  if (kIsSanitized || kept.floats > kMostKeptFloats) {
    kept = {};
  }
}

}  // namespace paddle_compat
