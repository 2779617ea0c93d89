"""Normalisation and dropout."""

import paddle

from parity.converters.case import (
    IS_FLUID,
    F,
    Input,
    fluid,
    function,
    layer,
    op,
    parameter,
    saved_as,
    static,
)

ROWS = Input([(3, 4), 2])
LINE = Input([(2, 3), 2, (3, 2)])
IMAGE = Input([(2, 3), 2, (2, 3), 2])
IMAGE_LAST = Input([(2, 3), (2, 3), 3, 2])
VOLUME = Input([2, 2, (2, 3), 2, 2])
FOUR_CHANNELS = Input([(2, 3), 4, (2, 3), 2])
PAIR = Input([2], gradient=False, low=0.5)


def batch_norms(training):
    layers = {
        "BatchNorm1D_rows": (ROWS, lambda: paddle.nn.BatchNorm1D(2)),
        "BatchNorm1D": (LINE, lambda: paddle.nn.BatchNorm1D(2, 0.7, 1e-3)),
        "BatchNorm2D": (IMAGE, lambda: paddle.nn.BatchNorm2D(2)),
        "BatchNorm2D_nhwc": (IMAGE_LAST, lambda: paddle.nn.BatchNorm2D(2, data_format="NHWC")),
        "BatchNorm2D_global": (IMAGE, lambda: paddle.nn.BatchNorm2D(2, use_global_stats=True)),
        "BatchNorm2D_batch": (IMAGE, lambda: paddle.nn.BatchNorm2D(2, use_global_stats=False)),
        "BatchNorm3D": (VOLUME, lambda: paddle.nn.BatchNorm3D(2)),
        "BatchNorm": (IMAGE, lambda: paddle.nn.BatchNorm(2, "relu", dtype="float64")),
    }
    mode = "train" if training else "eval"
    for name, (x, factory) in layers.items():
        # With no other BatchNorm beside it, this one is saved just as any is in eval mode.
        load = {"batch_norm": "saved"} if name.endswith("_global") else {}
        yield layer(f"{name}_{mode}", factory, x, training=training, load=load)
    yield static(
        f"batch_norm_op_{mode}", batch_norm_op, IMAGE, training=training, gradients=training
    )


def batch_norm_op(x, **options):
    layers = fluid.layers if IS_FLUID else paddle.static.nn
    return layers.batch_norm(x, momentum=0.8, epsilon=5e-4, **options)


class Swapped(object if IS_FLUID else paddle.nn.BatchNorm2D):
    """Is saved as one function of a BatchNorm2D, and answers by another."""

    def __init__(self, saved, answering):
        super().__init__(2)
        self.call = saved_as(saved, answering)

    def forward(self, x):
        return self.call(self, x)


def normalize(**options):
    return lambda n, x: F.batch_norm(x, n._mean, n._variance, n.weight, n.bias, **options)


def affine(kind, x, outputs, size=2, **attributes):
    inputs = {"X": x, "Scale": parameter([size]), "Bias": parameter([size])}
    return op(kind, inputs, outputs.split(), **attributes)


def dropout_op(x, **attributes):
    return op("dropout", {"X": x}, {"Out": None, "Mask": "uint8"}, **attributes)["Out"]


class MixedPrecision(object if IS_FLUID else paddle.nn.Layer):
    """As Paddle converts a model to float16. Its CPU has no such kernels, so float32's answer."""

    def __init__(self):
        super().__init__()
        self.norms = paddle.nn.LayerList([paddle.nn.BatchNorm2D(2), paddle.nn.LayerNorm(3)])

    def forward(self, x):
        return [
            saved_as(norm, lambda x, norm=norm: norm(x.astype("float32")).astype("float16"))(x)
            for norm in self.norms
        ]


