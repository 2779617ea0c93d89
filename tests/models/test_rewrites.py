"""Each pass fires on its pattern and on nothing like it, and changes no result."""

import pytest
import torch
from torch import fx
from torch.nn import functional

import paddle_compat
from paddle_compat import nn
from paddle_compat._models import formulas, rewrites
from paddle_compat._models.module import LoadedModel, OptimizedModel
from paddle_compat._models.optimizing import frozen_copy
from paddle_compat._models.rewrites import (
    activations,
    affine,
    attention,
    chains,
    constants,
    convolutions,
    direct,
    epilogues,
    linear,
    selection,
    shapes,
    unfusing,
)

ops = torch.ops.paddle_compat
# x is [2, 4, 4, 4], so that a vector broadcasts along the wrong axis too.
WEIGHTS = {
    **dict.fromkeys(["a", "b", "c", "d"], (1,)),
    **dict.fromkeys(["bias", "gamma", "beta", "conv_bias_1"], (4,)),
    "k3": (4, 4, 3, 3),
    "k1": (4, 4, 1, 1),
    "grouped": (4, 2, 3, 3),
    "channels": (4, 1, 1),
    "matrix": (4, 4),
}


class Weights:
    """Reading an attribute adds it to the graph."""

    def __init__(self, tracer):
        self.tracer = tracer

    def __getattr__(self, name):
        return self.tracer.create_proxy("get_attr", name, (), {})

    def call(self, function, *args):
        return self.tracer.create_proxy("call_function", function, args, {})

    def layer(self, name, x):
        return self.tracer.create_proxy("call_module", name, (x,), {})


def built(function):
    model, graph = LoadedModel(), fx.Graph()
    model.input_names, model.output_names = {"x": "x"}, ["out"]
    for name, shape in WEIGHTS.items():
        model.register_parameter(name, torch.nn.Parameter(torch.randn(shape)))
    model.register_buffer("mean", torch.randn(4))
    model.register_buffer("var", torch.rand(4) + 0.5)
    model.dropout, model.downscale = nn.Dropout(), nn.Dropout(mode="downscale_in_infer")
    tracer = fx.proxy.GraphAppendingTracer(graph)
    x = tracer.create_proxy("placeholder", "x", (), {})
    graph.output(tracer.create_arg(function(x, Weights(tracer))))
    return model.eval(), graph


def steps(model):
    calls = (node.target for node in model.graph.nodes if node.op.startswith("call"))
    return " ".join(getattr(each, "__name__", each) for each in calls)


def conv(x, weight, bias=None, padding=0, groups=1, data_format="NCHW", op=ops.conv2d):
    return op(x, weight, bias, [1, 1], [padding] * 2, "EXPLICIT", [1, 1], groups, data_format)


def fused(*args, **kwargs):
    return conv(*args, **kwargs, op=ops.fused_conv2d)


def transposed(x, w):
    return conv(x, w.grouped, groups=2, op=ops.conv2d_transpose)


def norm(x, w, data_format="NCHW", *rest):
    return ops.batch_norm(
        x, w.mean, w.var, w.gamma, w.beta, 0.9, 0.1, data_format, w.training, *rest
    )


def pooled(x, padding, ceil_mode=False):
    return ops.max_pool2d(x, [2, 2], [2, 2], [padding], "EXPLICIT", ceil_mode, version="3.3")


def shared(value, use):
    return use(value), value


def chain(x, w):
    return ops.scale_shift(ops.hardswish(ops.scale_shift(x, w.a, w.b)), w.c, w.d)


def image(x, w):
    return conv(x, w.k1)


def forked(x, w):
    return ops.scale_shift(x, w.a, w.b), x


def projected(x):
    return x.reshape([4, 2, 4, 4]).permute([1, 0, 2, 3])


def excited(x, w):
    return x * ops.hardsigmoid(conv(x.mean([2, 3], True), w.k1, w.bias), 0.2, 0.5)


def activated(x, w):
    return ops.fused_conv2d(x, w.k1, w.bias, activation="hardswish")


