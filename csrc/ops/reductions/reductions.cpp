// max and min over axes. Our kernels make the gradient and, for most layouts on the CPU, the
// result.

#include "ops/reductions/reductions.h"

#include <ATen/Parallel.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/ones_like.h>

#include <numeric>

#include "composite/attributes.h"
#include "core/subnormals.h"
#include "core/threads.h"
#include "elementwise/composite.h"
#include "elementwise/run.h"
#include "ops/reductions/extremes.h"

namespace paddle_compat {
namespace {

// Before it, every tie gets all of g.
constexpr Release kSplitsTiesSince{3, 1};

// x and the axes that a call reduces, checked.
class Reduced {
 public:
  explicit Reduced(const Arguments& args)
      : x_(args.tensor("x")),
        keepdim_(args["keepdim"].toBool()),
        splits_ties_(args.release() >= kSplitsTiesSince) {
    const at::DimVector given = args["axis"].toDimVector();
    const int64_t rank =
        std::max<int64_t>(x_.dim(), 1);  // 0 and -1 name a 0-D tensor's one element
    for (const int64_t axis : given) {
      axes_.push_back(checked_axis(args, axis, rank));
    }
    std::ranges::sort(axes_);
    PADDLE_COMPAT_CHECK(args.name(), std::ranges::adjacent_find(axes_) == axes_.end(),
                        "axis must name each axis once, but it is ", at::IntArrayRef(given));
    if (given.empty() || x_.dim() == 0) {
      axes_.resize(x_.dim());
      std::iota(axes_.begin(), axes_.end(), 0);
    }
    for (const int64_t axis : axes_) {
      PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), x_.sym_size(axis).sym_gt(0),
                                   "x must have elements along axis ", axis, ", but its shape is ",
                                   x_.sym_sizes());
    }
  }

  at::IntArrayRef axes() const { return axes_; }
  bool keepdim() const { return keepdim_; }
  bool splits_ties() const { return splits_ties_; }

  Shape shape(bool keepdim) const {
    Shape sizes;
    for (int64_t axis = 0; axis < x_.dim(); ++axis) {
      if (!std::ranges::binary_search(axes_, axis)) {
        sizes.push_back(x_.sym_size(axis));
      } else if (keepdim) {
        sizes.emplace_back(1);
      }
    }
    return sizes;
  }

  // A tensor of the result's shape, made to broadcast with x.
  at::Tensor aligned(const at::Tensor& tensor) const { return tensor.reshape_symint(shape(true)); }

 private:
  const at::Tensor& x_;
  bool keepdim_;
  bool splits_ties_;
  at::DimVector axes_;  // sorted, and not negative
};

// The elements along `axes`, outermost first, as one run. Nothing unless they are evenly spaced.
std::optional<Spaced> as_one_run(const at::Tensor& x, at::IntArrayRef axes) {
  Spaced run;
  for (const int64_t axis : axes) {
    const Spaced inner{.count = x.sizes()[axis], .step = x.strides()[axis]};
    if (inner.count == 1) {
      continue;
    }
    if (run.count > 1 && run.step != inner.count * inner.step) {
      return std::nullopt;
    }
    run = {.count = run.count * inner.count, .step = inner.step};
  }
  return run;
}

// x as a matrix, with a row for each element of the result.
struct Rows {
  Spaced rows;
  Spaced columns;

  // Nothing where a row's elements lie further apart than the rows. ATen is fast at that.
  static std::optional<Rows> of(const at::Tensor& x, at::IntArrayRef axes) {
    at::DimVector kept;
    for (int64_t axis = 0; axis < x.dim(); ++axis) {
      if (!std::ranges::binary_search(axes, axis)) {
        kept.push_back(axis);
      }
    }
    at::DimVector reduced(axes);
    std::ranges::sort(reduced, std::greater{}, [&](int64_t axis) { return x.strides()[axis]; });
    const std::optional<Spaced> rows = as_one_run(x, kept);
    const std::optional<Spaced> columns = as_one_run(x, reduced);
    if (!rows || !columns || (rows->count > 1 && rows->step < columns->step)) {
      return std::nullopt;
    }
    return Rows{.rows = *rows, .columns = *columns};
  }
};

void reduce_rows(const at::Tensor& x, const Rows& matrix, bool takes_larger,
                 const at::Tensor& out) {
  const auto kernel =
      elementwise::visit_isa([]<elementwise::Isa kIsa> { return &extremes_of_rows<kIsa>; });
  const int64_t size = x.element_size();
  const auto* const source = static_cast<const char*>(x.const_data_ptr());
  const auto reduce = [&](const char* first, Spaced rows, Spaced columns, char* target) {
    const KeepSubnormals guard;
    kernel(x.scalar_type(), takes_larger, first, rows, columns, target);
  };
  auto* const target = static_cast<char*>(out.mutable_data_ptr());
  const Spaced rows = matrix.rows;
  const Spaced columns = matrix.columns;
  const double cost = 2 * static_cast<double>(x.numel());  // each element is only read
  constexpr int64_t kLongRow = 1 << 16;
  if (columns.count < kLongRow || rows.count >= at::get_num_threads()) {
    in_ranges(rows.count, cost, [&](int64_t begin, int64_t end) {
      reduce(source + (begin * rows.step * size), {.count = end - begin, .step = rows.step},
             columns, target + (begin * size));
    });
    return;
  }
  // With more threads than rows, each takes a part of every row.
  const int64_t parts = at::get_num_threads();
  const at::Tensor partial = x.new_empty({parts, rows.count});
  auto* const found = static_cast<char*>(partial.mutable_data_ptr());
  in_ranges(parts, cost, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t first = columns.count * part / parts;
      const int64_t count = (columns.count * (part + 1) / parts) - first;
      reduce(source + (first * columns.step * size), rows, {.count = count, .step = columns.step},
             found + (part * rows.count * size));
    }
  });
  reduce(found, {.count = rows.count}, {.count = parts, .step = rows.count}, target);
}

