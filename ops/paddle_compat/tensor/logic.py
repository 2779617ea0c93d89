"""Comparisons, logic and bits."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from paddle_compat._defaults import release
from paddle_compat.tensor import _rules
from paddle_compat.tensor._operands import Operand, Shape, as_tensor, number, operands

__all__ = [
    "allclose", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "equal", "equal_all",
    "greater_equal", "greater_than", "is_empty", "is_tensor", "isclose", "less_equal", "less_than",
    "logical_and", "logical_not", "logical_or", "logical_xor", "not_equal",
]  # fmt: skip


def equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Elementwise. A number ``y`` is converted to the dtype of ``x``."""
    x = as_tensor(x)
    x, y = operands(x, y if isinstance(y, (Tensor, Shape)) else x.new_full([], number(y)))
    return _rules.are_equal(x, y, torch.promote_types(x.dtype, y.dtype), release())


def not_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return ~equal(x, y)


def less_than(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return torch.lt(*operands(x, y))


def less_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return torch.le(*operands(x, y))


def greater_than(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return torch.gt(*operands(x, y))


def greater_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return torch.ge(*operands(x, y))


def equal_all(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Tensors of different shapes are not equal."""
    x, y = operands(x, y)
    return equal(x, y).all() if x.shape == y.shape else x.new_zeros([], dtype=torch.bool)


def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    return torch.isclose(x, y, rtol, atol, equal_nan)


def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    return torch.isclose(x, y, rtol, atol, equal_nan).all()


def _of_two(torchs: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def function(
        x: Operand, y: Operand, out: Tensor | None = None, name: str | None = None
    ) -> Tensor:
        return torchs(as_tensor(x), as_tensor(y), out=out)

    function.__name__ = function.__qualname__ = torchs.__name__
    return function


logical_and = _of_two(torch.logical_and)
logical_or = _of_two(torch.logical_or)
logical_xor = _of_two(torch.logical_xor)
bitwise_and = _of_two(torch.bitwise_and)
bitwise_or = _of_two(torch.bitwise_or)
bitwise_xor = _of_two(torch.bitwise_xor)


def logical_not(x: Operand, out: Tensor | None = None, name: str | None = None) -> Tensor:
    return torch.logical_not(as_tensor(x), out=out)


def bitwise_not(x: Operand, out: Tensor | None = None, name: str | None = None) -> Tensor:
    return torch.bitwise_not(as_tensor(x), out=out)


def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    return x.new_full([], x.numel() == 0, dtype=torch.bool)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)
