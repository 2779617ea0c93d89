// Where a window lies along an image's N axes, for convolution and pooling. N is 2 or 3.

#pragma once

#include <ATen/ops/constant_pad_nd.h>

#include "composite/attributes.h"

namespace paddle_compat {

template <size_t N>
using AxisSizes = std::array<c10::SymInt, N>;
template <size_t N>
using AxisInts = std::array<int64_t, N>;

template <size_t N>
constexpr const char* kAxisCount = N == 2 ? "two" : "three";

template <size_t N>
const char* axis_name(size_t i) {
  constexpr std::array kNames{"depth", "height", "width"};
  return kNames[3 - N + i];
}

template <size_t N>
AxisSizes<N> as_sizes(const AxisInts<N>& ints) {
  AxisSizes<N> sizes;
  std::ranges::copy(ints, sizes.begin());
  return sizes;
}

// An argument that is one number for every axis, or a number for each.
template <size_t N>
AxisInts<N> per_axis(const Arguments& args, const char* name, int64_t least = 1) {
  const at::DimVector given = args[name].toDimVector();
  PADDLE_COMPAT_CHECK(args.name(),
                      (given.size() == 1 || given.size() == N) && std::ranges::min(given) >= least,
                      name, " must be one or ", kAxisCount<N>, " numbers of at least ", least,
                      ", but it is ", at::IntArrayRef(given));
  AxisInts<N> ints{};
  for (size_t i = 0; i < N; ++i) {
    ints[i] = given[i % given.size()];
  }
  return ints;
}

inline std::string_view padding_algorithm(const Arguments& args) {
  return choice(args, "padding_algorithm", {"EXPLICIT", "SAME", "VALID"});
}

// The size of an image's axis i, which comes after the batch and the channels.
inline c10::SymInt image_size(const at::Tensor& x, size_t i) {
  return x.sym_sizes()[2 + i];
}

// The padding on each side of each of an image's axes.
template <size_t N>
struct Padding {
  AxisSizes<N> before{};
  AxisSizes<N> after{};

  // From `padding`: one number, one for each axis or for each side, or two for each of x's axes.
  static Padding as_given(const Arguments& args) {
    const at::DimVector all = args["padding"].toDimVector();
    at::IntArrayRef given = all;
    if (given.size() == 2 * (N + 2)) {
      given = given.slice(DataFormat(args).channels_last() ? 2 : 4, 2 * N);
      PADDLE_COMPAT_CHECK(
          args.name(), std::ranges::count(all, 0) - std::ranges::count(given, 0) == 4,
          "padding must be 0 for the batch and the channels, but it is ", at::IntArrayRef(all));
    }
    const size_t count = given.size();
    PADDLE_COMPAT_CHECK(
        args.name(), (count == 1 || count == N || count == 2 * N) && std::ranges::min(given) >= 0,
        "padding must be 1, ", N, " or ", 2 * N, " numbers, or ", N + 2,
        " pairs, and none negative, but it is ", at::IntArrayRef(all));
    Padding padding;
    for (size_t i = 0; i < N; ++i) {
      padding.before[i] = given[count == 2 * N ? 2 * i : i % count];
      padding.after[i] = given[count == 2 * N ? (2 * i) + 1 : i % count];
    }
    return padding;
  }

  // SAME pads so that the result has ceil(size / stride) elements, with any odd one at the end.
  static Padding of(const Arguments& args, const at::Tensor& x, const AxisSizes<N>& window,
                    AxisInts<N> stride) {
    const std::string_view algorithm = padding_algorithm(args);
    Padding padding = algorithm == "EXPLICIT" ? as_given(args) : Padding();
    for (size_t i = 0; i < N && algorithm == "SAME"; ++i) {
      const c10::SymInt spare =
          stride[i] == 1 ? c10::SymInt(0) : (image_size(x, i) - 1) % stride[i];
      const c10::SymInt total = (window[i] - 1 - spare).max(0);
      padding.before[i] = total / 2;
      padding.after[i] = total - padding.before[i];
    }
    return padding;
  }

  // Paddle counts windows with a division that rounds toward zero. So a window that overhangs the
  // padded image by less than a stride still counts, and here it gets more padding.
  void make_room(const Arguments& args, const at::Tensor& x, const AxisSizes<N>& window,
                 AxisInts<N> stride) {
    for (size_t i = 0; i < N; ++i) {
      const c10::SymInt padded = before[i] + image_size(x, i) + after[i];
      if (TORCH_GUARD_OR_FALSE(padded.sym_lt(window[i]))) {
        PADDLE_COMPAT_CHECK(args.name(), window[i] - padded < stride[i], "the window's ",
                            axis_name<N>(i), " is ", window[i], ", but x's is only ", padded,
                            " with its padding");
        after[i] += window[i] - padded;
      }
    }
  }

  // Whether ATen's own argument can say it. That is decided with no condition on a symbolic size.
  bool is_even() const {
    return std::ranges::equal(before, after, [](const c10::SymInt& a, const c10::SymInt& b) {
      return a.maybe_as_int().has_value() && a.maybe_as_int() == b.maybe_as_int();
    });
  }

  AxisInts<N> even() const {
    AxisInts<N> ints{};
    std::ranges::transform(before, ints.begin(), &c10::SymInt::expect_int);
    return ints;
  }

  at::Tensor add_to(const at::Tensor& x, const c10::Scalar& value = 0) const {
    return at::constant_pad_nd_symint(x, last_axis_first(/*is_cut=*/false), value);
  }

  at::Tensor cut_from(const at::Tensor& x) const {
    return at::constant_pad_nd_symint(x, last_axis_first(/*is_cut=*/true));
  }

  AxisSizes<2 * N> last_axis_first(bool is_cut) const {
    AxisSizes<2 * N> widths;
    for (size_t i = 0; i < N; ++i) {
      const size_t axis = N - 1 - i;
      widths[2 * i] = is_cut ? -before[axis] : before[axis];
      widths[(2 * i) + 1] = is_cut ? -after[axis] : after[axis];
    }
    return widths;
  }
};

}  // namespace paddle_compat
