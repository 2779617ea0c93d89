// Note [In-place operators]
// An in-place operator supplies two functions. `write` overwrites its first argument, x.
// `new_value` returns what x should become, through the out-of-place operator; it serves wherever a
// mutation has to be seen by another part of torch: autograd, functionalization and vmap. (The
// usual mark_dirty in a C++ Function gives a wrong gradient under torch.compile.)

#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

#include "core/operator.h"
#include "core/overlap.h"
#include "core/tracking.h"

namespace paddle_compat {
namespace inplace {

void check_writable(std::string_view op, const at::Tensor& x);
void check_not_leaf(std::string_view op, const at::Tensor& x);
void check_no_overlap(std::string_view op, const at::Tensor& x, const at::Tensor& read,
                      const std::string& name);

// x.copy_(value), where the old x affects the gradient through `value` alone.
at::Tensor& overwrite(at::Tensor& x, const at::Tensor& value);

// x.copy_(value) under functionalization, without leaving a copy in the graph.
at::Tensor& replace(at::Tensor& x, const at::Tensor& value);

inline const at::Tensor* as_tensor(const at::Tensor& argument) {
  return &argument;
}

inline const at::Tensor* as_tensor(const std::optional<at::Tensor>& argument) {
  return argument.has_value() && argument->defined() ? &*argument : nullptr;
}

inline const at::Tensor* as_tensor(const auto& /*argument*/) {
  return nullptr;
}

template <class T>
T cloned_if(const T& argument, const auto& predicate) {
  if constexpr (std::is_assignable_v<T&, at::Tensor>) {
    if (const at::Tensor* tensor = as_tensor(argument); tensor != nullptr && predicate(*tensor)) {
      return tensor->clone();
    }
  }
  return argument;
}

template <class Op, auto kWrite, auto kNewValue, class Signature = Op::Signature>
struct Kernels;

template <class Op, auto kWrite, auto kNewValue, class... Args>
struct Kernels<Op, kWrite, kNewValue, at::Tensor&(at::Tensor&, Args...)> {
  static void check(const at::Tensor& x, Args... args) {
    check_writable(Op::kName, x);
    size_t position = 0;
    for (const at::Tensor* read : std::initializer_list<const at::Tensor*>{as_tensor(args)...}) {
      ++position;
      if (read != nullptr) {
        check_no_overlap(Op::kName, x, *read, Op::handle().schema().arguments()[position].name());
      }
    }
  }

  static at::Tensor& backend(at::Tensor& x, Args... args) {
    check(x, args...);
    [[maybe_unused]] const auto may_be_overwritten = [&](const at::Tensor& read) {
      return overlap(x, read) == Overlap::kPossible;
    };
    kWrite(x, cloned_if(args, may_be_overwritten)...);
    return x;
  }

  // The version changes after the call, so that a refused one leaves it alone.
  static at::Tensor& bump_version(at::Tensor& x, Args... args) {
    {
      const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::ADInplaceOrView);
      Op::call_below_autograd(x, args...);
    }
    x.unsafeGetTensorImpl()->bump_version();
    return x;
  }

  // Whatever a backward pass saves must outlive the write.
  static at::Tensor new_value_from_copies(const at::Tensor& x, Args... args) {
    check(x, args...);
    [[maybe_unused]] const auto shares_x = [&](const at::Tensor& read) {
      return shares_storage(x, read);
    };
    return kNewValue(x.clone(), cloned_if(args, shares_x)...);
  }

  static at::Tensor& batched(at::Tensor& x, Args... args) {
    return x.copy_(new_value_from_copies(x, args...));
  }

  static at::Tensor& functionalize(at::Tensor& x, Args... args) {
    check(x, args...);
    return replace(x, kNewValue(x, args...));
  }

  static at::Tensor& autograd(at::Tensor& x, Args... args) {
    const auto tracked = [](const at::Tensor* tensor) {
      return tensor != nullptr && (needs_gradient(*tensor) || has_tangent(*tensor));
    };
    if (!(tracked(&x) || ... || tracked(as_tensor(args)))) {
      return Op::call_below_autograd(x, args...);
    }
    check_not_leaf(Op::kName, x);
    return overwrite(x, new_value_from_copies(x, args...));
  }
};

}  // namespace inplace

template <class Op, auto kWrite, auto kNewValue>
void define_inplace(torch::Library& library, std::string_view signature) {
  using Kernels = inplace::Kernels<Op, kWrite, kNewValue>;
  define<Op, Kernels::backend>(library, signature);
  implement<Op, Kernels::autograd>(library, c10::DispatchKey::Autograd);
  implement<Op, Kernels::bump_version>(library, c10::DispatchKey::ADInplaceOrView);
  implement<Op, Kernels::functionalize>(library, c10::DispatchKey::Functionalize);
  implement<Op, Kernels::batched>(library, c10::DispatchKey::FuncTorchBatched);
}

}  // namespace paddle_compat
