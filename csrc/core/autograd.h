// Note [Autograd]
// An autograd kernel takes the three steps of torch's own operators: it computes the result below
// autograd, records a backward node if an input needs a gradient, and sets the result's tangent if
// an input has one. Because the result is computed first and not inside Function::forward, each
// level of torch.func sees an ordinary operator, and forward mode needs no jvp hook, which a C++
// Function lacks.

#pragma once

#include <ATen/FuncTorchTLS.h>
#include <ATen/TensorOperators.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/operator.h"
#include "core/tracking.h"

namespace paddle_compat {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Derived supplies
//   save(ctx, ...), which keeps what the backward pass needs, and
//   gradients(ctx, grads), which gets one gradient for each result and returns one for each input.
// An undefined gradient stands for zero, in both directions.
template <class Derived>
class Differentiable : public torch::autograd::Function<Derived> {
 public:
  static constexpr bool is_traceable = true;  // by compiled autograd

  // Makes the defined `results` depend on `inputs`, and passes `kept` to Derived::save.
  static void record(at::TensorList results, at::TensorList inputs, const auto&... kept) {
    const ReverseModeOnly guard;
    Derived::apply(inputs, [&](AutogradContext* ctx) {
      Derived::save(ctx, kept...);
      variable_list defined;
      std::ranges::copy_if(results, std::back_inserter(defined), &at::Tensor::defined);
      return defined;
    });
  }

  static variable_list forward(AutogradContext* ctx, at::TensorList /*inputs*/, const auto& save) {
    ctx->set_materialize_grads(false);
    return save(ctx);
  }

  static variable_list backward(AutogradContext* ctx, const variable_list& grads) {
    variable_list result;
    if (std::ranges::any_of(grads, &at::Tensor::defined)) {
      result = Derived::gradients(ctx, grads);
    }
    result.resize(kMaxInputs + 1);  // Function drops spare undefined entries
    return result;
  }

 private:
  friend Derived;
  Differentiable() = default;

  static constexpr size_t kMaxInputs = 3;

  // Function::apply refuses tangents and torch.func, since it cannot know that forward() computes
  // nothing. This hides both from it.
  class ReverseModeOnly {
   public:
    ReverseModeOnly() : transforms_(std::move(at::functorch::functorchTLSAccessor())) {}
    ~ReverseModeOnly() { at::functorch::functorchTLSAccessor() = std::move(transforms_); }
    C10_DISABLE_COPY_AND_ASSIGN(ReverseModeOnly);
    ReverseModeOnly(ReverseModeOnly&&) = delete;
    ReverseModeOnly& operator=(ReverseModeOnly&&) = delete;

   private:
    std::unique_ptr<at::functorch::FuncTorchTLSBase> transforms_;
    c10::AutoFwGradMode no_tangents_{false};
  };
};

inline OutputMask wanted_gradients(const AutogradContext* ctx) {
  return {ctx->needs_input_grad(0), ctx->needs_input_grad(1)};
}

inline variable_list as_list(TensorPair pair) {
  return {std::move(std::get<0>(pair)), std::move(std::get<1>(pair))};
}

inline void save_shape(AutogradContext* ctx, const char* name, const at::Tensor& tensor) {
  ctx->saved_data[name] = tensor.sym_sizes();
}

inline std::vector<c10::SymInt> saved_shape(AutogradContext* ctx, const char* name) {
  return ctx->saved_data[name].toSymIntVector();
}

// For a Function whose results are the dx and dy of a `_grad` operator.
inline void save_mask(AutogradContext* ctx, OutputMask mask) {
  ctx->saved_data["has_dx"] = mask[0];
}

// The gradients of dx and dy, from those of the results that the mask let through.
inline TensorPair unmask(AutogradContext* ctx, variable_list grads) {
  if (!ctx->saved_data["has_dx"].toBool()) {
    grads.insert(grads.begin(), at::Tensor());
  }
  grads.resize(2);
  return {grads[0], grads[1]};
}

// a + b, where an undefined tensor stands for zero.
inline at::Tensor add_defined(const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() && b.defined()) {
    return a + b;
  }
  return a.defined() ? a : b;
}

// The tangents of dx and dy, as the sum of up to two terms.
inline void set_tangents(const TensorPair& results, const TensorPair& term,
                         const TensorPair& other_term = {}) {
  set_tangent(std::get<0>(results), add_defined(std::get<0>(term), std::get<0>(other_term)));
  set_tangent(std::get<1>(results), add_defined(std::get<1>(term), std::get<1>(other_term)));
}

}  // namespace paddle_compat
