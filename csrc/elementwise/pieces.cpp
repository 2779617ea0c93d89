#include "elementwise/pieces.h"

#include <ATen/ExpandUtils.h>
#include <ATen/Parallel.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/sum.h>
#include <c10/util/accumulate.h>

#include <algorithm>

#include "elementwise/launch.h"

namespace paddle_compat::elementwise {
namespace {

constexpr int64_t kCpuPiecePerThread = int64_t{1} << 16;
constexpr int64_t kCudaPiece = int64_t{1} << 24;

// Tensors of one rank, in which size 1 marks a broadcast axis.
using Aligned = c10::SmallVector<at::Tensor, kMaxInputs>;

at::Tensor with_rank(at::Tensor tensor, int64_t rank) {
  while (tensor.dim() < rank) {
    tensor = tensor.unsqueeze(0);
  }
  return tensor;
}

at::DimVector common_shape(const Aligned& inputs, const at::Tensor& out) {
  at::DimVector shape(out.sizes());
  for (const at::Tensor& input : inputs) {
    shape = at::infer_size_dimvector(shape, input.sizes());
  }
  return shape;
}

c10::SmallVector<const at::Tensor*, kMaxInputs> addresses(const Aligned& tensors) {
  c10::SmallVector<const at::Tensor*, kMaxInputs> result;
  for (const at::Tensor& tensor : tensors) {
    result.push_back(&tensor);
  }
  return result;
}

at::Tensor half_of(const at::Tensor& tensor, int64_t axis, bool second) {
  const int64_t size = tensor.size(axis);
  if (size == 1) {
    return tensor;
  }
  return second ? tensor.slice(axis, size / 2, size) : tensor.slice(axis, 0, size / 2);
}

Aligned half_of(Aligned tensors, int64_t axis, bool second) {
  for (at::Tensor& tensor : tensors) {
    tensor = half_of(tensor, axis, second);
  }
  return tensors;
}

class Pieces {
 public:
  Pieces(const Kernels& kernels, Outputs which, const Call& call, c10::Device device)
      : kernels_(kernels),
        which_(which),
        dtype_(call.dtype),
        term_dtype_(compute_dtype(call.dtype)),
        limit_(device.is_cpu() ? kCpuPiecePerThread * at::get_num_threads() : kCudaPiece),
        uniforms_(call.uniforms.begin(), call.uniforms.end()) {
    for (Uniform& uniform : uniforms_) {
      if (auto* tensor = std::get_if<at::Tensor>(&uniform)) {
        *tensor = tensor->to(term_dtype_);
      }
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the size
  void fill(const at::Tensor& out, const Aligned& inputs) const {
    const at::DimVector shape = common_shape(inputs, out);
    if (c10::multiply_integers(shape) <= limit_) {
      fill_piece(out, inputs, shape);
      return;
    }
    const int64_t axis = axis_to_halve(out, inputs, shape);
    if (out.size(axis) > 1) {
      for (const bool second : {false, true}) {
        fill(half_of(out, axis, second), half_of(inputs, axis, second));
      }
      return;
    }
    const at::Tensor total = allocate(out.sym_sizes(), {&out}, term_dtype_, out.device());
    const at::Tensor rest = allocate_like(total);
    fill(total, half_of(inputs, axis, false));
    fill(rest, half_of(inputs, axis, true));
    out.copy_(total.add_(rest));
  }

 private:
  // The outermost axis in memory, which leaves the longest contiguous runs. A summed axis costs
  // two partial results, so it waits until `out` is small.
  int64_t axis_to_halve(const at::Tensor& out, const Aligned& inputs, at::IntArrayRef shape) const {
    const Shape strides =
        strides_like(c10::fromIntArrayRefKnownNonNegative(shape), addresses(inputs));
    const at::IntArrayRef candidates = out.numel() > limit_ / 4 ? out.sizes() : shape;
    int64_t best = -1;
    for (int64_t axis = 0; axis < out.dim(); ++axis) {
      if (candidates[axis] > 1 && (best < 0 || strides[axis] > strides[best])) {
        best = axis;
      }
    }
    return best;
  }

  void fill_piece(const at::Tensor& out, Aligned inputs, at::IntArrayRef shape) const {
    for (at::Tensor& input : inputs) {
      input = input.to(dtype_).to(term_dtype_);
    }
    const auto operands = addresses(inputs);
    const at::Tensor terms =
        allocate(c10::fromIntArrayRefKnownNonNegative(shape), operands, term_dtype_, out.device());
    launch(kernels_, which_, {.dtype = term_dtype_, .inputs = operands, .uniforms = uniforms_},
           {&terms});
    at::DimVector summed;
    for (int64_t axis = 0; axis < out.dim(); ++axis) {
      if (out.size(axis) != shape[axis]) {
        summed.push_back(axis);
      }
    }
    out.copy_(summed.empty() ? terms : at::sum(terms, summed, /*keepdim=*/true));
  }

  const Kernels& kernels_;
  Outputs which_;
  c10::ScalarType dtype_;
  c10::ScalarType term_dtype_;
  int64_t limit_;
  c10::SmallVector<Uniform, kMaxUniforms> uniforms_;
};

}  // namespace

void run_in_pieces(const Kernels& kernels, Outputs which, const Call& call, const at::Tensor& out) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  int64_t rank = out.dim();
  for (const at::Tensor* input : call.inputs) {
    rank = std::max(rank, input->dim());
  }
  Aligned inputs;
  for (const at::Tensor* input : call.inputs) {
    // A CPU scalar goes to the GPU as a kernel argument; a copy would synchronise.
    inputs.push_back(
        with_rank(input->device() == out.device()
                      ? *input
                      : at::scalar_tensor(input->item(), input->options().device(out.device())),
                  rank));
  }
  Pieces(kernels, which, call, out.device()).fill(with_rank(out, rank), inputs);
}

}  // namespace paddle_compat::elementwise
