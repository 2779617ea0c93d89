"""Pooling layers. ``name`` is accepted and ignored."""

# TorchScript must infer what MaxPool2D returns, and would misread this as a comment on that line.
# mypy: disable-error-code="no-untyped-def"

from typing import Any

from torch import Tensor

from paddle_compat._arguments import Ints, Padding, flattened
from paddle_compat._defaults import layer_release
from paddle_compat.nn import functional
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import owner_name
from paddle_compat.nn._settings import (
    Stateless,
    alias,
    kept_ints,
    kept_padding,
    show,
    with_defaults,
)
from paddle_compat.nn.functional._patches import OutputSize


class _Pooling(Layer):
    ksize = alias("kernel_size")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None,
        padding: Padding,
        ceil_mode: bool,
        data_format: str,
    ) -> None:
        super().__init__()
        self.kernel_size = flattened(kernel_size)
        self.stride = kept_ints(stride)
        self.padding = kept_padding(padding)
        self.ceil_mode = ceil_mode
        self.data_format = data_format

    def extra_repr(self) -> str:
        return show(self, "kernel_size", "stride", "padding", "ceil_mode", "data_format")


class _AvgPool(_Pooling):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.exclusive = exclusive
        self.divisor_override = None if divisor_override is None else float(divisor_override)


class AvgPool1D(_AvgPool):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, exclusive, None, "NCL")

    def forward(self, x: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return functional.avg_pool1d(x, *window, self.exclusive, self.ceil_mode)


class AvgPool3D(_AvgPool):
    __init__ = with_defaults(_AvgPool.__init__, data_format="NCDHW")

    def forward(self, x: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        options = self.exclusive, self.divisor_override, self.data_format
        return functional.avg_pool3d(x, *window, *options)


class AvgPool2D(_AvgPool):
    """Applies :func:`paddle_compat.nn.functional.avg_pool2d`."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.avg_pool2d(
            x,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.exclusive,
            self.divisor_override,
            self.data_format,
        )


class _MaxPool(_Pooling):
    __constants__ = ["return_mask"]  # noqa: RUF012  TorchScript takes the result's type from it

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.return_mask = return_mask
        self.version = layer_release(owner_name(self).removeprefix("paddle_compat."), version)


class MaxPool1D(_MaxPool):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, return_mask, ceil_mode, "NCL", None, version)

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.return_mask, self.ceil_mode
        return functional.max_pool1d(input, *window, None, self.version)


class MaxPool3D(_MaxPool):
    __init__ = with_defaults(_MaxPool.__init__, data_format="NCDHW")

    def forward(self, x: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.return_mask, self.ceil_mode
        return functional.max_pool3d(x, *window, self.data_format, None, self.version)


class MaxPool2D(_MaxPool):
    """Applies :func:`paddle_compat.nn.functional.max_pool2d`."""

    def forward(self, x: Tensor):  # noqa: ANN202
        return functional.max_pool2d(
            x,
            self.kernel_size,
            self.stride,
            self.padding,
            self.return_mask,
            self.ceil_mode,
            self.data_format,
            None,
            self.version,
        )


class _AdaptiveAvgPool(Stateless):
    _output_size, _data_format = alias("output_size"), alias("data_format")
    _name = None

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(output_size=output_size, data_format=data_format)


class AdaptiveAvgPool1D(_AdaptiveAvgPool):
    def __init__(self, output_size: OutputSize, name: str | None = None) -> None:
        super().__init__(output_size, "NCL")

    def forward(self, input: Tensor) -> Tensor:
        return functional.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2D(_AdaptiveAvgPool):
    def forward(self, x: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(x, self.output_size, self.data_format)


class AdaptiveAvgPool3D(_AdaptiveAvgPool):
    __init__ = with_defaults(_AdaptiveAvgPool.__init__, data_format="NCDHW")

    def forward(self, x: Tensor) -> Tensor:
        return functional.adaptive_avg_pool3d(x, self.output_size, self.data_format)


class _AdaptiveMaxPool(Stateless):
    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(output_size=output_size, return_mask=return_mask)


class AdaptiveMaxPool1D(_AdaptiveMaxPool):
    def forward(self, input: Tensor) -> Any:
        return functional.adaptive_max_pool1d(input, self.output_size, self.return_mask)


class AdaptiveMaxPool2D(_AdaptiveMaxPool):
    def forward(self, x: Tensor) -> Any:
        return functional.adaptive_max_pool2d(x, self.output_size, self.return_mask)


class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    def forward(self, x: Tensor) -> Any:
        return functional.adaptive_max_pool3d(x, self.output_size, self.return_mask)


class _MaxUnPool(Stateless):
    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        data_format: str = "NCHW",
        output_size: Ints | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(window=(kernel_size, stride, padding, data_format, output_size))


class MaxUnPool1D(_MaxUnPool):
    __init__ = with_defaults(_MaxUnPool.__init__, data_format="NCL")

    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return functional.max_unpool1d(x, indices, *self.window)


class MaxUnPool2D(_MaxUnPool):
    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return functional.max_unpool2d(x, indices, *self.window)


class MaxUnPool3D(_MaxUnPool):
    __init__ = with_defaults(_MaxUnPool.__init__, data_format="NCDHW")

    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return functional.max_unpool3d(x, indices, *self.window)
