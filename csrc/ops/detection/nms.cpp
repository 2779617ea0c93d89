// Non-maximum suppression by class: the greedy kind, and Matrix NMS, which only lowers scores. An
// opaque operator chooses, and a composite gathers what it has chosen.

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/zeros.h>

#include "composite/host.h"
#include "ops/detection/boxes.h"
#include "ops/detection/device_suppression.h"
#include "ops/detection/launch.h"

namespace paddle_compat {
namespace {

constexpr Release kNmsHasGpuKernelSince{2, 5};

// The two forms of NMS's arguments. With scores of [image, class, box], the classes share boxes of
// [image, box, 4]. With scores of [region, class], the boxes are [region, class, 4], and rois_num
// says how many regions each image has.
struct Detections {
  explicit Detections(const Arguments& args)
      : scores(args.tensor("scores")),
        by_region(scores.dim() == 2),
        dtype(compute_dtype(
            c10::promoteTypes(args.tensor("bboxes").scalar_type(), scores.scalar_type()))) {
    check_rank(args, "scores", args.has("rois_num") ? 2 : 3, 3);
    check_dtype(args.name(), args.arg("bboxes"), Dtypes::kFloats);
    check_dtype(args.name(), args.arg("scores"), Dtypes::kFloats);
    check_same_device(args.name(), args.arg("bboxes"), args.arg("scores"));
    check_shape_is(args.name(), args.arg("bboxes"), {scores.sym_size(0), scores.sym_size(-1), 4},
                   "the scores' matching");
    if (by_region) {
      PADDLE_COMPAT_CHECK(args.name(), !args["rois_num"].isNone(),
                          "scores with 2 axes need rois_num, the number of rows of each image");
      check_rank(args, "rois_num", 1, 1);
      check_integers(args, "rois_num");
    }
    images = (by_region ? args.tensor("rois_num") : scores).sym_size(0);
  }

  at::Tensor scores;
  bool by_region;
  c10::ScalarType dtype;  // never a half type, which could not hold the labels
  c10::SymInt images;
};

// The first box or region of each image, and then the end of the last.
std::vector<int64_t> image_starts(const Arguments& args, const Detections& given) {
  std::vector<int64_t> starts{0};
  if (!given.by_region) {
    for (int64_t image = 0; image < given.scores.size(0); ++image) {
      starts.push_back(starts.back() + given.scores.size(2));
    }
    return starts;
  }
  for (const int64_t count : integers_on_host(args.tensor("rois_num"))) {
    PADDLE_COMPAT_CHECK(args.name(), 0 <= count && count <= given.scores.size(0) - starts.back(),
                        "rois_num must share out at most ", given.scores.size(0),
                        " rows, but it asks for ", count, " after ", starts.back());
    starts.push_back(starts.back() + count);
  }
  return starts;
}

// Paddle's GPU kernel takes only the common settings, and leaves the rest to its CPU kernel.
bool has_gpu_kernel(const Arguments& args, const Detections& given) {
  constexpr int64_t kMostCandidates = 4096;
  const int64_t nms_top_k = args["nms_top_k"].toInt();
  return args.release() >= kNmsHasGpuKernelSince && given.scores.is_cuda() &&
         given.dtype == at::kFloat && args["rois_num"].isNone() && 0 <= nms_top_k &&
         nms_top_k <= kMostCandidates && args["keep_top_k"].toInt() >= 0 &&
         float32_attribute(args, "nms_eta") == 1;
}

template <class T>
T number(const Arguments& args, const char* name) {
  return static_cast<T>(float32_attribute(args, name));
}

template <class T>
Ranking<T> ranking(const Arguments& args, const at::Tensor& boxes) {
  return {.boxes = boxes.const_data_ptr<T>(),
          .pixel = static_cast<T>(args["normalized"].toBool() ? 0 : 1),
          .nms_top_k = args["nms_top_k"].toInt(),
          .keep_top_k = args["keep_top_k"].toInt()};
}

// A negative limit is none.
int64_t at_most(int64_t limit, int64_t count) {
  return limit < 0 ? count : std::min(limit, count);
}

// Each method's `on_gpu` is step 3 of Note [NMS on a GPU]. It returns each entry's decay, if any.
struct Greedy {
  static constexpr bool kRanksInFloat32 = true;

  template <class T>
  static GreedySuppression<T> rule(const Arguments& args, const Detections& given,
                                   const at::Tensor& boxes) {
    return {ranking<T>(args, boxes), number<T>(args, "nms_threshold"), number<T>(args, "nms_eta"),
            has_gpu_kernel(args, given), given.by_region};
  }

