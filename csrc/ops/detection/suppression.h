// Non-maximum suppression by class, with Paddle's order, ties and rounding. A GPU's kernels share
// the formulas; the rest runs on the host.

#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "ops/detection/overlaps.h"

namespace paddle_compat {

// One box, as an instance of one class.
struct Candidate {
  double score;
  int64_t label;
  int64_t box;       // among the boxes of all images
  int64_t position;  // among the scores of all images
  double decay = 1;  // the factor by which Matrix NMS has lowered the score
};

using Candidates = std::vector<Candidate>;

// What both kinds of suppression share.
template <class T>
struct Ranking {
  using Box = std::array<T, 4>;

  const T* boxes;  // x1, y1, x2 and y2 of each
  T pixel;         // what a side gains because both of its ends count: 1, or 0 if normalized
  int64_t nms_top_k;
  int64_t keep_top_k;

  // Leaves a class's nms_top_k best, best first. Of equal scores the earlier one wins.
  void rank_class(Candidates& candidates) const {
    keep_first(candidates, nms_top_k,
               [](const Candidate& each) { return std::pair(-each.score, each.box); });
  }

  // Leaves the `most` lowest keys, in order. A negative limit is none.
  template <class Key>
  static void keep_first(Candidates& candidates, int64_t most, const Key& key) {
    const int64_t count =
        most < 0 ? std::ssize(candidates) : std::min<int64_t>(most, std::ssize(candidates));
    std::ranges::partial_sort(candidates, candidates.begin() + count, {}, key);
    candidates.resize(count);
  }

  PADDLE_COMPAT_INLINE Box corners(int64_t index) const {
    const T* box = boxes + (4 * index);
    return {box[0], box[1], box[2], box[3]};
  }

  PADDLE_COMPAT_INLINE T area(const Box& box) const {
    const bool is_inverted = box[2] < box[0] || box[3] < box[1];
    return is_inverted ? 0 : (box[2] - box[0] + pixel) * (box[3] - box[1] + pixel);
  }

  // The intersection over the union. Boxes with any gap between them share no pixel.
  PADDLE_COMPAT_INLINE T overlap(const Box& a, const Box& b) const {
    if (b[0] > a[2] || b[2] < a[0] || b[1] > a[3] || b[3] < a[1]) {
      return 0;
    }
    const auto side = [&](int axis) {
      return std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]) + pixel;
    };
    const T shared = side(0) * side(1);
    return shared / (area(a) + area(b) - shared);
  }
};

// A box goes if it overlaps a better one that has stayed.
template <class T>
struct GreedySuppression : Ranking<T> {
  using Box = Ranking<T>::Box;

  T nms_threshold;
  T nms_eta;
  bool as_on_gpu;     // whether it follows Paddle's GPU kernel, which lists survivors best first
  bool in_box_order;  // whether a class's survivors are listed by box, and not best first

  // Adds the survivors of one class to `kept`, best first.
  void add_class(Candidates& candidates, Candidates& kept) const {
    for (Candidate& each : candidates) {
      each.score = static_cast<float>(each.score);  // Paddle ranks float64 scores in float32 too
    }
    this->rank_class(candidates);
    const auto first = std::ssize(kept);
    T threshold = nms_threshold;
    for (const Candidate& candidate : candidates) {
      const auto is_apart = [&](const Candidate& other) {
        return this->overlap(this->corners(candidate.box), this->corners(other.box)) <= threshold;
      };
      if (std::all_of(kept.begin() + first, kept.end(), is_apart)) {
        kept.push_back(candidate);
        threshold = next_threshold(threshold, nms_eta);
      }
    }
  }

  // Leaves the best of an image's survivors, grouped by class.
  void finish_image(Candidates& kept) const {
    const auto place = [&](const Candidate& each) {
      return std::tuple(each.label, in_box_order ? 0 : -each.score, each.box);
    };
    this->keep_first(kept, this->keep_top_k,
                     [&](const Candidate& each) { return std::pair(-each.score, place(each)); });
    std::ranges::sort(kept, {}, place);
  }

  // On the CPU two boxes of no area can have an overlap of NaN, which suppresses. The GPU kernel
  // gives them 0, and turns an inverted box the right way round.
  PADDLE_COMPAT_INLINE T overlap_on_device(const Box& a, const Box& b) const {
    if (!as_on_gpu) {
      return this->overlap(a, b);
    }
    const T overlap = this->overlap(upright(a), upright(b));
    return std::isnan(overlap) ? 0 : overlap;
  }

  PADDLE_COMPAT_INLINE static Box upright(const Box& box) {
    return {std::min(box[0], box[2]), std::min(box[1], box[3]), std::max(box[0], box[2]),
            std::max(box[1], box[3])};
  }
};

// Matrix NMS. A box's score decays with its overlap with each better box, but less so if that one
// overlaps a still better box itself.
template <class T>
struct MatrixSuppression : Ranking<T> {
  T post_threshold;
  bool use_gaussian;
  T gaussian_sigma;

  void add_class(Candidates& candidates, Candidates& kept) const {
    this->rank_class(candidates);
    std::vector<T> largest_overlaps;  // of each box so far, with those before it
    for (const Candidate& candidate : candidates) {
      T largest = 0;
      T factor = 1;
      for (size_t i = 0; i < largest_overlaps.size(); ++i) {
        const T overlap =
            this->overlap(this->corners(candidate.box), this->corners(candidates[i].box));
        // With NaN second, as from boxes of no area, these two keep their first argument.
        largest = std::max(largest, overlap);
        factor = std::min(factor, decay(overlap, largest_overlaps[i]));
      }
      largest_overlaps.push_back(largest);
      if (const T score = factor * static_cast<T>(candidate.score); score > post_threshold) {
        kept.push_back({score, candidate.label, candidate.box, candidate.position, factor});
      }
    }
  }

  void finish_image(Candidates& kept) const {
    this->keep_first(kept, this->keep_top_k,
                     [](const Candidate& each) { return std::pair(-each.score, each.position); });
  }

  PADDLE_COMPAT_INLINE T decay(T overlap, T of_better) const {
    if (use_gaussian) {
      return std::exp(((of_better * of_better) - (overlap * overlap)) * gaussian_sigma);
    }
    return static_cast<T>((1.0 - overlap) / (1.0 - of_better));
  }
};

}  // namespace paddle_compat
