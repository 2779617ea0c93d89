"""Adaptive pooling, unpooling, and cutting an image into patches.

An adaptive pool's ``output_size`` is one number or one for each axis, where None keeps the size.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat._arguments import Ints, flattened, unsupported
from paddle_compat._data_format import from_torch, is_channels_last, to_torch

OutputSize = Ints | list[int | None]


def for_each_axis(sizes: Any, axes: int) -> list[Any]:
    """One number stands for all."""
    values = flattened(sizes)
    return values * axes if len(values) == 1 else values


def _output_sizes(axes: int, image: Tensor, output_size: OutputSize) -> list[int]:
    sizes = for_each_axis(output_size, axes)
    if image.dim() != axes + 2 or len(sizes) != axes:
        raise ValueError(
            f"paddle_compat: adaptive pooling in {axes}-D takes {axes + 2} axes and {axes} sizes, "
            f"but was given {image.dim()} and {len(sizes)}"
        )
    return [image.size(axis) if size is None else size for axis, size in enumerate(sizes, 2)]


def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize, name: str | None = None) -> Tensor:
    return torch.adaptive_avg_pool1d(x, _output_sizes(1, x, output_size))


def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    image = to_torch(x, data_format)
    sizes: Any = _output_sizes(2, image, output_size)
    return from_torch(functional.adaptive_avg_pool2d(image, sizes), data_format)


def adaptive_avg_pool3d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    volume = to_torch(x, data_format)
    sizes: Any = _output_sizes(3, volume, output_size)
    return from_torch(functional.adaptive_avg_pool3d(volume, sizes), data_format)


def adaptive_maxima(x: Tensor, sizes: Sequence[int], return_mask: bool) -> Any:
    """With the mask, also their places in the flattened image, as int32."""
    function: Any = getattr(functional, f"adaptive_max_pool{len(sizes)}d_with_indices")
    results = function(x, tuple(sizes))
    return (results[0], results[1].int()) if return_mask else results[0]


def adaptive_max_pool1d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    return adaptive_maxima(x, _output_sizes(1, x, output_size), return_mask)


def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    return adaptive_maxima(x, _output_sizes(2, x, output_size), return_mask)


def adaptive_max_pool3d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    return adaptive_maxima(x, _output_sizes(3, x, output_size), return_mask)


def unpooled_size(size: int, kernel: int, stride: int, padding: int) -> int:
    return (size - 1) * stride + kernel - 2 * padding


def unpool(x: Tensor, indices: Tensor, sizes: list[int]) -> Tensor:
    """Puts each element where max pooling found it, in an image of zeros."""
    zeros = x.new_zeros([x.size(0), x.size(1), functools.reduce(operator.mul, sizes)])
    return zeros.scatter(2, indices.flatten(2).long(), x.flatten(2)).unflatten(2, sizes)


def _max_unpool(
    axes: int,
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    data_format: str,
    output_size: Ints | None,
) -> Tensor:
    if is_channels_last(data_format):
        raise unsupported(f"nn.functional.max_unpool{axes}d", "data_format", data_format)
    if output_size is not None:
        return unpool(x, indices, flattened(output_size)[-axes:])
    window = kernel_size, kernel_size if stride is None else stride, padding
    rows = zip(x.shape[2:], *(for_each_axis(each, axes) for each in window), strict=True)
    return unpool(x, indices, [unpooled_size(*row) for row in rows])


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    data_format: str = "NCL",
    output_size: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    return _max_unpool(1, x, indices, kernel_size, stride, padding, data_format, output_size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    data_format: str = "NCHW",
    output_size: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    return _max_unpool(2, x, indices, kernel_size, stride, padding, data_format, output_size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    data_format: str = "NCDHW",
    output_size: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    return _max_unpool(3, x, indices, kernel_size, stride, padding, data_format, output_size)


def _pair(sizes: Ints) -> tuple[int, int]:
    height, width = for_each_axis(sizes, 2)
    return height, width


def _sides(paddings: Ints) -> list[int]:
    widths = for_each_axis(paddings, 2)
    return widths * 2 if len(widths) == 2 else widths


def unfold(
    x: Tensor,
    kernel_sizes: Ints,
    strides: Ints = 1,
    paddings: Ints = 0,
    dilations: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """Each window as a column. Four ``paddings`` are ``[top, left, bottom, right]``."""
    top, left, bottom, right = _sides(paddings)
    padded = torch.constant_pad_nd(x, [left, right, top, bottom])
    return functional.unfold(padded, _pair(kernel_sizes), _pair(dilations), (0, 0), _pair(strides))


def fold(
    x: Tensor,
    output_sizes: Ints,
    kernel_sizes: Ints,
    strides: Ints = 1,
    paddings: Ints = 0,
    dilations: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """Adds the columns of :func:`unfold` back into an image."""
    (top, left, bottom, right), (height, width) = _sides(paddings), _pair(output_sizes)
    sizes = (top + height + bottom, left + width + right)
    padded = functional.fold(
        x, sizes, _pair(kernel_sizes), _pair(dilations), (0, 0), _pair(strides)
    )
    return padded.narrow(2, top, height).narrow(3, left, width)
