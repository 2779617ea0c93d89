"""What is measured: each operator and the stock torch expression that it replaces."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

import paddle_compat
from benchmarks.timing import Task

Operator = Callable[..., Tensor]


@dataclass(frozen=True)
class Case:
    name: str
    peer_name: str
    operands: int
    ours: Operator
    peer: Operator

    def tensors(self, elements: int, dtype: torch.dtype, device: str) -> list[Tensor]:
        # mul multiplies square matrices, one of them with an axis to flatten. Its work grows
        # faster than its size, so that is capped.
        side = min(math.isqrt(elements), 4096) // 4 * 4
        shapes = [(side, side // 4, 4), (side, side)] if self.name == "mul" else [(elements,)] * 2
        return [
            torch.randn(shape, dtype=dtype, device=device, requires_grad=True)
            for shape in shapes[: self.operands]
        ]


CASES = [
    Case("trunc", "torch.trunc", 1, paddle_compat.trunc, torch.trunc),
    Case(
        "clip",
        "torch.clamp",
        1,
        lambda x: paddle_compat.clip(x, -1.0, 1.0),
        lambda x: torch.clamp(x, -1.0, 1.0),
    ),
    Case("atan2", "torch.atan2", 2, paddle_compat.atan2, torch.atan2),
    Case(
        "lerp",
        "torch.lerp",
        2,
        lambda x, y: paddle_compat.lerp(x, y, 0.3),
        lambda x, y: torch.lerp(x, y, 0.3),
    ),
    Case("mul", "reshape + mm", 2, paddle_compat.mul, lambda x, y: x.reshape(len(x), -1).mm(y)),
]


def forward(operator: Operator, tensors: list[Tensor]) -> Task:
    constants = [tensor.detach() for tensor in tensors]
    return lambda: operator(*constants)


def forward_and_backward(operator: Operator, tensors: list[Tensor]) -> Task:
    g = torch.randn_like(operator(*tensors))
    return lambda: torch.autograd.grad(operator(*tensors), tensors, g)
