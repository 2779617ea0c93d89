"""Paddle's devices and places. The current device is where new tensors and parameters go."""

import re
from typing import Any

import torch
from torch import Tensor

from paddle_compat import _defaults
from paddle_compat.device import cuda

__all__ = [
    "CPUPlace", "CUDAPlace", "cuda", "get_all_custom_device_type", "get_device",
    "is_compiled_with_cuda", "is_compiled_with_rocm", "is_compiled_with_xpu", "set_device",
]  # fmt: skip


class Place:
    """One of torch's devices, in Paddle's words."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def is_cpu_place(self) -> bool:
        return self.device.type == "cpu"

    def is_gpu_place(self) -> bool:
        return self.device.type == "cuda"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.device == other.device

    def __hash__(self) -> int:
        return hash(self.device)

    def __repr__(self) -> str:
        return f"Place({_name(self.device)})"


class CPUPlace(Place):
    def __init__(self) -> None:
        super().__init__(torch.device("cpu"))


class CUDAPlace(Place):
    def __init__(self, id: int) -> None:
        super().__init__(as_device(f"gpu:{id}"))


def _name(device: torch.device) -> str:
    if device.type != "cuda":
        return str(device)
    return f"gpu:{torch.cuda.current_device() if device.index is None else device.index}"


def as_device(place: Any) -> torch.device:
    """From a place, a name such as "gpu:1", or one of torch's devices."""
    if isinstance(place, Place):
        return place.device
    if isinstance(place, torch.device):
        return place
    found = isinstance(place, str) and re.fullmatch(r"cpu|(gpu|cuda)(?::(\d+))?", place.lower())
    if not found:
        raise ValueError(
            f'paddle_compat: a device must be "cpu", "gpu", "gpu:N" or a place, but it is {place!r}'
        )
    if not found[1]:
        return torch.device("cpu")
    index = None if found[2] is None else int(found[2])
    if (index or 0) >= cuda.device_count():
        raise ValueError(
            f"paddle_compat: there is no device {place!r}, as torch sees {cuda.device_count()} GPUs"
        )
    return _defaults.own_gpu() if index is None else torch.device("cuda", index)


def place_of(x: Tensor) -> Place:
    """What Paddle's ``x.place`` gives."""
    if x.is_cuda:
        return CUDAPlace(x.device.index)
    return CPUPlace() if x.is_cpu else Place(x.device)


def set_device(device: str | Place) -> Place:
    """Create tensors and parameters on "cpu", "gpu" or "gpu:N". torch's default stays as it is."""
    chosen = as_device(device)
    _defaults.choose_device(chosen)
    return place_of(torch.empty(0, device=chosen))


def get_device() -> str:
    return _name(_defaults.current_device() or torch.get_default_device())


def is_compiled_with_cuda() -> bool:
    """Whether torch can use a GPU, since that is what programs ask it for."""
    return torch.cuda.is_available()


def is_compiled_with_rocm() -> bool:
    return torch.version.hip is not None


def is_compiled_with_xpu() -> bool:
    return False


def get_all_custom_device_type() -> list[str]:
    return []
