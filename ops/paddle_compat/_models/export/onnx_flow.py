"""Writes the nodes that torch does not export: If, Loop, and those of tensor arrays."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.tensor_adapters import from_torch_dtype
from torch import Tensor, fx

from paddle_compat._models import formulas
from paddle_compat._models.control_flow import If, called
from paddle_compat._models.export.examples import Examples, arguments_of
from paddle_compat._models.export.onnx_arrays import Arrays, is_array
from paddle_compat._models.export.onnx_nodes import add, loop, subgraph
from paddle_compat._models.export.pieces import ExportError
from paddle_compat._models.generated import placeholders

# What each node holds. A leaf is an ir.Value, or a constant such as a dtype or the mode.
Scope = dict[fx.Node, Any]
# Adds a block's nodes to an ONNX graph, given its arguments, and returns its results.
AddBlock = Callable[[fx.GraphModule, Sequence[Any], ir.Graph], Any]


class ControlFlowWriter:
    def __init__(self, examples: Examples, add_block: AddBlock) -> None:
        self._examples, self._add_block = examples, add_block
        self.arrays = Arrays()

    def writes(self, module: fx.GraphModule, node: fx.Node, scope: Scope) -> bool:
        """Whether the node is for `add`. It can tell only once the node's arrays are in `scope`."""
        if called(module, node) or node.target in (formulas.new_array, formulas.array_write):
            return True
        if node.target is operator.getitem and called(module, node.all_input_nodes[0]):
            return True
        return any(is_array(scope.get(each)) for each in node.all_input_nodes)

    def add(self, module: fx.GraphModule, node: fx.Node, scope: Scope, graph: ir.Graph) -> Any:
        given: Any = fx.node.map_arg(node.args, scope.__getitem__)
        if flow := called(module, node):
            blocks = (each for each in flow.children() if isinstance(each, fx.GraphModule))
            if not all(block.graph in self._examples for block in blocks):
                raise ExportError(node, "no example runs a block of it; give one with --input")
            if isinstance(flow, If):
                return self._add_if(graph, flow, given, self._examples[node])
            return self._add_while(graph, flow, given)
        if isinstance(given[:1] and given[0], list):  # the results of control flow
            return given[0][given[1]]
        result = self.arrays.methods[node.target](graph, *given)
        if isinstance(example := self._examples[node], Tensor):
            result.dtype = from_torch_dtype(example.dtype)
        return result

    def _add_if(
        self, graph: ir.Graph, flow: Any, given: Sequence[Any], examples: Sequence[Any]
    ) -> list[ir.Value]:
        by_branch = []

        def branch(block: fx.GraphModule) -> ir.Graph:
            def fill(inner: ir.Graph) -> list[ir.Value]:
                results = self._add_block(block, arguments_of(flow, block, given), inner)
                by_branch.append(_in_dtypes(inner, results, examples))
                return by_branch[-1]

            return subgraph([], fill)

        blocks = {"then_branch": branch(flow.true_branch), "else_branch": branch(flow.false_branch)}
        node = ir.node("If", [_condition(graph, given[0])], blocks, num_outputs=len(examples))
        graph.append(node)
        for output, first, second in zip(node.outputs, *by_branch, strict=True):
            output.type = first.type
            if is_array(first):
                self.arrays.join(first, second)
        return list(node.outputs)

    def _add_while(self, graph: ir.Graph, flow: Any, given: Sequence[Any]) -> list[ir.Value]:
        count = flow.carried_count()
        examples = [self._examples[node] for node in placeholders(flow.body.graph)[:count]]

        def step(body: ir.Graph, inputs: Sequence[ir.Value]) -> list[ir.Value]:
            arguments = arguments_of(flow, flow.body, [*inputs[1:], *given[1 + count :]])
            condition, *results = self._add_block(flow.body, arguments, body)
            for before, after in zip(inputs[2:], results, strict=True):
                if is_array(before):
                    self.arrays.join(before, after)
            return [_condition(body, condition), *_in_dtypes(body, results, examples)]

        initial = _in_dtypes(graph, given[1 : 1 + count], examples)
        return list(loop(graph, (None, _condition(graph, given[0])), initial, step))


def _condition(graph: ir.Graph, value: ir.Value) -> ir.Value:
    """Paddle's may have the shape [1]."""
    no_axes = add(graph, "Constant", value=ir.tensor(np.zeros(0, np.int64)))
    return add(graph, "Reshape", add(graph, "Cast", value, to=ir.DataType.BOOL), no_axes)


def _in_dtypes(
    graph: ir.Graph, values: Sequence[ir.Value], examples: Sequence[Any]
) -> list[ir.Value]:
    """A variable has one dtype in ONNX. Paddle's filler for an unset one may have another."""
    results = list(values)
    for position, example in enumerate(examples):
        dtype = from_torch_dtype(example.dtype) if isinstance(example, Tensor) else None
        if dtype and values[position].dtype != dtype:
            results[position] = add(graph, "Cast", values[position], to=dtype)
            results[position].dtype = dtype
    return results