template <bool kTakesLarger>
TensorVector forward_composite(const Arguments& args) {
  check_dtype(args.name(), args.arg("x"), Dtypes::kFloatsAndInts);
  const Reduced reduced(args);
  const at::Tensor& x = args.tensor("x");
  return {(kTakesLarger ? x.amax(reduced.axes(), reduced.keepdim())
                        : x.amin(reduced.axes(), reduced.keepdim()))
              .contiguous()};
}

template <bool kTakesLarger>
TensorVector forward(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  if (x.is_cpu() && x.numel() > 0 && contains(Dtypes::kFloatsAndInts, x.scalar_type())) {
    const Reduced reduced(args);
    if (const std::optional<Rows> rows = Rows::of(x, reduced.axes())) {
      at::Tensor out = allocate(reduced.shape(reduced.keepdim()), {}, x.scalar_type(), at::kCPU);
      reduce_rows(x, *rows, kTakesLarger, out);
      return {std::move(out)};
    }
  }
  return forward_composite<kTakesLarger>(args);
}

TensorVector gradient(const Arguments& args) {
  const Arg x = args.arg("x");
  check_dtype(args.name(), x, Dtypes::kFloats);
  const auto dtype = x.tensor.scalar_type();
  const Reduced reduced(args);
  for (const Arg arg : {args.arg("out"), args.arg("out_grad")}) {
    check_dtype_is(args.name(), arg, dtype, "x's");
    check_shape_is(args.name(), arg, reduced.shape(reduced.keepdim()), "the result's");
    check_same_device(args.name(), arg, x);
  }
  at::Tensor dx = allocate_like(x.tensor);
  if (dx.is_meta()) {
    return {std::move(dx)};
  }
  const auto& kernels = elementwise::kKernels<Reductions, WhereTied>;
  const at::Tensor out = reduced.aligned(args.tensor("out"));
  at::Tensor g = reduced.aligned(args.tensor("out_grad"));
  if (reduced.splits_ties()) {
    // With 1 for g, and a result of out's shape, the same kernel counts the ties.
    const at::Tensor one = at::ones({}, dtype);
    const at::Tensor ties = allocate(out.sym_sizes(), {&out}, compute_dtype(dtype), out.device());
    run(kernels, {.dtype = dtype, .inputs = {&x.tensor, &out, &one}}, ties);
    g = (g.to(ties.scalar_type()) / ties).to(dtype);
  }
  run(kernels, {.dtype = dtype, .inputs = {&x.tensor, &out, &g}}, dx);
  return {std::move(dx)};
}

TensorVector gradient_composite(const Arguments& args) {
  const Reduced reduced(args);
  const auto dtype = args.tensor("x").scalar_type();
  const at::Tensor x = elementwise::as_computed(args.tensor("x"), dtype);
  const at::Tensor out = elementwise::as_computed(reduced.aligned(args.tensor("out")), dtype);
  at::Tensor g = elementwise::as_computed(reduced.aligned(args.tensor("out_grad")), dtype);
  if (reduced.splits_ties()) {
    g = g / WhereTied::apply(x, out, at::ones_like(out)).sum(reduced.axes(), /*keepdim=*/true);
  }
  return {WhereTied::apply(x, out, g).to(dtype)};
}

// The gradient for g = 1 is each element's weight in the result.
at::Tensor jvp(const Arguments& args, const TensorVector& directions) {
  const Reduced reduced(args);
  const at::Tensor weights = args.call_with({{"out_grad", at::ones_like(args.tensor("out"))}})[0];
  return (weights * directions[0]).sum(reduced.axes(), reduced.keepdim());
}

template <bool kTakesLarger>
Definition reduction(const char* schema, const char* gradient_schema) {
  return {.kind = Kind::kReduction,
          .forward = {schema, forward<kTakesLarger>, forward_composite<kTakesLarger>},
          .gradient = {gradient_schema, gradient, gradient_composite},
          .jvp = jvp};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m, reduction</*kTakesLarger=*/true>(
                "max(Tensor x, int[1] axis=[], bool keepdim=False, *, "
                R"(str version="2.6") -> Tensor)",
                "max_grad(Tensor x, Tensor out, Tensor out_grad, int[1] axis=[], "
                R"(bool keepdim=False, *, str version="2.6") -> Tensor)"));
  define(m, reduction</*kTakesLarger=*/false>(
                "min(Tensor x, int[1] axis=[], bool keepdim=False, *, "
                R"(str version="2.6") -> Tensor)",
                "min_grad(Tensor x, Tensor out, Tensor out_grad, int[1] axis=[], "
                R"(bool keepdim=False, *, str version="2.6") -> Tensor)"));
}

}  // namespace paddle_compat
