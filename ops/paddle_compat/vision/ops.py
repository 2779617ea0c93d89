"""The functions and layers of ``paddle.vision.ops``. ``name`` is ignored.

A box is ``[x1, y1, x2, y2]``. The boxes of all images lie end to end, and ``boxes_num`` or
``rois_num`` counts those of each.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from paddle_compat import _direct, nn
from paddle_compat._arguments import Floats, Ints, as_floats, as_ints
from paddle_compat._defaults import release
from paddle_compat.nn._conv import ForwardConvolution
from paddle_compat.nn._parameters import ParamAttrLike
from paddle_compat.nn._settings import Stateless, alias
from paddle_compat.nn.functional._patches import for_each_axis

__all__ = [
    "ConvNormActivation",
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "roi_align",
    "roi_pool",
    "yolo_box",
]


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
    version: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Decodes a YOLO head into boxes and scores. ``anchors`` is widths and heights in turn."""
    head = as_ints(anchors), class_num, conf_thresh, downsample_ratio
    options = clip_bbox, scale_x_y, iou_aware, iou_aware_factor
    return _direct.yolo_box(x, img_size, *head, *options, version=release(version))


def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Floats,
    max_sizes: Floats | None = None,
    aspect_ratios: Floats = (1.0,),
    variance: Floats = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Floats = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes and their variances, as ``[height, width, prior, 4]``."""
    lists = [as_floats(each) for each in (min_sizes, max_sizes, aspect_ratios, variance)]
    options = flip, clip, *as_floats(steps), offset, min_max_aspect_ratios_order
    return _direct.prior_box(input, image, *lists, *options)


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Encodes or decodes boxes by priors. Four numbers may stand for every prior's variances."""
    options = code_type, box_normalized, axis
    if isinstance(prior_box_var, Tensor | None):
        return _direct.box_coder(prior_box, prior_box_var, target_box, *options)
    return _direct.box_coder(prior_box, None, target_box, *options, as_floats(prior_box_var))


def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The indices of the boxes that are kept, best first. Without scores, earlier is better.

    A box suppresses only those of its own category. As in Paddle, ``top_k`` needs categories.
    """
    if scores is None:
        return _direct.nms(boxes, iou_threshold)
    order = scores.argsort(descending=True, stable=True)
    if category_idxs is None:
        return order[_direct.nms(boxes[order], iou_threshold)]
    if categories is None:
        raise ValueError("paddle_compat.vision.ops.nms: category_idxs needs categories too")
    is_kept = torch.zeros_like(scores, dtype=torch.bool)
    for category in categories:
        members = order[category_idxs[order] == category]
        is_kept[members[_direct.nms(boxes[members], iou_threshold)]] = True
    return order[is_kept[order]][:top_k]


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Rows of a label, a decayed score and a box; each image's count; and the boxes' indices."""
    limits = score_threshold, nms_top_k, keep_top_k, post_threshold
    options = use_gaussian, gaussian_sigma, background_label, normalized
    out, index, counts = _direct.matrix_nms(bboxes, scores, *limits, *options)
    return out, counts if return_rois_num else None, index if return_index else None


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
    version: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """An RPN's boxes, their scores, and each image's count."""
    tensors = scores, bbox_deltas, img_size, anchors, variances
    options = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset
    boxes, kept, counts = _direct.generate_proposals(*tensors, *options, version=release(version))
    return boxes, kept, counts if return_rois_num else None


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Each level's boxes, the indices that restore their order, and each level's counts."""
    one_image = fpn_rois.new_full([1], fpn_rois.size(0), dtype=torch.int32)
    options = min_level, max_level, refer_level, refer_scale, pixel_offset
    counts = one_image if rois_num is None else rois_num
    *lists, restore = _direct.distribute_fpn_proposals(fpn_rois, counts, *options)
    levels = len(lists) // 2
    return lists[:levels], restore, None if rois_num is None else lists[levels:]


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Ints,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """The mean of bilinear samples in each bin of each box."""
    bins = for_each_axis(output_size, 2)
    return _direct.roi_align(x, boxes, boxes_num, *bins, spatial_scale, sampling_ratio, aligned)


def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Ints,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """The maximum in each bin of each box."""
    return _direct.roi_pool(x, boxes, boxes_num, *for_each_axis(output_size, 2), spatial_scale)


def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Ints,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """The mean in each bin of each box, where each bin has channels of its own."""
    return _direct.psroi_pool(x, boxes, boxes_num, *for_each_axis(output_size, 2), spatial_scale)


class _RegionPooling(Stateless):
    def __init__(self, output_size: Ints, spatial_scale: float = 1.0) -> None:
        super().__init__(output_size=output_size, spatial_scale=spatial_scale)


class RoIAlign(_RegionPooling):
    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self.output_size, self.spatial_scale, -1, aligned)


class RoIPool(_RegionPooling):
    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self.output_size, self.spatial_scale)


class PSRoIPool(_RegionPooling):
    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self.output_size, self.spatial_scale)


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """A convolution whose taps move by ``offset``, and are weighted by ``mask``."""
    window = [for_each_axis(each, 2) for each in (stride, padding, dilation)]
    out = _direct.deformable_conv(x, offset, weight, mask, *window, deformable_groups, groups)
    return out if bias is None else out + bias.to(out.dtype).reshape(-1, 1, 1)


class DeformConv2D(ForwardConvolution):
    """Applies :func:`deform_conv2d`. The parameters start as those of ``nn.Conv2D``."""

    _deformable_groups = alias("deformable_groups")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        dilation: Ints = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation, groups
        super().__init__(in_channels, out_channels, *window, "zeros", weight_attr, bias_attr)
        self.deformable_groups = deformable_groups

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:  # type: ignore[override]
        padding: Any = self.padding  # never a string here
        window = self.stride, padding, self.dilation, self.deformable_groups, self.groups
        return deform_conv2d(x, offset, self.weight, self.bias, *window, mask)


class ConvNormActivation(nn.Sequential):
    """By default the padding keeps the image's size, and there is a bias only without a norm."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: Ints = 1,
        padding: Ints | None = None,
        groups: int = 1,
        norm_layer: Callable[[int], Module] | None = nn.BatchNorm2D,
        activation_layer: Callable[[], Module] | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        widths = (kernel_size - 1) // 2 * dilation if padding is None else padding
        has_bias = norm_layer is None if bias is None else bias
        window = kernel_size, stride, widths, dilation, groups
        super().__init__(nn.Conv2D(in_channels, out_channels, *window, bias_attr=has_bias))
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(activation_layer())
