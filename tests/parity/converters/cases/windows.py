"""Convolution and pooling."""

import paddle

from parity.converters.case import F, Input, function, layer, op, parameter, static

IMAGE = Input([2, 2, (5, 7), (6, 5)])
IMAGE_LAST = Input([1, (5, 4), (4, 6), 2])
TIED = Input(IMAGE.shape, step=1)
SMALL = Input([(2, 3), 2, (3, 2), (2, 3)])
LINE = Input([(2, 3), 2, (5, 6)])
VOLUME = Input([1, 2, (5, 4), (4, 3), 3])
VOLUME_LAST = Input([1, (4, 5), (4, 6), 3, 2])
MEAN = {"tolerance": (2e-7, "Paddle's gradient has 1 / count in float32")}


def named(name, image, *args, **kwargs):
    """A case of the layer `paddle.nn.NAME`. What follows an underscore tells cases apart."""
    options = {key: kwargs.pop(key) for key in ("raises", "cannot", "tolerance") if key in kwargs}
    kind = name.partition("_")[0]
    return layer(name, lambda: getattr(paddle.nn, kind)(*args, **kwargs), image, **options)


def conv(x, kind="conv2d", inputs=(), **attributes):
    weight = parameter([2, 2 // attributes.get("groups", 1), 2, 3])
    slots = {"Input": x, "Filter": weight, **dict(inputs)}
    return op(kind, slots, "Output", use_cudnn=False, **attributes)


def pool(x, **attributes):
    return [op("pool2d", {"X": x}, pooling_type=kind, **attributes) for kind in ("max", "avg")]


def to_its_double(x, weight):
    return F.conv2d_transpose(x, weight, stride=2, padding=1, output_size=paddle.shape(x)[2:] * 2)


def over_its_height(x):
    return F.adaptive_avg_pool2d(x, [1, None])


CASES = [
    named("Conv2D", IMAGE, 2, 3, (3, 2), (2, 1), 1, (1, 2)),
    named("Conv2D_same", IMAGE, 2, 2, 3, 2, "SAME", 2),
    named("Conv2D_nhwc", IMAGE_LAST, 2, 2, 3, 1, [1, 0, 0, 2], data_format="NHWC"),
    named("Conv2D_depthwise", IMAGE, 2, 4, 3, 1, "VALID", groups=2),
    named("Conv2D_reflect", SMALL, 2, 1, 3, 1, 1, padding_mode="reflect"),
    named("Conv1D", LINE, 2, 3, 3, 2, 1),
    named("Conv3D", VOLUME, 2, 2, 2, (1, 2, 1), (0, 1, 0), (2, 1, 1)),
    named("Conv3D_ndhwc", VOLUME_LAST, 2, 2, 2, 2, "VALID", groups=2, data_format="NDHWC"),
    named("Conv3D_same", VOLUME, 2, 2, 2, 2, "SAME"),
    named("Conv3D_uneven", VOLUME, 2, 2, 2, 2, [0, 1, 0, 0, 0, 0]),
    named("Conv2DTranspose", SMALL, 2, 1, 3, 2, 1, (1, 0)),
    named("Conv2DTranspose_depthwise", SMALL, 2, 2, 2, 2, "SAME", groups=2),
    named("Conv2DTranspose_nhwc", IMAGE_LAST, 2, 1, 2, 1, [1, 0, 0, 2], data_format="NHWC"),
    named("Conv1DTranspose", LINE, 2, 1, 3, 2, 1),
    function("conv2d", lambda x, w, b: F.conv2d(x, w, b), IMAGE, Input([1, 2, 3, 3]), Input([1])),
    function("conv2d_transpose", to_its_double, SMALL, Input([2, 1, 3, 3])),
    static("conv2d_op", lambda x: conv(x, strides=[2, 1], paddings=[1, 0]), IMAGE),
    static("conv2d_any_layout", lambda x: conv(x, data_format="AnyLayout"), IMAGE),
    static("depthwise_conv2d_op", lambda x: conv(x, "depthwise_conv2d", groups=2), IMAGE),
    static("conv2d_transpose_op", lambda x: conv(x, "conv2d_transpose", strides=[2, 1]), SMALL),
    static(
        "conv2d_fused",
        lambda x: conv(x, fuse_relu=True),
        IMAGE,
        raises="fuse_relu",
        releases=["1.8.5"],
    ),
    static(
        "conv2d_bias_slot",
        lambda x: conv(x, inputs={"Bias": parameter([2])}),
        IMAGE,
        raises="Bias",
        releases=["1.8.5"],
    ),
    named("MaxPool2D", TIED, 3, 2, 1),
    named("MaxPool2D_mask", TIED, 3, 2, (1, 0), return_mask=True),
    named("MaxPool1D", LINE, 2, 2, 1),
    named("AvgPool2D", IMAGE, 3, 2, 1, **MEAN),
    named("AvgPool2D_divisor", IMAGE, 2, divisor_override=8),
    named("AvgPool1D", LINE, 3, 2, 1, exclusive=False, **MEAN),
    function(
        "max_pool2d",
        lambda x: [
            F.max_pool2d(x, 3, 2, ceil_mode=True),
            F.max_pool2d(x, (2, 3), 2, "SAME"),
            F.max_pool2d(x, 3, 2, [0, 1, 1, 0]),
        ],
        IMAGE,
    ),
    function(
        "max_pool2d_mask_ceil",
        lambda x: F.max_pool2d(x, 3, 2, return_mask=True, ceil_mode=True),
        IMAGE,
    ),
    function(
        "avg_pool2d",
        lambda x: [
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False),
            F.avg_pool2d(x, (2, 3), 2, "SAME"),
            F.avg_pool2d(x, 3, 2, "VALID"),
        ],
        IMAGE,
        **MEAN,
    ),
    function(
        "pool2d_nhwc",
        lambda x: [
            F.avg_pool2d(x, 2, data_format="NHWC"),
            F.max_pool2d(x, 3, 2, 1, data_format="NHWC"),
            F.adaptive_avg_pool2d(x, 1, data_format="NHWC"),
        ],
        IMAGE_LAST,
        **MEAN,
    ),
    named("AdaptiveAvgPool2D_one", IMAGE, 1, **MEAN),
    named("AdaptiveAvgPool2D", IMAGE, (2, 3), **MEAN),
    named("AdaptiveAvgPool2D_inf", Input([1, 1, 5, 5], including=[float("inf")]), 3, **MEAN),
    named("AdaptiveAvgPool1D", LINE, 4),
    named("AdaptiveMaxPool2D", TIED, (2, 3), return_mask=True),
    named("AdaptiveMaxPool2D_one", TIED, 1, return_mask=True),
    function("adaptive_dynamic", over_its_height, IMAGE, **MEAN),
    static(
        "pool2d_op", lambda x: pool(x, ksize=[3, 2], strides=[2, 2], ceil_mode=True), IMAGE, **MEAN
    ),
    static(
        "pool2d_global",
        lambda x: pool(x, ksize=[-1, -1], paddings=[1, 1], global_pooling=True),
        TIED,
        **MEAN,
    ),
    static("pool2d_adaptive", lambda x: pool(x, ksize=[2, 3], adaptive=True)[1], IMAGE, **MEAN),
    static(
        "pool2d_adaptive_max",
        lambda x: pool(x, ksize=[2, 3], adaptive=True)[0],
        IMAGE,
        raises="maximum is adaptive",
    ),
    static(
        "pool2d_global_adaptive",
        lambda x: pool(x, ksize=[1, 1], adaptive=True, global_pooling=True),
        IMAGE,
        raises="both global and adaptive",
    ),
    static(
        "max_pool2d_with_index_global",
        lambda x: list(
            op(
                "max_pool2d_with_index",
                {"X": x},
                {"Out": None, "Mask": "int32"},
                ksize=[1, 1],
                global_pooling=True,
            ).values()
        ),
        TIED,
    ),
    function(
        "pool3d",
        lambda x: [
            F.max_pool3d(x, 3, 2, 1),
            F.avg_pool3d(x, 3, 2, 1),
            F.avg_pool3d(x, 3, 2, 1, exclusive=False),
            F.adaptive_avg_pool3d(x, 1),
        ],
        VOLUME,
        **MEAN,
    ),
    named("AdaptiveAvgPool3D", VOLUME_LAST, 2, data_format="NDHWC", **MEAN),
    named("MaxPool3D_ceil", VOLUME, 2, ceil_mode=True),
    function("unfold", lambda x: F.unfold(x, [2, 3], [2, 1], [1, 0, 0, 1], [2, 1]), IMAGE),
]
