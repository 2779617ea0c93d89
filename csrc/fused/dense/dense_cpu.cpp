// The loops around the tiles of Note [Dense convolution]. From the outside in: chunks of panels,
// whose weights are packed together; bands of rows; and a few positions at once.

#include <cstring>
#include <vector>

#include "fused/dense/direct.h"
#include "fused/dense/winograd.h"
#include "fused/scratch.h"

namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE {
namespace {

// These suit a second-level cache of 512 KiB or more.
constexpr int64_t kBandFloats = 24 << 10;
constexpr int64_t kSmallChunkFloats = 16 << 10;
constexpr int64_t kLargeChunkFloats = 544 << 10;
// Fewer leave too many tiles part empty, and do not repay a thread for packing its own weights.
constexpr int64_t kFewestPositions = 96;

struct Range {
  int64_t begin;
  int64_t end;

  Range part(int64_t index, int64_t parts) const {
    return {begin + (size() * index / parts), begin + (size() * (index + 1) / parts)};
  }
  int64_t size() const { return end - begin; }
};

// Each group's vectors, dealt out evenly: two or three to a panel, or up to four with 32 registers.
std::vector<Panel> panels_of(const DenseConvolution& conv) {
  const int64_t channels = conv.out_channels / conv.groups;
  const int64_t vectors = ceil_div(channels, kLanes);
  const int64_t count = kHas32Registers ? ceil_div(vectors, 4) : std::max<int64_t>(1, vectors / 2);
  std::vector<Panel> panels;
  panels.reserve(conv.groups * count);
  for (int64_t group = 0; group < conv.groups; ++group) {
    for (int64_t i = 0; i < count; ++i) {
      const Range own = Range{0, vectors}.part(i, count);
      panels.push_back({.first_in = group * (conv.in_channels / conv.groups),
                        .first_out = (group * channels) + (own.begin * kLanes),
                        .channels = std::min(channels, own.end * kLanes) - (own.begin * kLanes),
                        .vectors = own.size()});
    }
  }
  return panels;
}

// Where a method's windows lie along one axis, if each gives `outputs` of the result's elements.
struct Windows {
  Windows(const WindowAxis& axis, int64_t outputs)
      : count(ceil_div(axis.out, outputs)),
        step(axis.stride * outputs),
        size(((axis.taps - 1) * axis.dilation) + ((outputs - 1) * axis.stride) + 1),
        stay_inside(axis.padding == 0 && span(count) <= axis.in) {}

  // How many inputs that many windows cover.
  int64_t span(int64_t windows) const { return ((windows - 1) * step) + size; }

  int64_t count;
  int64_t step;
  int64_t size;
  bool stay_inside;
};

// Rows of windows are counted through the whole batch.
class Bands {
 public:
  Bands(const DenseConvolution& conv, int64_t outputs)
      : conv_(conv),
        outputs_(outputs),
        down_(conv.height, outputs),
        across_(conv.width, outputs),
        copies_(conv.x == nullptr || !down_.stay_inside || !across_.stay_inside),
        row_step_(conv.in_channels * (copies_ ? std::max(across_.span(across_.count),
                                                         conv.width.padding + conv.width.in)
                                              : conv.width.in)) {}

  int64_t row_step() const { return row_step_; }
  int64_t rows() const { return conv_.batch * down_.count; }
  int64_t columns() const { return across_.count; }

  // A band is at least half as high as a window, so that no row is copied more than three times.
  int64_t best_height() const {
    return std::max({kBandFloats / (row_step_ * down_.step), ceil_div(kFewestPositions, columns()),
                     down_.size / (2 * down_.step)});
  }

  int64_t copy_floats(int64_t height) const {
    const int64_t samples = std::min(height, ceil_div(height, down_.count) + 1);
    const int64_t overlap = std::max<int64_t>(0, down_.size - down_.step);
    return copies_ ? ((height * down_.step) + (samples * overlap)) * row_step_ : 0;
  }

  // Makes these rows' inputs ready, and lists their positions.
  void prepare(Range rows, float* copy, Position* position) const {
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t sample = row / down_.count;
      const int64_t first = row % down_.count;
      const int64_t count = std::min(rows.end - row, down_.count - first);
      const int64_t top = (first * down_.step) - conv_.height.padding;
      const float* in = copies_ ? copy : conv_.x + (((sample * conv_.height.in) + top) * row_step_);
      for (int64_t i = 0; copies_ && i < down_.span(count); ++i) {
        copy_row(sample, top + i, copy);
        copy += row_step_;
      }
      for (int64_t i = 0; i < count; ++i) {
        list_row(sample, (first + i) * outputs_, in + (i * down_.step * row_step_), position);
        position += columns();
      }
      row += count;
    }
    // A last tile that is part empty computes the last position again.
    std::fill_n(position, kPixelMultiple, position[-1]);
  }

 private:
  void copy_row(int64_t sample, int64_t row, float* to) const {
    if (row < 0 || row >= conv_.height.in) {
      std::fill_n(to, row_step_, 0.0F);
      return;
    }
    const int64_t floats = conv_.width.in * conv_.in_channels;
    float* const inside = std::fill_n(to, conv_.width.padding * conv_.in_channels, 0.0F);
    if (conv_.x == nullptr) {
      conv_.write_row(sample, row, inside);
    } else {
      std::copy_n(conv_.x + (((sample * conv_.height.in) + row) * floats), floats, inside);
    }
    std::fill(inside + floats, to + row_step_, 0.0F);
  }

  void list_row(int64_t sample, int64_t out_row, const float* in, Position* positions) const {
    Position next{.in = in,
                  .out = ((sample * conv_.height.out) + out_row) * conv_.out_row_step,
                  .has_right = true,
                  .has_below = out_row + 1 < conv_.height.out};
    const int64_t in_step = across_.step * conv_.in_channels;
    const int64_t out_step = outputs_ * conv_.out_channels;
    Position* const end = positions + columns();
    for (; positions != end; ++positions) {
      *positions = next;
      next.in += in_step;
      next.out += out_step;
    }
    end[-1].has_right = conv_.width.out % outputs_ == 0;
  }

  const DenseConvolution& conv_;
  int64_t outputs_;
  Windows down_;
  Windows across_;
  bool copies_;
  int64_t row_step_;
};

struct Share {
  Range rows;
  Range panels;
};

// Threads share the rows if there are enough, and otherwise the panels too.
Share share_of(const Bands& bands, int64_t panels, int64_t share, int64_t shares) {
  const int64_t full_shares = bands.rows() * bands.columns() / kFewestPositions;
  const int64_t by_rows = std::clamp<int64_t>(std::min(full_shares, bands.rows()), 1, shares);
  const int64_t panel_parts = std::min(panels, shares / by_rows);
  const int64_t row_parts = shares / panel_parts;
  if (share >= row_parts * panel_parts) {
    return {};
  }
  return {.rows = Range{0, bands.rows()}.part(share / panel_parts, row_parts),
          .panels = Range{0, panels}.part(share % panel_parts, panel_parts)};
}

template <class Method>
void run(const DenseConvolution& conv, int share, int shares) {
  const Bands bands(conv, Method::kOutputsPerAxis);
  const Method method(conv, bands.row_step());
  std::vector<Panel> panels = panels_of(conv);
  const Share own = share_of(bands, std::ssize(panels), share, shares);
  if (own.rows.size() == 0) {
    return;
  }
  const int64_t band_count = std::max<int64_t>(1, own.rows.size() / bands.best_height());
  const int64_t height = ceil_div(own.rows.size(), band_count);

  // Each chunk prepares every band again, unless there is one band and nothing to transform.
  const bool is_chunk_free = band_count == 1 && method.work_floats() == 0;
  const int64_t widest = std::ranges::max(panels, {}, &Panel::vectors).vectors;
  const int64_t panel_floats = widest * method.packed_per_vector();
  const int64_t chunk = std::clamp<int64_t>(
      (is_chunk_free ? kSmallChunkFloats : kLargeChunkFloats) / panel_floats, 1, own.panels.size());

  const int64_t listed = (height * bands.columns()) + kPixelMultiple;
  const int64_t copy_floats = round_up(bands.copy_floats(height), kLanes);
  const Scratch scratch((chunk * panel_floats) + method.work_floats() + copy_floats +
                        (listed * static_cast<int64_t>(sizeof(Position) / sizeof(float))));
  float* const work = scratch.data() + (chunk * panel_floats);
  float* const copy = work + method.work_floats();
  auto* const positions = reinterpret_cast<Position*>(copy + copy_floats);

  for (int64_t first = own.panels.begin; first < own.panels.end; first += chunk) {
    const int64_t end = std::min(first + chunk, own.panels.end);
    float* packed = scratch.data();
    for (int64_t i = first; i < end; ++i) {
      panels[i].weights = method.weights_of(panels[i], packed, work);
      packed += panels[i].vectors * method.packed_per_vector();
    }
    for (int64_t band = 0; band < band_count; ++band) {
      const Range rows = own.rows.part(band, band_count);
      if (band_count > 1 || first == own.panels.begin) {
        bands.prepare(rows, copy, positions);
      }
      const int64_t count = rows.size() * bands.columns();
      for (int64_t i = 0; i < count; i += Method::kPositionsAtOnce) {
        method.compute(panels.data() + first, panels.data() + end, positions + i,
                       std::min(Method::kPositionsAtOnce, count - i), work);
      }
    }
  }
}

}  // namespace
}  // namespace paddle_compat::dense::inline PADDLE_COMPAT_ISA_NAMESPACE

namespace paddle_compat {

template <elementwise::Isa kIsa>
void DenseKernels<kIsa>::forward(const DenseConvolution& conv, int share, int shares) {
  if (dense::Winograd::suits(conv)) {
    dense::run<dense::Winograd>(conv, share, shares);
  } else {
    dense::run<dense::Direct>(conv, share, shares);
  }
}

template struct DenseKernels<elementwise::kCompiledIsa>;

}  // namespace paddle_compat
