"""Elementwise functions, arithmetic, sums and products."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from paddle_compat._arguments import as_dtype, torch_dtype, unsupported
from paddle_compat._defaults import release, since
from paddle_compat.functional import atan2, clip, lerp, max, maximum, min, minimum, round, trunc
from paddle_compat.tensor import _rules
from paddle_compat.tensor._operands import (
    DtypeLike,
    Operand,
    Sizes,
    as_tensor,
    axes_of,
    converted,
    holds_integers,
    number,
    operands,
)

__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "addmm", "all", "amax", "amin", "angle", "any", "asin",
    "asinh", "atan", "atan2", "atanh", "broadcast_shape", "ceil", "clip", "conj", "cos", "cosh",
    "count_nonzero", "cummax", "cummin", "cumprod", "cumsum", "deg2rad", "diagonal", "diff",
    "digamma", "divide", "erf", "erfinv", "exp", "expm1", "floor", "floor_divide", "floor_mod",
    "fmax", "fmin", "frac", "heaviside", "inner", "isfinite", "isinf", "isnan", "kron", "lerp",
    "lgamma", "log", "log1p", "log2", "log10", "logcumsumexp", "logit", "logsumexp", "max",
    "maximum", "min", "minimum", "mm", "mod", "multiply", "nan_to_num", "nanmean", "nansum", "neg",
    "outer", "pow", "prod", "rad2deg", "reciprocal", "remainder", "round", "rsqrt", "scale",
    "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "subtract", "sum", "tan", "tanh", "trace",
    "trunc",
]  # fmt: skip


def _elementwise(torchs: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    """Paddle's function, where torch's of the same name has its values and gradients."""

    def function(x: Operand, name: str | None = None) -> Tensor:
        return torchs(as_tensor(x))

    function.__name__ = function.__qualname__ = torchs.__name__
    return function


abs = _elementwise(torch.abs)
acos = _elementwise(torch.acos)
acosh = _elementwise(torch.acosh)
angle = _elementwise(torch.angle)
asin = _elementwise(torch.asin)
asinh = _elementwise(torch.asinh)
atan = _elementwise(torch.atan)
atanh = _elementwise(torch.atanh)
ceil = _elementwise(torch.ceil)
cos = _elementwise(torch.cos)
cosh = _elementwise(torch.cosh)
deg2rad = _elementwise(torch.deg2rad)
digamma = _elementwise(torch.digamma)
erf = _elementwise(torch.erf)
erfinv = _elementwise(torch.erfinv)
exp = _elementwise(torch.exp)
expm1 = _elementwise(torch.expm1)
floor = _elementwise(torch.floor)
isfinite = _elementwise(torch.isfinite)
isinf = _elementwise(torch.isinf)
isnan = _elementwise(torch.isnan)
lgamma = _elementwise(torch.lgamma)
log = _elementwise(torch.log)
log10 = _elementwise(torch.log10)
log1p = _elementwise(torch.log1p)
log2 = _elementwise(torch.log2)
neg = _elementwise(torch.neg)
rad2deg = _elementwise(torch.rad2deg)
reciprocal = _elementwise(torch.reciprocal)
rsqrt = _elementwise(torch.rsqrt)
sigmoid = _elementwise(torch.sigmoid)
sign = _elementwise(torch.sign)
sin = _elementwise(torch.sin)
sinh = _elementwise(torch.sinh)
sqrt = _elementwise(torch.sqrt)
square = _elementwise(torch.square)
tan = _elementwise(torch.tan)
tanh = _elementwise(torch.tanh)


def conj(x: Tensor, name: str | None = None) -> Tensor:
    return x.conj_physical() if x.is_complex() else x.clone()


def frac(x: Tensor, name: str | None = None) -> Tensor:
    return x - trunc(x)


def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    return torch.logit(x, eps or None)


def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    return x.nan_to_num(nan, posinf, neginf)


def _as_element(value: Any, x: Tensor) -> Any:
    """Paddle converts a function's numbers to the dtype of `x`, so integers stay integers."""
    if isinstance(value, Tensor):
        return value.detach().reshape([]).to(x.dtype)
    return torch.sym_int(number(value)) if holds_integers(x) else number(value)


