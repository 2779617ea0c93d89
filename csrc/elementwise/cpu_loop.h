// Runs a contiguous CPU kernel over tensors of any strides, on torch's threads.

#pragma once

#include <ATen/TensorIterator.h>

#include "elementwise/kernels.h"

namespace paddle_compat::elementwise {

// The best instruction set that we have kernels for. Obeys ATEN_CPU_CAPABILITY.
Isa cpu_isa();

// Calls visitor<kIsa>() for that instruction set.
template <class Visitor>
auto visit_isa(const Visitor& visitor) {
#ifdef __x86_64__
  if (cpu_isa() == Isa::kAvx512) {
    return visitor.template operator()<Isa::kAvx512>();
  }
  if (cpu_isa() == Isa::kAvx2) {
    return visitor.template operator()<Isa::kAvx2>();
  }
#endif
  return visitor.template operator()<Isa::kBaseline>();
}

template <class Family>
CpuKernel find_cpu_kernel(int formula, c10::ScalarType dtype, Outputs outputs) {
  return visit_isa(
      [&]<Isa kIsa> { return CpuKernels<Family, kIsa>::find(formula, dtype, outputs); });
}

// Every operand of `iter` has the kernel's dtype.
void cpu_loop(at::TensorIteratorBase& iter, CpuKernel kernel, const void* uniforms);

}  // namespace paddle_compat::elementwise
