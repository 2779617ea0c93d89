"""An atan2 that ONNX can state."""

import math

import torch
from torch import Tensor

from paddle_compat._torch import private


def is_negative(value: Tensor) -> Tensor:
    return (value < 0) | (value.reciprocal() < 0)  # -0 too


def _atan2_by_quadrant(x: Tensor, y: Tensor) -> Tensor:
    """ONNX has only Atan, and its exporter's atan2 is wrong on the axes."""
    rise, run = x.abs(), y.abs()
    steep = rise > run
    ratio = torch.where(steep, run, rise) / torch.where(steep, rise, run)
    angle = torch.where(rise == run, (rise > 0).to(x.dtype), ratio).atan()  # 0/0 and inf/inf
    # The exporter rounds a float to float32, which an integer over a power of two survives.
    numerator, denominator = math.pi.as_integer_ratio()
    pi = torch.full((), numerator, device=x.device).to(x.dtype) / float(denominator)
    angle = torch.where(steep, pi / 2 - angle, angle)
    angle = torch.where(is_negative(y), pi - angle, angle)
    return torch.where(is_negative(x), -angle, angle)


def atan2(x: Tensor, y: Tensor) -> Tensor:
    with private.untraced():
        dtype = torch.ops.paddle_compat.atan2(
            *(torch.empty((), dtype=t.dtype, device="meta") for t in (x, y))
        ).dtype
    compute = torch.promote_types(dtype, torch.float32)
    return _atan2_by_quadrant(x.to(compute), y.to(compute)).to(dtype)
