"""Replays an optimized model's work on a GPU from CUDA graphs.

Note [CUDA graphs]
The fused graph is cut before its first node that needs the host (splitting.py). The head is
captured once for each kind of call (capturing.py), and the tail runs eagerly on copies of the
head's results. This file decides which calls replay, and keeps each model's graphs. They are no
part of the module, so a pickle or a copy of it starts without any.
"""

import copy
import functools
import threading
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from paddle_compat._models.cuda_graphs import splitting
from paddle_compat._models.cuda_graphs.capturing import CaptureError, Replay
from paddle_compat._models.generated import Optimized
from paddle_compat._torch import private
from paddle_compat.nn import Dropout

MAX_GRAPHS = 16  # for each model
# A capture costs as much as many calls. So in a full cache, a graph gives way to another only after
# this many calls without it. Until then, new kinds of call run eagerly.
IDLE_CALLS = 1000


@dataclass
class _Entry:
    """For one kind of call. Both parts are None if nothing can be captured."""

    head: Replay | None = None
    tail: Callable[..., Any] | None = None
    last_call: int = 0


class _Cache:
    """The graphs for one state of a model. It must not refer to the model, which is its key."""

    def __init__(self, model: Optimized) -> None:
        self.state = _state(model)
        # The graphs hold only addresses. This keeps those from being given to other tensors.
        self._weights = [each.detach() for each in model.buffers(recurse=False)]
        self._entries: OrderedDict[object, _Entry] = OrderedDict()  # the least recently used first
        self._calls = 0

    def find(self, key: object) -> _Entry | None:
        self._calls += 1
        entry = self._entries.get(key)
        if entry is not None:
            self._entries.move_to_end(key)
            entry.last_call = self._calls
        return entry

    def add(self, key: object, model: Optimized, inputs: Sequence[Tensor]) -> _Entry | None:
        """None if there is no room."""
        if len(self._entries) >= MAX_GRAPHS:
            if self._calls - next(iter(self._entries.values())).last_call <= IDLE_CALLS:
                return None
            self._entries.popitem(last=False)
        is_on_device = all(each.device == inputs[0].device for each in self._weights)
        entry = self._entries[key] = _captured(model, inputs) if is_on_device else _Entry()
        entry.last_call = self._calls
        return entry


_caches: weakref.WeakKeyDictionary[Optimized, _Cache] = weakref.WeakKeyDictionary()
# It covers every capture and replay, since all graphs on a device share their memory.
_lock = threading.Lock()


def call(model: Optimized, inputs: Sequence[Tensor], eager: Callable[..., Any]) -> Any:
    """The model's results, by a replay where that is possible and otherwise by `eager`."""
    if _can_replay(model, inputs):
        with _lock:
            entry, values = _replayed(model, inputs)
        if entry and entry.tail:
            return entry.tail(model, *inputs, *values)
    return eager(*inputs)


def forget(model: Optimized) -> None:
    """Frees its graphs, and with them its old weights."""
    with _lock:
        _caches.pop(model, None)


def _replayed(model: Optimized, inputs: Sequence[Tensor]) -> tuple[_Entry | None, Any]:
    """The call's entry, and the results of its head."""
    if model not in _caches:
        _caches[model] = _Cache(model)
    cache, key = _caches[model], _kind_of_call(inputs)
    entry = cache.find(key)
    # The device starts first, and the host checks the weights meanwhile. A stale graph does no
    # harm, since the cache has kept what it reads.
    values = entry.head(inputs) if entry and entry.head else None
    if cache.state != _state(model):
        # This call runs eagerly, or a model that changes before every call would always capture.
        _caches[model] = _Cache(model)
        return None, None
    if entry is None:
        entry = cache.add(key, model, inputs)
        values = entry.head(inputs) if entry and entry.head else None
    return entry, values


def _captured(model: Optimized, inputs: Sequence[Tensor]) -> _Entry:
    from paddle_compat._models import rewrites

    graph = copy.deepcopy(model.graph)
    rewrites.rewrite(model, graph, rewrites.EAGER_FUSIONS)
    # What is made here must also be writable in later calls outside inference mode.
    with torch.inference_mode(False), torch.no_grad():
        parts = splitting.split(model, graph, inputs)
        if parts is None:
            return _Entry()
        try:
            return _Entry(Replay(functools.partial(parts.head, model), inputs), parts.tail)
        except CaptureError as error:
            message = f"paddle_compat.optimize: this call runs without a CUDA graph: {error}"
            warnings.warn(message, stacklevel=2)
            return _Entry()


def _state(model: Optimized) -> list[object]:
    """Whatever a captured graph has fixed about the model. It reads the weights' present values."""
    state: list[object] = [type(model).forward]  # `recompile` makes a new one
    for weight in model._buffers.values():
        if weight is not None:
            state += (weight.data_ptr(), weight.shape, weight.stride(), weight.dtype)
    for layer in model._modules.values():
        state.append((layer.p, layer.mode, layer.training) if type(layer) is Dropout else None)
    return state


def _kind_of_call(inputs: Sequence[Tensor]) -> object:
    """Whatever a captured graph has fixed about the call."""
    return (
        *((each.shape, each.stride(), each.dtype, each.device) for each in inputs),
        torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda"),
        torch.are_deterministic_algorithms_enabled(),
        *private.cuda_library_settings(),
    )


def _can_replay(model: Optimized, inputs: Sequence[Tensor]) -> bool:
    """Not if anything must see the operators run: autograd, a tracer, a mode or another capture."""
    if not inputs or not all(type(each) is Tensor and each.is_cuda for each in inputs):
        return False
    if private.has_modes() or private.is_replica(model):
        return False
    for each in inputs:
        is_dense = private.is_readable(each) and each.layout == torch.strided and each.numel() > 0
        has_tangent = forward_ad.unpack_dual(each).tangent is not None
        if not is_dense or has_tangent or each.device != inputs[0].device:
            return False
    tensors = (*inputs, *model._buffers.values()) if torch.is_grad_enabled() else ()
    return not any(each is not None and each.requires_grad for each in tensors)
