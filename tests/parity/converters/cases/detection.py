"""A detector's priors, decoding and suppression. Paddle has no gradient for any of them."""

import numpy as np
import paddle

from parity.converters.case import Input, function, op, static

ANCHORS = [10, 13, 33, 23]
IMAGE = Input([None, 2], "int32", 40, 90)


def grid(channels, dtype="float64", columns=(3, 2)):
    return Input([None, channels, (2, 3), columns], dtype)


def yolo(name, x, **options):
    def call(x, image):
        return paddle.vision.ops.yolo_box(x, image, ANCHORS, 2, 0.3, 16, **options)

    return function(name, call, x, IMAGE, gradients=False)


def legacy_yolo(x, image):
    slots = op(
        "yolo_box",
        {"X": x, "ImgSize": image},
        {"Boxes": None, "Scores": None},
        anchors=ANCHORS,
        class_num=2,
        conf_thresh=0.3,
        downsample_ratio=16,
    )
    return list(slots.values())


def corners(shape, random):
    """On a coarse lattice, so that boxes coincide, touch and have no area. Some are inverted."""
    low = random.randint(0, 4, [*shape[:-1], 2])
    return np.concatenate([low, low + random.randint(-1, 6, low.shape)], -1) / 2


def proper_corners(shape, random):
    low = random.randint(0, 4, [*shape[:-1], 2])
    return np.concatenate([low, low + random.randint(2, 6, low.shape)], -1) / 2


def shared(dtype="float32"):
    """Boxes that three classes share, and their scores, many of which tie."""
    return (
        Input([None, (12, 9), 4], dtype, values=corners),
        Input([None, 3, (12, 9)], dtype, 0, 1, step=0.125),
    )


def regions(**lengths):
    return (
        Input([(12, 9), 3, 4], "float32", values=corners, **lengths),
        Input([(12, 9), 3], "float32", 0, 1, step=0.125, **lengths),
    )


# In the order of the dynamic graph's arguments.
NMS = {
    "score_threshold": 0.25,
    "nms_top_k": -1,
    "keep_top_k": -1,
    "nms_threshold": 0.25,
    "normalized": True,
    "nms_eta": 1.0,
    "background_label": -1,
}


def nms3(name, *inputs, **changes):
    settings = {**NMS, **changes}

    def call(boxes, scores, counts=None):
        if paddle.in_dynamic_mode() or paddle.__version__ >= "3":
            return paddle._C_ops.multiclass_nms3(boxes, scores, counts, *settings.values())
        given = {"BBoxes": boxes, "Scores": scores, "RoisNum": [] if counts is None else counts}
        outputs = {"Out": None, "Index": "int32", "NmsRoisNum": "int32"}
        return list(op("multiclass_nms3", given, outputs, **settings).values())

    return function(name, call, *inputs, gradients=False)


def legacy_nms(name, kind, *inputs, **changes):
    def call(boxes, scores):
        outputs = {"Out": None} if kind == "multiclass_nms" else {"Out": None, "Index": "int32"}
        given = {"BBoxes": boxes, "Scores": scores}
        return list(op(kind, given, outputs, **{**NMS, **changes}).values())

    cannot = {"script": "TorchScript has no jagged tensors"}
    return static(name, call, *inputs, gradients=False, data_dependent=True, cannot=cannot)


def distinct(shape, random):
    """Scores with no ties, whose order Paddle leaves open in Matrix NMS."""
    return (random.permutation(np.prod(shape)) + 0.5) / np.prod(shape)


def proper(shape, random):
    """Boxes with an area, many of which overlap."""
    low = random.uniform(0, 4, [*shape[:-1], 2])
    return np.concatenate([low, low + random.uniform(1, 5, low.shape)], -1).astype("float32")


def boxes(*shape, dtype="float64", **options):
    return Input([*shape, 4], dtype, values=proper, **options)


MATRIX = {
    "score_threshold": 0.25,
    "post_threshold": 0.125,
    "nms_top_k": -1,
    "keep_top_k": -1,
    "background_label": -1,
}
OVERLAPPING = (boxes(None, (12, 9)), Input([None, 3, (12, 9)], values=distinct))


def matrix(name, *inputs, **changes):
    settings = {**MATRIX, **changes}

    def call(boxes, scores):
        return paddle.vision.ops.matrix_nms(boxes, scores, return_index=True, **settings)

    return function(name, call, *inputs, gradients=False)


def legacy_matrix(name, **changes):
    def call(boxes, scores):
        given, outputs = {"BBoxes": boxes, "Scores": scores}, {"Out": None, "Index": "int32"}
        return list(op("matrix_nms", given, outputs, **{**MATRIX, **changes}).values())

    return static(name, call, *OVERLAPPING, releases=("1.8.5",), **JAGGED)


