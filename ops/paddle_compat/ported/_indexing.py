"""The subscripts that torch refuses, or reads in another way than Paddle."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat import _defaults


def select(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, where a slice may step backward, and a list is always one axis's indices."""
    parts = list(index) if isinstance(index, tuple) else [index]
    axis = 0
    for place, part in enumerate(parts):
        if part is Ellipsis:
            axis = x.dim() - sum(_axes_taken(later) for later in parts[place + 1 :])
        elif isinstance(part, slice) and part.step is not None and part.step < 0:
            x, parts[place] = x.flip(axis), _mirrored(part, x.shape[axis])
        elif isinstance(part, list) and part and all(isinstance(each, Tensor) for each in part):
            parts[place] = torch.stack(part)
        axis += _axes_taken(part)
    return x[tuple(parts)]


def _mirrored(backward: slice, size: int) -> slice:
    """The same elements of an axis that has been flipped."""
    start, stop = backward.start, backward.stop
    if stop is not None and not _defaults.since(3, 0):
        # In Paddle 2, an end of -1 is open, and no other end includes the first element.
        stop = None if stop == -1 else max(stop, -size)
    first, end = (None if each is None else -1 - each for each in (start, stop))
    return slice(first, end, -backward.step)


def _axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis or isinstance(part, bool):
        return 0
    is_mask = isinstance(part, (Tensor, np.ndarray)) and part.dtype in (torch.bool, np.bool_)
    return part.ndim if is_mask else 1
