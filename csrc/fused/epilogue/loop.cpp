#include "fused/epilogue/loop.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <numeric>
#include <utility>

#include "composite/attributes.h"
#include "composite/plain.h"
#include "core/layout.h"
#include "core/subnormals.h"
#include "core/threads.h"
#include "core/tracking.h"
#include "elementwise/cpu_loop.h"
#include "fused/epilogue/kernels_cuda.h"

namespace paddle_compat::channels {
namespace {

bool is_gate(Pass pass) {
  return pass == Pass::kGateValue || pass == Pass::kGateGradient;
}

// ---- Tensors as the kernels want them ----

// `like`, or an empty tensor, that is dense. A gate's samples must also be outermost.
at::Tensor dense_model(const Call& call) {
  const at::Tensor& like = call.like;
  if (like.is_contiguous() || like.is_contiguous(at::MemoryFormat::ChannelsLast)) {
    return like;
  }
  if (is_gate(call.pass)) {
    return at::empty(like.sizes(), like.options(), like.suggest_memory_format());
  }
  return like.is_non_overlapping_and_dense() ? like : allocate_like(like);
}

Layout layout_of(const Call& call, const at::Tensor& dense) {
  const int64_t groups = is_gate(call.pass) ? dense.size(0) : 1;
  const auto varies = [](const at::Tensor& each) { return each.defined() && each.numel() > 1; };
  if (dense.dim() < 2 || dense.size(1) == 1 || std::ranges::none_of(call.parameters, varies)) {
    return {.groups = groups, .outer = 1, .channels = 1, .inner = dense.numel() / groups};
  }
  const int64_t channels = dense.size(1);
  const int64_t inner = dense.stride(1);
  return {.groups = groups,
          .outer = dense.numel() / (groups * channels * inner),
          .channels = channels,
          .inner = inner};
}

// The tensor's step along the layout's `outer`, if it is laid out as `dense` but for that.
std::optional<int64_t> pitch_of(const at::Tensor& tensor, const at::Tensor& dense,
                                const Layout& layout) {
  const int64_t dense_pitch = layout.channels * layout.inner;
  int64_t pitch = dense_pitch;
  for (int64_t axis = 0; axis < dense.dim(); ++axis) {
    if (dense.size(axis) > 1 && dense.stride(axis) == dense_pitch) {
      pitch = tensor.stride(axis);
    }
  }
  for (int64_t axis = 0; axis < dense.dim(); ++axis) {
    const int64_t stride = dense.stride(axis);
    const int64_t expected = stride < dense_pitch ? stride : stride / dense_pitch * pitch;
    if (dense.size(axis) > 1 && tensor.stride(axis) != expected) {
      return std::nullopt;
    }
  }
  return pitch;
}

Vector vector_of(const at::Tensor& tensor, void* data) {
  return {.data = data,
          .size = static_cast<std::uint32_t>(tensor.numel()),
          .dtype = tensor.scalar_type()};
}

// A call's pointers, and the copies that some of them point into.
class Prepared {
 public:
  explicit Prepared(const Call& call) : dense_(dense_model(call)), layout(layout_of(call, dense_)) {
    operands.settings = call.settings;
    operands.dtype = dense_.scalar_type();
    operands.first_pitch = layout.channels * layout.inner;
    for (int i = 0; i < kMaxInputs; ++i) {
      if (call.inputs.at(i).defined()) {
        take_input(i, call.inputs.at(i));
      }
    }
    const auto absent = visit_pass(call.pass, []<class P>(P) { return P::kAbsent; });
    for (int i = 0; i < kMaxParameters; ++i) {
      if (call.parameters.at(i).defined()) {
        const at::Tensor& kept = kept_.emplace_back(call.parameters.at(i).contiguous());
        // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a parameter is only read
        operands.parameters.at(i) = vector_of(kept, const_cast<void*>(kept.const_data_ptr()));
      }
      operands.parameters.at(i).absent = absent.at(i);
    }
    if (call.pass == Pass::kNormGradient) {
      operands.partial_sums = static_cast<int>(call.parameters.back().size(0));
    }
    for (int i = 0; i < kMaxOutputs; ++i) {
      if (call.wanted_outputs.at(i)) {
        outcome.outputs.at(i) = allocate_like(dense_);
        operands.outputs.at(i) = outcome.outputs.at(i).mutable_data_ptr();
      }
    }
  }

