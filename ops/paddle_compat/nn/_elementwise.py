"""The elementwise operators as layers."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from paddle_compat import functional
from paddle_compat._arguments import Bound, to_python_scalar
from paddle_compat._defaults import layer_release
from paddle_compat.nn._layer import Layer


def _keep(layer: torch.nn.Module, name: str, value: Bound) -> None:
    """A tensor becomes a buffer: a copy, so that loading a state dict cannot alter the original."""
    if isinstance(value, Tensor):
        layer.register_buffer(name, value.detach().clone())
    elif isinstance(to_python_scalar(value), int | float | None):
        setattr(layer, name, to_python_scalar(value))
    else:
        raise TypeError(
            f"paddle_compat.nn.{type(layer).__name__}: {name} must be None, a number or a tensor, "
            f"but it is {value!r}"
        )


def _show(value: Bound) -> str:
    if isinstance(value, Tensor) and value.numel() != 1:
        return f"tensor of shape {list(value.shape)}"
    return repr(value)


class Trunc(Layer):
    """Applies :func:`paddle_compat.trunc`."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.trunc(x)


class Clip(Layer):
    """Applies :func:`paddle_compat.clip`.

    A tensor bound becomes the buffer ``min`` or ``max``. A bound given to ``forward`` overrides
    the layer's for that call.
    """

    if TYPE_CHECKING:  # TorchScript must take these types from each layer's values
        min: Bound
        max: Bound

    def __init__(self, min: Bound = None, max: Bound = None, version: str | None = None) -> None:
        super().__init__()
        _keep(self, "min", min)
        _keep(self, "max", max)
        self.version = layer_release("nn.Clip", version)

    def forward(self, x: Tensor, min: Bound = None, max: Bound = None) -> Tensor:
        return functional.clip(
            x, _either(min, self.min), _either(max, self.max), None, self.version
        )

    def extra_repr(self) -> str:
        return f"min={_show(self.min)}, max={_show(self.max)}, version={self.version!r}"


@torch.fx.wrap  # under torch.fx a traced argument may turn out to be None
def _either(given: Bound, default: Bound) -> Bound:
    if given is None:
        return default
    return given


class Atan2(Layer):
    """Applies :func:`paddle_compat.atan2`."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.atan2(x, y)


class Lerp(Layer):
    """Applies :func:`paddle_compat.lerp`.

    A tensor weight becomes the buffer ``weight``; it is not trained. A weight given to ``forward``
    overrides the layer's for that call.
    """

    if TYPE_CHECKING:
        weight: Bound

    def __init__(self, weight: Bound = None) -> None:
        super().__init__()
        _keep(self, "weight", weight)

    def forward(self, x: Tensor, y: Tensor, weight: Bound = None) -> Tensor:
        chosen = _either(weight, self.weight)
        if chosen is None:
            raise ValueError(
                "paddle_compat.nn.Lerp: weight must be given to the constructor or to forward, "
                "but both are None"
            )
        return functional.lerp(x, y, chosen)

    def extra_repr(self) -> str:
        return f"weight={_show(self.weight)}"


class _Extremum(Layer):
    def __init__(self, version: str | None = None) -> None:
        super().__init__()
        self.version = layer_release(f"nn.{type(self).__name__}", version)

    def extra_repr(self) -> str:
        return f"version={self.version!r}"


class Maximum(_Extremum):
    """Applies :func:`paddle_compat.maximum`."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.maximum(x, y, None, self.version)


class Minimum(_Extremum):
    """Applies :func:`paddle_compat.minimum`."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.minimum(x, y, None, self.version)
