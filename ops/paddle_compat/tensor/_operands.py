"""What the functions take in a tensor's place: numbers, and the sizes that `shape` gives."""

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat._arguments import flattened, to_python_scalar, torch_dtype
from paddle_compat._defaults import current_device, current_dtype, since
from paddle_compat.tensor import _rules
from paddle_compat.tensor._sizes import Size

# Wherever Paddle takes sizes or axes: a number, an array, a tensor, or a list of those.
Sizes = Any
DtypeLike = Any  # torch's, NumPy's or Python's, or a name
Operand = Any  # a tensor, a number or a Shape
INTEGERS = (int, torch.SymInt)
FLOATS = (float, torch.SymFloat)


def size_dtype() -> torch.dtype:
    """That of the tensor which Paddle's `shape` gives."""
    return torch.int64 if since(3, 0) else torch.int32


def as_tensor(x: Operand) -> Tensor:
    """Where Paddle's code has a size as a tensor, ours has a number. This makes it a tensor."""
    if isinstance(x, Tensor):
        return x
    x = to_python_scalar(x)
    if isinstance(x, Shape):
        return torch.tensor(list(x), dtype=size_dtype(), device=current_device())
    if isinstance(x, (bool, torch.SymBool)):
        return torch.full([], x, dtype=torch.bool, device=current_device())
    if isinstance(x, (*INTEGERS, *FLOATS)):
        dtype = size_dtype() if isinstance(x, INTEGERS) else current_dtype()
        return torch.full([], x, dtype=dtype, device=current_device())
    raise TypeError(f"paddle_compat: a tensor is needed, but a {type(x).__name__} was given")


def operands(x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    """A pair that torch promotes as Paddle does. Before 3.0, a 0-D float counts like any other."""
    x, y = as_tensor(x), as_tensor(y)
    if x.dtype != y.dtype and x.is_floating_point() and y.is_floating_point() and not since(3, 0):
        dtype = torch.promote_types(x.dtype, y.dtype)
        return x.to(dtype), y.to(dtype)
    return x, y


def holds_integers(x: Tensor) -> bool:
    return not (x.is_floating_point() or x.is_complex())


def number(value: Any) -> Any:
    """Python's number, from a number or from a tensor or array of one element."""
    (item,) = flattened(value)
    return item


def axes_of(x: Tensor, axis: Sizes) -> list[int]:
    """The axes that a reduction takes."""
    if type(axis) is int:
        return [axis]
    return _rules.reduced_axes(x.dim(), None if axis is None else flattened(axis), False)


def options(dtype: DtypeLike) -> dict[str, Any]:
    """The keywords with which torch makes a tensor where Paddle would."""
    chosen = current_dtype() if dtype is None else torch_dtype(dtype)
    return {"dtype": chosen, "device": current_device()}


def converted(x: Tensor, dtype: DtypeLike) -> Tensor:
    """For an optional `dtype` argument."""
    return x if dtype is None else x.to(torch_dtype(dtype))


def _on_tensor(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def method(self: "Shape", other: Any) -> Any:
        return function(as_tensor(self), as_tensor(other))

    return method


def _on_sizes(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def method(self: "Shape", other: Any) -> Any:
        if isinstance(other, INTEGERS):
            return Shape([function(size, other) for size in self])
        if isinstance(other, Shape) and len(other) == len(self):
            return Shape([function(*pair) for pair in zip(self, other, strict=True)])
        return function(as_tensor(self), as_tensor(other))

    return method


class Shape(list[int]):
    """A tensor's sizes. It acts as Paddle's vector of sizes does, but it holds Python's ints.

    Compilers can follow those, and reading one does not wait for the GPU. Integer arithmetic gives
    another Shape, and anything else a tensor.
    """

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Shape(item) if isinstance(index, slice) else item

    @classmethod
    def of(cls, x: Tensor) -> "Shape":
        """Under a compiler or a tracer, the sizes must stay the objects that it follows."""
        is_plain = since(3, 0) or torch.compiler.is_compiling()
        return cls([Size(n) if not is_plain and type(n) is int else n for n in x.shape])

    __add__ = __iadd__ = __radd__ = _on_sizes(operator.add)
    __mul__ = __imul__ = __rmul__ = _on_sizes(operator.mul)
    __sub__ = _on_sizes(operator.sub)
    __rsub__ = _on_sizes(lambda size, other: other - size)
    __floordiv__ = _on_sizes(operator.floordiv)
    __mod__ = _on_sizes(operator.mod)
    __truediv__ = _on_tensor(operator.truediv)
    __rtruediv__ = _on_tensor(lambda sizes, other: other / sizes)
    __eq__ = _on_tensor(operator.eq)
    __ne__ = _on_tensor(operator.ne)
    __lt__ = _on_tensor(operator.lt)
    __le__ = _on_tensor(operator.le)
    __gt__ = _on_tensor(operator.gt)
    __ge__ = _on_tensor(operator.ge)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __index__(self) -> int:
        return int(self.item())

    @property
    def shape(self) -> list[int]:
        return [len(self)]

    def item(self) -> int:
        if len(self) != 1:
            raise TypeError(f"paddle_compat: the sizes {list(self)} are not one number")
        return self.tolist()[0]

    def tolist(self) -> list[int]:
        return flattened(self)

    def numpy(self) -> Any:
        return np.array(list(self), "int64" if since(3, 0) else "int32")

    def astype(self, dtype: DtypeLike) -> Tensor:
        return converted(as_tensor(self), dtype)

    def __getattr__(self, name: str) -> Any:
        """Any other method of Paddle's tensors."""
        functions = vars(sys.modules[__package__])
        if name.startswith("_") or name not in functions:
            raise AttributeError(f"paddle_compat.shape's result has no attribute {name!r}")
        return partial(functions[name], as_tensor(self))
