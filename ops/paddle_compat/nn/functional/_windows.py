"""Convolution and pooling.

``padding`` is ``"SAME"``, ``"VALID"``, one number, ``[height, width]``,
``[top, bottom, left, right]``, or a pair for each of the four axes.
"""

from typing import Any

from torch import Tensor

from paddle_compat import _direct
from paddle_compat._arguments import Ints, Padding, as_ints, split_padding
from paddle_compat._defaults import release
from paddle_compat._torch import private


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """A 2-D convolution. ``"SAME"`` works at any stride, and as in Paddle turns dilation off."""
    widths, algorithm = split_padding(padding)
    return _direct.conv2d(
        x, weight, bias, as_ints(stride), widths, algorithm, as_ints(dilation), groups, data_format
    )


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    output_size: Ints | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of :func:`conv2d`. ``weight`` is ``[in, out / groups, height, width]``."""
    widths, algorithm = split_padding(padding)
    return _direct.conv2d_transpose(
        x,
        weight,
        bias,
        as_ints(stride),
        widths,
        algorithm,
        as_ints(dilation),
        groups,
        data_format,
        as_ints(output_padding),
        as_ints(output_size),
    )


def avg_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window. With ``exclusive``, padding is not counted, unlike in torch.

    ``divisor_override`` multiplies that mean by the window's area over itself.
    """
    widths, algorithm = split_padding(padding)
    return _direct.avg_pool2d(
        x,
        as_ints(kernel_size),
        as_ints(stride),
        widths,
        algorithm,
        ceil_mode,
        data_format,
        exclusive,
        divisor_override,
    )


def max_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
    version: str | None = None,
) -> Any:
    """The largest value in each window, and with ``return_mask`` also its place in the image.

    With a mask, Paddle takes ``"SAME"`` for no padding, and ignores ``ceil_mode`` before
    ``version`` 3.0.
    """
    function = _with_mask if return_mask else _without_mask
    return function(
        x, kernel_size, stride, padding, return_mask, ceil_mode, data_format, name, version
    )


def _without_mask(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    widths, algorithm = split_padding(padding)
    return _direct.max_pool2d(
        x,
        as_ints(kernel_size),
        as_ints(stride),
        widths,
        algorithm,
        ceil_mode,
        data_format,
        version=release(version),
    )


def _with_mask(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = True,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
    version: str | None = None,
) -> tuple[Tensor, Tensor]:
    widths, algorithm = split_padding(padding)
    return _direct.max_pool2d_with_mask(
        x,
        as_ints(kernel_size),
        as_ints(stride),
        widths,
        algorithm,
        ceil_mode,
        data_format,
        version=release(version),
    )


with private.integration("TorchScript"):
    private.script_by_flag(max_pool2d, "return_mask", _without_mask, _with_mask)
