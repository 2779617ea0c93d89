"""What a program sets once: the release to follow, and the device and dtype of new tensors.

Until one is set, the release is 2.6, and new tensors have torch's own default device and dtype.
None of them changes torch's defaults.
"""

import os
import re
import sys

import torch

from paddle_compat._arguments import checked_version
from paddle_compat._torch import private

# TorchScript reads a module's attribute as a constant, but refuses a global variable.
_module = sys.modules[__name__]

chosen_version = "2.6"
is_paddle_program = False  # whether `use_paddle_defaults` has been called
_chosen_numbers: tuple[int, ...] = (2, 6)
_version_set_by: str | None = None
_device: torch.device | None = None
_dtype: torch.dtype | None = None


def release(version: str | None = None) -> str:
    """The release that a call follows: its own `version`, or else the program's."""
    return _module.chosen_version if version is None else version


def layer_release(owner: str, version: str | None) -> str:
    """The same, checked now, for a layer to keep."""
    return checked_version(owner, release(version))


@private.run_while_tracing
def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


def is_since(version: str, major: int, minor: int) -> bool:
    """Whether a release, such as "2.6.2", is major.minor or later."""
    return _numbers(version) >= (major, minor)


def since(major: int, minor: int) -> bool:
    """Whether the program follows that release or a later one."""
    return _chosen_numbers >= (major, minor)


def get_version() -> str:
    """The Paddle release that the program follows."""
    return chosen_version


def set_version(version: str) -> None:
    """Follow this Paddle release wherever a call gives no ``version``.

    A layer keeps the release under which it was built, and scripted or exported code the one under
    which it was captured. A loaded model follows its file.
    """
    _choose("set_version", version)


def _choose(owner: str, version: str) -> None:
    global chosen_version, _chosen_numbers, _version_set_by
    if checked_version(owner, version) != chosen_version:
        with private.integration("TorchScript"):
            private.forget_scripted_functions(__package__)
    chosen_version, _chosen_numbers, _version_set_by = version, _numbers(version), owner


def use_paddle_defaults(version: str = "2.6") -> None:
    """Start as that Paddle release does: with its rules, and on the GPU if there is one.

    Ported source calls this when it is imported. ``set_version`` and ``set_device`` override it,
    whether they come before or after.
    """
    global _device, is_paddle_program
    owner = "use_paddle_defaults"
    checked_version(owner, version)
    if _version_set_by is None:
        _choose(owner, version)
    elif _version_set_by == owner and _numbers(version) != _chosen_numbers:
        raise RuntimeError(
            f"paddle_compat.{owner}: this code is for Paddle {version}, but code for "
            f"{chosen_version} was imported first; choose one with set_version before both"
        )
    is_paddle_program = True
    if _device is None and torch.cuda.is_available():
        _device = own_gpu()


def own_gpu() -> torch.device:
    """The one that `torchrun` gave this process. Otherwise it follows `torch.cuda.set_device`."""
    rank = os.environ.get("LOCAL_RANK")
    is_given = rank is not None and int(rank) < torch.cuda.device_count()
    return torch.device(f"cuda:{rank}" if is_given else "cuda")


def current_device() -> torch.device | None:
    """The `device` argument for a new tensor or parameter. None is torch's default."""
    return _device


def choose_device(device: torch.device) -> None:
    global _device
    _device = device


def current_dtype() -> torch.dtype:
    """The dtype of a new float tensor or parameter."""
    return torch.get_default_dtype() if _dtype is None else _dtype


def choose_dtype(dtype: torch.dtype) -> None:
    global _dtype
    _dtype = dtype
