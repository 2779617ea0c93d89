// Note [Plans]
// An eager call of an optimized model on the CPU runs a plan: its graph as a list of steps, in one
// call from Python and without the GIL. Each step is a call of an operator, and means just what
// that operator does. For a few operators the plan has a native step, which keeps images
// channels-last and in an arena, and may apply the next step too. Any other operator, and any call
// that a native step declines, goes through the dispatcher.
//
// A plan holds no weights and no sizes: the weights are arguments of each call. So it never needs
// an update, and several threads can run it at once. It is made from the graph when it is first
// needed, by _models/rewrites/plans.py, and no file ever holds or names one.

#include <ATen/EmptyTensor.h>
#include <ATen/record_function.h>
#include <torch/library.h>

#include "core/operator.h"
#include "fused/plan/steps.h"

namespace paddle_compat::plan {
namespace {

// Values are numbered: the plan's arguments, its constants, and then each step's result.
using Slots = std::vector<int64_t>;

struct Parameter {
  Slots slots;
  c10::TypePtr element;  // null unless the slots are the elements of a list
  std::optional<c10::IValue> constant = std::nullopt;
};

struct Step {
  std::string name;
  c10::OperatorHandle handle;
  const Operator* own;
  Native native;
  std::vector<Parameter> parameters;
  Slots last_reads;  // the values that no later step reads
  // The step that alone reads the result, once and as its first argument.
  const Step* only_reader = nullptr;
  bool is_result = false;

  // A graph ends by making its results contiguous, which most are already.
  bool leaves_plan() const {
    return is_result || (only_reader != nullptr && only_reader->is_result &&
                         only_reader->name == "aten::contiguous");
  }
};

c10::TypePtr element_type(const c10::Argument& argument) {
  const auto* optional = argument.type()->castRaw<c10::OptionalType>();
  const c10::TypePtr& type = optional == nullptr ? argument.type() : optional->getElementType();
  const auto* list = type->castRaw<c10::ListType>();
  return list == nullptr ? nullptr : list->getElementType();
}

c10::IValue value_of(const Parameter& parameter, const Stack& values) {
  if (parameter.constant.has_value()) {
    return *parameter.constant;
  }
  if (parameter.element == nullptr) {
    return values[parameter.slots[0]];
  }
  const c10::impl::GenericList list(parameter.element);
  for (const int64_t slot : parameter.slots) {
    list.push_back(values[slot]);
  }
  return list;
}

void read_arguments(const Step& step, const Stack& values, Stack& stack) {
  stack.clear();
  for (const Parameter& parameter : step.parameters) {
    stack.push_back(value_of(parameter, values));
  }
}

// For an operator that knows nothing of deferred images.
void store_images(Stack& stack, Arena* arena) {
  for (c10::IValue& value : stack) {
    if (value.isTensor()) {
      value = stored(value.toTensor(), arena);
    } else if (value.isTensorList()) {
      c10::List<at::Tensor> tensors;
      for (const c10::IValue& each : value.toListRef()) {
        tensors.push_back(stored(each.toTensor(), arena));
      }
      value = std::move(tensors);
    }
  }
}

class Plan : public c10::BackendMeta {
 public:
  Plan(int64_t argument_count, Stack constants, const std::vector<std::string>& operators,
       const std::vector<std::vector<Slots>>& arguments, Slots results)
      : argument_count_(argument_count), results_(std::move(results)) {
    TORCH_CHECK(argument_count >= 0 && operators.size() == arguments.size(),
                "a plan needs arguments for each of its operators");
    start_.resize(argument_count);
    start_.insert(start_.end(), constants.begin(), constants.end());
    first_result_ = std::ssize(start_);
    for (size_t i = 0; i < operators.size(); ++i) {
      add_step(operators[i], arguments[i]);
    }
    check_slots(results_);
    find_readers();
  }

