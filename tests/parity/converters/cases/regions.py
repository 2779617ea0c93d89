"""An R-CNN's proposals, their pyramid levels, and RoI pooling."""

import numpy as np
import paddle

from parity.converters.case import Input, function, op, static

JAGGED = {"data_dependent": True, "cannot": {"script": "TorchScript has no jagged tensors"}}
LOD = {"lengths": ([2, 1], [1, 3, 2])}


def counts(*runs, dtype="int32"):
    """These lists of integers, one for each run."""
    by_length = {len(each): each for each in runs}
    return Input([tuple(by_length)], dtype, values=lambda shape, _: by_length[shape[0]])


def boxes(low, high, least, most, dtype="float64", rows=(3, 6), **options):
    """With a corner from low to high, and sides from least to most."""

    def draw(shape, random):
        corner = random.uniform(low, high, [shape[0], 2])
        sides = random.uniform(least, most, corner.shape)
        return np.concatenate([corner, corner + sides], 1).astype("float32")

    return Input([rows, 4], dtype, values=draw, gradient=False, **options)


def features(channels=2, dtype="float64"):
    return Input([None, channels, (5, 4), (4, 6)], dtype)


COUNTS = counts([2, 1], [2, 0, 4])
ANYWHERE = boxes(-4, 9, -2, 12)  # over the edges, outside and inverted
# Paddle's CPU gradient is wrong for an aligned box of under a pixel.
LARGE = boxes(-4, 6, 2, 14)
# In float32, a seventh of some of these widths, times 7, is more than the width.
WIDTHS = [[0, 0, width - 1, 0] for width in (57, 29, 58, 15, 31, 61)]
WIDE = Input([(3, 6), 4], "float32", values=lambda shape, _: WIDTHS[: shape[0]], gradient=False)


def pool(name, kind, x, regions, *arguments, releases=("2.6.2", "3.3.1"), **settings):
    def call(x, regions, regions_num):
        return getattr(paddle.vision.ops, kind)(x, regions, regions_num, *arguments, **settings)

    return function(name, call, x, regions, COUNTS, releases=releases)


def of_one_image(x, regions):
    count = paddle.shape(regions)[:1].astype("int32")
    return paddle.vision.ops.psroi_pool(x, regions, count, 2, 0.5)


def legacy_pool(name, kind, *inputs, releases=("1.8.5", "2.6.2"), **settings):
    def call(x, regions, offsets=()):
        given = {"X": x, "ROIs": regions, **({"RoisLod": offsets} if len(inputs) > 2 else {})}
        outputs = {"Out": None, "Argmax": "int64"} if kind == "roi_pool" else {"Out": None}
        size = {"pooled_height": 2, "pooled_width": 2, "spatial_scale": 0.5}
        return op(kind, given, outputs, **size, **settings)["Out"]

    return static(name, call, *inputs, releases=releases, **JAGGED)


def distinct(shape, random):
    """Scores with no ties, whose order Paddle leaves open."""
    return (random.permutation(np.prod(shape)) + 0.5) / np.prod(shape)


def anchors(shape, random):
    corner = random.uniform(-3, 14, [*shape[:-1], 2])
    return np.concatenate([corner, corner + random.uniform(1, 12, corner.shape)], -1).round(1)


def rpn(image, spread=1):
    cells, dtype = [(2, 3), (3, 2)], "float32"  # which is all that 2.6 saves
    return (
        Input([None, 3, *cells], dtype, values=distinct),
        Input([None, 12, *cells], dtype, -spread, spread),
        Input([None, len(image[0])], dtype, values=lambda shape, _: image[: shape[0]]),
        Input([*cells, 3, 4], dtype, values=anchors),
        Input([*cells, 3, 4], dtype, 0.5, 1),
    )


SIZES = [[16, 20], [12, 9], [30, 14]]
SCALED = [[16, 20, 2], [12, 9, 0.5], [30, 14, 1]]
RPN = {"pre_nms_top_n": 14, "post_nms_top_n": 8, "nms_thresh": 0.3, "min_size": 2.0}


def propose(name, *inputs, **changes):
    def call(*tensors):
        settings = {**RPN, **changes}
        return paddle.vision.ops.generate_proposals(*tensors, return_rois_num=True, **settings)

    return function(name, call, *inputs, gradients=False)


def legacy_propose(name, images):
    def call(*tensors):
        given = dict(zip(["Scores", "BboxDeltas", "ImInfo", "Anchors", "Variances"], tensors))
        last = {"RpnRoisLod": "int64"} if paddle.__version__ < "2" else {"RpnRoisNum": "int32"}
        outputs = {"RpnRois": None, "RpnRoiProbs": None, **last}
        settings = {"pre_nms_topN": 14, "post_nms_topN": 8, "nms_thresh": 0.3, "eta": 1.0}
        return list(op("generate_proposals", given, outputs, min_size=3.0, **settings).values())

    return static(name, call, *rpn(images), gradients=False, **JAGGED)


def distribute(name, regions, regions_num, **settings):
    def call(regions, regions_num):
        return paddle.vision.ops.distribute_fpn_proposals(
            regions, 2, 5, 4, 16, rois_num=regions_num, **settings
        )

    return function(name, call, regions, regions_num, gradients=False)


def legacy_distribute(regions):
    outputs = {"MultiFpnRois": 2, "RestoreIndex": "int32"}
    levels = {"min_level": 3, "max_level": 4, "refer_level": 4, "refer_scale": 16}
    return list(op("distribute_fpn_proposals", {"FpnRois": regions}, outputs, **levels).values())


