import contextlib
from collections.abc import Iterator

__all__ = ["fp16_guard"]


@contextlib.contextmanager
def fp16_guard() -> Iterator[None]:
    """It marks the operators of a static graph, and so does nothing to eager code, as in Paddle."""
    yield
