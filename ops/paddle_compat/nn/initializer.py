"""Paddle's initializers. Give one to a ParamAttr, or call it on a tensor to fill that in place.

The values have Paddle's distributions, and come from torch's generator. ``name`` is ignored.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat._arguments import as_float
from paddle_compat._defaults import is_since, layer_release

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
]

_LINEAR = [f"conv{axes}d{kind}" for axes in (1, 2, 3) for kind in ("", "_transpose")]
_GAINS = {
    **dict.fromkeys(["linear", "sigmoid", *_LINEAR], 1),
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor for the spread of weights that feed this function. ``param`` is a leaky slope."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(
            "paddle_compat.nn.initializer: nonlinearity must be leaky_relu or one of "
            f"{', '.join(_GAINS)}, but it is {nonlinearity!r}"
        )
    return _GAINS[nonlinearity]


def _fans(tensor: Tensor) -> tuple[int, int]:
    """The fan in and the fan out. A matrix is [in, out], but a filter is [out, in, ...]."""
    shape = tensor.shape or (1,)
    if len(shape) <= 2:
        return shape[0], shape[-1]
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _draw(tensor: Tensor, variance: float, is_uniform: bool) -> None:
    """With a mean of zero."""
    if is_uniform:
        tensor.uniform_(-math.sqrt(3 * variance), math.sqrt(3 * variance))
    else:
        tensor.normal_(0, math.sqrt(variance))


class Initializer:
    """A subclass fills the tensor in ``forward``. ``block`` belongs to Paddle's static graphs."""

    @torch.no_grad()
    def __call__(self, param: Tensor, block: None = None) -> None:
        self.forward(param, block)

    def forward(self, param: Tensor, block: None = None) -> None:
        raise NotImplementedError


class Constant(Initializer):
    def __init__(self, value: float = 0.0) -> None:
        self.value = float(as_float(value))

    def forward(self, param: Tensor, block: None = None) -> None:
        param.fill_(self.value)


class Assign(Initializer):
    """Copies an array, a list or a tensor. As in Paddle, the parameter takes its shape too."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        is_tensor = isinstance(value, Tensor)
        self.value = value.detach().clone() if is_tensor else torch.from_numpy(np.array(value))

    def forward(self, param: Tensor, block: None = None) -> None:
        if param.shape == self.value.shape:
            param.copy_(self.value)
        else:
            param.data = self.value.to(param, copy=True)


class Uniform(Initializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self.low, self.high = float(low), float(high)

    def forward(self, param: Tensor, block: None = None) -> None:
        param.uniform_(self.low, self.high)


class Normal(Initializer):
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self.mean, self.std = float(mean), float(std)

    def forward(self, param: Tensor, block: None = None) -> None:
        param.normal_(self.mean, self.std)


class TruncatedNormal(Initializer):
    """Normal within two deviations of the mean, but from ``version`` 3.0 within ``[-2, 2]``."""

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        self.mean, self.std = mean, std  # Paddle takes anything here, until it is called
        self.version = layer_release("nn.initializer.TruncatedNormal", version)

    def forward(self, param: Tensor, block: None = None) -> None:
        low, high = self.mean - 2 * self.std, self.mean + 2 * self.std
        if is_since(self.version, 3, 0):
            low, high = -2, 2
        # A half type has too few values near the ends of the cumulative distribution.
        values = torch.empty_like(param, dtype=torch.promote_types(param.dtype, torch.float32))
        param.copy_(torch.nn.init.trunc_normal_(values, self.mean, self.std, low, high))


class _Xavier(Initializer):
    _is_uniform: bool

    def __init__(
        self, fan_in: float | None = None, fan_out: float | None = None, name: str | None = None
    ) -> None:
        self.fan_in, self.fan_out = fan_in, fan_out

    def forward(self, param: Tensor, block: None = None) -> None:
        own_in, own_out = _fans(param)
        fan_in = own_in if self.fan_in is None else self.fan_in
        fan_out = own_out if self.fan_out is None else self.fan_out
        _draw(param, 2 / (fan_in + fan_out), self._is_uniform)


class XavierNormal(_Xavier):
    """Normal, with the variance ``2 / (fan_in + fan_out)``."""

    _is_uniform = False


class XavierUniform(_Xavier):
    """Uniform, with the variance ``2 / (fan_in + fan_out)``."""

    _is_uniform = True


class _Kaiming(Initializer):
    _is_uniform: bool

    def __init__(
        self, fan_in: float | None = None, negative_slope: float = 0.0, nonlinearity: str = "relu"
    ) -> None:
        self.fan_in, self.gain = fan_in, calculate_gain(nonlinearity, negative_slope)

    def forward(self, param: Tensor, block: None = None) -> None:
        fan_in = _fans(param)[0] if self.fan_in is None else self.fan_in
        _draw(param, self.gain**2 / fan_in, self._is_uniform)


class KaimingNormal(_Kaiming):
    """Normal, with the variance ``gain**2 / fan_in``. A matrix's fan in is its **first** size."""

    _is_uniform = False


class KaimingUniform(_Kaiming):
    """Uniform, with the variance ``gain**2 / fan_in``. A matrix's fan in is its **first** size."""

    _is_uniform = True


class Orthogonal(Initializer):
    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self.gain = gain

    def forward(self, param: Tensor, block: None = None) -> None:
        torch.nn.init.orthogonal_(param, self.gain)


class Dirac(Initializer):
    """Makes a convolution pass its input on."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self.groups = groups

    def forward(self, param: Tensor, block: None = None) -> None:
        torch.nn.init.dirac_(param, self.groups)


class Bilinear(Initializer):
    """Makes a transposed convolution upsample. As in Paddle, each row of a filter is skewed."""

    def forward(self, param: Tensor, block: None = None) -> None:
        if param.dim() != 4 or param.size(2) != param.size(3):
            raise ValueError(
                "paddle_compat.nn.initializer.Bilinear: the tensor must hold square 2-D filters, "
                f"but its shape is {list(param.shape)}"
            )
        size = param.size(3)
        factor = math.ceil(size / 2)
        centre = 1 - (1 + factor % 2) / (2 * factor)
        places = np.arange(size * size).reshape(size, size)
        rows, columns = (1 - abs(each / factor - centre) for each in (places / size, places % size))
        param.copy_(torch.from_numpy(rows * columns).float())
