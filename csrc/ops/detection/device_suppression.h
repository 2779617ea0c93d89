// Non-maximum suppression on a GPU: what its kernels do for one element or one list of boxes.
//
// Note [NMS on a GPU]
// No size depends on the data, so the host never waits and a CUDA graph can hold every step. Each
// score is an *entry* of an array [plane, class, row]. A plane is an image and a row is a box, or
// else there is one plane, whose rows are the regions of all images.
//   1. FindCandidates gives each entry a key: its score, or kDropped.
//   2. ATen sorts each class's keys. That gives a list of boxes for each image and class.
//   3. GreedyByClass, or LargestOverlaps and then DecayScores, gives the survivors their last keys.
//   4. ATen sorts each image's keys. The sorts are stable, so ties go as they do on the host.
//   5. PlaceSurvivors says where the best belong in the table, ATen sorts that, and FillTable
//      writes the rows.

#pragma once

#include <c10/core/Device.h>

#include <limits>

#include "ops/detection/overlaps.h"
#include "ops/detection/suppression.h"

namespace paddle_compat {

template <class T>
inline constexpr T kDropped = -std::numeric_limits<T>::infinity();

// Some neighbouring elements of a sorted array, best first.
struct BoxList {
  int64_t first;
  int64_t count;
  int64_t line;  // the entry of row 0 in the list's plane and class
};

// One block takes each of `lists` lists, and keeps the boxes that overlap no kept one by more than
// the threshold, or by NaN. Job is GreedyAmongValid or GreedyByClass.
template <class Job>
void suppress_on_cuda(const Job& job, int64_t lists, c10::Device device);

template <class T>
struct GreedySettings {
  T threshold;
  T eta;
  int64_t limit;  // of the boxes that one list keeps
  T* kept;        // room for four numbers for each box of each list
};

// For `nms` and proposals: each image is a list of `count` boxes, and only the valid ones take
// part.
template <class T>
struct GreedyAmongValid {
  using Box = Corners<T>;

  GreedySettings<T> settings;
  OverlapRule<T> rule;
  const T* boxes;
  const bool* valid;
  int64_t count;
  bool* stays;  // all false at first

  PADDLE_COMPAT_INLINE BoxList list(int64_t image) const { return {image * count, count, 0}; }
  PADDLE_COMPAT_INLINE bool is_candidate(int64_t at) const { return valid[at]; }
  PADDLE_COMPAT_INLINE Box box(BoxList /*list*/, int64_t at) const { return Box::at(boxes, at); }
  PADDLE_COMPAT_INLINE void keep(BoxList /*list*/, int64_t at) const { stays[at] = true; }

  // Here an overlap of NaN suppresses nothing.
  PADDLE_COMPAT_INLINE T overlap(Box box, Box kept) const {
    const T found = rule.overlap(kept, box);
    return std::isnan(found) ? kDropped<T> : found;
  }
};

// What an entry stands for.
struct Entries {
  int64_t images;
  int64_t classes;
  int64_t rows;
  // Both are null unless the rows are regions. A row that belongs to no image has `images`.
  const int64_t* image_of_row;
  const int64_t* first_rows;  // of each image, and then the end of the last

  PADDLE_COMPAT_INLINE bool by_region() const { return image_of_row != nullptr; }
  PADDLE_COMPAT_INLINE int64_t plane_size() const { return classes * rows; }
  PADDLE_COMPAT_INLINE int64_t label(int64_t entry) const { return entry / rows % classes; }

  PADDLE_COMPAT_INLINE int64_t image(int64_t entry) const {
    return by_region() ? image_of_row[entry % rows] : entry / plane_size();
  }

  // Among the given scores.
  PADDLE_COMPAT_INLINE int64_t position(int64_t entry) const {
    return by_region() ? (entry % rows * classes) + (entry / rows) : entry;
  }

  // Among the given boxes.
  PADDLE_COMPAT_INLINE int64_t box(int64_t entry) const {
    return by_region() ? position(entry) : (image(entry) * rows) + (entry % rows);
  }
};

template <class T>
struct FindCandidates {
  Entries entries;
  const T* scores;
  T score_threshold;
  int64_t background;
  bool ranks_in_float32;
  T* keys;
  T* last_keys;

  PADDLE_COMPAT_INLINE void operator()(int64_t entry) const {
    const T score = scores[entries.position(entry)];
    const bool is_candidate = score > score_threshold && entries.label(entry) != background &&
                              entries.image(entry) < entries.images;
    const T key = ranks_in_float32 ? static_cast<float>(score) : score;
    keys[entry] = is_candidate ? key : kDropped<T>;
    last_keys[entry] = kDropped<T>;
  }
};

// The lists, one for each image and class, as the first sort leaves them.
template <class T>
struct RankedLists {
  Entries entries;
  const T* keys;
  const int64_t* row_of_key;
  int64_t longest;  // what nms_top_k leaves of a list

  PADDLE_COMPAT_INLINE BoxList list(int64_t index) const {
    if (!entries.by_region()) {
      return {index * entries.rows, longest, index * entries.rows};
    }
    const int64_t* bounds = entries.first_rows + (index / entries.classes);
    const int64_t line = index % entries.classes * entries.rows;
    return {line + bounds[0], std::min(bounds[1] - bounds[0], longest), line};
  }

