// What a call of ATen costs on a real GPU.
//
// Note [Counting launches]
// Each of the library's kernels is one launch, and so is each copy, fill and replay of a graph.
// ATen's kernels do not run here, so a call that reaches one counts as one launch, the least that
// it can take. A composite operator counts as the calls that it makes. These are the exceptions:
//   - Views, allocations, questions about a tensor, and calls without elements count as none.
//   - A convolution's bias is one more, since torch adds it after cuDNN's kernel.
//   - convolution_backward is one for each gradient that is wanted.
// The host waits wherever torch synchronises a stream, an event or a device, as `item` does, and in
// the calls that `makes_host_wait` names.

#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <vector>

namespace cuda_sim {

inline bool is_copy(const c10::FunctionSchema& schema) {
  return schema.name() == "aten::copy_";
}

// `tensors` are those among the arguments.
inline std::vector<std::string> launches_of(const c10::FunctionSchema& schema,
                                            const torch::jit::Stack& arguments,
                                            const std::vector<at::Tensor>& tensors) {
  const std::string& name = schema.name();
  const auto is_empty = [](const at::Tensor& tensor) { return tensor.numel() == 0; };
  const bool makes_a_range = name == "aten::arange" || name == "aten::linspace";  // in an empty out
  if (name == "aten::_fused_sdp_choice" ||
      (!tensors.empty() && !makes_a_range && std::ranges::all_of(tensors, is_empty))) {
    return {};
  }
  if (name == "aten::convolution" && arguments[2].isTensor() && arguments[2].toTensor().defined()) {
    return {name, "aten::add_ of the bias"};
  }
  if (name == "aten::convolution_backward") {
    constexpr std::array kOperands{" of the input", " of the weight", " of the bias"};
    const auto wanted = arguments.back().toBoolList();
    std::vector<std::string> names;
    for (size_t i = 0; i < kOperands.size(); ++i) {
      if (wanted[i]) {
        names.push_back(name + kOperands[i]);
      }
    }
    return names;
  }
  return {name};
}

// Between the host and a device, only a non-blocking copy of pinned memory does not wait.
inline bool copy_waits(const at::Tensor& target, const at::Tensor& source, bool non_blocking) {
  const at::Tensor& on_host = target.is_cpu() ? target : source;
  return on_host.is_cpu() && target.numel() > 0 && !(non_blocking && on_host.is_pinned());
}

// An index on the host is copied to the device, and a mask becomes indices by `nonzero`.
inline bool indices_wait(const c10::IValue& indices) {
  return std::ranges::any_of(indices.toListRef(), [](const c10::IValue& index) {
    if (!index.isTensor() || !index.toTensor().defined()) {
      return false;
    }
    const at::Tensor& tensor = index.toTensor();
    return tensor.is_cpu() || tensor.scalar_type() == at::kBool ||
           tensor.scalar_type() == at::kByte;
  });
}

inline bool makes_host_wait(const c10::FunctionSchema& schema, const torch::jit::Stack& arguments) {
  // The host needs a result, or the size of one. CTC's kernels copy its lengths to the device.
  static const std::set<std::string> always{
      "aten::nonzero",  "aten::masked_select", "aten::equal",
      "aten::_unique",  "aten::_unique2",      "aten::unique_consecutive",
      "aten::bincount", "aten::unique_dim",    "aten::unique_dim_consecutive",
      "aten::histc",    "aten::_ctc_loss",     "aten::_ctc_loss_backward"};
  const std::string& name = schema.name();
  if (is_copy(schema)) {
    return copy_waits(arguments[0].toTensor(), arguments[1].toTensor(), arguments[2].toBool());
  }
  if (name == "aten::index" || name == "aten::_index_put_impl_") {
    return indices_wait(arguments[1]);
  }
  if (name == "aten::repeat_interleave") {
    return arguments[1].isNone();  // its output_size
  }
  return always.contains(name);
}

}  // namespace cuda_sim
