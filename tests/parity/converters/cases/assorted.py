"""Less common operators of arithmetic, shapes, activation and normalisation."""

import paddle

from parity.converters.case import (
    F,
    Input,
    function,
    layer,
    op,
    parameter,
    static,
)

X = Input([None, (4, 5)])
TIED = Input([None, 4], step=1)
IMAGE = Input([None, 4, 2, 2])
NEWEST = {"releases": ["3.3.1"]}


def distances(x, y):
    return [paddle.dist(x, y, p) for p in (2, 1, 4, 0, float("inf"), float("-inf"))]


def partial(x, y):
    kinds, spans = ("partial_concat", "partial_sum"), [(1, 2), (2, -1)]
    return [
        op(kind, {"X": [x, y]}, start_index=start, length=length)
        for kind in kinds
        for start, length in spans
    ] + [op("partial_concat", {"X": [x, y]}, start_index=-2, length=2)]


def data_norm(x):
    size, total, squares = (parameter([4], positive=True) for _ in range(3))
    slots = {"X": x, "BatchSize": size, "BatchSum": total, "BatchSquareSum": squares}
    outputs, affine = ["Y", "Means", "Scales"], {"scale_w": parameter([4]), "bias": parameter([4])}
    scaled = op("data_norm", {**slots, **affine}, outputs, enable_scale_and_shift=True)
    return op("data_norm", slots, outputs), scaled


def spectral_norm(x):
    u, v = (parameter([size], trainable=False) for size in (2, 3))
    return op("spectral_norm", {"Weight": x, "U": u, "V": v}, power_iters=2)


def lrn(x, **attributes):
    return op("lrn", {"X": x}, ["Out", "MidOut"], n=3, k=1.5, alpha=0.5, beta=0.75, **attributes)


CASES = [
    function("dist", distances, X, Input([(4, 5)])),
    function("dist_tied", distances, TIED, Input([4], step=1)),
    static("old_dist", lambda x, y: op("dist", {"X": x, "Y": y}, p=2.0), X, X),
    static("partial", partial, Input([None, 4]), Input([None, 4])),
    function(  # test_edited_layers.py makes these partial, which Paddle 3's Python cannot
        "joined",
        lambda x, y: [paddle.concat([x, y], 1), paddle.add_n([x, y])],
        Input([None, 4]),
        Input([None, 4]),
        **NEWEST,
    ),
    function("heaviside", lambda x, y: paddle.heaviside(x, y), TIED, Input([4])),
    function("copysign", lambda x, y: paddle.copysign(x, y), TIED, Input([4]), **NEWEST),
    function("rrelu", lambda x: F.rrelu(x, 0.125, 0.5, training=False), Input([None, 4])),
    layer(
        "weight_norm",
        lambda: paddle.nn.Sequential(paddle.nn.utils.weight_norm(paddle.nn.Linear(4, 2))),
        Input([None, 4]),
        releases=["2.6.2"],  # 3.3.1 saves the weight that the layer last computed
    ),
    function("norm", lambda x: paddle._C_ops.norm(x, 1, 0.25, False), X, **NEWEST),
    function(
        "antialias",
        lambda x: [
            F.interpolate(x, [2, 3], mode="bilinear", antialias=True),
            F.interpolate(x, scale_factor=0.7, mode="bicubic", antialias=True),
        ],
        Input([1, 1, (5, 6), (7, 4)], "float32"),
        cannot={"compile": "torch fails on sizes that vary", "onnx": "torch ignores the scale"},
        **NEWEST,
    ),
    function("logcumsumexp", lambda x: [paddle.logcumsumexp(x), paddle.logcumsumexp(x, 0)], X),
    function(
        "equal_all",
        lambda x, y: [paddle.equal_all(x, each) for each in (x * 1, x + 1, y, x[0])],
        Input([None, 2], "int64", 1, 1),
        Input([2, 2], "int64", 1, 1),
    ),
    function(
        "is_empty", lambda x: [paddle.is_empty(x), paddle.is_empty(x[2:])], X, data_dependent=True
    ),
    function("crop", lambda x: [paddle.crop(x, [1, -1], [1, 2]), paddle.crop(x, [2, 3])], X),
    function(
        "multiplex",
        lambda x, y, index: paddle.multiplex([x, y], index),
        X,
        X,
        Input([None, 1], "int32", 0, 1, including=[1, 0]),
    ),
    function("maxout", lambda x: [F.maxout(x, 2), F.maxout(x, 2, -1)], Input(IMAGE.shape, step=1)),
    function(
        "swiglu",
        lambda x, y: [paddle._C_ops.swiglu(x, y), paddle._C_ops.swiglu(x, None)],
        Input([None, 4]),
        Input([None, 4]),
        **NEWEST,
    ),
    layer(
        "SpectralNorm",
        lambda: paddle.nn.SpectralNorm([2, 3, 2], 1, 2, dtype="float64"),
        Input([2, 3, 2]),
    ),
    static("old_spectral_norm", spectral_norm, Input([2, 3])),
    static("data_norm", data_norm, Input([None, 4]), gradients=False),
    static(
        "lrn",
        lambda x: [lrn(x), lrn(x, data_format="NHWC")],
        Input([None, 4, 2, 3], "float32"),
        training=True,
    ),
]
