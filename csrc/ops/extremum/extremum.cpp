#include "ops/extremum/extremum.h"

#include <ATen/TensorOperators.h>

#include "core/version.h"
#include "elementwise/binary.h"
#include "elementwise/run.h"
#include "ops/extremum/extremum_math.h"

namespace paddle_compat {
namespace {

using Operands = std::pair<const at::Tensor&, const at::Tensor&>;

c10::ScalarType result_dtype(std::string_view op, const at::Tensor& x, const at::Tensor& y) {
  check_dtype(op, {"x", x}, Dtypes::kFloatsAndInts);
  check_dtype(op, {"y", y}, Dtypes::kFloatsAndInts);
  return c10::promoteTypes(x.scalar_type(), y.scalar_type());
}

// Calls visitor with std::true_type for the later rule: NaN propagates and a tie is split.
auto with_rule(std::string_view op, std::string_view version, const auto& visitor) {
  return parse_version(op, version) == Version::k3_3 ? visitor(std::true_type{})
                                                     : visitor(std::false_type{});
}

// Paddle's forward pass puts the operand with more axes first, which shows at NaN and at -0.
bool exchanges(const at::Tensor& x, const at::Tensor& y) {
  return x.dim() < y.dim();
}

Operands ordered(const at::Tensor& x, const at::Tensor& y, bool exchange) {
  return exchange ? Operands(y, x) : Operands(x, y);
}

template <class Ops>
at::Tensor extremum_kernel(const at::Tensor& x, const at::Tensor& y, std::string_view version) {
  constexpr std::string_view kOp = Ops::Op::kName;
  const auto dtype = result_dtype(kOp, x, y);
  at::Tensor out = elementwise::allocate_result(kOp, x, y, dtype);
  const auto [a, b] = ordered(x, y, exchanges(x, y));
  const std::array inputs{&a, &b};
  with_rule(kOp, version, [&](auto later) {
    elementwise::run<Extremum<Ops::kTakesLarger, later>>({.dtype = dtype, .inputs = inputs}, out);
  });
  return out;
}

template <class Ops>
TensorPair extremum_grad_kernel(const at::Tensor& x, const at::Tensor& y,
                                const at::Tensor& out_grad, OutputMask mask,
                                std::string_view version) {
  constexpr std::string_view kOp = Ops::GradOp::kName;
  const auto dtype = result_dtype(kOp, x, y);
  TensorPair gradients = elementwise::allocate_gradients(kOp, x, y, out_grad, dtype, mask);
  const auto [a, b] = ordered(x, y, !Ops::kTakesLarger);
  const std::array inputs{&a, &b, &out_grad};
  with_rule(kOp, version, [&](auto later) {
    elementwise::run<ExtremumGrad<later>>({.dtype = dtype, .inputs = inputs},
                                          std::get<0>(gradients), std::get<1>(gradients));
  });
  return gradients;
}

// `out`, whose gradient at a tie goes to b, with `share` of that gradient moved to a. It subtracts
// a +0 that depends on both; trunc stands for detach, which export may remove.
at::Tensor sharing_ties(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                        double share) {
  const at::Tensor gap = b - a;
  return (out - ((gap - gap.trunc()) * share)).where((a == b).logical_and(gap == 0), out);
}

template <class Ops>
at::Tensor extremum_composite(const at::Tensor& x, const at::Tensor& y, std::string_view version) {
  const auto dtype = result_dtype(Ops::Op::kName, x, y);
  const auto [first, second] = ordered(x, y, exchanges(x, y));
  const at::Tensor a = first.to(dtype);
  const at::Tensor b = second.to(dtype);
  return with_rule(Ops::Op::kName, version, [&](auto later) {
    const at::Tensor out = Extremum<Ops::kTakesLarger, later>::apply(a, b);
    const bool moves_gradient = !is_int(dtype) && (later || exchanges(x, y));
    return moves_gradient ? sharing_ties(out, a, b, later ? 0.5 : 1) : out;
  });
}

template <class Ops>
TensorPair extremum_grad_composite(const at::Tensor& x, const at::Tensor& y,
                                   const at::Tensor& out_grad, OutputMask mask,
                                   std::string_view version) {
  const auto dtype = out_grad.scalar_type();
  const Operands operands = ordered(x, y, !Ops::kTakesLarger);
  const auto terms = with_rule(Ops::GradOp::kName, version, [&](auto later) {
    return ExtremumGrad<later>::apply(operands.first.to(dtype), operands.second.to(dtype),
                                      out_grad.to(compute_dtype(dtype)));
  });
  return {mask[0] ? elementwise::sum_like(terms.first, x) : at::Tensor(),
          mask[1] ? elementwise::sum_like(terms.second, y) : at::Tensor()};
}

template <class Ops>
void define_extremum(torch::Library& library) {
  define<typename Ops::Op, extremum_kernel<Ops>, extremum_composite<Ops>>(
      library, R"((Tensor x, Tensor y, *, str version="2.6") -> Tensor)");
  define<typename Ops::GradOp, extremum_grad_kernel<Ops>, extremum_grad_composite<Ops>>(
      library,
      "(Tensor x, Tensor y, Tensor out_grad, bool[2] output_mask, *, "
      "str version=\"2.6\") -> (Tensor, Tensor)");
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_extremum<MaximumOps>(m);
  define_extremum<MinimumOps>(m);
}

}  // namespace paddle_compat
