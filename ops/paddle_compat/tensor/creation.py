"""Functions that make a tensor. It is on the current device, or on that of its model `x`."""

import builtins
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat import _arrays
from paddle_compat._arguments import as_dtype, flattened
from paddle_compat._defaults import current_device, current_dtype, since
from paddle_compat._torch import private
from paddle_compat.device import as_device
from paddle_compat.tensor import _rules
from paddle_compat.tensor._operands import (
    INTEGERS,
    DtypeLike,
    Operand,
    Shape,
    Sizes,
    as_tensor,
    number,
    options,
)

__all__ = [
    "arange", "assign", "clone", "complex", "diag", "diag_embed", "diagflat", "empty", "empty_like",
    "eye", "full", "full_like", "linspace", "meshgrid", "ones", "ones_like", "to_tensor", "tril",
    "triu", "zeros", "zeros_like",
]  # fmt: skip


def _leaves(data: Any) -> list[Any]:
    if isinstance(data, (list, tuple)):
        return [leaf for item in data for leaf in _leaves(item)]
    return [data]


def _stacked(data: Any, device: torch.device) -> Tensor:
    """From nested lists that hold tensors."""
    if not isinstance(data, (list, tuple)):
        return _read(data, None, device).detach().to(device)
    parts = [_stacked(item, device) for item in data]
    dtypes = [part.dtype for part in parts]
    is_wide = torch.int32 in dtypes or torch.int64 in dtypes
    if is_wide and any(each.is_floating_point for each in dtypes):
        parts = [part.double() for part in parts]  # as NumPy promotes
    return torch.stack(parts)


def _read(data: Any, dtype: torch.dtype | None, device: torch.device | None) -> Tensor:
    """In the dtype that NumPy would find. Python's numbers go straight to `dtype` and `device`."""
    if isinstance(data, Tensor):
        return data
    if isinstance(data, Shape):
        return as_tensor(data)
    if not isinstance(data, (np.ndarray, np.generic)):
        leaves = _leaves(data)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        if tensors:
            return _stacked(data, tensors[0].device)
        if not any(isinstance(leaf, (np.ndarray, np.generic)) for leaf in leaves):
            if not leaves or any(isinstance(leaf, (float, torch.SymFloat)) for leaf in leaves):
                dtype = dtype or torch.float64
            return torch.tensor(data, dtype=dtype, device=device)
    if torch.compiler.is_dynamo_compiling():
        return torch.as_tensor(np.array(data))
    return _arrays.to_tensor(np.asarray(data))


def _default_dtype(data: Any, found: torch.dtype) -> torch.dtype:
    """Arrays and tensors keep their dtypes. Numbers and lists get the program's, or int64."""
    if isinstance(data, (Tensor, np.ndarray, np.number, Shape)):
        return found
    is_list = isinstance(data, (list, tuple))
    if is_list and since(3, 2) and any(isinstance(item, Tensor) for item in data):
        return found
    if found.is_complex:
        return torch.promote_types(current_dtype(), torch.complex64)
    if found.is_floating_point:
        return current_dtype()
    return torch.int64 if found == torch.int32 else found


def to_tensor(
    data: Any, dtype: DtypeLike = None, place: Any = None, stop_gradient: bool = True
) -> Tensor:
    """A copy of a number, an array, a tensor or nested lists of those. It has no history."""
    device = current_device() if place is None else as_device(place)
    wanted = as_dtype(dtype)
    source = _read(data, wanted, device).detach()
    if device is None:
        device = source.device if isinstance(data, Tensor) else torch.empty(0).device
    out = source.to(device, wanted or _default_dtype(data, source.dtype), copy=True)
    if not stop_gradient and (out.is_floating_point() or out.is_complex()):
        out.requires_grad_()
    return out


def _filled(shape: list[int], value: Any, dtype: torch.dtype, device: Any) -> Tensor:
    if isinstance(value, Tensor):  # reading it would wait for the GPU
        out = torch.empty(shape, dtype=dtype, device=device)
        return out.copy_(value.detach().reshape([]))
    value = float(value) if isinstance(value, str) else number(value)
    if dtype.is_floating_point and isinstance(value, float) and abs(value) > torch.finfo(dtype).max:
        return torch.full(shape, value, dtype=torch.float64, device=device).to(dtype)  # to inf
    return torch.full(shape, value, dtype=dtype, device=device)


