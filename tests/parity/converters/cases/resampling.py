"""Resizing, sampling, shuffling and padding."""

import paddle

from parity.converters.case import F, Input, function, layer, op, static

IMAGE = Input([(2, 3), 1, (3, 2), (4, 3)])
IMAGE_LAST = Input([1, (3, 2), (2, 4), 2])
FLOAT_IMAGE = Input(IMAGE.shape, "float32")
LINE = Input([(2, 3), 2, (3, 4)])
VOLUME = Input([1, 1, (2, 3), (3, 2), 2])
GRID = Input([(2, 3), (2, 3), 2, 2], low=-1.4, high=1.4)
IN_FLOAT32 = {"tolerance": (1e-5, "Paddle finds the coordinates in float32")}


def constant(values, dtype="int32"):
    kind, field = {"int32": (2, "int32_values"), "float32": (5, "fp32_values")}[dtype]
    made = op(
        "assign_value", {}, {"Out": dtype}, shape=[len(values)], dtype=kind, **{field: values}
    )
    made["Out"].stop_gradient = True
    return made["Out"]


def resize(x, method, suffix="", inputs=(), **attributes):
    slots = {"X": x, **dict(inputs)}
    return op(f"{method}_interp{suffix}", slots, interp_method=method, **attributes)


def sized_by_inputs(x, suffix=""):
    """SizeTensor goes before OutSize, and either of them before out_h and out_w."""
    out_size, parts = {"OutSize": constant([4, 3])}, {"SizeTensor": [constant([2]), constant([5])]}
    slots = [out_size, parts, {**out_size, **parts}, {"Scale": constant([1.5], "float32")}]
    return [resize(x, "bilinear", suffix, each, out_h=1, out_w=1) for each in slots]


def like_another(x, other):
    return [
        F.interpolate(x, paddle.shape(other)[2:], mode="bilinear"),
        F.interpolate(x, [other.shape[2] * 2, 3]),
    ]


def padded_by_its_shape(x):
    return F.pad(x, paddle.stack([paddle.shape(x)[0], 5 - paddle.shape(x)[3]] * 2).astype("int32"))


def affine_like(theta, x):
    return F.affine_grid(theta, paddle.shape(x), align_corners=False)


def pad2d(x, inputs=(), **attributes):
    return op("pad2d", {"X": x, **dict(inputs)}, paddings=[1, 0, 0, 1], **attributes)


