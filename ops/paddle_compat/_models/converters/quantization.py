"""Quantisers, dequantisers, and the observers that move their scales in train mode.

Each is converted as it stands. _models/quantized.py then joins them up, and makes the weights that
are stored as levels trainable.
"""

import math
from typing import Literal

import torch
from torch import Tensor

from paddle_compat._models.builder import Context
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Buffer, UnsupportedError, Value, as_proxy, is_since

ops = torch.ops.paddle_compat

RoundType = Literal[0, 1]
_WITH_SCALE = ("Out", "OutScale")
_DEQUANTIZES: dict[str, object] = {"dequantizes": True}  # the result is in x's units again
_LEAVES_LEVELS: dict[str, object] = {"dequantizes": False}
_PER_TENSOR = {"quant_axis": None}


def largest_level(bit_length: int) -> int:
    if not 2 <= bit_length <= 16:
        raise UnsupportedError(f"it has {bit_length} bits, and not from 2 to 16")
    return 2 ** (bit_length - 1) - 1


def _observed(x: Tensor, scale: Value, context: Context, method: str, **options: object) -> Tensor:
    """x, after the update of `scale`. One that is no weight has nowhere to keep an update."""
    if as_proxy(scale).node.op != "get_attr":
        return x
    return ops.observe_scale(x, scale, context.build.is_training(scale), method, **options)


def _scale_output(context: Context) -> Value | None:
    """The weight that the second output overwrites, if it is one."""
    names = context.outputs[1] if len(context.outputs) > 1 else []
    if len(names) != 1 or names[0] not in context.build.program.weights:
        return None
    context.build.buffers.add(names[0])
    return context.build.value(names[0])


def _results(out: Tensor, scale: Tensor, context: Context) -> tuple[Tensor, Tensor | None]:
    """Leaves out a scale that goes to a weight, since the observer has put it there."""
    return out, (scale if _scale_output(context) is None else None)


_ABS_MAX = [
    Op(name, outputs=_WITH_SCALE, given=given)
    for name, given in {
        "fake_quantize_abs_max": _LEAVES_LEVELS | _PER_TENSOR,
        "fake_quantize_dequantize_abs_max": _DEQUANTIZES | _PER_TENSOR,
        "fake_channel_wise_quantize_abs_max": _LEAVES_LEVELS,
        "fake_channel_wise_quantize_dequantize_abs_max": _DEQUANTIZES,
    }.items()
]


@converts(*_ABS_MAX, pir=_ABS_MAX)
def abs_max(
    x: Value,
    *,
    bit_length: int = 8,
    round_type: RoundType = 1,
    quant_axis: int | None = 0,
    is_test: bool = False,
    dequantizes: bool,
    context: Context,
) -> tuple[Tensor, Tensor | None]:
    """The scale is x's largest magnitude. Only one of these operators obeys `is_test`."""
    rounding = ops.fake_quantize if dequantizes else ops.quantize
    grid = (largest_level(bit_length), round_type, quant_axis)
    stored = _scale_output(context)
    source = x if stored is None else _observed(x, stored, context, "latest", axis=quant_axis)
    if stored is not None and is_test and not dequantizes and quant_axis is not None:
        return rounding(source, stored, *grid), None
    scale = ops.abs_max(source, quant_axis)
    if stored is not None:  # later operators read the new scale, though eval mode does not store it
        context.build.write(context.outputs[1][0], scale)
    return _results(rounding(source, scale, *grid), scale, context)


_MOVING_AVERAGES = [
    Op("fake_quantize_moving_average_abs_max", outputs=_WITH_SCALE, given=_LEAVES_LEVELS),
    Op("fake_quantize_dequantize_moving_average_abs_max", outputs=_WITH_SCALE, given=_DEQUANTIZES),
]


@converts(*_MOVING_AVERAGES, pir=_MOVING_AVERAGES)
def moving_average_abs_max(
    x: Value,
    in_scale: Buffer,
    in_accum: Buffer | None,
    in_state: Buffer | None,
    *,
    moving_rate: float = 0.9,
    bit_length: int = 8,
    round_type: RoundType = 1,
    dequantizes: bool,
    version: str,
    context: Context,
) -> tuple[Tensor, Tensor | None]:
    state = {"moving_rate": moving_rate, "accum": in_accum, "state": in_state}
    source = _observed(x, in_scale, context, "moving_average", **state)
    grid = (in_scale, largest_level(bit_length), round_type)
    if not dequantizes:
        out = ops.quantize(source, *grid)
    elif is_since(version, 2, 0):
        out = ops.fake_quantize(source, *grid)
    else:
        out = ops.fake_quantize(source, *grid, paddle_1=True)
    return _results(out, in_scale, context)


