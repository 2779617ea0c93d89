// Note [Formulas]
// A formula is a function template of one type V, which is a SIMD vector on the CPU, a scalar in
// CUDA, and at::Tensor in a composite. So it may use arithmetic, comparisons and the functions of
// math.h, but no `if`. Half types arrive as float32 and are rounded once, on the way out. The build
// turns fused multiply-add off, which gives the same bits on every instruction set and device.
//
// The loops take it as a struct that derives from Formula and has apply(inputs..., uniforms...).
// An input has a value for each element. A uniform has one value for the whole call.

#pragma once

#include <cstdint>

#include "core/dtypes.h"
#include "core/macros.h"

namespace paddle_compat::elementwise {

inline constexpr int kMaxInputs = 3;
inline constexpr int kMaxUniforms = 4;
inline constexpr int kMaxOutputs = 2;

struct Arity {
  int inputs = 1;
  int uniforms = 0;
  int outputs = 1;  // apply returns a Pair when this is 2
};

template <Dtypes kTypes, int kInputs, int kUniforms = 0, int kOutputs = 1>
struct Formula {
  static_assert(kInputs <= kMaxInputs && kUniforms <= kMaxUniforms && kOutputs <= kMaxOutputs);
  static constexpr Dtypes kDtypes = kTypes;
  static constexpr Arity kArity{.inputs = kInputs, .uniforms = kUniforms, .outputs = kOutputs};
  // The CPU loop takes a cache line at a time, or this many vectors if that is more. More hides a
  // long chain of dependent steps, but slows a formula that waits for memory.
  static constexpr int kInterleavedVectors = 1;
};

template <class V>
struct Pair {
  V first;
  V second;
};

enum class Outputs : std::uint8_t { kAll, kFirst, kSecond };

// One output of a two-output formula. The compiler drops the work for the other.
template <class F, Outputs kWhich>
struct Only : Formula<F::kDtypes, F::kArity.inputs, F::kArity.uniforms> {
  template <class... V>
  PADDLE_COMPAT_INLINE static auto apply(V... arguments) {
    const auto both = F::apply(arguments...);
    return kWhich == Outputs::kFirst ? both.first : both.second;
  }
};

// Calls visitor(formula, T{}) with the part of F that computes `outputs` and the type of `dtype`.
template <class F, class Visitor>
auto visit_formula(c10::ScalarType dtype, Outputs outputs, const Visitor& visitor) {
  return visit_dtype<F::kDtypes>(dtype, [&](auto element) {
    if constexpr (F::kArity.outputs == 2) {
      if (outputs != Outputs::kAll) {
        return outputs == Outputs::kFirst ? visitor(Only<F, Outputs::kFirst>{}, element)
                                          : visitor(Only<F, Outputs::kSecond>{}, element);
      }
    }
    return visitor(F{}, element);
  });
}

}  // namespace paddle_compat::elementwise
