#include "core/checks.h"

#include <algorithm>

namespace paddle_compat {

std::string dtype_name(c10::ScalarType dtype) {
  return std::string(c10::getDtypeNames(dtype).first);
}

void check_dtype(std::string_view op, Arg arg, Dtypes allowed) {
  const auto dtype = arg.tensor.scalar_type();
  PADDLE_COMPAT_CHECK(op, contains(allowed, dtype), arg.name, " must be float32, float64, float16",
                      allowed == Dtypes::kFloats ? " or bfloat16" : ", bfloat16, int32 or int64",
                      ", but it is ", dtype_name(dtype));
}

void check_dtype_is(std::string_view op, Arg arg, c10::ScalarType expected, const char* whose) {
  const auto dtype = arg.tensor.scalar_type();
  PADDLE_COMPAT_CHECK(op, dtype == expected, arg.name, " must have ", whose, " dtype (",
                      dtype_name(expected), "), but it is ", dtype_name(dtype));
}

void check_real(std::string_view op, Arg arg) {
  const auto dtype = arg.tensor.scalar_type();
  PADDLE_COMPAT_CHECK(
      op, c10::isFloatingType(dtype) || c10::isIntegralType(dtype, /*includeBool=*/true), arg.name,
      " must be real, but it is ", dtype_name(dtype));
}

void check_real(std::string_view op, const char* name, const c10::Scalar& value) {
  PADDLE_COMPAT_CHECK(op, !value.isComplex(), name, " must be real, but it is ",
                      value.toComplexDouble());
}

void check_shape_is(std::string_view op, Arg arg, c10::SymIntArrayRef expected, const char* whose) {
  const auto shape = arg.tensor.sym_sizes();
  // Axis by axis, because conditions on the sizes of a jagged tensor cannot be combined.
  const bool same = std::ranges::equal(shape, expected, [](const auto& a, const auto& b) {
    return a.sym_eq(b).expect_true(__FILE__, __LINE__);
  });
  PADDLE_COMPAT_CHECK(op, same, arg.name, " must have ", whose, " shape ", expected,
                      ", but its shape is ", shape);
}

void check_same_device(std::string_view op, Arg arg, Arg other) {
  PADDLE_COMPAT_CHECK(op, arg.tensor.device() == other.tensor.device(), arg.name, " must be on ",
                      other.name, "'s device (", other.tensor.device(), "), but it is on ",
                      arg.tensor.device());
}

bool is_cpu_scalar(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.dim() == 0;
}

c10::Device common_device(std::string_view op, std::initializer_list<Arg> args) {
  const Arg* first = nullptr;
  for (const Arg& arg : args) {
    if (is_cpu_scalar(arg.tensor)) {
      continue;
    }
    if (first == nullptr) {
      first = &arg;
    } else {
      check_same_device(op, arg, *first);
    }
  }
  return first == nullptr ? c10::Device(c10::kCPU) : first->tensor.device();
}

}  // namespace paddle_compat
