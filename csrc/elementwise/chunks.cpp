#include "elementwise/chunks.h"

#include <ATen/ExpandUtils.h>
#include <ATen/Parallel.h>
#include <ATen/ops/add.h>
#include <ATen/ops/sum.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>
#include <vector>

#include "core/threads.h"
#include "elementwise/launch.h"

namespace paddle_compat::elementwise {
namespace {

constexpr int64_t kChunk = int64_t{1} << 16;

// Tensors of one rank, in which size 1 marks a broadcast axis.
using Aligned = c10::SmallVector<at::Tensor, kMaxInputs>;

at::Tensor with_rank(at::Tensor tensor, int64_t rank) {
  while (tensor.dim() < rank) {
    tensor = tensor.unsqueeze(0);
  }
  return tensor;
}

c10::SmallVector<const at::Tensor*, kMaxInputs> addresses(const Aligned& tensors) {
  c10::SmallVector<const at::Tensor*, kMaxInputs> result;
  for (const at::Tensor& tensor : tensors) {
    result.push_back(&tensor);
  }
  return result;
}

at::Tensor half_of(const at::Tensor& tensor, int64_t axis, bool second) {
  if (!tensor.defined() || tensor.size(axis) == 1) {
    return tensor;
  }
  const int64_t size = tensor.size(axis);
  return second ? tensor.slice(axis, size / 2, size) : tensor.slice(axis, 0, size / 2);
}

struct Chunk {
  at::Tensor out;
  at::Tensor other_output;
  Aligned inputs;

  at::DimVector shape() const {
    at::DimVector common(other_output.defined() ? other_output.sizes() : out.sizes());
    for (const at::Tensor& input : inputs) {
      common = at::infer_size_dimvector(common, input.sizes());
    }
    return common;
  }

  Chunk half(int64_t axis, bool second, at::Tensor own_out) const {
    Chunk part{.out = std::move(own_out),
               .other_output = half_of(other_output, axis, second),
               .inputs = inputs};
    for (at::Tensor& input : part.inputs) {
      input = half_of(input, axis, second);
    }
    return part;
  }
};

// A chunk's two halves. They add to the same elements if `sum` is defined.
struct Split {
  std::array<Chunk, 2> halves;
  at::Tensor sum;

  void finish() {
    if (sum.defined()) {
      at::add_out(sum, halves[0].out, halves[1].out);
    }
  }
};

class Chunks {
 public:
  Chunks(const Kernels& kernels, Outputs which, const Call& call)
      : kernels_(kernels),
        which_(which),
        dtype_(call.dtype),
        term_dtype_(compute_dtype(call.dtype)),
        uniforms_(call.uniforms) {}

  // The first levels of the recursion are unrolled until each thread has a share.
  void fill_on_threads(const Chunk& whole, int64_t threads) const {
    std::vector<Chunk> shares{whole};
    std::vector<Split> splits;
    while (std::ssize(shares) < threads && !std::ranges::any_of(shares, fits)) {
      for (const Chunk& share : std::exchange(shares, {})) {
        const auto& halves = splits.emplace_back(split(share)).halves;
        shares.insert(shares.end(), halves.begin(), halves.end());
      }
    }
    if (splits.empty()) {
      fill(whole);
      return;
    }
    on_threads(std::ssize(shares), [&](int64_t share) { fill(shares[share]); });
    std::ranges::for_each(splits | std::views::reverse, &Split::finish);
  }

 private:
  static bool fits(const Chunk& chunk) { return c10::multiply_integers(chunk.shape()) <= kChunk; }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the size
  void fill(const Chunk& chunk) const {
    if (fits(chunk)) {
      fill_in_one_pass(chunk);
      return;
    }
    Split parts = split(chunk);
    for (const Chunk& half : parts.halves) {
      fill(half);
    }
    parts.finish();
  }

