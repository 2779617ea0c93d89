"""The collectives. They work in place, outside autograd, and a lone process needs no group."""

from typing import Any

import torch.distributed as dist
from torch import Tensor

from paddle_compat.distributed.parallel import get_world_size


class ReduceOp:
    SUM, MAX, MIN, PROD, AVG = range(5)


def _is_alone(group: Any) -> bool:
    return get_world_size(group) == 1


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Any = None, sync_op: bool = True
) -> Any:
    if _is_alone(group):
        return None
    kinds = dist.ReduceOp
    torchs = [kinds.SUM, kinds.MAX, kinds.MIN, kinds.PRODUCT, kinds.AVG][op]
    return dist.all_reduce(tensor.detach(), torchs, group, async_op=not sync_op)


def broadcast(tensor: Tensor, src: int, group: Any = None, sync_op: bool = True) -> Any:
    if _is_alone(group):
        return None
    return dist.broadcast(tensor.detach(), src, group, async_op=not sync_op)


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Any = None, sync_op: bool = True
) -> Any:
    """Fills the list, which may be empty, with each process's tensor."""
    mine = tensor.detach().contiguous()
    if not tensor_list:
        tensor_list.extend(mine.new_empty(mine.shape) for _ in range(get_world_size(group)))
    if _is_alone(group):
        tensor_list[0].copy_(mine)
        return None
    return dist.all_gather(tensor_list, mine, group, async_op=not sync_op)


def barrier(group: Any = None) -> None:
    if not _is_alone(group):
        dist.barrier(group)
