"""The functions that write into their first argument, and return it."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from paddle_compat._arguments import unsupported
from paddle_compat.functional import clip_, lerp_, round_, trunc_
from paddle_compat.tensor import manipulation, math, random

__all__ = [
    "abs_", "add_", "ceil_", "clip_", "divide_", "exp_", "fill_", "fill_diagonal_", "flatten_",
    "floor_", "lerp_", "log_", "masked_fill_", "multiply_", "normal_", "pow_", "put_along_axis_",
    "reciprocal_", "reshape_", "round_", "rsqrt_", "scale_", "scatter_", "sigmoid_", "sqrt_",
    "squeeze_", "subtract_", "tanh_", "trunc_", "uniform_", "unsqueeze_", "zero_",
]  # fmt: skip


def _named_after(function: Callable[..., Tensor], in_place: Callable[..., Tensor]) -> Any:
    functools.update_wrapper(in_place, function)
    in_place.__name__ = in_place.__qualname__ = f"{function.__name__}_"
    in_place.__module__ = __name__
    return in_place


def _writing(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def in_place(x: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        # The backward pass may need the values that are about to be overwritten.
        before = x.clone() if torch.is_grad_enabled() else x
        arguments = tuple(before if each is x else each for each in arguments)
        result = function(before, *arguments, **keywords)
        if result.shape != x.shape:
            raise ValueError(
                f"paddle_compat.{function.__name__}_: the result's shape {list(result.shape)} "
                f"must be that of x, {list(x.shape)}"
            )
        return x.copy_(result)

    return _named_after(function, in_place)


def _reshaping(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def in_place(x: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        view = x.view(function(x, *arguments, **keywords).shape)
        return x.as_strided_(view.shape, view.stride())

    return _named_after(function, in_place)


abs_ = _writing(math.abs)
add_ = _writing(math.add)
ceil_ = _writing(math.ceil)
divide_ = _writing(math.divide)
exp_ = _writing(math.exp)
floor_ = _writing(math.floor)
log_ = _writing(math.log)
masked_fill_ = _writing(manipulation.masked_fill)
multiply_ = _writing(math.multiply)
pow_ = _writing(math.pow)
put_along_axis_ = _writing(manipulation.put_along_axis)
reciprocal_ = _writing(math.reciprocal)
rsqrt_ = _writing(math.rsqrt)
scale_ = _writing(math.scale)
scatter_ = _writing(manipulation.scatter)
sigmoid_ = _writing(math.sigmoid)
sqrt_ = _writing(math.sqrt)
subtract_ = _writing(math.subtract)
tanh_ = _writing(math.tanh)

flatten_ = _reshaping(manipulation.flatten)
reshape_ = _reshaping(manipulation.reshape)
squeeze_ = _reshaping(manipulation.squeeze)
unsqueeze_ = _reshaping(manipulation.unsqueeze)


def _filling(x: Tensor) -> AbstractContextManager[None]:
    """A parameter may be filled outside `no_grad`, which torch would refuse."""
    return torch.set_grad_enabled(torch.is_grad_enabled() and not x.is_leaf)


def fill_(x: Tensor, value: float) -> Tensor:
    with _filling(x):
        return x.fill_(value)


def zero_(x: Tensor) -> Tensor:
    return fill_(x, 0)


def fill_diagonal_(
    x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    if offset and (wrap or x.dim() > 2):
        raise unsupported("fill_diagonal_", "offset", offset)
    with _filling(x):
        if not offset:
            return x.fill_diagonal_(value, wrap)
        x[: x.size(1)].diagonal(offset).fill_(value)  # Paddle stays within the first square
        return x


def uniform_(
    x: Tensor, min: float | None = None, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    with _filling(x):
        return x.copy_(random.uniform(x.shape, x.dtype, min, max, seed))


def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    with _filling(x):
        return x.normal_(mean, std)