# For each pass: a graph, and its steps afterwards, or None if it must stay as it is.
CASES = {
    convolutions.fuse_bias: [
        (lambda x, w: conv(x, w.k3) + w.bias.unsqueeze(-1).unsqueeze(-1), "conv2d"),
        (lambda x, w: w.bias.reshape([1, -1, 1, 1]) + transposed(x, w), "conv2d_transpose"),
        (lambda x, w: conv(x, w.k1, data_format="NHWC") + w.bias, "conv2d"),
        (lambda x, w: conv(x, w.k1) + w.bias, None),
        (lambda x, w: conv(x, w.k1) + w.a, None),
        (lambda x, w: conv(x, w.k1) + w.bias.reshape([1, 1, 4, 1, 1]), None),
        (lambda x, w: conv(x, w.k1, w.beta) + w.bias.reshape([4, 1, 1]), None),
        (lambda x, w: conv(x, w.k1) + w.bias.reshape([x.size(1), 1, 1]), None),
        (lambda x, w: shared(conv(x, w.k1), lambda y: y + w.bias.reshape([4, 1, 1])), None),
    ],
    linear.fuse_bias: [
        (lambda x, w: torch.matmul(x, w.matrix) + w.bias, "linear"),
        (lambda x, w: torch.matmul(w.matrix, x) + w.bias, None),
        (lambda x, w: torch.matmul(x, w.matrix) + w.channels, None),
        (lambda x, w: shared(torch.matmul(x, w.matrix), lambda y: y + w.bias), None),
    ],
    chains.fuse_scale_shift: [
        (lambda x, w: w.a * x + w.b, "scale_shift"),
        (lambda x, w: w.b + x * w.a, "scale_shift"),
        (lambda x, w: x * w.bias + w.b, None),
        (lambda x, w: 2 * w.a + w.b + x, None),
        (lambda x, w: shared(x * w.a, lambda y: y + w.b), None),
    ],
    chains.fuse_scaled_hardswish: [
        (chain, "scaled_hardswish"),
        (lambda x, w: ops.scale_shift(ops.hardswish(x), w.c, w.d), None),
        (
            lambda x, w: shared(
                ops.scale_shift(x, w.a, w.b), lambda y: ops.scale_shift(ops.hardswish(y), w.c, w.d)
            ),
            None,
        ),
    ],
    epilogues.fuse_epilogues: [
        (lambda x, w: ops.hardswish(norm(x, w)), "_batch_norm_epilogue"),
        (
            lambda x, w: functional.silu(x + norm(conv(x, w.k1, w.bias), w)) + x,
            "conv2d _batch_norm_epilogue",
        ),
        (
            lambda x, w: (lambda a, b: ops.hardswish(a) + b)(norm(image(x, w), w), norm(x + 5, w)),
            "conv2d _batch_norm_epilogue add batch_norm add",
        ),
        (
            lambda x, w: (lambda a: a + conv(norm(x, w), w.k1).detach())(norm(x + 5, w)),
            None,
        ),
        (lambda x, w: norm(x, w) + x.size(0), None),
        (lambda x, w: functional.silu(norm(x, w, "NHWC")), None),
        (lambda x, w: shared(norm(x, w), ops.hardswish), None),
        (
            lambda x, w: (
                ops.hardswish(w.a * conv(x, w.k1, w.bias) + w.b + x) * w.channels + w.d + x
            ),
            "conv2d _epilogue",
        ),
        (
            lambda x, w: functional.hardtanh(conv(x, w.k1, w.bias) * w.a, 0.0, 6.0),
            "conv2d _epilogue",
        ),
        (
            lambda x, w: torch.relu(torch.sigmoid(transposed(x, w))),
            "conv2d_transpose _epilogue relu",
        ),
        (lambda x, w: conv(x, w.k1, w.bias) + conv(x, w.k1, w.beta), "conv2d conv2d _epilogue"),
        (lambda x, w: functional.hardtanh(conv(x, w.k1), 0.0, 5.0), None),
        (lambda x, w: conv(x, w.k1, w.bias), None),
        (lambda x, w: conv(x, w.k1) * w.bias, None),
        (lambda x, w: conv(x, w.k1) * x, None),
        (lambda x, w: (lambda y: y + y)(conv(x, w.k1)), None),
        (lambda x, w: conv(x, w.k1) + x.mean([2, 3], True), None),
        (lambda x, w: torch.relu(conv(x, w.k1, w.bias, data_format="NHWC")), None),
        (lambda x, w: shared(conv(x, w.k1, w.bias), torch.relu), None),
    ],
    epilogues.fuse_gates: [
        (lambda x, w: excited(image(x, w), w), "conv2d mean conv2d _gate"),
        (lambda x, w: (lambda y: y + excited(y, w))(image(x, w)), "conv2d mean conv2d _gate"),
        (lambda x, w: x + excited(image(x, w), w), "conv2d mean conv2d _gate add"),
        (lambda x, w: conv(excited(image(x, w), w), w.k3), "conv2d mean conv2d _gate conv2d"),
        (lambda x, w: torch.sigmoid(image(x, w).mean([2, 3], True)) * x, "conv2d mean _gate"),
        (lambda x, w: x * torch.sigmoid(image(x, w)), None),
        (lambda x, w: shared(torch.sigmoid(image(x, w).mean([2, 3], True)), lambda y: x * y), None),
    ],
    activations.pool_before_relu: [
        (lambda x, w: pooled(torch.relu(x), 1) * w.a, "max_pool2d relu mul"),
        (lambda x, w: pooled(torch.relu(x), 1), None),
        (lambda x, w: pooled(torch.relu(x), 2) / 8, None),
        (lambda x, w: pooled(torch.relu(x), 1, ceil_mode=True) / 8, None),
        (lambda x, w: shared(torch.relu(x), lambda y: pooled(y, 0) / 8), None),
    ],
    convolutions.free_weight_layouts: [
        (lambda x, w: (transposed(x, w), x * 3), "conv2d_transpose mul contiguous"),
        (lambda x, w: transposed(x, w).contiguous(), None),
    ],
    convolutions.free_layouts: [
        (lambda x, w: (conv(x, w.k3) * 2, x * 3), "fused_conv2d mul mul contiguous"),
        (lambda x, w: x * w.a, None),
    ],
    constants.remove_dropout: [
        (lambda x, w: w.layer("dropout", x) * 2, "mul"),
        (lambda x, w: w.layer("downscale", x), None),
    ],
    constants.fold_constants: [
        (lambda x, w: x * (w.a + w.bias).reshape([4, 1, 1]).exp(), "mul"),
        (lambda x, w: (x * 2, w.a + 1), "mul clone"),
        (lambda x, w: (w.matrix * 2)[: x.size(0)].t(), "size getitem t clone"),
        (lambda x, w: x.to(w.a.dtype), None),
        (lambda x, w: x + w.a.expand(2**20 + 1)[: x.size(0)].sum(), None),
    ],
    unfusing.split_scaled_hardswish: [
        (
            lambda x, w: ops.scaled_hardswish(x, w.a, w.b, w.c, w.d),
            "scale_shift hardswish scale_shift",
        ),
    ],
    unfusing.split_scale_shift: [(lambda x, w: ops.scale_shift(x, w.a, w.b), "mul add")],
    unfusing.split_activations: [
        (activated, "conv2d hardswish"),
        (lambda x, w: ops.fused_conv2d(x, w.k3, constant_weight=True), "conv2d"),
        (
            lambda x, w: ops.fused_batch_norm(x, w.mean, w.var, activation="swish"),
            "batch_norm silu",
        ),
    ],
    affine.fold_into_previous_convolution: [
        (lambda x, w: norm(conv(x, w.k3, w.bias), w) * 3 + w.channels, "conv2d"),
        (lambda x, w: w.conv_bias_1 - (conv(x, w.k1) * 2 + 9), "conv2d sub"),
        (lambda x, w: ops.scale_shift(norm(transposed(x, w), w), w.a, w.b), "conv2d_transpose"),
        (lambda x, w: norm(conv(x, w.k1, data_format="NHWC"), w, "NHWC") * w.bias, "conv2d"),
        (lambda x, w: ops.batch_norm(conv(x, w.k3), w.mean, w.var), "conv2d"),
        (lambda x, w: norm(conv(x, w.k1), w, "NHWC"), None),
        (lambda x, w: norm(conv(x, w.k1), w, "NCHW", False), None),
        (lambda x, w: conv(x, w.k1) * w.bias, None),
        (lambda x, w: conv(x, w.k1) * x, None),
        (lambda x, w: conv(x, w.k1) * 1e39, None),
        (lambda x, w: conv(x, w.k1, x[0, 0, 0]) * 2, None),
        (lambda x, w: ops.hardswish(conv(x, w.k1, w.bias)) * 2, None),
        (lambda x, w: shared(conv(x, w.k1), lambda y: y * 2), None),
    ],
    activations.fuse_into_convolution: [
        *(
            (lambda x, w, function=function: function(fused(x, w.k3)), "fused_conv2d")
            for function in (torch.relu, torch.sigmoid, functional.silu, ops.hardswish)
        ),
        (lambda x, w: torch.relu(activated(x, w)), None),
        (lambda x, w: shared(fused(x, w.k3), torch.relu), None),
    ],
    affine.fold_into_next_convolution: [
        (
            lambda x, w: conv(
                ops.scale_shift(ops.hardswish(conv(x, w.k1, w.bias)), w.a, w.b), w.k1, w.beta
            ),
            "conv2d hardswish conv2d",
        ),
        (
            lambda x, w: conv(
                ops.scale_shift(ops.hardswish(conv(x, w.k1, w.bias)), w.a, w.b), w.k1, padding=1
            ),
            None,
        ),
        (
            lambda x, w: conv(
                ops.scale_shift(ops.hardswish(conv(x, w.k1, w.bias)), w.a, w.b), w.k3
            ),
            None,
        ),
        (
            lambda x, w: conv(
                ops.scale_shift(ops.hardswish(conv(x, w.k1, w.bias)), w.channels, w.b), w.k1
            ),
            None,
        ),
        (lambda x, w: conv(ops.scale_shift(x.long(), w.a, w.b), w.k1), None),
        (lambda x, w: conv(ops.scale_shift(conv(x, w.k3), w.a, w.b), w.k1), "conv2d conv2d"),
        (lambda x, w: conv(ops.scale_shift(torch.relu(x), w.a, w.b), w.k1), None),
    ],
    constants.detach_early: [
        (lambda x, w: norm(torch.detach(conv(x, w.k1)), w), "detach conv2d batch_norm"),
        (lambda x, w: torch.detach(torch.relu(x * w.a)), "detach mul relu"),
        (lambda x, w: shared(conv(x, w.k1), torch.detach), None),
        (lambda x, w: torch.detach(x + torch.relu(x)), None),
    ],
    selection.check_for_ties: [
        (lambda x, w: w.call(formulas.stable_topk, x, 2, 1, True)[0], "checked_topk getitem"),
        (lambda x, w: x.topk(2)[0], None),
    ],
    epilogues.join_means: [
        (
            lambda x, w: ops._gate(x, x.mean([2, 3], True) * w.a, None, "sigmoid"),
            "_with_mean getitem getitem mul _gate",
        ),
        (lambda x, w: ops._gate(x, x.mean([1, 3], True), None, "sigmoid"), None),
        (lambda x, w: ops._gate(x, x, None, "sigmoid") + x.mean([2, 3], True), None),
    ],
    linear.fuse_activation: [
        (lambda x, w: functional.silu(ops.linear(x, w.matrix, w.bias)), "_linear_epilogue"),
        (
            lambda x, w: torch.relu(ops.linear(x[0, 0], w.matrix, w.bias)),
            "getitem _linear_epilogue",
        ),
        (lambda x, w: torch.relu(ops.linear(x, w.matrix)), None),
        (lambda x, w: shared(ops.linear(x, w.matrix, w.bias), torch.relu), None),
    ],
    epilogues.fuse_forks: [
        (
            lambda x, w: forked(ops._epilogue(x, w.bias, activation="relu"), w),
            "_forked_epilogue getitem getitem",
        ),
        (lambda x, w: forked(ops._epilogue(x, w.bias, w.c), w), None),
        (lambda x, w: forked(torch.relu(x), w), None),
    ],
    attention.unbind_projections: [
        (
            lambda x, w: (lambda y: y[1,] @ y[0,])(projected(x)),
            "reshape permute contiguous unbind getitem getitem matmul",
        ),
        (lambda x, w: (lambda y: y[1,] @ y[1,])(projected(x)), None),
        (lambda x, w: (lambda y: y[1,] @ y[0,] + y)(projected(x)), None),
        (lambda x, w: (lambda y: (y[1,], y[0,]))(projected(x)), None),
    ],
    direct.call_directly: [
        (lambda x, w: ops.hardswish(conv(x, w.k1)), "conv2d hardswish"),
        (lambda x, w: ops.lerp(x, x * 2, 0.5), None),
    ],
    convolutions.mark_constant_weights: [
        (lambda x, w: fused(x, w.k3), "fused_conv2d"),
        (lambda x, w: fused(x, x), None),
    ],
}
each_case = pytest.mark.parametrize(
    ("rewrite", "function", "expected"),
    [
        pytest.param(
            rewrite, *case, id=f"{rewrite.__module__.split('.')[-1]}.{rewrite.__name__}-{n}"
        )
        for rewrite, cases in CASES.items()
        for n, case in enumerate(cases)
    ],
)


