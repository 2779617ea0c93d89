// An R-CNN's proposals: choosing them, and sharing them out among the levels of a feature pyramid.
// As in Paddle, no gradient passes through any of this.

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/where.h>

#include <cmath>

#include "composite/host.h"
#include "composite/precision.h"
#include "ops/detection/boxes.h"
#include "ops/detection/device_suppression.h"
#include "ops/detection/launch.h"

namespace paddle_compat {
namespace {

constexpr int64_t kMostLevels = 64;
// From it on, an image with no proposal gets one box of zeros.
constexpr Release kNoEmptyImagesSince{2, 0};

int pixel_of(const Arguments& args) {
  return args["pixel_offset"].toBool() ? 1 : 0;
}

// The boxes that have stayed so far, coordinate by coordinate, which lets the compiler vectorize.
template <class T>
class KeptBoxes {
 public:
  int64_t size() const { return std::ssize(left_); }

  void add(Corners<T> box) {
    left_.push_back(box.left);
    top_.push_back(box.top);
    right_.push_back(box.right);
    bottom_.push_back(box.bottom);
  }

  bool suppress(Corners<T> box, OverlapRule<T> rule, T threshold) const {
    constexpr int64_t kAtOnce = 64;
    int found = 0;
    for (int64_t first = 0; first < size() && found == 0; first += kAtOnce) {
      const int64_t end = std::min(first + kAtOnce, size());
      for (int64_t i = first; i < end; ++i) {
        found += rule.overlap({left_[i], top_[i], right_[i], bottom_[i]}, box) > threshold ? 1 : 0;
      }
    }
    return found > 0;
  }

