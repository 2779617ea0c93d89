"""Operators that move an image's pixels: resizing, sampling, shuffling and padding."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat import nn
from paddle_compat._data_format import DataFormat, for_ops, from_torch, to_torch
from paddle_compat._models.builder import Builder
from paddle_compat._models.table import Names, Op, converts
from paddle_compat._models.values import Number, Size, UnsupportedError, Value, is_dynamic
from paddle_compat.nn.functional._resampling import affine_points

ops = torch.ops.paddle_compat

Mode = Literal["nearest", "linear", "bilinear", "trilinear", "bicubic"]
_INTERPOLATIONS = (
    "nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp",
)  # fmt: skip
_INTERPOLATIONS_V2 = tuple(f"{name}_v2" for name in _INTERPOLATIONS)
_SOURCES: dict[str, Names] = {
    "size": ("SizeTensor", "OutSize"),
    "scale": ("Scale", "scale"),
    "data_format": ("data_format", "data_layout"),
}


@converts(
    Op(*_INTERPOLATIONS, sources=_SOURCES, given={"is_v1": True}),
    Op(*_INTERPOLATIONS_V2, sources=_SOURCES),
    pir=Op(*_INTERPOLATIONS, inputs=("x", "OutSize", "SizeTensor", "Scale"), sources=_SOURCES),
)
def interpolate(
    x: Value,
    size: list[Size] | None,
    scale: list[Number] | None,
    *,
    out_d: int = 0,
    out_h: int = 0,
    out_w: int = 0,
    interp_method: Mode = "bilinear",
    align_corners: bool = True,
    align_mode: Literal[0, 1] = 1,
    data_format: DataFormat = "NCHW",
    is_v1: bool = False,
    build: Builder,
    version: str,
) -> Tensor:
    """A scale gives the result's size, and after v1 also the step between its samples."""
    if not 3 <= x.rank <= 5:
        raise UnsupportedError(f"its input has {x.rank} axes, and not 3 to 5")
    scale = scale or []
    is_computed = any(map(is_dynamic, scale))
    if is_computed:
        scale = [build.call(float, each) for each in scale]
    else:  # a scale that is not positive is how Paddle says that there is none
        scale = list(map(float, scale)) if min(scale, default=0) > 0 else []
    size = size or []
    if size and scale and not is_v1:
        raise UnsupportedError("it has both a size and a scale, which is not supported")
    if size:
        scale = []
    elif not scale:
        size = [out_d, out_h, out_w][5 - x.rank :]
    rounds = interp_method == "nearest" and align_corners
    is_whole = not is_computed and all(each.is_integer() for each in scale)
    if scale and (rounds or (is_v1 and not is_whole)):
        # These cases need the result's size, so one channel is resized to find it.
        resized = ops.interpolate(to_torch(x, data_format).detach().narrow(1, 0, 1), [], scale)
        size, scale = [resized.size(axis) for axis in range(2, x.rank)], []
    if rounds:
        return from_torch(_nearest_aligned(to_torch(x, data_format), size, build), data_format)
    options = (interp_method, align_corners, align_mode, for_ops(data_format))
    return ops.interpolate(x, size, scale, *options, version=version)


@converts(
    pir=Op(
        "interp_antialias",
        inputs=("x", "OutSize", "SizeTensor", "Scale"),
        sources=_SOURCES,
        ignores=("out_d", "align_mode"),
    )
)
def interpolate_antialiased(
    x: Value,
    size: list[Size] | None,
    scale: list[float] | None,
    *,
    out_h: int = 0,
    out_w: int = 0,
    interp_method: Literal["bilinear", "bicubic"] = "bilinear",
    align_corners: bool = True,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    if size or not scale:
        size, scale = size or [out_h, out_w], None
    image = to_torch(x, data_format)
    out = functional.interpolate(image, size, scale, interp_method, align_corners, antialias=True)
    return from_torch(out, data_format)


def _nearest_aligned(image: Tensor, sizes: list[int], build: Builder) -> Tensor:
    """Paddle 1's default, which later functions refuse. It finds the coordinates in float32."""
    options = {"dtype": torch.float32, "device": build.device}
    for axis, size in enumerate(sizes, 2):
        last_in, last_out = (
            build.call(torch.full, [], each - 1, **options) for each in (image.size(axis), size)
        )
        position = build.call(torch.arange, size, **options) * (last_in / last_out.clamp_min(1))
        image = image.index_select(axis, (position.double() + 0.5).long())
    return image


@converts(Op("grid_sampler", outputs="Output"), pir="grid_sample")
def grid_sample(
    x: Value,
    grid: Value,
    *,
    mode: Literal["bilinear", "nearest"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = True,
    version: str,
) -> Tensor:
    return ops.grid_sample(x, grid, mode, padding_mode, align_corners, version=version)


@converts(
    Op("affine_grid", outputs="Output", sources={"output_shape": ("OutputShape", "output_shape")}),
    pir="affine_grid",
)
def affine_grid(
    theta: Value, output_shape: list[Size], *, align_corners: bool = True, build: Builder
) -> Tensor:
    sizes = output_shape[2:]
    if len(sizes) not in (2, 3):
        raise UnsupportedError(f"its shape has {len(output_shape)} axes, and not 4 or 5")
    options = {"dtype": theta.dtype, "device": build.device}
    indices = [build.call(torch.arange, size, **options) for size in sizes]
    return affine_points(theta, indices, sizes, align_corners)


@converts("pixel_shuffle", pir="pixel_shuffle")
def pixel_shuffle(x: Value, *, upscale_factor: int = 1, data_format: DataFormat = "NCHW") -> Tensor:
    return nn.functional.pixel_shuffle(x, upscale_factor, data_format)


@converts("pixel_unshuffle", pir="pixel_unshuffle")
def pixel_unshuffle(
    x: Value, *, downscale_factor: int = 1, data_format: DataFormat = "NCHW"
) -> Tensor:
    return nn.functional.pixel_unshuffle(x, downscale_factor, data_format)


@converts(
    "channel_shuffle",
    Op("shuffle_channel", sources={"groups": "group"}),
    pir=["channel_shuffle", Op("shuffle_channel", sources={"groups": "group"})],
)
def channel_shuffle(x: Value, *, groups: int = 1, data_format: DataFormat = "NCHW") -> Tensor:
    return nn.functional.channel_shuffle(x, groups, data_format)


@converts("pad", pir=Op("pad", inputs=("x", "pad_value")))
def pad(x: Value, *, paddings: list[int], pad_value: float = 0.0) -> Tensor:
    if len(paddings) != 2 * x.rank:
        raise UnsupportedError(f"it has {len(paddings)} widths for {x.rank} axes")
    return ops.pad(x, paddings, "constant", pad_value)


@converts(Op("pad2d", sources={"paddings": ("Paddings", "paddings")}))
def pad2d(
    x: Value,
    paddings: list[Size],
    *,
    mode: Literal["constant", "reflect", "edge"] = "constant",
    pad_value: float = 0.0,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    top, bottom, left, right = paddings
    named = "replicate" if mode == "edge" else mode
    return ops.pad(x, [left, right, top, bottom], named, pad_value, for_ops(data_format))


@converts(
    Op("pad3d", sources={"paddings": ("Paddings", "paddings"), "pad_value": "value"}), pir="pad3d"
)
def pad3d(
    x: Value,
    paddings: list[Size],
    *,
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    pad_value: float = 0.0,
    data_format: DataFormat = "NCDHW",
) -> Tensor:
    return ops.pad(x, paddings, mode, pad_value, for_ops(data_format))
