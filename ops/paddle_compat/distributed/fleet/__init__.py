"""Of Paddle's ``fleet``, activation checkpointing."""

from paddle_compat.distributed.fleet import utils

__all__ = ["utils"]
