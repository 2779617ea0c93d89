"""Python's operators, where Paddle gives them other dtypes or gradients than torch."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat import _defaults
from paddle_compat.tensor._operands import INTEGERS, holds_integers

_Operation = Callable[[Any, Any], Any]
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


def keeps_dtype(value: Any) -> Any:
    """An operand that may hold integers, as in ``keeps_dtype(labels) * weights``.

    Paddle 2 casts the right operand to the dtype of a tensor on the left, so that product is made
    of integers. torch would give floats, and Paddle 3 refuses it. A mask also stays a mask with an
    int, and NumPy's values take the tensor's dtype. Only beside those may it stand on the right.
    """
    return _Integers(value) if isinstance(value, Tensor) and holds_integers(value) else value


def _computed(name: str, left: Any, right: Any) -> Any:
    """The result of `operator.name`, where one operand at least is a tensor of integers."""
    left, right = (each.x if isinstance(each, _Integers) else each for each in (left, right))
    is_reflected = not isinstance(left, Tensor)
    x, other = (right, left) if is_reflected else (left, right)
    is_paddle_2 = not _defaults.since(3, 0)

    def apply(own: Any, others: Any) -> Any:
        return getattr(operator, name)(*((others, own) if is_reflected else (own, others)))

    if isinstance(other, (*INTEGERS, np.integer)):
        stays_mask = is_paddle_2 or isinstance(other, (bool, np.integer))
        other = int(other) if isinstance(other, (bool, np.integer)) else other
        if x.dtype != torch.bool:
            return apply(x, other)
        if not stays_mask or name == "truediv":
            return apply(x.long(), other)
        # The int becomes a bool, and so does its negation. So even `1 - mask` is True throughout.
        truth = x.new_full((), other, dtype=torch.int64) != 0
        return x | truth if name in ("add", "sub") else apply(x, truth)
    if isinstance(other, float):  # as is NumPy's float64
        return apply(x.float() if x.dtype == torch.bool else x, other)
    casts = is_paddle_2 or isinstance(other, np.generic)
    if isinstance(other, (np.ndarray, np.generic)):
        other = torch.as_tensor(other, device=x.device)
    return apply(x, other.to(x.dtype) if casts and isinstance(other, Tensor) else other)


def _methods(name: str) -> tuple[_Operation, _Operation]:
    """An operator's method, and its reflection."""
    return lambda x, other: _computed(name, x, other), lambda x, other: _computed(name, other, x)


class _Integers:
    __array_ufunc__ = None  # so that NumPy on the left calls the reflected method

    def __init__(self, x: Tensor) -> None:
        self.x = x

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        """torch.compile takes an operator this way if its other operand is a tensor or NumPy's."""
        x = next(each.x for each in arguments if isinstance(each, cls))

        def operand(value: Any) -> Tensor:
            if isinstance(value, cls):
                return x
            other = torch.as_tensor(value, device=None if isinstance(value, Tensor) else x.device)
            is_scalar = not isinstance(value, Tensor) and other.dim() == 0
            if is_scalar and other.dtype == torch.float64:
                return other.float()
            return other.to(x.dtype) if is_scalar or not _defaults.since(3, 0) else other

        return function(*map(operand, arguments))

    __add__, __radd__ = _methods("add")
    __sub__, __rsub__ = _methods("sub")
    __mul__, __rmul__ = _methods("mul")
    __truediv__, __rtruediv__ = _methods("truediv")
    __floordiv__, __rfloordiv__ = _methods("floordiv")
    __mod__, __rmod__ = _methods("mod")
    __pow__, __rpow__ = _methods("pow")
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = (_methods(name)[0] for name in _COMPARISONS)


_OPERATIONS: dict[str, tuple[_Operation, _Operation]] = {
    "+=": (operator.add, operator.iadd),
    "-=": (operator.sub, operator.isub),
    "*=": (operator.mul, operator.imul),
    "/=": (operator.truediv, operator.itruediv),
    "//=": (operator.floordiv, operator.ifloordiv),
    "%=": (operator.mod, operator.imod),
    "**=": (operator.pow, operator.ipow),
    "@=": (operator.matmul, operator.imatmul),
    "&=": (operator.and_, operator.iand),
    "|=": (operator.or_, operator.ior),
    "^=": (operator.xor, operator.ixor),
}


def updated(target: Any, symbol: str, value: Any) -> Any:
    """``x = updated(x, "+=", y)`` makes a new tensor, as Paddle does, but extends a list."""
    out_of_place, in_place = _OPERATIONS[symbol]
    if not isinstance(target, Tensor):
        return in_place(target, value)
    result = out_of_place(keeps_dtype(target) if symbol[0] in "+-*/%" else target, value)
    return detached(result) if symbol == "%=" and not _defaults.since(3, 0) else result


def detached(value: Any) -> Any:
    """The result in ``detached(x % y)``, through which Paddle 2 passes no gradient.

    Nor does Paddle's backward pass see the assignment in ``detached(x)[0][1] = y``.
    """
    return value.detach() if isinstance(value, Tensor) else value


# TorchScript compiles these in the helpers' places. It has no operand that could cast the other.


def _only_floats(value: Tensor) -> Tensor:
    if not value.is_floating_point():
        raise NotImplementedError("paddle_compat: ported arithmetic on integers cannot be scripted")
    return value


def _detached_tensor(value: Tensor) -> Tensor:
    return value.detach()


vars(keeps_dtype)["__prepare_scriptable__"] = lambda: _only_floats
vars(detached)["__prepare_scriptable__"] = lambda: _detached_tensor
