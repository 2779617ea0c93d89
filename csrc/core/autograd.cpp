// Note [Autograd]
// An autograd kernel takes the three steps of torch's own operators: it computes the result below
// autograd, records a backward node if an input needs a gradient, and sets the result's tangent if
// an input has one. Because the result is computed first and not inside Function::forward, each
// level of torch.func sees an ordinary operator, and forward mode needs no jvp hook, which a C++
// Function lacks.

#include <cctype>
#include <unordered_map>

#include "core/saved_arguments.h"
#include "core/tracking.h"

namespace paddle_compat {
namespace {

// "leaky_relu_grad" gives "LeakyReluGradBackward".
std::string node_name(std::string_view op) {
  std::string name;
  for (size_t i = 0; i < op.size(); ++i) {
    if (op[i] != '_') {
      name += i == 0 || op[i - 1] == '_' ? static_cast<char>(std::toupper(op[i])) : op[i];
    }
  }
  return name + "Backward";
}

// A tangent can have a wider dtype than its tensor, as after a 0-D tensor is multiplied by a
// number.
at::Tensor direction_of(const at::Tensor& tensor) {
  return has_tangent(tensor) ? tangent(tensor).to(tensor.scalar_type()) : at::Tensor();
}

// Above autograd, which then differentiates its steps.
void run_composite(const Operator& op, const Implementation& parts, Stack& stack) {
  TORCH_CHECK_NOT_IMPLEMENTED(parts.composite, "paddle_compat::", op.name,
                              " does not have this derivative");
  boxed(op, parts.composite)({}, stack);
}

bool any_defined(const TensorVector& tensors) {
  return std::ranges::any_of(tensors, &at::Tensor::defined);
}

// The key in saved_data of a string with a 0 or a 1 for each input, if any input was None.
constexpr const char* kGiven = "given inputs";

// The three steps of Note [Autograd], and the backward pass, for one operator.
class Differentiator {
 public:
  Differentiator(const Operator& op, const Operator& gradient)
      : op_(op), gradient_(gradient), saved_(gradient), node_name_(node_name(op.name)) {}
  virtual ~Differentiator() = default;

  void operator()(c10::DispatchKeySet keys, Stack& stack) const {
    const auto given = op_.arguments(stack).values();
    bool records = false;
    bool has_tangents = false;
    for (const size_t position : inputs_) {
      if (const at::Tensor* input = as_tensor(given[position])) {
        records |= needs_gradient(*input);
        has_tangents |= has_tangent(*input);
      }
    }
    if (has_tangents && !definition().jvp) {
      run_composite(op_, definition().forward, stack);
      return;
    }
    Stack arguments = records || has_tangents ? given.vec() : Stack();
    {
      const at::AutoDispatchBelowAutograd guard;
      op_.handle.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
    }
    if (records) {
      record(arguments, op_.results(stack));
    }
    if (has_tangents) {
      set_tangents(std::move(arguments), op_.results(stack));
    }
  }

  const std::string& name() const { return node_name_.toStringRef(); }

  // One gradient for each input, from one for each defined result. Undefined stands for zero.
  virtual variable_list backward(AutogradContext* ctx, variable_list grads) const = 0;

 protected:
  const Definition& definition() const { return *op_.definition; }

  OutputMask wanted_operands(const AutogradContext* ctx, std::string_view given = {}) const {
    OutputMask wanted{};
    size_t edge = 0;
    for (int i = 0; i < definition().operands; ++i) {
      wanted.at(i) = (given.empty() || given[i] == '1') && ctx->needs_input_grad(edge++);
    }
    return wanted;
  }

  const Operator& op_;
  const Operator& gradient_;
  SavedArguments saved_;
  std::vector<size_t> inputs_;  // the positions of the arguments that get gradients

