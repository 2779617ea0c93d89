"""Deformable convolution."""

import torch
from torch import Tensor

from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Value

ops = torch.ops.paddle_compat


@converts(
    Op(
        "deformable_conv",
        "deformable_conv_v1",
        outputs="Output",
        sources={"x": "Input", "weight": "Filter"},
        ignores="im2col_step",
    ),
    pir=Op("deformable_conv", ignores="im2col_step"),
)
def deformable_conv(
    x: Value,
    offset: Value,
    weight: Value,
    mask: Value | None,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    deformable_groups: int = 1,
    groups: int = 1,
) -> Tensor:
    options = (strides, paddings, dilations, deformable_groups, groups)
    return ops.deformable_conv(x, offset, weight, mask, *options)
