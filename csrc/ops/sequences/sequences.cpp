// Operators along time. Paddle 1's GRU, LSTM and linear-chain CRF decoder take LoD sequences, and
// their work depends on the offsets' values, which are read on the host.

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <limits>

#include "composite/precision.h"
#include "composite/straight_through.h"
#include "ops/sequences/time_steps.h"

namespace paddle_compat {
namespace {

using Activation = at::Tensor (*)(const at::Tensor&);

// These layers' sigmoid clips its argument. Its gradient is still y(1 - y), beyond the bounds too.
at::Tensor clipped_sigmoid(const at::Tensor& x) {
  return straight_through(x, x.detach().clamp(-40, 13)).sigmoid();
}

Activation activation(const Arguments& args, const char* name) {
  const std::string_view chosen = choice(args, name, {"sigmoid", "tanh", "relu", "identity"});
  if (chosen == "tanh") {
    return [](const at::Tensor& x) { return x.tanh(); };
  }
  if (chosen == "relu") {
    return [](const at::Tensor& x) { return x.relu(); };
  }
  return chosen == "sigmoid" ? clipped_sigmoid : +[](const at::Tensor& x) { return x; };
}

// What the GRU and the LSTM share. x is the input's projection: a block of `size` for each gate.
class Recurrence {
 public:
  Recurrence(const Arguments& args, int64_t gates)
      : precision(args.name(), args.arg("x")),
        size(checked_size(args, gates)),
        weight(read(args, "weight", {size, gates * size})),
        steps(args) {}

  // Undefined for None.
  at::Tensor read(const Arguments& args, const char* name, c10::SymIntArrayRef shape) const {
    if (!args[name].isNone()) {
      check_dtype(args.name(), args.arg(name), Dtypes::kFloats);
      check_same_device(args.name(), args.arg(name), args.arg("x"));
      check_shape_is(args.name(), args.arg(name), shape, "the layer's");
    }
    return precision.input(optional_tensor(args, name));
  }

  at::Tensor first_state(const Arguments& args, const char* name) const {
    const int64_t sequences = args.tensor("offsets").size(0) - 1;
    const at::Tensor given = read(args, name, {sequences, size});
    return given.defined() ? steps.by_length(given) : weight.new_zeros({sequences, size});
  }

  std::vector<at::Tensor> inputs(const Arguments& args, const at::Tensor& bias) const {
    return steps.split(add_defined(precision.input(args.tensor("x")), bias));
  }

  at::Tensor result(at::TensorList states) const { return precision.result(steps.join(states)); }

  FullPrecision precision;
  int64_t size;
  at::Tensor weight;
  TimeSteps steps;

