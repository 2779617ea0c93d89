"""A model's graph as data that pickle can save, and that names none of our private modules."""

import operator
from types import SimpleNamespace
from typing import Any

import torch
from torch import fx

from paddle_compat._models import formulas, jagged

# A node: its name, opcode, target, arguments, keyword arguments and type. Among the arguments,
# another node's result is a SimpleNamespace with that node's `name`.
Row = tuple[str, str, Any, Any, Any, Any]

# A function from one of these is saved as its path, such as "ops.paddle_compat.conv2d".
_NAMESPACES = SimpleNamespace(ops=torch.ops, jagged=jagged, formulas=formulas)


def _saved_target(node: fx.Node) -> Any:
    function: Any = node.target
    if node.op == "call_function" and function.__module__.startswith("torch._ops"):
        return f"ops.{function}"
    if node.op == "call_function":
        for name in ("jagged", "formulas"):
            if getattr(getattr(_NAMESPACES, name), function.__name__, None) is function:
                return f"{name}.{function.__name__}"
    return node.target


def _reference(node: fx.Node) -> Any:
    return SimpleNamespace(name=node.name)


def to_rows(graph: fx.Graph) -> list[Row]:
    rows = []
    for node in graph.nodes:
        args, kwargs = fx.map_arg((node.args, node.kwargs), _reference)
        rows.append((node.name, node.op, _saved_target(node), args, kwargs, node.type))
    return rows


def from_rows(rows: list[Row]) -> fx.Graph:
    graph = fx.Graph()
    nodes: dict[str, fx.Node] = {}
    for name, opcode, target, *arguments, annotation in rows:
        if opcode == "call_function" and isinstance(target, str):
            target = operator.attrgetter(target)(_NAMESPACES)
        args, kwargs = fx.node.map_aggregate(
            arguments, lambda each: nodes[each.name] if isinstance(each, SimpleNamespace) else each
        )
        nodes[name] = graph.create_node(opcode, target, args, kwargs, name, annotation)
    return graph
