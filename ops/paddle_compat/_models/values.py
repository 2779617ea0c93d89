"""What converters compute with. See Note [Converters] in table.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, fx

from paddle_compat._defaults import is_since as is_since

# Converters use a proxy as if it were a tensor, so the type checker is told that it is one.
if TYPE_CHECKING:
    _Proxy = Tensor
else:
    _Proxy = fx.Proxy


class UnsupportedError(Exception):
    """An operation that we cannot convert. The text is a clause, to follow the operator's name."""


class Value(_Proxy):
    """A tensor of the running model. Using it as a tensor adds a node to the graph.

    `x.dtype`, `x.device` and `x.size(axis)` are found when the model runs. The attributes below
    are what the file declares. Only a converter's arguments have them: `x + 1` is a plain proxy.
    """

    dims: tuple[int, ...]  # -1 for a size that varies; Paddle's other sizes can be wrong too
    saved_dtype: torch.dtype
    offsets: Tensor | None  # where each sequence starts, if the rows are sequences (Paddle's LoD)

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def holds_integers(self) -> bool:
        """Bools count as integers."""
        return not (self.saved_dtype.is_floating_point or self.saved_dtype.is_complex)


class Array(fx.Proxy):
    """A tensor array of the running model, which is a Python list of tensors."""

    @classmethod
    def of(cls, result: object) -> "Array":
        """Marks a converter's result as an array."""
        proxy = as_proxy(result)
        return cls(proxy.node, proxy.tracer)


def as_proxy(item: object) -> fx.Proxy:
    """For the type checker: the proxy that stands for a tensor or a number of the running model."""
    return cast(fx.Proxy, item)


def with_offsets(result: Tensor, offsets: Tensor | None) -> Value:
    """Marks a converter's result as having these sequences, in place of its input's."""
    proxy = as_proxy(result)
    value = Value(proxy.node, proxy.tracer)
    value.offsets = offsets
    return value


# A weight that is never trained, such as a running mean.
Buffer = Annotated[Value, "buffer"]
# An int, or a proxy for one that is found when the model runs. Arithmetic works on both.
Size = Annotated[int, "size"]
# A number where loading can tell it, and else a 0-D tensor.
Number = Annotated[Any, "number"]
# A float that some releases write as text, such as "1e-05".
FloatOrText = Annotated[float, "text"]
# An element of a Known: a Python number, or a proxy for one that is found when the model runs.
Item = Annotated[float, "item"]


@dataclass(frozen=True)
class Known:
    """A small tensor that is followed at load time, so that a shape stays a list of integers.

    Its elements are Items, which NumPy holds as objects.
    """

    items: NDArray[np.object_]
    dtype: torch.dtype

    MAX_ITEMS = 64

    @classmethod
    def of(cls, items: Item | Sequence[Item] | NDArray[np.object_], dtype: torch.dtype) -> "Known":
        """From one item, a flat list of them or an array. Numbers are converted to `dtype`."""
        if isinstance(items, np.ndarray):
            shape, flat = items.shape, items.ravel().tolist()
        elif isinstance(items, Sequence):
            shape, flat = (len(items),), list(items)
        else:
            shape, flat = (), [items]
        array = np.empty(len(flat), object)
        for index, item in enumerate(flat):  # one by one, or NumPy would look inside a proxy
            array[index] = item if is_dynamic(item) else _converted(item, dtype)
        return cls(array.reshape(shape), dtype)

    def reshape(self, shape: list[int]) -> "Known":
        return Known(self.items.reshape(shape), self.dtype)

    def repeated(self, shape: list[int]) -> "Known":
        """Its one item, in every place of this shape."""
        return Known(np.broadcast_to(self.items.reshape(()), shape), self.dtype)

    def tolist(self) -> list[Any]:
        """All of its items, flat."""
        return list(self.items.flat)

    @property
    def is_constant(self) -> bool:
        return not any(map(is_dynamic, self.tolist()))


def is_dynamic(item: object) -> bool:
    """Whether it is found only when the model runs."""
    return isinstance(item, fx.Proxy)


def _converted(number: float, dtype: torch.dtype) -> float:
    if dtype.is_complex or isinstance(number, complex):
        raise UnsupportedError("it has a complex constant, which is not supported")
    if dtype.is_floating_point:
        return torch.tensor(float(number), dtype=torch.float64).to(dtype).item()
    if dtype == torch.bool:
        return bool(number)
    limits = torch.iinfo(dtype)
    if type(number) is float and number == 2**63:  # how PIR's float64 holds the largest int64
        return limits.max
    return (int(number) - limits.min) % 2**limits.bits + limits.min  # it wraps, as in C++