 private:
  std::vector<T> left_;
  std::vector<T> top_;
  std::vector<T> right_;
  std::vector<T> bottom_;
};

template <class T>
void suppress_on_host(const GreedyAmongValid<T>& job, int64_t image) {
  const BoxList list = job.list(image);
  KeptBoxes<T> kept;
  T threshold = job.settings.threshold;
  for (int64_t at = list.first; at < list.first + list.count && kept.size() < job.settings.limit;
       ++at) {
    if (job.is_candidate(at) && !kept.suppress(job.box(list, at), job.rule, threshold)) {
      job.keep(list, at);
      kept.add(job.box(list, at));
      threshold = next_threshold(threshold, job.settings.eta);
    }
  }
}

// Greedy NMS among each image's valid boxes, which are best first. It says which stay.
TensorVector greedy_survivors(const Arguments& args) {
  check_boxes(args, "boxes", 3);
  const at::Tensor& given = args.tensor("boxes");
  check_dtype_is(args.name(), args.arg("valid"), at::kBool, "a mask's");
  check_shape_is(args.name(), args.arg("valid"), given.sym_sizes().slice(0, 2), "the boxes'");
  if (given.is_meta() || given.numel() == 0) {
    return {given.new_empty_symint(given.sym_sizes().slice(0, 2), at::kBool)};
  }
  const at::Tensor boxes = given.to(compute_dtype(given.scalar_type())).contiguous();
  const int64_t count = boxes.size(1);
  const at::Tensor valid = sent_to(args.tensor("valid"), boxes.device(), at::kBool).contiguous();
  const at::Tensor stays = valid.new_zeros(valid.sizes());
  const at::Tensor kept = boxes.new_empty({boxes.is_cuda() ? boxes.numel() : 0});
  const int64_t limit = args["limit"].toInt() > 0 ? args["limit"].toInt() : count;
  visit_compute_type(boxes.scalar_type(), [&]<class T>(T) {
    const auto eta = static_cast<T>(float32_attribute(args, "eta"));
    const bool as_on_gpu = boxes.is_cuda() && eta >= 1;  // Paddle's GPU kernel takes no other eta
    const auto pixel = static_cast<T>(pixel_of(args));
    // Nothing is above a threshold of NaN, and fmin makes it one that nothing is above either.
    const double threshold = std::fmin(float32_attribute(args, "threshold"), INFINITY);
    const GreedyAmongValid<T> job{
        .settings = {static_cast<T>(threshold), eta, limit, kept.mutable_data_ptr<T>()},
        .rule = {.pixel = pixel, .widest_gap = as_on_gpu ? pixel : 0},
        .boxes = boxes.const_data_ptr<T>(),
        .valid = valid.const_data_ptr<bool>(),
        .count = count,
        .stays = stays.mutable_data_ptr<bool>()};
    if (boxes.is_cpu()) {
      for (int64_t image = 0; image < boxes.size(0); ++image) {
        suppress_on_host(job, image);
      }
    } else if constexpr (kWithCuda) {
      suppress_on_cuda(job, boxes.size(0), boxes.device());
    }
  });
  return {stays};
}

at::Tensor where_true(const at::Tensor& mask) {
  return mask.flatten().nonzero().squeeze(1);
}

// The indices of the boxes that stay, of boxes that are best first.
TensorVector nms(const Arguments& args) {
  check_boxes(args, "boxes", 2);
  const at::Tensor& boxes = args.tensor("boxes");
  const at::Tensor all = boxes.new_ones_symint({1, boxes.sym_size(0)}, at::kBool);
  return {where_true(
      call("greedy_survivors", {boxes.unsqueeze(0), all, args["threshold"], 1.0, false, -1})[0])};
}

// The places of the `most` highest scores along the last axis, best first. A negative limit is
// none.
at::Tensor best_first(const at::Tensor& scores, int64_t most) {
  const at::Tensor order = std::get<1>(scores.sort(/*stable=*/true, -1, /*descending=*/true));
  return most < 0 ? order : order.narrow_symint(-1, 0, order.sym_size(-1).min(most));
}

void check_proposal_inputs(const Arguments& args) {
  check_rank(args, "scores", 4, 4);
  const at::Tensor& scores = args.tensor("scores");
  const c10::SymIntArrayRef shape = scores.sym_sizes();
  check_shape_is(args.name(), args.arg("bbox_deltas"), {shape[0], shape[1] * 4, shape[2], shape[3]},
                 "the scores' matching");
  for (const char* name : {"bbox_deltas", "anchors", "variances"}) {
    check_dtype(args.name(), args.arg(name), Dtypes::kFloats);
    check_same_device(args.name(), args.arg(name), args.arg("scores"));
  }
  const c10::SymInt count = shape[1] * shape[2] * shape[3];
  for (const char* name : {"anchors", "variances"}) {
    PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), args.tensor(name).sym_numel().sym_eq(count * 4), name,
                                 " must have 4 numbers for each of an image's ", count,
                                 " scores, but its shape is ", args.tensor(name).sym_sizes());
  }
  check_shape_is(args.name(), args.arg("im_shape"), {shape[0], 2}, "the batch's");
  if (!args["im_scale"].isNone()) {
    check_shape_is(args.name(), args.arg("im_scale"), {shape[0]}, "the batch's");
  }
}

// Whether each box is large enough. With im_scale, that goes by the image before it was resized.
at::Tensor is_valid_proposal(const Arguments& args, const at::Tensor& boxes,
                             const at::Tensor& image) {
  const double least = std::max(float32_attribute(args, "min_size"), 1.0);
  if (pixel_of(args) == 0) {
    return sides(boxes, 0).ge(least).all(-1);
  }
  at::Tensor size = sides(boxes, 1);
  const at::Tensor has_centre_inside = (first_pair(boxes) + size.div(2)).le(image);
  if (!args["im_scale"].isNone()) {
    const at::Tensor scale = sent_to(args.tensor("im_scale"), boxes.device(), boxes.scalar_type());
    size = (sides(boxes, 0) / along_axis(scale, 0, 3)).add(1);
  }
  return size.ge(least).logical_and(has_centre_inside).all(-1);
}

