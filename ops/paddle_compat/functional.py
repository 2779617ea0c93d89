"""The operators under Paddle's signatures. ``name`` is accepted and ignored.

TorchScript compiles this file, which rules out ``from __future__ import annotations``. Version
"2.6" is not passed on, because a keyword adds about 0.2 µs to a call.
"""

import torch
from torch import Tensor

from paddle_compat import _direct
from paddle_compat._arguments import Axis, Bound, Weight, as_axes, call_overload, split_bound
from paddle_compat._defaults import release

# Without round, max and min, so that a star import hides no builtin.
__all__ = [
    "atan2",
    "clip",
    "clip_",
    "lerp",
    "lerp_",
    "maximum",
    "median",
    "minimum",
    "mul",
    "trunc",
    "trunc_",
]


def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Round toward zero. Integers come back unchanged, and the gradient is zero."""
    return _direct.trunc(input)


def trunc_(input: Tensor, name: str | None = None) -> Tensor:
    """In-place :func:`trunc`."""
    return _direct.trunc_(input)


def round(
    x: Tensor, decimals: int = 0, name: str | None = None, version: str | None = None
) -> Tensor:
    """Round to the nearest integer, or to ``decimals`` places. The gradient is zero.

    A half goes away from zero, and from ``version`` 3.1 to the even neighbour. Integers come back
    unchanged, whatever ``decimals`` is.
    """
    if decimals == 0:
        return _direct.round(x, version=release(version))
    return _direct.round_decimals(x, decimals, version=release(version))


def round_(
    x: Tensor, decimals: int = 0, name: str | None = None, version: str | None = None
) -> Tensor:
    """In-place :func:`round`."""
    if decimals == 0:
        return _direct.round_(x, version=release(version))
    return _direct.round__decimals(x, decimals, version=release(version))


def clip(
    x: Tensor,
    min: Bound = None,
    max: Bound = None,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """Limit ``x`` to ``[min, max]``. The gradient is zero outside the bounds and on them.

    Args:
        x: A float, int32 or int64 tensor. The result has its shape and dtype.
        min: A number or a one-element tensor, which gets no gradient. If omitted it is a large
            finite value, so that infinities are clipped too.
        max: Likewise.
        name: Ignored.
        version: The Paddle release to follow, if not the program's. From 3.1 the gradient
            passes on the bounds, and from 3.2 an integer ``x`` with a float bound gives float32.
    """
    return _clip(x, min, max, release(version), False)


def clip_(
    x: Tensor,
    min: Bound = None,
    max: Bound = None,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """In-place :func:`clip`. ``x`` keeps its dtype in every version."""
    return _clip(x, min, max, release(version), True)


@torch.fx.wrap  # under torch.fx the kind of a bound is not known yet
def _clip(x: Tensor, min: Bound, max: Bound, version: str, inplace: bool) -> Tensor:
    lo, lo_tensor = split_bound(min)
    hi, hi_tensor = split_bound(max)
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
        return call_overload(_direct.lerp, _direct.lerp_Scalar, x, y, weight)
    if isinstance(weight, Tensor):
        return _direct.lerp(x, y, weight)
    return _direct.lerp(x, y, float(weight))


def lerp_(x: Tensor, y: Tensor, weight: Weight, name: str | None = None) -> Tensor:
    """In-place :func:`lerp`. ``y`` and ``weight`` must broadcast to the shape of ``x``."""
    if not torch.jit.is_scripting():
        return call_overload(_direct.lerp_, _direct.lerp__Scalar, x, y, weight)
    if isinstance(weight, Tensor):
        return _direct.lerp_(x, y, weight)
    return _direct.lerp_(x, y, float(weight))


def maximum(x: Tensor, y: Tensor, name: str | None = None, version: str | None = None) -> Tensor:
    """The larger of ``x`` and ``y``, which broadcast. At a tie ``y`` gets all of the gradient.

    From ``version`` 3.1 a tie halves the gradient, and a NaN in either gives NaN.
    """
    version = release(version)
    if version == "2.6":
        return _direct.maximum(x, y)
    return _direct.maximum(x, y, version=version)


def minimum(x: Tensor, y: Tensor, name: str | None = None, version: str | None = None) -> Tensor:
    """The smaller of ``x`` and ``y``, by the rules of :func:`maximum`."""
    version = release(version)
    if version == "2.6":
        return _direct.minimum(x, y)
    return _direct.minimum(x, y, version=version)


def max(
    x: Tensor,
    axis: Axis = None,
    keepdim: bool = False,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """The largest value along ``axis``: one axis, a list or tuple of them, or by default all.

    Every element that equals it gets all of the gradient. From ``version`` 3.1 they share it.
    """
    return _direct.max(x, as_axes(axis), keepdim, version=release(version))


def min(
    x: Tensor,
    axis: Axis = None,
    keepdim: bool = False,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """The smallest value along ``axis``, by the rules of :func:`max`."""
    return _direct.min(x, as_axes(axis), keepdim, version=release(version))


def median(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """The middle value along ``axis`` or of all, or the mean of the middle two.

    The result is float32 unless ``x`` is float64. From ``version`` 3.2, the elements that equal it
    share its gradient.
    """
    return _direct.median(x, axis, keepdim, version=release(version))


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
