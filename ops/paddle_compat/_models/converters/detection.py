"""A detector's boxes: priors, decoding and suppression."""

from typing import Literal

import torch
from torch import Tensor

from paddle_compat._models.builder import Context
from paddle_compat._models.converters.regions import counts_of, gives_lod, offsets_of_counts
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Value, with_offsets

ops = torch.ops.paddle_compat

# The older NMS operators have only a CPU kernel, as the newest had up to this release.
_BEFORE_GPU_NMS = "2.4"


@converts(Op("prior_box", outputs=("Boxes", "Variances"), sources={"x": "Input"}), pir="prior_box")
def prior_box(
    x: Value,
    image: Value,
    *,
    min_sizes: list[float],
    max_sizes: list[float] | None,
    aspect_ratios: list[float] | None,
    variances: list[float],
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    # TorchScript takes an empty list for one of tensors.
    lists = (min_sizes, max_sizes or None, aspect_ratios or None, variances)
    options = (flip, clip, step_w, step_h, offset, min_max_aspect_ratios_order)
    results = ops.prior_box(x, image, *lists, *options)
    return results[0], results[1]


@converts(Op("density_prior_box", outputs=("Boxes", "Variances"), sources={"x": "Input"}))
def density_prior_box(
    x: Value,
    image: Value,
    *,
    densities: list[int],
    fixed_sizes: list[float],
    fixed_ratios: list[float],
    variances: list[float],
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    flatten_to_2d: bool = False,
) -> tuple[Tensor, Tensor]:
    lists = (densities, fixed_sizes, fixed_ratios, variances)
    results = ops.density_prior_box(x, image, *lists, clip, step_w, step_h, offset)
    if flatten_to_2d:
        return results[0].flatten(0, 2), results[1].flatten(0, 2)
    return results[0], results[1]


@converts(Op("anchor_generator", outputs=("Anchors", "Variances"), sources={"x": "Input"}))
def anchor_generator(
    x: Value,
    *,
    anchor_sizes: list[float],
    aspect_ratios: list[float],
    variances: list[float],
    stride: list[float],
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    results = ops.anchor_generator(x, anchor_sizes, aspect_ratios, variances, stride, offset)
    return results[0], results[1]


@converts(Op("box_coder", outputs="OutputBox"), pir="box_coder")
def box_coder(
    prior_box: Value,
    prior_box_var: Value | None,
    target_box: Value,
    *,
    code_type: Literal["encode_center_size", "decode_center_size"] = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: list[float] | None,
) -> Tensor:
    options = (code_type, box_normalized, axis, variance or None)
    out = ops.box_coder(prior_box, prior_box_var, target_box, *options)
    has_a_row_for_each_prior = code_type == "decode_center_size" and axis == 1
    return with_offsets(out, (prior_box if has_a_row_for_each_prior else target_box).offsets)


@converts(Op("box_clip", outputs="Output", sources={"boxes": "Input"}))
def box_clip(boxes: Value, im_info: Value) -> Tensor:
    return with_offsets(ops.box_clip(boxes, im_info, counts_of(boxes)), boxes.offsets)


@converts("iou_similarity")
def iou_similarity(x: Value, y: Value, *, box_normalized: bool = True) -> Tensor:
    return with_offsets(ops.iou_similarity(x, y, box_normalized), x.offsets)


@converts(Op("yolo_box", outputs=("Boxes", "Scores")), pir="yolo_box")
def yolo_box(
    x: Value,
    img_size: Value,
    *,
    anchors: list[int],
    class_num: int,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
    version: str,
) -> tuple[Tensor, Tensor]:
    options = (conf_thresh, downsample_ratio, clip_bbox, scale_x_y, iou_aware, iou_aware_factor)
    results = ops.yolo_box(x, img_size, anchors, class_num, *options, version=version)
    return results[0], results[1]


@converts(
    Op("multiclass_nms3", outputs=("Out", "Index", "NmsRoisNum")),
    Op("multiclass_nms", "multiclass_nms2", outputs=("Out", "Index"), given={"is_jagged": True}),
    pir="multiclass_nms3",
)
def multiclass_nms(
    bboxes: Value,
    scores: Value,
    rois_num: Value | None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    is_jagged: bool = False,
    context: Context,
    version: str,
) -> tuple[Tensor, Tensor, Tensor]:
    """The older operators tell the images apart by LoD, and the newest by counts."""
    regions = bboxes.offsets.diff() if rois_num is None and bboxes.offsets is not None else rois_num
    limits = (score_threshold, nms_top_k, keep_top_k, nms_threshold)
    return_index = len(context.outputs) < 2 or bool(context.outputs[1])
    options = (*limits, normalized, nms_eta, background_label, return_index)
    release = _BEFORE_GPU_NMS if is_jagged else version
    results = ops.multiclass_nms3(bboxes, scores, regions, *options, version=release)
    counts = results[2]
    offsets = offsets_of_counts(counts) if is_jagged else None
    return with_offsets(results[0], offsets), with_offsets(results[1], offsets), counts


@converts(Op("matrix_nms", outputs=("Out", "Index", "RoisNum")), pir="matrix_nms")
def matrix_nms(
    bboxes: Value,
    scores: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    context: Context,
) -> tuple[Tensor, Tensor, Tensor]:
    limits = (score_threshold, nms_top_k, keep_top_k, post_threshold)
    options = (use_gaussian, gaussian_sigma, background_label, normalized)
    results = ops.matrix_nms(bboxes, scores, *limits, *options)
    counts = results[2]
    offsets = offsets_of_counts(counts) if gives_lod(context) else None
    return with_offsets(results[0], offsets), with_offsets(results[1], offsets), counts


@converts(Op("nms", outputs="KeepBoxesIdxs", sources={"threshold": "iou_threshold"}), pir="nms")
def nms(boxes: Value, *, threshold: float = 1.0) -> Tensor:
    return ops.nms(boxes, threshold)
