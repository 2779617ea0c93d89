#include "elementwise/pointwise.h"

#include <ATen/ops/zeros_like.h>

#include "core/subnormals.h"
#include "elementwise/attributes.h"

namespace paddle_compat::elementwise {
namespace {

using Inputs = c10::SmallVector<const at::Tensor*, kMaxInputs>;

// Everything that a Definition needs, from a PointwiseOperator.
class Derived {
 public:
  explicit Derived(PointwiseOperator op) : op_(std::move(op)) {}

  // ---- Kernels ----

  TensorVector forward(const Arguments& args) const {
    const auto dtype = checked_dtype(args, op_.dtypes);
    const Inputs inputs = operands(args);
    at::Tensor out = op_.operands == 1
                         ? allocate(inputs[0]->sym_sizes(), inputs, dtype, inputs[0]->device())
                         : allocate(result_shape(args), inputs, dtype,
                                    common_device(args.name(), {args.arg_at(0), args.arg_at(1)}));
    fill(args, out);
    return {std::move(out)};
  }

  void write(const Arguments& args) const {
    checked_dtype(args, op_.dtypes);
    fill(args, args.arg_at(0).tensor);
  }

  Stack out_of_place(const Arguments& args) const {
    checked_dtype(args, op_.dtypes);
    return args.values().vec();
  }

  TensorVector gradient(const Arguments& args) const {
    const at::Tensor& out_grad = args.tensor("out_grad");
    TensorVector gradients = allocate_gradients(args);
    if (op_.gradients.empty()) {
      gradients[0].zero_();
      return gradients;
    }
    const KeepSubnormals guard;
    const Inputs inputs = gradient_inputs(args);
    const UniformValues values =
        gradient_reads_operands() ? uniforms(args, out_grad.scalar_type()) : UniformValues();
    const Call call{.dtype = out_grad.scalar_type(), .inputs = inputs, .uniforms = values};
    const Kernels& kernels = of_release(op_.gradients, args).kernels;
    if (op_.operands == 1) {
      run(kernels, call, gradients[0]);
    } else {
      run(kernels, call, gradients[0], gradients[1]);
    }
    return gradients;
  }

  // ---- Composites ----

  TensorVector forward_composite(const Arguments& args) const {
    const auto dtype = result_dtype(args);
    if (op_.keeps_integers && is_int(dtype)) {
      return {args.arg_at(0).tensor.clone()};
    }
    const Terms terms = terms_of(args, value_inputs(args), dtype);
    return {(op_.differentiable_value != nullptr
                 ? op_.differentiable_value(args, terms)
                 : of_release(op_.values, args).on_tensors(terms)[0])
                .to(dtype)};
  }

  TensorVector gradient_composite(const Arguments& args) const {
    const at::Tensor& out_grad = args.tensor("out_grad");
    if (op_.gradients.empty()) {
      return {at::zeros_like(out_grad)};
    }
    const Terms terms = terms_of(args, gradient_inputs(args), out_grad.scalar_type());
    const Terms results = of_release(op_.gradients, args).on_tensors(terms);
    return op_.operands == 1 ? TensorVector{results[0].to(out_grad.scalar_type())}
                             : summed(args, results, args.output_mask());
  }

  // ---- Derivatives ----

  // With nothing left to broadcast the Jacobian is diagonal, so the gradient operator applies it.
  at::Tensor jvp(const Arguments& args, const TensorVector& directions) const {
    if (op_.operands == 1) {
      return args.call_with({{"out_grad", directions[0]}})[0];
    }
    const at::Tensor& like = args.tensor("out_grad");
    const auto spread = [&](const at::Tensor& tensor) {
      return as_computed(tensor.to(like.device()), like.scalar_type()).expand_as(like);
    };
    const Stack at_point =
        args.with({{"x", spread(args.tensor("x"))}, {"y", spread(args.tensor("y"))}});
    at::Tensor sum;
    for (const int i : {0, 1}) {
      if (directions[i].defined()) {
        const Arguments::Changes changes{{"out_grad", spread(directions[i])},
                                         {"output_mask", mask_value({i == 0, i == 1})}};
        sum = add_defined(sum, Arguments(args.op(), at_point).call_with(changes)[i]);
      }
    }
    return sum.to(like.scalar_type());
  }

