"""The operators under Paddle's signatures. ``name`` is accepted and ignored.

TorchScript compiles this file, which rules out ``from __future__ import annotations``. The default
``version`` is not passed on, since a small call feels the cost of a keyword.
"""

import torch
from torch import Tensor

from paddle_compat import _direct
from paddle_compat._arguments import Bound, Weight, call_overload, split


def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Round toward zero. Integers come back unchanged, and the gradient is zero."""
    return _direct.trunc(input)


def trunc_(input: Tensor, name: str | None = None) -> Tensor:
    """In-place :func:`trunc`."""
    return _direct.trunc_(input)


def clip(
    x: Tensor,
    min: Bound = None,
    max: Bound = None,
    name: str | None = None,
    version: str = "2.6",
) -> Tensor:
    """Limit ``x`` to ``[min, max]``. The gradient is zero outside the bounds and on them.

    Args:
        x: A float, int32 or int64 tensor. The result has its shape and dtype.
        min: A number or a one-element tensor, which gets no gradient. If omitted it is a large
            finite value, so that infinities are clipped too.
        max: Likewise.
        name: Ignored.
        version: The Paddle release to follow: "2.3", "2.6" or "3.3". With "3.3" the gradient
            passes on the bounds, and an integer ``x`` with a float bound gives float32.
    """
    return _clip(x, min, max, version, False)


def clip_(
    x: Tensor,
    min: Bound = None,
    max: Bound = None,
    name: str | None = None,
    version: str = "2.6",
) -> Tensor:
    """In-place :func:`clip`. ``x`` keeps its dtype in every version."""
    return _clip(x, min, max, version, True)


@torch.fx.wrap  # under torch.fx the kind of a bound is not known yet
def _clip(x: Tensor, min: Bound, max: Bound, version: str, inplace: bool) -> Tensor:
    lo, lo_tensor = split(min)
    hi, hi_tensor = split(max)
    if version == "2.6" and not inplace:
        return _direct.clip(x, lo, hi, lo_tensor, hi_tensor)
    if inplace:
        return _direct.clip_(x, lo, hi, lo_tensor, hi_tensor, version=version)
    return _direct.clip(x, lo, hi, lo_tensor, hi_tensor, version=version)


def atan2(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The angle whose tangent is ``x / y``, in ``[-pi, pi]``.

    ``x`` and ``y`` broadcast. If either is an integer tensor the result is float64. The gradients
    at the origin are NaN.
    """
    return _direct.atan2(x, y)


def lerp(x: Tensor, y: Tensor, weight: Weight, name: str | None = None) -> Tensor:
    """``x + weight * (y - x)``, by that formula for every weight.

    All three broadcast. ``weight`` is converted to the dtype of ``x`` and ``y``, and gets no
    gradient.
    """
    if not torch.jit.is_scripting():
        return call_overload(_direct.lerp, _direct.lerp_scalar, x, y, weight)
    if isinstance(weight, Tensor):
        return _direct.lerp(x, y, weight)
    return _direct.lerp(x, y, float(weight))


def lerp_(x: Tensor, y: Tensor, weight: Weight, name: str | None = None) -> Tensor:
    """In-place :func:`lerp`. ``y`` and ``weight`` must broadcast to the shape of ``x``."""
    if not torch.jit.is_scripting():
        return call_overload(_direct.lerp_, _direct.lerp_scalar_, x, y, weight)
    if isinstance(weight, Tensor):
        return _direct.lerp_(x, y, weight)
    return _direct.lerp_(x, y, float(weight))


def maximum(x: Tensor, y: Tensor, name: str | None = None, version: str = "2.6") -> Tensor:
    """The larger of ``x`` and ``y``, which broadcast. At a tie ``y`` gets all of the gradient.

    With ``version="3.3"`` a tie halves the gradient, and a NaN in either gives NaN.
    """
    if version == "2.6":
        return _direct.maximum(x, y)
    return _direct.maximum(x, y, version=version)


def minimum(x: Tensor, y: Tensor, name: str | None = None, version: str = "2.6") -> Tensor:
    """The smaller of ``x`` and ``y``, by the rules of :func:`maximum`."""
    if version == "2.6":
        return _direct.minimum(x, y)
    return _direct.minimum(x, y, version=version)


def mul(
    x: Tensor,
    y: Tensor,
    x_num_col_dims: int = 1,
    y_num_col_dims: int = 1,
    name: str | None = None,
) -> Tensor:
    """The matrix product of ``x`` and ``y``, each flattened to two axes. It is not ``torch.mul``.

    The first ``x_num_col_dims`` axes of ``x`` are its rows, and the first ``y_num_col_dims`` axes
    of ``y`` are its rows. The result has shape
    ``x.shape[:x_num_col_dims] + y.shape[y_num_col_dims:]``.
    """
    return _direct.mul(x, y, x_num_col_dims, y_num_col_dims)
