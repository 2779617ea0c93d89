"""Functions that reshape, join, cut and rearrange. A result is a view where Paddle's is one."""

import builtins
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from paddle_compat._arguments import flattened, torch_dtype
from paddle_compat._defaults import since
from paddle_compat._indexing import gather, scatter, split
from paddle_compat.tensor import _formulas, _rules
from paddle_compat.tensor._operands import (
    DtypeLike,
    Operand,
    Shape,
    Sizes,
    as_tensor,
    holds_integers,
    number,
)

__all__ = [
    "as_complex", "as_real", "broadcast_tensors", "broadcast_to", "cast", "chunk", "concat", "crop",
    "expand", "expand_as", "flatten", "flip", "gather", "gather_nd", "index_add", "index_put",
    "masked_fill", "moveaxis", "put_along_axis", "repeat_interleave", "reshape", "reverse", "roll",
    "rot90", "scatter", "scatter_nd", "scatter_nd_add", "slice", "split", "squeeze", "stack",
    "strided_slice", "take_along_axis", "tensordot", "tile", "tolist", "unbind", "unflatten",
    "unique", "unique_consecutive", "unsqueeze", "unstack", "view", "view_as",
]  # fmt: skip


def cast(x: Operand, dtype: DtypeLike) -> Tensor:
    """A copy, even in the same dtype."""
    return as_tensor(x).to(torch_dtype(dtype), copy=True)


def tolist(x: Tensor) -> Any:
    return x.tolist()


def _sizes_for(x: Tensor, shape: Sizes) -> list[int]:
    """A size of 0 copies that of `x`. From 3.0 it is just 0 if `x` is empty."""
    sizes = flattened(shape)
    if 0 not in sizes:
        return sizes
    if since(3, 0) and x.numel() == 0:
        have, want = (math.prod(n for n in each if n > 0) for each in (x.shape, sizes))
        return [have // want if n == -1 else n for n in sizes]
    return [x.size(i) if n == 0 and i < x.dim() else n for i, n in enumerate(sizes)]


def reshape(x: Operand, shape: Sizes, name: str | None = None) -> Tensor:
    """A size of 0 copies that of ``x``, and one of -1 takes what the others leave."""
    x = as_tensor(x)
    return x.reshape(_sizes_for(x, shape))


def view(x: Tensor, shape_or_dtype: Any, name: str | None = None) -> Tensor:
    if isinstance(shape_or_dtype, (list, tuple)):
        return x.view(_sizes_for(x, shape_or_dtype))
    return x.view(torch_dtype(shape_or_dtype))


def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    return x.view_as(other)


def flatten(
    x: Operand, start_axis: int = 0, stop_axis: int = -1, name: str | None = None
) -> Tensor:
    return as_tensor(x).flatten(start_axis, stop_axis)


def unflatten(x: Tensor, axis: int, shape: Sizes, name: str | None = None) -> Tensor:
    return x.unflatten(axis, flattened(shape))


def squeeze(x: Operand, axis: Sizes = None, name: str | None = None) -> Tensor:
    x = as_tensor(x)
    return _rules.squeeze(x, x.dim(), None if axis is None else flattened(axis))


def unsqueeze(x: Operand, axis: Sizes, name: str | None = None) -> Tensor:
    return _rules.unsqueeze(as_tensor(x), flattened(axis))


def moveaxis(x: Tensor, source: Sizes, destination: Sizes, name: str | None = None) -> Tensor:
    return x.movedim(flattened(source), flattened(destination))


def concat(x: Sequence[Operand], axis: int = 0, name: str | None = None) -> Tensor:
    """A 0-D tensor counts as a vector. Before 3.1, an empty one may have any shape."""
    if isinstance(x, Tensor):
        raise TypeError("paddle_compat.concat: x must be a list of tensors, but it is a tensor")
    parts = [as_tensor(each) for each in x]
    parts = [each if each.dim() else each.reshape(1) for each in parts]
    if not torch.compiler.is_compiling() and not since(3, 1):
        parts = [each for each in parts if each.numel()] or parts
    return torch.cat(parts, number(axis))


def stack(x: Sequence[Operand], axis: int = 0, name: str | None = None) -> Tensor:
    return torch.stack([as_tensor(each) for each in x], axis)


def chunk(x: Tensor, chunks: int, axis: int = 0, name: str | None = None) -> list[Tensor]:
    return split(x, chunks, axis)


def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    return list(input.unbind(axis))


def unstack(x: Operand, axis: int = 0, num: int | None = None) -> list[Tensor]:
    parts = as_tensor(x).unbind(axis)
    if num not in (None, len(parts)):
        raise ValueError(
            f"paddle_compat.unstack: num is {num}, but the axis has {len(parts)} parts"
        )
    return [part.clone() for part in parts]


def tile(x: Operand, repeat_times: Sizes, name: str | None = None) -> Tensor:
    return as_tensor(x).tile(flattened(repeat_times))


def expand(x: Operand, shape: Sizes, name: str | None = None) -> Tensor:
    """A copy, so that it can be written to. A size of -1 keeps that of ``x``."""
    return as_tensor(x).expand(flattened(shape)).clone(memory_format=torch.contiguous_format)


def broadcast_to(x: Operand, shape: Sizes, name: str | None = None) -> Tensor:
    return expand(x, shape)


def expand_as(x: Operand, y: Tensor, name: str | None = None) -> Tensor:
    return expand(x, y.shape)


def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    return [each.clone() for each in torch.broadcast_tensors(*input)]


def repeat_interleave(
    x: Tensor, repeats: int | Tensor, axis: int | None = None, name: str | None = None
) -> Tensor:
    return x.repeat_interleave(repeats, axis)


def flip(x: Operand, axis: Sizes, name: str | None = None) -> Tensor:
    return as_tensor(x).flip(flattened(axis))


reverse = flip


def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: str | None = None) -> Tensor:
    return x.rot90(k, list(axes))


