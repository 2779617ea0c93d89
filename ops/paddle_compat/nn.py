"""The operators as layers."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from paddle_compat import functional
from paddle_compat._arguments import Bound, checked_version, plain

__all__ = ["FC", "Atan2", "Clip", "Lerp", "Maximum", "Minimum", "Mul", "Trunc"]


def _keep(layer: torch.nn.Module, name: str, value: Bound) -> None:
    """A tensor becomes a buffer: a copy, so that loading a state dict cannot alter the original."""
    if isinstance(value, Tensor):
        layer.register_buffer(name, value.detach().clone())
    elif isinstance(plain(value), int | float | None):
        setattr(layer, name, plain(value))
    else:
        raise TypeError(
            f"paddle_compat.nn.{type(layer).__name__}: {name} must be None, a number or a tensor, "
            f"but it is {value!r}"
        )


def _show(value: Bound) -> str:
    if isinstance(value, Tensor) and value.numel() != 1:
        return f"tensor of shape {list(value.shape)}"
    return repr(value)


class Trunc(torch.nn.Module):
    """Applies :func:`paddle_compat.trunc`."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.trunc(x)


class Clip(torch.nn.Module):
    """Applies :func:`paddle_compat.clip`.

    A tensor bound becomes the buffer ``min`` or ``max``. A bound given to ``forward`` overrides
    the layer's for that call.
    """

    if TYPE_CHECKING:  # TorchScript must take these types from each layer's values
        min: Bound
        max: Bound

    def __init__(self, min: Bound = None, max: Bound = None, version: str = "2.6") -> None:
        super().__init__()
        _keep(self, "min", min)
        _keep(self, "max", max)
        self.version = checked_version("nn.Clip", version)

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


class Atan2(torch.nn.Module):
    """Applies :func:`paddle_compat.atan2`."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.atan2(x, y)


class Lerp(torch.nn.Module):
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


class _Extremum(torch.nn.Module):
    def __init__(self, version: str = "2.6") -> None:
        super().__init__()
        self.version = checked_version(f"nn.{type(self).__name__}", version)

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


class Mul(torch.nn.Module):
    """Applies :func:`paddle_compat.mul`."""

    def __init__(self, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> None:
        super().__init__()
        self.x_num_col_dims = x_num_col_dims
        self.y_num_col_dims = y_num_col_dims

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.mul(x, y, self.x_num_col_dims, self.y_num_col_dims)

    def extra_repr(self) -> str:
        return f"x_num_col_dims={self.x_num_col_dims}, y_num_col_dims={self.y_num_col_dims}"


class FC(torch.nn.Module):
    """Paddle's fully connected layer: :func:`paddle_compat.mul` plus a bias.

    ``weight`` has shape ``[in_features, out_features]``, as Paddle saves it: the transpose of
    ``torch.nn.Linear``'s. As in Paddle, it starts Xavier-uniform and the bias starts at zero.

    Args:
        in_features: The product of the input's sizes after the first ``num_flatten_dims``.
        out_features: The size of the result's last axis.
        num_flatten_dims: How many leading axes of the input are kept; -1 keeps all but the last.
        bias: Whether to add a trained bias.
        device: The parameters' device.
        dtype: The parameters' dtype.
    """

    if TYPE_CHECKING:
        bias: Tensor | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        num_flatten_dims: int = 1,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        for name, size in (("in_features", in_features), ("out_features", out_features)):
            if size < 1:
                raise ValueError(
                    f"paddle_compat.nn.FC: {name} must be at least 1, but it is {size}"
                )
        if num_flatten_dims < 1 and num_flatten_dims != -1:
            raise ValueError(
                "paddle_compat.nn.FC: num_flatten_dims must be at least 1, or -1, "
                f"but it is {num_flatten_dims}"
            )
        self.in_features = in_features
        self.out_features = out_features
        self.num_flatten_dims = num_flatten_dims
        weight = torch.empty(in_features, out_features, device=device, dtype=dtype)
        self.weight = torch.nn.Parameter(weight)
        self.register_parameter(
            "bias", torch.nn.Parameter(weight.new_empty(out_features)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        kept = x.dim() - 1 if self.num_flatten_dims == -1 else self.num_flatten_dims
        out = functional.mul(x, self.weight, kept, 1)
        if self.bias is not None:
            out = out + self.bias.to(out.dtype)  # under autocast, out has the lower precision
        return out

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"num_flatten_dims={self.num_flatten_dims}, bias={self.bias is not None}"
        )