  // Returns the tensors and the integers among the results.
  std::tuple<std::vector<at::Tensor>, std::vector<int64_t>> run(at::TensorList tensors,
                                                                at::IntArrayRef integers) const {
    TORCH_CHECK(std::ssize(tensors) + std::ssize(integers) == argument_count_, "the plan takes ",
                argument_count_, " arguments");
    Stack values = start_;
    std::ranges::copy(integers, std::ranges::copy(tensors, values.begin()).out);
    std::unique_ptr<Arena> arena = arenas_->take();  // an error drops it
    Stack stack;
    for (size_t i = 0; i < steps_.size();) {
      i = run_step(i, values, stack, arena.get());
    }
    std::vector<at::Tensor> out_tensors;
    std::vector<int64_t> out_integers;
    for (const int64_t slot : results_) {
      if (values[slot].isInt()) {
        out_integers.push_back(values[slot].toInt());
      } else {
        const at::Tensor tensor = stored(values[slot].toTensor(), nullptr);
        out_tensors.push_back(arena->holds(tensor) ? tensor.clone() : tensor);
      }
    }
    values.clear();
    arenas_->give_back(std::move(arena));
    return {std::move(out_tensors), std::move(out_integers)};
  }

 private:
  void check_slots(const Slots& slots) const {
    for (const int64_t slot : slots) {
      TORCH_CHECK(0 <= slot && slot < std::ssize(start_), "a plan has no value ", slot, " yet");
    }
  }

  Parameter parameter(const c10::Argument& argument, const Slots& slots) const {
    check_slots(slots);
    const auto is_constant = [&](int64_t slot) {
      return argument_count_ <= slot && slot < first_result_;
    };
    const bool is_none = slots.size() == 1 && is_constant(slots[0]) && start_[slots[0]].isNone();
    Parameter result{.slots = slots, .element = is_none ? nullptr : element_type(argument)};
    TORCH_CHECK(result.element != nullptr || slots.size() == 1, argument.name(), " is not a list");
    if (std::ranges::all_of(slots, is_constant)) {
      result.constant = value_of(result, start_);
    }
    return result;
  }

  void add_step(const std::string& name, const std::vector<Slots>& arguments) {
    constexpr std::string_view kOwn = "paddle_compat::";
    const size_t dot = name.find('.');
    const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
    Step step{.name = name,
              .handle = c10::Dispatcher::singleton().findSchemaOrThrow(name.substr(0, dot).c_str(),
                                                                       overload.c_str()),
              .own = nullptr,
              .native = find_native(name),
              .parameters = {},
              .last_reads = {}};
    if (step.native.run != nullptr && name.starts_with(kOwn)) {
      step.own = &find_operator(name.substr(kOwn.size()));
    }
    const c10::FunctionSchema& schema = step.handle.schema();
    TORCH_CHECK(schema.arguments().size() == arguments.size() && schema.returns().size() == 1 &&
                    !schema.is_mutable(),
                "a plan cannot call ", schema, " with ", arguments.size(), " arguments");
    for (size_t i = 0; i < arguments.size(); ++i) {
      step.parameters.push_back(parameter(schema.arguments()[i], arguments[i]));
    }
    steps_.push_back(std::move(step));
    start_.emplace_back();
  }

  void find_readers() {
    std::vector<std::vector<Step*>> readers(start_.size());
    for (Step& step : steps_) {
      for (const Parameter& parameter : step.parameters) {
        for (const int64_t slot : parameter.slots) {
          readers[slot].push_back(&step);
        }
      }
    }
    for (int64_t slot = first_result_; slot < std::ssize(start_); ++slot) {
      Step& step = steps_[slot - first_result_];
      step.is_result = std::ranges::count(results_, slot) > 0;
      if (step.is_result || readers[slot].empty()) {
        continue;
      }
      Step& last = *readers[slot].back();
      last.last_reads.push_back(slot);
      if (readers[slot].size() == 1 && last.parameters[0].slots == Slots{slot}) {
        step.only_reader = &last;
      }
    }
  }

