// The boxes that a detector starts from, for each cell of a feature map. Each operator reads only
// its tensors' shapes, and gives [rows, columns, boxes, 4] with variances of the same shape.

#include <ATen/ops/cat.h>

#include <cmath>

#include "composite/precision.h"
#include "ops/detection/boxes.h"

namespace paddle_compat {
namespace {

// Real models have a few dozen. A damaged file could ask for billions.
constexpr int64_t kMostBoxesInACell = 4096;

void check_count(const Arguments& args, size_t count) {
  PADDLE_COMPAT_CHECK(args.name(), 0 < count && count <= kMostBoxesInACell,
                      "a cell must have from 1 to ", kMostBoxesInACell, " boxes, but it has ",
                      count);
}

std::vector<double> positive_list(const Arguments& args, const char* name) {
  std::vector<double> numbers = float32_list(args, name);
  PADDLE_COMPAT_CHECK(args.name(), numbers.size() <= kMostBoxesInACell, name, " must have at most ",
                      kMostBoxesInACell, " numbers, but it has ", numbers.size());
  for (const double number : numbers) {
    PADDLE_COMPAT_CHECK(args.name(), number > 0, name, " must be positive, but one is ", number);
  }
  return numbers;
}

// The feature map x.
class Grid {
 public:
  explicit Grid(const Arguments& args) : args_(args), precision_(args.name(), args.arg("x")) {
    check_rank(args, "x", 4, 4);
    like_ = args.tensor("x").new_empty({0}, precision_.dtype());
  }

  c10::ScalarType dtype() const { return precision_.dtype(); }

  // As [boxes, 2].
  at::Tensor pairs(const std::vector<double>& numbers) const {
    return vector_like(like_, numbers).reshape({-1, 2});
  }

  // As [rows, columns, 1, 2].
  at::Tensor cells() const {
    const at::Tensor& x = args_.tensor("x");
    return grid_cells(like_, x.sym_size(2), x.sym_size(3)).unsqueeze(2);
  }

  at::Tensor size_of(const char* name) const {
    check_rank(args_, name, 4, 4);
    return size_pair(like_, args_.tensor(name).sym_size(3), args_.tensor(name).sym_size(2));
  }

  // A cell's size in the image's pixels. Unless both steps are given, the cells share the image.
  at::Tensor step() const {
    const double width = float32_attribute(args_, "step_w");
    const double height = float32_attribute(args_, "step_h");
    return width == 0 || height == 0 ? size_of("image") / size_of("x") : pairs({width, height});
  }

  at::Tensor centres() const { return cells().add(float32_attribute(args_, "offset")) * step(); }

  TensorVector results(const at::Tensor& low, const at::Tensor& high) const {
    const std::vector<double> variances = float32_list(args_, "variances");
    PADDLE_COMPAT_CHECK(args_.name(), variances.size() == 4,
                        "variances must have 4 numbers, but it has ", variances.size());
    at::Tensor boxes = at::cat({low, high}, -1);
    if (args_.has("clip") && args_["clip"].toBool()) {
      boxes = boxes.clamp(0, 1);
    }
    return {precision_.result(boxes),
            precision_.result(vector_like(like_, variances).expand_as(boxes).contiguous())};
  }

