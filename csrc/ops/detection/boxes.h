// What the detection operators share. A box is x1, y1, x2, y2, so a pair of coordinates has x
// first. `pixel` is what a side gains because both of its ends count: 1, or 0 for continuous
// coordinates.

#pragma once

#include <limits>
#include <vector>

#include "composite/attributes.h"

namespace paddle_compat {

// Paddle holds an int attribute in 32 bits. That also keeps products of sizes from overflowing.
int64_t int32_attribute(const Arguments& args, const char* name,
                        int64_t least = std::numeric_limits<int32_t>::min(),
                        int64_t most = std::numeric_limits<int32_t>::max());

// A list of floats, each rounded to the float32 that Paddle holds. Empty for None.
std::vector<double> float32_list(const Arguments& args, const char* name);

// Floats with `rank` axes, the last of which has a box's four numbers.
void check_boxes(const Arguments& args, const char* name, int64_t rank);

// Numbers, or two sizes, as a vector like x. Both are made in a way that the compilers can trace.
at::Tensor vector_like(const at::Tensor& x, const std::vector<double>& numbers);
at::Tensor size_pair(const at::Tensor& x, const c10::SymInt& width, const c10::SymInt& height);

// The column and the row of each cell of a grid, as [rows, columns, 2], like x.
at::Tensor grid_cells(const at::Tensor& x, const c10::SymInt& rows, const c10::SymInt& columns);

// The image that each of `rows` belongs to, from each image's count of them. Counts that do not add
// up are refused wherever they can be read, and never give an image that does not exist.
at::Tensor image_of_rows(std::string_view op, Arg counts, const at::Tensor& rows);

// The same without a check. A row beyond the last image gets the number of images. Whatever the
// counts are, the result never falls from one row to the next.
at::Tensor image_or_end(const at::Tensor& counts, const at::Tensor& rows);

// For counts on a GPU, which fails there as on a bad index. The host does not wait.
void assert_counts_fit(std::string_view op, Arg counts, int64_t rows, bool exactly);

inline at::Tensor first_pair(const at::Tensor& boxes) {
  return boxes.narrow(-1, 0, 2);
}

inline at::Tensor second_pair(const at::Tensor& boxes) {
  return boxes.narrow(-1, 2, 2);
}

// The width and the height.
inline at::Tensor sides(const at::Tensor& boxes, int pixel) {
  return (second_pair(boxes) - first_pair(boxes)).add(pixel);
}

// Moves each prior's centre by `shift` times its sides, and multiplies those by exp(growth).
at::Tensor decode_boxes(const at::Tensor& priors, const at::Tensor& shift, const at::Tensor& growth,
                        int pixel);

// Keeps both corners between the origin and `last`.
at::Tensor clip_boxes(const at::Tensor& boxes, const at::Tensor& last);

}  // namespace paddle_compat