def roll(x: Tensor, shifts: Sizes, axis: Sizes = None, name: str | None = None) -> Tensor:
    return x.roll(flattened(shifts), [] if axis is None else flattened(axis))


def slice(input: Operand, axes: Sizes, starts: Sizes, ends: Sizes) -> Any:
    if isinstance(input, Shape) and flattened(axes) in ([0], [-1]):
        return input[number(starts) : number(ends)]
    return strided_slice(input, axes, starts, ends, [1] * len(axes))


def strided_slice(
    x: Operand, axes: Sizes, starts: Sizes, ends: Sizes, strides: Sizes, name: str | None = None
) -> Tensor:
    """With a negative stride the result is a copy, as torch has no such view."""
    out = as_tensor(x)
    bounds = [flattened(each) for each in (axes, starts, ends, strides)]
    for axis, start, end, step in zip(*bounds, strict=True):
        size = out.size(axis)
        if step < 0:
            # In Paddle 2, an end of -1 is no end, and no bound lies before the first element.
            if not since(3, 0):
                start, end = max(start, -size), -1 - size if end == -1 else max(end, -size)
            out, start, end, step = out.flip(axis), -1 - start, -1 - end, -step
        earlier = [builtins.slice(None)] * (axis % out.dim())
        out = out[(*earlier, builtins.slice(start, end, step))]
    return out


def crop(x: Tensor, shape: Sizes = None, offsets: Sizes = None, name: str | None = None) -> Tensor:
    """A size of -1 takes the rest of its axis."""
    starts = [0] * x.dim() if offsets is None else flattened(offsets)
    sizes = list(x.shape) if shape is None else flattened(shape)
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        x = x.narrow(axis, start, x.size(axis) - start if size == -1 else size)
    return x.clone()


def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The last axis of ``index`` holds coordinates along the first axes of ``x``."""
    if index.size(-1) == 0:
        return expand(x, [*index.shape[:-1], *x.shape])
    return x[tuple(_rules.coordinates(index, index.size(-1)))].squeeze(0)


def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    places = _rules.coordinates(index, index.size(-1))
    return x.index_put(places, updates.unsqueeze(0), accumulate=True)


def scatter_nd(index: Tensor, updates: Tensor, shape: Sizes, name: str | None = None) -> Tensor:
    return scatter_nd_add(updates.new_zeros(flattened(shape)), index, updates)


def _broadcast_beside(x: Tensor, other: Tensor, axis: int) -> Tensor:
    """`x` with the sizes of `other` wherever its own are 1, except along `axis`."""
    if x.dim() != other.dim():
        raise ValueError(
            f"paddle_compat: arr and indices must have the same rank, but those are {x.dim()} "
            f"and {other.dim()}"
        )
    sizes = list(other.shape)
    sizes[axis] = 1
    return x.expand(torch.broadcast_shapes(x.shape, sizes))


def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    if broadcast:
        arr, indices = _broadcast_beside(arr, indices, axis), _broadcast_beside(indices, arr, axis)
    return arr.gather(axis, _rules.from_start(indices, arr, axis))


def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Any,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    if broadcast:
        indices = _broadcast_beside(indices, arr, axis)
    if not isinstance(values, Tensor):
        values = arr.new_tensor(values)
    if broadcast or values.numel() == 1:
        values = values.expand(indices.shape)
    return _rules.put_along_axis(
        arr, indices, values, axis, reduce, include_self, holds_integers(arr)
    )


def index_add(
    x: Tensor, index: Tensor, axis: int, value: Tensor, name: str | None = None
) -> Tensor:
    return x.index_add(axis, _rules.from_start(index, x, axis), value)


def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    return x.index_put(tuple(indices), value, accumulate)


def masked_fill(x: Tensor, mask: Tensor, value: Any, name: str | None = None) -> Tensor:
    """All three broadcast."""
    filling = value if isinstance(value, Tensor) else x.new_full([], number(value))
    return torch.where(mask.bool(), filling.to(x.dtype), x)


def _chosen(values: Tensor, extras: Sequence[Tensor], wanted: list[bool], dtype: DtypeLike) -> Any:
    pairs = zip(extras, wanted, strict=True)
    kept = [extra.to(torch_dtype(dtype)) for extra, is_wanted in pairs if is_wanted]
    return (values, *kept) if kept else values


def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DtypeLike = "int64",
    name: str | None = None,
) -> Any:
    values, *extras = _formulas.unique(x.detach(), axis)
    return _chosen(values, extras, [return_index, return_inverse, return_counts], dtype)


def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DtypeLike = "int64",
    name: str | None = None,
) -> Any:
    values, *extras = _formulas.unique_consecutive(x.detach(), axis)
    return _chosen(values, extras, [return_inverse, return_counts], dtype)


def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """One list of axes serves both tensors, and the shorter of two is completed from the longer."""
    axes = axes.tolist() if isinstance(axes, Tensor) else axes
    if isinstance(axes, int):
        return torch.tensordot(x, y, axes)
    lists = [axes] if not axes or isinstance(axes[0], int) else axes
    left, right = flattened(lists[0]), flattened(lists[1] if len(lists) > 1 else [])
    return torch.tensordot(x, y, [left + right[len(left) :], right + left[len(right) :]])


def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    return torch.view_as_complex(x.contiguous())


def as_real(x: Tensor, name: str | None = None) -> Tensor:
    return torch.view_as_real(x.resolve_conj())
