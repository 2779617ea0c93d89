#include "fused/dense/dense.h"

#include "core/threads.h"
#include "elementwise/cpu_loop.h"

namespace paddle_compat {

void convolve(const DenseConvolution& conv) {
  const auto forward =
      elementwise::visit_isa([]<elementwise::Isa kIsa> { return &DenseKernels<kIsa>::forward; });
  const auto pixels = static_cast<double>(conv.batch * conv.height.out * conv.width.out);
  const int64_t terms = conv.in_channels / conv.groups * conv.height.taps * conv.width.taps;
  const double cost = pixels * static_cast<double>(conv.out_channels) *
                      (static_cast<double>(terms) + kCostOfMoving);
  in_shares(cost, [&](int share, int shares) { forward(conv, share, shares); });
}

}  // namespace paddle_compat
