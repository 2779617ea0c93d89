"""Convolution layers."""

import functools
import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from paddle_compat._arguments import Ints, Padding, flattened
from paddle_compat.nn import functional
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import ParamAttrLike, add_parameter, initialize, owner_name
from paddle_compat.nn._settings import (
    alias,
    attr_alias,
    count,
    kept_padding,
    one_of,
    show,
    with_defaults,
)
from paddle_compat.nn.functional._patches import for_each_axis

_DATA_FORMATS = {1: ["NCL", "NLC"], 2: ["NCHW", "NHWC"], 3: ["NCDHW", "NDHWC"]}


def _per_axis(layer: "_Convolution", sizes: Ints) -> list[int]:
    return for_each_axis(sizes, layer._axes)


def _as_given(layer: "_Convolution", padding: Padding) -> Padding:
    return padding[0] if isinstance(padding, list) and len(padding) == 1 else padding


class _Convolution(Layer):
    if TYPE_CHECKING:
        weight: Tensor
        bias: Tensor | None

    _axes = 2
    _in_channels, _out_channels = alias("in_channels"), alias("out_channels")
    _kernel_size, _groups = alias("kernel_size"), alias("groups")
    _stride, _dilation = alias("stride", _per_axis), alias("dilation", _per_axis)
    _padding, _data_format = alias("padding", _as_given), alias("data_format")
    _param_attr, _bias_attr = attr_alias("weight"), attr_alias("bias")

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, groups: int, data_format: str
    ) -> None:
        super().__init__()
        self.in_channels = count(self, "in_channels", in_channels)
        self.out_channels = count(self, "out_channels", out_channels)
        self.groups = count(self, "groups", groups)
        self.data_format = one_of(self, "data_format", data_format, _DATA_FORMATS[self._axes])
        sizes = [count(self, "kernel_size", size) for size in flattened(kernel_size)]
        if len(sizes) not in (1, self._axes):
            raise ValueError(
                f"{owner_name(self)}: kernel_size must be one number, or one for each spatial "
                f"axis, but it is {sizes}"
            )
        self.kernel_size = _per_axis(self, sizes)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{owner_name(self)}: groups must divide in_channels ({in_channels}) and "
                f"out_channels ({out_channels}), but it is {groups}"
            )

    def extra_repr(self) -> str:
        sizes = ["in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation"]
        return show(self, *sizes, "groups", "data_format")


class ForwardConvolution(_Convolution):
    _padding_mode = alias("padding_mode")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
        dilation: Ints = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, groups, data_format)
        self.stride, self.dilation = flattened(stride), flattened(dilation)
        self.padding = kept_padding(padding)
        modes = ["zeros", "reflect", "replicate", "circular"]
        self.padding_mode = one_of(self, "padding_mode", padding_mode, modes)
        self._own_padding = None  # for the modes that the convolution itself lacks
        if padding_mode != "zeros":
            if isinstance(self.padding, str) or len(self.padding) != 1:
                raise ValueError(
                    f"{owner_name(self)}: padding must be one number in padding_mode "
                    f"{padding_mode}, but it is {padding!r}"
                )
            self._own_padding = self.padding * 2 * self._axes
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        add_parameter(self, "weight", shape, weight_attr)
        add_parameter(self, "bias", (out_channels,), bias_attr, optional=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        std = math.sqrt(2 / (self.in_channels * math.prod(self.kernel_size)))
        normal = functools.partial(torch.nn.init.normal_, std=std)
        initialize(self, weight=normal, bias=torch.nn.init.zeros_)

    def forward(self, x: Tensor) -> Tensor:
        if self._own_padding is None:
            return self._convolve(x, self.padding)
        else:  # noqa: RET505  TorchScript skips only a branch that it can rule out
            padded = functional.pad(x, self._own_padding, self.padding_mode, 0.0, self.data_format)
            return self._convolve(padded, 0)

    def _convolve(self, x: Tensor, padding: Padding) -> Tensor:
        raise NotImplementedError


class Conv1D(ForwardConvolution):
    """:class:`Conv2D` for sequences."""

    _axes = 1
    __init__ = with_defaults(ForwardConvolution.__init__, data_format="NCL")

    def _convolve(self, x: Tensor, padding: Padding) -> Tensor:
        window = self.stride, padding, self.dilation, self.groups, self.data_format
        return functional.conv1d(x, self.weight, self.bias, *window)


class Conv3D(ForwardConvolution):
    """:class:`Conv2D` for volumes."""

    _axes = 3
    __init__ = with_defaults(ForwardConvolution.__init__, data_format="NCDHW")

    def _convolve(self, x: Tensor, padding: Padding) -> Tensor:
        window = self.stride, padding, self.dilation, self.groups, self.data_format
        return functional.conv3d(x, self.weight, self.bias, *window)


class Conv2D(ForwardConvolution):
    """Applies :func:`paddle_compat.nn.functional.conv2d`.

    A ``padding_mode`` other than ``"zeros"`` takes one number for ``padding``. As in Paddle, the
    weight starts normal with a variance of ``2 / (in_channels * height * width)``, whatever
    ``groups`` is.
    """

    def _convolve(self, x: Tensor, padding: Padding) -> Tensor:
        return functional.conv2d(
            x,
            self.weight,
            self.bias,
            self.stride,
            padding,
            self.dilation,
            self.groups,
            self.data_format,
        )


class TransposedConvolution(_Convolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
        output_padding: Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, groups, data_format)
        self.stride, self.dilation = flattened(stride), flattened(dilation)
        self.padding = kept_padding(padding)
        self.output_padding = flattened(output_padding)
        shape = (in_channels, out_channels // groups, *self.kernel_size)
        add_parameter(self, "weight", shape, weight_attr)
        add_parameter(self, "bias", (out_channels,), bias_attr, optional=True)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self, weight=torch.nn.init.xavier_uniform_, bias=torch.nn.init.zeros_)

    def _window(self, output_size: Ints | None) -> tuple[Any, ...]:
        """The arguments of the 1-D and the 3-D function, which have groups before dilation."""
        extra = self.output_padding if output_size is None else 0
        sizes = self.stride, self.padding, extra, self.groups, self.dilation, output_size
        return *sizes, self.data_format


class Conv1DTranspose(TransposedConvolution):
    """:class:`Conv2DTranspose` for sequences. As in Paddle, ``groups`` precedes ``dilation``."""

    _axes = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        window = kernel_size, stride, padding, output_padding, dilation, groups
        super().__init__(in_channels, out_channels, *window, weight_attr, bias_attr, data_format)

    def forward(self, x: Tensor, output_size: Ints | None = None) -> Tensor:
        return functional.conv1d_transpose(x, self.weight, self.bias, *self._window(output_size))


class Conv3DTranspose(TransposedConvolution):
    """:class:`Conv2DTranspose` for volumes."""

    _axes = 3
    __init__ = with_defaults(TransposedConvolution.__init__, data_format="NCDHW")

    def forward(self, x: Tensor, output_size: Ints | None = None) -> Tensor:
        return functional.conv3d_transpose(x, self.weight, self.bias, *self._window(output_size))


class Conv2DTranspose(TransposedConvolution):
    """Applies :func:`paddle_compat.nn.functional.conv2d_transpose`.

    An ``output_size`` given to ``forward`` replaces ``output_padding``. The weight starts
    Xavier-uniform.
    """

    def forward(self, x: Tensor, output_size: Ints | None = None) -> Tensor:
        return functional.conv2d_transpose(
            x,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            self.output_padding if output_size is None else [0],
            self.dilation,
            self.groups,
            output_size,
            self.data_format,
        )
