// The dtypes of an operator that needs full precision, such as a loss.

#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "core/checks.h"

namespace paddle_compat {

inline bool is_autocast_on(const at::Tensor& x) {
  return !c10::impl::tls_is_dispatch_key_excluded(x.is_cuda() ? c10::DispatchKey::AutocastCUDA
                                                              : c10::DispatchKey::AutocastCPU);
}

// While it lives autocast is off, and half types compute in float32. The result has x's dtype,
// except that under autocast it stays in float32, as torch's losses do.
class FullPrecision {
 public:
  FullPrecision(std::string_view op, Arg x)
      : computed_(compute_dtype(x.tensor.scalar_type())),
        result_(is_autocast_on(x.tensor) ? computed_ : x.tensor.scalar_type()) {
    check_dtype(op, x, Dtypes::kFloats);
  }

  c10::ScalarType dtype() const { return computed_; }
  // An undefined tensor stays so.
  at::Tensor input(const at::Tensor& tensor) const {
    return tensor.defined() ? tensor.to(computed_) : tensor;
  }
  at::Tensor result(const at::Tensor& tensor) const { return tensor.to(result_); }

 private:
  c10::ScalarType computed_;
  c10::ScalarType result_;
  c10::impl::ExcludeDispatchKeyGuard no_autocast_{c10::autocast_dispatch_keyset};
};

}  // namespace paddle_compat
