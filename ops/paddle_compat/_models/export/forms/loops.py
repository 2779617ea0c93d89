"""ONNX forms that need a Loop, as their number of steps depends on a size."""

from collections.abc import Callable

import torch
from torch import Tensor

from paddle_compat._torch import private

Tensors = tuple[Tensor, ...]


def _scan(combine: Callable[[Tensors, Tensors], Tensors], axis: int, *tensors: Tensor) -> Tensors:
    """Combines each element with all earlier ones. Each step doubles how far back that reaches."""

    def step(reach: Tensor, *rest: Tensor) -> Tensors:
        *later, places = rest
        earlier = tuple(x.index_select(-1, (places - reach).clamp_min(0)) for x in later)
        pairs = zip(combine(earlier, tuple(later)), later, strict=True)
        return reach * 2, *(torch.where(places >= reach, *pair) for pair in pairs)

    rows = [torch.atleast_1d(x).movedim(axis, -1).contiguous() for x in tensors]
    places = torch.arange(rows[0].size(-1), device=rows[0].device)
    _, *results = private.while_loop(
        lambda reach, *rest: (rest[-1] >= reach).any(),
        step,
        (places.new_ones(()), *rows),
        (places,),
    )
    return tuple(x.movedim(-1, axis).reshape_as(tensors[0]) for x in results)


def cumprod(x: Tensor, axis: int, dtype: torch.dtype) -> Tensor:
    return _scan(lambda earlier, later: (earlier[0] * later[0],), axis, x.to(dtype))[0]


def running_extreme(
    is_as_good: Callable[[Tensor, Tensor], Tensor], x: Tensor, axis: int
) -> Tensors:
    """`cummax` or `cummin`. Of equal elements the last wins, and NaN beats any number."""

    def combine(earlier: Tensors, later: Tensors) -> Tensors:
        wins = is_as_good(later[0], earlier[0]) | (later[0] != later[0])
        return torch.where(wins, later[0], earlier[0]), torch.where(wins, later[1], earlier[1])

    return _scan(combine, axis, x, torch.ones_like(x, dtype=torch.long).cumsum(axis) - 1)


def inverse(x: Tensor) -> Tensor:
    """Gauss-Jordan elimination with partial pivoting. A singular matrix gives inf or NaN."""

    def step(column: Tensor, table: Tensor, rows: Tensor) -> Tensors:
        sizes = torch.where(rows >= column, table.index_select(-1, column).abs(), -1)
        is_pivot, is_own = rows == sizes.argmax(-2, keepdim=True), rows == column
        pivot = torch.where(is_pivot, table, 0).sum(-2, keepdim=True)
        table = torch.where(is_pivot, table.index_select(-2, column), table)
        pivot = pivot / pivot.index_select(-1, column)
        return column + 1, torch.where(
            is_own, pivot, table - table.index_select(-1, column) * pivot
        )

    rows = torch.arange(x.size(-1), device=x.device).unsqueeze(1)
    table = torch.cat([x, (rows == rows.t()).to(x.dtype).expand_as(x)], -1)
    _, table = private.while_loop(
        lambda column, _, rows: (rows >= column).any(), step, (rows.new_zeros(1), table), (rows,)
    )
    return table[..., x.size(-1) :]


def solve(x: Tensor, y: Tensor) -> Tensor:
    """As in torch, `y` may be a batch of vectors."""
    if y.dim() == x.dim() - 1 and y.shape == x.shape[:-1]:
        return (inverse(x) @ y.unsqueeze(-1)).squeeze(-1)
    return inverse(x) @ y


def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    def step(time: Tensor, beams: Tensor, paths: Tensor, ids: Tensor, parents: Tensor) -> Tensors:
        tokens, sources = (x.index_select(0, time).gather(2, beams) for x in (ids, parents))
        return time - 1, sources, paths.index_put((time,), tokens)

    parents = parents.long()
    beams = parents.new_ones(1, *ids.shape[1:]).cumsum(2) - 1
    state = (parents.new_full([1], ids.size(0) - 1), beams, torch.zeros_like(ids))
    return private.while_loop(lambda time, *_: time[0] >= 0, step, state, (ids, parents))[2]
