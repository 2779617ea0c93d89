"""3-D convolution and pooling, unpooling, and the other operators on windows and clips."""

from parity.converters.case import F, Input, function, op, parameter, static

VOLUME = Input([1, 2, (5, 4), (4, 5), 3])
VOLUME_LAST = Input([1, (4, 5), (4, 3), 3, 2])
TIED = Input(VOLUME.shape, step=1)
SMALL = Input([1, 2, (3, 4), 2, (4, 3)])
SMALL_LAST = Input([1, (2, 3), 2, 2, 2])
KERNEL = Input([2, 1, 2, 3, 2])
UNEVEN = [0, 1, 1, 0, 1, 1]
MEAN = {"tolerance": (2e-7, "Paddle's gradient has 1 / count in float32")}


def old(kind, x, **attributes):
    weight = parameter([2, 2, 2, 2, 2])
    return op(kind, {"Input": x, "Filter": weight}, "Output", use_cudnn=False, **attributes)


def old_pools(x, **attributes):
    return [op("pool3d", {"X": x}, pooling_type=kind, **attributes) for kind in ("max", "avg")]


def with_mask(kind, x, **attributes):
    return list(op(kind, {"X": x}, {"Out": None, "Mask": "int32"}, **attributes).values())


def old_unpool(x):
    window = {"ksize": [2, 2], "strides": [2, 2]}
    out, mask = with_mask("max_pool2d_with_index", x, **window)
    return op("unpool", {"X": out, "Indices": mask}, unpooling_type="max", **window)


CASES = [
    function(
        "conv3d",
        lambda x, w: [
            F.conv3d(x, w, None, (2, 1, 2), "SAME", 2, groups=2),
            F.conv3d(x, w, None, 2, UNEVEN, groups=2),
        ],
        VOLUME,
        KERNEL,
    ),
    function(
        "conv3d_transpose",
        lambda x, w, b: [
            F.conv3d_transpose(x, w, b, (2, 1, 1), (0, 1, 0), (1, 0, 0), dilation=(1, 1, 2)),
            F.conv3d_transpose(x, w, None, (1, 2, 1), "SAME", groups=2),
            F.conv3d_transpose(x, w, None, 1, UNEVEN),
        ],
        SMALL,
        KERNEL,
        Input([1]),
    ),
    function(
        "conv3d_transpose_sized",
        lambda x, w: F.conv3d_transpose(x, w, None, 2, "VALID", output_size=[5, 3, 4]),
        Input([None, 2, 2, 1, 2]),
        KERNEL,
    ),
    function(
        "conv3d_ndhwc",
        lambda x, w: [
            F.conv3d_transpose(x, w, None, 1, UNEVEN, data_format="NDHWC"),
            F.conv3d(x, w, None, 1, "SAME", groups=2, data_format="NDHWC"),
        ],
        SMALL_LAST,
        KERNEL,
    ),
    static(
        "old_conv3d",
        lambda x: [
            old("conv3d", x, padding_algorithm="SAME", strides=[2, 1, 2]),
            old("conv3d_transpose", x, paddings=[1, 0, 1], strides=[2, 1, 1]),
        ],
        SMALL,
    ),
    function(
        "max_pool3d",
        lambda x: [
            F.max_pool3d(x, 3, 2, 1, ceil_mode=True),
            F.max_pool3d(x, (2, 3, 2), 2, "SAME"),
            F.max_pool3d(x, 2, 2, "VALID"),
            F.max_pool3d(x, 3, 2, UNEVEN),
        ],
        TIED,
    ),
    function(
        "avg_pool3d",
        lambda x: [
            F.avg_pool3d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool3d(x, 3, 2, 1, ceil_mode=True, exclusive=False),
            F.avg_pool3d(x, (2, 3, 2), 2, "SAME"),
            F.avg_pool3d(x, 3, 2, UNEVEN, exclusive=False),
            F.avg_pool3d(x, (1, 1, 5), 2, (0, 0, 2)),
            F.adaptive_avg_pool3d(x, [3, 2, 2]),
        ],
        VOLUME,
        **MEAN,
    ),
    function(
        "pool3d_ndhwc",
        lambda x: [
            F.avg_pool3d(x, 3, 2, "SAME", data_format="NDHWC"),
            F.max_pool3d(x, 2, 2, ceil_mode=True, data_format="NDHWC"),
        ],
        VOLUME_LAST,
        **MEAN,
    ),
    static(
        "old_pool3d",
        lambda x: old_pools(x, ksize=[2, 3, 2], strides=[2, 2, 2], ceil_mode=True),
        VOLUME,
        **MEAN,
    ),
    function(
        "max_pool3d_mask",
        lambda x: [
            F.max_pool3d(x, 3, 2, (1, 0, 1), return_mask=True),
            F.max_pool3d(x, 2, 2, return_mask=True, ceil_mode=True),
            F.adaptive_max_pool3d(x, 1, return_mask=True),
        ],
        TIED,
    ),
    function("adaptive_max_pool3d", lambda x: F.adaptive_max_pool3d(x, [3, 2, 2], True), TIED),
    static(
        "old_max_pool3d_mask",
        lambda x: with_mask("max_pool3d_with_index", x, ksize=[2, 2, 2], strides=[2, 1, 2]),
        TIED,
    ),
    function(
        "unpool",
        lambda x: [
            F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2),
            F.max_unpool2d(
                *F.max_pool2d(x, 3, 2, 1, return_mask=True), 3, 2, 1, output_size=[4, 6]
            ),
            F.max_unpool1d(*F.max_pool1d(x[:, 0], 2, return_mask=True), 2),
        ],
        Input([None, 2, 4, 6]),
    ),
    function(
        "unpool3d",
        lambda x: F.max_unpool3d(*F.max_pool3d(x, 2, return_mask=True), 2),
        Input([None, 1, 2, 4, 2]),
    ),
    static("old_unpool", old_unpool, Input([1, 2, (6, 4), (4, 6)]), releases=["1.8.5"]),
    function(
        "fold",
        lambda x: [F.fold(x, [3, 4], 2), F.fold(x, [4, 4], 2, [2, 1], [1, 0], [1, 2])],
        Input([2, 4, 6]),
    ),
    static(
        "im2sequence",
        lambda x: op(
            "im2sequence", {"X": x}, kernels=[2, 3], strides=[2, 1], paddings=[1, 0, 0, 1]
        ),
        Input([None, 2, 3, (3, 4)], "float32"),
        releases=["1.8.5"],
        data_dependent=True,
        cannot={"script": "TorchScript has no jagged tensors"},
    ),
    function(
        "temporal_shift",
        lambda x: [
            F.temporal_shift(x, 3),
            F.temporal_shift(x, 1, 0.1),
            F.temporal_shift(x.transpose([0, 2, 3, 1]), 3, 0.3, data_format="NHWC"),
        ],
        Input([(6, 9), 7, 1, 2]),
    ),
    static(
        "old_temporal_shift",
        lambda x: op("temporal_shift", {"X": x}, seg_num=2, shift_ratio=0.2),
        Input([(4, 6), 5, 1, 1]),
    ),
]
