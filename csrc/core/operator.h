// Typed access to our operators in the dispatcher, and the registration of their kernels.

#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace paddle_compat {

#ifdef PADDLE_COMPAT_WITH_CUDA
inline constexpr bool kWithCuda = true;
#else
inline constexpr bool kWithCuda = false;
#endif

// The gradients of x and y. One that is masked out is undefined, which Python sees as None.
using TensorPair = std::tuple<at::Tensor, at::Tensor>;
using OutputMask = std::array<bool, 2>;

template <size_t kSize>
struct Literal {
  // NOLINTNEXTLINE(*-avoid-c-arrays): a string literal is one
  constexpr Literal(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text.begin()); }

  std::array<char, kSize> text{};
};

template <Literal kLiteral, class Signature>
struct Operator;

// kLiteral is "name" or "name.overload".
template <Literal kLiteral, class Result, class... Args>
struct Operator<kLiteral, Result(Args...)> {
  using Signature = Result(Args...);
  static constexpr const char* kOverload = kLiteral.text.data();
  // Not string_view::find, which GCC cannot evaluate under -fsanitize=undefined.
  static constexpr std::string_view kName{
      kOverload, std::find(kOverload, kOverload + kLiteral.text.size() - 1, '.')};

  static const c10::TypedOperatorHandle<Signature>& handle() {
    static const auto found = find();
    return found;
  }

  static Result call(Args... args) { return handle().call(args...); }

  static Result call_below_autograd(Args... args) {
    const at::AutoDispatchBelowAutograd guard;
    return call(args...);
  }

 private:
  static c10::TypedOperatorHandle<Signature> find() {
    const std::string name = "paddle_compat::" + std::string(kName);
    const char* suffix = kOverload + kName.size();
    return c10::Dispatcher::singleton()
        .findSchemaOrThrow(name.c_str(), *suffix == '.' ? suffix + 1 : suffix)
        .template typed<Signature>();
  }
};

inline void refuse_cuda(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(false, op.operator_name().name,
              ": got a CUDA tensor, but paddle_compat was built without CUDA. With nvcc on PATH, "
              "rebuild it from its source folder: FORCE_CUDA=1 pip install --force-reinstall "
              "--no-deps --no-cache-dir --no-build-isolation .");
}

template <class Op, auto kKernel>
void implement(torch::Library& library, c10::DispatchKey key) {
  static_assert(std::is_same_v<decltype(kKernel), typename Op::Signature*>);
  library.impl(Op::kOverload, torch::dispatch(key, TORCH_FN(kKernel)));
}

// Declares Op and gives it one kernel for CPU, CUDA and Meta, so that all three share its checks
// and shape rule. `signature` is the schema after the name.
template <class Op, auto kKernel>
void define(torch::Library& library, std::string_view signature) {
  library.def(c10::str(Op::kOverload, signature).c_str(), {at::Tag::pt2_compliant_tag});
  implement<Op, kKernel>(library, c10::DispatchKey::CPU);
  implement<Op, kKernel>(library, c10::DispatchKey::Meta);
  if constexpr (kWithCuda) {
    implement<Op, kKernel>(library, c10::DispatchKey::CUDA);
  } else {
    library.impl(Op::kOverload,
                 torch::dispatch(c10::DispatchKey::CUDA,
                                 torch::CppFunction::makeFromBoxedFunction<refuse_cuda>()));
  }
}

// The same, with a composite: the operator in terms of ATen's, for checked arguments. Inductor,
// ONNX, export and vmap find it by its name.
template <class Op, auto kKernel, auto kComposite>
void define(torch::Library& library, std::string_view signature) {
  static_assert(std::is_same_v<decltype(kComposite), typename Op::Signature*>);
  define<Op, kKernel>(library, signature);
  library.def(c10::str("_composite_", Op::kOverload, signature).c_str(), TORCH_FN(kComposite));
}

}  // namespace paddle_compat
