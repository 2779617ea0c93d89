// Note [Instruction sets]
// Every *_cpu.cpp is compiled for the baseline and, on x86-64, for AVX2 and AVX-512 too. The linker
// keeps one copy of each inline function, so a wider set's copy could end up on a narrower one's
// path. Three rules prevent that: such code lives in a namespace named after its instruction set,
// those files hold no globals or registrations, and their objects are linked narrowest first.

#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>

#include "elementwise/formula.h"

#ifdef PADDLE_COMPAT_AVX512
#define PADDLE_COMPAT_ISA_NAMESPACE avx512
#elif defined(PADDLE_COMPAT_AVX2)
#define PADDLE_COMPAT_ISA_NAMESPACE avx2
#else
#define PADDLE_COMPAT_ISA_NAMESPACE baseline
#endif

namespace paddle_compat::elementwise {

enum class Isa : std::uint8_t { kBaseline, kAvx2, kAvx512 };

inline namespace PADDLE_COMPAT_ISA_NAMESPACE {
#ifdef PADDLE_COMPAT_AVX512
inline constexpr Isa kCompiledIsa = Isa::kAvx512;
inline constexpr int kVectorBytes = 64;
#elif defined(PADDLE_COMPAT_AVX2)
inline constexpr Isa kCompiledIsa = Isa::kAvx2;
inline constexpr int kVectorBytes = 32;
#else
inline constexpr Isa kCompiledIsa = Isa::kBaseline;
inline constexpr int kVectorBytes = 16;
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