 private:
  static int64_t checked_size(const Arguments& args, int64_t gates) {
    check_offsets(args);
    const int64_t width = args.tensor("x").sym_size(1).guard_int(__FILE__, __LINE__);
    PADDLE_COMPAT_CHECK(args.name(), width > 0 && width % gates == 0,
                        "x's width must be a positive multiple of ", gates, ", but it is ", width);
    return width / gates;
  }
};

// The blocks are the update gate, the reset gate and the candidate. Unlike torch's GRU, it resets
// the state before the product. The weight's shape misleads: it is two matrices, end to end.
TensorVector gru(const Arguments& args) {
  const Activation gate = activation(args, "gate_activation");
  const Activation squash = activation(args, "activation");
  const bool origin_mode = args["origin_mode"].toBool();
  const Recurrence layer(args, 3);
  const int64_t size = layer.size;
  const at::Tensor flat = layer.weight.flatten();
  const at::Tensor gate_weight = flat.slice(0, 0, 2 * size * size).view({size, 2 * size});
  const at::Tensor candidate_weight = flat.slice(0, 2 * size * size).view({size, size});

  at::Tensor h = layer.first_state(args, "h0");
  std::vector<at::Tensor> hidden;
  for (const at::Tensor& x : layer.inputs(args, layer.read(args, "bias", {1, 3 * size}))) {
    h = h.narrow(0, 0, x.size(0));
    const at::Tensor gates = gate(x.slice(1, 0, 2 * size).addmm(h, gate_weight));
    const at::Tensor update = gates.slice(1, 0, size);
    const at::Tensor candidate =
        squash(x.slice(1, 2 * size).addmm(h * gates.slice(1, size), candidate_weight));
    h = origin_mode ? candidate.lerp(h, update) : h.lerp(candidate, update);
    hidden.push_back(h);
  }
  return {layer.result(hidden)};
}

// The blocks are the candidate and the input, forget and output gates. With peepholes, the bias
// goes on with each gate's weights for the cell.
TensorVector lstm(const Arguments& args) {
  const Activation gate = activation(args, "gate_activation");
  const Activation squash_cell = activation(args, "cell_activation");
  const Activation squash_candidate = activation(args, "candidate_activation");
  const bool use_peepholes = args["use_peepholes"].toBool();
  const Recurrence layer(args, 4);
  const int64_t size = layer.size;
  const at::Tensor bias = layer.read(args, "bias", {1, (use_peepholes ? 7 : 4) * size});
  const std::vector<at::Tensor> biases = bias.split(size, 1);

  at::Tensor h = layer.first_state(args, "h0");
  at::Tensor c = layer.first_state(args, "c0");
  std::vector<at::Tensor> hidden;
  std::vector<at::Tensor> cells;
  for (const at::Tensor& x : layer.inputs(args, bias.slice(1, 0, 4 * size))) {
    const auto blocks = x.addmm(h.narrow(0, 0, x.size(0)), layer.weight).split(size, 1);
    const auto gate_of = [&](size_t block) {
      return gate(use_peepholes ? blocks[block].addcmul(c, biases[3 + block]) : blocks[block]);
    };
    c = c.narrow(0, 0, x.size(0));
    c = (squash_candidate(blocks[0]) * gate_of(1)) + (c * gate_of(2));
    h = gate_of(3) * squash_cell(c);
    hidden.push_back(h);
    cells.push_back(c);
  }
  return {layer.result(hidden), layer.result(cells)};
}

// Writes one sequence's best tags. The rows of `transition` are the scores for starting, for
// ending, and then for leaving each tag. Of equal scores the lowest tag wins.
template <class T>
void viterbi(const T* emission, const T* transition, int64_t length, int64_t tags, int64_t* path) {
  std::vector<T> scores(tags);
  std::vector<int64_t> previous(length * tags);
  const auto best_step = [&](const T* costs, int64_t stride) {
    std::pair<T, int64_t> best{std::numeric_limits<T>::lowest(), 0};
    for (int64_t from = 0; from < tags; ++from) {
      if (const T score = scores[from] + costs[from * stride]; score > best.first) {
        best = {score, from};
      }
    }
    return best;
  };
  std::vector<T> next(transition, transition + tags);
  for (int64_t step = 0; step < length; ++step) {
    for (int64_t tag = 0; tag < tags; ++tag) {
      if (step > 0) {
        std::tie(next[tag], previous[(step * tags) + tag]) =
            best_step(transition + (2 * tags) + tag, tags);
      }
      next[tag] += emission[(step * tags) + tag];
    }
    scores.swap(next);
  }
  int64_t tag = best_step(transition + tags, 1).second;
  for (int64_t step = length - 1; step >= 0; --step) {
    path[step] = tag;
    tag = previous[(step * tags) + tag];
  }
}

// The sequences of a padded x.
std::vector<Span> padded_spans(const Arguments& args) {
  const int64_t longest = args.tensor("x").size(1);
  std::vector<Span> spans;
  for (const int64_t length : integers_on_host(args.tensor("lengths"))) {
    PADDLE_COMPAT_CHECK(args.name(), 0 <= length && length <= longest, "lengths must be from 0 to ",
                        longest, ", but one is ", length);
    spans.push_back({.start = std::ssize(spans) * longest, .length = length});
  }
  return spans;
}

template <class T>
void decode_on_host(const Arguments& args, const std::vector<Span>& spans, int64_t* path) {
  const auto on_host = [&](const char* name) {
    return args.tensor(name).to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  };
  const at::Tensor x = on_host("x");
  const at::Tensor transition = on_host("transition");
  const int64_t tags = x.size(-1);
  for (const auto [start, length] : spans) {
    viterbi(x.const_data_ptr<T>() + (start * tags), transition.const_data_ptr<T>(), length, tags,
            path + start);
  }
}

// x is [row, tag] with offsets, and gives [row, 1]. Or it is [sequence, step, tag] with lengths,
// and gives [sequence, step], padded with 0.
TensorVector crf_decoding(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const bool is_padded = !args["lengths"].isNone();
  PADDLE_COMPAT_CHECK(args.name(), is_padded == args["offsets"].isNone(),
                      "either offsets or lengths must be given, but not both");
  if (is_padded) {
    check_rank(args, "x", 3, 3);
    check_integers(args, "lengths");
    check_shape_is(args.name(), args.arg("lengths"), {x.sym_size(0)}, "the batch's");
  } else {
    check_offsets(args);
  }
  check_dtype(args.name(), args.arg("x"), Dtypes::kFloats);
  check_dtype(args.name(), args.arg("transition"), Dtypes::kFloats);
  check_same_device(args.name(), args.arg("transition"), args.arg("x"));
  const c10::SymInt tags = x.sym_size(-1);
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), tags.sym_gt(0), "x must have tags, but its shape is ",
                               x.sym_sizes());
  check_shape_is(args.name(), args.arg("transition"), {tags + 2, tags}, "the tags'");
  const std::array shape{x.sym_size(0), is_padded ? x.sym_size(1) : c10::SymInt(1)};
  if (x.is_meta()) {
    return {x.new_empty_symint(shape, at::kLong)};
  }
  const at::Tensor path = at::zeros_symint(shape, at::kLong);
  const auto decode =
      x.scalar_type() == at::kDouble ? decode_on_host<double> : decode_on_host<float>;
  decode(args, is_padded ? padded_spans(args) : spans_of(args), path.mutable_data_ptr<int64_t>());
  return {path.to(x.device())};
}

