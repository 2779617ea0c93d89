// Argument checks. Every message names the operator, the argument, the rule and the value received.

#pragma once

#include <ATen/core/Tensor.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "core/dtypes.h"

#define PADDLE_COMPAT_CHECK(op, condition, ...) \
  TORCH_CHECK(condition, "paddle_compat::", op, ": ", __VA_ARGS__)

// For a SymBool. Where a compiler cannot decide it, it becomes an assertion in the compiled graph.
#define PADDLE_COMPAT_CHECK_SYMBOLIC(op, condition, ...) \
  PADDLE_COMPAT_CHECK(op, (condition).expect_true(__FILE__, __LINE__), __VA_ARGS__)

namespace paddle_compat {

// A tensor argument with its name in the schema.
struct Arg {
  const char* name;
  const at::Tensor& tensor;
};

std::string dtype_name(c10::ScalarType dtype);

void check_dtype(std::string_view op, Arg arg, Dtypes allowed);
void check_dtype_is(std::string_view op, Arg arg, c10::ScalarType expected, const char* whose);
void check_real(std::string_view op, Arg arg);
void check_real(std::string_view op, const char* name, const c10::Scalar& value);

void check_shape_is(std::string_view op, Arg arg, c10::SymIntArrayRef expected, const char* whose);

void check_same_device(std::string_view op, Arg arg, Arg other);

// As for torch's own operators, a 0-D CPU tensor may stand beside tensors on any one device.
bool is_cpu_scalar(const at::Tensor& tensor);
c10::Device common_device(std::string_view op, std::initializer_list<Arg> args);

}  // namespace paddle_compat
