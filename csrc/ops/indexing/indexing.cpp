// The operators that pick or replace whole rows: gather, scatter, split and embedding.

#include <ATen/ops/_unsafe_view.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/split_with_sizes.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include "composite/attributes.h"
#include "composite/host.h"
#include "composite/plain.h"
#include "composite/straight_through.h"
#include "core/layout.h"

namespace paddle_compat {
namespace {

// `index` as a vector of rows among `count`. A negative one counts from the end.
at::Tensor rows(const Arguments& args, const c10::SymInt& count) {
  check_integers(args, "index");
  const at::Tensor& index = args.tensor("index");
  PADDLE_COMPAT_CHECK(args.name(), index.dim() < 2 || (index.dim() == 2 && index.sym_size(1) == 1),
                      "index must be 0-D, 1-D or one column, but its shape is ", index.sym_sizes());
  const at::Tensor flat = (index.dim() == 1 ? index : index.reshape(-1)).to(at::kLong);
  if (is_plain_cpu(flat) &&
      std::ranges::all_of(integers_on_host(flat), [](int64_t row) { return row >= 0; })) {
    return flat.clone();  // it is saved for the backward pass, and the caller may write to its own
  }
  return at::where(flat.lt(0), flat.add(count), flat);
}

TensorVector gather(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const int64_t axis = checked_axis(args, args["axis"].toInt(), x.dim());
  const at::Tensor out = x.index_select(axis, rows(args, x.sym_size(axis)));
  return {args.tensor("index").dim() == 0 ? out.squeeze(axis) : out};
}

// Each update becomes the last one for its row, so that the order of writing cannot matter. Those
// that lose still get the row's gradient, as in Paddle.
at::Tensor last_for_each_row(const at::Tensor& updates, const at::Tensor& index,
                             const c10::SymInt& count) {
  const at::Tensor order = at::arange(index.sym_size(0), index.options());
  const at::Tensor last =
      at::zeros_symint({count}, index.options()).scatter_reduce(0, index, order, "amax");
  const at::Tensor winners = updates.index_select(0, last.index_select(0, index));
  return updates.is_floating_point() ? straight_through(updates, winners) : winners;
}

// False unless that can be seen at no cost but a loop.
bool names_each_row_once(const at::Tensor& index, const c10::SymInt& count) {
  if (!is_plain_cpu(index) || !count.maybe_as_int().has_value()) {
    return false;
  }
  std::vector<bool> is_named(count.expect_int());
  return std::ranges::all_of(integers_on_host(index), [&](int64_t row) {
    const bool is_new = 0 <= row && row < count && !is_named[row];
    if (is_new) {
      is_named[row] = true;
    }
    return is_new;
  });
}

TensorVector scatter(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  PADDLE_COMPAT_CHECK(args.name(), x.dim() > 0, "x must have rows, but it is 0-D");
  const at::Tensor index = rows(args, x.sym_size(0));
  check_dtype_is(args.name(), args.arg("updates"), x.scalar_type(), "x's");
  at::Tensor updates = args.tensor("updates");
  if (args.tensor("index").dim() == 0 && updates.dim() < x.dim()) {
    updates = updates.unsqueeze(0);
  }
  Shape shape(x.sym_sizes());
  shape[0] = index.sym_size(0);
  if (updates.dim() > 0 && TORCH_GUARD_OR_FALSE(updates.sym_size(0).sym_gt(shape[0]))) {
    updates = updates.narrow_symint(0, 0, shape[0]);  // Paddle leaves spare rows unread
  }
  check_shape_is(args.name(), {"updates", updates}, shape, "the indexed rows'");
  if (args["overwrite"].toBool() && names_each_row_once(index, x.sym_size(0))) {
    // ATen saves the updates, but reads only their shape. This alias has a version of its own, so
    // the caller may still write to them before the backward pass.
    return {x.index_copy(0, index, at::_unsafe_view_symint(updates, shape))};
  }
  if (args["overwrite"].toBool()) {
    return {x.index_copy(0, index, last_for_each_row(updates, index, x.sym_size(0)))};
  }
  return {x.index_fill(0, index, 0).index_add(0, index, updates)};
}

// The parts are copies, so that writing to one leaves x alone.
TensorVector copied_parts(const at::Tensor& x, c10::SymIntArrayRef sizes, int64_t axis) {
  TensorVector parts;
  for (const at::Tensor& part : at::split_with_sizes_symint(x, sizes, axis)) {
    parts.push_back(part.clone());
  }
  return parts;
}

// One size may be -1, for what the others leave.
TensorVector split(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const int64_t axis = checked_axis(args, args["axis"].toInt(), x.dim());
  const std::vector<c10::SymInt> given = args["sections"].toSymIntVector();
  std::vector<c10::SymInt> sizes = given;
  c10::SymInt rest = x.sym_size(axis);
  c10::SymInt* open = nullptr;
  for (c10::SymInt& size : sizes) {
    if (open == nullptr && size.maybe_as_int() == -1) {
      open = &size;
    } else {
      PADDLE_COMPAT_CHECK_SYMBOLIC(
          args.name(), size.sym_ge(0),
          "sections may have one -1 and no other negative size, but it is ",
          c10::SymIntArrayRef(given));
      rest = rest - size;
    }
  }
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), open == nullptr ? rest.sym_eq(0) : rest.sym_ge(0),
                               "sections must add up to ", x.sym_size(axis), ", but it is ",
                               c10::SymIntArrayRef(given));
  if (open != nullptr) {
    *open = rest;
  }
  return copied_parts(x, sizes, axis);
}

