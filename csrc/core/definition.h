// Note [Definitions]
// An operator is defined by its kind, and by a schema and a kernel for NAME and for NAME_grad. From
// those, define() registers both for CPU, CUDA and Meta, with their autograd, their tangents and
// their composites. The in-place form, NAME_, has NAME's arguments. Write each schema out in full,
// so that a search for "NAME(Tensor" finds it.
//
// The gradient's arguments are found by name. `out_grad` is the result's gradient, `out` the
// result, `output_mask` says which operands want a gradient, `X_shape` is the shape of the argument
// X, and any other is the forward argument or result of that name. The backward pass saves just
// those. Only the first result has derivatives: any others, such as a batch's mean, are there to be
// saved.
//
// A fused operator needs no `jvp`. Then a call that carries tangents, and a gradient that is itself
// differentiated or traced, run the composites, and torch finds the derivatives from those.

#pragma once

#include <torch/library.h>

#include <cstdint>
#include <functional>
#include <string>

#include "core/arguments.h"

namespace paddle_compat {

#ifdef PADDLE_COMPAT_WITH_CUDA
inline constexpr bool kWithCuda = true;
#else
inline constexpr bool kWithCuda = false;
#endif

// How a result's elements depend on the operands'. It chooses the rules for vmap, DTensor, jagged
// tensors and autocast.
enum class Kind : std::uint8_t {
  // Nothing is assumed: vmap loops over the batch, DTensor replicates, and jagged is refused.
  kOpaque,
  // Tensor arguments broadcast, except optional ones, which have one element.
  kPointwise,
  // x is reduced over `int[] axis`, which is empty for all axes, with `bool keepdim`.
  kReduction,
  // x times y, flattened by `x_num_col_dims` and `y_num_col_dims`. It runs in autocast's precision,
  // and saves each factor only if the other needs a gradient.
  kMatmul,
  // It only calls other operators, whose rules apply. See define_composite.
  kComposite,
};

using Kernel = std::function<TensorVector(const Arguments&)>;

struct Implementation {
  std::string schema;
  // It serves CPU, CUDA and Meta, so that all three share its checks and its shape rule.
  Kernel kernel;
  // The same in ATen's operators, for checked arguments. Compilers and exporters use it.
  Kernel composite;
};

// The derivatives get the gradient operator's arguments, and one direction for each operand. They
// are made of differentiable operators, so every higher derivative follows.
using Jvp = std::function<at::Tensor(const Arguments&, const TensorVector& directions)>;
using Hvp = std::function<TensorVector(const Arguments&, const TensorVector& directions,
                                       OutputMask wanted)>;

struct InPlace {
  // Overwrites x, the first argument. Without it the operator has no in-place form.
  std::function<void(const Arguments&)> write;
  // Makes write's checks, and returns the arguments for which the operator gives x's new value.
  std::function<Stack(const Arguments&)> out_of_place;
};

struct Definition {
  Kind kind = Kind::kOpaque;
  // The leading tensors, which get gradients. Without a `jvp`, all but the first may be optional.
  int operands = 1;
  Implementation forward;
  // Linear in out_grad, and empty if the result is integers. Overloads share the first one's.
  Implementation gradient;
  // The Jacobian-vector product: how the result changes along the directions. Here out_grad only
  // gives the result's shape, dtype and device.
  Jvp jvp = nullptr;
  // The Hessian-vector product: how the gradients change along the directions. Zero if empty.
  Hvp hvp = nullptr;
  // The gradient's gradient with respect to out_grad, where Paddle's is not the jvp.
  Jvp double_grad = nullptr;
  InPlace in_place{};
  // From the forward arguments: the gradient's optional tensors that this call does not need. They
  // are not saved, and the gradient gets None for them.
  std::function<std::vector<std::string_view>(const Arguments&)> unread = nullptr;
};

void define(torch::Library& library, Definition definition);

// Registers an operator that only calls others, from which torch derives its gradient and all else.
// The kernel must work on symbolic sizes.
void define_composite(torch::Library& library, const std::string& schema, Kernel kernel);

// Calls an operator of ours, such as "mul", with all of its arguments.
TensorVector call(std::string_view name, Stack arguments);

}  // namespace paddle_compat