// Gives the boxes, their scores and each image's count.
TensorVector generate_proposals(const Arguments& args) {
  check_proposal_inputs(args);
  const FullPrecision precision(args.name(), args.arg("scores"));
  const auto input = [&](const char* name) { return precision.input(args.tensor(name).detach()); };
  const at::Tensor all_scores = input("scores").movedim(1, -1).flatten(1);
  const int64_t pre_nms_top_n = args["pre_nms_top_n"].toInt();
  const at::Tensor order = best_first(all_scores, pre_nms_top_n > 0 ? pre_nms_top_n : -1);
  const auto chosen = [&](const at::Tensor& numbers, const c10::SymInt& images) {
    const at::Tensor rows = numbers.reshape_symint({images, all_scores.sym_size(1), 4});
    return rows.expand_symint({order.sym_size(0), -1, -1})
        .gather(1, order.unsqueeze(2).expand({-1, -1, 4}));
  };
  const at::Tensor codes = chosen(input("variances"), 1) *
                           chosen(input("bbox_deltas").movedim(1, -1), order.sym_size(0));

  const int pixel = pixel_of(args);
  const double most_growth = std::log(1000.0 / 16);
  const at::Tensor sizes = input("im_shape");
  const at::Tensor image = sent_to(sizes, codes.device(), sizes.scalar_type()).flip(1).unsqueeze(1);
  const at::Tensor boxes =
      clip_boxes(decode_boxes(chosen(input("anchors"), 1), first_pair(codes),
                              second_pair(codes).clamp_max(most_growth), pixel),
                 image.sub(pixel));
  at::Tensor stays = is_valid_proposal(args, boxes, image);
  if (args["nms_thresh"].toDouble() > 0) {  // without NMS, Paddle has no post_nms_top_n either
    stays = call("greedy_survivors", {boxes, stays, args["nms_thresh"], args["eta"],
                                      args["pixel_offset"], args["post_nms_top_n"]})[0];
  }

  const int64_t spare_rows = args.release() >= kNoEmptyImagesSince ? 1 : 0;
  if (spare_rows > 0) {
    stays = at::cat({stays, stays.any(1, /*keepdim=*/true).logical_not()}, 1);
  }
  const auto kept = [&, places = where_true(stays)](const at::Tensor& rows) {
    const at::Tensor with_zeros = at::constant_pad_nd(rows, {0, 0, 0, spare_rows});
    return precision.result(with_zeros.flatten(0, 1).index_select(0, places));
  };
  return {kept(boxes), kept(all_scores.gather(1, order).unsqueeze(2)), stays.sum(1).to(at::kInt)};
}

// A mask of [count, rows], which says for each number below `count` which rows have it.
at::Tensor membership(const at::Tensor& numbers, const c10::SymInt& count) {
  return at::arange(count, numbers.options()).unsqueeze(1).eq(numbers);
}

// Each box's level, counted from min_level. A box of refer_scale has refer_level, and each doubling
// of its sides adds one.
at::Tensor level_of(const Arguments& args, const at::Tensor& boxes, int64_t levels) {
  const at::Tensor size = sides(boxes, pixel_of(args));
  const at::Tensor area =
      at::where(sides(boxes, 0).ge(0).all(1), size.select(1, 0) * size.select(1, 1), 0);
  // A tensor, because CUDA divides by a number through its inverse, which can round down.
  const at::Tensor scale = size_like(int32_attribute(args, "refer_scale", 1), boxes);
  const double nudge = boxes.is_cuda() ? 1e-8 : 1e-6;  // as in each of Paddle's kernels
  const at::Tensor level =
      (area.sqrt() / scale).add(nudge).log2().add(int32_attribute(args, "refer_level")).floor();
  const at::Tensor counted = level.sub(args["min_level"].toInt());
  return at::where(counted.gt(0), counted, 0).clamp_max(levels - 1).to(at::kLong);
}

