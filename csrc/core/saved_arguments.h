// Keeps a gradient operator's arguments in an autograd node. Only autograd.cpp includes this.
//
// Where the schema has a tensor, two cheaper things may stand in for it until it is needed: a
// number for a 0-D tensor, and a shape for a tensor whose values are not read.

#pragma once

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/scalar_tensor.h>

#include "core/function.h"
#include "core/operator.h"

namespace paddle_compat {

// A jagged tensor cannot be made from its shape, so it is kept whole.
inline c10::IValue shape_in_place_of(const at::Tensor& tensor) {
  return tensor.is_nested() ? c10::IValue(tensor) : c10::IValue(tensor.sym_sizes());
}

class SavedArguments {
 public:
  explicit SavedArguments(const Operator& op) : op_(op) {
    for (const c10::Argument& parameter : op.handle.schema().arguments()) {
      const auto& type = *parameter.type();
      parameters_.push_back({.is_tensor = type.isSubtypeOf(*c10::TensorType::get()),
                             .is_scalar = c10::NumberType::get()->isSubtypeOf(type),
                             .integer_key = parameter.name() + " int",
                             .default_text = default_text(parameter)});
    }
  }

  // Tensors are saved in order, and everything else under its parameter's name. None and default
  // strings are left out, which spares most calls the entry for `version`.
  void save(AutogradContext* ctx, Stack values) const {
    variable_list tensors;
    for (size_t i = 0; i < values.size(); ++i) {
      c10::IValue& value = values[i];
      if (value.isTensor()) {
        tensors.resize(i);  // undefined entries keep the positions
        tensors.push_back(std::move(value).toTensor());
      } else if (!value.isNone() && !is_default_text(i, value)) {
        // Compiled autograd makes a number an input of its graph, and would reuse a graph for an
        // integer with a float. It does look at the keys.
        if (value.isInt() && (parameters_[i].is_scalar || parameters_[i].is_tensor)) {
          ctx->saved_data[parameters_[i].integer_key] = true;
        }
        ctx->saved_data[op_.parameter_names[i]] = std::move(value);
      }
    }
    ctx->save_for_backward(std::move(tensors));
  }

  // `like` gives the stand-ins their device and dtype.
  Stack load(AutogradContext* ctx, const at::Tensor& like) const {
    variable_list tensors = ctx->get_saved_variables();
    Stack values(parameters_.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (i < tensors.size() && tensors[i].defined()) {
        values[i] = std::move(tensors[i]);
      } else if (const auto found = ctx->saved_data.find(op_.parameter_names[i]);
                 found != ctx->saved_data.end()) {
        values[i] = found->second;
      } else {
        values[i] = parameters_[i].default_text;
      }
    }
    replace_stand_ins(values, like);
    return values;
  }

  void replace_stand_ins(Stack& values, const at::Tensor& like) const {
    for (size_t i = 0; i < values.size(); ++i) {
      c10::IValue& value = values[i];
      if (!parameters_[i].is_tensor || value.isTensor() || value.isNone()) {
        continue;
      }
      if (value.isList()) {
        value = like.new_zeros({}).expand_symint(value.toSymIntVector());
        continue;
      }
      // A CPU scalar reaches a CUDA kernel without a launch of its own. But in a traced graph it
      // would be work for the CPU, so there it stays on the device.
      const c10::Device device = at::isTensorSubclassLike(like) ? like.device() : c10::kCPU;
      value = at::scalar_tensor(value.toScalar(), at::TensorOptions(at::kDouble).device(device));
    }
  }

 private:
  struct Parameter {
    bool is_tensor;
    bool is_scalar;
    std::string integer_key;
    c10::IValue default_text;  // None unless the parameter is a string with a default
  };

  static c10::IValue default_text(const c10::Argument& parameter) {
    const bool is_text = parameter.type()->kind() == c10::StringType::Kind;
    return is_text ? parameter.default_value().value_or(c10::IValue()) : c10::IValue();
  }

  bool is_default_text(size_t i, const c10::IValue& value) const {
    const c10::IValue& text = parameters_[i].default_text;
    return text.isString() && value.toStringView() == text.toStringView();
  }

  const Operator& op_;
  std::vector<Parameter> parameters_;
};

}  // namespace paddle_compat
