// The torch::autograd::Function of every operator. See Note [Autograd] in autograd.cpp.

#pragma once

#include <ATen/FuncTorchTLS.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>

#include "core/arguments.h"

namespace paddle_compat {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The key in saved_data of the node's name, such as "ClipBackward".
inline constexpr const char* kNodeName = "node";

// One gradient for each input, from one for each result, or none if all are zero. Defined in
// autograd.cpp.
variable_list run_backward(AutogradContext* ctx, variable_list grads);

struct UnnamedBackward {
  static constexpr bool is_traceable = true;  // by compiled autograd

  static variable_list backward(AutogradContext* ctx, variable_list grads) {
    variable_list result = run_backward(ctx, std::move(grads));
    // For the operands, out_grad and `save`. Function drops spare undefined entries.
    result.resize(kMaxOperands + 2);
    return result;
  }
};

struct Backward;

}  // namespace paddle_compat

// A Function's node is named after its C++ type. This gives it the operator's name instead.
template <>
struct torch::autograd::CppNode<paddle_compat::Backward> : CppNode<paddle_compat::UnnamedBackward> {
  std::string name() const override {
    const auto found = ctx_.saved_data.find(paddle_compat::kNodeName);
    return found == ctx_.saved_data.end() ? "Backward" : found->second.toStringRef();
  }

  // The same as the base's, which also copies the name and both lists.
  variable_list apply(variable_list&& grads) override {
    const std::scoped_lock lock(mutex_);
    variable_list result = paddle_compat::run_backward(&ctx_, std::move(grads));
    result.resize(num_outputs());
    return result;
  }
};

namespace paddle_compat {

struct Backward : torch::autograd::Function<Backward> {
  // Makes the defined `results` depend on `inputs`. save(ctx) keeps what run_backward needs.
  static void record(at::TensorList results, at::TensorList inputs,
                     c10::function_ref<void(AutogradContext*)> save) {
    const ReverseModeOnly guard;
    apply(inputs, [&](AutogradContext* ctx) {
      save(ctx);
      variable_list defined;
      std::ranges::copy_if(results, std::back_inserter(defined), &at::Tensor::defined);
      return defined;
    });
  }

  static variable_list forward(AutogradContext* ctx, at::TensorList /*inputs*/,
                               c10::function_ref<variable_list(AutogradContext*)> save) {
    ctx->set_materialize_grads(false);
    return save(ctx);
  }

 private:
  // Function::apply refuses tangents and torch.func, since it cannot know that forward() computes
  // nothing. This hides both from it.
  class ReverseModeOnly {
   public:
    ReverseModeOnly() : transforms_(std::move(at::functorch::functorchTLSAccessor())) {}
    ~ReverseModeOnly() { at::functorch::functorchTLSAccessor() = std::move(transforms_); }
    C10_DISABLE_COPY_AND_ASSIGN(ReverseModeOnly);

   private:
    std::unique_ptr<at::functorch::FuncTorchTLSBase> transforms_;
    c10::AutoFwGradMode no_tangents_{false};
  };
};

}  // namespace paddle_compat
