// Arithmetic on boxes: decoding a network's outputs into them, encoding, clipping and overlap.

#include "ops/detection/boxes.h"

#include <ATen/ops/_assert_async.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "composite/host.h"
#include "composite/plain.h"
#include "composite/precision.h"

namespace paddle_compat {

int64_t int32_attribute(const Arguments& args, const char* name, int64_t least, int64_t most) {
  const int64_t value = args[name].toInt();
  PADDLE_COMPAT_CHECK(args.name(), least <= value && value <= most, name, " must be from ", least,
                      " to ", most, ", but it is ", value);
  return value;
}

std::vector<double> float32_list(const Arguments& args, const char* name) {
  std::vector<double> numbers;
  if (!args[name].isNone()) {
    for (const double number : args[name].toDoubleVector()) {
      numbers.push_back(static_cast<float>(number));
    }
  }
  return numbers;
}

void check_boxes(const Arguments& args, const char* name, int64_t rank) {
  const at::Tensor& boxes = args.tensor(name);
  check_rank(args, name, rank, rank);
  check_dtype(args.name(), args.arg(name), Dtypes::kFloats);
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), boxes.sym_size(-1).sym_eq(4), name,
                               " must have 4 numbers for each box, but its shape is ",
                               boxes.sym_sizes());
}

at::Tensor vector_like(const at::Tensor& x, const std::vector<double>& numbers) {
  std::vector<at::Tensor> each;
  each.reserve(numbers.size());
  for (const double number : numbers) {
    each.push_back(at::full({}, number, x.options()));
  }
  return at::stack(each);
}

at::Tensor size_pair(const at::Tensor& x, const c10::SymInt& width, const c10::SymInt& height) {
  return at::stack({at::full({}, width, x.options()), at::full({}, height, x.options())});
}

at::Tensor grid_cells(const at::Tensor& x, const c10::SymInt& rows, const c10::SymInt& columns) {
  const at::Tensor row = at::arange(rows, x.options()).unsqueeze(1);
  const at::Tensor column = at::arange(columns, x.options());
  return at::stack({column.expand_symint({rows, columns}), row.expand_symint({rows, columns})}, -1);
}

at::Tensor image_or_end(const at::Tensor& counts, const at::Tensor& rows) {
  const at::Tensor ends = sent_to(counts, rows.device(), at::kLong).cumsum(0);
  return at::arange(rows.sym_size(0), ends.options()).unsqueeze(1).ge(ends).sum(1);
}

void assert_counts_fit(std::string_view op, Arg counts, int64_t rows, bool exactly) {
  // A negative count turns into one that is too large, and the sum cannot overflow.
  const at::Tensor each = counts.tensor.to(at::kLong).clamp(-1, rows + 1).remainder(rows + 2);
  at::_assert_async(exactly ? each.sum().eq(rows) : each.sum().le(rows),
                    c10::str("paddle_compat::", op, ": ", counts.name, " must share out ",
                             exactly ? "" : "at most ", rows, " boxes among the images"));
}

at::Tensor image_of_rows(std::string_view op, Arg counts, const at::Tensor& rows) {
  const auto dtype = counts.tensor.scalar_type();
  PADDLE_COMPAT_CHECK(op, counts.tensor.dim() == 1 && c10::isIntegralType(dtype, false),
                      counts.name, " must be a vector of integers, but it is ", dtype_name(dtype),
                      " of shape ", counts.tensor.sym_sizes());
  const bool can_check = is_plain(counts.tensor) && is_plain(rows);
  if (can_check && counts.tensor.is_cuda() && rows.is_cuda() && counts.tensor.numel() > 0) {
    assert_counts_fit(op, counts, rows.size(0), /*exactly=*/true);
  } else if (can_check) {
    const std::vector<int64_t> each = integers_on_host(counts.tensor);
    int64_t left = rows.size(0);
    for (const int64_t count : each) {
      left = 0 <= count && count <= left ? left - count : -1;
    }
    PADDLE_COMPAT_CHECK(op, left == 0, counts.name, " must share out ", rows.size(0),
                        " boxes among the images, but it is ", at::IntArrayRef(each));
  }
  const at::Tensor image = image_or_end(counts.tensor, rows);
  return image.minimum(size_like(counts.tensor.sym_size(0) - 1, image));
}

at::Tensor decode_boxes(const at::Tensor& priors, const at::Tensor& shift, const at::Tensor& growth,
                        int pixel) {
  const at::Tensor size = sides(priors, pixel);
  const at::Tensor centre = (shift * size) + (first_pair(priors) + size.div(2));
  const at::Tensor half = (growth.exp() * size).div(2);
  return at::cat({centre - half, (centre + half).sub(pixel)}, -1);
}

at::Tensor clip_boxes(const at::Tensor& boxes, const at::Tensor& last) {
  return boxes.minimum(at::cat({last, last}, -1)).clamp_min(0);
}

