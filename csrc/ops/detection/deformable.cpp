// Deformable convolution. `sample_points` reads the feature map wherever the kernel's moved taps
// fall, and ATen multiplies those columns by the weight. See Note [Taps].

#include <ATen/ops/bmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "core/layout.h"
#include "ops/detection/boxes.h"
#include "ops/detection/run_taps.h"

namespace paddle_compat {
namespace {

// x is [images, channels, height, width], and points [images, points, groups, 3], where each group
// of channels has its own row, column and factor. Returns the result's shape, [images, points,
// channels].
Shape checked_shape(const Arguments& args) {
  check_rank(args, "x", 4, 4);
  check_rank(args, "points", 4, 4);
  const at::Tensor& x = args.tensor("x");
  const at::Tensor& points = args.tensor("points");
  check_dtype(args.name(), args.arg("x"), Dtypes::kFloats);
  check_dtype_is(args.name(), args.arg("points"), compute_dtype(x.scalar_type()), "x's computing");
  check_same_device(args.name(), args.arg("points"), args.arg("x"));
  const c10::SymInt groups = points.sym_size(2);
  check_shape_is(args.name(), args.arg("points"), {x.sym_size(0), points.sym_size(1), groups, 3},
                 "the batch's");
  PADDLE_COMPAT_CHECK(args.name(), groups > 0 && x.sym_size(1) % groups == 0, "x's ", x.sym_size(1),
                      " channels cannot form ", groups, " groups");
  return {x.sym_size(0), points.sym_size(1), x.sym_size(1)};
}

// The operands as the kernels read them: in the compute type, with the channels adjacent.
struct Operands {
  explicit Operands(const Arguments& args)
      : points(args.tensor("points").contiguous()),
        x(args.tensor("x").to(points.scalar_type()).contiguous(at::MemoryFormat::ChannelsLast)),
        items{points.numel() / 3, x.size(1) / points.size(2), 1} {}

  template <class T>
  Points<T> sampler() const {
    return {feature_map(x.unflatten(1, {points.size(2), -1})), points.const_data_ptr<T>(),
            points.size(1), points.size(2)};
  }

