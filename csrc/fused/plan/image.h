// Note [Deferred images]
// A plan's steps read an image row by row. So the result of a step that only moves or scales
// pixels, such as a concatenation, an upsampling or a gate, need never be stored: it is a function
// that writes a row into the reader's scratch memory. Such a result travels as a meta tensor, which
// has the right sizes and carries the function. It is stored once some step needs all of it.

#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "fused/plan/arena.h"
#include "fused/plan/pixels.h"

namespace paddle_compat::plan {

// Whether the kernels may read it: a plain float32 CPU tensor with elements, of which no derivative
// is wanted.
bool is_readable(const at::Tensor& tensor);

// Whether it is a deferred image, or a readable tensor with four axes.
bool is_image(const at::Tensor& tensor);

// Whether it is an image whose rows can be read without transposing them.
bool is_channels_last_image(const at::Tensor& tensor);

// A deferred image as a channels-last tensor. Any other tensor is returned as it is.
at::Tensor stored(const at::Tensor& tensor, Arena* arena);

class Image {
 public:
  // It may run on any thread, and must not use Scratch.
  using Writer = std::function<void(int64_t sample, int64_t row, PixelRoom to)>;

  // For a tensor that is_image.
  explicit Image(const at::Tensor& tensor);

  // `passes` says how often the writer goes over a row, with the writers that it calls.
  static at::Tensor deferred(at::IntArrayRef sizes, int passes, Writer writer);

  int64_t batch() const { return sizes_[0]; }
  int64_t channels() const { return sizes_[1]; }
  int64_t height() const { return sizes_[2]; }
  int64_t width() const { return sizes_[3]; }
  int64_t row_floats() const { return width() * channels(); }
  // Of going over it once, for in_shares.
  double cost() const;
  int passes() const;

  // Null unless it is stored, channels-last and without gaps.
  const float* dense() const { return is_dense_ ? data_ : nullptr; }
  // Makes it dense, and returns that.
  const float* make_dense(Arena* arena);
  const at::Tensor& tensor() const { return tensor_; }

  // The row where it lies, or else after writing it into `room`.
  Pixels read_row(int64_t sample, int64_t row, PixelRoom room) const;
  void write_row(int64_t sample, int64_t row, PixelRoom to) const;
  // The same as read_row, with no gaps between the pixels.
  const float* dense_row(int64_t sample, int64_t row, float* room) const;

  struct Recipe;

 private:
  at::Tensor tensor_;
  Recipe* recipe_;  // tensor_ owns it; null unless the image is deferred
  std::array<int64_t, 4> sizes_{};
  std::array<int64_t, 4> strides_{};
  const float* data_ = nullptr;
  bool is_dense_ = false;
};

}  // namespace paddle_compat::plan