  // A partial result has a row for each of `splits`.
  void allocate_results(const Call& call, int64_t splits) {
    for (int i = 0; i < kMaxResults; ++i) {
      const at::Tensor& like = call.results_like.at(i);
      if (!like.defined()) {
        continue;
      }
      at::Tensor& result = outcome.results.at(i);
      if (call.results == Call::Results::kPartial) {
        result = partial_result({splits, layout.places()});
      } else {
        result = call.results == Call::Results::kInPlace ? like : like.new_empty(like.sizes());
      }
      operands.results.at(i) = vector_of(result, result.mutable_data_ptr());
    }
  }

  at::Tensor partial_result(at::IntArrayRef shape) const {
    return at::empty(shape, dense_.options().dtype(compute_dtype(operands.dtype)));
  }

 private:
  void take_input(int i, const at::Tensor& input) {
    const std::optional<int64_t> pitch = pitch_of(input, dense_, layout);
    // The gradient of one of concat's operands is a slice, which CUDA's kernel reads as it lies.
    if (i == 0 && pitch && input.is_cuda()) {
      operands.first_pitch = *pitch;
    } else if (pitch != layout.channels * layout.inner) {
      operands.inputs.at(i) =
          kept_.emplace_back(allocate_like(dense_).copy_(input)).const_data_ptr();
      return;
    }
    operands.inputs.at(i) = input.const_data_ptr();
  }

  at::Tensor dense_;
  c10::SmallVector<at::Tensor, kMaxInputs + kMaxParameters> kept_;

 public:
  Layout layout;
  Operands operands;
  Outcome outcome;
};

// ---- The CPU ----

// Splits the elements into runs by the layout alone, and adds the runs' sums in order and in
// float64, so that no result depends on the number of threads.
template <class P, class S>
class CpuLoop {
 public:
  CpuLoop(Pass pass, const Layout& layout, const Operands& operands)
      : layout_(layout),
        operands_(operands),
        kernel_(elementwise::visit_isa(
            [&]<elementwise::Isa kIsa> { return find_run_kernel<kIsa>(pass, operands.dtype); })),
        is_planar_(layout.inner > 1),
        period_(std::lcm(is_planar_ ? 1 : layout.channels, Run::kPeriodUnit)),
        span_(is_planar_ ? layout.inner : layout.outer * layout.channels),
        run_length_(period_ *
                    (is_planar_ ? 1024 : std::clamp<int64_t>(span_ / period_ / 16, 32, 512))),
        runs_per_span_((span_ + run_length_ - 1) / run_length_),
        runs_(runs_per_span_ * (is_planar_ ? layout.outer * layout.places() : layout.groups)) {}

  void run() {
    const KeepSubnormals guard;
    for (int64_t place = 0; place < layout_.places(); ++place) {
      coefficients_.push_back(P::coefficients(operands_.settings, parameters(place)));
    }
    run_sums_.resize(runs_ * run_channels() * P::kSums);
    const int64_t elements = layout_.places() * layout_.outer * layout_.inner;
    const int64_t shares =
        std::min({runs_, int64_t{at::get_num_threads()}, elements / at::internal::GRAIN_SIZE});
    if (shares > 1) {
      on_threads(shares,
                 [&](int64_t i) { take_runs(runs_ * i / shares, runs_ * (i + 1) / shares); });
    } else {
      take_runs(0, runs_);
    }
    if constexpr (P::kResults > 0) {
      write_results();
    }
  }

