"""The flattening mul as layers."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from paddle_compat import functional
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import ParamAttrLike, add_parameter, initialize


class Mul(Layer):
    """Applies :func:`paddle_compat.mul`."""

    def __init__(self, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> None:
        super().__init__()
        self.x_num_col_dims = x_num_col_dims
        self.y_num_col_dims = y_num_col_dims

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.mul(x, y, self.x_num_col_dims, self.y_num_col_dims)

    def extra_repr(self) -> str:
        return f"x_num_col_dims={self.x_num_col_dims}, y_num_col_dims={self.y_num_col_dims}"


class FC(Layer):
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
        weight_attr: The weight's :class:`paddle_compat.ParamAttr`, or just its initializer or
            regularizer.
        bias_attr: The same for the bias. ``False`` means no bias.
    """

    if TYPE_CHECKING:
        weight: Tensor
        bias: Tensor | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        num_flatten_dims: int = 1,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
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
        if not bias and bias_attr not in (None, False):
            raise ValueError(f"paddle_compat.nn.FC: bias is False, but bias_attr is {bias_attr!r}")
        self.in_features = in_features
        self.out_features = out_features
        self.num_flatten_dims = num_flatten_dims
        shape, bias_attr = (in_features, out_features), bias_attr if bias else False
        add_parameter(self, "weight", shape, weight_attr, device=device, dtype=dtype)
        add_parameter(self, "bias", shape[1:], bias_attr, optional=True, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.xavier_uniform_, bias=torch.nn.init.zeros_)

    def forward(self, x: Tensor) -> Tensor:
        kept = x.dim() - 1 if self.num_flatten_dims == -1 else self.num_flatten_dims
        out = functional.mul(x, self.weight, kept, 1)
        if self.bias is None:
            return out
        bias = self.bias.to(out.dtype)  # under autocast, out has the lower precision
        if torch.jit.is_scripting() or torch.jit.is_tracing():
            return out.add_(bias)  # TorchScript's autocast would do `+` in float32
        return out + bias

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"num_flatten_dims={self.num_flatten_dims}, bias={self.bias is not None}"
        )