CASES = [
    layer("Upsample", lambda: paddle.nn.Upsample(scale_factor=2), IMAGE),
    function(
        "nearest",
        lambda x: [F.interpolate(x, [4, 3]), F.interpolate(x, scale_factor=[1.5, 0.75])],
        IMAGE,
    ),
    function(
        "bilinear",
        lambda x: [
            F.interpolate(x, [4, 3], mode="bilinear"),
            F.interpolate(x, [4, 3], mode="bilinear", align_corners=True),
            F.interpolate(x, [4, 3], mode="bilinear", align_mode=1),
            F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        ],
        IMAGE,
        **IN_FLOAT32,
    ),
    function(
        "bilinear_nhwc",
        lambda x: F.interpolate(x, scale_factor=2, mode="bilinear", data_format="NHWC"),
        IMAGE_LAST,
    ),
    function("bicubic", lambda x: F.interpolate(x, [4, 3], mode="bicubic"), IMAGE, **IN_FLOAT32),
    function(
        "linear",
        lambda x: F.interpolate(x, [5], mode="linear", data_format="NCW"),
        LINE,
        **IN_FLOAT32,
    ),
    function(
        "linear_to_one",
        lambda x: F.interpolate(x, [1], mode="linear", data_format="NCW"),
        LINE,
        gradients=False,  # that of 3.3's CPU kernel is wrong
        **IN_FLOAT32,
    ),
    function(
        "trilinear",
        lambda x: [
            F.interpolate(x, [3, 2, 3], mode=mode, data_format="NCDHW")
            for mode in ("trilinear", "nearest")
        ],
        VOLUME,
        **IN_FLOAT32,
    ),
    function(
        "area",
        lambda x: F.interpolate(x, [2, 3], mode="area"),
        IMAGE,
        tolerance=(2e-7, "Paddle's gradient has 1 / count in float32"),
    ),
    function(
        "interpolate_like",
        like_another,
        FLOAT_IMAGE,
        Input([1, 1, (2, 3), (3, 5)], "float32", gradient=False),
    ),
    function(
        "interpolate_fed_size",
        lambda x, size: F.interpolate(x, size),
        IMAGE,
        Input([2], "int32", 2, 4),
        data_dependent=True,
    ),
    function(
        "interpolate_fed_scale",
        lambda x, scale: F.interpolate(x, scale_factor=scale),
        IMAGE,
        Input([2], "float32", 0.75, 1.75, gradient=False),
        data_dependent=True,
        cannot={"onnx": "our operator's scale is a number, which an export fixes"},
    ),
    static(
        "nearest_v1",
        lambda x: [
            resize(x, "nearest", scale=2.0),
            resize(x, "nearest", out_h=1, out_w=7),
            resize(x, "nearest", scale=1.5, align_corners=False),
        ],
        IMAGE,
    ),
    static(
        "nearest_v2_aligned",
        lambda x: resize(x, "nearest", "_v2", scale=[1.5, 2.0], data_layout="NHWC"),
        IMAGE_LAST,
        releases=["2.6.2"],
    ),
    static(
        "bilinear_v1",
        lambda x: [
            resize(x, "bilinear", out_h=4, out_w=3),
            resize(x, "bilinear", scale=2.0, align_corners=False),
            resize(x, "bilinear", scale=1.5, align_corners=False, align_mode=0),
        ],
        IMAGE,
        **IN_FLOAT32,
    ),
    static("bilinear_v1_inputs", sized_by_inputs, FLOAT_IMAGE),
    static(
        "bilinear_v2_inputs", lambda x: sized_by_inputs(x, "_v2"), FLOAT_IMAGE, releases=["2.6.2"]
    ),
    static(
        "bilinear_v2_size_and_scale",
        lambda x: resize(x, "bilinear", "_v2", {"OutSize": constant([4, 3])}, scale=[2.0, 2.0]),
        IMAGE,
        releases=["2.6.2"],
        raises="both a size and a scale",
    ),
    static("bicubic_v1", lambda x: resize(x, "bicubic", out_h=4, out_w=3), IMAGE, **IN_FLOAT32),
    static(
        "linear_v1", lambda x: resize(x, "linear", out_w=5), LINE, releases=["2.6.2"], **IN_FLOAT32
    ),
    static(
        "trilinear_v1",
        lambda x: resize(x, "trilinear", out_d=3, out_h=2, out_w=3),
        VOLUME,
        **IN_FLOAT32,
    ),
    function(
        "grid_sample",
        lambda x, grid: [
            F.grid_sample(x, grid, align_corners=False),
            F.grid_sample(x, grid, padding_mode="border"),
            F.grid_sample(x, grid, padding_mode="reflection"),
        ],
        IMAGE,
        GRID,
    ),
    function(
        "grid_sample_nearest",
        lambda x, grid: F.grid_sample(x, grid, "nearest"),
        IMAGE,
        Input(GRID.shape, low=-1, high=1, step=0.5, including=[0, -0.5]),
    ),
    static(
        "grid_sampler_op",
        lambda x, g: op("grid_sampler", {"X": x, "Grid": g}, "Output", use_cudnn=False),
        IMAGE,
        Input([(2, 3), (3, 2), (4, 3), 2], low=-1.4, high=1.4),
    ),
    function("affine_grid", lambda theta: F.affine_grid(theta, [2, 1, 2, 3]), Input([2, 2, 3])),
    function(
        "affine_grid_3d", lambda theta: F.affine_grid(theta, [1, 1, 2, 3, 2]), Input([1, 3, 4])
    ),
    function(
        "affine_grid_like", affine_like, Input([(2, 3), 2, 3]), Input(IMAGE.shape, gradient=False)
    ),
    static(
        "affine_grid_op",
        lambda x: op(
            "affine_grid", {"Theta": x}, "Output", output_shape=[2, 1, 2, 3], use_cudnn=False
        ),
        Input([2, 2, 3]),
    ),
    function(
        "shuffles",
        lambda x: [F.pixel_shuffle(x, 2), F.channel_shuffle(x, 2), F.pixel_unshuffle(x, 2)],
        Input([(2, 3), 8, 2, 2]),
    ),
    function(
        "shuffles_nhwc",
        lambda x: [
            F.pixel_shuffle(x, 2, "NHWC"),
            F.channel_shuffle(x, 2, "NHWC"),
            F.pixel_unshuffle(x, 2, "NHWC"),
        ],
        Input([(2, 3), 2, 2, 8]),
    ),
    static(
        "pixel_shuffle_op",
        lambda x: op("pixel_shuffle", {"X": x}, upscale_factor=2),
        Input([None, 8, 1, 2]),
    ),
    # Its kernel takes only float32. Its gradient shuffles again, in place of shuffling back.
    static(
        "shuffle_channel",
        lambda x: op("shuffle_channel", {"X": x}, group=2),
        Input([None, 6, 1, 2], "float32"),
        gradients=False,
    ),
    function(
        "shuffle_channel_pir",
        lambda x: paddle._C_ops.shuffle_channel(x, 2),
        Input([None, 4, 1, 2], "float32"),
        releases=["3.3.1"],
    ),
    function(
        "pad",
        lambda x: [
            F.pad(x, [1, 0, 0, 1], value=0.1),
            F.pad(x, [0, 1, 0, 0, 1, 0, 0, 0], value=0.25),
            *(F.pad(x, [1, 0, 0, 1], mode) for mode in ("reflect", "replicate", "circular")),
        ],
        IMAGE,
    ),
    function(
        "pad_nhwc", lambda x: F.pad(x, [1, 0, 0, 1], "reflect", data_format="NHWC"), IMAGE_LAST
    ),
    function("pad_line", lambda x: F.pad(x, [2, 1], "reflect", data_format="NCL"), LINE),
    function("pad_volume", lambda x: F.pad(x, [1, 0, 0, 1, 1, 0], data_format="NCDHW"), VOLUME),
    function("pad_dynamic", padded_by_its_shape, IMAGE),
    static(
        "pad_op",
        lambda x: op("pad", {"X": x}, paddings=[0, 1, 2, 0], pad_value=0.1),
        Input([None, 2]),
    ),
    static(
        "pad2d",
        lambda x: [
            *(pad2d(x, mode=mode, pad_value=0.1) for mode in ("constant", "reflect", "edge")),
            pad2d(x, {"Paddings": constant([0, 1, 2, 0])}),
        ],
        IMAGE,
        releases=["1.8.5"],
    ),
    static("pad2d_nhwc", lambda x: pad2d(x, data_format="NHWC"), IMAGE_LAST, releases=["1.8.5"]),
]
