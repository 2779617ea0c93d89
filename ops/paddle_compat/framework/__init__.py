"""What a program sets or asks of the framework as a whole: dtypes, seeds and the mode."""

import torch

from paddle_compat import _defaults
from paddle_compat._arguments import Dtype, torch_dtype
from paddle_compat._param_attr import ParamAttr
from paddle_compat.framework import io as io

__all__ = [
    "ParamAttr", "disable_static", "finfo", "get_default_dtype", "iinfo", "in_dynamic_mode", "seed",
    "set_default_dtype",
]  # fmt: skip


def seed(seed: int) -> torch.Generator:
    """Seeds torch's generators, from which all of our random numbers come."""
    return torch.manual_seed(seed)


def set_default_dtype(d: Dtype) -> None:
    """The dtype of new float tensors and parameters. torch's default stays as it is."""
    dtype = torch_dtype(d)
    if not dtype.is_floating_point:
        raise TypeError(f"paddle_compat.set_default_dtype: a float dtype is needed, not {d!r}")
    _defaults.choose_dtype(dtype)


def get_default_dtype() -> str:
    return str(_defaults.current_dtype()).removeprefix("torch.")


def finfo(dtype: Dtype) -> torch.finfo:
    return torch.finfo(torch_dtype(dtype))


def iinfo(dtype: Dtype) -> torch.iinfo:
    return torch.iinfo(torch_dtype(dtype))


def in_dynamic_mode() -> bool:
    """There is no other mode here."""
    return True


def disable_static() -> None:
    """The mode is dynamic already."""
