// What the kernels of a channel pass are given. See Note [Channel passes].

#pragma once

#include "elementwise/isa.h"
#include "fused/epilogue/passes.h"

namespace paddle_compat::channels {

// A tensor's memory is [groups, outer, channels, inner]. A channel of one group is a place, and has
// coefficients of its own. Channels-last has an `inner` of 1, and only a gate has several groups.
struct Layout {
  std::int64_t groups;
  std::int64_t outer;
  std::int64_t channels;
  std::int64_t inner;

  constexpr std::int64_t places() const { return groups * channels; }
};

// A parameter or a result, of any float dtype: one number, one for each channel, or one for each
// place. Null if it is not given, or not wanted.
struct Vector {
  void* data = nullptr;
  std::uint32_t size = 1;
  float absent = 0;
  c10::ScalarType dtype = c10::kFloat;

  template <class S>
  PADDLE_COMPAT_INLINE S get(std::uint32_t place) const {
    if (data == nullptr) {
      return absent;
    }
    return visit_dtype<Dtypes::kFloats>(dtype, [&](auto element) {
      return static_cast<S>(static_cast<const decltype(element)*>(data)[place % size]);
    });
  }

  template <class S>
  PADDLE_COMPAT_INLINE void set(std::uint32_t place, S value) const {
    if (data != nullptr) {
      visit_dtype<Dtypes::kFloats>(dtype, [&](auto element) {
        using T = decltype(element);
        static_cast<T*>(data)[place % size] = static_cast<T>(static_cast<ComputeType<T>>(value));
      });
    }
  }
};

// The inputs and outputs have one dtype and one layout, and any may be null.
struct Operands {
  Settings settings;
  Inputs<const void*> inputs{};
  std::array<void*, kMaxOutputs> outputs{};
  Parameters<Vector> parameters;
  std::array<Vector, kMaxResults> results;
  c10::ScalarType dtype = c10::kFloat;
  // The rest is for CUDA. The first input's step along `outer`, which is longer for a slice of
  // the channels, and how many partial sums each of the pass's kTotals comes in.
  std::int64_t first_pitch = 0;
  int partial_sums = 1;
  std::uint32_t* counter = nullptr;  // see Note [The last block]
  std::array<Vector, kMaxResults>
      totals;  // of `results`, if those are partial and there is a counter
};

// A run of elements for the CPU's loop. Its coefficients and sums are tables of the compute type,
// [kCoefficients, period] and [kSums, period], and element i takes column i % period.
struct Run {
  static constexpr std::int64_t kPeriodUnit =
      16;  // so that every vector fits a whole number of times

  std::int64_t begin;
  std::int64_t count;
  std::int64_t period;
  const void* coefficients;
  void* sums;
};

using RunKernel = void (*)(const Operands&, const Run&);

template <elementwise::Isa kIsa>
RunKernel find_run_kernel(Pass pass, c10::ScalarType dtype);

}  // namespace paddle_compat::channels
