// A formula's compiled kernels with their types erased, so that the code around them is compiled
// once for all formulas.

#pragma once

#include <cstdint>

#include "elementwise/formula.h"
#include "elementwise/isa.h"

namespace paddle_compat::elementwise {

// Applies a formula to `count` contiguous elements. `operands` holds the outputs, then the inputs;
// `uniforms` is an array of the compute type. An operand whose bit is set in `repeated` is one
// value for all elements, given as kRepeatedBytes of copies of it.
using CpuKernel = void (*)(char* const* operands, const void* uniforms, std::int64_t count,
                           unsigned repeated);
inline constexpr std::int64_t kRepeatedBytes = 256;

// Defined in cpu_kernel.h, and instantiated by each family's *_cpu.cpp. `formula` is an index into
// the family's formulas.
template <class Family, Isa kIsa>
struct CpuKernels {
  static CpuKernel find(int formula, c10::ScalarType dtype, Outputs outputs);
};

// The addresses of __global__ functions. See Note [CUDA kernels] and Note [Sums on CUDA].
struct CudaKernel {
  const void* vectorized;
  const void* strided;
  const void* vectorized_sum = nullptr;
  const void* strided_sum = nullptr;
};

// Defined in cuda_kernel.cuh, and instantiated by each family's *_cuda.cu.
template <class Family>
struct CudaKernels {
  static CudaKernel find(int formula, c10::ScalarType dtype, Outputs outputs);
};

}  // namespace paddle_compat::elementwise
