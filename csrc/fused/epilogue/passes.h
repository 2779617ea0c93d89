// Note [Channel passes]
// What follows a convolution is elementwise, with coefficients that depend on the channel, and the
// coefficients' gradients are sums over each channel. Step by step, every step costs a launch, a
// pass over memory and often a saved tensor. A pass here takes all the steps at once. It is three
// formulas, in the sense of Note [Formulas]:
//
//   coefficients(parameters)    once for each channel
//   apply(inputs, coefficients) for each element: the outputs, and then the terms to be summed
//   results(parameters, sums)   once for each channel, and linear in the sums
//
// An input that is not given reads as -0, and a parameter as its entry of kAbsent. Both leave the
// other operand's bits unchanged. loop.h runs a pass on the CPU, on CUDA, or in ATen's operators.

#pragma once

#include <array>
#include <cstdint>

#include "fused/epilogue/formulas.h"

namespace paddle_compat::channels {

inline constexpr int kMaxInputs = 3;
inline constexpr int kMaxOutputs = 2;
inline constexpr int kMaxParameters = 9;
inline constexpr int kMaxResults = 5;

template <class V>
using Inputs = std::array<V, kMaxInputs>;
template <class S>
using Parameters = std::array<S, kMaxParameters>;

// What is the same for every channel.
struct Settings {
  Activation activation = Activation::kNone;
  bool from_result = false;  // whether the gradient is given the result, to spare a saved tensor

  bool training = false;  // whether the mean and the variance are x's own
  bool has_out_scale = false;
  double epsilon = 0;
  double count = 1;  // of the elements in a channel
  double momentum = 0;
  double variance_correction = 1;  // what makes the batch's variance the one to keep

  bool is_hard = false;  // whether a gate is a hardsigmoid, and not a sigmoid
  bool adds_x = false;
  double slope = 0;
  double offset = 0;
};

// ---- activation((x + bias - mean) / deviation * scale + shift + addend) * out_scale + out_shift
// ---- + residual

struct EpilogueSteps {
  enum Parameter : std::uint8_t { kBias, kMean, kVariance, kScale, kShift, kOutScale, kOutShift };
  static constexpr Parameters<float> kAbsent{0, 0, 1, 1, -0.0F, 1, -0.0F};
  static constexpr int kTotals = 0;  // how many of the last parameters may come as partial sums

  template <class S>
  PADDLE_COMPAT_INLINE static S deviation(const Settings& settings, const Parameters<S>& p) {
    const S sum = p[kVariance] + math::splat<S>(settings.epsilon);
    if constexpr (math::IsTensor<S>) {
      return sum.sqrt();
    } else {
      return std::sqrt(sum);
    }
  }

  // A bias moves x's own mean as much as it moves x, and so changes nothing.
  template <class S>
  PADDLE_COMPAT_INLINE static S center(const Settings& settings, const Parameters<S>& p) {
    return settings.training ? p[kMean] : p[kMean] - p[kBias];
  }

  template <class S>
  PADDLE_COMPAT_INLINE static S factor(const Settings& settings, const Parameters<S>& p) {
    return p[kScale] / deviation(settings, p);
  }

  // The activation's input. Every pass's coefficients start with the center, factor and shift.
  template <class V, class Coefficients>
  PADDLE_COMPAT_INLINE static V inner(const V& x, const V& addend, const Coefficients& c) {
    return ((x - c[0]) * c[1]) + c[2] + addend;
  }

  // Its gradient, from the activation's. The inputs are out_grad, x, and the addend or the result.
  template <class V, class Coefficients>
  PADDLE_COMPAT_INLINE static V inner_grad(const Settings& settings, const Inputs<V>& in,
                                           const V& g, const Coefficients& c) {
    return settings.from_result
               ? gradient_from_result(in[2], g, settings.activation)
               : gradient_from_input(inner(in[1], in[2], c), g, settings.activation);
  }
};

// The inputs are x, the addend and the residual. The second output is the activation's result. The
// results are the new running statistics.
struct EpilogueValue : EpilogueSteps {
  static constexpr int kRunningMean = 7, kRunningVariance = 8;
  static constexpr int kInputs = 3, kCoefficients = 5, kOutputs = 2, kSums = 0, kResults = 2;

  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, kCoefficients> coefficients(const Settings& settings,
                                                                        const Parameters<S>& p) {
    return {center(settings, p), factor(settings, p), p[kShift], p[kOutScale], p[kOutShift]};
  }

