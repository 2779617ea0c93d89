"""Activations and the other functions of one tensor. Each input holds the function's kinks."""

import paddle

from parity.converters.case import F, Input, function, layer, op, parameter, static


def around(*kinks, low=-4, high=4, dtype="float64"):
    return Input([None, max(3, len(kinks))], dtype, low, high, including=kinks)


def each_of(*names):
    return lambda x: [getattr(paddle, name)(x) for name in names]


def ops(*types):
    return lambda x: [op(type, {"X": x}) for type in types]


def unary(type, **attributes):
    return lambda x: op(type, {"X": x}, **attributes)


def in_place(x):
    y = F.softmax_(F.elu_(F.leaky_relu_(paddle.tanh_(x * 1), 0.25)))
    return F.relu_(y).exp_().sqrt_()


POSITIVE = around(1, low=0.25)
UNIT = around(0, low=-0.9, high=0.9)
IMAGE = Input([None, 2, 2, 3], including=[0])
SELU = (1e-7, "for the gradient, Paddle multiplies the two constants in float32")
JAGGED = {"data_dependent": True, "cannot": {"script": "TorchScript has no jagged tensors"}}
OLD = ("1.8.5",)

CASES = [
    function("exponentials", each_of("exp", "expm1", "square", "erf", "abs"), around(0)),
    function("logarithms", each_of("log", "log2", "log10", "log1p"), POSITIVE),
    function("roots", each_of("sqrt", "rsqrt", "reciprocal"), POSITIVE),
    function(
        "special",
        each_of("lgamma", "digamma", "erfinv"),
        around(low=0.1, high=0.9),
        cannot={"onnx": "ONNX has none of these"},
    ),
    function("circular", each_of("sin", "cos", "tan", "asin", "acos", "atan"), UNIT),
    function("hyperbolic", each_of("sinh", "cosh", "tanh", "asinh", "atanh"), UNIT),
    function("acosh", each_of("acosh"), around(low=1.5)),
    function("rounding", each_of("floor", "ceil", "round", "trunc"), around(0.5, -2.5, 1, 1.5)),
    function("sign", each_of("sign"), around(0)),
    function("round_decimals", lambda x: paddle.round(x, 1), around(0.25), releases=("3.3.1",)),
    function("of_integers", each_of("abs", "trunc", "exp", "expm1"), around(0, dtype="int64")),
    function("logs_of_integers", each_of("log", "log2", "log1p"), around(low=1, dtype="int32")),
    function(
        "logit", lambda x: paddle.logit(x, 0.125), around(0, 0.125, 0.875, 1, low=0.2, high=0.8)
    ),
    function("logit_unlimited", lambda x: paddle.logit(x), around(low=0.1, high=0.9)),
    function(
        "rectifiers", lambda x: [F.relu(x), F.relu6(x), F.leaky_relu(x, 0.25)], around(0, 6, 7)
    ),
    function("hardswish", lambda x: F.hardswish(x), around(-3, 3, 0, 3.5, -3.5)),
    function("hardsigmoid", lambda x: F.hardsigmoid(x, 0.25, 0.75), around(-3, 1)),
    function("hardsigmoid_default", lambda x: F.hardsigmoid(x), around(-3, 3)),
    function("hardtanh", lambda x: F.hardtanh(x, -1.5, 2.0), around(-1.5, 2)),
    function(
        "sigmoids",
        lambda x: [F.sigmoid(x), F.swish(x), F.silu(x), F.log_sigmoid(x), F.softsign(x)],
        around(0),
    ),
    function("saturated", lambda x: [F.sigmoid(x), F.log_sigmoid(x), F.silu(x)], around(99, -99)),
    function("gelu", lambda x: F.gelu(x), around(0)),
    function("gelu_tanh", lambda x: F.gelu(x, True), around(0)),
    function("elu", lambda x: [F.elu(x, 0.5), F.elu(x, -2.0)], around(0)),
    function("selu", lambda x: F.selu(x, 1.5, 1.25), around(0)),
    function("selu_default", lambda x: F.selu(x), around(0), tolerance=SELU),
    function("celu", lambda x: [F.celu(x, 0.5), F.celu(x, -2.0)], around(0)),
    function("mish", lambda x: F.mish(x), around(0, 20, 21, -21)),
    function("softplus", lambda x: [F.softplus(x), F.softplus(x, 2, 3)], around(0, 1.5, 20, 21)),
    function(
        "shrinks",
        lambda x: [F.hardshrink(x, 1.5), F.softshrink(x, 1.5), F.tanhshrink(x)],
        around(-1.5, 1.5, 0),
    ),
    function("thresholded_relu", lambda x: F.thresholded_relu(x, 1.5), around(1.5, 0)),
    function(
        "thresholded_relu_value",
        lambda x: F.thresholded_relu(x, 1.5, -2.0),
        around(1.5),
        releases=("3.3.1",),
    ),
    function("stanh", lambda x: paddle.stanh(x, 0.75, 1.5), around(0)),
    function("softmax", lambda x: [F.softmax(x), F.softmax(x, 0), F.log_softmax(x, -2)], around()),
    function("softmax_0d", lambda x: [F.softmax(x), F.log_softmax(x)], Input([])),
    function("glu", lambda x: F.glu(x), Input([None, 4])),
    function("in_place", in_place, around(0), gradients=False),
    function(
        "float32",
        lambda x: [F.gelu(x), F.hardswish(x), F.hardsigmoid(x), F.mish(x), F.leaky_relu(x)],
        around(0, 3, -3, dtype="float32"),
    ),
    layer("prelu_shared", lambda: paddle.nn.PReLU(), IMAGE),
    layer("prelu_channels", lambda: paddle.nn.PReLU(2), IMAGE),
    layer("prelu_nhwc", lambda: paddle.nn.PReLU(3, data_format="NHWC"), IMAGE),
    layer("prelu_matrix", lambda: paddle.nn.PReLU(3), around(0)),
    *[
        static(f"old_prelu_{mode}", call, IMAGE)
        for mode, call in {
            "all": lambda x: op("prelu", {"X": x, "Alpha": parameter([1])}, mode="all"),
            "channel": lambda x: op(
                "prelu", {"X": x, "Alpha": parameter([1, 2, 1, 1])}, mode="channel"
            ),
            "element": lambda x: op(
                "prelu", {"X": x, "Alpha": parameter([1, 2, 2, 3])}, mode="element"
            ),
        }.items()
    ],
    static("old_smooth", ops("exp", "square", "erf", "sin", "cos", "atan", "tanh"), UNIT),
    static("old_inverses", ops("asin", "acos"), UNIT),
    static("old_positive", ops("log", "log1p", "sqrt", "rsqrt", "reciprocal"), POSITIVE),
    # No halves: 1.8.5 rounds them to even, but away from zero after the last whole SIMD vector.
    static("old_steps", ops("abs", "floor", "ceil", "round", "sign"), around(0, 1)),
    static(
        "old_sigmoids", ops("sigmoid", "swish", "logsigmoid", "softsign", "softplus"), around(0)
    ),
    static("old_rectifiers", ops("relu", "relu6", "leaky_relu", "brelu"), around(0, 6, 24, 25)),
    static("old_hard", ops("hard_sigmoid", "hard_swish"), around(-3, 3, -2.5, 2.5)),
    static("old_elus", ops("elu", "selu"), around(0), tolerance=SELU),
    static("old_elu", unary("elu", alpha=0.5), around(0)),
    static("old_gelu", ops("gelu"), around(0)),
    static("old_gelu_tanh", unary("gelu", approximate=True), around(0)),
    static(
        "old_shrinks",
        ops("hard_shrink", "softshrink", "tanh_shrink", "thresholded_relu", "stanh"),
        around(-0.5, 0.5, 1),
    ),
    static("old_softplus", ops("softplus"), around(20, 21, -21)),
    static("old_mish", ops("mish"), around(0, 20, 21, -21)),
    static("old_mish_threshold", unary("mish", threshold=2.0), around(), raises="threshold"),
    static("old_softmax", lambda x: op("softmax", {"X": x}, axis=1), IMAGE),
    static("old_relu6_threshold", unary("relu6", threshold=2.0), around(0, 2, 3), releases=OLD),
    static("old_swish_beta", unary("swish", beta=1.5), around(0), releases=OLD),
    static(
        "old_hard_swish_constants",
        unary("hard_swish", threshold=4.0, scale=5.0, offset=1.0),
        around(-1, 3, 4),
    ),
    static(
        "old_jagged", ops("relu", "tanh"), Input([None, 2], lengths=([1, 2], [3, 1, 2])), **JAGGED
    ),
]