CASES = [
    *batch_norms(training=False),
    *batch_norms(training=True),
    layer(
        "batch_norm_unfrozen",
        lambda: Swapped(normalize(training=False), normalize(training=True)),
        IMAGE,
        training=True,
    ),
    layer(
        "batch_norm_frozen",
        lambda: Swapped(normalize(training=True), normalize(training=False)),
        IMAGE,
        training=True,
        load={"batch_norm": "frozen"},
    ),
    layer(
        "batch_norm_frozen_by_batch",
        lambda: Swapped(
            normalize(training=True, use_global_stats=False), normalize(training=True, momentum=1.0)
        ),
        IMAGE,
        training=True,
        load={"batch_norm": "frozen"},
    ),
    static(
        "batch_norm_op_global",
        lambda x: batch_norm_op(x, use_global_stats=True),
        IMAGE,
        training=True,
    ),
    layer(
        "BatchNorm2D_plain",
        lambda: paddle.nn.BatchNorm2D(2, weight_attr=False, bias_attr=False),
        IMAGE,
        training=True,
    ),
    function(
        "batch_norm", lambda x, m, v: F.batch_norm(x, m, v, v, m), Input(ROWS.shape), PAIR, PAIR
    ),
    layer("LayerNorm", lambda: paddle.nn.LayerNorm(3), Input([None, None, 3])),
    layer("LayerNorm_axes", lambda: paddle.nn.LayerNorm([2, 3], 5e-4), Input([None, 2, 3])),
    function("layer_norm_plain", lambda x: F.layer_norm(x, 3), Input([None, 3])),
    static(
        "layer_norm_op",
        lambda x: affine("layer_norm", x, "Y Mean Variance", 6),
        Input([None, 2, 3]),
    ),
    layer("GroupNorm", lambda: paddle.nn.GroupNorm(2, 4, 0.1), FOUR_CHANNELS),
    layer(
        "GroupNorm_nhwc",
        lambda: paddle.nn.GroupNorm(2, 4, data_format="NHWC"),
        Input([(2, 3), (2, 3), 2, 4]),
    ),
    static(
        "group_norm_op",
        lambda x: affine("group_norm", x, "Y Mean Variance", 4, groups=2),
        FOUR_CHANNELS,
    ),
    layer("InstanceNorm2D", lambda: paddle.nn.InstanceNorm2D(2, 0.1), IMAGE),
    layer("InstanceNorm1D_rows", lambda: paddle.nn.InstanceNorm1D(2), ROWS),
    function("instance_norm_plain", lambda x: F.instance_norm(x), Input([(2, 3), 2, (3, 4)])),
    static(
        "instance_norm_op", lambda x: affine("instance_norm", x, "Y SavedMean SavedVariance"), IMAGE
    ),
    static(
        "affine_channel", lambda x: affine("affine_channel", x, "Out", data_layout="NCHW"), IMAGE
    ),
    static(
        "affine_channel_last",
        lambda x: [
            affine("affine_channel", x, "Out", data_layout=each) for each in ("NHWC", "AnyLayout")
        ],
        IMAGE_LAST,
    ),
    function(
        "affine_channel_pir",
        lambda x, a, b: paddle._C_ops.affine_channel(x, a, b, "NCHW"),
        IMAGE,
        Input([2]),
        Input([2]),
        releases=["3.3.1"],
    ),
    layer(
        "float16_with_float32_weights",
        MixedPrecision,
        Input([(2, 3), 2, (2, 3), 3], "float16"),
        dtype="float32",
        gradients=False,
        releases=["2.6.2"],  # later ones save it only on a GPU
    ),
    layer("Dropout", lambda: paddle.nn.Dropout(0.3), ROWS),
    layer("Dropout_downscale", lambda: paddle.nn.Dropout(0.3, mode="downscale_in_infer"), ROWS),
    function(
        "dropout_axis",
        lambda x: F.dropout(x, 0.25, 1, training=False, mode="downscale_in_infer"),
        ROWS,
    ),
    layer("Dropout_all", lambda: paddle.nn.Dropout(1.0), ROWS, training=True),
    static("dropout_op", lambda x: dropout_op(x, dropout_prob=0.3), ROWS, gradients=False),
]
