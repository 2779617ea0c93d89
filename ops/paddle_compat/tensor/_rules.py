"""Paddle's rules that take several of torch's operators, for the functions and for saved models.

A converter calls these on proxies, so none may look at a tensor's rank, sizes or dtype.
"""

import math

import torch
from torch import Tensor

from paddle_compat._defaults import is_since

ops = torch.ops.paddle_compat


def reduced_axes(rank: int, axis: list[int] | None, reduce_all: bool) -> list[int]:
    """No axes means all of them. torch takes axis 0 of a 0-D tensor."""
    return axis if axis and not reduce_all else list(range(max(rank, 1)))


def floors(version: str) -> bool:
    """Despite its name, floor_divide rounds toward zero before 2.6."""
    return is_since(version, 2, 6)


def floor_divide(x: Tensor, y: Tensor, version: str) -> Tensor:
    return torch.div(x, y, rounding_mode="floor" if floors(version) else "trunc")


def remainder(x: Tensor, y: Tensor, dtype: torch.dtype, version: str) -> Tensor:
    """It has the sign of y. Before 2.0, that of integers has the sign of x."""
    is_as_in_c = not (dtype.is_floating_point or is_since(version, 2, 0))
    return torch.fmod(x, y) if is_as_in_c else torch.remainder(x, y)


def fmax(x: Tensor, y: Tensor) -> Tensor:
    """A NaN loses, and x wins a tie. torch's function would halve the gradient there."""
    return torch.where((x >= y) | y.isnan(), x, y)


def fmin(x: Tensor, y: Tensor) -> Tensor:
    return torch.where((x <= y) | y.isnan(), x, y)


def heaviside(x: Tensor, y: Tensor) -> Tensor:
    """torch's function has no gradient, and Paddle's has one for y."""
    return torch.where(x == 0, y, (x > 0).to(x.dtype))


def are_equal(x: Tensor, y: Tensor, dtype: torch.dtype, version: str) -> Tensor:
    """Before 3.1, floats less than 1e-8 apart are equal."""
    if dtype.is_floating_point and not is_since(version, 3, 1):
        return (x == y) | ((x - y).abs() < 1e-8)
    return x == y


def range_length(start: Tensor, end: Tensor, step: Tensor, dtype: torch.dtype) -> Tensor:
    """How many elements a range has. Paddle divides in the range's dtype, and torch in float64."""
    steps = ((end - start) / step).ceil() if dtype.is_floating_point else -((start - end) // step)
    return steps.long().clamp(min=0)


def integer_mean(x: Tensor, axes: list[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
    """The mean of integers is an integer, rounded toward zero."""
    count = torch.ones_like(x).sum(axes, keepdim)
    return torch.div(x.sum(axes, keepdim), count, rounding_mode="trunc").to(dtype)


def prod(x: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    """torch multiplies along one axis at a time."""
    out = x
    for each in axes:
        out = out.prod(each, True, dtype=x.dtype)
    return out if keepdim else out.squeeze(axes)


def vector_norm(x: Tensor, order: float, axes: list[int], keepdim: bool) -> Tensor:
    """In every release, each element that ties for an infinity norm gets all of the gradient."""
    if math.isinf(order):
        return (ops.max if order > 0 else ops.min)(x.abs(), axes, keepdim, version="2.6")
    return torch.linalg.vector_norm(x, order, axes, keepdim)


def coordinates(index: Tensor, count: int) -> list[Tensor | None]:
    """An index for each of `count` axes, from the last axis of `index`, with a leading axis of 1.

    torch would read a 0-D index as a number, which compilers cannot follow.
    """
    rows = index.long().unsqueeze(0)
    return [rows.select(-1, axis) for axis in range(count)]


def from_start(index: Tensor, x: Tensor, axis: int) -> Tensor:
    """A negative index counts from the end."""
    return torch.where(index < 0, index + x.size(axis), index).long()


def put_along_axis(
    x: Tensor,
    index: Tensor,
    value: Tensor,
    axis: int,
    reduce: str,
    include_self: bool,
    holds_integers: bool,
) -> Tensor:
    places = from_start(index, x, axis)
    if reduce == "assign":
        return x.scatter(axis, places, value)
    name = {"add": "sum", "mean": "sum", "mul": "prod", "multiply": "prod"}.get(reduce, reduce)
    result = x.scatter_reduce(axis, places, value, name, include_self=include_self)
    if reduce != "mean":
        return result
    # torch's own "mean" goes to ONNX as an assignment.
    ones = torch.ones_like(x)
    counts = ones.scatter_reduce(
        axis, places, torch.ones_like(value), name, include_self=include_self
    )
    return result.div(counts, rounding_mode="trunc" if holds_integers else None)


def picked(x: Tensor, indices: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    values = x.gather(axis, indices)
    return (values, indices) if keepdim else (values.squeeze(axis), indices.squeeze(axis))


def index_of_mode(ranked: Tensor, order: Tensor, axis: int) -> Tensor:
    """The last element that has the commonest value, or the lowest of several such values.

    `ranked` and `order` are the results of a stable sort.
    """
    ones = torch.ones_like(order)
    runs = (ranked != ranked.roll(1, axis)).long().cumsum(axis)
    runs = runs - runs.narrow(axis, 0, 1)  # numbers equal values, from 0
    commonest = torch.zeros_like(ones).scatter_add(axis, runs, ones).argmax(axis, True)
    return order.gather(axis, (runs <= commonest).long().sum([axis], True) - 1)


def diagonal_matrix(x: Tensor, offset: int, padding_value: float) -> Tensor:
    vector = x.reshape([-1])
    out = vector.diag_embed(offset)
    if not padding_value:
        return out
    return out.masked_fill(torch.ones_like(vector).diag_embed(offset) == 0, padding_value)


def squeeze(x: Tensor, rank: int, axes: list[int] | None) -> Tensor:
    """An axis may be named twice. Without any, all those of size 1 go."""
    if not axes or not rank:
        return x.squeeze()
    return x.squeeze(sorted({axis + rank if axis < 0 else axis for axis in axes}))


def unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    """The axes are inserted one at a time, so each refers to the result so far."""
    for axis in axes:
        x = x.unsqueeze(axis)
    return x
