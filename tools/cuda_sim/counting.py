"""Counts what a piece of code would cost on a GPU. It needs the simulator.

Note [Counting launches], in aten_costs.h, has the rules. No dispatch mode is involved, since the
library's fast routes switch off under one.
"""

import ctypes
import re
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor

CONVOLUTION = "aten::convolution"
# torch does not tag these as pointwise, though a fusion could absorb them.
_UNTAGGED = ("aten::copy_", "aten::native_batch_norm", "aten::_prelu_kernel", "aten::hardswish")


@dataclass
class Counts:
    launches: list[str] = field(default_factory=list)  # in order; ATen's start with "aten::"
    waits: list[str] = field(default_factory=list)  # the last launch before each
    saved_bytes: int = 0  # the most that was kept for backward at one time

    def after_convolutions(self) -> list[list[str]]:
        """For each convolution, the elementwise launches that come directly after it."""
        runs: list[list[str]] = []
        is_in_run = False
        for name in self.launches:
            if name == CONVOLUTION:
                runs.append([])
                is_in_run = True
            elif is_in_run and _is_elementwise(name):
                runs[-1].append(name)
            else:
                is_in_run = False
        return runs


@contextmanager
def counted(weights: Iterable[Tensor] = (), *, runs_kernels: bool = True) -> Iterator[Counts]:
    """The counts are there once the block ends. They include other threads, such as autograd's.

    Args:
        weights: Their storages do not count as saved for backward.
        runs_kernels: If false, the library's kernels leave their results unwritten. That is fast
            enough for a model at its real size.
    """
    runtime = ctypes.CDLL(None)
    if not hasattr(runtime, "cuda_sim_start_recording"):
        raise RuntimeError("counting needs the CUDA simulator: start Python by tools/cuda_sim/run")
    runtime.cuda_sim_stop_recording.restype = ctypes.c_char_p
    counts, saved = Counts(), _SavedStorages(weights)
    runtime.cuda_sim_start_recording(not runs_kernels)
    try:
        with torch.autograd.graph.saved_tensors_hooks(saved.pack, lambda tensor: tensor):
            yield counts
    finally:
        lines = runtime.cuda_sim_stop_recording().decode().splitlines()
    counts.saved_bytes = saved.peak_bytes
    for line in lines:
        event, name = line[0], line[1:]
        if event == "w":
            counts.waits.append(counts.launches[-1] if counts.launches else name)
        else:
            counts.launches.append(_short(name) if event == "k" else name)


class _SavedStorages:
    """Follows the distinct storages that autograd holds on a device."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.peak_bytes = 0
        self._weights = {weight.untyped_storage() for weight in weights}
        self._held: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()

    def pack(self, tensor: Tensor) -> Tensor:
        alias = tensor.detach()  # it lives for as long as autograd keeps it
        if alias.is_cuda:
            self._held[id(alias)] = alias
            storages = {each.untyped_storage() for each in self._held.values()} - self._weights
            self.peak_bytes = max(self.peak_bytes, sum(each.nbytes() for each in storages))
        return alias


def _short(kernel: str) -> str:
    """Without the namespaces, the result's type and the parameters."""
    return re.sub(r"^void |\(anonymous namespace\)::|\w+::", "", kernel).rpartition("(")[0]


def _is_elementwise(launch: str) -> bool:
    """Any kernel of the library's counts as elementwise."""
    if not launch.startswith("aten::") or launch.startswith(_UNTAGGED):
        return True
    operator = getattr(torch.ops.aten, launch.removeprefix("aten::").split()[0])
    return any(torch.Tag.pointwise in getattr(operator, each).tags for each in operator.overloads())