  static bool lists_by_class(const auto& rule) { return !rule.as_on_gpu; }

  // Only a class's keep_top_k best can be among its image's.
  template <class T>
  static at::Tensor on_gpu(const GreedySuppression<T>& rule, const RankedLists<T>& lists,
                           const at::Tensor& last_keys) {
    const at::Tensor kept = last_keys.new_empty({last_keys.numel(), 4});
    const GreedySettings<T> settings{rule.nms_threshold, rule.nms_eta,
                                     at_most(rule.keep_top_k, lists.longest),
                                     kept.mutable_data_ptr<T>()};
    suppress_on_cuda(GreedyByClass<T>{lists, settings, rule, last_keys.mutable_data_ptr<T>()},
                     lists.entries.images * lists.entries.classes, kept.device());
    return {};
  }
};

struct Matrix {
  static constexpr bool kRanksInFloat32 = false;

  template <class T>
  static MatrixSuppression<T> rule(const Arguments& args, const Detections& /*given*/,
                                   const at::Tensor& boxes) {
    return {ranking<T>(args, boxes), number<T>(args, "post_threshold"),
            args["use_gaussian"].toBool(), number<T>(args, "gaussian_sigma")};
  }

  static bool lists_by_class(const auto& /*rule*/) { return false; }

  template <class T>
  static at::Tensor on_gpu(const MatrixSuppression<T>& rule, const RankedLists<T>& ranked,
                           const at::Tensor& last_keys) {
    const at::Tensor overlaps = at::empty_like(last_keys);
    const at::Tensor factors = at::empty_like(last_keys);
    const MatrixLists<T> lists{ranked, rule, overlaps.mutable_data_ptr<T>()};
    const int64_t count = ranked.entries.images * ranked.entries.classes * ranked.longest;
    for_each_on_cuda(LargestOverlaps<T>{lists}, count, factors.device());
    for_each_on_cuda(
        DecayScores<T>{lists, last_keys.mutable_data_ptr<T>(), factors.mutable_data_ptr<T>()},
        count, factors.device());
    return factors;
  }
};

// The image of each region, and each image's first region. Both are undefined for shared boxes.
std::pair<at::Tensor, at::Tensor> regions_on_gpu(const Arguments& args, const Detections& given) {
  if (!given.by_region) {
    return {};
  }
  const at::Tensor& counts = args.tensor("rois_num");
  if (counts.is_cpu()) {
    image_starts(args, given);  // for its checks
  } else {
    assert_counts_fit(args.name(), args.arg("rois_num"), given.scores.size(0), /*exactly=*/false);
  }
  const at::Tensor images = image_or_end(counts, given.scores);
  return {images, at::searchsorted(images, at::arange(counts.size(0) + 1, images.options()))};
}

// Sorts each line of keys, best first, and gives their places too. With regions it sorts by image
// before that. A line then has an element for each region, or for each class and region.
std::pair<at::Tensor, at::Tensor> sorted(const at::Tensor& keys, const at::Tensor& image_of_row) {
  const auto [best, order] = keys.sort(/*stable=*/true, 1, /*descending=*/true);
  if (!image_of_row.defined()) {
    return {best.contiguous(), order.contiguous()};
  }
  const at::Tensor images = image_of_row.take(order.remainder(image_of_row.size(0)));
  const at::Tensor by_image = std::get<1>(images.sort(/*stable=*/true, 1, /*descending=*/false));
  return {best.gather(1, by_image).contiguous(), order.gather(1, by_image).contiguous()};
}

template <class T>
const T* data_or_null(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<T>() : nullptr;
}

// See Note [NMS on a GPU].
template <class Method, class T>
// NOLINTNEXTLINE(readability-non-const-parameter): a kernel writes the table
void select_on_gpu(const Arguments& args, const Detections& given, int64_t* table, T* decays) {
  const at::Tensor boxes = args.tensor("bboxes").to(given.dtype).contiguous();
  const at::Tensor scores = given.scores.to(given.dtype).contiguous();
  const c10::Device device = scores.device();
  const auto rule = Method::template rule<T>(args, given, boxes);
  const auto [image_of_row, first_rows] = regions_on_gpu(args, given);
  const Entries entries{given.images.expect_int(), scores.size(1),
                        scores.size(given.by_region ? 0 : 2), data_or_null<int64_t>(image_of_row),
                        data_or_null<int64_t>(first_rows)};

  const at::Tensor keys = scores.new_empty({scores.numel() / entries.rows, entries.rows});
  const at::Tensor last_keys = at::empty_like(keys).view({-1, entries.plane_size()});
  for_each_on_cuda(
      FindCandidates<T>{entries, scores.const_data_ptr<T>(), number<T>(args, "score_threshold"),
                        args["background_label"].toInt(), Method::kRanksInFloat32,
                        keys.mutable_data_ptr<T>(), last_keys.mutable_data_ptr<T>()},
      keys.numel(), device);
  const std::pair<at::Tensor, at::Tensor> ranked = sorted(keys, image_of_row);
  const RankedLists<T> lists{entries, ranked.first.const_data_ptr<T>(),
                             ranked.second.const_data_ptr<int64_t>(),
                             at_most(rule.nms_top_k, entries.rows)};
  const at::Tensor factors = Method::on_gpu(rule, lists, last_keys);

  const at::Tensor order = sorted(last_keys, image_of_row).second;
  const int64_t keep = at_most(rule.keep_top_k, entries.plane_size());
  const Finalists finalists{entries, order.const_data_ptr<int64_t>(),
                            given.by_region ? entries.plane_size() : keep};
  const at::Tensor places = order.new_empty({order.size(0) * finalists.width});
  for_each_on_cuda(
      PlaceSurvivors<T>{finalists, last_keys.const_data_ptr<T>(), keep,
                        Method::lists_by_class(rule), places.mutable_data_ptr<int64_t>()},
      places.numel(), device);
  const auto [in_order, finalist] = places.sort(/*stable=*/true, 0, /*descending=*/false);
  for_each_on_cuda(
      FillTable<T>{finalists, data_or_null<int64_t>(in_order), data_or_null<int64_t>(finalist),
                   data_or_null<T>(factors), table, decays},
      std::min(places.numel(), entries.images * keep), device);
}

template <class Method, class T>
void select_on_host(const Arguments& args, const Detections& given, int64_t* table, T* decays) {
  const at::Tensor boxes = args.tensor("bboxes").to(given.dtype).contiguous();
  const at::Tensor scores = given.scores.to(given.dtype).contiguous();
  const T* score_at = scores.const_data_ptr<T>();
  const auto nms = Method::template rule<T>(args, given, boxes);
  const T score_threshold = number<T>(args, "score_threshold");
  const int64_t background = args["background_label"].toInt();
  const int64_t classes = scores.size(1);
  const std::vector<int64_t> starts = image_starts(args, given);
  const int64_t step = given.by_region ? classes : 1;

  for (int64_t image = 0; image + 1 < std::ssize(starts); ++image) {
    const int64_t start = starts[image];
    const int64_t count = starts[image + 1] - start;
    Candidates kept;
    for (int64_t label = 0; label < classes; ++label) {
      const int64_t first = (start * classes) + (given.by_region ? label : label * count);
      const int64_t first_box = given.by_region ? first : start;
      Candidates candidates;
      for (int64_t i = 0; i < (label == background ? 0 : count); ++i) {
        if (const int64_t at = first + (i * step); score_at[at] > score_threshold) {
          candidates.push_back({score_at[at], label, first_box + (i * step), at});
        }
      }
      nms.add_class(candidates, kept);
    }
    nms.finish_image(kept);
    for (const Candidate& each : kept) {
      table = std::ranges::copy(std::array{image, each.label, each.box, each.position}, table).out;
      *decays++ = static_cast<T>(each.decay);
    }
  }
}

// A table with a row for each survivor: its image, its label, its box and its score's position.
// Rows of -1 fill it to a size that the shapes decide, so the compilers need no rule beyond this
// kernel. The second result has the factor of each row's score.
template <class Method>
TensorVector survivors(const Arguments& args) {
  const Detections given(args);
  c10::SymInt most = given.scores.sym_numel();
  if (const int64_t keep_top_k = int32_attribute(args, "keep_top_k"); keep_top_k >= 0) {
    most = most.min(given.images * keep_top_k);
  }
  if (given.scores.is_meta()) {
    return {given.scores.new_empty_symint({most, 4}, at::kLong),
            given.scores.new_empty_symint({most}, given.dtype)};
  }
  const at::Tensor table = given.scores.new_full({most.expect_int(), 4}, -1, at::kLong);
  const at::Tensor decays = given.scores.new_zeros({most.expect_int()}, given.dtype);
  if (table.numel() == 0 || given.images == 0) {
    return {table, decays};
  }
  visit_compute_type(given.dtype, [&]<class T>(T) {
    auto* rows = table.mutable_data_ptr<int64_t>();
    if (table.is_cpu()) {
      select_on_host<Method>(args, given, rows, decays.mutable_data_ptr<T>());
    } else if constexpr (kWithCuda) {
      select_on_gpu<Method>(args, given, rows, decays.mutable_data_ptr<T>());
    }
  });
  return {table, decays};
}

TensorVector nms_survivors(const Arguments& args) {
  return {survivors<Greedy>(args)[0]};
}

at::Tensor filled_rows(const at::Tensor& table) {
  return table.select(1, 0).ge(0).nonzero().squeeze(1);
}

// Gives rows of a label, a score and four corners; each row's box; and each image's count of rows.
TensorVector gather_rows(const Arguments& args, const Detections& given, const at::Tensor& rows,
                         const at::Tensor& decays = {}) {
  const at::Tensor index = rows.select(1, 2).to(at::kInt);
  at::Tensor scores = given.scores.flatten().index_select(0, rows.select(1, 3)).to(given.dtype);
  if (decays.defined()) {
    scores = scores * decays;
  }
  const at::Tensor boxes = args.tensor("bboxes").flatten(0, 1).index_select(0, rows.select(1, 2));
  const at::Tensor counts = at::zeros_symint({given.images}, index.options())
                                .index_add(0, rows.select(1, 0), at::ones_like(index));
  const at::Tensor labels = rows.narrow(1, 1, 1).to(given.dtype);
  return {at::cat({labels, scores.unsqueeze(1), boxes.to(given.dtype)}, 1), index.unsqueeze(1),
          counts};
}

TensorVector multiclass_nms3(const Arguments& args) {
  const Detections given(args);
  Stack settings = args.values().slice(0, 10).vec();  // those before return_index
  settings.push_back(args["version"]);
  const at::Tensor table = call("nms_survivors", std::move(settings))[0];
  const at::Tensor rows = table.index_select(0, filled_rows(table));
  TensorVector results = gather_rows(args, given, rows);
  if (!args["return_index"].toBool() && rows.sym_size(0) == 0) {  // Paddle's mark for none at all
    results[0] = at::full({1, 1}, -1, results[0].options());
    results[2] = at::full({1}, 1, results[2].options());
  }
  return results;
}

// To autograd a score's decay is a constant, like the choice of the survivors.
TensorVector matrix_nms(const Arguments& args) {
  const Detections given(args);
  const TensorVector found = call("matrix_nms_survivors", args.values().vec());
  const at::Tensor filled = filled_rows(found[0]);
  return gather_rows(args, given, found[0].index_select(0, filled),
                     found[1].detach().index_select(0, filled));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m, {.forward = {"nms_survivors(Tensor bboxes, Tensor scores, Tensor? rois_num, "
                         "float score_threshold, int nms_top_k, int keep_top_k, "
                         "float nms_threshold=0.3, bool normalized=True, float nms_eta=1., "
                         R"(int background_label=0, *, str version="2.6") -> Tensor)",
                         nms_survivors, nullptr},
             .gradient = {},
             .jvp = nullptr});
  define_composite(m,
                   "multiclass_nms3(Tensor bboxes, Tensor scores, Tensor? rois_num, "
                   "float score_threshold, int nms_top_k, int keep_top_k, "
                   "float nms_threshold=0.3, bool normalized=True, float nms_eta=1., "
                   "int background_label=0, bool return_index=True, *, "
                   R"(str version="2.6") -> (Tensor, Tensor, Tensor))",
                   multiclass_nms3);
  const std::string matrix_settings =
      "float score_threshold, int nms_top_k, int keep_top_k, float post_threshold=0., "
      "bool use_gaussian=False, float gaussian_sigma=2., int background_label=0, "
      "bool normalized=True)";
  define(m, {.forward = {"matrix_nms_survivors(Tensor bboxes, Tensor scores, " + matrix_settings +
                             " -> (Tensor, Tensor)",
                         survivors<Matrix>, nullptr},
             .gradient = {},
             .jvp = nullptr});
  define_composite(m,
                   "matrix_nms(Tensor bboxes, Tensor scores, " + matrix_settings +
                       " -> (Tensor, Tensor, Tensor)",
                   matrix_nms);
}

}  // namespace paddle_compat
