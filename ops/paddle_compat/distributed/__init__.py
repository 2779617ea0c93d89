"""Paddle's collectives and DataParallel, on ``torch.distributed``. Start them with ``torchrun``."""

from paddle_compat.distributed import fleet
from paddle_compat.distributed._collectives import (
    ReduceOp,
    all_gather,
    all_reduce,
    barrier,
    broadcast,
)
from paddle_compat.distributed.parallel import (
    ParallelEnv,
    get_rank,
    get_world_size,
    init_parallel_env,
    is_initialized,
)

__all__ = [
    "ParallelEnv", "ReduceOp", "all_gather", "all_reduce", "barrier", "broadcast", "fleet",
    "get_rank", "get_world_size", "init_parallel_env", "is_initialized",
]  # fmt: skip
