// torch's own CUDA operators come without PTX that the simulator could run. This replaces each with
// its CPU kernel, working on the same memory.

#include <ATen/Context.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <set>

#include "aten_costs.h"
#include "runtime/memory.h"
#include "runtime/record.h"
#include "runtime/streams.h"

namespace cuda_sim {
namespace {

using torch::jit::Stack;

// Applies `function` to the value if it is a defined tensor, or to each one in it if it is a list.
c10::IValue map_tensors(const c10::IValue& value, const auto& function) {
  const auto map_one = [&](const c10::IValue& one) {
    return one.isTensor() && one.toTensor().defined() ? c10::IValue(function(one.toTensor())) : one;
  };
  if (!value.isList()) {
    return map_one(value);
  }
  const auto list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) {
    list.set(i, map_one(list.get(i)));
  }
  return list;
}

std::vector<at::Tensor> tensors_in(const Stack& values) {
  std::vector<at::Tensor> found;
  for (const c10::IValue& value : values) {
    map_tensors(value, [&](const at::Tensor& tensor) { return found.emplace_back(tensor); });
  }
  return found;
}

// A CPU tensor over the same memory. It does not keep that memory alive.
at::Tensor host_alias(const at::Tensor& tensor) {
  if (!tensor.is_cuda()) {
    return tensor;
  }
  const at::TensorOptions options(tensor.scalar_type());
  if (tensor.numel() == 0) {
    return at::empty_strided(tensor.sizes(), tensor.strides(), options);
  }
  at::Tensor alias = at::from_blob(host_pointer(tensor.const_data_ptr()), tensor.sizes(),
                                   tensor.strides(), options);
  alias._set_neg(tensor.is_neg());
  alias._set_conj(tensor.is_conj());
  return alias;
}

// The device of the call. Like the real operators, this refuses tensors on several.
c10::Device device_of(const c10::FunctionSchema& schema, const Stack& arguments) {
  const auto named = std::ranges::find_if(arguments, &c10::IValue::isDevice);
  if (named != arguments.end()) {
    return named->toDevice();
  }
  const auto tensors = tensors_in(arguments);
  const c10::Device device = std::ranges::find_if(tensors, &at::Tensor::is_cuda)->device();
  const bool may_mix = is_copy(schema) || schema.name().find("index") != std::string::npos;
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK(may_mix || tensor.device() == device || (tensor.is_cpu() && tensor.dim() == 0),
                "Expected all tensors to be on the same device, but ", schema.name(), " got ",
                device, " and ", tensor.device());
  }
  return device;
}

c10::IValue on_host(const c10::IValue& argument) {
  if (argument.isDevice()) {
    return c10::Device(c10::kCPU);
  }
  return argument.isGenerator() ? c10::IValue() : map_tensors(argument, host_alias);
}

Stack call_cpu_kernel(const c10::OperatorHandle& op, Stack stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  return stack;
}

// The operators that a CPU kernel calls must not be seen by autograd, modes or transforms.
c10::DispatchKeySet keys_above_backends() {
  const c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::Python);
  return c10::DispatchKeySet(c10::DispatchKeySet::FULL) - below;
}

void copy_results(const Stack& results, const std::vector<at::Tensor>& targets) {
  const auto sources = tensors_in(results);
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].const_data_ptr() != sources[i].const_data_ptr()) {
      targets[i].copy_(sources[i]);
    }
  }
}

// The caller's own tensor where the operator returned an argument, or else a new one like `result`.
at::Tensor on_device(const at::Tensor& result, const Stack& on_cpu, const Stack& given,
                     c10::Device device) {
  for (size_t i = 0; i < given.size(); ++i) {
    if (on_cpu[i].isTensor() && on_cpu[i].toTensor().is_same(result)) {
      const at::Tensor& own = given[i].toTensor();
      return own.sizes() == result.sizes() ? own : own.resize_(result.sizes());
    }
  }
  return at::empty_strided(result.sizes(), result.strides(), result.options().device(device));
}

// While a graph is captured, its tensors hold nothing yet. A CPU kernel would refuse what they
// happen to hold as an index or a divisor.
at::Tensor stand_in(const at::Tensor& tensor, const c10::FunctionSchema& schema) {
  if (!c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/false)) {
    return tensor.clone();
  }
  const bool divides = std::ranges::any_of(std::array{"div", "mod", "remainder"}, [&](auto word) {
    return schema.name().find(word) != std::string::npos;
  });
  return tensor.clone().fill_(divides ? 1 : 0);
}

void run_on_host(const c10::OperatorHandle& op, Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard guard(keys_above_backends());
  const c10::FunctionSchema& schema = op.schema();
  const Stack given = torch::jit::pop(*stack, schema.arguments().size());
  const c10::Device device = device_of(schema, given);
  const auto stream = c10::cuda::getCurrentCUDAStream(device.index());
  for (const std::string& name : launches_of(schema, given, tensors_in(given))) {
    record(Event::kOther, name);
  }
  if (makes_host_wait(schema, given)) {
    stream.synchronize();  // as the real one does, which torch's sync debug mode notices
  }
  Stack arguments;
  std::ranges::transform(given, std::back_inserter(arguments), on_host);

  // A capture must not change memory. The kernel then runs on stand-ins, only to show its results'
  // shapes, and for real each time that the graph is replayed.
  Stack first_arguments = arguments;
  if (is_capturing(stream)) {
    for (c10::IValue& argument : first_arguments) {
      argument = map_tensors(argument, [&](const at::Tensor& x) { return stand_in(x, schema); });
    }
  }
  const Stack results = call_cpu_kernel(op, first_arguments);
  std::vector<at::Tensor> targets;
  for (const c10::IValue& result : results) {
    stack->push_back(map_tensors(result, [&](const at::Tensor& tensor) {
      at::Tensor placed = on_device(tensor, first_arguments, given, device);
      targets.push_back(host_alias(placed));
      return placed;
    }));
  }
  if (is_capturing(stream)) {
    submit(stream, [=] {
      const c10::impl::ExcludeDispatchKeyGuard replay_guard(keys_above_backends());
      copy_results(call_cpu_kernel(op, arguments), targets);
    });
  } else {
    copy_results(results, targets);
  }
}

bool needs_replacing(const c10::OperatorHandle& op) {
  // These launch no kernel, so the real ones work.
  static const std::set<std::string> kept{
      "aten::empty",     "aten::empty_strided",       "aten::resize_",
      "aten::set_",      "aten::is_set_to",           "aten::record_stream",
      "aten::is_pinned", "aten::_local_scalar_dense", "aten::_efficientzerotensor"};
  if (!op.hasSchema() || !op.schema().name().starts_with("aten::")) {
    return false;
  }
  // These have one kernel for all devices, which chooses among others that the CPU lacks.
  if (op.schema().name() == "aten::convolution" ||
      op.schema().name() == "aten::convolution_backward") {
    return true;
  }
  const bool is_view = std::ranges::any_of(op.schema().returns(), [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  });
  const bool has_both = op.hasKernelForDispatchKey(c10::DispatchKey::CUDA) &&
                        op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU);
  return is_copy(op.schema()) || (has_both && !is_view && !kept.contains(op.schema().name()));
}

// torch warns when a kernel is replaced.
struct Silence : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  follow_current_stream([] { return c10::cuda::getCurrentCUDAStream().stream(); });
  at::globalContext().setUserEnabledCuDNN(false);  // it has no PTX either
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (const auto op = dispatcher.findOp(name); op.has_value() && needs_replacing(*op)) {
      library.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<run_on_host>());
    }
  }
}

}  // namespace cuda_sim
