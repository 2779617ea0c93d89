#include "elementwise/launch.h"

#include <ATen/TensorIterator.h>

#include <algorithm>
#include <array>

#include "core/subnormals.h"
#include "elementwise/cuda_loop.h"
#include "elementwise/flat_loop.h"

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
  if (!run_flat(kernel, inputs, uniforms, outputs)) {
    auto iter = iterate(inputs, outputs);
    cpu_loop(iter, kernel, uniforms);
  }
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
