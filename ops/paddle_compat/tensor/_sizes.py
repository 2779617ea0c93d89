"""One size from Paddle 2's `shape`, which there is an int32 tensor."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_Operation = Callable[[Any, Any], Any]


def _method(operation: _Operation) -> _Operation:
    def method(size: "Size", other: Any) -> Any:
        if isinstance(other, Tensor):
            other = other.to(torch.int32)
        result = operation(int(size), int(other) if type(other) is Size else other)
        return Size(result) if type(result) is int else result

    return method


def _reflected(operation: _Operation) -> _Operation:
    return _method(lambda size, other: operation(other, size))


class Size(int):
    """An int that casts a tensor on its right to int32, as do its sums and products with ints."""

    __add__, __radd__ = _method(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _method(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _method(operator.mul), _reflected(operator.mul)
    __floordiv__, __rfloordiv__ = _method(operator.floordiv), _reflected(operator.floordiv)
    __truediv__ = _method(operator.truediv)
    __mod__, __rmod__ = _method(operator.mod), _reflected(operator.mod)
    __lt__, __le__ = _method(operator.lt), _method(operator.le)
    __gt__, __ge__ = _method(operator.gt), _method(operator.ge)
    __eq__, __ne__ = _method(operator.eq), _method(operator.ne)
    __hash__ = int.__hash__

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return int, (int(self),)
