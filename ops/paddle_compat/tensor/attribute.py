"""What a tensor is: its shape, and the kind of its dtype."""

import torch
from torch import Tensor

from paddle_compat._defaults import current_device
from paddle_compat.tensor._operands import Operand, Shape, as_tensor, holds_integers

__all__ = ["imag", "is_complex", "is_floating_point", "is_integer", "rank", "real", "shape"]


def shape(input: Operand) -> Shape:
    """The sizes, as Python's ints in a list that also acts as Paddle's tensor of them does."""
    return Shape.of(as_tensor(input))


def rank(input: Tensor) -> Tensor:
    return torch.full([], input.dim(), dtype=torch.int32, device=current_device())


def is_complex(x: Tensor) -> bool:
    return x.is_complex()


def is_floating_point(x: Tensor) -> bool:
    return x.is_floating_point()


def is_integer(x: Operand) -> bool:
    x = as_tensor(x)
    return holds_integers(x) and x.dtype != torch.bool


def real(x: Tensor, name: str | None = None) -> Tensor:
    return x.real


def imag(x: Tensor, name: str | None = None) -> Tensor:
    return x.imag