def maps(dtype):
    """A feature map and its image."""
    return Input([1, 1, (2, 3), (3, 2)], dtype), Input([1, 1, (9, 14), (20, 11)], dtype)


def priors(name, dtype="float32", **settings):
    def call(x, image):
        return paddle.vision.ops.prior_box(x, image, **settings)

    return function(name, call, *maps(dtype), gradients=False)


def legacy_priors(name, kind, dtype="float32", **settings):
    def call(x, image):
        given, outputs = {"Input": x, "Image": image}, {"Boxes": None, "Variances": None}
        return list(op(kind, given, outputs, variances=VARIANCE, **settings).values())

    return static(name, call, *maps(dtype), gradients=False)


def anchors(name, dtype, **settings):
    def call(x):
        outputs = {"Anchors": None, "Variances": None}
        made = op("anchor_generator", {"Input": x}, outputs, variances=VARIANCE, **settings)
        return list(made.values())

    return static(name, call, maps(dtype)[0], gradients=False)


def coder(name, code_type, *inputs, variance=None, **settings):
    def call(priors, targets, variances=variance):
        return paddle.vision.ops.box_coder(priors, variances, targets, code_type, **settings)

    return function(name, call, *inputs, gradients=False)


def legacy_decode(priors, codes):
    given = {"PriorBox": priors, "TargetBox": codes}
    settings = {"code_type": "decode_center_size", "box_normalized": False, "axis": 1}
    return op("box_coder", given, "OutputBox", **settings)


def legacy_encode(priors, targets):
    given = {"PriorBox": priors, "TargetBox": targets}
    return op("box_coder", given, "OutputBox", code_type="encode_center_size", variance=VARIANCE)


def clip(boxes, info):
    return op("box_clip", {"Input": boxes, "ImInfo": info}, "Output")


def iou(name, *inputs, normalized=True, **options):
    def call(x, y):
        return op("iou_similarity", {"X": x, "Y": y}, box_normalized=normalized)

    return static(name, call, *inputs, **{"gradients": False, **options})


def plain_nms(name, boxes, threshold):
    def call(boxes):
        return paddle.vision.ops.nms(boxes, threshold)

    return function(name, call, boxes, gradients=False)


JAGGED = {
    "gradients": False,
    "data_dependent": True,
    "cannot": {"script": "TorchScript has no jagged tensors"},
}
VARIANCE = [0.1, 0.15, 0.2, 0.25]
SSD = {"min_sizes": [2.0, 5.0], "max_sizes": [4.0, 9.0], "aspect_ratios": [2.0, 1.0, 0.5, 3.0]}
DENSE = {"densities": [3, 1], "fixed_sizes": [2.0, 7.0], "fixed_ratios": [1.0]}
ANCHORED = {"anchor_sizes": [8.0, 20.0], "aspect_ratios": [0.5, 0.7, 2.0]}
SCALED = Input([(3, 2), 3], values=lambda shape, _: [[9, 7, 2], [4, 6, 1], [5, 8, 1.5]][: shape[0]])
SPREAD = {"low": 0.1, "high": 0.5}
PROPER = (  # boxes that all have an area, for which ONNX's own operator serves
    Input([None, (12, 9), 4], "float32", values=proper_corners),
    shared()[1],
)
ROIS_NUM = Input([(3, 2)], "int32", values=lambda shape, _: [7, 0, 5] if shape[0] == 3 else [4, 5])
NEAR_TIES = Input(  # which are ties in float32
    [None, 3, (12, 9)],
    values=lambda shape, random: random.randint(1, 4, shape) / 4 + random.rand(*shape) * 1e-10,
)
LOD = {"lengths": ([7, 2, 3], [4, 5])}

