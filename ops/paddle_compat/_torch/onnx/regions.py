"""Pooling over boxes in ONNX. csrc/ops/detection/samplers.h has the rules."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat._torch.onnx.precision import compute_dtype, float32


def _image_of_each(boxes: Tensor, counts: Tensor) -> Tensor:
    rows = torch.arange(boxes.size(0), device=boxes.device).unsqueeze(1)
    return (rows >= counts.long().cumsum(0)).long().sum(1)


def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    dtype = compute_dtype(x)
    attributes: dict[str, Any] = {
        "coordinate_transformation_mode": "half_pixel" if aligned else "output_half_pixel",
        "output_height": pooled_height,
        "output_width": pooled_width,
        "sampling_ratio": max(sampling_ratio, 0),
        "spatial_scale": float(spatial_scale),
    }
    inputs = [x.to(dtype), boxes.to(dtype), _image_of_each(boxes, boxes_num)]
    shape = [boxes.size(0), x.size(1), pooled_height, pooled_width]
    out = torch.onnx.ops.symbolic("RoiAlign", inputs, attributes, dtype=dtype, shape=shape)
    return out.to(x.dtype)


def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    dtype, bins = compute_dtype(x), [pooled_height, pooled_width]
    regions = torch.cat([_image_of_each(boxes, boxes_num).unsqueeze(1), boxes], 1).to(dtype)
    out = torch.onnx.ops.symbolic(
        "MaxRoiPool",
        [x.to(dtype), regions],
        {"pooled_shape": bins, "spatial_scale": float(spatial_scale)},
        dtype=dtype,
        shape=[boxes.size(0), x.size(1), *bins],
    )
    return out.to(x.dtype)


def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> Tensor:
    """A bin's sum comes from the four corners of a table of running sums, which is in float64."""
    exact = boxes.to(compute_dtype(x))
    rounded, scale = exact.sign() * (exact.abs() + 0.5).floor(), float32(spatial_scale)

    def ends(axis: int, bins: int, pixels: int) -> tuple[Tensor, Tensor]:
        """The first pixel of each bin and the one after its last, as [box, bin]."""
        start = rounded[:, axis, None] * scale
        size = ((rounded[:, axis + 2, None] + 1) * scale - start).clamp_min(0.1) / bins
        edges = torch.arange(bins + 1, device=x.device) * size + start
        first, last = edges[:, :-1].floor().long(), edges[:, 1:].ceil().long()
        most = first.new_full((), pixels)
        return first.clamp_min(0).minimum(most), last.clamp_min(0).minimum(most)

    top, bottom = (each.unsqueeze(2) for each in ends(1, pooled_height, x.size(2)))
    left, right = (each.unsqueeze(1) for each in ends(0, pooled_width, x.size(3)))
    sums = functional.pad(x, [1, 0, 1, 0]).double().cumsum(2).cumsum(3)
    count = pooled_height * pooled_width
    sums = sums.unflatten(1, (-1, count)).movedim(1, -1)  # [image, bin, row, column, channel]
    images = _image_of_each(boxes, boxes_num)[:, None, None]
    bins = torch.arange(count, device=x.device).view(pooled_height, pooled_width)

    def corner(row: Tensor, column: Tensor) -> Tensor:
        return sums[images, bins, row, column]

    total = corner(bottom, right) - corner(top, right) - corner(bottom, left) + corner(top, left)
    area = ((bottom - top) * (right - left)).unsqueeze(3)
    return torch.where(area > 0, total / area, 0).movedim(3, 1).to(x.dtype)
