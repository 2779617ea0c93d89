// Which pixels each item of a result is made of, with Paddle's rounding. See Note [Taps].
// No coordinate, not even NaN, gives a tap outside the feature map, which must not be empty.

#pragma once

#include <cmath>
#include <cstdint>

#include "core/macros.h"

namespace paddle_compat {

// A feature map's sizes and strides. An item reads one group of its channels.
struct FeatureMap {
  int64_t height;
  int64_t width;
  int64_t image_step;
  int64_t group_step;
  int64_t channel_step;
  int64_t row_step;
  int64_t column_step;

  PADDLE_COMPAT_INLINE int64_t plane(int64_t image, int64_t group) const {
    return (image * image_step) + (group * group_step);
  }
  PADDLE_COMPAT_INLINE int64_t pixel(int64_t row, int64_t column) const {
    return (row * row_step) + (column * column_step);
  }
};

// A whole number as an integer from `least` to `most`. NaN gives `least`.
template <class T>
PADDLE_COMPAT_INLINE int64_t bounded(T number, int64_t least, int64_t most) {
  if (number > static_cast<T>(least)) {
    return number < static_cast<T>(most) ? static_cast<int64_t>(number) : most;
  }
  return least;
}

// One bin of one box, along one axis.
template <class T>
struct BinAxis {
  T low;  // the box's ends
  T high;
  int64_t place;
  int64_t bins;
  int64_t pixels;  // of the feature map
};

template <class T>
struct Bin {
  int64_t image;
  BinAxis<T> down;
  BinAxis<T> across;
};

// Boxes that are each cut into rows and columns of bins, which are the items.
template <class T>
struct Regions {
  using Weight = T;
  FeatureMap map;
  const T* boxes;
  const int64_t* images;
  int64_t rows;
  int64_t columns;
  T scale;

  PADDLE_COMPAT_INLINE Bin<T> bin(int64_t item) const {
    const int64_t index = item / columns / rows;
    const T* box = boxes + (4 * index);
    return {images[index],
            {box[1], box[3], item / columns % rows, rows, map.height},
            {box[0], box[2], item % columns, columns, map.width}};
  }
};

struct Range {
  int64_t first;
  int64_t end;
};

// A bin is the mean of a lattice of bilinear samples.
template <class T>
struct RoiAlign : Regions<T> {
  int64_t sampling_ratio;  // samples along a bin's side. If not positive, about one for each pixel.
  bool aligned;

  struct Samples {
    T start;
    T bin_size;
    T count;
    Range near;  // those that may fall on the map
  };

  // A sample's two pixels along one axis.
  struct Neighbours {
    int64_t low;
    int64_t high;
    T share_of_low;
    bool is_on_map;
  };

  PADDLE_COMPAT_INLINE Samples samples(BinAxis<T> axis) const {
    constexpr int64_t kMostSamples = 1 << 24;  // which float32 can still count
    const T shift = aligned ? T{0.5} : T{0};
    const T start = (axis.low * this->scale) - shift;
    const T length = (axis.high * this->scale) - shift - start;
    const T size = (!aligned && length < 1 ? T{1} : length) / static_cast<T>(axis.bins);
    if (sampling_ratio > 0) {
      return {start, size, static_cast<T>(sampling_ratio), {0, sampling_ratio}};
    }
    // A huge box has more samples than there is time for, but nearly all of them miss the map.
    const int64_t count = bounded(std::ceil(size), 0, kMostSamples);
    const T origin = start + (size * static_cast<T>(axis.place));
    const T spacing = size / static_cast<T>(count);
    const T first = std::floor((-1 - origin) / spacing) - 1;
    const T end = std::ceil((static_cast<T>(axis.pixels) - origin) / spacing) + 1;
    return {start, size, static_cast<T>(count), {bounded(first, 0, count), bounded(end, 0, count)}};
  }