TensorVector split_with_num(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const int64_t axis = checked_axis(args, args["axis"].toInt(), x.dim());
  const int64_t count = args["num"].toInt();
  PADDLE_COMPAT_CHECK(args.name(), count > 0, "the number of parts must be at least 1, but it is ",
                      count);
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), (x.sym_size(axis) % count).sym_eq(0),
                               "the number of parts must divide ", x.sym_size(axis), ", but it is ",
                               count);
  return copied_parts(x, Shape(count, x.sym_size(axis) / count), axis);
}

// The padding row reads as zeros, whatever the table holds.
TensorVector embedding(const Arguments& args) {
  check_integers(args, "x");
  check_rank(args, "weight", 2, 2);
  const at::Tensor index = args.tensor("x").to(at::kLong);
  const at::Tensor& weight = args.tensor("weight");
  const bool sparse = args["sparse"].toBool();
  if (args["padding_idx"].isNone()) {
    return {at::embedding(weight, index, -1, /*scale_grad_by_freq=*/false, sparse)};
  }
  const int64_t count = weight.sym_size(0).guard_int(__FILE__, __LINE__);
  const int64_t given = args["padding_idx"].toInt();
  PADDLE_COMPAT_CHECK(args.name(), -count <= given && given < count, "padding_idx must be from ",
                      -count, " to ", count - 1, ", but it is ", given);
  const int64_t row = (given + count) % count;
  return {at::embedding(weight, index, row, /*scale_grad_by_freq=*/false, sparse)
              .masked_fill(index.eq(row).unsqueeze(-1), 0)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m, "gather(Tensor x, Tensor index, int axis=0) -> Tensor", gather);
  define_composite(
      m, "scatter(Tensor x, Tensor index, Tensor updates, bool overwrite=True) -> Tensor", scatter);
  define_composite(m, "split(Tensor x, SymInt[] sections, int axis=0) -> Tensor[]", split);
  define_composite(m, "split_with_num(Tensor x, int num, int axis=0) -> Tensor[]", split_with_num);
  define_composite(
      m, "embedding(Tensor x, Tensor weight, int? padding_idx=None, bool sparse=False) -> Tensor",
      embedding);
}

}  // namespace paddle_compat
