"""Paddle's ``utils.unique_name``: the counters that number layers and their parameters."""

import contextlib
from collections.abc import Iterator

from paddle_compat.nn import _parameters

__all__ = ["generate", "guard"]


def generate(key: str) -> str:
    """Such as "fc_0", and the next time "fc_1"."""
    return _parameters.unique_name(key)


@contextlib.contextmanager
def guard() -> Iterator[None]:
    """Inside, the counters start at 0, as in a new process. Afterwards they go on as before."""
    counts = _parameters._name_counts
    before = counts.copy()
    counts.clear()
    try:
        yield
    finally:
        counts.clear()
        counts.update(before)