  // Tells a step of the next one, if it may be able to apply that too.
  static void offer_next(const Step& step, const Stack& values, Stack& stack, Context& context) {
    const Step* next = step.only_reader;
    if (next != &step + 1) {
      return;
    }
    const NativeStep run = step.native.run;
    if ((run == convolution || run == transposed_convolution) &&
        next->native.read_epilogue != nullptr) {
      read_arguments(*next, values, stack);
      context.next = next->native.read_epilogue({next->own, stack});
    } else if (run == linear && next->name == "aten::softmax.int") {
      read_arguments(*next, values, stack);
      context.next_softmax = stack[2].isNone() ? std::optional(stack[1].toInt()) : std::nullopt;
    }
  }

  // Returns the index of the next step that is still to run.
  size_t run_step(size_t index, Stack& values, Stack& stack, Arena* arena) const {
    const Step& step = steps_[index];
    size_t end = index + 1;
    c10::IValue result;
    Context context{.arena = arena};
    offer_next(step, values, stack, context);
    read_arguments(step, values, stack);
    if (step.native.run != nullptr) {
      RECORD_FUNCTION("plan::" + step.name, stack);
      const bool has_next = context.has_next();
      const Step& last = has_next ? *step.only_reader : step;
      context.result_arena = last.leaves_plan() ? nullptr : arena;
      context.feeds_convolution =
          last.only_reader != nullptr && last.only_reader->native.run == convolution;
      if (at::Tensor out = step.native.run({step.own, stack}, context); out.defined()) {
        result = std::move(out);
        end += has_next && !context.has_next() ? 1 : 0;
      }
    }
    if (result.isNone()) {
      store_images(stack, arena);
      step.handle.callBoxed(stack);
      result = std::move(stack[0]);
    }
    stack.clear();
    values[first_result_ + end - 1] = std::move(result);
    for (size_t i = index; i < end; ++i) {
      for (const int64_t slot : steps_[i].last_reads) {
        values[slot] = c10::IValue();
      }
    }
    return end;
  }

  int64_t argument_count_;
  int64_t first_result_;
  Stack start_;  // the values before a call, of which only the constants are known
  std::vector<Step> steps_;
  Slots results_;
  std::shared_ptr<Arenas> arenas_ = Arenas::shared();
};

// Python holds a plan as an empty tensor that carries it.
void new_plan(const c10::OperatorHandle& /*op*/, Stack* stack) {
  const c10::ArrayRef<c10::IValue> given = torch::jit::last(*stack, 5);
  auto plan = c10::make_intrusive<Plan>(
      given[0].toInt(), given[1].toListRef().vec(), given[2].to<std::vector<std::string>>(),
      given[3].to<std::vector<std::vector<Slots>>>(), given[4].toIntVector());
  const at::Tensor holder = at::detail::empty_cpu({0}, at::kByte);
  holder.unsafeGetTensorImpl()->set_backend_meta(std::move(plan));
  torch::jit::drop(*stack, given.size());
  stack->emplace_back(holder);
}

std::tuple<std::vector<at::Tensor>, std::vector<int64_t>> run_plan(const at::Tensor& holder,
                                                                   at::TensorList tensors,
                                                                   at::IntArrayRef integers) {
  const auto* plan = dynamic_cast<const Plan*>(holder.unsafeGetTensorImpl()->get_backend_meta());
  TORCH_CHECK(plan != nullptr, "paddle_compat::_run_plan: the first argument is not a plan");
  return plan->run(tensors, integers);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  m.def(
      "_new_plan(int argument_count, Any[] constants, str[] operators, int[][][] arguments, "
      "int[] results) -> Tensor",
      torch::CppFunction::makeFromBoxedFunction<new_plan>());
  m.def("_run_plan(Tensor plan, Tensor[] tensors, int[] integers) -> (Tensor[], int[])", run_plan);
}

}  // namespace paddle_compat::plan
