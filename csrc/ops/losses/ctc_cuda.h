// The CTC loss on a GPU. Unlike ATen's kernels, these read the lengths there.

#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace paddle_compat {

// Every array is contiguous. A label of n classes has 2n + 1 *states*: the classes, with a blank
// before each and one at the end.
template <class T>
struct CtcArrays {
  int64_t steps;
  int64_t batch;
  int64_t classes;
  int64_t width;  // the longest label that fits
  int64_t blank;
  const T* log_probs;     // [steps, batch, classes]
  const int64_t* labels;  // [batch, width]
  const int64_t* input_lengths;
  const int64_t* label_lengths;
  // [directions, batch, steps, 2 * width + 1]: the log-probability of all paths up to each state.
  // In the second direction, both the steps and the states count from the end.
  T* paths;
  T* log_likelihoods;  // -inf for a label that is too long for its input, or is not valid
  T* losses;           // 0 for such a label
  bool* is_valid;      // whether a sequence's lengths and classes are in range
};

// Fills the last four arrays. The loss needs one direction, and its gradient two.
template <class T>
void ctc_paths_on_cuda(const CtcArrays<T>& arrays, int64_t directions, c10::Device device);

// `gradient` is that of the logits, and has the shape of log_probs.
template <class T>
void ctc_gradient_on_cuda(const CtcArrays<T>& arrays, const T* out_grad, T* gradient,
                          c10::Device device);

}  // namespace paddle_compat
