"""Captures a function as a CUDA graph, and replays it for new inputs.

Note [One pool for each device]
All graphs on a device, of every model, share one pool of memory, and so reuse each other's
temporary tensors. That is safe because a replay needs nothing in the pool to outlast it: the inputs
are copied in before it, the results are copied out after it, and an event keeps replays on
different streams apart. It also keeps cuBLAS's workspace alive. Some releases of torch have one for
each stream, and free it when any graph from that stream is destroyed. Nothing but a capture runs on
our stream, so its workspace lies in the pool, which lasts as long as any of the graphs.
"""

import contextlib
import functools
import gc
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from paddle_compat._torch import private


class CaptureError(RuntimeError):
    """The function runs, but CUDA or torch has refused to capture it."""


class _Device:
    def __init__(self, device: torch.device) -> None:
        # torch hands out the same few streams to everyone, but those of high priority are seldom
        # asked for. Another thread's work on this stream would end up in the graph.
        self.stream = torch.cuda.Stream(device, priority=-1)
        self.replayed = torch.cuda.Event()
        self.graphs: weakref.WeakSet[torch.cuda.CUDAGraph] = weakref.WeakSet()


_shared_by = functools.cache(_Device)


class Replay:
    """The caller must keep other threads from making or calling any Replay at the same time."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[Tensor]) -> None:
        self._device = _shared_by(inputs[0].device)
        self._graph = torch.cuda.CUDAGraph()
        # Autocast's cached casts would be freed while the graph still reads them.
        uncached = torch.autocast(
            "cuda", enabled=torch.is_autocast_enabled("cuda"), cache_enabled=False
        )
        with torch.cuda.device(inputs[0].device), uncached:
            # cuDNN and cuBLAS set themselves up and try algorithms in a first call, which a capture
            # forbids. Only a backward pass would need that call to be on the capture's stream.
            function(*(each.detach().clone() for each in inputs))
            try:
                with self._capturing():
                    self._inputs = [torch.empty_like(each) for each in inputs]
                    self._results = function(*self._inputs)
            except RuntimeError as error:
                raise CaptureError(error) from error
        self._device.graphs.add(self._graph)

    def __call__(self, inputs: Sequence[Tensor]) -> Any:
        """On the current stream. The results are the caller's own."""
        stream = torch.cuda.current_stream(inputs[0].device)
        self._device.replayed.wait(stream)
        try:
            for own, given in zip(self._inputs, inputs, strict=True):
                own.copy_(given.detach())
            self._graph.replay()
            return private.map_tensors(torch.clone, self._results)
        finally:
            self._device.replayed.record(stream)

    @contextlib.contextmanager
    def _capturing(self) -> Iterator[None]:
        """Unlike `torch.cuda.graph`, it neither waits for the device nor empties torch's cache."""
        neighbour = next(iter(self._device.graphs), None)  # a pool dies with its last graph
        pool = None if neighbour is None else neighbour.pool()
        with _without_collector(), torch.cuda.stream(self._device.stream):
            # In the default mode, another thread's allocation or wait would ruin the capture.
            self._graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                yield
            finally:
                self._graph.capture_end()


@contextlib.contextmanager
def _without_collector() -> Iterator[None]:
    """The garbage collector may destroy a dead model's graphs, which would ruin a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