 private:
  Parameters<S> parameters(int64_t place) const {
    Parameters<S> found;
    std::ranges::transform(operands_.parameters, found.begin(),
                           [&](const Vector& each) { return each.get<S>(place); });
    return found;
  }

  int64_t run_channels() const { return is_planar_ ? 1 : layout_.channels; }

  // A span is one plane, or all of a group in channels-last memory.
  int64_t first_place(int64_t run) const {
    const int64_t span = run / runs_per_span_;
    if (!is_planar_) {
      return span * layout_.channels;
    }
    const int64_t group = span / (layout_.outer * layout_.channels);
    return (group * layout_.channels) + (span % layout_.channels);
  }

  void take_runs(int64_t first, int64_t last) {
    const KeepSubnormals guard;
    const int64_t channels = run_channels();
    std::vector<S> table(P::kCoefficients * period_);
    std::vector<S> sums(P::kSums * period_);
    int64_t tabled_place = -1;
    for (int64_t run = first; run < last; ++run) {
      if (const int64_t place = first_place(run); place != tabled_place) {
        fill(table, tabled_place = place);
      }
      std::ranges::fill(sums, 0);
      const int64_t start = run % runs_per_span_ * run_length_;
      kernel_(operands_, {.begin = (run / runs_per_span_ * span_) + start,
                          .count = std::min(run_length_, span_ - start),
                          .period = period_,
                          .coefficients = table.data(),
                          .sums = sums.data()});
      for (int k = 0; k < P::kSums; ++k) {
        double* totals = &run_sums_[((run * P::kSums) + k) * channels];
        for (int64_t column = 0; column < period_; column += channels) {
          std::transform(totals, totals + channels, &sums[(k * period_) + column], totals,
                         std::plus());
        }
      }
    }
  }

  void fill(std::vector<S>& table, int64_t first_place) const {
    for (int k = 0; k < P::kCoefficients; ++k) {
      S* row = &table[k * period_];
      if (is_planar_) {
        std::fill_n(row, Run::kPeriodUnit, coefficients_[first_place][k]);
        continue;
      }
      for (int64_t column = 0; column < period_; ++column) {
        row[column] = column < layout_.channels ? coefficients_[first_place + column][k]
                                                : row[column - layout_.channels];
      }
    }
  }

  void write_results() const {
    const auto is_wanted = [](const Vector& result) { return result.data != nullptr; };
    if (std::ranges::none_of(operands_.results, is_wanted)) {
      return;
    }
    const int64_t channels = run_channels();
    std::vector<std::array<double, P::kSums>> sums(layout_.places());
    for (int64_t run = 0; run < runs_ && P::kSums > 0; ++run) {
      const int64_t place = first_place(run);
      for (int64_t i = 0; i < channels; ++i) {
        for (int k = 0; k < P::kSums; ++k) {
          sums[place + i][k] += run_sums_[(((run * P::kSums) + k) * channels) + i];
        }
      }
    }
    std::vector<std::array<double, P::kResults>> totals(layout_.places());
    for (std::uint32_t place = 0; place < layout_.places(); ++place) {
      Parameters<double> given;
      std::ranges::copy(parameters(place), given.begin());
      const auto results = P::results(operands_.settings, given, sums[place].data());
      for (int i = 0; i < P::kResults; ++i) {
        totals[place % operands_.results[i].size][i] += results[i];
      }
    }
    for (int i = 0; i < P::kResults; ++i) {
      for (std::uint32_t place = 0; place < operands_.results[i].size; ++place) {
        operands_.results[i].set(place, totals[place][i]);
      }
    }
  }

