"""Arguments that may be a number or a tensor, and the version."""

import numbers
from typing import Any

import torch
from torch import Tensor

VERSIONS = ("2.3", "2.6", "3.3")

Bound = Tensor | int | float | None
Weight = Tensor | int | float


def checked_version(owner: str, version: str) -> str:
    """For what takes a version now and calls an operator later."""
    if version not in VERSIONS:
        raise RuntimeError(
            f'paddle_compat.{owner}: version must be "2.3", "2.6" or "3.3", but it is "{version}"'
        )
    return version


def plain(value: Any) -> Any:
    """Turn NumPy's scalars, which torch.ops and TorchScript refuse, into Python's."""
    if value is None or isinstance(value, (int, float, Tensor)):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return value


def call_overload(for_tensor: Any, for_number: Any, x: Tensor, y: Tensor, weight: Weight) -> Tensor:
    """torch.ops would find the one for a number by trial, at the price of a C++ exception."""
    if isinstance(weight, float):  # first, as it is the usual case
        return for_number(x, y, weight)
    weight = plain(weight)
    return (for_number if isinstance(weight, (int, float)) else for_tensor)(x, y, weight)


def split(bound: Bound) -> tuple[float | None, Tensor | None]:
    """A tensor must take the tensor argument: as a Scalar it would be frozen into a trace."""
    if not torch.jit.is_scripting():
        if bound is None or isinstance(bound, float):  # first, as the test for a Tensor is slow
            return bound, None
        return (None, bound) if isinstance(bound, Tensor) else (plain(bound), None)
    # TorchScript can neither reload nor fold a value that is an int or a float. An int64 tensor
    # is the same bound as an int.
    if bound is None:
        return None, None
    if isinstance(bound, float):
        return bound, None
    return None, torch.tensor(bound) if isinstance(bound, int) else bound
