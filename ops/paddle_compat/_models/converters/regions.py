"""An R-CNN's regions: proposals, their pyramid levels, and pooling them from a feature map.

The boxes of all images lie end to end. Paddle 1 tells the images apart by LoD, and later releases
by a tensor of counts.
"""

import torch
from torch import Tensor

from paddle_compat._models.builder import Context
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import UnsupportedError, Value, is_since, with_offsets

ops = torch.ops.paddle_compat

_POOLED = {"boxes": "ROIs", "boxes_num": "RoisNum"}
_TOP_N = {"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"}


def counts_of(boxes: Value, counts: Value | None = None, offsets: Value | None = None) -> Tensor:
    """How many boxes each image has. With nothing to tell, they are all of one image."""
    if counts is not None:
        return counts.reshape([-1])
    starts = boxes.offsets if offsets is None else offsets
    if starts is not None:
        return starts.diff()
    return boxes.new_full([1], boxes.size(0), dtype=torch.int64)


def offsets_of_counts(counts: Tensor) -> Tensor:
    return torch.nn.functional.pad(counts.cumsum(0), [1, 0])


def gives_lod(context: Context) -> bool:
    """For an operator whose third output is the counts, which newer files use in place of LoD."""
    return not is_since(context.build.version, 2, 4) and not any(context.outputs[2:])


@converts(Op("roi_align", sources=_POOLED), pir="roi_align")
def roi_align(
    x: Value,
    boxes: Value,
    boxes_num: Value | None,
    *,
    rois_lod: Value | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    options = (pooled_height, pooled_width, spatial_scale, sampling_ratio, aligned)
    return ops.roi_align(x, boxes, counts_of(boxes, boxes_num, rois_lod), *options)


@converts(Op("roi_pool", sources=_POOLED), pir="roi_pool")
def roi_pool(
    x: Value,
    boxes: Value,
    boxes_num: Value | None,
    *,
    rois_lod: Value | None,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    counts = counts_of(boxes, boxes_num, rois_lod)
    return ops.roi_pool(x, boxes, counts, pooled_height, pooled_width, spatial_scale)


@converts(
    Op("psroi_pool", sources=_POOLED, ignores="output_channels"),
    pir=Op("psroi_pool", ignores="output_channels"),
)
def psroi_pool(
    x: Value,
    boxes: Value,
    boxes_num: Value | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    """x's channels and the bins leave only one value for `output_channels`."""
    counts = counts_of(boxes, boxes_num)
    return ops.psroi_pool(x, boxes, counts, pooled_height, pooled_width, spatial_scale)


@converts(
    Op("generate_proposals_v2", outputs=("RpnRois", "RpnRoiProbs", "RpnRoisNum"), sources=_TOP_N),
    Op(
        "generate_proposals",
        outputs=("RpnRois", "RpnRoiProbs", "RpnRoisNum", "RpnRoisLod"),
        sources={**_TOP_N, "im_shape": "ImInfo"},
        given={"has_scale": True},
    ),
    pir="generate_proposals",
)
def generate_proposals(
    scores: Value,
    bbox_deltas: Value,
    im_shape: Value,
    anchors: Value,
    variances: Value,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float = 1.0,
    pixel_offset: bool = True,
    has_scale: bool = False,
    context: Context,
    version: str,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The older operator takes each image's scale after its height and width, and gives LoD."""
    tensors = (scores, bbox_deltas, im_shape.narrow(1, 0, 2), anchors, variances)
    options = (pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset)
    scale = im_shape.select(1, 2) if has_scale else None
    results = ops.generate_proposals(*tensors, *options, scale, version=version)
    counts = results[2]
    offsets = offsets_of_counts(counts) if has_scale or gives_lod(context) else None
    boxes, probabilities = with_offsets(results[0], offsets), with_offsets(results[1], offsets)
    return boxes, probabilities, counts, with_offsets(counts.cumsum(0), None)


@converts(
    Op("distribute_fpn_proposals", outputs=("MultiFpnRois", "MultiLevelRoIsNum", "RestoreIndex")),
    pir="distribute_fpn_proposals",
)
def distribute_fpn_proposals(
    fpn_rois: Value,
    rois_num: Value | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
    context: Context,
) -> tuple[list[Tensor], list[Tensor], Tensor]:
    levels = context.output_count
    if levels != max_level - min_level + 1:
        raise UnsupportedError(f"it has {levels} outputs for levels {min_level} to {max_level}")
    options = (min_level, max_level, refer_level, refer_scale, pixel_offset)
    results = ops.distribute_fpn_proposals(fpn_rois, counts_of(fpn_rois, rois_num), *options)
    counts = [results[levels + level] for level in range(levels)]
    is_jagged = rois_num is None and fpn_rois.offsets is not None
    boxes: list[Tensor] = [
        with_offsets(results[level], offsets_of_counts(count) if is_jagged else None)
        for level, count in enumerate(counts)
    ]
    return boxes, counts, with_offsets(results[2 * levels], None)


@converts(
    Op("collect_fpn_proposals", outputs=("FpnRois", "RoisNum")),
    pir="collect_fpn_proposals",
)
def collect_fpn_proposals(
    multi_level_rois: list[Value],
    multi_level_scores: list[Value],
    multi_level_rois_num: list[Value] | None,
    *,
    post_nms_top_n: int,
) -> tuple[Tensor, Tensor]:
    by_lod = [counts_of(boxes) for boxes in multi_level_rois]
    counts = multi_level_rois_num or by_lod
    results = ops.collect_fpn_proposals(
        multi_level_rois, multi_level_scores, counts, post_nms_top_n
    )
    is_jagged = multi_level_rois[0].offsets is not None
    offsets = offsets_of_counts(results[1]) if is_jagged else None
    return with_offsets(results[0], offsets), with_offsets(results[1], None)