  PADDLE_COMPAT_INLINE bool is_candidate(int64_t at) const { return keys[at] > kDropped<T>; }

  PADDLE_COMPAT_INLINE int64_t entry(BoxList list, int64_t at) const {
    return list.line + row_of_key[at];
  }

  PADDLE_COMPAT_INLINE auto corners(const Ranking<T>& rule, BoxList list, int64_t at) const {
    return rule.corners(entries.box(entry(list, at)));
  }
};

template <class T>
struct GreedyByClass : RankedLists<T> {
  using Box = Ranking<T>::Box;

  GreedySettings<T> settings;
  GreedySuppression<T> rule;
  T* last_keys;

  PADDLE_COMPAT_INLINE Box box(BoxList list, int64_t at) const {
    return this->corners(rule, list, at);
  }

  PADDLE_COMPAT_INLINE void keep(BoxList list, int64_t at) const {
    last_keys[this->entry(list, at)] = this->keys[at];
  }

  PADDLE_COMPAT_INLINE T overlap(const Box& box, const Box& kept) const {
    return rule.overlap_on_device(box, kept);
  }
};

// In Matrix NMS a thread takes one box of one list, and goes through the better ones.
template <class T>
struct MatrixLists : RankedLists<T> {
  MatrixSuppression<T> rule;
  T* largest_overlaps;  // beside the keys

  // Calls visit(better, overlap) for each better box, and then finish(list, at).
  template <class Visit, class Finish>
  PADDLE_COMPAT_INLINE void compare(int64_t index, const Visit& visit, const Finish& finish) const {
    const BoxList list = this->list(index / this->longest);
    const int64_t at = list.first + (index % this->longest);
    if (!this->is_candidate(at)) {
      return;
    }
    const auto box = this->corners(rule, list, at);
    for (int64_t better = list.first; better < at; ++better) {
      visit(better, rule.overlap(box, this->corners(rule, list, better)));
    }
    finish(list, at);
  }
};

template <class T>
struct LargestOverlaps {
  MatrixLists<T> lists;

  PADDLE_COMPAT_INLINE void operator()(int64_t index) const {
    T largest = 0;
    lists.compare(
        index, [&](int64_t /*better*/, T overlap) { largest = std::max(largest, overlap); },
        [&](BoxList /*list*/, int64_t at) { lists.largest_overlaps[at] = largest; });
  }
};

template <class T>
struct DecayScores {
  MatrixLists<T> lists;
  T* last_keys;
  T* factors;  // for each entry

  PADDLE_COMPAT_INLINE void operator()(int64_t index) const {
    T factor = 1;
    lists.compare(
        index,
        [&](int64_t better, T overlap) {
          factor = std::min(factor, lists.rule.decay(overlap, lists.largest_overlaps[better]));
        },
        [&](BoxList list, int64_t at) {
          if (const T score = factor * lists.keys[at]; score > lists.rule.post_threshold) {
            last_keys[lists.entry(list, at)] = score;
            factors[lists.entry(list, at)] = factor;
          }
        });
  }
};

// The first `width` entries of each plane, as the second sort leaves them: by image, best first.
struct Finalists {
  static constexpr int64_t kNoPlace = std::numeric_limits<int64_t>::max();

  Entries entries;
  const int64_t* order;  // each is counted from the start of its plane
  int64_t width;

  PADDLE_COMPAT_INLINE int64_t entry(int64_t index) const {
    const int64_t plane = index / width * entries.plane_size();
    return plane + order[plane + (index % width)];
  }

  // How many of its image's entries are better.
  PADDLE_COMPAT_INLINE int64_t rank(int64_t index, int64_t image) const {
    return entries.by_region() ? index - (entries.first_rows[image] * entries.classes)
                               : index % width;
  }
};

// Finalists with equal places stay best first.
template <class T>
struct PlaceSurvivors {
  Finalists finalists;
  const T* last_keys;
  int64_t keep_top_k;
  bool by_class;
  int64_t* places;

  PADDLE_COMPAT_INLINE void operator()(int64_t index) const {
    const Entries& entries = finalists.entries;
    const int64_t entry = finalists.entry(index);
    const int64_t image = entries.image(entry);
    const bool stays = last_keys[entry] > kDropped<T> && finalists.rank(index, image) < keep_top_k;
    int64_t place = 0;
    if (by_class) {
      place = entries.by_region() ? entry : entries.label(entry);
    }
    places[index] = stays ? (image * entries.plane_size()) + place : Finalists::kNoPlace;
  }
};

template <class T>
struct FillTable {
  Finalists finalists;
  const int64_t* places;    // sorted
  const int64_t* finalist;  // of each place
  const T* factors;         // null unless it is Matrix NMS
  int64_t* table;
  T* decays;

  PADDLE_COMPAT_INLINE void operator()(int64_t index) const {
    if (places[index] == Finalists::kNoPlace) {
      return;
    }
    const Entries& entries = finalists.entries;
    const int64_t entry = finalists.entry(finalist[index]);
    int64_t* row = table + (4 * index);
    row[0] = entries.image(entry);
    row[1] = entries.label(entry);
    row[2] = entries.box(entry);
    row[3] = entries.position(entry);
    if (factors != nullptr) {
      decays[index] = factors[entry];
    }
  }
};

}  // namespace paddle_compat
