"""A pass for the query, key and value that attention takes from one projection."""

import operator
from typing import Any

from torch import fx

from paddle_compat._models.rewrites.editor import Editor, is_call


def _is_method(value: Any, name: str) -> bool:
    return isinstance(value, fx.Node) and value.op == "call_method" and value.target == name


def _first_size(permuted: fx.Node) -> Any:
    """The size of its first axis, if it is a reshape's, or else None."""
    source: Any = permuted.args[0]
    order: Any = permuted.args[1]
    if not _is_method(source, "reshape") or not isinstance(source.args[1], list):
        return None
    shape = source.args[1]
    is_valid = isinstance(order, list) and sorted(order) == list(range(len(shape)))
    return shape[order[0]] if is_valid and shape else None


def unbind_projections(editor: Editor) -> None:
    """`x[0], x[1], x[2]` of a permuted x becomes one copy and one `unbind`.

    Each matrix product would copy its part, and each index's gradient would fill a tensor like x.
    """
    for node in editor.graph.find_nodes(op="call_method", target="permute"):
        parts = list(node.users)
        indices = [part.args[1] for part in parts if is_call(part, operator.getitem)]
        count = _first_size(node)
        if not (count == len(parts) > 1 and all((n,) in indices for n in range(count))):
            continue
        if any(user.op == "output" for part in parts for user in part.users):
            continue  # torch would refuse to change it in place
        with editor.graph.inserting_before(node.next):
            copy = editor.graph.call_method("contiguous", (node,))
            unbound = editor.graph.call_method("unbind", (copy,))
        for part in parts:
            index: Any = part.args[1]
            part.args = (unbound, index[0])
