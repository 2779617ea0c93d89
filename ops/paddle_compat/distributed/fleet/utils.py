import functools
from collections.abc import Callable
from typing import Any

from torch.utils.checkpoint import checkpoint

__all__ = ["recompute"]


def recompute(
    function: Callable[..., Any],
    *args: Any,
    preserve_rng_state: bool = True,
    use_reentrant: bool = True,
    **kwargs: Any,
) -> Any:
    """Calls ``function``, and again in the backward pass in place of keeping what it computed."""
    return checkpoint(
        functools.partial(function, **kwargs),
        *args,
        use_reentrant=use_reentrant,
        preserve_rng_state=preserve_rng_state,
    )