namespace {

// Before it, yolo_box takes the grid's height for its width too.
constexpr Release kRectangularGridSince{2, 0};

int pixel_of(const Arguments& args) {
  return args["box_normalized"].toBool() ? 0 : 1;
}

// The corners of each cell's boxes, from `cells`, which is [batch, anchor, row, column, field].
at::Tensor decode_corners(const Arguments& args, const at::Tensor& cells,
                          c10::IntArrayRef anchors) {
  const c10::SymInt rows = cells.sym_size(2);
  const c10::SymInt columns = cells.sym_size(3);
  const at::Tensor cell = grid_cells(cells, rows, columns);
  const at::Tensor grid =
      size_pair(cells, args.release() >= kRectangularGridSince ? columns : rows, rows);
  const at::Tensor image = sent_to(args.tensor("img_size"), cells.device(), cells.scalar_type())
                               .flip(1)
                               .unflatten(1, {1, 1, 1, 2});
  const at::Tensor anchor = vector_like(cells, std::vector<double>(anchors.begin(), anchors.end()))
                                .reshape({-1, 1, 1, 2});

  const auto scale = static_cast<float>(float32_attribute(args, "scale_x_y"));
  const at::Tensor centre =
      (cell + cells.narrow(-1, 0, 2).sigmoid().mul(scale)).add(-0.5F * (scale - 1)) * image / grid;
  const at::Tensor half = (cells.narrow(-1, 2, 2).exp() * anchor * image /
                           grid.mul(int32_attribute(args, "downsample_ratio", 1)))
                              .div(2);
  const at::Tensor low = centre - half;
  const at::Tensor high = centre + half;
  if (!args["clip_bbox"].toBool()) {
    return at::cat({low, high}, -1);
  }
  const at::Tensor last = image.sub(1);
  return at::cat({at::where(low.gt(0), low, 0), at::where(high.lt(last), high, last)}, -1);
}

// x has a channel for each anchor's IoU if iou_aware, and then each anchor's fields: x, y, width,
// height, objectness and the classes. A box under conf_thresh and its scores are zeros.
TensorVector yolo_box(const Arguments& args) {
  check_rank(args, "x", 4, 4);
  check_integers(args, "img_size");
  check_shape_is(args.name(), args.arg("img_size"), {args.tensor("x").sym_size(0), 2},
                 "the batch's");
  const std::vector<int64_t> anchors = args["anchors"].toIntVector();
  PADDLE_COMPAT_CHECK(args.name(), !anchors.empty() && anchors.size() % 2 == 0,
                      "anchors must be pairs of a width and a height, but it has ", anchors.size(),
                      " numbers");
  const int64_t count = std::ssize(anchors) / 2;
  const int64_t classes = int32_attribute(args, "class_num", 1);
  const int64_t fields = 5 + classes;
  const int64_t ious = args["iou_aware"].toBool() ? count : 0;
  const FullPrecision precision(args.name(), args.arg("x"));
  const at::Tensor x = precision.input(args.tensor("x"));
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), x.sym_size(1).sym_eq(ious + (count * fields)),
                               "x must have ", ious + (count * fields), " channels for ", count,
                               " anchors and ", classes, " classes, but its shape is ",
                               x.sym_sizes());

  const at::Tensor cells = x.slice(1, ious).unflatten(1, {count, fields}).movedim(2, -1);
  at::Tensor confidence = cells.narrow(-1, 4, 1).sigmoid();
  if (ious > 0) {
    const double factor = float32_attribute(args, "iou_aware_factor");
    PADDLE_COMPAT_CHECK(args.name(), 0 <= factor && factor <= 1,
                        "iou_aware_factor must be from 0 to 1, but it is ", factor);
    confidence =
        confidence.pow(1 - factor) * x.narrow(1, 0, ious).sigmoid().pow(factor).unsqueeze(-1);
  }
  const at::Tensor is_faint = confidence.lt(float32_attribute(args, "conf_thresh"));
  const auto by_box = [&](const at::Tensor& values) {
    return precision.result(at::where(is_faint, 0, values).flatten(1, 3).contiguous());
  };
  return {by_box(decode_corners(args, cells, anchors)),
          by_box(confidence * cells.slice(-1, 5).sigmoid())};
}

// What box_coder's codes are scaled by: four numbers for each prior, or else the same for all.
at::Tensor variances_of(const Arguments& args, const at::Tensor& priors) {
  const std::vector<double> given = float32_list(args, "variance");
  if (!args["prior_box_var"].isNone()) {
    PADDLE_COMPAT_CHECK(args.name(), given.empty(), "variance cannot go with prior_box_var");
    check_shape_is(args.name(), args.arg("prior_box_var"), priors.sym_sizes(), "prior_box's");
    check_same_device(args.name(), args.arg("prior_box_var"), args.arg("prior_box"));
    return args.tensor("prior_box_var").to(priors.scalar_type());
  }
  PADDLE_COMPAT_CHECK(args.name(), given.empty() || given.size() == 4,
                      "variance must have 4 numbers, but it has ", given.size());
  return vector_like(priors, given.empty() ? std::vector<double>(4, 1) : given).unsqueeze(0);
}

