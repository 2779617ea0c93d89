"""Operators that pick or replace elements by their indices, or that find those."""

from typing import Literal

import torch
from torch import Tensor

from paddle_compat._files.program import MAX_RANK
from paddle_compat._models import formulas
from paddle_compat._models.builder import Builder
from paddle_compat._models.sizes import shape_of
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Size, UnsupportedError, Value, is_dynamic, is_since
from paddle_compat.tensor import _rules

ops = torch.ops.paddle_compat


def _coordinates(index: Value) -> list[Tensor | None]:
    """See `_rules.coordinates`."""
    if not 0 < index.dims[-1] <= MAX_RANK:
        raise UnsupportedError(
            f"its index has {index.dims[-1]} coordinates, which is not supported"
        )
    return _rules.coordinates(index, index.dims[-1])


@converts(
    Op("gather", sources={"axis": ("Axis", "axis")}),
    Op("index_select", sources={"axis": "dim"}),
    pir=["gather", "index_select"],
)
def gather(
    x: Value, index: Value, axis: int = 0, *, overwrite: bool = False, version: str
) -> Tensor:
    """In 1.x, `overwrite` gives a row that is picked twice the gradient of its last copy alone."""
    rows: Tensor = ops.gather(x, index, axis)
    if not overwrite or is_since(version, 2, 0) or not x.saved_dtype.is_floating_point:
        return rows
    order = torch.ones_like(rows, dtype=torch.int64).cumsum(0)
    last = ops.gather(ops.scatter(torch.zeros_like(x, dtype=torch.int64), index, order), index)
    return torch.where(order == last, rows, rows.detach())


@converts("gather_nd", pir="gather_nd")
def gather_nd(x: Value, index: Value) -> Tensor:
    return x[tuple(_coordinates(index))].squeeze(0)


@converts(
    Op("take_along_axis", outputs="Result", sources={"x": "Input"}),
    Op("index_sample", given={"axis": 1}),
    pir=["take_along_axis", Op("index_sample", given={"axis": 1})],
)
def take_along_axis(x: Value, index: Value, *, axis: int) -> Tensor:
    return x.gather(axis, _rules.from_start(index, x, axis))


@converts(Op("multiplex", sources={"inputs": "X", "index": "Ids"}), pir="multiplex")
def multiplex(inputs: list[Value], index: Value, *, build: Builder) -> Tensor:
    """Takes each row from the input that `index` names for it."""
    rows = build.call(torch.arange, index.size(0), device=build.device)
    return torch.stack(list(inputs))[index.flatten().long(), rows]


@converts(Op("scatter", sources={"index": "Ids"}), pir="scatter")
def scatter(x: Value, index: Value, updates: Value, *, overwrite: bool = True) -> Tensor:
    return ops.scatter(x, index, updates.type_as(x), overwrite)  # they can differ under autocast


@converts("scatter_nd_add", pir="scatter_nd_add")
def scatter_nd_add(x: Value, index: Value, updates: Value) -> Tensor:
    return x.index_put(_coordinates(index), updates.unsqueeze(0), accumulate=True)


@converts("index_add", pir="index_add")
def index_add(x: Value, index: Value, add_value: Value, *, axis: int = 0) -> Tensor:
    return x.index_add(axis, _rules.from_start(index, x, axis), add_value)


@converts(Op("put_along_axis", outputs="Result", sources={"x": "Input"}), pir="put_along_axis")
def put_along_axis(
    x: Value,
    index: Value,
    value: Value,
    *,
    axis: int,
    reduce: Literal["assign", "add", "mul", "multiply", "mean", "amax", "amin"] = "assign",
    include_self: bool = True,
) -> Tensor:
    return _rules.put_along_axis(x, index, value, axis, reduce, include_self, x.holds_integers)


@converts(Op("index_put", outputs="out"), pir="index_put")
def index_put(x: Value, indices: list[Value], value: Value, *, accumulate: bool = False) -> Tensor:
    mask, *others = indices
    if others or mask.saved_dtype != torch.bool or set(value.dims) - {1}:
        places: list[Tensor | None] = [
            each if each.saved_dtype == torch.bool else each.long() for each in indices
        ]
        return x.index_put(places, value.to(x.dtype), accumulate=accumulate)
    # One value under one mask needs no shape that depends on the data.
    number = value.reshape([]).to(x.dtype)
    rows = mask.reshape(shape_of(mask) + [1] * (x.rank - mask.rank))
    return torch.where(rows, x + number if accumulate else number, x)


@converts(pir="masked_fill")
def masked_fill(x: Value, mask: Value, value: Value) -> Tensor:
    return torch.where(mask, value.to(x.dtype), x)


@converts(Op("masked_select", outputs="Y"), pir="masked_select")
def masked_select(x: Value, mask: Value) -> Tensor:
    return x.masked_select(mask)


@converts("where_index", pir="nonzero")
def nonzero(condition: Value) -> Tensor:
    return condition.nonzero()


@converts(
    Op("one_hot", sources={"depth": ("depth_tensor", "depth")}, given={"is_column": True}),
    Op("one_hot_v2", sources={"depth": ("depth_tensor", "depth")}),
    pir="one_hot",
)
def one_hot(
    x: Value,
    depth: Size,
    *,
    dtype: torch.dtype = torch.float32,
    allow_out_of_range: bool = False,
    is_column: bool = False,
    build: Builder,
) -> Tensor:
    labels = (x.squeeze(-1) if is_column else x).long()
    if allow_out_of_range or is_dynamic(depth):  # torch's would fix the depth in an export
        rows = labels.unsqueeze(-1) == build.call(torch.arange, depth, device=build.device)
    else:
        rows = torch.nn.functional.one_hot(labels, depth)
    return rows.to(build.dtype(dtype))


@converts(
    Op(
        "top_k", "top_k_v2", outputs=("Out", "Indices"), sources={"k": ("K", "k")}, ignores="sorted"
    ),
    pir=Op("topk", ignores="sorted"),
)
def topk(
    x: Value, k: Size = 1, *, axis: int = -1, largest: bool = True, build: Builder
) -> tuple[Tensor, Tensor]:
    """The results are always sorted, which is one of the orders that `sorted=False` allows."""
    results = build.call(formulas.stable_topk, x, k, axis, largest) if x.rank else x.topk(k)
    return results[0], results[1]


@converts(
    Op("argsort", outputs=("Out", "Indices"), ignores="stable"), pir=Op("argsort", ignores="stable")
)
def argsort(
    x: Value, *, axis: int = -1, descending: bool = False, build: Builder
) -> tuple[Tensor, Tensor]:
    results = build.call(formulas.stable_sort, x, axis, descending) if x.rank else x.sort()
    return results[0], results[1]