@converts(Op("fake_quantize_range_abs_max", outputs=_WITH_SCALE, ignores="window_size"))
def range_abs_max(
    x: Value, in_scale: Buffer, *, bit_length: int = 8, round_type: RoundType = 1, context: Context
) -> tuple[Tensor, Tensor | None]:
    """The file lacks the window of past magnitudes, so the largest is never forgotten."""
    source = _observed(x, in_scale, context, "max")
    out = ops.quantize(source, in_scale, largest_level(bit_length), round_type)
    return _results(out, in_scale, context)


@converts(Op("moving_average_abs_max_scale", outputs=_WITH_SCALE))
def moving_average_abs_max_scale(
    x: Value,
    in_accum: Buffer | None,
    in_state: Buffer | None,
    *,
    moving_rate: float = 0.9,
    context: Context,
) -> Tensor:
    """It only records a scale, for the runtimes that compute in integers."""
    if (scale := _scale_output(context)) is None:
        return x
    state = {"moving_rate": moving_rate, "accum": in_accum, "state": in_state}
    return _observed(x, scale, context, "moving_average", **state)


def _linear_axis(quant_axis: int, scale: Value) -> int | None:
    return None if quant_axis < 0 or scale.dims in ((), (1,)) else quant_axis


# Paddle's kernels for the next two read neither the zero point nor qmin. The inputs that go
# unused are named all the same, so that they become buffers.


@converts(
    Op("quantize_linear", outputs="Y", ignores="qmin"), pir=Op("quantize_linear", ignores="qmin")
)
def quantize_linear(
    x: Value,
    scale: Buffer,
    zero_point: Buffer | None,
    in_accum: Buffer | None,
    in_state: Buffer | None,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None,
    round_type: RoundType = 0,
    moving_rate: float = 0.9,
    only_observer: bool = False,
    context: Context,
) -> Tensor:
    axis = _linear_axis(quant_axis, scale)
    if axis is None:
        state = {"moving_rate": moving_rate, "accum": in_accum, "state": in_state}
        source = _observed(x, scale, context, "moving_average", **state)
    else:
        source = _observed(x, scale, context, "latest", axis=axis)
    if only_observer:
        return source
    return ops.quantize(source, scale, qmax or largest_level(bit_length), round_type, axis)


_ONLY_FOR_ROUNDING = ("qmin", "round_type", "moving_rate")


@converts(
    Op("dequantize_linear", outputs="Y", ignores=_ONLY_FOR_ROUNDING),
    pir=Op("dequantize_linear", ignores=_ONLY_FOR_ROUNDING),
)
def dequantize_linear(
    x: Buffer,
    scale: Buffer,
    zero_point: Buffer | None,
    in_accum: Buffer | None,
    in_state: Buffer | None,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None,
    only_observer: bool = False,
) -> Tensor:
    if only_observer:
        return x
    largest = float(qmax or largest_level(bit_length))
    return ops.dequantize(x, scale, largest, _linear_axis(quant_axis, scale))


_MAX_ABS = ("fake_dequantize_max_abs", "dequantize_abs_max")


@converts(*_MAX_ABS, pir=_MAX_ABS[0])
def dequantize_max_abs(x: Buffer, scale: Buffer, *, max_range: float) -> Tensor:
    if not 0 < max_range < math.inf:
        raise UnsupportedError(f"its max_range is {max_range}, and no positive number")
    return ops.dequantize(x, scale, max_range)


@converts("fake_channel_wise_dequantize_max_abs", pir="fake_channel_wise_dequantize_max_abs")
def channel_wise_dequantize_max_abs(
    x: Buffer,
    scales: list[Buffer],
    *,
    quant_bits: list[int] | None,
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
    version: str,
) -> Tensor:
    """With two scales, x is a product: the first is its weight's, and the second its input's."""
    levels = [largest_level(bits) for bits in quant_bits or [8]]
    if len(scales) > min(2, len(levels)):
        raise UnsupportedError(f"it has {len(scales)} scales for {len(levels)} bit lengths")
    if len(scales) == 1:
        return ops.dequantize(x, scales[0], float(levels[0]), quant_axis)
    axis = -1 if x_num_col_dims == x.rank - 1 else x_num_col_dims
    max_range, paddle_1 = float(levels[0] * levels[1]), not is_since(version, 2, 0)
    return ops.dequantize(x, scales[0], max_range, axis, scales[1], paddle_1)
