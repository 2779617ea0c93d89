"""Cuts a graph before its first node that a CUDA graph cannot hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn

from paddle_compat._models.generated import _function_of, placeholders
from paddle_compat._models.randomness import is_draw
from paddle_compat._torch import private
from paddle_compat.nn import Dropout

# The starts of operators' names. These use the host, or a library that keeps state there, and have
# no tag that says so. `lift_fresh` follows the making of a tensor from Python's numbers.
_ON_HOST = (
    "paddle_compat::crf_decoding", "paddle_compat::seeded_draws", "aten::lift_fresh", "aten::histc",
    "aten::linalg_", "aten::_linalg_", "aten::cholesky", "aten::triangular_solve", "aten::_fft_",
)  # fmt: skip
_ON_DEVICE = ("aten::linalg_vector_norm", "aten::linalg_cross")
_INDEXING = ("aten::index", "aten::index_put", "aten::index_put_", "aten::_index_put_impl_")


@dataclass(frozen=True)
class Parts:
    head: Callable[..., Any]  # takes the model and its inputs, and gives a tuple
    tail: Callable[..., Any]  # takes the model, its inputs and then the head's results


def split(model: nn.Module, graph: fx.Graph, inputs: Sequence[Tensor]) -> Parts | None:
    """Runs the head once to see where it ends. None if it would launch nothing."""
    nodes = _capturable(model, graph, inputs)
    if not nodes:
        return None
    in_head = set(nodes)
    handed_on = [node for node in nodes if not in_head.issuperset(node.users)]
    rest = [node for node in _steps(graph) if node not in in_head]
    head, copies = _part(placeholders(graph), nodes)
    head.output(tuple(copies[node] for node in handed_on))
    tail, _ = _part([*placeholders(graph), *handed_on], rest)
    return Parts(_function_of(head), _function_of(tail))


def _steps(graph: fx.Graph) -> list[fx.Node]:
    return [node for node in graph.nodes if node.op not in ("placeholder", "get_attr")]


def _part(given: list[fx.Node], steps: list[fx.Node]) -> tuple[fx.Graph, dict[fx.Node, fx.Node]]:
    """A graph that takes the given nodes as arguments, and fetches its own weights."""
    graph = fx.Graph()
    copies = {node: graph.placeholder(f"given_{n}") for n, node in enumerate(given)}
    for step in steps:
        for node in (*step.all_input_nodes, step):
            if node not in copies:
                copies[node] = graph.node_copy(node, copies.__getitem__)
    return graph, copies


def _capturable(model: nn.Module, graph: fx.Graph, inputs: Sequence[Tensor]) -> list[fx.Node]:
    """The first steps, as far as they keep to the device, or none if they launch nothing."""
    interpreter = fx.Interpreter(model, graph=graph)
    values = interpreter.env
    values.update(zip(placeholders(graph), inputs, strict=True))
    values.update({node: interpreter.run_node(node) for node in graph.find_nodes(op="get_attr")})
    nodes, launches = [], False
    for node in _steps(graph):
        # The other layers are control flow, or a user's own. A draw stays as it is in eager mode.
        is_layer = node.op == "call_module"
        if is_layer and type(model.get_submodule(str(node.target))) is not Dropout:
            break
        if node.op == "output" or is_draw(node):
            break
        with _Watcher() as watcher:
            values[node] = interpreter.run_node(node)
        results = private.tensors_in(values[node])
        if watcher.used_host or not all(x.is_cuda and private.has_plain_data(x) for x in results):
            break
        nodes.append(node)
        launches = launches or watcher.launched
        for spent in interpreter.user_to_last_uses.get(node, []):
            del values[spent]
    return nodes if launches else []


class _Watcher(private.EagerDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.used_host = self.launched = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        self.used_host = self.used_host or _uses_host(
            op, args, private.tensors_in((args, kwargs, result))
        )
        self.launched = self.launched or not op.is_view
        return result


def _uses_host(op: Any, args: Sequence[Any], tensors: list[Tensor]) -> bool:
    """`tensors` are its arguments and its results."""
    name, on_host = private.schema(op).name, [each for each in tensors if not each.is_cuda]
    if name in ("aten::_to_copy", "aten::copy_"):
        return 0 < len(on_host) < len(tensors)
    if name in _INDEXING:  # a mask becomes indices on the host
        return any(
            x.is_cpu or x.dtype in (torch.bool, torch.uint8) for x in private.tensors_in(args[1])
        )
    if any(each.dim() > 0 and each.numel() > 0 for each in on_host):  # a 0-D one is only a number
        return True
    if name.startswith(_ON_HOST) and name not in _ON_DEVICE:
        return True
    reads_values = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & {*op.tags}
    return bool(reads_values) and len(on_host) < len(tensors)