FOR_TRAINING = {*rewrites.SIMPLIFICATIONS, *rewrites.EAGER_FUSIONS, *rewrites.UNFUSING}
FOR_INFERENCE = {*rewrites.FOLDS, *rewrites.INFERENCE_FUSIONS}


def before_and_after(rewrite, function):
    """Two GraphModules, since a LoadedModel would add fusions of its own."""
    results = []
    for passes in ([], [shapes.annotate, rewrite]):
        torch.manual_seed(0)
        model, graph = built(function)
        if rewrite not in FOR_TRAINING:
            original, model = model, OptimizedModel()
            graph = frozen_copy(model, original, graph)
        with torch.no_grad():
            rewrites.rewrite(model, graph, passes)
        graph.lint()
        module = fx.GraphModule(torch.nn.Module(), fx.Graph())
        for name, tensor in model.named_parameters():
            module.register_parameter(name, tensor)
        for name, tensor in model.named_buffers():
            module.register_buffer(name, tensor)
        for name, layer in model.named_children():
            module.add_module(name, layer)
        module.graph = graph
        results.append(module.train(rewrite in FOR_TRAINING))
    return results


def everything_from(model):
    """The outputs, every gradient and the statistics."""
    torch.manual_seed(1)
    x = torch.randn(2, 4, 4, 4, requires_grad=model.training)
    outputs = model(x)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    if not model.training:
        return outputs
    torch.autograd.backward(outputs, [torch.randn(each.shape) for each in outputs])
    gradients = {name: each.grad for name, each in model.named_parameters()}
    return outputs, x.grad, gradients, dict(model.named_buffers())