  at::Tensor points;
  at::Tensor x;
  Items items;
};

bool has_work(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  return !x.is_meta() && x.numel() > 0 && args.tensor("points").numel() > 0;
}

TensorVector sample_points(const Arguments& args) {
  const Shape shape = checked_shape(args);
  const at::Tensor& x = args.tensor("x");
  if (!has_work(args)) {
    return {x.new_zeros_symint(shape)};
  }
  const Operands given(args);
  const at::Tensor out = allocate(shape, {}, given.x.scalar_type(), x.device());
  visit_compute_type(out.scalar_type(), [&]<class T>(T) {
    run_taps(args.name(), given.sampler<T>(),
             Gather<T>{given.x.const_data_ptr<T>(), out.mutable_data_ptr<T>()}, given.items,
             x.device());
  });
  return {out.to(x.scalar_type())};
}

TensorVector sample_points_by_aten(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const at::Tensor points = args.tensor("points").transpose(1, 2);
  const c10::SymInt groups = points.sym_size(1);
  const at::Tensor planes =
      x.to(points.scalar_type()).unflatten_symint(1, {groups, x.sym_size(1) / groups});
  const at::Tensor size = size_pair(points, x.sym_size(3), x.sym_size(2));
  const at::Tensor grid = (first_pair(points).flip(-1).mul(2).add(1) / size).sub(1);
  const at::Tensor samples = at::grid_sampler(planes.flatten(0, 1), grid.flatten(0, 1).unsqueeze(1),
                                              /*interpolation_mode=*/0, /*padding_mode=*/0,
                                              /*align_corners=*/false);
  const at::Tensor by_group = samples.squeeze(2).unflatten_symint(0, {x.sym_size(0), groups});
  const at::Tensor scaled = by_group * points.select(-1, 2).unsqueeze(2);
  return {scaled.flatten(1, 2).transpose(1, 2).contiguous().to(x.scalar_type())};
}

TensorVector sample_points_grad(const Arguments& args) {
  check_shape_is(args.name(), args.arg("out_grad"), checked_shape(args), "the result's");
  check_same_device(args.name(), args.arg("out_grad"), args.arg("x"));
  const at::Tensor& x = args.tensor("x");
  const at::Tensor& points = args.tensor("points");
  const OutputMask wanted = args.output_mask();
  at::Tensor x_grad;
  at::Tensor points_grad;
  if (wanted[0]) {
    x_grad = points.new_zeros_symint(x.movedim(1, -1).sym_sizes()).movedim(-1, 1);
  }
  if (wanted[1]) {
    points_grad = points.new_zeros_symint(points.sym_sizes());
  }
  if (has_work(args)) {
    const Operands given(args);
    const at::Tensor g = args.tensor("out_grad").to(points.scalar_type()).contiguous();
    visit_compute_type(g.scalar_type(), [&]<class T>(T) {
      const Points<T> sampler = given.sampler<T>();
      if (wanted[0]) {
        run_taps(args.name(), sampler,
                 Scatter<T>{x_grad.mutable_data_ptr<T>(), g.const_data_ptr<T>()}, given.items,
                 x.device());
      }
      if (wanted[1]) {
        for_each_index(PointGradient<T>{sampler, given.items.channels, given.x.const_data_ptr<T>(),
                                        g.const_data_ptr<T>(), points_grad.mutable_data_ptr<T>()},
                       given.items.count, x.device());
      }
    });
  }
  return {wanted[0] ? x_grad.to(x.scalar_type()) : x_grad, points_grad};
}

// The samples are linear in x and in the factor. Along a row or a column, the slope is the
// difference between the samples on the pixel before and on the pixel after.
at::Tensor sample_points_jvp(const Arguments& args, const TensorVector& directions) {
  const at::Tensor& x = args.tensor("x");
  const at::Tensor& points = args.tensor("points");
  at::Tensor sum;
  if (directions[0].defined()) {
    sum = call("sample_points", {directions[0], points})[0];
  }
  if (!directions[1].defined()) {
    return sum;
  }
  const std::vector<at::Tensor> parts = points.unbind(-1);
  const auto sample = [&](int axis, const at::Tensor& coordinate, const at::Tensor& factor) {
    std::vector<at::Tensor> moved{parts[0], parts[1], factor};
    moved[axis] = coordinate;
    return call("sample_points", {x, at::stack(moved, -1)})[0];
  };
  sum = add_defined(sum, sample(0, parts[0], directions[1].select(-1, 2)));
  for (const int axis : {0, 1}) {
    const at::Tensor before = parts[axis].floor();
    const at::Tensor speed =
        at::where(parts[axis].gt(-1), parts[2] * directions[1].select(-1, axis), 0);
    sum = sum + sample(axis, before.add(1), speed) - sample(axis, before, speed);
  }
  return sum;
}

TensorVector refuse_hvp(const Arguments& args, const TensorVector& /*directions*/,
                        OutputMask /*wanted*/) {
  PADDLE_COMPAT_CHECK(args.name(), false,
                      "deformable_conv has no second derivative, here or in Paddle");
}

// An argument that is one number for both axes, or one for the rows and one for the columns.
std::array<int64_t, 2> pair(const Arguments& args, const char* name, int64_t least = 1) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const std::vector<int64_t> given = args[name].toIntVector();
  const auto is_in_range = [&](int64_t each) { return least <= each && each <= kMost; };
  PADDLE_COMPAT_CHECK(
      args.name(),
      (given.size() == 1 || given.size() == 2) && std::ranges::all_of(given, is_in_range), name,
      " must be one or two numbers from ", least, " to ", kMost, ", but it is ",
      at::IntArrayRef(given));
  return {given.front(), given.back()};
}

// Where each tap of each window lies before it moves, as [rows, columns, taps, 1, 2], row first.
at::Tensor resting_places(const Arguments& args, const at::Tensor& offset) {
  const auto scaled = [&](const at::Tensor& cells, const char* name) {
    const auto step = pair(args, name);
    return cells.flip(-1) * size_pair(offset, step[0], step[1]);
  };
  const at::Tensor& weight = args.tensor("weight");
  const auto padding = pair(args, "padding", 0);
  const at::Tensor windows =
      scaled(grid_cells(offset, offset.sym_size(2), offset.sym_size(3)), "stride") -
      size_pair(offset, padding[0], padding[1]);
  const at::Tensor taps =
      scaled(grid_cells(offset, weight.sym_size(2), weight.sym_size(3)), "dilation");
  return (windows.unsqueeze(2) + taps.flatten(0, 1)).unsqueeze(3);
}

void check_convolution(const Arguments& args, int64_t deformable_groups, int64_t groups) {
  for (const char* name : {"x", "offset", "weight", "mask"}) {
    if (!args[name].isNone()) {
      check_rank(args, name, 4, 4);
      check_dtype(args.name(), args.arg(name), Dtypes::kFloats);
      check_same_device(args.name(), args.arg(name), args.arg("x"));
    }
  }
  const at::Tensor& x = args.tensor("x");
  const c10::SymIntArrayRef weight = args.tensor("weight").sym_sizes();
  PADDLE_COMPAT_CHECK(args.name(), weight[1] * groups == x.sym_size(1) && weight[0] % groups == 0,
                      "a weight of shape ", weight, " does not suit ", x.sym_size(1),
                      " channels in ", groups, " groups");
  PADDLE_COMPAT_CHECK(args.name(), x.sym_size(1) % deformable_groups == 0, "x's ", x.sym_size(1),
                      " channels cannot form ", deformable_groups, " deformable groups");
  Shape shape{x.sym_size(0), weight[2] * weight[3] * deformable_groups};
  for (size_t i = 0; i < 2; ++i) {
    const c10::SymInt window = ((weight[2 + i] - 1) * pair(args, "dilation")[i]) + 1;
    const c10::SymInt padded = x.sym_sizes()[2 + i] + (pair(args, "padding", 0)[i] * 2);
    shape.push_back(((padded - window) / pair(args, "stride")[i]) + 1);
  }
  if (!args["mask"].isNone()) {
    check_shape_is(args.name(), args.arg("mask"), shape, "the windows'");
  }
  shape[1] *= 2;
  check_shape_is(args.name(), args.arg("offset"), shape, "the windows'");
}

// For each deformable group and each tap of the kernel, offset has a channel for the row and one
// for the column, and mask one for the factor. Without a mask this is version 1.
TensorVector deformable_conv(const Arguments& args) {
  const int64_t deformable_groups = int32_attribute(args, "deformable_groups", 1);
  const int64_t groups = int32_attribute(args, "groups", 1);
  check_convolution(args, deformable_groups, groups);
  const at::Tensor& x = args.tensor("x");
  const at::Tensor& weight = args.tensor("weight");
  const c10::SymInt taps = weight.sym_size(2) * weight.sym_size(3);

  // Positions are never in a half type, which cannot tell the pixels of a large map apart.
  const auto dtype = compute_dtype(x.scalar_type());
  const auto by_point = [&](const at::Tensor& channels, int64_t numbers) {
    return channels.to(dtype)
        .unflatten_symint(1, {deformable_groups, taps, numbers})
        .permute({0, 4, 5, 2, 1, 3});
  };
  const at::Tensor offset = args.tensor("offset").to(dtype);
  const at::Tensor places = resting_places(args, offset) + by_point(offset, 2);
  const at::Tensor factors = args["mask"].isNone() ? at::ones_like(places.narrow(-1, 0, 1))
                                                   : by_point(args.tensor("mask"), 1);
  const at::Tensor points = at::cat({places, factors}, -1).flatten(1, 3);

  // Both factors become [groups, rows, taps * channels], with a row for each window or filter.
  const c10::SymInt windows = x.sym_size(0) * offset.sym_size(2) * offset.sym_size(3);
  const at::Tensor columns = call("sample_points", {x, points})[0]
                                 .reshape_symint({windows, taps, groups, weight.sym_size(1)})
                                 .movedim(2, 0)
                                 .flatten(2);
  const at::Tensor filters =
      weight.unflatten_symint(0, {groups, weight.sym_size(0) / groups}).movedim(2, -1).flatten(2);
  const at::Tensor out =
      at::bmm(columns, filters.mT())
          .unflatten_symint(1, {x.sym_size(0), offset.sym_size(2), offset.sym_size(3)});
  return {out.permute({1, 0, 4, 2, 3}).contiguous().flatten(1, 2)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m, {.operands = 2,
             .forward = {"sample_points(Tensor x, Tensor points) -> Tensor", sample_points,
                         sample_points_by_aten},
             .gradient = {"sample_points_grad(Tensor x, Tensor points, Tensor out_grad, "
                          "bool[2] output_mask) -> (Tensor, Tensor)",
                          sample_points_grad, nullptr},
             .jvp = sample_points_jvp,
             .hvp = refuse_hvp});
  define_composite(m,
                   "deformable_conv(Tensor x, Tensor offset, Tensor weight, Tensor? mask=None, "
                   "int[2] stride=1, int[2] padding=0, int[2] dilation=1, "
                   "int deformable_groups=1, int groups=1) -> Tensor",
                   deformable_conv);
}

}  // namespace paddle_compat
