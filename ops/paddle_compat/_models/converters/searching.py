"""Operators that find elements by value: distinct ones, ranks, counts and running extremes."""

from collections.abc import Callable

import torch
from torch import Tensor

from paddle_compat._models import formulas
from paddle_compat._models.builder import Builder
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Size, Value
from paddle_compat.tensor import _rules

# The file's outputs show which results are wanted.
_RETURNS = ("return_index", "return_inverse", "return_counts")


@converts(
    Op("unique", outputs=("Out", "Indices", "Index", "Counts"), ignores=_RETURNS),
    pir=Op("unique", ignores=(*_RETURNS, "is_sorted"), given={"is_sorted": True}),
)
def unique(
    x: Value,
    *,
    axis: list[int] | None,
    dtype: torch.dtype = torch.int64,
    is_sorted: bool = False,
    build: Builder,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The values, where each first is, each element's place among them, and their counts.

    Unless they are sorted, they are in the order of their first appearance.
    """
    wide = x.long() if x.holds_integers else x.detach()  # onnxruntime takes no int32
    found = build.call(formulas.unique, wide, axis[0] if axis else None)
    values, firsts, places, counts = found[0].to(x.dtype), found[1], found[2], found[3]
    if not is_sorted:
        order = firsts.sort()[1]
        values, firsts, counts = values[order], firsts[order], counts[order]
        places = order.sort()[1][places]
    return values, firsts.to(dtype), places.to(dtype), counts.to(dtype)


@converts(Op("unique_with_counts", outputs=("Out", "Index", "Count")))
def unique_with_counts(
    x: Value, *, dtype: torch.dtype, build: Builder
) -> tuple[Tensor, Tensor, Tensor]:
    values, _, places, counts = unique(x, axis=None, dtype=dtype, build=build)
    return values, places, counts


@converts(
    Op("unique_consecutive", outputs=("Out", "Index", "Counts"), ignores=_RETURNS),
    pir=Op("unique_consecutive", ignores=_RETURNS),
)
def unique_consecutive(
    x: Value, *, axis: list[int] | None, dtype: torch.dtype, build: Builder
) -> tuple[Tensor, Tensor, Tensor]:
    found = build.call(formulas.unique_consecutive, x.detach(), axis[0] if axis else None)
    return found[0], found[1].to(dtype), found[2].to(dtype)


@converts("searchsorted", pir="searchsorted")
def searchsorted(
    sorted_sequence: Value, values: Value, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    operands = (sorted_sequence.contiguous(), values.contiguous())
    return torch.searchsorted(*operands, out_int32=out_int32, right=right)


@converts("bincount", pir="bincount")
def bincount(x: Value, weights: Value | None, minlength: Size = 0) -> Tensor:
    return torch.bincount(x, None if weights is None else weights.detach(), minlength)


@converts(Op("kthvalue", outputs=("Out", "Indices")), pir="kthvalue")
def kthvalue(
    x: Value, *, k: int = 1, axis: int = -1, keepdim: bool = False, build: Builder
) -> tuple[Tensor, Tensor]:
    indices = build.call(formulas.stable_topk, x, k, axis, False)[1]
    return _rules.picked(x, indices.narrow(axis, k - 1, 1), axis, keepdim)


@converts(Op("mode", outputs=("Out", "Indices")), pir="mode")
def mode(
    x: Value, *, axis: int = -1, keepdim: bool = False, build: Builder
) -> tuple[Tensor, Tensor]:
    ranked = build.call(formulas.stable_sort, x.detach(), axis, False)
    return _rules.picked(x, _rules.index_of_mode(ranked[0], ranked[1], axis), axis, keepdim)


def _running(method: str) -> Callable[..., tuple[Tensor, Tensor]]:
    def converter(
        x: Value, *, axis: int = -1, dtype: torch.dtype = torch.int64
    ) -> tuple[Tensor, Tensor]:
        results = getattr(x, method)(axis)
        return results[0], results[1].to(dtype)

    return converter


for _name in ("cummax", "cummin"):
    converts(Op(_name, outputs=("out", "indices")), pir=_name)(_running(_name))
