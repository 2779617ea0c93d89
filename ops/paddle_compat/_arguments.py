"""Arguments that may be a number or a tensor."""

import numbers
from typing import Any

import torch
from torch import Tensor

Bound = Tensor | int | float | None
Weight = Tensor | int | float


def plain(value: Any) -> Any:
    """Turn NumPy's scalars, which torch.ops and TorchScript refuse, into Python's."""
    if value is None or isinstance(value, (int, float, Tensor)):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return value


def split(bound: Bound) -> tuple[float | None, Tensor | None]:
    """A tensor must take the tensor argument: as a Scalar it would be frozen into a trace."""
    if not torch.jit.is_scripting():
        return (None, bound) if isinstance(bound, Tensor) else (plain(bound), None)
    # TorchScript can neither reload nor fold a value that is an int or a float. An int64 tensor
    # is the same bound as an int.
    if bound is None:
        return None, None
    if isinstance(bound, float):
        return bound, None
    return None, torch.tensor(bound) if isinstance(bound, int) else bound
