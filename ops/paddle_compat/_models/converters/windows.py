"""Convolution. Paddle saves a 1-D one as 2-D, between an unsqueeze and a squeeze."""

from typing import Literal

import torch
from torch import Tensor

from paddle_compat import nn
from paddle_compat._data_format import DataFormat, for_ops
from paddle_compat._models.builder import Builder
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Size, Value, with_offsets

ops = torch.ops.paddle_compat

PaddingAlgorithm = Literal["EXPLICIT", "SAME", "VALID"]


@converts(
    Op(
        "conv2d",
        "depthwise_conv2d",
        outputs="Output",
        sources={"x": "Input", "weight": "Filter"},
        given={"bias": None},
    ),
    pir=["conv2d", "depthwise_conv2d", "depthwise_conv2d_bias"],
)
def conv2d(
    x: Value,
    weight: Value,
    bias: Value | None,
    *,
    strides: list[int],
    paddings: list[int],
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    dilations: list[int],
    groups: int = 1,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """ProgramDesc's input Bias is refused, since only some of Paddle's kernels add it."""
    window = (strides, paddings, padding_algorithm, dilations)
    return ops.conv2d(x, weight, bias, *window, groups, for_ops(data_format))


_TRANSPOSES = ("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")


@converts(
    Op(*_TRANSPOSES, outputs="Output", sources={"x": "Input", "weight": "Filter"}), pir=_TRANSPOSES
)
def conv_transpose(
    x: Value,
    weight: Value,
    output_size: list[Size] | None,
    *,
    strides: list[int],
    paddings: list[int],
    output_padding: list[int] | None,
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    dilations: list[int],
    groups: int = 1,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    window = (strides, paddings, padding_algorithm, dilations)
    extra = (output_padding or [0] * len(strides), output_size or [])
    function = ops.conv3d_transpose if x.rank == 5 else ops.conv2d_transpose
    return function(x, weight, None, *window, groups, for_ops(data_format), *extra)


@converts(
    Op(
        "conv3d", outputs="Output", sources={"x": "Input", "weight": "Filter"}, given={"bias": None}
    ),
    pir=["conv3d", "depthwise_conv3d_bias"],
)
def conv3d(
    x: Value,
    weight: Value,
    bias: Value | None,
    *,
    strides: list[int],
    paddings: list[int],
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    dilations: list[int],
    groups: int = 1,
    data_format: DataFormat = "NCDHW",
) -> Tensor:
    window = (strides, paddings, padding_algorithm, dilations)
    return ops.conv3d(x, weight, bias, *window, groups, for_ops(data_format))


@converts(Op("unfold", outputs="Y"), pir="unfold")
def unfold(
    x: Value,
    *,
    kernel_sizes: list[int],
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
) -> Tensor:
    return nn.functional.unfold(x, kernel_sizes, strides, paddings, dilations)


@converts(Op("fold", outputs="Y"), pir="fold")
def fold(
    x: Value,
    *,
    output_sizes: list[int],
    kernel_sizes: list[int],
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
) -> Tensor:
    return nn.functional.fold(x, output_sizes, kernel_sizes, strides, paddings, dilations)


# out_stride goes with the input Y, which gives each image a size of its own, and is refused.
@converts(Op("im2sequence", ignores="out_stride"))
def im2sequence(
    x: Value, *, kernels: list[int], strides: list[int], paddings: list[int], build: Builder
) -> Tensor:
    """Each image becomes a sequence, with a row for each window."""
    columns = unfold(x, kernel_sizes=kernels, strides=strides, paddings=paddings, dilations=[1, 1])
    offsets = build.call(torch.arange, x.size(0) + 1, device=build.device) * columns.size(2)
    return with_offsets(columns.transpose(1, 2).flatten(0, 1), offsets)
