"""Puts a model's ONNX graph together from pieces.

Note [ONNX in pieces]
torch exports a flat graph well, but not a loop whose tensors grow, nor a step whose meaning depends
on a size that the data decide, as after NMS. So torch exports runs of ordinary nodes, each with
examples from a real run, and they are joined here. A run that fails is cut in two: past the cut,
every size is an input's, which torch can follow. A single node that fails is what the user is told
of. Most models are one piece.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnx_ir.tensor_adapters import TorchTensor, from_torch_dtype
from onnxscript import opset18
from torch import Tensor, fx

from paddle_compat._models.export.examples import Examples, leaves, map_leaves
from paddle_compat._models.export.forms import OnnxInterpreter
from paddle_compat._models.export.onnx_flow import ControlFlowWriter, Scope
from paddle_compat._models.export.onnx_nodes import add, inner_values, number_names
from paddle_compat._models.export.pieces import ExportError, Input, Output, Piece
from paddle_compat._models.generated import placeholders
from paddle_compat._models.module import LoadedModel
from paddle_compat._torch import private

_IR_VERSION = 10  # as torch writes


def translate(
    model: LoadedModel,
    examples: Examples,
    axes: Sequence[Sequence[int]],
    opset: int,
    vet: Callable[[ir.Model], object] | None = None,
) -> ir.Model:
    """The model in ONNX.

    Args:
        axes: For each input, the axes whose size may change.
        vet: Raises an error for a piece that will not do, so that its node is found.

    Raises:
        ExportError: With the node that cannot be exported.
    """
    translator = _Translator(examples, opset, vet)
    graph = translator.main
    for node, open_axes in zip(placeholders(model.graph), axes, strict=True):
        graph.inputs.append(_value_like(examples[node], node.name, open_axes))
    results = translator.block(model, list(graph.inputs), graph)
    translator.flow.arrays.settle_dtypes()
    returned = leaves(model.graph.output_node().args[0])
    results = [leaves(each) for each in (results if len(returned) > 1 else [results])]
    outputs = [
        (name, each[0], examples[node].dim())
        for name, each, node in zip(model.output_names, results, returned, strict=True)
    ]
    # The offsets of the outputs that are batches of sequences come last.
    pairs = zip(model.output_names, results, strict=True)
    outputs += [(f"{name}.offsets", each[1], 1) for name, each in pairs if len(each) > 1]
    for position, (_, value, _) in enumerate(outputs):
        # Each needs a name of its own, even if it repeats an input or another output.
        graph.outputs.append(add(graph, "Identity", value))
        graph.outputs[-1].name, graph.outputs[-1].type = f"output_{position}", value.type

    whole = ir.Model(graph, ir_version=_IR_VERSION, producer_name="paddle_compat")
    number_names(graph)
    torch.onnx.ONNXProgram(whole, None).optimize()
    passes.ClearMetadataAndDocStringPass()(whole)  # torch's notes hold the paths of files
    _declare_shapes(graph, [rank for _, _, rank in outputs])
    _name(whole, [*model.input_names, *(name for name, _, _ in outputs)])
    return whole


def _value_like(example: Tensor, name: str, open_axes: Sequence[int]) -> ir.Value:
    shape = [None if axis in open_axes else size for axis, size in enumerate(example.shape)]
    return ir.val(name, from_torch_dtype(example.dtype), shape)


def _declare_shapes(graph: ir.Graph, ranks: list[int]) -> None:
    """An output's size has a name only if it is one of the inputs' sizes."""
    given = {size for each in graph.inputs for size in each.shape or ()}
    for output, rank in zip(graph.outputs, ranks, strict=True):
        sizes = [None] * rank if output.shape is None else output.shape
        output.shape = ir.Shape(x if isinstance(x, int) or x in given else None for x in sizes)


def _name(whole: ir.Model, names: list[str]) -> None:
    """Gives Paddle's names if it can: ONNX's must be valid Unicode, and a value has only one."""
    if len(set(names)) == len(names) and all(name and name.isprintable() for name in names):
        for value, name in zip([*whole.graph.inputs, *whole.graph.outputs], names, strict=True):
            value.name = name
    passes.NameFixPass()(whole)  # it renames any weight that has an input's or an output's name


class _Translator:
    def __init__(
        self, examples: Examples, opset: int, vet: Callable[[ir.Model], object] | None
    ) -> None:
        self.examples, self.opset, self.vet = examples, opset, vet
        self.main = ir.Graph([], [], nodes=[], opset_imports={"": opset}, name="main")
        self.flow = ControlFlowWriter(examples, self.block)
        self._serial_numbers = itertools.count()

    def block(self, module: fx.GraphModule, arguments: Sequence[Any], graph: ir.Graph) -> Any:
        """Adds the module's nodes to `graph`, and returns its results.

        Each round adds all the ordinary nodes that can run by then, so that there are few pieces.
        """
        interpreter = OnnxInterpreter(module, module.graph)
        scope: Scope = dict(zip(placeholders(module.graph), arguments, strict=True))
        *waiting, output = (node for node in module.graph.nodes if node not in scope)
        while waiting:
            run: dict[fx.Node, None] = {}
            for node in waiting:
                needed = [each for each in node.all_input_nodes if each not in scope]
                if self._is_constant(node, scope):
                    scope[node] = self.examples[node]
                elif node.op == "get_attr":
                    scope[node] = self._weight(node.target, interpreter.fetch_attr(node.target))
                elif self.flow.writes(module, node, scope):
                    if not needed:
                        scope[node] = self.flow.add(module, node, scope, graph)
                elif all(each in run for each in needed):
                    run[node] = None
            self._add_run(interpreter, list(run), scope, graph)
            waiting = [node for node in waiting if node not in scope and node not in run]
        return fx.node.map_arg(output.args[0], scope.__getitem__)

    def _is_constant(self, node: fx.Node, scope: Scope) -> bool:
        example = self.examples[node]
        if isinstance(example, torch.dtype | torch.device):
            return True
        return all(
            isinstance(x, int | float) for x in (example, *map(scope.get, node.all_input_nodes))
        )

    def _weight(self, name: str, tensor: Tensor) -> ir.Value:
        """It is stored once, however many pieces and blocks read it."""
        name = ascii(name)[1:-1]
        if name not in self.main.initializers:
            weight = _value_like(tensor, name, [])
            weight.const_value = TorchTensor(tensor.detach(), name)
            self.main.register_initializer(weight)
        return self.main.initializers[name]

    def _add_run(
        self, interpreter: fx.Interpreter, nodes: list[fx.Node], scope: Scope, graph: ir.Graph
    ) -> None:
        runs = [nodes] if nodes else []  # those still to add, from the last to the first
        while runs:
            nodes = runs.pop()
            read = [each for node in nodes for each in node.all_input_nodes if each in scope]
            given = {node: self._as_inputs(node, scope[node]) for node in read}
            piece = Piece(interpreter, nodes, given)
            try:
                exported = self._export(piece)
            except Exception as error:
                if len(nodes) == 1:
                    raise ExportError(nodes[0]) from error
                cut = max(nodes.index(piece.running), 1) if piece.running else len(nodes) // 2
                runs += [nodes[cut:], nodes[:cut]]
                continue
            held = leaves([scope[node] for node in given])
            outputs = self._splice(exported, [x for x in held if isinstance(x, ir.Value)], graph)
            for node, results in piece.results.items():
                scope[node] = _with_values(results, outputs)

    def _as_inputs(self, node: fx.Node, held: Any) -> Any:
        numbered: Iterator[tuple[int, Any]] = enumerate(leaves(self.examples[node]))

        def as_input(value: object) -> object:
            leaf, example = next(numbered)
            if not isinstance(value, ir.Value):
                return value
            if not isinstance(example, Tensor):
                return Input(example)
            shape = value.shape
            axes = [n for n in range(example.dim()) if shape is None or shape.is_dynamic(n)]
            return Input(example, axes, self.examples.varying_axes(node, leaf))

        return map_leaves(as_input, held)

    def _export(self, piece: Piece) -> ir.Model:
        with private.keeping_small_sizes_dynamic():
            program = piece.export()
        result = torch.onnx.export(
            program,
            opset_version=self.opset,
            custom_translation_table={torch.ops.aten.sort.stable: _stable_sort},
            optimize=False,
            verbose=False,
        )
        assert result is not None
        for each, value in zip(piece.inputs, result.model.graph.inputs, strict=True):
            each.check(list(value.shape or ()))
        passes.InlinePass()(result.model)
        if self.vet:
            self.vet(result.model)
        return result.model

    def _splice(self, piece: ir.Model, inputs: list[ir.Value], graph: ir.Graph) -> list[ir.Value]:
        """Moves a piece's nodes into `graph`, and returns its outputs."""
        inner, suffix = piece.graph, f"_{next(self._serial_numbers)}"
        for value in {*inner.inputs, *inner_values(inner)}:
            # Every export has the same names for its sizes, and ONNX takes such sizes for equal.
            if value.shape is not None:
                value.shape = ir.Shape(_renamed(size, suffix) for size in value.shape)
        outer = dict(zip(inner.inputs, inputs, strict=True))
        outputs = [outer.get(value, value) for value in inner.outputs]
        inner.outputs.clear()
        for value, replacement in outer.items():
            value.replace_all_uses_with(replacement)
            if graph is self.main and replacement.is_graph_input():
                replacement.shape = value.shape  # with the sizes that the model demands
        for name in list(inner.initializers):
            constant = inner.initializers.pop(name)
            constant.name = f"{name}{suffix}"
            self.main.register_initializer(constant)
        nodes = list(inner)
        inner.remove(nodes)
        graph.extend(nodes)
        return outputs


def _stable_sort(x: Any, *, dim: int = -1, descending: bool = False, **_: bool) -> Any:
    """Some of our composites call it, and torch has no translation. ONNX's TopK is stable."""
    axis = dim % len(x.shape)
    size = opset18.Shape(x, start=axis, end=axis + 1)
    return opset18.TopK(x, size, axis=axis, largest=descending)


def _renamed(size: int | ir.SymbolicDim, suffix: str) -> int | str | None:
    if isinstance(size, int):
        return size
    return size.value and re.sub(r"\b[su]\d+\b", rf"\g<0>{suffix}", size.value)


def _with_values(results: Any, outputs: list[ir.Value]) -> Any:
    return map_leaves(lambda x: outputs[x.position] if isinstance(x, Output) else x, results)
