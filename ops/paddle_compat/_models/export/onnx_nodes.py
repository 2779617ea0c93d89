"""Writes and names ONNX nodes by hand."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir

_COUNTERS = (ir.DataType.INT64, ir.DataType.BOOL)  # of the first two inputs of a Loop's body


def add(
    graph: ir.Graph, operator: str, *inputs: ir.Value | int | None, **attributes: Any
) -> ir.Value:
    """Adds a node with one output, and returns that."""
    node = ir.node(operator, [as_value(graph, each) for each in inputs], attributes)
    graph.append(node)
    return node.outputs[0]


def as_value(graph: ir.Graph, given: Any) -> Any:
    """Makes a constant of an int."""
    return add(graph, "Constant", value_int=given) if isinstance(given, int) else given


def subgraph(
    inputs: Sequence[ir.Value], fill: Callable[[ir.Graph], Sequence[ir.Value]]
) -> ir.Graph:
    """`fill` adds the nodes, and returns the outputs. Those may be values from around the graph."""
    graph = ir.Graph(inputs, [], nodes=[], name="block")
    for result in fill(graph):
        graph.outputs.append(add(graph, "Identity", result))
    return graph


def loop(
    graph: ir.Graph,
    limits: tuple[ir.Value | None, ir.Value | None],
    initial: Sequence[ir.Value],
    step: Callable[[ir.Graph, Sequence[ir.Value]], Sequence[ir.Value]],
) -> Sequence[ir.Value]:
    """Adds a Loop, and returns its outputs.

    Args:
        limits: The most steps, and the first condition. Either may be left out.
        step: Fills the body from its inputs: the step's number, the condition and the carried
            values. It returns the next condition, the next carried values, and any to stack.
    """
    counters = [ir.Value(type=ir.TensorType(dtype), shape=ir.Shape([])) for dtype in _COUNTERS]
    inputs = [*counters, *(ir.Value(type=each.type) for each in initial)]
    body = subgraph(inputs, lambda inner: step(inner, inputs))
    node = ir.node("Loop", [*limits, *initial], {"body": body}, num_outputs=len(body.outputs) - 1)
    graph.append(node)
    for output, first in zip(node.outputs, initial, strict=False):
        output.type = first.type
    return node.outputs


def inner_values(graph: ir.Graph) -> list[ir.Value]:
    """All but its inputs and its weights."""
    made = [value for node in graph.all_nodes() for value in node.outputs]
    return made + [value for block in graph.subgraphs() for value in block.inputs]


def number_names(graph: ir.Graph) -> None:
    """Names must differ even between blocks, as passes move constants out of them."""
    values = [each for each in inner_values(graph) if each not in graph.outputs]
    named: list[ir.Value | ir.Node] = [*values, *graph.all_nodes()]
    for number, each in enumerate(named):
        each.name = f"{each.name}:{number}"
