"""Reading an image at other coordinates, and moving its pixels between channels."""

import torch
from torch import Tensor

from paddle_compat import _direct
from paddle_compat._arguments import Floats, Ints, as_floats, as_ints
from paddle_compat._data_format import for_ops, from_torch, to_torch
from paddle_compat._defaults import release


def interpolate(
    x: Tensor,
    size: Ints | None = None,
    scale_factor: Floats | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str = "NCHW",
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """Resize the one to three spatial axes of ``x``, to ``size`` or by ``scale_factor``.

    Args:
        mode: ``"nearest"``, ``"linear"``, ``"bilinear"``, ``"trilinear"``, ``"bicubic"`` or
            ``"area"``.
        align_mode: For the linear modes without ``align_corners``. 0 puts each element at the
            centre of its cell, as torch does, and 1 at its start.
        version: An axis that shrinks to one element is read at its start. From 3.3,
            ``"linear"`` and ``"trilinear"`` read its centre.
    """
    return _direct.interpolate(
        x,
        _whole_sizes(size),
        as_floats(scale_factor),
        mode.lower(),
        align_corners,
        align_mode,
        data_format.upper(),
        version=release(version),
    )


@torch.fx.wrap  # under torch.fx, the length of another tensor's shape is not known yet
def _whole_sizes(size: Ints | None) -> list[int]:
    """Paddle takes a size such as height / 2."""
    if not torch.jit.is_scripting():
        return [int(each) if isinstance(each, float) else each for each in as_ints(size)]
    return as_ints(size)


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """Sample ``x`` at the points of ``grid``. Unlike in torch, ``align_corners`` defaults to True.

    On the CPU, a point on the edge gets a gradient. In mode ``"nearest"``, one half way between two
    pixels takes the later, but from ``version`` 3.2, and in an image on a GPU, the even one.
    """
    return _direct.grid_sample(x, grid, mode, padding_mode, align_corners, version=release(version))


upsample = interpolate


def affine_grid(
    theta: Tensor, out_shape: Ints, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """The grid for :func:`grid_sample`. As in Paddle, the batch's size comes from ``theta``."""
    sizes = as_ints(out_shape)[2:]
    indices = [torch.arange(size, dtype=theta.dtype, device=theta.device) for size in sizes]
    return affine_points(theta, indices, sizes, align_corners)


def affine_points(
    theta: Tensor, indices: list[Tensor], sizes: list[int], align_corners: bool
) -> Tensor:
    """`indices` counts along each spatial axis."""
    columns = theta.unflatten(0, [-1] + [1] * len(sizes))
    grid = columns.select(-1, len(sizes))
    for column in range(len(sizes)):  # a point starts with the last axis
        index, size = indices[-1 - column], sizes[-1 - column]
        share = index / index[-1].clamp_min(1) if align_corners else (index + 0.5) / size
        coordinates = (2 * share - 1).reshape([-1] + [1] * (column + 1))
        grid = grid + coordinates * columns.select(-1, column)
    return grid


def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    return from_torch(torch.pixel_shuffle(to_torch(x, data_format), upscale_factor), data_format)


def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    return from_torch(
        torch.pixel_unshuffle(to_torch(x, data_format), downscale_factor), data_format
    )


def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    out = to_torch(x, data_format).unflatten(1, [groups, -1]).transpose(1, 2).flatten(1, 2)
    return from_torch(out, data_format)


def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Moves a share of the channels to the previous frame, and as many to the next."""
    return _direct.temporal_shift(x, seg_num, shift_ratio, for_ops(data_format))
