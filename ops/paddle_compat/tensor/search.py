"""Functions that find elements by value, or choose by a condition. Ties keep their order."""

from typing import Any

import torch
from torch import Tensor

from paddle_compat._arguments import torch_dtype
from paddle_compat._defaults import current_dtype, since
from paddle_compat._indexing import gather
from paddle_compat.tensor import _formulas, _rules
from paddle_compat.tensor._operands import FLOATS, DtypeLike, Operand, Shape, as_tensor, number

__all__ = [
    "argmax", "argmin", "argsort", "bucketize", "index_sample", "index_select", "kthvalue",
    "masked_select", "mode", "nonzero", "searchsorted", "sort", "topk", "where",
]  # fmt: skip


def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DtypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    return x.argmax(number(axis), keepdim).to(torch_dtype(dtype))


def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DtypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    return x.argmin(number(axis), keepdim).to(torch_dtype(dtype))


def sort(x: Tensor, axis: int = -1, descending: bool = False, name: str | None = None) -> Tensor:
    """Only the values."""
    return _formulas.stable_sort(x, axis, descending)[0]


def argsort(x: Tensor, axis: int = -1, descending: bool = False, name: str | None = None) -> Tensor:
    return _formulas.stable_sort(x.detach(), axis, descending)[1]


def topk(
    x: Tensor,
    k: int,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The results are always sorted, which is one of the orders that ``sorted=False`` allows."""
    if x.dim() == 0:
        return x.topk(number(k))
    return _formulas.stable_topk(x, number(k), -1 if axis is None else axis, largest)


def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    axis = -1 if axis is None else axis
    indices = _formulas.stable_topk(x, k, axis, False)[1]
    return _rules.picked(x, indices.narrow(axis, k - 1, 1), axis, keepdim)


def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    ranked, order = _formulas.stable_sort(x.detach(), axis, False)
    return _rules.picked(x, _rules.index_of_mode(ranked, order, axis), axis, keepdim)


def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """Before 3.1, each tensor in the tuple is a column."""
    places = x.nonzero()
    if not as_tuple:
        return places
    return places.unbind(1) if since(3, 1) else places.split(1, 1)


def _choice(value: Operand, other: Operand, condition: Tensor) -> Tensor:
    """Before 3.2 a number becomes a vector, and a float one makes the result float64."""
    if isinstance(value, (Tensor, Shape)):
        return as_tensor(value)
    value = number(value)
    if isinstance(value, FLOATS):
        dtype = current_dtype() if since(3, 2) else torch.float64
    elif isinstance(other, Tensor):
        dtype = other.dtype
    else:
        dtype = torch.bool if isinstance(value, bool) else torch.int64
    return condition.new_full([] if since(3, 2) else [1], value, dtype=dtype)


def where(condition: Operand, x: Operand = None, y: Operand = None, name: str | None = None) -> Any:
    """``x`` where the condition holds, and ``y`` elsewhere. Without them, it is ``nonzero``."""
    condition = as_tensor(condition)
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("paddle_compat.where: give both x and y, or neither")
    x, y = _choice(x, y, condition), _choice(y, x, condition)
    dtype = torch.promote_types(x.dtype, y.dtype)
    return torch.where(condition, x.to(dtype), y.to(dtype))


def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    return x.masked_select(mask)


def index_select(x: Operand, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    return gather(as_tensor(x), index if index.dim() else index.reshape(1), axis)


def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """Each row of ``index`` picks from that row of ``x``."""
    return x.gather(1, _rules.from_start(index, x, 1))


def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    operands = (sorted_sequence.contiguous(), values.contiguous())
    return torch.searchsorted(*operands, out_int32=out_int32, right=right)


def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    return searchsorted(sorted_sequence, x, out_int32, right)