CASES = [
    yolo("yolo_box", grid(14)),
    yolo("yolo_box_float32", grid(14, "float32")),
    yolo("yolo_box_unclipped", grid(14), clip_bbox=False, scale_x_y=1.05),
    yolo("yolo_box_iou_aware", grid(16), iou_aware=True, iou_aware_factor=0.4),
    static("yolo_box_rectangle", legacy_yolo, grid(14), IMAGE, gradients=False),
    nms3("nms3", *shared()),
    nms3("nms3_float64", shared("float64")[0], NEAR_TIES, keep_top_k=7),
    nms3("nms3_limits", *shared(), nms_top_k=4, keep_top_k=5, background_label=1),
    nms3("nms3_pixels", *shared(), normalized=False),
    nms3("nms3_adaptive", *shared(), normalized=False, nms_threshold=0.8, nms_eta=0.6),
    nms3("nms3_nothing", *shared(), score_threshold=1.0),
    nms3("nms3_proper", *PROPER, nms_top_k=6, keep_top_k=8),
    nms3("nms3_proper_pixels", *PROPER, normalized=False, nms_threshold=0.4),
    nms3("nms3_regions", *regions(), ROIS_NUM, background_label=0),
    nms3("nms3_regions_limits", *regions(), ROIS_NUM, nms_top_k=3, keep_top_k=4),
    legacy_nms("nms", "multiclass_nms", *shared(), keep_top_k=6),
    legacy_nms("nms_nothing", "multiclass_nms", *shared(), score_threshold=1.0),
    legacy_nms("nms_regions", "multiclass_nms", *regions(**LOD), keep_top_k=6),
    legacy_nms("nms2", "multiclass_nms2", *shared(), keep_top_k=6, normalized=False),
    legacy_nms("nms2_regions", "multiclass_nms2", *regions(**LOD)),
    matrix("matrix_nms", *OVERLAPPING),
    matrix("matrix_nms_gaussian", *OVERLAPPING, use_gaussian=True, gaussian_sigma=1.7),
    matrix("matrix_nms_limits", *OVERLAPPING, nms_top_k=4, keep_top_k=5, background_label=1),
    matrix("matrix_nms_pixels", *OVERLAPPING, normalized=False),
    matrix("matrix_nms_nothing", *OVERLAPPING, post_threshold=1.0),
    matrix(
        "matrix_nms_degenerate", shared()[0], Input([None, 3, (12, 9)], "float32", values=distinct)
    ),
    legacy_matrix("matrix_nms_lod", keep_top_k=6),
    plain_nms("plain_nms", boxes((20, 9)), 0.3),
    plain_nms("plain_nms_degenerate", Input([(30, 9), 4], "float32", values=corners), 0.25),
    priors("prior_box", **SSD, flip=True, clip=True),
    priors("prior_box_float64", "float64", **SSD, flip=True),
    priors("prior_box_order", **SSD, min_max_aspect_ratios_order=True, offset=0.3),
    priors("prior_box_steps", min_sizes=[3.0], steps=[4.0, 2.5]),
    priors("prior_box_one_step", min_sizes=[3.0], steps=[4.0, 0.0]),
    legacy_priors("prior_box_legacy", "prior_box", **SSD),
    legacy_priors("density_prior_box", "density_prior_box", **DENSE, clip=False),
    legacy_priors("density_prior_box_flat", "density_prior_box", **DENSE, flatten_to_2d=True),
    legacy_priors(
        "density_prior_box_steps",
        "density_prior_box",
        densities=[2],
        fixed_sizes=[3.0],
        fixed_ratios=[2.0],
        step_w=5.0,
        step_h=10.0,
        offset=0.25,
    ),
    anchors("anchor_generator", "float32", **ANCHORED, stride=[16.0, 16.0]),
    anchors("anchor_generator_tie", "float32", **ANCHORED, stride=[3.0, 6.0], offset=0.25),
    anchors("anchor_generator_float64", "float64", **ANCHORED, stride=[3.0, 6.0]),
    coder(
        "encode", "encode_center_size", boxes((3, 2)), boxes((2, 4)), Input([(3, 2), 4], **SPREAD)
    ),
    coder(
        "encode_pixels",
        "encode_center_size",
        boxes(3),
        boxes(None),
        variance=VARIANCE,
        box_normalized=False,
    ),
    coder(
        "decode",
        "decode_center_size",
        boxes((3, 2)),
        Input([None, (3, 2), 4]),
        Input([(3, 2), 4], **SPREAD),
    ),
    coder(
        "decode_rows",
        "decode_center_size",
        boxes(None, dtype="float32"),
        Input([None, 3, 4], "float32"),
        variance=VARIANCE,
        box_normalized=False,
        axis=1,
    ),
    static("decode_lod", legacy_decode, boxes(None, **LOD), Input([None, 2, 4], **LOD), **JAGGED),
    static("encode_lod", legacy_encode, boxes(2), boxes(None, **LOD), **JAGGED),
    static("box_clip", clip, Input([None, 4], low=-2, high=8, **LOD), SCALED, **JAGGED),
    static("box_clip_classes", clip, Input([None, 2, 4], low=-2, high=8, **LOD), SCALED, **JAGGED),
    iou("iou_similarity", boxes(None), boxes((4, 2))),
    iou("iou_similarity_lod", boxes(None, **LOD), boxes(3), normalized=False, **JAGGED),
]