  const Layout& layout_;
  const Operands& operands_;
  RunKernel kernel_;
  bool is_planar_;
  int64_t period_;
  int64_t span_;
  int64_t run_length_;
  int64_t runs_per_span_;
  int64_t runs_;
  std::vector<std::array<S, P::kCoefficients>> coefficients_;  // of each place
  std::vector<double> run_sums_;                               // [runs, kSums, a run's channels]
};

void run_on_cpu(const Call& call, Prepared& prepared) {
  prepared.allocate_results(call, /*splits=*/1);
  visit_pass(call.pass, [&]<class P>(P) {
    if (prepared.operands.dtype == at::kDouble) {
      CpuLoop<P, double>(call.pass, prepared.layout, prepared.operands).run();
    } else {
      CpuLoop<P, float>(call.pass, prepared.layout, prepared.operands).run();
    }
  });
}

// ---- CUDA ----

#ifdef PADDLE_COMPAT_WITH_CUDA
void run_on_cuda(const Call& call, Prepared& prepared) {
  // One block adds up this many numbers in about the time of a launch.
  constexpr int64_t kMostForOneBlock = 1 << 15;
  const c10::Device device = call.like.device();
  Operands& operands = prepared.operands;
  std::uint32_t* counter = nullptr;
  if (call.counter.defined()) {
    TORCH_CHECK(call.counter.device() == device && call.counter.numel() == 1, "not a counter");
    counter = call.counter.mutable_data_ptr<std::uint32_t>();
  }
  if (visit_pass(call.pass, []<class P>(P) { return P::kSums == 0; })) {
    prepared.allocate_results(call, /*splits=*/1);
    operands.counter = counter;
    launch_pass(call.pass, prepared.layout, operands, device);
    return;
  }
  const Grid grid = grid_of(call.pass, prepared.layout, operands);
  prepared.allocate_results(call, grid.splits);
  const int64_t written = grid.splits * prepared.layout.places();
  const at::Tensor partial = call.results == Call::Results::kPartial
                                 ? at::Tensor()
                                 : prepared.partial_result({kMaxResults, written});
  int64_t to_add = 0;
  for (int i = 0; i < kMaxResults; ++i) {
    Vector& result = operands.results.at(i);
    if (result.data == nullptr ||
        (std::cmp_equal(result.size, written) && (grid.splits == 1 || !partial.defined()))) {
      continue;
    }
    operands.totals.at(i) = result;
    result = {.data = static_cast<char*>(partial.mutable_data_ptr()) +
                      (i * written * partial.element_size()),
              .size = static_cast<std::uint32_t>(result.size == 1 ? grid.blocks : written),
              .dtype = partial.scalar_type()};
    to_add += result.size;
  }
  operands.counter = 0 < to_add && to_add <= kMostForOneBlock ? counter : nullptr;
  launch_pass(call.pass, prepared.layout, operands, device);
  if (to_add > 0 && operands.counter == nullptr) {
    launch_totals(operands, device);
  }
}
#endif

// ---- ATen's operators ----

template <class P>
Outcome on_tensors(const Call& call) {
  const at::Tensor& like = call.like;
  const auto dtype = compute_dtype(like.scalar_type());
  const auto number = [&](double value) {
    return at::scalar_tensor(value, like.options().dtype(dtype));
  };
  Inputs<at::Tensor> inputs;
  std::ranges::transform(call.inputs, inputs.begin(), [&](const at::Tensor& each) {
    return each.defined() ? each.to(dtype) : number(0);
  });
  Parameters<at::Tensor> parameters;
  for (int i = 0; i < kMaxParameters; ++i) {
    const at::Tensor& each = call.parameters.at(i);
    parameters.at(i) =
        each.defined() ? along_channels(each, like).to(dtype) : number(P::kAbsent.at(i));
  }
  const auto found = P::apply(call.settings, inputs, P::coefficients(call.settings, parameters));

  Outcome outcome;
  for (int i = 0; i < P::kOutputs; ++i) {
    if (call.wanted_outputs.at(i)) {
      outcome.outputs.at(i) = found.at(i).to(like.scalar_type());
    }
  }
  if constexpr (P::kResults > 0) {
    Shape places(like.dim(), 1);
    for (int64_t axis = is_gate(call.pass) ? 0 : 1; axis < std::min<int64_t>(like.dim(), 2);
         ++axis) {
      places[axis] = like.sym_size(axis);
    }
    std::array<at::Tensor, P::kSums> sums;
    std::transform(found.begin() + P::kOutputs, found.end(), sums.begin(),
                   [&](const at::Tensor& terms) { return terms.sum_to_size_symint(places); });
    const auto results = P::results(call.settings, parameters, sums.data());
    for (int i = 0; i < P::kResults; ++i) {
      const at::Tensor& vector = call.results_like.at(i);
      if (vector.defined() && call.results == Call::Results::kPartial) {
        outcome.results.at(i) = results.at(i);
      } else if (vector.defined()) {
        const at::Tensor total =
            results.at(i).sum_to_size_symint(along_channels(vector, like).sym_sizes());
        outcome.results.at(i) = total.reshape_as(vector).to(vector.scalar_type());
      }
    }
  }
  return outcome;
}

}  // namespace

Outcome by_kernels(const Call& call) {
  Prepared prepared(call);
#ifdef PADDLE_COMPAT_WITH_CUDA
  if (call.like.is_cuda()) {
    run_on_cuda(call, prepared);
    return std::move(prepared.outcome);
  }
#endif
  run_on_cpu(call, prepared);
  return std::move(prepared.outcome);
}

Outcome by_aten(const Call& call) {
  return visit_pass(call.pass, [&]<class P>(P) { return on_tensors<P>(call); });
}

at::Tensor new_counter(const at::Tensor& x, c10::ArrayRef<at::Tensor> vectors) {
  const auto is_trained = [](const at::Tensor& each) {
    return each.defined() && needs_gradient(each);
  };
  return x.is_cuda() && std::ranges::any_of(vectors, is_trained) ? x.new_empty({}, at::kUInt32)
                                                                 : at::Tensor();
}

bool are_plain(c10::ArrayRef<at::Tensor> tensors) {
  return std::ranges::all_of(tensors, [](const at::Tensor& each) {
    return !each.defined() || (is_plain(each) && !has_tangent(each));
  });
}

bool is_image(const at::Tensor& x) {
  return (x.is_cpu() || (kWithCuda && x.is_cuda())) && x.layout() == at::kStrided &&
         contains(Dtypes::kFloats, x.scalar_type()) && x.numel() > 0 &&
         x.numel() <= std::numeric_limits<std::int32_t>::max();
}

bool is_like(const at::Tensor& tensor, const at::Tensor& x) {
  return !tensor.defined() || (tensor.layout() == at::kStrided && tensor.sizes() == x.sizes() &&
                               tensor.dtype() == x.dtype() && tensor.device() == x.device());
}

bool is_vector_for(const at::Tensor& vector, const at::Tensor& x) {
  if (!vector.defined()) {
    return true;
  }
  const bool has_dtype =
      vector.dtype() == x.dtype() || vector.scalar_type() == compute_dtype(x.scalar_type());
  if (!has_dtype || vector.layout() != at::kStrided || vector.device() != x.device() ||
      vector.dim() > x.dim()) {
    return false;
  }
  if (vector.numel() == 1) {
    return true;
  }
  const int64_t axis = vector.dim() == 1 ? 0 : 1 - (x.dim() - vector.dim());
  return x.dim() >= 2 && axis >= 0 && vector.numel() == x.size(1) && vector.size(axis) == x.size(1);
}

at::Tensor along_channels(const at::Tensor& vector, const at::Tensor& x) {
  return vector.dim() == 1 && x.dim() > 2 && vector.sym_numel() != 1
             ? along_axis(vector, 1, x.dim())
             : vector;
}

}  // namespace paddle_compat::channels
