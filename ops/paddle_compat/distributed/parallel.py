"""Who this process is among the others, and the wrapper that averages their gradients."""

import contextlib
import inspect
import os
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch.nn import Module
from torch.nn.parallel import DistributedDataParallel

from paddle_compat._arguments import unsupported
from paddle_compat._defaults import current_device
from paddle_compat.nn import Layer

__all__ = [
    "DataParallel", "ParallelEnv", "get_rank", "get_world_size", "init_parallel_env",
    "is_initialized",
]  # fmt: skip


def is_initialized() -> bool:
    return dist.is_available() and dist.is_initialized()


def get_world_size(group: Any = None) -> int:
    """As in Paddle, the launcher's variables answer until the group is made."""
    return dist.get_world_size(group) if is_initialized() else int(os.environ.get("WORLD_SIZE", 1))


def get_rank(group: Any = None) -> int:
    return dist.get_rank(group) if is_initialized() else int(os.environ.get("RANK", 0))


class ParallelEnv:
    """Despite its name, ``local_rank`` counts over all machines, as in Paddle."""

    def __init__(self) -> None:
        self.rank = self.local_rank = get_rank()
        self.world_size = self.nranks = get_world_size()
        self.device_id = self.dev_id = int(os.environ.get("LOCAL_RANK", 0))


def init_parallel_env() -> None:
    """Joins the processes that ``torchrun`` started, by NCCL on GPUs and otherwise by Gloo."""
    if int(os.environ.get("PADDLE_TRAINERS_NUM", 1)) > 1 and "WORLD_SIZE" not in os.environ:
        raise RuntimeError(
            "paddle_compat.distributed.init_parallel_env: Paddle's launcher started this "
            "process; use torchrun"
        )
    if is_initialized() or get_world_size() == 1:
        return
    device = current_device() or torch.get_default_device()
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)  # NCCL works on torch's current one
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")


class DataParallel(Layer):
    """torch's DistributedDataParallel, whose state dict has the keys of ``layers``.

    As in Paddle, every process starts from the first one's state, and then keeps its own running
    statistics. ``last_comm_buffer_size`` only tunes Paddle's speed, and is not used.
    """

    def __init__(
        self,
        layers: Module,
        strategy: Any = None,
        comm_buffer_size: int = 25,
        last_comm_buffer_size: int = 1,
        find_unused_parameters: bool = False,
        group: Any = None,
    ) -> None:
        super().__init__()
        if strategy is not None:
            raise unsupported("DataParallel", "strategy", strategy)
        self._layers = layers
        self._parallel: DistributedDataParallel | None = None
        if get_world_size(group) == 1:
            return
        if not is_initialized():
            raise RuntimeError("paddle_compat.DataParallel: call init_parallel_env first")
        for buffer in layers.buffers():
            dist.broadcast(buffer, group=group, group_src=0)
        # Newer releases of torch have renamed the switch that keeps each process's own buffers.
        is_renamed = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
        switch: dict[str, Any] = {
            "forward_sync_buffers" if is_renamed else "broadcast_buffers": False
        }
        # It is kept out of the module tree, where the layers would appear twice.
        vars(self)["_parallel"] = DistributedDataParallel(
            layers,
            process_group=group,
            bucket_cap_mb=comm_buffer_size,
            find_unused_parameters=find_unused_parameters,
            **switch,
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return (self._layers if self._parallel is None else self._parallel)(*inputs, **kwargs)

    def no_sync(self) -> contextlib.AbstractContextManager[None]:
        """Inside, gradients add up without being averaged."""
        return contextlib.nullcontext() if self._parallel is None else self._parallel.no_sync()

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.state_dict(*args, **kwargs)

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        return self._layers.load_state_dict(state_dict, *args, **kwargs)