def collect(name, top, *inputs, **options):
    def call(*tensors):
        given = {"MultiLevelRois": list(tensors[0:2]), "MultiLevelScores": list(tensors[2:4])}
        outputs = {"FpnRois": None}
        if len(tensors) > 4:
            given["MultiLevelRoIsNum"], outputs["RoisNum"] = list(tensors[4:]), "int32"
        return list(op("collect_fpn_proposals", given, outputs, post_nms_topN=top).values())

    return static(name, call, *inputs, gradients=False, **JAGGED, **options)


def collect_by_counts(first, second, first_scores, second_scores, regions_num):
    scores = [first_scores, second_scores]
    return paddle._C_ops.collect_fpn_proposals([first, second], scores, [regions_num] * 2, 9)


def levels(lengths):
    """The boxes of two levels, and then their scores."""
    return [boxes(0, 9, 1, 9, lengths=lengths)] * 2 + [Input([None, 1], lengths=lengths)] * 2


ON_THE_BOUNDS = Input(  # of the levels, and then of no area and inverted
    [(7, 6), 4],
    "float32",
    values=lambda shape, _: [[0, 0, side, side] for side in (32, 8, 16, 15, 7, 0, -20)][: shape[0]],
)
MANY = {"rows": (12, 9)}

CASES = [
    pool("roi_align", "roi_align", features(), LARGE, (2, 3), 0.5),
    pool("roi_align_fixed", "roi_align", features(), LARGE, 2, 0.7, 2),
    pool("roi_align_unaligned", "roi_align", features(), ANYWHERE, (3, 2), 0.5, aligned=False),
    pool("roi_align_float32", "roi_align", features(2, "float32"), boxes(0, 3, 1, 4, "float32"), 2),
    pool(
        "roi_pool", "roi_pool", features(2, "float32"), boxes(-4, 9, -2, 12, "float32"), (2, 3), 0.5
    ),
    pool(
        "roi_pool_ties",
        "roi_pool",
        Input([None, 2, 5, 4], "float32", step=1),
        boxes(0, 3, 0, 4, "float32"),
        2,
    ),
    pool("roi_pool_rounded_bins", "roi_pool", Input([None, 1, 1, 64], "float32"), WIDE, (1, 7)),
    # 2.6 leaves the counts out of the file.
    pool("psroi_pool", "psroi_pool", features(8), ANYWHERE, 2, 0.5, releases=("3.3.1",)),
    pool("psroi_pool_oblong", "psroi_pool", features(12), LARGE, (2, 3), 0.3, releases=("3.3.1",)),
    function("psroi_pool_of_one_image", of_one_image, Input([1, 8, 5, 4]), ANYWHERE),
    legacy_pool("roi_align_lod", "roi_align", features(), boxes(-4, 9, -2, 12, **LOD)),
    legacy_pool("roi_pool_lod", "roi_pool", features(), boxes(-4, 9, -2, 12, **LOD)),
    legacy_pool(
        "psroi_pool_lod", "psroi_pool", features(8), boxes(-4, 9, -2, 12, **LOD), output_channels=2
    ),
    legacy_pool(
        "roi_align_offsets",
        "roi_align",
        features(),
        ANYWHERE,
        counts([0, 2, 3], [0, 1, 1, 6], dtype="int64"),
        releases=("1.8.5",),
        sampling_ratio=2,
    ),
    propose("proposals", *rpn(SIZES)),
    propose("proposals_pixels", *rpn(SIZES), pixel_offset=True),
    propose("proposals_unlimited", *rpn(SIZES), pre_nms_top_n=0, post_nms_top_n=0, min_size=0.1),
    propose("proposals_adaptive", *rpn(SIZES), nms_thresh=0.8, eta=0.5, post_nms_top_n=20),
    propose("proposals_without_nms", *rpn(SIZES), nms_thresh=0.0, pre_nms_top_n=99),
    propose("proposals_huge_deltas", *rpn([[900, 900]] * 3, spread=7)),
    propose("proposals_none_in_an_image", *rpn([[16, 20], [1, 1], [30, 14]])),
    legacy_propose("proposals_lod", SCALED),
    legacy_propose("proposals_lod_none_in_an_image", [SCALED[0], [1, 1, 1], SCALED[2]]),
    distribute("distribute", boxes(0, 9, -2, 40, **MANY), counts([7, 5], [4, 1, 4])),
    distribute("distribute_bounds", ON_THE_BOUNDS, counts([4, 3], [1, 2, 3])),
    distribute("distribute_pixels", ON_THE_BOUNDS, counts([4, 3], [1, 2, 3]), pixel_offset=True),
    static(
        "distribute_lod",
        legacy_distribute,
        boxes(0, 9, 4, 30, lengths=([7, 5], [4, 1, 4])),
        gradients=False,
        **JAGGED,
    ),
    function(
        "collect_by_counts",
        collect_by_counts,
        *[boxes(0, 9, 1, 9, **MANY)] * 2,
        *[Input([(12, 9), 1])] * 2,
        counts([7, 5], [3, 3, 3]),
        releases=("3.3.1",),
        gradients=False,
    ),
    collect("collect", 9, *levels(([3, 4], [2, 3, 2]))),
    collect(
        "collect_all",
        99,
        *levels(([3, 4], [2, 3, 2])),
        *[counts([3, 4], [2, 3, 2])] * 2,
        releases=("2.6.2",),
    ),
]
