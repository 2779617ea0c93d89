"""Follows small tensors at load time, so that shapes stay integers. See `folds` in table.py."""

import functools
import math
import typing
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat._files.program import Format
from paddle_compat._models import ratios, sizes
from paddle_compat._models.converters import (
    activations,  # noqa: F401  it has floor and ceil
    arithmetic,
    creation,
    indexing,
    reductions,
    shapes,
    slicing,
)
from paddle_compat._models.table import CONVERTERS, Function, folds
from paddle_compat._models.values import Item, Known, Number, Size, Value, is_dynamic, is_since
from paddle_compat.tensor import _rules

_OnItems = Callable[..., Item | None]  # it returns None for items that it cannot fold

_INTEGERS = (torch.int32, torch.int64)
_FLOATS = (torch.float32, torch.float64)
_MAX_OPERANDS = 16  # each can add several nodes to the graph


def _as_value(tensor: Tensor) -> Tensor:
    """Gives a real tensor the attributes that a converter reads from a Value."""
    vars(tensor).update(rank=tensor.dim(), dims=tensor.shape, saved_dtype=tensor.dtype)
    return tensor


def _fold_by_positions(converter: Callable[..., Tensor | list[Tensor]]) -> None:
    """Gives a fold to a converter that only moves the elements of `x`.

    The converter itself runs on a real tensor of their positions, which tells where each one goes.
    """

    @functools.wraps(converter)
    def fold(x: Known | list[Known], **others: Any) -> Known | list[Known] | None:
        knowns = x if isinstance(x, list) else [x]
        given = [each for each in (*knowns, *others.values()) if isinstance(each, Known)]
        # An empty tensor can still have a long axis, which `unstack` would go along.
        if sum(max([each.items.size, *each.items.shape]) for each in given) > Known.MAX_ITEMS:
            return None
        for name, other in others.items():
            if isinstance(other, Known) and other.is_constant:
                others[name] = _as_value(torch.tensor(other.items.tolist(), dtype=other.dtype))
            elif isinstance(other, Known) or (type(other) is list and any(map(is_dynamic, other))):
                return None
        items = np.concatenate([each.items.ravel() for each in knowns])
        runs = torch.arange(items.size).split([each.items.size for each in knowns])
        positions = [
            _as_value(run.reshape(each.items.shape)) for run, each in zip(runs, knowns, strict=True)
        ]
        moved = converter(positions if isinstance(x, list) else positions[0], **others)
        parts = moved if isinstance(moved, list) else [moved]
        if any(each.numel() > Known.MAX_ITEMS for each in parts):
            return None
        results = [
            Known(items[each.flatten().tolist()], knowns[0].dtype).reshape(list(each.shape))
            for each in parts
        ]
        return results if isinstance(moved, list) else results[0]

    as_known = {Value: Known, list[Value]: list[Known]}
    annotations = typing.get_type_hints(converter, include_extras=True)
    fold.__annotations__ = {name: as_known.get(each, each) for name, each in annotations.items()}
    folds(converter)(fold)


for _converter in (
    shapes.assign, shapes.share_data, shapes.reshape, shapes.flatten, shapes.transpose,
    shapes.squeeze, shapes.unsqueeze, shapes.concat, shapes.stack, shapes.unstack, shapes.split,
    shapes.flip, slicing.slice_, slicing.strided_slice, indexing.gather, indexing.gather_nd,
):  # fmt: skip
    _fold_by_positions(_converter)


def _each(function: _OnItems, dtype: torch.dtype, *operands: Known) -> Known | None:
    """Applies a function to the items of operands that broadcast. None if it declines any."""
    together = np.broadcast(*(each.items for each in operands))
    if together.size > _MAX_OPERANDS:
        return None
    results = [function(*each) for each in together]
    items = [item for item in results if item is not None]
    if len(items) < len(results):
        return None
    return Known.of(items, dtype).reshape(list(together.shape))


@folds(shapes.cast)
def cast(x: Known, dtype: torch.dtype) -> Known | None:
    def convert(item: Item) -> Item | None:
        if not is_dynamic(item):
            return torch.tensor(item, dtype=x.dtype).to(dtype).item()
        if dtype in _INTEGERS:
            return ratios.to_integer(item)
        return item if dtype in _FLOATS and ratios.is_exact(item) else None

    return x if dtype == x.dtype else _each(convert, dtype, x)


