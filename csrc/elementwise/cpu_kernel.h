// Turns a formula into a SIMD loop over contiguous memory. Only *_cpu.cpp files include this.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "elementwise/kernels.h"
#include "elementwise/simd_memory.h"

namespace paddle_compat::elementwise {
inline namespace PADDLE_COMPAT_ISA_NAMESPACE {

template <class F, class T, class Inputs = std::make_index_sequence<F::kArity.inputs>,
          class Uniforms = std::make_index_sequence<F::kArity.uniforms>>
class VectorLoop;

template <class F, class T, size_t... kInput, size_t... kUniform>
class VectorLoop<F, T, std::index_sequence<kInput...>, std::index_sequence<kUniform...>> {
 public:
  [[gnu::flatten]] static void run(char* const* operands, const void* uniforms, std::int64_t count,
                                   unsigned repeated) {
    // Local copies: the stores below could otherwise alias them and force reloads.
    Pointers data{};
    for (int operand = 0; operand < kOperands; ++operand) {
      const bool stays = operand >= kOutputs && (repeated >> operand) % 2 == 1;
      data[operand] = {.start = reinterpret_cast<T*>(operands[operand]), .mask = stays ? 0 : -1};
    }
    [[maybe_unused]] const auto* values = static_cast<const ComputeType<T>*>(uniforms);
    run_on(data, count, simd::splat(values[kUniform])...);
  }

 private:
  static constexpr int kOutputs = F::kArity.outputs;
  static constexpr int kOperands = kOutputs + F::kArity.inputs;
  static constexpr int kLanes = simd::kLanes<ComputeType<T>>;
  static constexpr int kLine = 64 / sizeof(T);
  static constexpr int kAhead = 6 * kLine;
  static constexpr int kBlock = std::max(kLine, kLanes* F::kInterleavedVectors);
  static_assert(kBlock * sizeof(T) <= kRepeatedBytes);

  struct Pointer {
    T* start = nullptr;
    std::int64_t mask = -1;  // 0 keeps a repeated operand at its start

    T* operator+(std::int64_t offset) const { return start + (offset & mask); }
  };
  using Pointers = std::array<Pointer, kOperands>;

  // All loads come before the first store, which frees the compiler to interleave the vectors.
  template <int kVectors = 1>
  static void step(const Pointers& data, std::int64_t at, auto... uniforms) {
    const auto compute = [&](std::int64_t lane) {
      return F::apply(simd::load(data[kOutputs + kInput] + at + lane)..., uniforms...);
    };
    std::array<decltype(compute(at)), kVectors> results{};
#pragma GCC unroll 16
    for (std::int64_t vector = 0; vector < kVectors; ++vector) {
      results[vector] = compute(vector * kLanes);
    }
#pragma GCC unroll 16
    for (const auto& result : results) {
      if constexpr (kOutputs == 1) {
        simd::store(data[0] + at, result);
      } else {
        simd::store(data[0] + at, result.first);
        simd::store(data[1] + at, result.second);
      }
      at += kLanes;
    }
  }

  static void run_on(const Pointers& data, std::int64_t count, auto... uniforms) {
    std::int64_t done = 0;
    for (; done + kBlock <= count; done += kBlock) {
      // The hardware's prefetcher stops at each page boundary. This one also runs past the end,
      // which cannot fault, and is where the next tile usually starts.
      for (int line = 0; line < kBlock; line += kLine) {
        for (const Pointer& operand : data) {
          __builtin_prefetch(operand + done + line + kAhead);
        }
      }
      step<kBlock / kLanes>(data, done, uniforms...);
    }
    for (; done + kLanes <= count; done += kLanes) {
      step(data, done, uniforms...);
    }
    if (done == count) {
      return;
    }
    // The tail is padded to a vector, so that no result depends on an element's position.
    std::array<std::array<T, kLanes>, kOperands> padded{};
    Pointers tail{};
    for (int operand = 0; operand < kOperands; ++operand) {
      tail[operand].start = padded[operand].data();
      if (operand >= kOutputs) {
        std::copy_n(data[operand] + done, count - done, tail[operand].start);
      }
    }
    step(tail, 0, uniforms...);
    for (int output = 0; output < kOutputs; ++output) {
      std::copy_n(tail[output].start, count - done, data[output] + done);
    }
  }
};

template <class F>
CpuKernel find_loop(c10::ScalarType dtype, Outputs outputs) {
  return visit_formula<F>(dtype, outputs, []<class Part, class T>(Part, T) -> CpuKernel {
    return &VectorLoop<Part, T>::run;
  });
}

}  // namespace PADDLE_COMPAT_ISA_NAMESPACE

template <class Family, Isa kIsa>
CpuKernel CpuKernels<Family, kIsa>::find(int formula, c10::ScalarType dtype, Outputs outputs) {
  static constexpr auto kFinders = Family::map_formulas([]<class F>(F) { return &find_loop<F>; });
  return kFinders[formula](dtype, outputs);
}

}  // namespace paddle_compat::elementwise
