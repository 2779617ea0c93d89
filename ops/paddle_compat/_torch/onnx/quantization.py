"""The ONNX form of `fake_quantize`: QuantizeLinear and then DequantizeLinear.

The levels pass through uint8, with 128 for the level 0. onnxruntime fuses such pairs into integer
kernels, and those for signed weights overflow on x86 processors without VNNI.
"""

from typing import Any

import torch
from torch import Tensor

_INT8_MAX, _ZERO_POINT = 127, 128
_SMALLEST_STEP = 1e-30  # ONNX needs a positive step, and Paddle's scale may be 0
# ONNX rounds a half to even. With a step that is smaller by a few last bits, a half lies just
# beyond its tie, and so goes away from zero.
_PAST_THE_TIE = 1 + 2**-22


def fake_quantize(
    x: Tensor, scale: Tensor, qmax: int, round_type: int, axis: int | None, paddle_1: bool
) -> Tensor | None:
    """None for a grid that 8 bits cannot hold, which stays Paddle's arithmetic.

    Paddle's scale is the largest magnitude, and ONNX's is the step between two levels.
    """
    if qmax > _INT8_MAX:
        return None
    is_per_channel = axis is not None and scale.numel() != 1
    scale = scale.float().reshape([-1] if is_per_channel else [])
    # The factor goes into the divisor, as ONNX's optimiser removes a product with nearly 1.
    step, clipped = scale / (qmax * _PAST_THE_TIE if round_type == 1 else qmax), x.float()
    # QuantizeLinear clips only to the levels -128 and 127, and round_type 1 has no level below -qmax.
    if round_type == 1 or qmax < _INT8_MAX:
        lowest = -scale if round_type == 1 else -scale - step
        shape = [-1] + [1] * (x.dim() - 1 - axis % x.dim()) if axis is not None else []
        clipped = clipped.clamp(lowest.reshape(shape), scale.reshape(shape))
    grid = [step.clamp(min=_SMALLEST_STEP), torch.full_like(step, _ZERO_POINT, dtype=torch.uint8)]
    options: dict[str, Any] = {"axis": axis} if is_per_channel else {}
    node = torch.onnx.ops.symbolic
    levels = node("QuantizeLinear", [clipped, *grid], options, dtype=torch.uint8, shape=x.shape)
    out = node("DequantizeLinear", [levels, *grid], options, dtype=torch.float32, shape=x.shape)
    return out.to(x.dtype)
