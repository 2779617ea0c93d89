// Note [Instruction sets]
// Every *_cpu.cpp is compiled once for the baseline and, on x86-64, once more for AVX2. The linker
// keeps one copy of each inline function, so an AVX2 copy could end up on the baseline's path.
// Three rules prevent that: such code lives in a namespace named after its instruction set, those
// files hold no globals or registrations, and their AVX2 objects are linked last.

#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>

#include "elementwise/formula.h"

#ifdef PADDLE_COMPAT_AVX2
#define PADDLE_COMPAT_ISA_NAMESPACE avx2
#else
#define PADDLE_COMPAT_ISA_NAMESPACE baseline
#endif

namespace paddle_compat::elementwise {

enum class Isa : std::uint8_t { kBaseline, kAvx2 };

inline namespace PADDLE_COMPAT_ISA_NAMESPACE {
#ifdef PADDLE_COMPAT_AVX2
inline constexpr Isa kCompiledIsa = Isa::kAvx2;
#else
inline constexpr Isa kCompiledIsa = Isa::kBaseline;
#endif
}  // namespace PADDLE_COMPAT_ISA_NAMESPACE

// Applies a formula to `count` contiguous elements. `operands` holds the outputs, then the inputs;
// `uniforms` is an array of the compute type.
using CpuKernel = void (*)(char* const* operands, const void* uniforms, std::int64_t count);

// Defined in cpu_kernel.h, and instantiated by each operator's *_cpu.cpp.
template <class F, Isa kIsa>
struct CpuKernels {
  static CpuKernel find(c10::ScalarType dtype, Outputs outputs);
};

}  // namespace paddle_compat::elementwise