 private:
  // The gradient operator's arguments, as far as backward() needs them.
  virtual Stack to_save(const Stack& arguments, const TensorVector& results) const = 0;
  // One for each result, from one direction for each input.
  virtual TensorVector tangents(const Stack& arguments, const TensorVector& results,
                                TensorVector directions) const = 0;

  void record(const Stack& arguments, const TensorVector& results) const {
    c10::SmallVector<at::Tensor, 3> inputs;
    std::string given;
    for (const size_t position : inputs_) {
      const at::Tensor* input = as_tensor(arguments[position]);
      given += input != nullptr ? '1' : '0';
      if (input != nullptr) {
        inputs.push_back(*input);
      }
    }
    const size_t differentiable = op_.role == Role::kForward ? 1 : results.size();
    Backward::record(at::TensorList(results).slice(0, differentiable), inputs,
                     [&](AutogradContext* ctx) {
                       ctx->saved_data[kNodeName] = node_name_;
                       if (inputs.size() < given.size()) {
                         ctx->saved_data[kGiven] = given;
                       }
                       saved_.save(ctx, to_save(arguments, results));
                     });
  }

  void set_tangents(Stack arguments, const TensorVector& results) const {
    TensorVector directions;
    for (const size_t position : inputs_) {
      directions.push_back(direction_of(arguments[position].toTensor()));
    }
    for (c10::IValue& argument : arguments) {
      if (const at::Tensor* tensor = as_tensor(argument)) {
        argument = primal(*tensor);
      }
    }
    const TensorVector found = tangents(arguments, results, std::move(directions));
    for (size_t i = 0; i < found.size(); ++i) {
      set_tangent(results[i], found[i]);
    }
  }

  c10::IValue node_name_;
};

// For NAME. Its backward pass calls NAME_grad, whose arguments it finds by Note [Definitions].
class ForwardDifferentiator final : public Differentiator {
 public:
  ForwardDifferentiator(const Operator& op, const Operator& gradient)
      : Differentiator(op, gradient),
        out_grad_(gradient.position("out_grad")),
        mask_(gradient.find("output_mask")) {
    for (int i = 0; i < definition().operands; ++i) {
      inputs_.push_back(i);
    }
    for (size_t from = 0; from < op.parameter_names.size(); ++from) {
      for (const bool as_shape : {false, true}) {
        if (const auto to = gradient.find(op.parameter_names[from] + (as_shape ? "_shape" : ""))) {
          passed_.push_back({.from = from, .to = *to, .as_shape = as_shape});
        }
      }
    }
    const auto& results = op.handle.schema().returns();
    for (size_t from = 0; from < results.size(); ++from) {
      if (const auto to = gradient.find(from == 0 ? "out" : results[from].name())) {
        saved_results_.push_back({.from = from, .to = *to, .as_shape = false});
      }
    }
    const size_t supplied = passed_.size() + saved_results_.size() + 1 + (mask_ ? 1 : 0);
    TORCH_INTERNAL_ASSERT(supplied == gradient.parameter_names.size(), gradient.full_name,
                          " has a parameter that a call of ", op.full_name, " does not supply");
  }

  variable_list backward(AutogradContext* ctx, variable_list grads) const override {
    Stack arguments = saved_.load(ctx, grads[0]);
    std::string_view given;
    if (const auto found = ctx->saved_data.find(kGiven); found != ctx->saved_data.end()) {
      given = found->second.toStringView();
    }
    // vmap, compiled autograd and dispatch modes have no rules for a fused operator.
    const bool by_composite = !definition().jvp && at::isTensorSubclassLike(grads[0]);
    complete(arguments, std::move(grads[0]), wanted_operands(ctx, given));
    if (by_composite) {
      run_composite(gradient_, definition().gradient, arguments);
    } else {
      gradient_.handle.callBoxed(arguments);
    }
    TensorVector results = gradient_.results(arguments);
    variable_list found;
    found.reserve(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (given.empty() || given[i] == '1') {
        found.push_back(std::move(results[i]));
      }
    }
    return found;
  }