  TensorVector hvp(const Arguments& args, const TensorVector& directions, OutputMask wanted) const {
    const at::Tensor& g = args.tensor("out_grad");
    // Row i of the symmetric matrix starts at entry i.
    Terms entries = op_.hessian(terms_of(args, operands(args), g.scalar_type()));
    for (at::Tensor& entry : entries) {
      entry = g * entry;
    }
    Terms rows(op_.operands);
    for (int row = 0; row < op_.operands; ++row) {
      for (int column = 0; column < op_.operands && wanted[row]; ++column) {
        if (directions[column].defined()) {
          rows[row] = add_defined(rows[row], entries[row + column] * directions[column]);
        }
      }
    }
    return summed(args, rows, wanted);
  }

  at::Tensor double_grad(const Arguments& args, const TensorVector& directions) const {
    if (args.release() < op_.changed_in) {
      return jvp(args, directions);
    }
    const auto dtype = args.tensor("out_grad").scalar_type();
    const Terms terms = terms_of(args, {&args.tensor("x"), directions.data()}, dtype);
    return op_.double_grad(terms)[0].to(dtype);
  }

 private:
  bool gradient_reads_operands() const {
    return !op_.gradients.empty() && op_.gradients[0].kernels.arity.inputs > 1;
  }

  const ErasedFormula& of_release(const std::vector<ErasedFormula>& formulas,
                                  const Arguments& args) const {
    return formulas[args.release() >= op_.changed_in ? 1 : 0];
  }

  Inputs operands(const Arguments& args) const {
    Inputs tensors;
    for (int i = 0; i < op_.operands; ++i) {
      tensors.push_back(&args.values()[i].toTensor());
    }
    return tensors;
  }

  Inputs value_inputs(const Arguments& args) const {
    Inputs inputs = operands(args);
    if (op_.orders_operands_by_rank && inputs[0]->dim() < inputs[1]->dim()) {
      std::swap(inputs[0], inputs[1]);
    }
    return inputs;
  }

  Inputs gradient_inputs(const Arguments& args) const {
    Inputs inputs = gradient_reads_operands() ? operands(args) : Inputs();
    inputs.push_back(&args.tensor("out_grad"));
    return inputs;
  }

  static Shape result_shape(const Arguments& args) {
    return broadcast_shape(args.name(), {{"x", args.arg_at(0).tensor.sym_sizes()},
                                         {"y", args.arg_at(1).tensor.sym_sizes()}});
  }

  c10::ScalarType result_dtype(const Arguments& args) const {
    if (op_.result_dtype != nullptr) {
      return op_.result_dtype(args);
    }
    const Inputs tensors = operands(args);
    return c10::promoteTypes(tensors.front()->scalar_type(), tensors.back()->scalar_type());
  }

  c10::ScalarType checked_dtype(const Arguments& args, Dtypes allowed) const {
    (op_.check != nullptr ? op_.check : check_attributes)(args);
    for (int i = 0; i < op_.operands; ++i) {
      check_dtype(args.name(), args.arg_at(i), allowed);
    }
    return result_dtype(args);
  }

  UniformValues uniforms(const Arguments& args, c10::ScalarType dtype) const {
    return op_.uniforms != nullptr ? op_.uniforms(args, dtype) : attribute_uniforms(op_, args);
  }

  void fill(const Arguments& args, const at::Tensor& out) const {
    const KeepSubnormals guard;
    const auto dtype = out.scalar_type();
    const Kernels& kernels = of_release(op_.values, args).kernels;
    run(kernels, {.dtype = dtype, .inputs = value_inputs(args), .uniforms = uniforms(args, dtype)},
        out);
  }