// Encoding gives a code for each pair of a target and a prior. Decoding takes such a table of
// codes, whose priors lie along its second axis, or with `axis` 1 along its first.
TensorVector box_coder(const Arguments& args) {
  const bool decodes = choice(args, "code_type", {"encode_center_size", "decode_center_size"}) ==
                       "decode_center_size";
  check_boxes(args, "prior_box", 2);
  check_boxes(args, "target_box", decodes ? 3 : 2);
  check_same_device(args.name(), args.arg("prior_box"), args.arg("target_box"));
  const FullPrecision precision(args.name(), args.arg("target_box"));
  const at::Tensor priors = precision.input(args.tensor("prior_box"));
  const at::Tensor variances = variances_of(args, priors);
  const at::Tensor given = precision.input(args.tensor("target_box"));
  const int pixel = pixel_of(args);
  if (decodes) {
    const int64_t axis = int32_attribute(args, "axis", 0, 1);
    PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), given.sym_size(1 - axis).sym_eq(priors.sym_size(0)),
                                 "target_box must have ", priors.sym_size(0), " codes along axis ",
                                 1 - axis, ", but its shape is ", given.sym_sizes());
    const at::Tensor codes = given * variances.unsqueeze(axis);
    return {precision.result(
        decode_boxes(priors.unsqueeze(axis), first_pair(codes), second_pair(codes), pixel))};
  }
  const at::Tensor targets = given.unsqueeze(1);
  const at::Tensor size = sides(priors, pixel);
  // Only a prior's centre counts the extra pixel, as in Paddle.
  const at::Tensor shift =
      (first_pair(targets) + second_pair(targets)).div(2) - (first_pair(priors) + size.div(2));
  const at::Tensor growth = (sides(targets, pixel) / size).abs().log();
  return {precision.result(at::cat({shift / size, growth}, -1) / variances)};
}

// A row of im_info is a resized image's height and width, and its scale. Boxes are clipped to the
// image as it was before.
TensorVector box_clip(const Arguments& args) {
  check_rank(args, "boxes", 2, 3);
  check_boxes(args, "boxes", args.tensor("boxes").dim());
  const FullPrecision precision(args.name(), args.arg("boxes"));
  const at::Tensor boxes = precision.input(args.tensor("boxes"));
  const at::Tensor image = image_of_rows(args.name(), args.arg("boxes_num"), boxes);
  check_shape_is(args.name(), args.arg("im_info"), {args.tensor("boxes_num").sym_size(0), 3},
                 "the batch's");
  const at::Tensor info = sent_to(args.tensor("im_info"), boxes.device(), boxes.scalar_type());
  const at::Tensor size = (first_pair(info).flip(1) / info.narrow(1, 2, 1)).add(0.5).floor();
  const at::Tensor last = size.sub(1).index_select(0, image);
  return {precision.result(clip_boxes(boxes, boxes.dim() == 3 ? last.unsqueeze(1) : last))};
}

// The intersection over the union, for each pair of a box of x and a box of y.
TensorVector iou_similarity(const Arguments& args) {
  check_boxes(args, "x", 2);
  check_boxes(args, "y", 2);
  check_same_device(args.name(), args.arg("y"), args.arg("x"));
  const FullPrecision precision(args.name(), args.arg("x"));
  const at::Tensor x = precision.input(args.tensor("x")).unsqueeze(1);
  const at::Tensor y = precision.input(args.tensor("y"));
  const int pixel = pixel_of(args);
  const auto area = [](const at::Tensor& size) { return size.select(-1, 0) * size.select(-1, 1); };
  const at::Tensor low = first_pair(x).maximum(first_pair(y));
  const at::Tensor high = second_pair(x).minimum(second_pair(y));
  const at::Tensor shared = area((high - low).add(pixel).clamp_min(0));
  const at::Tensor either = area(sides(x, pixel)) + area(sides(y, pixel)) - shared;
  return {precision.result(shared / either.add(1e-10))};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "yolo_box(Tensor x, Tensor img_size, int[] anchors, int class_num, "
                   "float conf_thresh, int downsample_ratio, bool clip_bbox=True, "
                   "float scale_x_y=1.0, bool iou_aware=False, float iou_aware_factor=0.5, *, "
                   R"(str version="2.6") -> (Tensor, Tensor))",
                   yolo_box);
  define_composite(m,
                   "box_coder(Tensor prior_box, Tensor? prior_box_var, Tensor target_box, "
                   R"(str code_type="encode_center_size", bool box_normalized=True, int axis=0, )"
                   "float[]? variance=None) -> Tensor",
                   box_coder);
  define_composite(m, "box_clip(Tensor boxes, Tensor im_info, Tensor boxes_num) -> Tensor",
                   box_clip);
  define_composite(m, "iou_similarity(Tensor x, Tensor y, bool box_normalized=True) -> Tensor",
                   iou_similarity);
}

}  // namespace paddle_compat