def full(shape: Sizes, fill_value: Any, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    """Without a ``dtype`` the result is a float, even of an integer."""
    if dtype is None and isinstance(fill_value, bool) and since(3, 0):
        dtype = torch.bool
    return _filled(flattened(shape), fill_value, **options(dtype))


def full_like(
    x: Operand, fill_value: Any, dtype: DtypeLike = None, name: str | None = None
) -> Tensor:
    x = as_tensor(x)
    return _filled(list(x.shape), fill_value, as_dtype(dtype) or x.dtype, x.device)


def zeros(shape: Sizes, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.zeros(flattened(shape), **options(dtype))


def ones(shape: Sizes, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.ones(flattened(shape), **options(dtype))


def empty(shape: Sizes, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.empty(flattened(shape), **options(dtype))


def zeros_like(x: Operand, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.zeros_like(as_tensor(x), dtype=as_dtype(dtype))


def ones_like(x: Operand, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.ones_like(as_tensor(x), dtype=as_dtype(dtype))


def empty_like(x: Operand, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.empty_like(as_tensor(x), dtype=as_dtype(dtype))


def eye(
    num_rows: int, num_columns: int | None = None, dtype: DtypeLike = None, name: str | None = None
) -> Tensor:
    columns = num_rows if num_columns is None else num_columns
    return torch.eye(number(num_rows), number(columns), **options(dtype))


@private.run_while_tracing
def _range_length(start: float, end: float, step: float, dtype: torch.dtype) -> int:
    with private.untraced(), private.no_torch_function():
        first, last, stride = torch.tensor([start, end, step], dtype=dtype, device="cpu")
        return int(_rules.range_length(first, last, stride, dtype))


def arange(
    start: Any = 0, end: Any = None, step: Any = 1, dtype: DtypeLike = None, name: str | None = None
) -> Tensor:
    """The bounds and the step are converted to ``dtype`` first."""
    bounds = [number(each) for each in ((0, start, step) if end is None else (start, end, step))]
    are_whole = all(isinstance(each, INTEGERS) for each in bounds)
    made = options(torch.int64 if dtype is None and are_whole else dtype)
    if not are_whole and not made["dtype"].is_floating_point:
        bounds, are_whole = [torch.sym_int(each) for each in bounds], True
    start, end, step = bounds
    if step == 0:
        raise ValueError("paddle_compat.arange: step must not be 0")
    if are_whole:  # torch refuses an empty range that runs the wrong way
        end = torch.sym_max(start, end) if step > 0 else torch.sym_min(start, end)
        return torch.arange(start, end, step, **made)
    length = _range_length(float(start), float(end), float(step), made["dtype"])
    return torch.arange(length, **made) * step + start


def linspace(
    start: Any, stop: Any, num: int, dtype: DtypeLike = None, name: str | None = None
) -> Tensor:
    """As in Paddle, the step is a float64, and integers' bounds are cut to integers first."""
    made, first, last = options(dtype), number(start), number(stop)
    if not made["dtype"].is_floating_point:
        first, last = torch.sym_int(first), torch.sym_int(last)
    return torch.linspace(first, last, number(num), **options(torch.float64)).to(made["dtype"])


def meshgrid(*args: Any, name: str | None = None) -> list[Tensor]:
    vectors = args[0] if len(args) == 1 and isinstance(args[0], (list, tuple)) else args
    grids = torch.meshgrid(list(vectors), indexing="ij")
    return [grid.clone(memory_format=torch.contiguous_format) for grid in grids]


def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    return x.tril(diagonal)


def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    return x.triu(diagonal)


def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """A matrix's diagonal, or the matrix with a vector on its diagonal."""
    return x.diag(offset) if x.dim() > 1 else _rules.diagonal_matrix(x, offset, padding_value)


def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    return x.diagflat(offset)


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return input.diag_embed(offset, dim1, dim2)


def complex(real: Tensor, imag: Tensor, name: str | None = None) -> Tensor:
    return torch.complex(real, imag)


def clone(x: Operand, name: str | None = None) -> Tensor:
    return as_tensor(x).clone()


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """A copy of ``x``, in ``output`` if that is given. A number becomes a vector."""
    if not isinstance(x, Tensor):
        is_number = isinstance(x, (int, float, builtins.complex, np.generic))
        x = to_tensor(np.array([x] if is_number else x))
        if x.dtype == torch.float64 and not since(3, 0):
            x = x.float()
    if output is None:
        return x.clone()
    is_parameter = output.is_leaf and output.requires_grad
    if (output.shape, output.dtype) == (x.shape, x.dtype):
        with torch.set_grad_enabled(torch.is_grad_enabled() and not is_parameter):
            return output.copy_(x)
    if torch.is_grad_enabled() and (x.requires_grad or output.requires_grad) and not is_parameter:
        raise NotImplementedError(
            "paddle_compat.assign: no gradient can pass through an output whose shape or dtype "
            "changes; use the result of assign(x)"
        )
    output.data = x.detach().to(output.device, copy=True)
    return output