  template <class V>
  PADDLE_COMPAT_INLINE static std::array<V, kOutputs> apply(const Settings& settings,
                                                            const Inputs<V>& in,
                                                            const std::array<V, kCoefficients>& c) {
    const V activated = activate(inner(in[0], in[1], c), settings.activation);
    return {(activated * c[3]) + c[4] + in[2], activated};
  }

  // Paddle's momentum weighs the old value.
  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, kResults> results(const Settings& settings,
                                                              const Parameters<S>& p,
                                                              const S* /*sums*/) {
    const auto old = math::splat<S>(settings.momentum);
    const auto fresh = math::splat<S>(1 - settings.momentum);
    const S variance = p[kVariance] * math::splat<S>(settings.variance_correction);
    return {(p[kRunningMean] * old) + ((p[kMean] + p[kBias]) * fresh),
            (p[kRunningVariance] * old) + (variance * fresh)};
  }
};

// The outputs are the gradients of x, for statistics that are fixed, and of the addend. The results
// are those of bias, scale, shift, out_scale and out_shift.
struct EpilogueGradient : EpilogueSteps {
  static constexpr int kInputs = 3, kCoefficients = 4, kOutputs = 2, kSums = 4, kResults = 5;

  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, kCoefficients> coefficients(const Settings& settings,
                                                                        const Parameters<S>& p) {
    return {center(settings, p), factor(settings, p), p[kShift], p[kOutScale]};
  }

  template <class V>
  PADDLE_COMPAT_INLINE static std::array<V, kOutputs + kSums> apply(
      const Settings& settings, const Inputs<V>& in, const std::array<V, kCoefficients>& c) {
    const V& g = in[0];
    const V d = inner_grad(settings, in, g * c[3], c);
    const V of_out_scale =
        settings.has_out_scale ? g * activate(inner(in[1], in[2], c), settings.activation) : g;
    return {d * c[1], d, d, d * (in[1] - c[0]), of_out_scale, g};
  }

  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, kResults> results(const Settings& settings,
                                                              const Parameters<S>& p,
                                                              const S* sums) {
    return {settings.training ? sums[0] * 0 : sums[0] * factor(settings, p),
            sums[1] / deviation(settings, p), sums[0], sums[2], sums[3]};
  }
};

// x's gradient through its own statistics, which needs EpilogueGradient's sums and so a second
// pass. The results are the gradients of bias, scale and shift.
struct NormGradient : EpilogueSteps {
  static constexpr int kScaleGrad = 7, kShiftGrad = 8, kTotals = 2;
  static constexpr int kInputs = 3, kCoefficients = 5, kOutputs = 1, kSums = 0, kResults = 3;

  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, kCoefficients> coefficients(const Settings& settings,
                                                                        const Parameters<S>& p) {
    const auto count = math::splat<S>(settings.count);
    return {center(settings, p), factor(settings, p), p[kShift], p[kShiftGrad] / count,
            p[kScaleGrad] / count / deviation(settings, p)};
  }

  template <class V>
  PADDLE_COMPAT_INLINE static std::array<V, kOutputs> apply(const Settings& settings,
                                                            const Inputs<V>& in,
                                                            const std::array<V, kCoefficients>& c) {
    return {(inner_grad(settings, in, in[0], c) - c[3] - ((in[1] - c[0]) * c[4])) * c[1]};
  }

  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, kResults> results(const Settings& /*settings*/,
                                                              const Parameters<S>& p,
                                                              const S* /*sums*/) {
    return {p[kShiftGrad] * 0, p[kScaleGrad], p[kShiftGrad]};
  }
};

// The results are the means of x - mean and of its square. It is only for the CPU, where ATen's
// statistics take longer, and in channels-last memory lose digits.
struct Moments : EpilogueSteps {
  static constexpr int kInputs = 1, kCoefficients = 1, kOutputs = 0, kSums = 2, kResults = 2;

