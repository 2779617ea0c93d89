"""What is measured: each operator and the stock torch expression that it replaces."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

import paddle_compat
from support.samples import ROWS

Operator = Callable[..., Tensor]


@dataclass(frozen=True)
class Case:
    ours: Operator
    stock: Operator
    operands: int = 1
    backward_reads_operands: bool = True
    backward_reads_g: bool = True
    bounds: bool = False  # whether two one-element tensors follow the operands
    weight: bool = False  # whether a tensor of one row follows them
    peers: dict[str, Operator] = field(default_factory=dict)  # other torch calls to compare with
    options: dict[str, Any] = field(default_factory=dict)  # for Paddle's function of the same name
    pointwise: bool = True
    reduces: bool = False


def _from_samples(row: Any) -> Case:
    stock = row.stock
    return Case(
        row.function(),
        lambda *tensors: stock(*tensors),
        row.operands,
        backward_reads_operands=bool(row.saves),
        options={name: value for name, value in row.options.items() if name != "version"},
        pointwise=row.elementwise,
        reduces=row.kind == "reduction",
    )


_HARDTANH: dict[str, Operator] = {
    "hardtanh": lambda x, *bounds: torch.nn.functional.hardtanh(x, -1.0, 1.0)
}

# Every side is called through a lambda, so that all pay alike for it.
CASES = {
    "trunc": Case(
        lambda x: paddle_compat.trunc(x),
        lambda x: torch.trunc(x),
        backward_reads_operands=False,
        backward_reads_g=False,
        peers={"clone": lambda x: x.clone()},
    ),
    "clip": Case(
        lambda x: paddle_compat.clip(x, -1.0, 1.0),
        lambda x: torch.clamp(x, -1.0, 1.0),
        peers=_HARDTANH,
        options={"min": -1.0, "max": 1.0},
    ),
    "clip-tensors": Case(
        lambda x, lo, hi: paddle_compat.clip(x, lo, hi),
        lambda x, lo, hi: torch.clamp(x, lo, hi),
        bounds=True,
        peers=_HARDTANH,
    ),
    "atan2": Case(lambda x, y: paddle_compat.atan2(x, y), lambda x, y: torch.atan2(x, y), 2),
    "lerp": Case(
        lambda x, y: paddle_compat.lerp(x, y, 0.3),
        lambda x, y: torch.lerp(x, y, 0.3),
        2,
        backward_reads_operands=False,
        options={"weight": 0.3},
    ),
    "lerp-weight": Case(
        lambda x, y, weight: paddle_compat.lerp(x, y, weight),
        lambda x, y, weight: torch.lerp(x, y, weight),
        2,
        backward_reads_operands=False,
        weight=True,
    ),
    "maximum": Case(lambda x, y: paddle_compat.maximum(x, y), lambda x, y: torch.maximum(x, y), 2),
    "minimum": Case(lambda x, y: paddle_compat.minimum(x, y), lambda x, y: torch.minimum(x, y), 2),
    "mul": Case(
        lambda x, y: paddle_compat.mul(x, y),
        lambda x, y: x.reshape(x.shape[0], -1).mm(y),
        2,
        pointwise=False,
    ),
    **{row.name: _from_samples(row) for row in ROWS if row.stock},
}


def aten_clamp(x: Tensor, *others: Tensor) -> Tensor:
    """The yardstick for the cost of one call."""
    return torch.ops.aten.clamp(x, -1.0, 1.0)
