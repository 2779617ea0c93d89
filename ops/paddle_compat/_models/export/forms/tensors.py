"""ONNX forms of functions on a tensor's elements and axes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat._torch.onnx.atan2 import is_negative


def _listed(numbers: int | Sequence[int]) -> Sequence[int]:
    return numbers if isinstance(numbers, Sequence) else [numbers]


def roll(x: Tensor, shifts: int | Sequence[int], axes: int | Sequence[int]) -> Tensor:
    """The exporter takes only constant shifts."""
    for shift, axis in zip(_listed(shifts), _listed(axes), strict=True):
        size = x.new_full((), x.size(axis), dtype=torch.long)  # ONNX's Mod takes only a tensor
        x = x.index_select(axis, (torch.arange(x.size(axis), device=x.device) - shift) % size)
    return x


def squeeze(x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """ONNX's Squeeze fails on an axis whose size is not 1."""
    if axes is None:
        return x.squeeze()
    ones = [axis for axis in _listed(axes) if x.dim() and x.size(axis) == 1]
    return x.squeeze(ones) if ones else x


def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return x.flatten().index_select(0, mask.flatten().nonzero().flatten())


def log_sigmoid(x: Tensor) -> Tensor:
    """The exporter's is the logarithm of a sigmoid, which is 0 far to the left."""
    return -functional.softplus(-x)


def of_any_rank(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The exporter cannot reduce a 0-D tensor, which is its own maximum and product."""
    return lambda x, *args, **kwargs: reduce(x, *args, **kwargs) if x.dim() else x


def copysign(x: Tensor, y: Tensor) -> Tensor:
    return torch.where(is_negative(y), -x.abs(), x.abs())


def rrelu(x: Tensor, lower: float, upper: float, training: bool) -> Tensor:
    if training:
        return torch.rrelu(x, lower, upper, training)
    return torch.where(x >= 0, x, x * ((lower + upper) / 2))


def searchsorted(ordered: Tensor, values: Tensor, *, out_int32: bool, right: bool) -> Tensor:
    """It compares each value with every element."""
    ordered = ordered.unsqueeze(-2) if ordered.dim() > 1 else ordered
    is_after = ordered > values.unsqueeze(-1) if right else ordered >= values.unsqueeze(-1)
    return (~is_after).long().sum(-1).to(torch.int32 if out_int32 else torch.int64)


def bincount(x: Tensor, weights: Tensor | None, least: int) -> Tensor:
    x = x.long()
    terms = torch.ones_like(x) if weights is None else weights
    if weights is not None and weights.dtype != torch.float32:
        terms = weights.double()
    length: Any = torch.cat([x + 1, x.new_full([1], least)]).max().item()
    return terms.new_zeros(length).scatter_add(0, x, terms)


def unique_consecutive(x: Tensor, axis: int | None) -> tuple[Tensor, Tensor, Tensor]:
    x, axis = (x.flatten(), 0) if axis is None else (x, axis)
    differs = (x != roll(x, 1, axis)).movedim(axis, 0).unsqueeze(-1).flatten(1).any(1)
    is_first = differs | (torch.arange(x.size(axis), device=x.device) == 0)
    firsts, runs = is_first.nonzero().flatten(), is_first.long().cumsum(0) - 1
    counts = torch.zeros_like(firsts).scatter_add(0, runs, torch.ones_like(runs))
    return x.index_select(axis, firsts), runs, counts


def to_real_signal(
    forward: bool, x: Tensor, sizes: list[int] | None, axes: list[int], norm: str
) -> Tensor:
    """`hfftn` or `irfftn`. The exporter fixes their length, so this mirrors the spectrum itself."""
    axis = axes[-1] % x.dim()
    if sizes or isinstance(x.size(axis), int):
        return (torch.fft.hfftn if forward else torch.fft.irfftn)(x, sizes, axes, norm)
    transform = torch.fft.fftn if forward else torch.fft.ifftn
    if len(axes) > 1:
        x = transform(x, dim=axes[:-1], norm=norm)
    length = 2 * (x.size(axis) - 1)
    places = torch.arange(length, device=x.device)
    sources = places.minimum(length - places)
    pairs = torch.view_as_real(x).movedim(axis, -2).index_select(-2, sources)
    whole = torch.complex(pairs[..., 0], torch.where(sources < places, -1, 1) * pairs[..., 1])
    return torch.view_as_real(transform(whole, dim=[-1], norm=norm))[..., 0].movedim(-1, axis)


def antialiased(x: Tensor, size: Any, scale: Any, *args: Any, **kwargs: Any) -> Tensor:
    if scale is not None:
        raise NotImplementedError("torch exports antialiasing to a size, but not by a scale")
    return functional.interpolate(x, size, scale, *args, **kwargs)
