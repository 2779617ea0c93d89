// Convolution as the plain sum of its products.

#pragma once

#include <vector>

#include "fused/dense/packing.h"

namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE {

// A method of dense_cpu.cpp, whose positions are the result's pixels.
class Direct {
 public:
  static constexpr int64_t kOutputsPerAxis = 1;
  static constexpr int64_t kPositionsAtOnce = 2 * kPixelMultiple;

  // The input's rows are `row_step` floats apart.
  Direct(const DenseConvolution& conv, int64_t row_step)
      : conv_(conv), in_(conv.in_channels / conv.groups) {
    // Where they lie side by side, the taps of one row are one run.
    const bool joins = conv.groups == 1 && conv.width.dilation == 1;
    run_length_ = joins ? conv.width.taps * in_ : in_;
    for (int64_t i = 0; i < conv.height.taps; ++i) {
      for (int64_t j = 0; j < (joins ? 1 : conv.width.taps); ++j) {
        runs_.push_back((i * conv.height.dilation * row_step) +
                        (j * conv.width.dilation * conv.in_channels));
      }
    }
  }

  int64_t packed_per_vector() const { return in_ * taps() * kLanes; }
  static int64_t work_floats() { return 0; }

  Weights weights_of(const Panel& panel, float* packed, float* /*work*/) const {
    if (conv_.matrix_step == 0) {
      pack_filters(conv_.weight, in_, taps(), panel, packed);
    } else if (panel.channels < kLanes || repays_copy()) {
      pack_matrix(conv_.weight, in_ * taps(), conv_.matrix_step, panel, packed);
    } else {
      return {.row = conv_.weight + panel.first_out,
              .row_step = conv_.matrix_step,
              .last_vector = panel.first_of(panel.vectors - 1) - panel.first_out};
    }
    return Weights::packed(packed, panel.vectors);
  }

  void compute(const Panel* first, const Panel* end, const Position* positions, int64_t count,
               float* /*work*/) const {
    for (const Panel* panel = first; panel != end; ++panel) {
      visit_width(*panel, [&]<int kVectors>(auto lanes) {
        constexpr int kPixels = kTilePixels<kVectors>;
        const int64_t last = count % kPixels <= kFewPixels ? count % kPixels : 0;
        if (last < count) {
          this->compute_panel<kPixels, kVectors>(*panel, lanes, positions, count - last);
        }
        if (last > 0) {
          this->compute_panel<kFewPixels, kVectors>(*panel, lanes, positions + count - last, last);
        }
      });
    }
  }

 private:
  static constexpr int kFewPixels = 2;  // in a small tile, as after global pooling

  // A panel's rows lie far apart in a matrix. Many tiles read them faster from a copy without gaps.
  bool repays_copy() const { return conv_.batch * conv_.height.out * conv_.width.out > 128; }

  int64_t taps() const { return conv_.height.taps * conv_.width.taps; }

  template <int kPixels, int kVectors, class Lanes>
  [[gnu::noinline, gnu::flatten]] void compute_panel(const Panel& panel, Lanes lanes,
                                                     const Position* positions,
                                                     int64_t count) const {
    const ConvolutionEpilogue terms = conv_.epilogue;
    float* const out = conv_.out;
    const auto bias = load_bias<kVectors>(terms.bias, panel, lanes);
    std::array<int64_t, kVectors> channels{};
    for_each<kVectors>([&](int v) { channels[v] = panel.first_of(v); });
    for (const Position* at = positions; at < positions + count; at += kPixels) {
      Tile<kPixels, kVectors> sums;
      std::array<const float*, kPixels> in{};
      for_each<kPixels>([&](int p) { in[p] = at[p].in + panel.first_in; });
      for_each<kPixels, kVectors>([&](int p, int v) {
        if ((kVectors - 1 - v) * kLanes % simd::kLineFloats == 0) {
          __builtin_prefetch(out + at[p].out + channels[v]);
        }
      });
      for_each<kPixels, kVectors>([&](int p, int v) { sums[p][v] = bias[v]; });
      Weights rows = panel.weights;
      for (const int64_t run : runs_) {
        accumulate<kPixels, kVectors>(sums, in, run, run + run_length_, rows);
      }
      finish<kPixels, kVectors>(sums, terms, lanes, out,
                                [&](int p, int v) { return at[p].out + channels[v]; });
    }
  }

  const DenseConvolution& conv_;
  int64_t in_;  // channels in a group
  // A window is runs of consecutive floats. These are their distances from its start.
  std::vector<int64_t> runs_;
  int64_t run_length_;
};

}  // namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE
