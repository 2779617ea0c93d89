"""Paddle's decorators for static graphs. Those compute what eager code does, so it stays eager.

``torch.compile`` and ``torch.export`` take their place.
"""

from typing import Any

__all__ = ["not_to_static", "to_static"]


def to_static(
    function: Any = None,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: Any = None,
    *,
    full_graph: bool | None = None,
) -> Any:
    """Gives the function or the layer back. The other arguments only describe the graph."""
    return to_static if function is None else function


def not_to_static(func: Any = None) -> Any:
    return not_to_static if func is None else func