 private:
  const Arguments& args_;
  FullPrecision precision_;
  at::Tensor like_;
};

// The width and the height of a box with a square's area. Paddle finds them in float32.
std::pair<double, double> sides_of(double square_side, double ratio) {
  const auto side = static_cast<float>(square_side);
  const float root = std::sqrt(static_cast<float>(ratio));
  return {side * root, side / root};
}

// 1 first, and then each ratio that is new, with its inverse if `flip`.
std::vector<float> distinct_ratios(const Arguments& args) {
  std::vector<float> ratios{1};
  for (const double given : positive_list(args, "aspect_ratios")) {
    const auto ratio = static_cast<float>(given);
    if (std::ranges::none_of(ratios, [&](float seen) { return std::abs(ratio - seen) < 1e-6F; })) {
      ratios.push_back(ratio);
      if (args["flip"].toBool()) {
        ratios.push_back(1 / ratio);
      }
    }
  }
  return ratios;
}

// SSD's priors, as shares of the image. Each least size has a box of every ratio. With a greatest
// size it also has a square of their geometric mean, which comes last, or else second.
TensorVector prior_box(const Arguments& args) {
  const Grid grid(args);
  const std::vector<double> least = positive_list(args, "min_sizes");
  const std::vector<double> greatest = positive_list(args, "max_sizes");
  PADDLE_COMPAT_CHECK(args.name(), greatest.empty() || greatest.size() == least.size(),
                      "max_sizes must have ", least.size(), " numbers or none, but it has ",
                      greatest.size());
  const std::vector<float> ratios = distinct_ratios(args);
  check_count(args, (least.size() * ratios.size()) + greatest.size());
  const size_t square_follows =
      args["min_max_aspect_ratios_order"].toBool() ? 0 : ratios.size() - 1;
  std::vector<double> sizes;
  for (size_t i = 0; i < least.size(); ++i) {
    for (size_t j = 0; j < ratios.size(); ++j) {
      const auto [width, height] = sides_of(least[i], ratios[j]);
      sizes.insert(sizes.end(), {width, height});
      if (j == square_follows && !greatest.empty()) {
        sizes.insert(sizes.end(), 2, std::sqrt(static_cast<float>(least[i] * greatest[i])));
      }
    }
  }
  const at::Tensor half = grid.pairs(sizes).div(2);
  const at::Tensor centres = grid.centres();
  const at::Tensor image = grid.size_of("image");
  return grid.results((centres - half) / image, (centres + half) / image);
}

// FaceBoxes' priors. Each size and ratio is repeated on a square lattice inside the cell, whose
// spacing is a whole number of pixels.
TensorVector density_prior_box(const Arguments& args) {
  const Grid grid(args);
  const std::vector<double> fixed = positive_list(args, "fixed_sizes");
  const std::vector<double> ratios = positive_list(args, "fixed_ratios");
  const std::vector<int64_t> densities = args["densities"].toIntVector();
  PADDLE_COMPAT_CHECK(args.name(), densities.size() == fixed.size(), "densities must have ",
                      fixed.size(), " numbers, but it has ", densities.size());
  size_t count = 0;
  for (const int64_t density : densities) {
    PADDLE_COMPAT_CHECK(args.name(), 0 < density && density <= kMostBoxesInACell,
                        "densities must be from 1 to ", kMostBoxesInACell, ", but one is ",
                        density);
    count += ratios.size() * density * density;
  }
  check_count(args, count);

  const at::Tensor cell = grid.step().sum().div(2).floor();
  std::vector<at::Tensor> shifts;
  std::vector<at::Tensor> halves;
  for (size_t i = 0; i < fixed.size(); ++i) {
    // A tensor, because CUDA divides by a number through its inverse, which can round down.
    const at::Tensor spacing = (cell / size_like(densities[i], cell)).floor();
    const at::Tensor lattice = grid_cells(cell, densities[i], densities[i]).flatten(0, 1);
    for (const double ratio : ratios) {
      shifts.push_back((lattice.add(0.5) * spacing) - cell.div(2));
      const auto [width, height] = sides_of(fixed[i], ratio);
      halves.push_back(grid.pairs({width / 2, height / 2}).expand_as(lattice));
    }
  }
  const at::Tensor centres = grid.centres() + at::cat(shifts);
  const at::Tensor half = at::cat(halves);
  const at::Tensor image = grid.size_of("image");
  return grid.results(((centres - half) / image).clamp_min(0),
                      ((centres + half) / image).clamp_max(1));
}

// Each ratio gives a box of about a cell's area, in whole pixels, and each size scales that.
template <class T>
std::vector<double> anchor_sides(const std::vector<double>& stride,
                                 const std::vector<double>& ratios,
                                 const std::vector<double>& sizes) {
  const auto across = static_cast<T>(stride[0]);
  const auto down = static_cast<T>(stride[1]);
  std::vector<double> found;
  for (const double ratio : ratios) {
    const T width = std::round(std::sqrt(across * down / static_cast<T>(ratio)));
    const T height = std::round(width * static_cast<T>(ratio));
    for (const double size : sizes) {
      found.push_back(static_cast<T>(size) / across * width);
      found.push_back(static_cast<T>(size) / down * height);
    }
  }
  return found;
}

// Faster R-CNN's anchors, in pixels.
TensorVector anchor_generator(const Arguments& args) {
  const Grid grid(args);
  const std::vector<double> stride = positive_list(args, "stride");
  PADDLE_COMPAT_CHECK(args.name(), stride.size() == 2, "stride must have 2 numbers, but it has ",
                      stride.size());
  const std::vector<double> ratios = positive_list(args, "aspect_ratios");
  const std::vector<double> sizes = positive_list(args, "anchor_sizes");
  check_count(args, ratios.size() * sizes.size());
  const auto find_sides = grid.dtype() == at::kDouble ? anchor_sides<double> : anchor_sides<float>;
  const at::Tensor half = grid.pairs(find_sides(stride, ratios, sizes)).sub(1).div(2);
  const at::Tensor step = grid.pairs(stride);
  const at::Tensor centres =
      (grid.cells() * step) + step.sub(1).mul(float32_attribute(args, "offset"));
  return grid.results(centres - half, centres + half);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "prior_box(Tensor x, Tensor image, float[] min_sizes, float[]? max_sizes, "
                   "float[]? aspect_ratios, float[] variances, bool flip=True, bool clip=True, "
                   "float step_w=0., float step_h=0., float offset=0.5, "
                   "bool min_max_aspect_ratios_order=False) -> (Tensor, Tensor)",
                   prior_box);
  define_composite(m,
                   "density_prior_box(Tensor x, Tensor image, int[] densities, "
                   "float[] fixed_sizes, float[] fixed_ratios, float[] variances, bool clip=True, "
                   "float step_w=0., float step_h=0., float offset=0.5) -> (Tensor, Tensor)",
                   density_prior_box);
  define_composite(m,
                   "anchor_generator(Tensor x, float[] anchor_sizes, float[] aspect_ratios, "
                   "float[] variances, float[] stride, float offset=0.5) -> (Tensor, Tensor)",
                   anchor_generator);
}

}  // namespace paddle_compat
