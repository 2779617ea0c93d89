"""The ranges and the precision of the optimizers' numbers."""

import math

import torch
from torch import Tensor

from paddle_compat._param_attr import L2Decay, non_negative

_FLAGS = (
    "always_adapt",
    "amsgrad",
    "centered",
    "lazy_mode",
    "multi_precision",
    "use_multi_tensor",
    "use_nesterov",
)


def as_attribute(value: float) -> float:
    """Round to float32, as Paddle does with most operator attributes. It shows in float64."""
    # By arithmetic, which torch.compile can follow where struct and ctypes would break its graph.
    last_bit = max(math.frexp(value)[1] - 24, -149)
    return math.ldexp(round(math.ldexp(value, -last_bit)), last_bit)


def decay_coefficient(owner: str, weight_decay: float | L2Decay | None) -> float:
    if isinstance(weight_decay, L2Decay):
        return weight_decay.coeff
    return 0.0 if weight_decay is None else non_negative(owner, "weight_decay", weight_decay)


def check_real(owner: str, tensor: Tensor) -> None:
    if not tensor.is_floating_point():
        raise TypeError(
            f"paddle_compat.{owner}: parameters must be real floating-point, "
            f"but one is {tensor.dtype}"
        )


def working_dtype(tensor: Tensor) -> torch.dtype:
    """Half types compute in float32, as the square of a float16 overflows from 256 on."""
    return torch.float64 if tensor.dtype == torch.float64 else torch.float32


def checked_option(owner: str, name: str, value: object) -> float | bool:
    """As Python's number or flag, which `torch.load` accepts in a state dict."""
    if name in _FLAGS:
        if value not in (True, False):
            raise TypeError(
                f"paddle_compat.{owner}: {name} must be True or False, but it is {value!r}"
            )
        return bool(value)
    number = non_negative(owner, name, value)
    if name == "rho" and number > 1:
        raise ValueError(f"paddle_compat.{owner}: rho must be at most 1, but it is {number}")
    if name in ("beta1", "beta2") and number >= 1:
        raise ValueError(f"paddle_compat.{owner}: {name} must be below 1, but it is {number}")
    return number
