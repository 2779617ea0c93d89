"""Convolution and pooling of sequences and volumes, by the rules of their 2-D namesakes.

As in Paddle, a sequence is treated as an image of one row.
"""

from typing import Any

from torch import Tensor

from paddle_compat import _direct
from paddle_compat._arguments import Ints, Padding, as_ints, split_padding
from paddle_compat._data_format import for_ops, is_channels_last
from paddle_compat._defaults import release
from paddle_compat.nn.functional._windows import avg_pool2d, conv2d, conv2d_transpose, max_pool2d


def _row_axis(data_format: str) -> int:
    return 1 if is_channels_last(data_format) else 2


def _with_row(sizes: Ints | None) -> list[int] | None:
    return None if sizes is None else [1, *as_ints(sizes)]


def _padding_with_row(padding: Padding, data_format: str = "NCL") -> Padding:
    if isinstance(padding, str):
        return padding
    widths = split_padding(padding)[0]
    if len(widths) == 6:  # a pair for each axis
        place = 2 * _row_axis(data_format)
        return [*widths[:place], 0, 0, *widths[place:]]
    return [0] * len(widths) + widths


def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    row = _row_axis(data_format)
    window = [1, *as_ints(stride)], _padding_with_row(padding, data_format), [1, *as_ints(dilation)]
    out = conv2d(x.unsqueeze(row), weight.unsqueeze(2), bias, *window, groups, for_ops(data_format))
    return out.squeeze(row)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    output_size: Ints | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    row = _row_axis(data_format)
    return conv2d_transpose(
        x.unsqueeze(row),
        weight.unsqueeze(2),
        bias,
        [1, *as_ints(stride)],
        _padding_with_row(padding, data_format),
        [0, *as_ints(output_padding)],
        [1, *as_ints(dilation)],
        groups,
        _with_row(output_size),
        for_ops(data_format),
    ).squeeze(row)


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    window = as_ints(stride), *split_padding(padding), as_ints(dilation)
    return _direct.conv3d(x, weight, bias, *window, groups, for_ops(data_format))


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    output_size: Ints | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    window = as_ints(stride), *split_padding(padding), as_ints(dilation)
    extra = as_ints(output_padding), as_ints(output_size)
    return _direct.conv3d_transpose(x, weight, bias, *window, groups, for_ops(data_format), *extra)


def avg_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    window = [1, *as_ints(kernel_size)], _with_row(stride), _padding_with_row(padding)
    return avg_pool2d(x.unsqueeze(2), *window, ceil_mode, exclusive).squeeze(2)


def max_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
    version: str | None = None,
) -> Any:
    window = [1, *as_ints(kernel_size)], _with_row(stride), _padding_with_row(padding)
    out = max_pool2d(x.unsqueeze(2), *window, return_mask, ceil_mode, version=version)
    return (out[0].squeeze(2), out[1].squeeze(2)) if return_mask else out.squeeze(2)


def avg_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    window = as_ints(kernel_size), as_ints(stride), *split_padding(padding), ceil_mode
    return _direct.avg_pool3d(x, *window, for_ops(data_format), exclusive, divisor_override)


def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
    version: str | None = None,
) -> Any:
    window = as_ints(kernel_size), as_ints(stride), *split_padding(padding), ceil_mode
    function = _direct.max_pool3d_with_mask if return_mask else _direct.max_pool3d
    return function(x, *window, for_ops(data_format), version=release(version))