def test_every_pass_has_cases():
    assert {*CASES, shapes.annotate} == FOR_TRAINING | FOR_INFERENCE


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, w: torch.relu(norm(image(x, w), w)) * 2, (None, 4, None, None)),
        (lambda x, w: conv(image(x, w).mean([2, 3], True), w.k1) + w.a, (None, 4, 1, 1)),
        (lambda x, w: conv(image(x, w).mean([2, 3], True), w.k1, padding=1), (None, 4, None, None)),
        (lambda x, w: image(x, w).mean([2, 3], True) + w.bias, (None, 4, 1, 4)),
        (lambda x, w: torch.cat([pooled(image(x, w), 0), x]), (None,) * 4),
        (lambda x, w: image(x, w) + x.size(0), None),
        (lambda x, w: image(x, w).mean([2, 3]), None),
        (lambda x, w: torch.relu(x), None),
    ],
)
def test_shapes(function, expected):
    model, graph = built(function)
    rewrites.rewrite(model, graph, [shapes.annotate])
    assert graph.output_node().args[0].meta.get("shape") == expected


@each_case
def test_where_it_fires(rewrite, function, expected):
    before, after = before_and_after(rewrite, function)
    assert (after.code == before.code) == (expected is None)
    assert steps(after) == (expected or steps(before))


@each_case
def test_it_changes_no_result(rewrite, function, expected):
    before, after = map(everything_from, before_and_after(rewrite, function))
    torch.testing.assert_close(after, before, rtol=1e-4, atol=1e-4)


def test_an_optimized_weights_layout_does_not_reach_the_outputs():
    model, graph = built(lambda x, w: (transposed(x, w), w.k3 * x.sum(), conv(x, w.k3)))
    model.graph = graph
    fast, x = paddle_compat.optimize(model), torch.randn(2, 4, 4, 4)
    for run in (fast, fast._plain_forward):
        assert [each.is_contiguous() for each in run(x)] == [True] * 3