  Split split(const Chunk& chunk) const {
    const at::Tensor& out = chunk.out;
    const int64_t axis = axis_to_halve(out, chunk.inputs, chunk.shape());
    const bool summed = out.size(axis) == 1;
    const auto half = [&](bool second) {
      return chunk.half(axis, second,
                        summed ? allocate(out.sym_sizes(), {&out}, term_dtype_, out.device())
                               : half_of(out, axis, second));
    };
    return {.halves = {half(false), half(true)}, .sum = summed ? out : at::Tensor()};
  }

  // The outermost axis in memory, which leaves the longest contiguous runs. A summed axis costs
  // two partial results, so it waits until `out` is small.
  static int64_t axis_to_halve(const at::Tensor& out, const Aligned& inputs,
                               at::IntArrayRef shape) {
    const Shape strides =
        strides_like(c10::fromIntArrayRefKnownNonNegative(shape), addresses(inputs));
    const at::IntArrayRef candidates = out.numel() > kChunk / 4 ? out.sizes() : shape;
    int64_t best = -1;
    for (int64_t axis = 0; axis < out.dim(); ++axis) {
      if (candidates[axis] > 1 && (best < 0 || strides[axis] > strides[best])) {
        best = axis;
      }
    }
    return best;
  }

  // The tensor itself if it has that dtype, or else a copy.
  static at::Tensor converted(const at::Tensor& tensor, c10::ScalarType dtype) {
    return tensor.scalar_type() == dtype
               ? tensor
               : allocate(tensor.sym_sizes(), {&tensor}, dtype, tensor.device()).copy_(tensor);
  }

  void fill_in_one_pass(const Chunk& chunk) const {
    at::Tensor out = chunk.out;
    const at::DimVector shape = chunk.shape();
    Aligned inputs;
    for (const at::Tensor& input : chunk.inputs) {
      inputs.push_back(converted(converted(input, dtype_), term_dtype_));
    }
    const auto operands = addresses(inputs);
    const at::Tensor terms =
        allocate(c10::fromIntArrayRefKnownNonNegative(shape), operands, term_dtype_, out.device());
    const Call call{.dtype = term_dtype_, .inputs = operands, .uniforms = uniforms_};
    if (!chunk.other_output.defined()) {
      launch(kernels_, which_, call, {&terms});
    } else if (which_ == Outputs::kFirst) {
      launch(kernels_, Outputs::kAll, call, {&terms, &chunk.other_output});
    } else {
      launch(kernels_, Outputs::kAll, call, {&chunk.other_output, &terms});
    }
    at::DimVector summed;
    for (int64_t axis = 0; axis < out.dim(); ++axis) {
      if (out.size(axis) != shape[axis]) {
        summed.push_back(axis);
      }
    }
    if (summed.empty()) {
      out.copy_(terms);
    } else if (out.scalar_type() == term_dtype_ && out.is_contiguous()) {
      at::sum_out(out, terms, summed, /*keepdim=*/true);
    } else {  // sum_out would add in out's dtype, and in an order that follows its strides
      out.copy_(at::sum(terms, summed, /*keepdim=*/true));
    }
  }

  const Kernels& kernels_;
  Outputs which_;
  c10::ScalarType dtype_;
  c10::ScalarType term_dtype_;  // the kernel's too, since it writes its own dtype
  Uniforms uniforms_;
};

}  // namespace

void run_in_chunks(const Kernels& kernels, Outputs which, const Call& call, const at::Tensor& out,
                   const at::Tensor& other_output) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  int64_t rank = std::max(out.dim(), other_output.defined() ? other_output.dim() : 0);
  for (const at::Tensor* input : call.inputs) {
    rank = std::max(rank, input->dim());
  }
  Aligned inputs;
  for (const at::Tensor* input : call.inputs) {
    inputs.push_back(with_rank(*input, rank));
  }
  Chunks(kernels, which, call)
      .fill_on_threads(
          {.out = with_rank(out, rank), .other_output = other_output, .inputs = inputs},
          at::get_num_threads());
}

}  // namespace paddle_compat::elementwise
