"""A pass that calls our operators by the short way. See Note [Direct calls], in binding.cpp."""

import functools
from collections.abc import Callable
from typing import Any

from paddle_compat import _direct
from paddle_compat._models.rewrites.editor import Editor, ops
from paddle_compat._registry import ALL_OPERATORS

# torch.ops must choose among an operator's overloads.
_OVERLOADED = {each.name for each in ALL_OPERATORS if each.overload}


def call_directly(editor: Editor) -> None:
    """A GPU often waits for the host, where torch.ops takes longer than a launch."""
    for node in editor.graph.nodes:
        name = getattr(node.target, "__name__", "")
        is_ours = hasattr(_direct, name) and node.target is getattr(ops, name, None)
        if is_ours and name not in _OVERLOADED:
            node.target = _named(name)


@functools.cache
def _named(name: str) -> Callable[..., Any]:
    """fx needs a function's name and module, which those of the binding lack."""
    function: Any = functools.partial(getattr(_direct, name))
    function.__name__, function.__module__ = name, __name__
    return function
