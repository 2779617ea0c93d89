// The CPU's inner loop of a channel pass. See Note [Channel passes].

#include <algorithm>

#include "elementwise/simd_memory.h"
#include "fused/epilogue/kernels.h"

namespace paddle_compat::channels {
namespace {

template <class P, class T>
class Loop {
 public:
  [[gnu::flatten]] static void run(const Operands& operands, const Run& run) {
    const Loop loop(operands, run);
    Pointers pointers;
    for (int i = 0; i < P::kInputs; ++i) {
      pointers.inputs[i] = advanced(static_cast<const T*>(operands.inputs[i]), run.begin);
    }
    for (int i = 0; i < P::kOutputs; ++i) {
      pointers.outputs[i] = advanced(static_cast<T*>(operands.outputs[i]), run.begin);
    }
    const std::int64_t count = run.count;
    std::int64_t done = 0;
    std::int64_t column = 0;
    for (; done + kLanes <= count; done += kLanes) {
      loop.step(pointers, done, column);
      column = column + kLanes == loop.period_ ? 0 : column + kLanes;
    }
    if (done < count) {
      loop.padded_step(pointers, done, column, count - done);
    }
  }

 private:
  using S = ComputeType<T>;
  using V = simd::Vec<S>;
  static constexpr int kLanes = simd::kLanes<S>;

  struct Pointers {
    std::array<const T*, P::kInputs> inputs{};
    std::array<T*, P::kOutputs> outputs{};
  };

  Loop(const Operands& operands, const Run& run)
      : settings_(operands.settings),
        period_(run.period),
        coefficients_(static_cast<const S*>(run.coefficients)),
        sums_(static_cast<S*>(run.sums)) {}

  template <class Element>
  static Element* advanced(Element* data, std::int64_t count) {
    return data == nullptr ? nullptr : data + count;
  }

  void step(const Pointers& pointers, std::int64_t at, std::int64_t column,
            std::int64_t count = kLanes) const {
    Inputs<V> in{};
    for (int i = 0; i < P::kInputs; ++i) {
      in[i] = pointers.inputs[i] == nullptr ? -V{} : simd::load(pointers.inputs[i] + at);
    }
    std::array<V, P::kCoefficients> coefficients;
    for (int i = 0; i < P::kCoefficients; ++i) {
      coefficients[i] = simd::load(coefficients_ + (i * period_) + column);
    }
    const auto found = P::apply(settings_, in, coefficients);
    for (int i = 0; i < P::kOutputs; ++i) {
      if (pointers.outputs[i] != nullptr) {
        simd::store(pointers.outputs[i] + at, found[i]);
      }
    }
    for (int i = 0; i < P::kSums; ++i) {
      S* sum = sums_ + (i * period_) + column;
      V terms = found[P::kOutputs + i];
      for (std::int64_t lane = count; lane < kLanes; ++lane) {
        terms[lane] = 0;
      }
      simd::store(sum, simd::load(sum) + terms);
    }
  }

  void padded_step(const Pointers& pointers, std::int64_t at, std::int64_t column,
                   std::int64_t count) const {
    std::array<std::array<T, kLanes>, P::kInputs + P::kOutputs> buffers{};
    Pointers padded;
    for (int i = 0; i < P::kInputs; ++i) {
      if (pointers.inputs[i] != nullptr) {
        std::copy_n(pointers.inputs[i] + at, count, buffers[i].data());
        padded.inputs[i] = buffers[i].data();
      }
    }
    for (int i = 0; i < P::kOutputs; ++i) {
      padded.outputs[i] = buffers[P::kInputs + i].data();
    }
    step(padded, 0, column, count);
    for (int i = 0; i < P::kOutputs; ++i) {
      if (pointers.outputs[i] != nullptr) {
        std::copy_n(padded.outputs[i], count, pointers.outputs[i] + at);
      }
    }
  }

  Settings settings_;
  std::int64_t period_;
  const S* coefficients_;
  S* sums_;
};

}  // namespace

template <elementwise::Isa kIsa>
RunKernel find_run_kernel(Pass pass, c10::ScalarType dtype) {
  return visit_pass(pass, [&]<class P>(P) {
    return visit_dtype<Dtypes::kFloats>(dtype, []<class T>(T) { return &Loop<P, T>::run; });
  });
}

template RunKernel find_run_kernel<elementwise::kCompiledIsa>(Pass, c10::ScalarType);

}  // namespace paddle_compat::channels
