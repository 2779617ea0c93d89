// Runs a channel pass on tensors. See Note [Channel passes].

#pragma once

#include <ATen/core/Tensor.h>

#include "fused/epilogue/passes.h"

namespace paddle_compat::channels {

// The caller has checked the tensors: see is_like and is_vector_for.
struct Call {
  Pass pass;
  Settings settings;
  at::Tensor like;  // it gives the outputs their shape, dtype and layout; the channels are axis 1
  Inputs<at::Tensor> inputs{};
  Parameters<at::Tensor> parameters{};
  std::array<bool, kMaxOutputs> wanted_outputs{};
  // A result is wanted where this has a tensor, whose shape and dtype it gets.
  std::array<at::Tensor, kMaxResults> results_like{};

  enum class Results : std::uint8_t {
    kFresh,
    kInPlace,  // written into results_like
    kPartial,  // for the kTotals of another pass, which adds them up itself and so saves a launch
  };
  Results results = Results::kFresh;
  at::Tensor counter{};  // optional; a pass without sums clears it, and one with sums uses it
};

struct Outcome {
  std::array<at::Tensor, kMaxOutputs> outputs;
  std::array<at::Tensor, kMaxResults> results;
};

using Runner = Outcome (*)(const Call&);

Outcome by_kernels(const Call& call);
// Differentiable, and for any kind of tensor.
Outcome by_aten(const Call& call);

// For a forward pass on x whose gradient will add up those vectors' sums. It is undefined if none
// is needed. See Note [The last block], in kernels_cuda.cu.
at::Tensor new_counter(const at::Tensor& x, c10::ArrayRef<at::Tensor> vectors);

// Whether each that is defined is_plain, and has no tangent.
bool are_plain(c10::ArrayRef<at::Tensor> tensors);
// Whether the kernels can take x.
bool is_image(const at::Tensor& x);
// These two are also true of an undefined tensor.
bool is_like(const at::Tensor& tensor, const at::Tensor& x);
// Whether it broadcasts to x as one number, or as one for each channel. A 1-D tensor lies along the
// channels. Its dtype is x's, or the one that x computes in.
bool is_vector_for(const at::Tensor& vector, const at::Tensor& x);

// A vector as it broadcasts to x.
at::Tensor along_channels(const at::Tensor& vector, const at::Tensor& x);

}  // namespace paddle_compat::channels
