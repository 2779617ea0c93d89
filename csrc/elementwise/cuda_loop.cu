#include <ATen/ceil_div.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "elementwise/cuda_arguments.cuh"
#include "elementwise/cuda_loop.h"

namespace paddle_compat::elementwise {
namespace {

// It travels with the launch. Copying it to the GPU first would make the host wait.
CudaOperand from_number(const c10::Scalar& number, c10::ScalarType dtype) {
  CudaOperand operand{.dtype = dtype};
  visit_dtype<Dtypes::kFloatsAndInts>(dtype, [&](auto element) {
    const auto value = value_as<ComputeType<decltype(element)>>(number);
    std::memcpy(&operand.number, &value, sizeof(value));
  });
  return operand;
}

bool all_move_in_packets(const at::TensorIteratorBase& iter, const CudaOperands& operands,
                         c10::ScalarType dtype) {
  for (int i = 0; i < iter.ntensors(); ++i) {
    if (!moves_in_packets(operands.tensors.at(i), iter.strides(i), dtype)) {
      return false;
    }
  }
  return true;
}

// `lanes` elements of the innermost axis count as one.
template <class Layout>
Layout layout_of(const at::TensorIteratorBase& iter, int64_t lanes) {
  Layout layout{.rank = iter.ndim()};
  for (int axis = 0; axis < iter.ndim(); ++axis) {
    const int64_t step = axis == 0 ? lanes : 1;
    CudaAxis& entry = layout.axes.at(axis);
    entry.size = static_cast<std::uint32_t>(iter.shape()[axis] / step);
    for (int i = 0; i < iter.ntensors(); ++i) {
      entry.strides.at(i) = static_cast<std::uint32_t>(iter.strides(i)[axis] * step);
    }
  }
  return layout;
}

void launch(const void* kernel, int threads, int64_t lanes, CudaOperands operands, auto layout) {
  const auto blocks = static_cast<unsigned>(at::ceil_div(operands.count, lanes * threads));
  std::array<void*, 2> arguments{&operands, &layout};
  C10_CUDA_CHECK(cudaLaunchKernel(kernel, blocks, threads, arguments.data(),
                                  /*sharedMem=*/0, c10::cuda::getCurrentCUDAStream()));
}

CudaOperand from_uniform(const Uniform& uniform, c10::ScalarType dtype) {
  if (const auto* tensor = std::get_if<at::Tensor>(&uniform)) {
    return {.data = static_cast<char*>(const_cast<void*>(tensor->const_data_ptr())),
            .dtype = dtype};
  }
  return from_number(std::get<c10::Scalar>(uniform), dtype);
}

CudaOperand from_tensor(const at::TensorIteratorBase& iter, int i, c10::ScalarType dtype) {
  if (iter.device(i).is_cpu()) {
    return from_number(iter.tensor(i).to(dtype).item(), dtype);
  }
  return {.data = static_cast<char*>(iter.data_ptr(i)),
          .dtype = iter.dtype(i),
          .repeats = i >= iter.noutputs() && (iter.ndim() == 0 || iter.strides(i)[0] == 0)};
}

}  // namespace

CudaOperands operands_of(const at::TensorIteratorBase& iter, int first, c10::ScalarType dtype,
                         Uniforms uniforms) {
  CudaOperands operands{.count = iter.numel(), .tensors = {}, .uniforms = {}};
  for (int i = first; i < iter.ntensors(); ++i) {
    operands.tensors.at(i - first) = from_tensor(iter, i, dtype);
  }
  std::ranges::transform(uniforms, operands.uniforms.begin(),
                         [&](const Uniform& uniform) { return from_uniform(uniform, dtype); });
  return operands;
}

bool moves_in_packets(const CudaOperand& operand, at::IntArrayRef strides, c10::ScalarType dtype) {
  const auto is_aligned = [](int64_t bytes) { return bytes % kPacketBytes == 0; };
  if (operand.dtype != dtype) {
    return false;
  }
  return operand.repeats ||
         (!strides.empty() && std::cmp_equal(strides[0], c10::elementSize(dtype)) &&
          is_aligned(reinterpret_cast<std::intptr_t>(operand.data)) &&
          std::ranges::all_of(strides.slice(1), is_aligned));
}

// NOLINTNEXTLINE(misc-no-recursion): the parts need no further split
void cuda_loop(at::TensorIteratorBase& iter, CudaKernel kernel, c10::ScalarType dtype,
               Uniforms uniforms) {
  const c10::cuda::CUDAGuard guard(iter.device());
  const CudaOperands operands = operands_of(iter, 0, dtype, uniforms);
  const bool in_packets = all_move_in_packets(iter, operands, dtype);
  const int64_t lanes = kPacketBytes / iter.element_size(0);
  if (in_packets && iter.ndim() == 1) {  // the iterator has merged what axes it can
    launch(kernel.vectorized, kVectorizedThreads, lanes, operands, PacketLayout());
  } else if (!iter.can_use_32bit_indexing()) {
    for (at::TensorIterator& part : iter.with_32bit_indexing()) {
      cuda_loop(part, kernel, dtype, uniforms);
    }
  } else if (in_packets && iter.shape()[0] % lanes == 0 && iter.ndim() <= PacketLayout::kMaxRank) {
    launch(kernel.vectorized, kVectorizedThreads, lanes, operands,
           layout_of<PacketLayout>(iter, lanes));
  } else {
    launch(kernel.strided, kThreadsPerBlock, kStridedElements, operands,
           layout_of<ElementLayout>(iter, 1));
  }
}

}  // namespace paddle_compat::elementwise
