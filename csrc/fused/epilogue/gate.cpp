// Squeeze-excite's last steps, x * sigmoid(logits + bias), as one kernel each way where that is
// possible. See Note [Channel passes].

#include <torch/csrc/autograd/custom_function.h>

#include "composite/attributes.h"
#include "core/tracking.h"
#include "fused/epilogue/epilogue.h"
#include "fused/epilogue/loop.h"

namespace paddle_compat {

// x itself, for the gate, and its mean over each image. Autograd would spread the mean's gradient
// over a whole tensor and then add it to the gate's, where this takes one pass.
struct WithMean : torch::autograd::Function<WithMean> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  static constexpr bool is_traceable = true;  // by compiled autograd

  static Tensors forward(Context* /*ctx*/, const at::Tensor& x) {
    // Given x itself, Function would take a view, whose stride for a batch of 1 hides the layout.
    return {x.alias(), x.mean({2, 3}, true)};
  }

  static Tensors backward(Context* /*ctx*/, const Tensors& grads) {
    const c10::SymInt pixels = grads[0].sym_size(2) * grads[0].sym_size(3);
    return {grads[0].add(grads[1], c10::SymFloat(1.0) / c10::SymFloat(pixels))};
  }
};

namespace {

using channels::Call;
using channels::Pass;

bool is_hard(const Arguments& args) {
  return choice(args, "activation", {"sigmoid", "hardsigmoid"}) == "hardsigmoid";
}

bool suits_kernels(const at::Tensor& x, const at::Tensor& logits, const at::Tensor& bias) {
  return channels::is_image(x) && x.dim() == 4 &&
         logits.sizes() == at::IntArrayRef{x.size(0), x.size(1), 1, 1} &&
         logits.dtype() == x.dtype() && logits.device() == x.device() &&
         channels::is_vector_for(bias, x);
}

Call call_of(const Arguments& args, Pass pass, const at::Tensor& image, channels::Runner run) {
  Call call{.pass = pass, .settings = {}, .like = image};
  call.parameters = {args.tensor("logits"), optional_tensor(args, "bias")};
  call.settings.is_hard = is_hard(args);
  call.settings.adds_x = args["adds_x"].toBool();
  call.settings.slope = float32_attribute(args, "slope");
  call.settings.offset = float32_attribute(args, "offset");
  PADDLE_COMPAT_CHECK(
      args.name(),
      run == channels::by_aten || suits_kernels(image, call.parameters[0], call.parameters[1]),
      "the kernels do not take these tensors");
  return call;
}

TensorVector forward(const Arguments& args) {
  Call call = call_of(args, Pass::kGateValue, args.tensor("x"), channels::by_kernels);
  call.inputs = {call.like};
  call.wanted_outputs = {true};
  call.counter = channels::new_counter(call.like, call.parameters);
  return {channels::by_kernels(call).outputs[0], call.counter};
}

// The next convolution saves the result anyway. In float16 a small gate would leave too little of
// x.
std::vector<std::string_view> unread(const Arguments& args) {
  const bool from_result =
      args["saves_result"].toBool() && args.tensor("x").scalar_type() != at::kHalf;
  return {from_result ? "x" : "out"};
}

template <channels::Runner kRun>
TensorVector gradient(const Arguments& args) {
  const bool from_result = args["x"].isNone();
  const at::Tensor& g = args.tensor("out_grad");
  const OutputMask wanted = args.output_mask();
  Call call = call_of(args, Pass::kGateGradient, args.tensor(from_result ? "out" : "x"), kRun);
  check_shape_is(args.name(), args.arg("out_grad"), call.like.sym_sizes(), "x's");
  check_dtype_is(args.name(), args.arg("out_grad"), call.like.scalar_type(), "x's");
  check_same_device(args.name(), args.arg("out_grad"), args.arg("logits"));
  call.settings.from_result = from_result;
  call.counter = optional_tensor(args, "counter");
  call.inputs = {g, call.like};
  call.wanted_outputs = {wanted[0]};
  call.results_like = {wanted[1] ? call.parameters[0] : at::Tensor(),
                       wanted[2] ? call.parameters[1] : at::Tensor()};
  const channels::Outcome found = kRun(call);
  return {found.outputs[0], found.results[0], found.results[1]};
}

TensorVector with_mean(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  if (channels::are_plain({x}) && channels::is_image(x) && x.dim() == 4 && needs_gradient(x)) {
    const auto both = WithMean::apply(x);
    return {both[0], both[1]};
  }
  return {x, x.mean({2, 3}, true)};
}

TensorVector gate(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  const at::Tensor& logits = args.tensor("logits");
  const at::Tensor bias = optional_tensor(args, "bias");
  if (channels::are_plain({x, logits, bias}) && suits_kernels(x, logits, bias)) {
    return {call("_fused_gate", args.values().vec())[0]};
  }
  const at::Tensor biased = Epilogue{.bias = bias}.add_bias(logits);
  const at::Tensor out =
      x * (is_hard(args) ? call("hardsigmoid", {biased, args["slope"], args["offset"]})[0]
                         : biased.sigmoid());
  return {args["adds_x"].toBool() ? x + out : out};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m,
         {.operands = 3,
          .forward = {"_fused_gate(Tensor x, Tensor logits, Tensor? bias, str activation, "
                      "float slope, float offset, bool adds_x, bool saves_result) "
                      "-> (Tensor out, Tensor counter)",
                      forward, nullptr},
          .gradient = {"_fused_gate_grad(Tensor? x, Tensor logits, Tensor? bias, Tensor? out, "
                       "Tensor? counter, "
                       "Tensor out_grad, str activation, float slope, float offset, bool adds_x, "
                       "bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
                       gradient<channels::by_kernels>, gradient<channels::by_aten>},
          .unread = unread});
  define_composite(m, "_with_mean(Tensor(a) x) -> (Tensor(a), Tensor)", with_mean);
  // `saves_result` promises that nothing changes the result in place.
  define_composite(m,
                   "_gate(Tensor x, Tensor logits, Tensor? bias, str activation, float slope=0.0, "
                   "float offset=0.0, bool adds_x=False, bool saves_result=False) -> Tensor",
                   gate);
}

}  // namespace paddle_compat
