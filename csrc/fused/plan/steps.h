// The steps that a plan runs with kernels of its own. See Note [Plans].

#pragma once

#include <optional>
#include <string_view>

#include "core/arguments.h"
#include "fused/epilogue/epilogue.h"
#include "fused/plan/image.h"

namespace paddle_compat::plan {

inline constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;

// One call of an operator. Its tensors may be deferred images.
struct Call {
  const Operator* own;  // null for one of ATen's
  c10::ArrayRef<c10::IValue> values;

  Arguments arguments() const { return {*own, values}; }
};

// Whether the kernels can apply it to an image of these sizes.
bool fits(const Epilogue& epilogue, at::IntArrayRef sizes);
// For one that fits. It makes the epilogue's tensors dense, and points into them.
ConvolutionEpilogue for_kernel(Epilogue& epilogue, Arena* arena);

struct Context {
  Arena* arena = nullptr;
  Arena* result_arena = nullptr;  // null if the result leaves the plan
  // The next step, if that alone reads the result. A step that applies it resets this.
  std::optional<Epilogue> next = std::nullopt;
  // Likewise, if that step is a softmax: its axis.
  std::optional<int64_t> next_softmax = std::nullopt;
  // Whether one convolution alone reads the result, or that of the next step if there is one.
  bool feeds_convolution = false;

  bool has_next() const { return next.has_value() || next_softmax.has_value(); }
};

// It returns an undefined tensor where it does not apply, and the operator itself then runs.
using NativeStep = at::Tensor (*)(const Call& call, Context& context);
// What an elementwise step does to its first argument, if an Epilogue can say it.
using EpilogueReader = std::optional<Epilogue> (*)(const Call& call);

struct Native {
  NativeStep run = nullptr;
  EpilogueReader read_epilogue = nullptr;
};

// By an operator's name with its overload. For most operators both members are null.
Native find_native(std::string_view name);

// In convolution_steps.cpp.
at::Tensor convolution(const Call& call, Context& context);
at::Tensor transposed_convolution(const Call& call, Context& context);
at::Tensor linear(const Call& call, Context& context);

// An image that took more passes than this is stored, rather than computed again by each reader.
inline constexpr int kMostPasses = 3;

}  // namespace paddle_compat::plan