// Gives each level's boxes, then each level's count for each image, and last the place of each box
// once the levels are joined.
TensorVector distribute_fpn_proposals(const Arguments& args) {
  check_boxes(args, "rois", 2);
  const int64_t lowest = int32_attribute(args, "min_level");
  const int64_t levels =
      int32_attribute(args, "max_level", lowest, lowest + kMostLevels - 1) - lowest + 1;
  const FullPrecision precision(args.name(), args.arg("rois"));
  const at::Tensor boxes = args.tensor("rois").detach();
  const at::Tensor image = image_of_rows(args.name(), args.arg("rois_num"), boxes);
  const at::Tensor in_image = membership(image, args.tensor("rois_num").sym_size(0));
  const at::Tensor in_level = membership(level_of(args, precision.input(boxes), levels), levels);

  TensorVector results;
  for (int64_t level = 0; level < levels; ++level) {
    results.push_back(boxes.index_select(0, where_true(in_level[level])));
  }
  for (int64_t level = 0; level < levels; ++level) {
    results.push_back(in_image.logical_and(in_level[level]).sum(1).to(at::kInt));
  }
  const at::Tensor ones = in_level.to(at::kLong);
  const at::Tensor places = (ones.flatten().cumsum(0).view_as(ones) * ones).sum(0).sub(1);
  results.push_back(places.to(at::kInt).unsqueeze(1));
  return results;
}

// The best post_nms_top_n boxes of all levels and images together, by image and then best first,
// and each image's count.
TensorVector collect_fpn_proposals(const Arguments& args) {
  const std::vector<at::Tensor> boxes = args["rois"].toTensorVector();
  std::vector<at::Tensor> scores = args["scores"].toTensorVector();
  const std::vector<at::Tensor> counts = args["rois_num"].toTensorVector();
  PADDLE_COMPAT_CHECK(
      args.name(), !boxes.empty() && scores.size() == boxes.size() && counts.size() == boxes.size(),
      "rois, scores and rois_num must each have a tensor for every level, but they have ",
      boxes.size(), ", ", scores.size(), " and ", counts.size());
  std::vector<at::Tensor> images;
  for (size_t level = 0; level < boxes.size(); ++level) {
    const c10::SymInt rows = scores[level].sym_numel();
    check_shape_is(args.name(), {"each of rois", boxes[level]}, {rows, 4}, "its scores' matching");
    const Arg count{"each of rois_num", counts[level]};
    check_shape_is(args.name(), count, counts[0].sym_sizes(), "the first one's");
    images.push_back(image_of_rows(args.name(), count, boxes[level]));
    scores[level] = scores[level].detach().reshape_symint({rows});
  }
  const at::Tensor best = best_first(at::cat(scores), int32_attribute(args, "post_nms_top_n", 0));
  const auto [image, by_image] =
      at::cat(images).index_select(0, best).sort(/*stable=*/true, 0, false);
  return {at::cat(boxes).detach().index_select(0, best.index_select(0, by_image)),
          membership(image, counts[0].sym_size(0)).sum(1).to(at::kInt)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m, {.forward = {"greedy_survivors(Tensor boxes, Tensor valid, float threshold, "
                         "float eta=1., bool pixel_offset=False, int limit=-1) -> Tensor",
                         greedy_survivors, nullptr},
             .gradient = {},
             .jvp = nullptr});
  define_composite(m, "nms(Tensor boxes, float threshold) -> Tensor", nms);
  define_composite(m,
                   "generate_proposals(Tensor scores, Tensor bbox_deltas, Tensor im_shape, "
                   "Tensor anchors, Tensor variances, int pre_nms_top_n, int post_nms_top_n, "
                   "float nms_thresh, float min_size, float eta=1., bool pixel_offset=True, "
                   R"(Tensor? im_scale=None, *, str version="2.6") -> (Tensor, Tensor, Tensor))",
                   generate_proposals);
  define_composite(m,
                   "distribute_fpn_proposals(Tensor rois, Tensor rois_num, int min_level, "
                   "int max_level, int refer_level, int refer_scale, bool pixel_offset=True) "
                   "-> Tensor[]",
                   distribute_fpn_proposals);
  define_composite(m,
                   "collect_fpn_proposals(Tensor[] rois, Tensor[] scores, Tensor[] rois_num, "
                   "int post_nms_top_n) -> (Tensor, Tensor)",
                   collect_fpn_proposals);
}

}  // namespace paddle_compat
