"""Pooling. Paddle saves a 1-D one as 2-D, between an unsqueeze and a squeeze."""

from typing import Literal

import torch
from torch import Tensor

from paddle_compat._data_format import DataFormat, for_ops, from_torch, to_torch
from paddle_compat._models import formulas
from paddle_compat._models.builder import Builder
from paddle_compat._models.converters.windows import PaddingAlgorithm
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Size, UnsupportedError, Value, is_dynamic
from paddle_compat.nn.functional import _patches

ops = torch.ops.paddle_compat


def _global_max(image: Tensor, axes: int) -> tuple[Tensor, Tensor]:
    """The maxima and their indices. Unlike amax, max gives a tie's gradient to the first."""
    results, shape = image.flatten(2).max(2), [-1] + [1] * axes
    return results[0].unflatten(1, shape), results[1].unflatten(1, shape)


def _global_pool(x: Value, is_max: bool, data_format: DataFormat) -> Tensor:
    image, axes = to_torch(x, data_format), list(range(2, x.rank))
    out = _global_max(image, len(axes))[0] if is_max else image.mean(axes, True)
    return from_torch(out, data_format)


def _adaptive_pool(
    x: Value, sizes: list[int], is_max: bool, data_format: DataFormat, build: Builder
) -> Tensor:
    if is_max:  # Paddle's functions save max_pool2d_with_index, as this kernel has no such windows
        raise UnsupportedError("its maximum is adaptive, which is not supported")
    if len(sizes) != x.rank - 2:
        raise UnsupportedError(f"it has {len(sizes)} sizes for an input of {x.rank} axes")
    if all(not is_dynamic(size) and size == 1 for size in sizes):
        return _global_pool(x, is_max, data_format)
    image = to_torch(x, data_format)
    for axis, size in enumerate(sizes, 2):
        if is_dynamic(size) or size != -1:  # Paddle saves a size of None as x's, which may be -1
            image = _adaptive_mean(image, axis, size, build)
    return from_torch(image, data_format)


def _adaptive_mean(image: Tensor, axis: int, count: int, build: Builder) -> Tensor:
    """Averages the elements that overlap each of `count` equal parts of an axis.

    torch's adaptive pooling will not do, as it goes to ONNX with the windows of one size.
    """
    size = image.size(axis)
    element = build.call(torch.arange, size, device=build.device).unsqueeze(1) * count
    part = build.call(torch.arange, count, device=build.device) * size
    overlaps = (element + count > part) & (element < part + size)
    sums = build.call(formulas.window_sums, image, axis, overlaps)
    return (sums / overlaps.long().sum(0)).movedim(-1, axis)


def _check_not_both(global_pooling: bool, adaptive: bool) -> None:
    if global_pooling and adaptive:
        raise UnsupportedError("it is both global and adaptive, which is not supported")


@converts(Op("pool2d", "pool3d", sources={"kernel_size": "ksize"}), pir=["pool2d", "pool3d"])
def pool(
    x: Value,
    kernel_size: list[Size],
    *,
    pooling_type: Literal["max", "avg"],
    strides: list[int],
    paddings: list[int],
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    ceil_mode: bool = False,
    exclusive: bool = True,
    global_pooling: bool = False,
    adaptive: bool = False,
    data_format: DataFormat = "NCHW",
    build: Builder,
    version: str,
) -> Tensor:
    is_max = pooling_type == "max"
    _check_not_both(global_pooling, adaptive)
    if global_pooling:
        return _global_pool(x, is_max, data_format)
    if adaptive:
        return _adaptive_pool(x, kernel_size, is_max, data_format, build)
    window = (kernel_size, strides, paddings, padding_algorithm, ceil_mode, for_ops(data_format))
    if is_max:
        return (ops.max_pool3d if x.rank == 5 else ops.max_pool2d)(x, *window, version=version)
    return (ops.avg_pool3d if x.rank == 5 else ops.avg_pool2d)(x, *window, exclusive)


_WITH_INDEX = ("max_pool2d_with_index", "max_pool3d_with_index")


@converts(
    Op(*_WITH_INDEX, outputs=("Out", "Mask"), sources={"kernel_size": "ksize"}), pir=_WITH_INDEX
)
def max_pool_with_index(
    x: Value,
    *,
    kernel_size: list[int],
    strides: list[int],
    paddings: list[int],
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
    version: str,
) -> tuple[Tensor, Tensor]:
    _check_not_both(global_pooling, adaptive)
    axes = 3 if x.rank == 5 else 2
    if global_pooling or (adaptive and kernel_size == [1] * axes):
        results = _global_max(x, axes)
    elif adaptive:
        if len(kernel_size) != axes:
            raise UnsupportedError(f"it has {len(kernel_size)} sizes for an input of {x.rank} axes")
        return _patches.adaptive_maxima(x, kernel_size, return_mask=True)
    else:
        function = ops.max_pool3d_with_mask if axes == 3 else ops.max_pool2d_with_mask
        window = (kernel_size, strides, paddings, "EXPLICIT", ceil_mode)
        results = function(x, *window, version=version)
    return results[0], results[1].int()


_UNPOOL = Op(
    "unpool",
    "unpool3d",
    sources={"paddings": ("paddings", "padding")},
    only={"unpooling_type": "max"},
)


@converts(_UNPOOL, pir=_UNPOOL)
def unpool(
    x: Value,
    indices: Value,
    output_size: list[Size] | None,
    *,
    ksize: list[int],
    strides: list[int],
    paddings: list[int],
    data_format: Literal["NCHW", "NCDHW"] = "NCHW",
) -> Tensor:
    """Puts each element where max pooling found it. A size that is not positive is inferred."""
    given = (output_size or [0] * len(ksize))[-len(ksize) :]
    sizes = [
        size if is_dynamic(size) or size > 0 else _patches.unpooled_size(x.size(axis), *window)
        for axis, size, *window in zip(
            range(2, x.rank), given, ksize, strides, paddings, strict=True
        )
    ]
    return _patches.unpool(x, indices, sizes)