  // A sample up to one pixel off the map takes the edge's value.
  PADDLE_COMPAT_INLINE static Neighbours neighbours(BinAxis<T> axis, Samples all, int64_t index) {
    const T within = (static_cast<T>(index) + T{0.5}) / all.count;
    const T at = all.start + (all.bin_size * (static_cast<T>(axis.place) + within));
    const bool is_on_map = at >= -1 && at <= static_cast<T>(axis.pixels);
    const int64_t low = bounded(at, 0, axis.pixels - 1);
    if (at <= 0 || low == axis.pixels - 1) {
      return {low, low, 1, is_on_map};
    }
    return {low, low + 1, static_cast<T>(low + 1) - at, is_on_map};
  }

  template <class Visit>
  PADDLE_COMPAT_INLINE void taps(int64_t item, const Visit& visit) const {
    const FeatureMap& map = this->map;
    const Bin<T> bin = this->bin(item);
    const int64_t plane = map.plane(bin.image, 0);
    const Samples down = samples(bin.down);
    const Samples across = samples(bin.across);
    const T share = 1 / (down.count * across.count);
    for (int64_t i = down.near.first; i < down.near.end; ++i) {
      const Neighbours y = neighbours(bin.down, down, i);
      for (int64_t j = across.near.first; y.is_on_map && j < across.near.end; ++j) {
        if (const Neighbours x = neighbours(bin.across, across, j); x.is_on_map) {
          const T upper = share * y.share_of_low;
          const T lower = share * (1 - y.share_of_low);
          visit(plane + map.pixel(y.low, x.low), upper * x.share_of_low);
          visit(plane + map.pixel(y.low, x.high), upper * (1 - x.share_of_low));
          visit(plane + map.pixel(y.high, x.low), lower * x.share_of_low);
          visit(plane + map.pixel(y.high, x.high), lower * (1 - x.share_of_low));
        }
      }
    }
  }
};

// Visits a rectangle of pixels, with the weights of their mean.
template <class T, class Visit>
PADDLE_COMPAT_INLINE void visit_rectangle(const FeatureMap& map, int64_t plane, Range rows,
                                          Range columns, const Visit& visit) {
  const T share = 1 / static_cast<T>((rows.end - rows.first) * (columns.end - columns.first));
  for (int64_t row = rows.first; row < rows.end; ++row) {
    for (int64_t column = columns.first; column < columns.end; ++column) {
      visit(plane + map.pixel(row, column), share);
    }
  }
}

// A box is rounded to whole pixels, and a bin has every pixel that it touches.
template <class T>
struct RoiPool : Regions<T> {
  // Paddle's GPU kernel finds a bin's ends exactly. Its CPU kernel rounds the bin's size to float32
  // first, which can add a pixel.
  bool is_exact;

  PADDLE_COMPAT_INLINE Range pixels(BinAxis<T> axis) const {
    constexpr int64_t kFar = 1 << 30;
    const int64_t start = bounded(std::round(axis.low * this->scale), -kFar, kFar);
    const int64_t last = bounded(std::round(axis.high * this->scale), -kFar, kFar);
    const int64_t length = last < start ? 1 : last - start + 1;
    Range range{};
    if (is_exact) {
      range = {axis.place * length / axis.bins,
               (((axis.place + 1) * length) + axis.bins - 1) / axis.bins};
    } else {
      const float size = static_cast<float>(length) / static_cast<float>(axis.bins);
      range = {static_cast<int64_t>(std::floor(static_cast<float>(axis.place) * size)),
               static_cast<int64_t>(std::ceil(static_cast<float>(axis.place + 1) * size))};
    }
    return {bounded(start + range.first, 0, axis.pixels),
            bounded(start + range.end, 0, axis.pixels)};
  }

