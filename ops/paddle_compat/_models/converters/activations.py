"""Activations and the other functions of one tensor."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat import nn
from paddle_compat._data_format import DataFormat
from paddle_compat._models.builder import Builder
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Value, is_since

ops = torch.ops.paddle_compat

# These have the same name, values and gradients in torch as in both of Paddle's formats.
_AS_IN_TORCH = (
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "ceil", "cos", "cosh", "digamma",
    "erf", "erfinv", "exp", "expm1", "floor", "lgamma", "log", "log10", "log1p", "log2",
    "reciprocal", "relu", "rsqrt", "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "tan",
    "tanh",
)  # fmt: skip
_WITHOUT_ATTRIBUTES: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: getattr(torch, name) for name in _AS_IN_TORCH},
    "logsigmoid": functional.logsigmoid,
    "silu": functional.silu,
    "softsign": functional.softsign,
    "tanh_shrink": functional.tanhshrink,
    "trunc": ops.trunc,
}


def _calling(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    def converter(x: Value) -> Tensor:
        return function(x)

    return converter


for _name, _function in _WITHOUT_ATTRIBUTES.items():
    converts(_name, pir=_name)(_calling(_function))


@converts("round", pir="round")
def round_(x: Value, *, decimals: int = 0, version: str) -> Tensor:
    if decimals == 0:
        return ops.round(x, version=version)
    return ops.round(x, decimals, version=version)


@converts("logit", pir="logit")
def logit(x: Value, *, eps: float = 1e-6) -> Tensor:
    return torch.logit(x, eps or None)


@converts("relu6", pir="relu6")
def relu6(x: Value, *, threshold: float = 6.0) -> Tensor:
    return functional.hardtanh(x, 0.0, threshold)


@converts("brelu", pir="hardtanh")
def hardtanh(x: Value, *, t_min: float = 0.0, t_max: float = 24.0) -> Tensor:
    return functional.hardtanh(x, t_min, t_max)


@converts(Op("leaky_relu", sources={"negative_slope": "alpha"}), pir="leaky_relu")
def leaky_relu(x: Value, *, negative_slope: float = 0.02, version: str) -> Tensor:
    return ops.leaky_relu(x, negative_slope, version=version)


@converts("prelu", pir="prelu")
def prelu(
    x: Value,
    alpha: Value,
    *,
    mode: Literal["all", "channel", "element"] = "all",
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """The slope is one number, one for each channel, or one for each element of a sample."""
    if mode == "element":
        return nn.functional.prelu(x.flatten(1), alpha).reshape_as(x)
    return nn.functional.prelu(x, alpha, data_format if mode == "channel" else "NCHW")


@converts("rrelu", pir="rrelu")
def rrelu(x: Value, *, lower: float, upper: float, build: Builder) -> Tensor:
    return nn.functional.rrelu(x, lower, upper, build.is_training(x))


@converts("hard_sigmoid", pir="hardsigmoid")
def hardsigmoid(x: Value, *, slope: float = 0.2, offset: float = 0.5) -> Tensor:
    return ops.hardsigmoid(x, slope, offset)


@converts("hard_swish", pir="hardswish")
def hardswish(
    x: Value, *, threshold: float = 6, scale: float = 6, offset: float = 3, version: str
) -> Tensor:
    """From 2.5 Paddle ignores the constants. Before, the slope beyond the threshold is always 1."""
    if (threshold, scale, offset) == (6, 6, 3) or is_since(version, 2, 5):
        return ops.hardswish(x)
    out = x * functional.hardtanh(x + offset, 0.0, threshold) / scale
    return ops.straight_through(torch.where(x + offset >= threshold, x, out), out.detach())


@converts("swish", pir="swish")
def swish(x: Value, *, beta: float = 1.0) -> Tensor:
    return functional.silu(x) if beta == 1 else x * torch.sigmoid(x * beta)


@converts("gelu", pir="gelu")
def gelu(x: Value, *, approximate: bool = False) -> Tensor:
    return nn.functional.gelu(x, approximate)


@converts("elu", pir="elu")
def elu(x: Value, *, alpha: float = 1.0) -> Tensor:
    return functional.elu(x, alpha)


@converts("selu", pir="selu")
def selu(x: Value, *, scale: float, alpha: float) -> Tensor:
    return nn.functional.selu(x, scale, alpha)


@converts("celu", pir="celu")
def celu(x: Value, *, alpha: float = 1.0) -> Tensor:
    return torch.celu(x, alpha)


@converts("softplus", pir="softplus")
def softplus(x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    return functional.softplus(x, beta, threshold)


@converts(Op("mish", only={"threshold": 20}), pir=Op("mish", only={"lambda": 20}))
def mish(x: Value) -> Tensor:
    return functional.mish(x)


@converts("stanh", pir="stanh")
def stanh(x: Value, *, scale_a: float, scale_b: float) -> Tensor:
    return torch.tanh(x * scale_a) * scale_b


@converts("hard_shrink", pir="hardshrink")
def hardshrink(x: Value, *, threshold: float = 0.5, version: str) -> Tensor:
    return ops.hardshrink(x, threshold, version=version)


@converts(Op("softshrink", sources={"threshold": "lambda"}), pir="softshrink")
def softshrink(x: Value, *, threshold: float = 0.5) -> Tensor:
    return functional.softshrink(x, threshold)


@converts("thresholded_relu", pir="thresholded_relu")
def thresholded_relu(x: Value, *, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    return torch.threshold(x, threshold, value)


@converts("maxout", pir="maxout")
def maxout(x: Value, *, groups: int, axis: int = 1) -> Tensor:
    return nn.functional.maxout(x, groups, range(x.rank)[axis])


@converts(pir="swiglu")
def swiglu(x: Value, y: Value | None) -> Tensor:
    """Without y, x is both operands side by side."""
    operands = x.chunk(2, -1) if y is None else (x, y)
    return functional.silu(operands[0]) * operands[1]


@converts(Op("softmax", ignores="data_format"), pir="softmax")
def softmax(x: Value, *, axis: int = -1) -> Tensor:
    return torch.softmax(x, axis)


@converts("log_softmax", pir="log_softmax")
def log_softmax(x: Value, *, axis: int = -1) -> Tensor:
    return torch.log_softmax(x, axis)
