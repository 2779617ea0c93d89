"""From the arguments that Paddle's functions take to those of the operators' schemas."""

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat._torch import private

Bound = Tensor | int | float | None
Weight = Tensor | int | float
Axis = int | list[int] | None
if TYPE_CHECKING:
    Ints = int | Sequence[int] | Tensor
    Floats = float | Sequence[float] | Tensor
    Padding = Ints | Sequence[Sequence[int]] | str
    Sections = int | Sequence[int]
    Widths = Sequence[int] | Tensor
    Dtype = torch.dtype | str
else:  # what TorchScript can take of those
    Ints = int | list[int] | tuple[int, int]
    Floats = int | float | list[float] | tuple[float, float]
    Padding = Ints | str
    Sections = int | list[int]
    Widths = list[int]
    Dtype = torch.dtype


@private.run_while_tracing
def checked_version(owner: str, version: str) -> str:
    """For what takes a version now and calls an operator later."""
    if not isinstance(version, str):
        raise RuntimeError(
            f'paddle_compat.{owner}: version must be a string such as "2.6", but it is {version!r}'
        )
    private.call_past_modes(torch.ops.paddle_compat._check_version, owner, version)
    return version


def to_python_scalar(value: Any) -> Any:
    """Turn NumPy's scalars, which torch.ops and TorchScript refuse, into Python's."""
    if value is None or type(value) in (int, float) or isinstance(value, (bool, Tensor)):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if torch.compiler.is_dynamo_compiling() and hasattr(value, "ndim"):
        return torch.as_tensor(value)  # Dynamo takes a NumPy scalar for a 0-D array
    return value


def as_float(attribute: float) -> float:
    if torch.jit.is_scripting():
        return attribute
    else:  # noqa: RET505  TorchScript skips only a branch that it can rule out
        value = attribute if type(attribute) is float else to_python_scalar(attribute)
        return value.item() if isinstance(value, Tensor) else value


def as_axes(axis: Axis) -> list[int]:
    """No axes stand for all of them."""
    if axis is None:
        return torch.jit.annotate(list[int], [])
    if isinstance(axis, int):
        return [axis]
    if not torch.jit.is_scripting():
        return flattened(axis)
    return axis


def flattened(value: Any) -> list[Any]:
    """Python's numbers, from a number, an array, a tensor, or lists and tuples of those.

    Under `torch.jit.trace` a tensor gives 0-D tensors, which may stand for sizes that vary.
    """
    if type(value) is int:
        return [value]
    if isinstance(value, (list, tuple)):
        if all(type(item) is int for item in value):  # the usual case, and much quicker
            return list(value)
        return [number for item in value for number in flattened(item)]
    if isinstance(value, Tensor) and torch.jit.is_tracing():
        return list(value.reshape(-1).unbind()) if value.dim() else [value]
    if isinstance(value, (Tensor, np.ndarray, np.generic)):
        return flattened(value.tolist())
    return [int(value) if isinstance(value, int) and not isinstance(value, bool) else value]


def as_int(value: int) -> int:
    if not torch.jit.is_scripting():
        (value,) = flattened(value)
    return value


def as_ints(value: Ints | None) -> list[int]:
    if value is None:
        return torch.jit.annotate(list[int], [])
    if not torch.jit.is_scripting():
        return flattened(value)
    if isinstance(value, int):
        return [value]
    if isinstance(value, list):
        return value
    return [value[0], value[1]]  # type: ignore[list-item]


def as_floats(value: Floats | None) -> list[float]:
    if value is None:
        return torch.jit.annotate(list[float], [])
    if not torch.jit.is_scripting():
        return [float(number) for number in flattened(value)]
    if isinstance(value, int):
        return [float(value)]
    if isinstance(value, float):
        return [value]
    if isinstance(value, list):
        return value
    return [value[0], value[1]]  # type: ignore[list-item]


def split_padding(padding: Padding) -> tuple[list[int], str]:
    """The schemas' `padding` and `padding_algorithm`."""
    if isinstance(padding, str):
        return [0], padding.upper()
    return as_ints(padding), "EXPLICIT"  # type: ignore[arg-type]


def as_dtype(dtype: Dtype | None) -> torch.dtype | None:
    """Paddle also takes a dtype by its name, or as one of NumPy's or Python's types."""
    if not torch.jit.is_scripting():
        return None if dtype is None else torch_dtype(dtype)
    return dtype  # type: ignore[return-value]


def torch_dtype(dtype: Any) -> torch.dtype:
    """`as_dtype` for an argument that cannot be None."""
    return dtype if isinstance(dtype, torch.dtype) else _named_dtype(dtype)


# Paddle reads these names as NumPy does, and holds bfloat16 in NumPy's uint16.
_DTYPE_ALIASES = {"float": "float64", "int": "int64", "complex": "complex128", "uint16": "bfloat16"}


@private.run_while_tracing
def _named_dtype(given: Any) -> torch.dtype:
    name = np.dtype(given).name if isinstance(given, (type, np.dtype)) else given
    dtype = getattr(torch, _DTYPE_ALIASES.get(name, name), None) if isinstance(name, str) else None
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f'paddle_compat: dtype must be one such as "float32", but it is {given!r}')
    return dtype


def unsupported(owner: str, argument: str, value: object) -> NotImplementedError:
    """The error for an argument that Paddle takes and we do not, since none may be ignored."""
    return NotImplementedError(f"paddle_compat.{owner}: {argument}={value!r} is not supported")


def call_overload(for_tensor: Any, for_number: Any, x: Tensor, y: Tensor, weight: Weight) -> Tensor:
    """torch.ops would find the one for a number by trial, at the price of a C++ exception."""
    if type(weight) is float:  # first, as it is the usual case
        return for_number(x, y, weight)
    weight = to_python_scalar(weight)
    return (for_number if isinstance(weight, (int, float)) else for_tensor)(x, y, weight)


def split_bound(bound: Bound) -> tuple[float | None, Tensor | None]:
    """A tensor must take the tensor argument: as a Scalar it would be frozen into a trace."""
    if not torch.jit.is_scripting():
        if bound is None or type(bound) is float:  # first, as the test for a Tensor is slow
            return bound, None
        if isinstance(bound, Tensor):
            return None, bound
        value = to_python_scalar(bound)
        return (None, value) if isinstance(value, Tensor) else (value, None)
    # TorchScript can neither reload nor fold a value that is an int or a float. An int64 tensor
    # is the same bound as an int.
    if bound is None:
        return None, None
    if isinstance(bound, float):
        return bound, None
    return None, torch.tensor(bound) if isinstance(bound, int) else bound