def scale(
    x: Operand,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    x = as_tensor(x)
    if act not in (None, "relu", "sigmoid", "tanh"):
        raise unsupported("scale", "act", act)
    factor, shift = _as_element(scale, x), _as_element(bias, x)
    out = x * factor + shift if bias_after_scale else (x + shift) * factor
    return out if act is None else getattr(out, act)()


def add(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return torch.add(*operands(x, y))


def subtract(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return torch.sub(*operands(x, y))


def multiply(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return torch.mul(*operands(x, y))


def divide(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Before 3.0, integers give an integer, rounded toward zero."""
    x, y = operands(x, y)
    is_whole = holds_integers(x) and holds_integers(y) and not since(3, 0)
    return torch.div(x, y, rounding_mode="trunc" if is_whole else None)


def floor_divide(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return _rules.floor_divide(*operands(x, y), release())


def remainder(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Before 3.0, it passes no gradient."""
    x, y = operands(x, y)
    result = _rules.remainder(x, y, x.dtype, release())
    return result if since(3, 0) else result.detach()


mod = floor_mod = remainder


def pow(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """A number ``y`` is converted to the dtype of ``x``."""
    if isinstance(y, Tensor):
        return torch.pow(*operands(x, y))
    x = as_tensor(x)
    return torch.pow(x, _as_element(y, x))


def fmax(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return _rules.fmax(*operands(x, y))


def fmin(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return _rules.fmin(*operands(x, y))


def heaviside(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return _rules.heaviside(*operands(x, y))


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    terms = [inputs] if isinstance(inputs, Tensor) else inputs
    return terms[0].clone() if len(terms) == 1 else functools.reduce(operator.add, terms)


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    return list(torch.broadcast_shapes(x_shape, y_shape))


def sum(
    x: Operand,
    axis: Sizes = None,
    dtype: DtypeLike = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """A sum of bool or int32 is int64. Narrower integers keep their dtype."""
    x = as_tensor(x)
    if dtype is None and x.dtype in (torch.uint8, torch.int8, torch.int16):
        dtype = x.dtype
    return x.sum(axes_of(x, axis), keepdim, dtype=as_dtype(dtype))


def nansum(
    x: Tensor,
    axis: Sizes = None,
    dtype: DtypeLike = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    return x.nansum(axes_of(x, axis), keepdim, dtype=as_dtype(dtype))


def nanmean(
    x: Tensor, axis: Sizes = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    return x.nanmean(axes_of(x, axis), keepdim)


def count_nonzero(
    x: Tensor, axis: Sizes = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    return sum(x.bool(), axis, None, keepdim)


def prod(
    x: Operand,
    axis: Sizes = None,
    keepdim: bool = False,
    dtype: DtypeLike = None,
    name: str | None = None,
) -> Tensor:
    x = converted(as_tensor(x), dtype)
    return _rules.prod(x, axes_of(x, axis), keepdim)


def _reduction(method: str) -> Callable[..., Tensor]:
    def function(
        x: Operand, axis: Sizes = None, keepdim: bool = False, name: str | None = None
    ) -> Tensor:
        x = as_tensor(x)
        return getattr(x.bool() if method in ("all", "any") else x, method)(
            axes_of(x, axis), keepdim
        )

    function.__name__ = function.__qualname__ = method
    return function


all = _reduction("all")
any = _reduction("any")
amax = _reduction("amax")
amin = _reduction("amin")
logsumexp = _reduction("logsumexp")


def _along(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """Without an axis, a running result goes through all the elements."""
    return (x.flatten(), 0) if axis is None else (x, number(axis))


def cumsum(
    x: Operand, axis: int | None = None, dtype: DtypeLike = None, name: str | None = None
) -> Tensor:
    """From 3.2, integers are summed in int64."""
    x, axis = _along(as_tensor(x), axis)
    if dtype is None and x.dtype != torch.bool and not since(3, 2):
        dtype = x.dtype
    return x.cumsum(axis, dtype=as_dtype(dtype))


def cumprod(
    x: Tensor, dim: int | None = None, dtype: DtypeLike = None, name: str | None = None
) -> Tensor:
    x, dim = _along(x, dim)
    return x.cumprod(dim, dtype=as_dtype(dtype) or x.dtype)


def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DtypeLike = None, name: str | None = None
) -> Tensor:
    return torch.logcumsumexp(*_along(converted(x, dtype), axis))


def cummax(
    x: Tensor, axis: int | None = None, dtype: DtypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    values, indices = torch.cummax(*_along(x, axis))
    return values, indices.to(torch_dtype(dtype))


def cummin(
    x: Tensor, axis: int | None = None, dtype: DtypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    values, indices = torch.cummin(*_along(x, axis))
    return values, indices.to(torch_dtype(dtype))


def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    return torch.diff(x, n, axis, prepend, append)


def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """It takes any ranks, as ``matmul`` does."""
    return torch.matmul(input, mat2)


def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    return torch.addmm(input, x, y, beta=beta, alpha=alpha)


def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return torch.inner(x, y)


def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return torch.outer(x.flatten(), y.flatten())


def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return torch.kron(x.contiguous(), y.contiguous())


def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    return x.diagonal(offset, axis1, axis2)


def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    return x.diagonal(offset, axis1, axis2).sum(-1, dtype=x.dtype)
