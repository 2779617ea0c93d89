// Runs a formula's CUDA kernels over tensors of any strides, on the current stream.

#pragma once

#include <ATen/TensorIterator.h>

#include "elementwise/kernels.h"
#include "elementwise/uniform.h"

namespace paddle_compat::elementwise {

struct CudaOperand;
struct CudaOperands;

// The iterator's tensors from `first` on, as a kernel for `dtype` takes them.
CudaOperands operands_of(const at::TensorIteratorBase& iter, int first, c10::ScalarType dtype,
                         Uniforms uniforms);

// Whether a vectorized kernel for `dtype` can access an operand with those strides, in bytes.
bool moves_in_packets(const CudaOperand& operand, at::IntArrayRef strides, c10::ScalarType dtype);

// One launch, unless 32-bit offsets cannot reach the operands. `dtype` is the kernel's. An operand
// on the GPU may have any of Dtypes::kFloatsAndInts, and an input on the CPU has one element.
void cuda_loop(at::TensorIteratorBase& iter, CudaKernel kernel, c10::ScalarType dtype,
               Uniforms uniforms);

}  // namespace paddle_compat::elementwise
