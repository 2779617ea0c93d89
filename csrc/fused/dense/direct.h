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

  void pack(const Panel& panel, float* packed, float* /*work*/) const {
    if (conv_.matrix_step == 0) {
      pack_filters(conv_.weight, in_, taps(), panel, packed);
    } else {
      pack_matrix(conv_.weight, in_, conv_.matrix_step, panel, packed);
    }
  }

  void compute(const Panel* first, const Panel* end, const Position* positions, int64_t count,
               float* /*work*/) const {
    for (const Panel* panel = first; panel != end; ++panel) {
      visit_width(*panel, [&]<int kVectors>(auto lanes) {
        compute_panel<kVectors>(*panel, lanes, positions, count);
      });
    }
  }

 private:
  int64_t taps() const { return conv_.height.taps * conv_.width.taps; }

  template <int kVectors, class Lanes>
  [[gnu::noinline, gnu::flatten]] void compute_panel(const Panel& panel, Lanes lanes,
                                                     const Position* positions,
                                                     int64_t count) const {
    constexpr int kPixels = kTilePixels<kVectors>;
    const ConvolutionEpilogue terms = conv_.epilogue;
    float* const out = conv_.out;
    const auto bias = load_bias<kVectors>(terms.bias, panel, lanes);
    std::array<int64_t, kVectors> channels{};
    for_each<kVectors>([&](int v) { channels[v] = panel.first_of(v); });
    for (const Position* at = positions; at < positions + count; at += kPixels) {
      Tile<kPixels, kVectors> sums;
      std::array<const float*, kPixels> in{};
      for_each<kPixels>([&](int p) {
        in[p] = at[p].in + panel.first_in;
        __builtin_prefetch(out + at[p].out + channels.back());
      });
      for_each<kPixels, kVectors>([&](int p, int v) { sums[p][v] = bias[v]; });
      const float* packed = panel.packed;
      for (const int64_t run : runs_) {
        packed = accumulate<kPixels, kVectors>(sums, in, run, run + run_length_, packed);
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
