#include "elementwise/launch.h"

#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>

#include <algorithm>
#include <array>

#include "core/subnormals.h"
#include "elementwise/cuda_loop.h"

namespace paddle_compat::elementwise {
namespace {

at::TensorIterator iterate(Tensors inputs, Tensors outputs) {
  at::TensorIteratorConfig config;
  // The in-place operators have made a stricter overlap check.
  config.set_check_mem_overlap(false).resize_outputs(false);
  config.check_all_same_dtype(false).check_all_same_device(false);  // see can_access
  for (const at::Tensor* output : outputs) {
    config.add_output(*output);
  }
  for (const at::Tensor* input : inputs) {
    config.add_const_input(*input);
  }
  return config.build();
}

void launch_on_cpu(CpuKernel kernel, Tensors inputs, const void* uniforms, Tensors outputs) {
  const int64_t count = outputs[0]->numel();
  const auto is_flat = [count](const at::Tensor* tensor) {
    return tensor->is_contiguous() && tensor->numel() == count;
  };
  const bool threaded =
      count >= at::internal::GRAIN_SIZE && at::get_num_threads() > 1 && !at::in_parallel_region();
  if (threaded || !std::ranges::all_of(inputs, is_flat) || !std::ranges::all_of(outputs, is_flat)) {
    auto iter = iterate(inputs, outputs);
    cpu_loop(iter, kernel, uniforms);
    return;
  }
  // Flat tensors need no iterator, and building one costs more than a small call does.
  std::array<char*, kMaxOutputs + kMaxInputs> operands{};
  size_t next = 0;
  for (const at::Tensor* output : outputs) {
    operands[next++] = static_cast<char*>(output->mutable_data_ptr());
  }
  for (const at::Tensor* input : inputs) {
    operands[next++] = const_cast<char*>(static_cast<const char*>(input->const_data_ptr()));
  }
  kernel(operands.data(), uniforms, count, /*repeated=*/0);
}

}  // namespace

bool can_access(const at::Tensor& tensor, c10::ScalarType dtype, c10::Device device) {
  return device.is_cuda()
             ? tensor.is_cpu() || contains(Dtypes::kFloatsAndInts, tensor.scalar_type())
             : tensor.scalar_type() == dtype;
}

void launch(const Kernels& kernels, Outputs which, const Call& call, Tensors outputs) {
  TORCH_INTERNAL_ASSERT(std::ssize(call.inputs) == kernels.arity.inputs &&
                        std::ssize(call.uniforms) == kernels.arity.uniforms);
  if (outputs[0]->numel() == 0) {
    return;
  }
#ifdef PADDLE_COMPAT_WITH_CUDA
  if (outputs[0]->is_cuda()) {
    auto iter = iterate(call.inputs, outputs);
    cuda_loop(iter, kernels.find_cuda(kernels.formula, call.dtype, which), call.dtype,
              call.uniforms);
    return;
  }
#endif
  const KeepSubnormals guard;
  visit_dtype<Dtypes::kFloatsAndInts>(call.dtype, [&]<class T>(T) {
    std::array<ComputeType<T>, kMaxUniforms> values{};
    std::ranges::transform(call.uniforms, values.begin(), [](const Uniform& uniform) {
      return value_as<ComputeType<T>>(std::get<c10::Scalar>(uniform));
    });
    launch_on_cpu(kernels.find_cpu(kernels.formula, call.dtype, which), call.inputs, values.data(),
                  outputs);
  });
}

}  // namespace paddle_compat::elementwise