  template <class Visit>
  PADDLE_COMPAT_INLINE void taps(int64_t item, const Visit& visit) const {
    const Bin<T> bin = this->bin(item);
    visit_rectangle<T>(this->map, this->map.plane(bin.image, 0), pixels(bin.down),
                       pixels(bin.across), visit);
  }
};

// Position-sensitive pooling: each bin averages a group of channels of its own. A box is rounded
// before it is scaled.
template <class T>
struct PsRoiPool : Regions<T> {
  PADDLE_COMPAT_INLINE Range pixels(BinAxis<T> axis) const {
    const auto least = static_cast<T>(0.1);
    const T start = std::round(axis.low) * this->scale;
    const T length = ((std::round(axis.high) + 1) * this->scale) - start;
    const T size = (length < least ? least : length) / static_cast<T>(axis.bins);
    return {bounded(std::floor((static_cast<T>(axis.place) * size) + start), 0, axis.pixels),
            bounded(std::ceil((static_cast<T>(axis.place + 1) * size) + start), 0, axis.pixels)};
  }

  template <class Visit>
  PADDLE_COMPAT_INLINE void taps(int64_t item, const Visit& visit) const {
    const Bin<T> bin = this->bin(item);
    const int64_t group = (bin.down.place * this->columns) + bin.across.place;
    visit_rectangle<T>(this->map, this->map.plane(bin.image, group), pixels(bin.down),
                       pixels(bin.across), visit);
  }
};

// Bilinear samples of a map that has zeros all around it, each times a factor. `points` is
// [images, points, groups, 3], with a row, a column and the factor.
template <class T>
struct Points {
  using Weight = T;
  FeatureMap map;
  const T* points;
  int64_t in_an_image;
  int64_t groups;

  // One of the four pixels around a point. Its weight is the product of its two shares, each of
  // which rises or falls with the point's coordinate.
  struct Corner {
    int64_t offset;
    T row_share;
    T column_share;
    T row_slope;
    T column_slope;
  };

  template <class Visit>
  PADDLE_COMPAT_INLINE void corners(int64_t item, const Visit& visit) const {
    const T y = points[3 * item];
    const T x = points[(3 * item) + 1];
    const bool is_on_map =
        y > -1 && x > -1 && y < static_cast<T>(map.height) && x < static_cast<T>(map.width);
    if (!is_on_map) {
      return;
    }
    const int64_t plane = map.plane(item / groups / in_an_image, item % groups);
    const T top = std::floor(y);
    const T left = std::floor(x);
    for (int down = 0; down < 2; ++down) {
      for (int right = 0; right < 2; ++right) {
        const int64_t row = static_cast<int64_t>(top) + down;
        const int64_t column = static_cast<int64_t>(left) + right;
        if (0 <= row && row < map.height && 0 <= column && column < map.width) {
          visit(Corner{plane + map.pixel(row, column), share(y - top, down), share(x - left, right),
                       static_cast<T>((2 * down) - 1), static_cast<T>((2 * right) - 1)});
        }
      }
    }
  }

  PADDLE_COMPAT_INLINE static T share(T fraction, int side) {
    return side == 0 ? 1 - fraction : fraction;
  }

  template <class Visit>
  PADDLE_COMPAT_INLINE void taps(int64_t item, const Visit& visit) const {
    const T factor = points[(3 * item) + 2];
    corners(item, [&](Corner corner) {
      visit(corner.offset, corner.row_share * corner.column_share * factor);
    });
  }
};

// The gradient of one point's row, column and factor. The map's channels must be adjacent.
template <class T>
struct PointGradient {
  Points<T> sampler;
  int64_t channels;
  const T* map;
  const T* items_grad;
  T* points_grad;

  PADDLE_COMPAT_INLINE void operator()(int64_t item) const {
    T of_row = 0;
    T of_column = 0;
    T of_factor = 0;
    sampler.corners(item, [&](const auto& corner) {
      T of_weight = 0;
      for (int64_t channel = 0; channel < channels; ++channel) {
        of_weight += items_grad[(item * channels) + channel] * map[corner.offset + channel];
      }
      of_row += of_weight * corner.row_slope * corner.column_share;
      of_column += of_weight * corner.row_share * corner.column_slope;
      of_factor += of_weight * corner.row_share * corner.column_share;
    });
    const T factor = sampler.points[(3 * item) + 2];
    points_grad[3 * item] = of_row * factor;
    points_grad[(3 * item) + 1] = of_column * factor;
    points_grad[(3 * item) + 2] = of_factor;
  }
};

}  // namespace paddle_compat
