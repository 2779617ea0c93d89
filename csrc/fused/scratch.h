// Working memory for a kernel, which each thread keeps from one call to the next.

#pragma once

#include <cstdint>

namespace paddle_compat {

// It starts on a cache line, and its contents are arbitrary. A thread may have one at a time.
class Scratch {
 public:
  explicit Scratch(std::int64_t floats);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  float* data() const { return data_; }

 private:
  float* data_;
};

}  // namespace paddle_compat
