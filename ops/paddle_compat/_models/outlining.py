"""Converts a branch or a loop into an If or a While.

Converters know nothing of blocks: they add a block's nodes to the end of the model's graph, like
any others. Those nodes are then moved out into a Block, which compilers call outlining. The outer
nodes that they used become its arguments. See Note [Blocks take their weights as arguments].
"""

import itertools
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, fx

from paddle_compat._files import blocks
from paddle_compat._models.builder import GLOBALS, Builder
from paddle_compat._models.control_flow import CONDITION, Block, If, While
from paddle_compat._models.names import Namespace
from paddle_compat._models.values import Array, as_proxy


class Outliner:
    """Call `begin` and `end` around the conversion of each block, and then `call`."""

    def __init__(self, build: Builder, operation: blocks.Operation) -> None:
        self._build, self._operation = build, operation
        self._names = Namespace([*GLOBALS, CONDITION])
        (condition,) = operation.inputs["condition"]
        self._given: dict[str, fx.Node] = {CONDITION: as_proxy(build.value(condition)).node}
        is_loop = operation.type == "while"
        initial = self._nodes_for(operation.inputs["initial"], operation.writes) if is_loop else []
        self._carried = [self._names.identifier("carried") for _ in initial]
        self._given.update(zip(self._carried, initial, strict=True))
        self._captured: dict[fx.Node, str] = {}  # the argument for each outer node
        self._blocks: list[Block] = []

    def begin(self, block: blocks.Block) -> None:
        self._last_outer = next(iter(reversed(self._build.tracer.graph.nodes)))
        self._arguments: list[fx.Node] = []
        for variable, name in zip(block.arguments, self._carried, strict=True):
            argument = self._build.tracer.create_proxy("placeholder", name, (), {})
            self._arguments.append(argument.node)
            self._write(variable, argument)

    def end(self, block: blocks.Block) -> None:
        outputs = self._operation.writes
        start = len(block.results) - len(outputs)  # a loop's first result is its condition
        results = [as_proxy(self._build.value(name)).node for name in block.results[:start]]
        results += self._nodes_for(block.results[start:], outputs)
        graph = self._build.tracer.graph
        added = itertools.takewhile(lambda x: x is not self._last_outer, reversed(graph.nodes))
        # The model goes on reading each weight itself, and passes it in.
        backwards = [node for node in added if node.op != "get_attr"]
        used = set(results)
        for node in backwards:
            if node in used:
                used.update(node.all_input_nodes)
        steps = [x for x in reversed(backwards) if x in used and x.op != "placeholder"]
        self._blocks.append(self._block_of(steps, results))
        for node in backwards:
            if node.op == "call_module":
                delattr(self._build.tree.root, node.target)
            graph.erase_node(node)

    def call(self) -> None:
        if self._operation.type == "if":
            names = ("true_branch", "false_branch")
            module = If.of(dict(zip(names, self._blocks, strict=True)))
        else:
            module = While.of({"body": self._blocks[0]})
        given = [self._build.tracer.proxy(self._given[name]) for name in module.argument_names()]
        results = self._build.layer(self._operation.type, module, *given)
        for position, name in enumerate(self._operation.writes):
            self._write(name, results[position])

    def _write(self, name: str, result: Any) -> None:
        if name in self._build.program.arrays:
            result = Array.of(result)
        elif name in self._build.training.detached:
            result = torch.detach(result)
        self._build.write(name, result)

    def _nodes_for(self, names: list[str], outputs: list[str]) -> list[fx.Node]:
        """The values that these outputs can get. One that has none yet gets an empty one."""
        build, nodes = self._build, []
        for name, output in zip(names, outputs, strict=True):
            value: Tensor | Array
            if output not in build.program.arrays:
                dtype = getattr(torch, build.variable(output).dtype)
                value = build.value(name) if build.has_value(name) else build.full([0], 0, dtype)
            elif name in build.program.arrays:
                value = build.array(name)
            else:
                value = build.new_array(output)
            nodes.append(as_proxy(value).node)
        return nodes

    def _block_of(self, steps: list[fx.Node], results: list[fx.Node]) -> Block:
        block, graph, copies = Block(), fx.Graph(), {}

        def add_arguments(nodes: Iterable[fx.Node], names: Iterable[str]) -> None:
            for node, name in zip(nodes, names, strict=True):
                copies[node] = graph.placeholder(name, self._build.types.get(node, Tensor))
                copies[node].meta = dict(node.meta)

        add_arguments(self._arguments, self._carried)
        inner = {*self._arguments, *steps}
        read = [each for node in steps for each in node.all_input_nodes] + results
        outer = [node for node in dict.fromkeys(read) if node not in inner]
        self._build.tracer.count(len(outer))
        add_arguments(outer, map(self._argument_for, outer))
        for node in steps:
            copies[node] = graph.node_copy(node, copies.__getitem__)
            if node.op == "call_module":
                path = str(node.target)
                block.add_module(path, self._build.tree.root.get_submodule(path))
        graph.output(tuple(copies[node] for node in results))
        block.graph = graph
        return block

    def _argument_for(self, outer: fx.Node) -> str:
        if outer not in self._captured:
            name = self._captured[outer] = self._names.identifier(outer.name)
            self._given[name] = outer
        return self._captured[outer]
