"""Puts modules, optimizers, schedulers and random generators back as they were."""

import contextlib
import gc
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from paddle_compat.optimizer import lr

Container = dict[Any, Any] | list[Any] | set[Any]


class Snapshot:
    """A copy of every attribute, container and tensor that its roots hold.

    `restore` writes into the same objects, so that other references to them stay valid.
    """

    def __init__(self, *roots: object) -> None:
        self._containers: list[tuple[Container, list[object]]] = []
        self._tensors: list[tuple[Tensor, Tensor, Tensor]] = []  # each, its memory and its values
        self._leaves: list[tuple[Tensor, bool, Tensor | None]] = []
        seen: set[int] = set()
        waiting = list(roots)
        while waiting:
            item = waiting.pop()
            if id(item) not in seen:
                seen.add(id(item))
                waiting += self._keep(item)

    def _keep(self, item: object) -> list[object]:
        """Saves the item's own state, and returns the objects that it holds."""
        if isinstance(item, (Module, Optimizer, LRScheduler, lr.LRScheduler)):
            return [vars(item)]
        if isinstance(item, (dict, list, set)):
            self._containers.append((item, _contents(item)))
        if isinstance(item, (dict, list, tuple)):
            return list(item.values() if isinstance(item, dict) else item)
        if isinstance(item, Tensor) and item.is_leaf and not item.is_inference():
            if is_writable(item):
                self._tensors.append((item, item.data, item.detach().clone()))
            self._leaves.append((item, item.requires_grad, item.grad))
            return [item.grad]
        return []

    def restore(self) -> None:
        for container, contents in self._containers:
            if list(map(id, _contents(container))) == list(map(id, contents)):
                continue  # unchanged, and it may refuse writes, as torch.fx's lists do
            container.clear()
            if isinstance(container, dict):
                container.update(dict(zip(contents[::2], contents[1::2], strict=True)))
            elif isinstance(container, list):
                container.extend(contents)
            else:
                container.update(contents)
        for tensor, memory, values in self._tensors:
            tensor.data = memory.copy_(values)
        for tensor, requires_grad, gradient in self._leaves:
            tensor.requires_grad_(requires_grad)
            tensor.grad = gradient


def _contents(container: Container) -> list[object]:
    """A dict's keys and values alternate."""
    if isinstance(container, dict):
        return [each for pair in container.items() for each in pair]
    return list(container)


def is_writable(tensor: Tensor) -> bool:
    """Whether `copy_` can write to it. It cannot if elements share memory, as after `expand`."""
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_inference():
        return False
    return all(step or size <= 1 for size, step in zip(tensor.shape, tensor.stride(), strict=True))


def schedulers_of(optimizer: Optimizer | None) -> list[LRScheduler]:
    """An optimizer does not know its schedulers, so they are looked for among all objects."""
    found = (each for each in gc.get_objects() if LRScheduler in type(each).__mro__)
    return [each for each in found if getattr(each, "optimizer", None) is optimizer]


def generator_state(device: torch.device) -> bytes:
    states = [torch.get_rng_state()]
    if device.type == "cuda":
        states.append(torch.cuda.get_rng_state(device))
    return torch.cat(states).numpy().tobytes()


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds Python's, NumPy's and torch's generators, and then puts them back."""
    in_python, in_numpy = random.getstate(), np.random.get_state()
    devices = [device.index] if device.type == "cuda" else []
    try:
        with torch.random.fork_rng(devices, device_type="cuda"):
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            for index in devices:
                torch.cuda.default_generators[index].manual_seed(seed)
            yield
    finally:
        random.setstate(in_python)
        np.random.set_state(in_numpy)