  template <class S>
  static std::array<S, 1> coefficients(const Settings& /*settings*/, const Parameters<S>& p) {
    return {p[kMean]};
  }

  template <class V>
  PADDLE_COMPAT_INLINE static std::array<V, kSums> apply(const Settings& /*settings*/,
                                                         const Inputs<V>& in,
                                                         const std::array<V, 1>& c) {
    const V centered = in[0] - c[0];
    return {centered, centered * centered};
  }

  template <class S>
  static std::array<S, kResults> results(const Settings& settings, const Parameters<S>& /*p*/,
                                         const S* sums) {
    return {sums[0] / settings.count, sums[1] / settings.count};
  }
};

// ---- x * sigmoid(logits + bias), with a logit for each channel of each sample ----

struct GateSteps {
  enum Parameter : std::uint8_t { kLogit, kBias };
  static constexpr Parameters<float> kAbsent{0, -0.0F};
  static constexpr int kTotals = 0, kCoefficients = 1, kOutputs = 1;

  // A setting as a formula's operand, which beside a tensor is a tensor.
  template <class S>
  PADDLE_COMPAT_INLINE static S like(const S& other, double number) {
    if constexpr (math::IsTensor<S>) {
      return other.new_full({}, number);
    } else {
      return static_cast<S>(number);
    }
  }

  template <class S>
  PADDLE_COMPAT_INLINE static S gate(const Settings& settings, const Parameters<S>& p) {
    const S z = p[kLogit] + p[kBias];
    return settings.is_hard
               ? HardSigmoid::value(z, like(z, settings.slope), like(z, settings.offset))
               : logistic(z);
  }

  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, 1> coefficients(const Settings& settings,
                                                            const Parameters<S>& p) {
    return {settings.adds_x ? gate(settings, p) + 1 : gate(settings, p)};
  }
};

struct GateValue : GateSteps {
  static constexpr int kInputs = 1, kSums = 0, kResults = 0;

  template <class V>
  PADDLE_COMPAT_INLINE static std::array<V, 1> apply(const Settings& /*settings*/,
                                                     const Inputs<V>& in,
                                                     const std::array<V, 1>& c) {
    return {in[0] * c[0]};
  }
};

// The inputs are out_grad, and x or the result. The results are the gradients of logits and bias.
struct GateGradient : GateSteps {
  static constexpr int kInputs = 2, kSums = 1, kResults = 2;

  template <class V>
  PADDLE_COMPAT_INLINE static std::array<V, 2> apply(const Settings& /*settings*/,
                                                     const Inputs<V>& in,
                                                     const std::array<V, 1>& c) {
    return {in[0] * c[0], in[0] * in[1]};
  }

  // The result is x times a factor, so its sum is divided by that. A factor of 0 has no slope.
  template <class S>
  PADDLE_COMPAT_INLINE static std::array<S, kResults> results(const Settings& settings,
                                                              const Parameters<S>& p,
                                                              const S* sums) {
    const S factor = coefficients(settings, p)[0];
    const S g = settings.from_result ? sums[0] / math::select(factor > 0, factor, 1) : sums[0];
    const S z = p[kLogit] + p[kBias];
    const S logit_grad =
        settings.is_hard
            ? HardSigmoid::gradient(z, g, like(z, settings.slope), like(z, settings.offset))
            : gradient_from_result(logistic(z), g, Activation::kSigmoid);
    return {logit_grad, logit_grad};
  }
};

enum class Pass : std::uint8_t {
  kEpilogueValue,
  kEpilogueGradient,
  kNormGradient,
  kMoments,
  kGateValue,
  kGateGradient,
};

// Calls visitor(P{}) with the pass's struct.
template <class Visitor>
auto visit_pass(Pass pass, const Visitor& visitor) {
  switch (pass) {
    case Pass::kEpilogueValue:
      return visitor(EpilogueValue{});
    case Pass::kEpilogueGradient:
      return visitor(EpilogueGradient{});
    case Pass::kNormGradient:
      return visitor(NormGradient{});
    case Pass::kMoments:
      return visitor(Moments{});
    case Pass::kGateValue:
      return visitor(GateValue{});
    default:
      return visitor(GateGradient{});
  }
}

}  // namespace paddle_compat::channels