 private:
  Stack gradient_arguments(const Stack& arguments, const TensorVector& results) const {
    Stack values(gradient_.parameter_names.size());
    for (const auto [from, to, as_shape] : passed_) {
      values[to] = as_shape ? arguments[from].toTensor().sym_sizes() : arguments[from];
    }
    for (const Passed& each : saved_results_) {
      values[each.to] = results[each.from].defined() ? results[each.from] : c10::IValue();
    }
    return values;
  }

  void complete(Stack& values, at::Tensor out_grad, OutputMask mask) const {
    values[out_grad_] = std::move(out_grad);
    if (mask_) {
      values[*mask_] = mask_value(mask, definition().operands);
    }
  }

  Stack to_save(const Stack& arguments, const TensorVector& results) const override {
    Stack values = gradient_arguments(arguments, results);
    if (definition().unread) {
      for (const std::string_view name : definition().unread({op_, arguments})) {
        values[gradient_.position(name)] = c10::IValue();
      }
    }
    // A jagged gradient could not make the stand-in, either.
    if (definition().kind == Kind::kMatmul && !results[0].is_nested()) {
      for (const size_t factor : {0, 1}) {
        if (!arguments[1 - factor].toTensor().requires_grad()) {
          values[factor] = shape_in_place_of(arguments[factor].toTensor());
        }
      }
    }
    return values;
  }

  TensorVector tangents(const Stack& arguments, const TensorVector& results,
                        TensorVector directions) const override {
    Stack values = gradient_arguments(arguments, results);
    saved_.replace_stand_ins(values, results[0]);
    OutputMask all;
    all.fill(true);
    complete(values, results[0], all);
    return {definition().jvp({gradient_, values}, directions)};
  }

  struct Passed {
    size_t from;
    size_t to;
    bool as_shape;
  };

  std::vector<Passed> passed_;
  std::vector<Passed> saved_results_;
  size_t out_grad_;
  std::optional<size_t> mask_;
};

// For NAME_grad. Its inputs are NAME's operands, if it takes them, and then out_grad. It is linear
// in out_grad, with the transpose of NAME's Jacobian, and the Hessian gives the rest.
class GradientDifferentiator final : public Differentiator {
 public:
  GradientDifferentiator(const Operator& op, const Operator& forward) : Differentiator(op, op) {
    for (int i = 0; i < definition().operands; ++i) {
      if (const auto position = op.find(forward.parameter_names[i])) {
        inputs_.push_back(*position);
      }
    }
    inputs_.push_back(op.position("out_grad"));
  }

  variable_list backward(AutogradContext* ctx, variable_list grads) const override {
    const Stack values = saved_.load(ctx, *std::ranges::find_if(grads, &at::Tensor::defined));
    const Arguments args(op_, values);
    TensorVector directions(definition().operands);
    const OutputMask computed = args.output_mask();
    for (size_t i = 0, result = 0; i < directions.size() && result < grads.size(); ++i) {
      if (computed.at(i)) {
        directions[i] = grads[result++];
      }
    }

    const size_t operands = inputs_.size() - 1;
    variable_list result(inputs_.size());
    if (operands > 0) {
      const OutputMask wanted = wanted_operands(ctx);
      TensorVector inputs;
      for (size_t i = 0; i < operands; ++i) {
        inputs.push_back(values[inputs_[i]].toTensor());
      }
      std::ranges::copy(hessian_times(args, directions, wanted, inputs), result.begin());
    }
    if (ctx->needs_input_grad(operands)) {
      const Jvp& transposed =
          definition().double_grad ? definition().double_grad : definition().jvp;
      result.back() = transposed(args, directions);
    }
    return result;
  }

