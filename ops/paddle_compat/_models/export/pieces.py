"""Exports some nodes of a graph on their own, and knows which of them fails."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.symbolic_shapes import is_concrete_int

from paddle_compat._models.control_flow import called
from paddle_compat._models.export.examples import Examples, leaves, map_leaves
from paddle_compat._models.generated import placeholders

# A number that varies leaves a piece as a 0-D tensor.
_DTYPES = {torch.SymInt: torch.int64, torch.SymBool: torch.bool, torch.SymFloat: torch.float32}


class ExportError(Exception):
    """A node that cannot be exported. The error's first cause, or else its text, is the reason."""

    def __init__(self, node: fx.Node, reason: str = "") -> None:
        super().__init__(reason)
        self.node = node


@dataclass(frozen=True)
class Input:
    """A tensor or a number that a piece takes when it runs.

    Attributes:
        open_axes: Those whose size may change. The export may fix one, if the nodes demand a size.
        varying_axes: Those of them that it must not fix.
    """

    example: Tensor | float
    open_axes: Sequence[int] = ()
    varying_axes: Sequence[int] = ()

    def for_export(self) -> tuple[Any, Any]:
        """The argument, and its entry in `dynamic_shapes`. No other number than an int may vary."""
        if isinstance(self.example, Tensor):
            axes = dict.fromkeys(self.open_axes, torch.export.Dim.AUTO)
            return torch.empty_like(self.example, device="cpu"), axes
        if type(self.example) is int:
            return self.example, torch.export.Dim.AUTO
        return torch.tensor(self.example), None

    def check(self, shape: Sequence[object]) -> None:
        """Refuses an export that has given the tensor this shape, if that fixes what varies."""
        for size in (shape[axis] for axis in self.varying_axes):
            if isinstance(size, int | torch.SymInt) and is_concrete_int(size):
                raise ValueError(f"torch fixes at {size} a size that varies (--static allows that)")


@dataclass(frozen=True)
class Output:
    position: int  # among the results of the exported program


class Piece:
    """Some nodes of a graph, in order.

    Attributes:
        given: What each other node that they read holds. A leaf that is no Input is a constant.
        results: After `export`, what each of them that others read holds: Outputs and constants.
        running: The node that is being traced. If tracing fails, it is the one that failed.
    """

    def __init__(
        self, interpreter: fx.Interpreter, nodes: Sequence[fx.Node], given: Mapping[fx.Node, Any]
    ) -> None:
        self.interpreter, self.nodes, self.given = interpreter, nodes, given
        self.inputs = [each for each in leaves(list(given.values())) if isinstance(each, Input)]
        self.results: dict[fx.Node, Any] = {}
        self.running: fx.Node | None = None

    def export(self) -> torch.export.ExportedProgram:
        called = (str(node.target) for node in self.nodes if node.op == "call_module")
        module = _Module(self, [self.interpreter.module.get_submodule(each) for each in called])
        pairs = [each.for_export() for each in self.inputs]
        arguments, shapes = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        return torch.export.export(
            module, (arguments,), dynamic_shapes=(shapes,) if pairs else None
        )

    def trace(self, arguments: Sequence[Any]) -> list[Tensor]:
        feed, outputs = iter(arguments), list[Tensor]()

        def take(leaf: object) -> object:
            if not isinstance(leaf, Input):
                return leaf
            return next(feed).item() if isinstance(leaf.example, bool | float) else next(feed)

        def give(leaf: Any) -> object:
            if type(leaf) in _DTYPES:
                leaf = torch.scalar_tensor(leaf, dtype=_DTYPES[type(leaf)])
            if not isinstance(leaf, Tensor):
                return leaf
            outputs.append(leaf)
            return Output(len(outputs) - 1)

        values = {node: map_leaves(take, tree) for node, tree in self.given.items()}
        self.interpreter.env = values
        watched = [
            pair for pair in zip(self.inputs, arguments, strict=True) if pair[0].varying_axes
        ]
        for node in self.nodes:
            self.running = node
            values[node] = self.interpreter.run_node(node)
            for each, argument in watched:
                each.check(argument.shape)
        self.running, own = None, set(self.nodes)
        for node in self.nodes:
            if not own.issuperset(node.users):
                self.results[node] = map_leaves(give, values[node])
        return outputs


class _Module(nn.Module):
    """A piece as torch.export takes it. It holds the layers that are called, for their weights."""

    def __init__(self, piece: Piece, layers: list[nn.Module]) -> None:
        super().__init__()
        self.piece, self.layers = piece, nn.ModuleList(layers)

    def forward(self, arguments: list[Any]) -> list[Tensor]:
        return self.piece.trace(arguments)


def find_unexportable(
    model: fx.GraphModule, examples: Examples, axes: Sequence[Sequence[int]]
) -> None:
    """Raises an ExportError for the first node that torch.export fails on, if it fails on one."""
    given = {
        node: Input(examples[node], open_axes, examples.varying_axes(node, 0))
        for node, open_axes in zip(placeholders(model.graph), axes, strict=True)
    }
    for node in model.graph.nodes:
        if called(model, node):
            raise ExportError(node, "torch.export cannot follow control flow, but ONNX can hold it")
        if node.op == "get_attr":
            is_weight = isinstance(examples[node], Tensor)
            given[node] = Input(examples[node]) if is_weight else examples[node]
    *steps, _ = (node for node in model.graph.nodes if node not in given)
    piece = Piece(fx.Interpreter(model), steps, given)
    try:
        piece.export()
    except Exception as error:
        if piece.running:
            raise ExportError(piece.running) from error