// Follows each beam of a search back from its last step. ids and parents are [step, batch, beam].
TensorVector gather_tree(const Arguments& args) {
  const at::Tensor& ids = args.tensor("ids");
  check_rank(args, "ids", 3, 3);
  check_integers(args, "parents");
  check_same_device(args.name(), args.arg("parents"), args.arg("ids"));
  check_shape_is(args.name(), args.arg("parents"), ids.sym_sizes(), "ids'");
  const int64_t steps = ids.sym_size(0).guard_int(__FILE__, __LINE__);
  if (steps == 0) {
    return {ids.clone()};
  }
  const at::Tensor parents = args.tensor("parents").to(at::kLong);
  std::vector<at::Tensor> paths(steps);
  paths.back() = ids[steps - 1];
  at::Tensor beams = parents[steps - 1];
  for (int64_t step = steps - 2; step >= 0; --step) {
    paths[step] = ids[step].gather(1, beams);
    beams = parents[step].gather(1, beams);
  }
  return {at::stack(paths)};
}

// x's batch is clips of seg_num frames. A share of the channels comes from the frame before, and as
// many from the frame after. Paddle counts them in float32, and rounds down.
TensorVector temporal_shift(const Arguments& args) {
  check_rank(args, "x", 4, 4);
  const DataFormat format(args);
  const at::Tensor x = format.to_aten(args.tensor("x"));
  const int64_t frames = args["seg_num"].toInt();
  const auto ratio = static_cast<float>(args["shift_ratio"].toDouble());
  PADDLE_COMPAT_CHECK(args.name(), frames > 0, "seg_num must be positive, but it is ", frames);
  PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), (x.sym_size(0) % frames).sym_eq(0), "the batch of ",
                               x.sym_size(0), " is not a multiple of seg_num, which is ", frames);
  PADDLE_COMPAT_CHECK(args.name(), 0 <= ratio && ratio <= 0.5F,
                      "shift_ratio must be from 0 to 0.5, but it is ", ratio);
  const auto channels = static_cast<float>(x.sym_size(1).guard_int(__FILE__, __LINE__));
  const auto delayed = static_cast<int64_t>(channels * ratio);
  const auto shifted = static_cast<int64_t>(2 * channels * ratio);
  const at::Tensor clips = x.unflatten(0, {-1, frames});
  const at::Tensor padded =
      at::constant_pad_nd(clips.slice(2, 0, shifted), {0, 0, 0, 0, 0, 0, 1, 1});
  const at::Tensor out =
      at::cat({padded.slice(2, 0, delayed).narrow(1, 0, frames),
               padded.slice(2, delayed).narrow(1, 2, frames), clips.slice(2, shifted)},
              2);
  return {format.from_aten(out.flatten(0, 1))};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define_composite(m,
                   "gru(Tensor x, Tensor offsets, Tensor weight, Tensor? bias=None, "
                   R"(Tensor? h0=None, bool is_reverse=False, str gate_activation="sigmoid", )"
                   R"(str activation="tanh", bool origin_mode=False) -> Tensor)",
                   gru);
  define_composite(m,
                   "lstm(Tensor x, Tensor offsets, Tensor weight, Tensor bias, Tensor? h0=None, "
                   "Tensor? c0=None, bool use_peepholes=True, bool is_reverse=False, "
                   R"(str gate_activation="sigmoid", str cell_activation="tanh", )"
                   R"(str candidate_activation="tanh") -> (Tensor, Tensor))",
                   lstm);
  define(m, {.forward = {"crf_decoding(Tensor x, Tensor transition, Tensor? offsets=None, "
                         "Tensor? lengths=None) -> Tensor",
                         crf_decoding, nullptr},
             .gradient = {},
             .jvp = nullptr});
  define_composite(m, "gather_tree(Tensor ids, Tensor parents) -> Tensor", gather_tree);
  define_composite(m,
                   "temporal_shift(Tensor x, int seg_num, float shift_ratio=0.25, "
                   R"(str data_format="NCHW") -> Tensor)",
                   temporal_shift);
}

}  // namespace paddle_compat
