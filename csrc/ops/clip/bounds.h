// From clip's arguments to the two values that its kernels compare with.

#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <optional>
#include <string_view>

#include "core/version.h"
#include "elementwise/uniform.h"
#include "ops/clip/clip.h"

namespace paddle_compat {

class Bounds {
 public:
  // Checks everything but the bounds' values. Refers to its arguments, and must not outlive them.
  Bounds(std::string_view op, const at::Tensor& x, const OptionalScalar& min,
         const OptionalScalar& max, const OptionalTensor& min_tensor,
         const OptionalTensor& max_tensor, std::string_view version);

  // The dtype of the out-of-place result.
  c10::ScalarType result_dtype() const;

  bool gradient_passes_at_bounds() const { return version_ == Version::k3_3; }

  // lo and hi in `dtype`, checked for their order. On the meta device they are placeholders.
  std::array<elementwise::Uniform, 2> resolve(c10::ScalarType dtype) const;

 private:
  // At most one is set.
  struct Side {
    const at::Scalar* number = nullptr;
    const at::Tensor* tensor = nullptr;
  };

  Side choose(const char* number_name, const OptionalScalar& number, const char* tensor_name,
              const OptionalTensor& tensor) const;

  std::string_view op_;
  const at::Tensor& x_;
  Version version_;
  std::array<Side, 2> sides_;  // min, max
};

}  // namespace paddle_compat
