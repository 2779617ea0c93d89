// The arguments of one call, by their names in the schema. Every kernel takes its arguments in this
// form, so autograd and the in-place machinery are written and compiled once for all operators.

#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "core/checks.h"
#include "core/release.h"

namespace paddle_compat {

struct Operator;

using Stack = std::vector<c10::IValue>;

// One tensor for each result or operand. An undefined one stands for zero, and Python sees None.
using TensorVector = c10::SmallVector<at::Tensor, 2>;

inline constexpr size_t kMaxOperands = 8;

// Which operands' gradients are wanted. Entries past the last operand mean nothing.
using OutputMask = std::array<bool, kMaxOperands>;

// Refers to the values, and must not outlive them.
class Arguments {
 public:
  Arguments(const Operator& op, c10::ArrayRef<c10::IValue> values) : op_(op), values_(values) {}

  const Operator& op() const { return op_; }
  // Without the overload, for messages.
  std::string_view name() const;

  c10::ArrayRef<c10::IValue> values() const { return values_; }
  bool has(std::string_view name) const;
  const c10::IValue& operator[](std::string_view name) const;

  const at::Tensor& tensor(std::string_view name) const { return (*this)[name].toTensor(); }
  Arg arg(const char* name) const { return {name, tensor(name)}; }
  Arg arg_at(size_t position) const;

  // The release that `version` names, or the default if there is no such argument.
  Release release() const;
  // Everything, if there is no such argument.
  OutputMask output_mask() const;

  using Changes = std::initializer_list<std::pair<std::string_view, c10::IValue>>;
  Stack with(Changes changes) const;
  // Calls the same operator again, through the dispatcher.
  TensorVector call_with(Changes changes) const;

 private:
  const Operator& op_;
  c10::ArrayRef<c10::IValue> values_;
};

// Null unless the value is a defined tensor.
inline const at::Tensor* as_tensor(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() ? &value.toTensor() : nullptr;
}

// The value of an `output_mask` argument.
c10::IValue mask_value(OutputMask mask, int operands = 2);

// a + b, where an undefined tensor stands for zero.
inline at::Tensor add_defined(const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() && b.defined()) {
    return a.add(b);
  }
  return a.defined() ? a : b;
}

}  // namespace paddle_compat
