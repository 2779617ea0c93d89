"""Activations."""

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat import _direct
from paddle_compat._arguments import Dtype, as_dtype, as_float
from paddle_compat._data_format import from_torch, to_torch
from paddle_compat._defaults import release


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """``slope * x + offset``, limited to ``[0, 1]``. The gradient is zero on the limits."""
    return _direct.hardsigmoid(x, as_float(slope), as_float(offset))


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """``x`` times ``x + 3`` limited to ``[0, 6]``, over 6."""
    return _direct.hardswish(x)


def leaky_relu(
    x: Tensor, negative_slope: float = 0.01, name: str | None = None, version: str | None = None
) -> Tensor:
    """``x``, times ``negative_slope`` where it is negative. At 0 the gradient is 1.

    Before ``version`` 2.0 it is the slope there. From 3.3 the slope is not rounded to float32.
    """
    return _direct.leaky_relu(x, as_float(negative_slope), version=release(version))


def leaky_relu_(
    x: Tensor, negative_slope: float = 0.01, name: str | None = None, version: str | None = None
) -> Tensor:
    """In-place :func:`leaky_relu`."""
    return _direct.leaky_relu_(x, as_float(negative_slope), version=release(version))


def softmax(
    x: Tensor, axis: int = -1, dtype: Dtype | None = None, name: str | None = None
) -> Tensor:
    """The softmax along ``axis``, by default the last. ``x`` is first converted to ``dtype``."""
    return torch.softmax(x, axis, as_dtype(dtype))


def log_softmax(
    x: Tensor, axis: int = -1, dtype: Dtype | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of :func:`softmax`."""
    return torch.log_softmax(x, axis, as_dtype(dtype))


def relu(x: Tensor, name: str | None = None) -> Tensor:
    return torch.relu(x)


def relu_(x: Tensor, name: str | None = None) -> Tensor:
    return torch.relu_(x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    return functional.relu6(x)


def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    return torch.sigmoid(x)


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    return functional.logsigmoid(x)


def tanh(x: Tensor, name: str | None = None) -> Tensor:
    return torch.tanh(x)


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    return functional.tanhshrink(x)


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    return functional.softsign(x)


def silu(x: Tensor, name: str | None = None) -> Tensor:
    return functional.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    return functional.silu(x)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    return functional.mish(x)


def gelu(x: Tensor, approximate: bool = False, name: str | None = None) -> Tensor:
    return functional.gelu(x, approximate="tanh" if approximate else "none")


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    return functional.elu(x, alpha)


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    return torch.celu(x, alpha)


def selu(
    x: Tensor,
    scale: float = 1.0507009873554805,
    alpha: float = 1.6732632423543772,
    name: str | None = None,
) -> Tensor:
    return functional.elu(x, alpha) * scale


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    return functional.hardtanh(x, min, max)


def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    return functional.softplus(x, beta, threshold)


def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    return functional.softshrink(x, threshold)


def thresholded_relu(x: Tensor, threshold: float = 1.0, name: str | None = None) -> Tensor:
    return torch.threshold(x, threshold, 0.0)


def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    return functional.glu(x, axis)


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    return functional.gumbel_softmax(x, temperature, hard, dim=axis)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """``weight`` is one slope, or one for each channel."""
    return from_torch(torch.prelu(to_torch(x, data_format), weight.reshape([-1])), data_format)


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """The slope is random in training, and otherwise halfway between its bounds."""
    return torch.where(x >= 0, x, torch.rrelu(x, lower, upper, training))


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The largest of each run of ``groups`` channels. The first of a tie gets the gradient."""
    return x.unflatten(axis, [-1, groups]).max(axis if axis < 0 else axis + 1)[0]


def hardshrink(
    x: Tensor, threshold: float = 0.5, name: str | None = None, version: str | None = None
) -> Tensor:
    return _direct.hardshrink(x, float(threshold), version=release(version))
