#include "fused/plan/image.h"

#include <ATen/EmptyTensor.h>

#include "composite/plain.h"
#include "core/threads.h"
#include "core/tracking.h"
#include "elementwise/cpu_loop.h"

namespace paddle_compat::plan {

struct Image::Recipe : c10::BackendMeta {
  Recipe(Writer writer, int passes) : writer(std::move(writer)), passes(passes) {}

  Writer writer;
  int passes;
  at::Tensor stored;
};

namespace {

Image::Recipe* recipe_of(const at::Tensor& tensor) {
  return tensor.is_meta()
             ? dynamic_cast<Image::Recipe*>(tensor.unsafeGetTensorImpl()->get_backend_meta())
             : nullptr;
}

}  // namespace

const PixelKernels& pixel_kernels() {
  static const PixelKernels kKernels =
      elementwise::visit_isa([]<elementwise::Isa kIsa> { return compiled_pixel_kernels<kIsa>(); });
  return kKernels;
}

bool is_readable(const at::Tensor& tensor) {
  return is_plain_cpu(tensor) && tensor.layout() == at::kStrided &&
         tensor.scalar_type() == at::kFloat && tensor.numel() > 0 && !tensor.is_neg() &&
         !tensor._is_zerotensor() && !needs_gradient(tensor) && !has_tangent(tensor);
}

bool is_image(const at::Tensor& tensor) {
  return recipe_of(tensor) != nullptr || (is_readable(tensor) && tensor.dim() == 4);
}

bool is_channels_last_image(const at::Tensor& tensor) {
  return is_image(tensor) && (tensor.is_meta() || tensor.stride(1) == 1 || tensor.size(1) == 1);
}

at::Tensor stored(const at::Tensor& tensor, Arena* arena) {
  if (recipe_of(tensor) == nullptr) {
    return tensor;
  }
  Image image(tensor);
  image.make_dense(arena);
  return image.tensor();
}

Image::Image(const at::Tensor& tensor) : tensor_(tensor), recipe_(recipe_of(tensor)) {
  if (recipe_ != nullptr && recipe_->stored.defined()) {
    tensor_ = recipe_->stored;
    recipe_ = nullptr;
  }
  std::ranges::copy(tensor_.sizes(), sizes_.begin());
  if (recipe_ == nullptr) {
    std::ranges::copy(tensor_.strides(), strides_.begin());
    data_ = tensor_.const_data_ptr<float>();
    is_dense_ = tensor_.is_contiguous(at::MemoryFormat::ChannelsLast);
  }
}

at::Tensor Image::deferred(at::IntArrayRef sizes, int passes, Writer writer) {
  at::Tensor tensor = at::detail::empty_meta(sizes, at::kFloat);
  tensor.unsafeGetTensorImpl()->set_backend_meta(
      c10::make_intrusive<Recipe>(std::move(writer), passes));
  return tensor;
}

double Image::cost() const {
  return static_cast<double>(tensor_.numel()) * kCostOfMoving;
}

int Image::passes() const {
  return recipe_ == nullptr ? 0 : recipe_->passes;
}

const float* Image::make_dense(Arena* arena) {
  if (is_dense_) {
    return data_;
  }
  if (recipe_ != nullptr && recipe_->stored.defined()) {
    *this = Image(recipe_->stored);
    return data_;
  }
  const at::Tensor tensor = new_tensor(arena, sizes_, at::MemoryFormat::ChannelsLast);
  auto* const data = tensor.mutable_data_ptr<float>();
  in_ranges(batch() * height(), cost(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      write_row(i / height(), i % height(), {data + (i * row_floats()), channels()});
    }
  });
  if (recipe_ != nullptr) {  // later readers copy the rows, which frees what they were made from
    recipe_->stored = tensor;
    recipe_->writer = std::bind_front(&Image::write_row, Image(tensor));
  }
  *this = Image(tensor);
  return data_;
}

Pixels Image::read_row(int64_t sample, int64_t row, PixelRoom room) const {
  if (recipe_ != nullptr) {
    recipe_->writer(sample, row, room);
    return {room.data, room.step};
  }
  const Pixels own{data_ + (sample * strides_[0]) + (row * strides_[2]), strides_[3]};
  if (strides_[1] == 1 || channels() == 1) {
    return own;
  }
  pixel_kernels().interleave(own, strides_[1], room, width(), channels());
  return {room.data, room.step};
}

void Image::write_row(int64_t sample, int64_t row, PixelRoom to) const {
  const Pixels pixels = read_row(sample, row, to);
  if (pixels.data != to.data) {
    pixel_kernels().copy(pixels, nullptr, to, width(), channels());
  }
}

const float* Image::dense_row(int64_t sample, int64_t row, float* room) const {
  if (is_dense_) {
    return data_ + (((sample * height()) + row) * row_floats());
  }
  write_row(sample, row, {room, channels()});
  return room;
}

}  // namespace paddle_compat::plan