@folds(creation.full)
def full(
    shape: list[Size] | None, value_tensor: Known | None, dtype: torch.dtype = torch.float32
) -> Known | None:
    value = None if value_tensor is None else cast(value_tensor, dtype)
    shape = shape or []
    return value.repeated(shape) if value is not None and creation.is_small(shape) else None


def _fold_rounding(name: ratios.Rounding) -> None:
    @folds(CONVERTERS[Format.PIR][name].function)
    def fold(x: Known) -> Known | None:
        def rounded(item: Item) -> Item | None:
            return ratios.to_integer(item, name) if is_dynamic(item) else getattr(np, name)(item)

        return _each(rounded, x.dtype, x) if x.dtype in _FLOATS else None


_fold_rounding("floor")
_fold_rounding("ceil")


def _is_huge(item: Item) -> bool:
    return not is_dynamic(item) and abs(item) >= 2**32


def _combine(
    on_integers: _OnItems, on_floats: _OnItems | None, x: Known | None, y: Known
) -> Known | None:
    """Folds a binary operator, with the function for its dtype."""
    if x is None or x.dtype != y.dtype:
        return None
    if not (x.is_constant and y.is_constant) and any(map(_is_huge, x.tolist() + y.tolist())):
        return None
    if x.dtype in _INTEGERS:
        return _each(on_integers, x.dtype, x, y)
    if x.dtype not in _FLOATS or on_floats is None:
        return None
    if on_floats is ratios.multiply:
        on_floats = functools.partial(on_floats, in_float32=x.dtype == torch.float32)
    return _each(on_floats, x.dtype, x, y)


def _by_a_count(division: Callable[[Size, Size], Size]) -> _OnItems:
    """The division, for a divisor that is never negative and is not the constant 0."""
    return lambda a, b: division(a, b) if sizes.is_count(b) and not sizes.equals(b, 0) else None


def _fold_elementwise(
    converter: Function, on_integers: _OnItems, on_floats: _OnItems | None = None
) -> None:
    @folds(converter)
    def fold(x: Known, y: Known, axis: int = -1) -> Known | None:
        return _combine(on_integers, on_floats, x, y) if axis == -1 else None


_fold_elementwise(arithmetic.add, sizes.add, ratios.add)
_fold_elementwise(arithmetic.subtract, sizes.subtract, ratios.subtract)
_fold_elementwise(arithmetic.multiply, sizes.multiply, ratios.multiply)
_fold_elementwise(arithmetic.divide, _by_a_count(sizes.trunc_divide), ratios.divide)
_fold_elementwise(arithmetic.maximum, sizes.maximum)
_fold_elementwise(arithmetic.minimum, sizes.minimum)


@folds(arithmetic.floor_divide)
def floor_divide(x: Known, y: Known, version: str, axis: int = -1) -> Known | None:
    division = sizes.floor_divide if _rules.floors(version) else sizes.trunc_divide
    return _combine(_by_a_count(division), None, x, y) if axis == -1 else None


@folds(arithmetic.remainder)
def remainder(x: Known, y: Known, version: str, axis: int = -1) -> Known | None:
    is_as_in_python = is_since(version, 2, 0) or all(map(sizes.is_count, x.tolist()))
    can_fold = axis == -1 and is_as_in_python
    return _combine(_by_a_count(sizes.remainder), None, x, y) if can_fold else None


@folds(arithmetic.scale)
def scale(
    x: Known, scale: Number = 1, bias: Number = 0, bias_after_scale: bool = True
) -> Known | None:
    if is_dynamic(scale) or is_dynamic(bias):
        return None
    steps = [(sizes.multiply, ratios.multiply, scale), (sizes.add, ratios.add, bias)]
    result: Known | None = x
    for on_integers, on_floats, number in steps if bias_after_scale else steps[::-1]:
        result = _combine(on_integers, on_floats, result, Known.of(number, x.dtype))
    return result


@folds(reductions.prod)
def prod(
    x: Known, axis: list[int] | None, keepdim: bool = False, reduce_all: bool = False
) -> Known | None:
    if x.dtype not in _INTEGERS or not x.items.ndim or not 0 < x.items.size <= _MAX_OPERANDS:
        return None
    axes = _rules.reduced_axes(x.items.ndim, axis, reduce_all)
    shape = np.zeros(x.items.shape).sum(tuple(axes), keepdims=keepdim).shape
    rows = np.moveaxis(x.items, axes, range(-len(axes), 0)).reshape(math.prod(shape), -1)
    return Known.of([sizes.product(list(row)) for row in rows], x.dtype).reshape(list(shape))
