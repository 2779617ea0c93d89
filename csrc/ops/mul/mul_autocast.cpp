#include <ATen/autocast_mode.h>

#include "ops/mul/mul.h"

namespace paddle_compat {
namespace {

// Like torch's matrix products, mul runs in autocast's low precision.
template <c10::DeviceType kDevice>
at::Tensor mul_autocast(const at::Tensor& x, const at::Tensor& y, int64_t p, int64_t q) {
  namespace autocast = at::autocast;
  const c10::impl::ExcludeDispatchKeyGuard once(
      autocast::get_autocast_dispatch_key_from_device_type(kDevice));
  const auto dtype = autocast::get_autocast_dtype(kDevice);
  return MulOp::call(autocast::cached_cast(dtype, x, kDevice),
                     autocast::cached_cast(dtype, y, kDevice), p, q);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  implement<MulOp, mul_autocast<c10::kCPU>>(m, c10::DispatchKey::AutocastCPU);
  implement<MulOp, mul_autocast<c10::kCUDA>>(m, c10::DispatchKey::AutocastCUDA);
}

}  // namespace paddle_compat