  // Checks the arguments too. Each gradient has its operand's shape and, of two, its dtype.
  TensorVector allocate_gradients(const Arguments& args) const {
    const std::string_view name = args.name();
    const Arg out_grad = args.arg("out_grad");
    if (!gradient_reads_operands()) {
      check_dtype(name, out_grad, op_.gradient_dtypes);
      return {allocate_like(out_grad.tensor)};
    }
    const auto dtype = checked_dtype(args, op_.operands == 1 ? op_.gradient_dtypes : op_.dtypes);
    check_dtype_is(name, out_grad, dtype, "the result's");
    const Arg x = args.arg_at(0);
    if (op_.operands == 1) {
      check_shape_is(name, out_grad, x.tensor.sym_sizes(), "x's");
      check_same_device(name, out_grad, x);
      return {
          allocate(x.tensor.sym_sizes(), {&x.tensor, &out_grad.tensor}, dtype, x.tensor.device())};
    }
    check_shape_is(name, out_grad, result_shape(args), "the result's");
    const auto device = common_device(name, {x, args.arg_at(1), out_grad});
    const OutputMask mask = args.output_mask();
    TensorVector gradients(op_.operands);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (mask[i]) {
        const auto [operand_name, operand] = args.arg_at(i);
        PADDLE_COMPAT_CHECK(name, operand.is_floating_point(), operand_name,
                            " must be a float tensor to have a gradient, but it is ",
                            dtype_name(operand.scalar_type()));
        gradients[i] = allocate(operand.sym_sizes(), {&operand, &out_grad.tensor},
                                operand.scalar_type(), device);
      }
    }
    return gradients;
  }

  Terms terms_of(const Arguments& args, const Inputs& inputs, c10::ScalarType dtype) const {
    Terms terms;
    for (const at::Tensor* input : inputs) {
      terms.push_back(as_computed(*input, dtype));
    }
    terms.append(op_.uniform_tensors != nullptr ? op_.uniform_tensors(args, dtype)
                                                : attribute_tensors(op_, args, terms[0].options()));
    return terms;
  }

  // The wanted operands' gradients, from their terms.
  static TensorVector summed(const Arguments& args, const Terms& terms, OutputMask wanted) {
    TensorVector gradients(terms.size());
    for (size_t i = 0; i < terms.size(); ++i) {
      if (wanted[i]) {
        const at::Tensor& operand = args.arg_at(i).tensor;
        gradients[i] = sum_to(terms[i], operand.sym_sizes(), operand.scalar_type());
      }
    }
    return gradients;
  }

  PointwiseOperator op_;
};

}  // namespace

Definition definition_of(PointwiseOperator op) {
  const bool has_changed = std::min(op.changed_in, op.float64_attributes_since) != kNever;
  TORCH_INTERNAL_ASSERT(has_changed == (op.schema.find("str version") != std::string::npos),
                        op.schema, " must have a version if, and only if, Paddle changed it");
  const auto derived = std::make_shared<const Derived>(op);
  const auto method = [&](auto member) { return std::bind_front(member, derived); };
  Definition definition{
      .kind = Kind::kPointwise,
      .operands = op.operands,
      .forward = {op.schema, method(&Derived::forward), method(&Derived::forward_composite)},
      .gradient = {op.gradient_schema, method(&Derived::gradient),
                   method(&Derived::gradient_composite)},
      .jvp = method(&Derived::jvp)};
  if (op.hessian != nullptr) {
    definition.hvp = method(&Derived::hvp);
  }
  if (op.double_grad != nullptr) {
    definition.double_grad = method(&Derived::double_grad);
  }
  if (op.has_in_place) {
    definition.in_place = {method(&Derived::write), method(&Derived::out_of_place)};
  }
  return definition;
}

}  // namespace paddle_compat::elementwise