 private:
  // `like` has a tensor of each operand's shape, for the zeros of an operator without a Hessian.
  TensorVector hessian_times(const Arguments& args, const TensorVector& directions,
                             OutputMask wanted, const TensorVector& like) const {
    if (definition().hvp) {
      return definition().hvp(args, directions, wanted);
    }
    TensorVector zeros;
    for (size_t i = 0; i < like.size(); ++i) {
      zeros.push_back(wanted[i] ? at::zeros_like(like[i]) : at::Tensor());
    }
    return zeros;
  }

  // Only the Hessian reads out_grad's values. Its stand-in takes its dtype from a result's
  // gradient.
  Stack to_save(const Stack& arguments, const TensorVector& results) const override {
    Stack values = arguments;
    const at::Tensor& out_grad = arguments[inputs_.back()].toTensor();
    const auto has_its_dtype = [&](const at::Tensor& result) {
      return !result.defined() || result.scalar_type() == out_grad.scalar_type();
    };
    if (!definition().hvp && std::ranges::all_of(results, has_its_dtype)) {
      values[inputs_.back()] = shape_in_place_of(out_grad);
    }
    return values;
  }

  TensorVector tangents(const Stack& arguments, const TensorVector& results,
                        TensorVector directions) const override {
    const Arguments args(op_, arguments);
    const at::Tensor of_out_grad = directions.pop_back_val();
    TensorVector sums(results.size());
    if (any_defined(directions) && (definition().hvp || !of_out_grad.defined())) {
      sums = hessian_times(args, directions, args.output_mask(), results);
    }
    if (of_out_grad.defined()) {
      std::ranges::transform(sums, args.call_with({{"out_grad", of_out_grad}}), sums.begin(),
                             add_defined);
    }
    return sums;
  }
};

// A node holds only its name, since compiled autograd must be able to copy and hash what it saves.
// Overloads share a name, and also their backward pass.
std::unordered_map<std::string, const Differentiator*>& by_node_name() {
  static auto* differentiators = new std::unordered_map<std::string, const Differentiator*>;
  return *differentiators;
}

void implement(torch::Library& library, const Operator& op,
               const std::shared_ptr<const Differentiator>& differentiator) {
  by_node_name().emplace(differentiator->name(), differentiator.get());
  implement(
      library, op, c10::DispatchKey::Autograd,
      [differentiator](c10::DispatchKeySet keys, Stack& stack) { (*differentiator)(keys, stack); });
}

}  // namespace

variable_list run_backward(AutogradContext* ctx, variable_list grads) {
  if (std::ranges::none_of(grads, &at::Tensor::defined)) {
    return {};
  }
  for (at::Tensor& grad : grads) {
    if (grad.defined() && grad.is_sparse()) {  // as from an embedding
      grad = grad.to_dense();
    }
  }
  return by_node_name()
      .at(ctx->saved_data[kNodeName].toStringRef())
      ->backward(ctx, std::move(grads));
}

void implement_autograd(torch::Library& library, const Operator& forward,
                        const Operator& gradient) {
  implement(library, forward, std::make_shared<ForwardDifferentiator>(forward, gradient));
}

void implement_gradient_autograd(torch::Library& library, const Operator& forward,
                                 const Operator& gradient) {
  if (gradient.definition->jvp) {
    implement(library, gradient, std::make_shared<GradientDifferentiator>(gradient, forward));
    return;
  }
  implement(library, gradient, c10::DispatchKey::Autograd,
            [&gradient](c10::DispatchKeySet keys, Stack& stack) {
              const auto is_tracked = [](const c10::IValue& value) {
                const at::Tensor* tensor = as_tensor(value);
                return tensor != nullptr && (needs_gradient(*tensor) || has_tangent(*tensor));
              };
              if (std::ranges::any_of(gradient.arguments(stack).values(), is_tracked)) {
                run_composite(gradient, gradient.definition->gradient, stack);
                return;
              }
              const at::AutoDispatchBelowAutograd guard;
              gradient.handle.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
            });
}

}  // namespace paddle_compat
