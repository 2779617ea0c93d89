"""What `load_model` and `optimize` return. Pickles import this file, so its names must stay."""

import operator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx

from paddle_compat import _direct
from paddle_compat._torch.traced_sizes import TracedSizes

# A node: its name, opcode, target, arguments, keyword arguments and type.
_Row = tuple[str, str, Any, Any, Any, Any]


class LoadedModel(fx.GraphModule):
    """A saved Paddle model. `print(model.code)` shows what it computes.

    Attributes:
        paddle_names: Paddle's name for each key of the state dict.
        input_names: The argument of `forward` for each of Paddle's inputs, in order.
        output_names: Paddle's variable for each result.
    """

    paddle_names: dict[str, str]
    input_names: dict[str, str]
    output_names: list[str]

    def __init__(self, root: torch.nn.Module | None = None, graph: fx.Graph | None = None) -> None:
        super().__init__(root or torch.nn.Module(), graph or fx.Graph(), "LoadedModel")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Also takes an input by a name of Paddle's that is no name in Python."""
        kwargs = {self.input_names.get(name, name): value for name, value in kwargs.items()}
        return super().__call__(*args, **kwargs)

    def _slow_forward(self, *args: Any, **kwargs: Any) -> Any:
        """What torch calls in place of `forward` under `torch.jit.trace`."""
        with TracedSizes():
            return super()._slow_forward(*args, **kwargs)

    # GraphModule would trace its source again, and drop what the graph does not use.
    __deepcopy__ = None  # type: ignore[assignment]

    def __reduce__(self) -> Any:
        derived = vars(LoadedModel()).keys() - vars(torch.nn.Module()).keys()
        state = {name: value for name, value in self.__getstate__().items() if name not in derived}
        return _restore, (list(map(_row, self.graph.nodes)),), state


class OptimizedModel(LoadedModel):
    """A loaded model whose weights have been folded together, so that it can only infer."""

    def train(self, mode: bool = True) -> "OptimizedModel":
        if mode:
            raise RuntimeError(
                "paddle_compat.optimize: an optimized model is for inference only; train the "
                "original, and optimize it again"
            )
        return super().train(False)

    def __reduce__(self) -> Any:
        restore, (rows,), state = super().__reduce__()
        return restore, (rows, OptimizedModel), state


def prepacked_conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    padding_algorithm: str,
    dilation: list[int],
    groups: int,
    data_format: str,
    activation: str,
) -> Tensor:
    """An optimized model's convolution. It avoids torch.ops, which adds about 3 µs a call."""
    return _direct.fused_conv2d(
        x,
        weight,
        bias,
        stride,
        padding,
        padding_algorithm,
        dilation,
        groups,
        data_format,
        activation,
        True,
    )


@dataclass(frozen=True)
class _Result:
    """Stands for a node among another's arguments."""

    name: str


def _row(node: fx.Node) -> _Row:
    target = node.target
    if node.op == "call_function" and target.__module__.startswith("torch._ops"):
        target = f"ops.{target}"  # an operator cannot be pickled
    stand_in: Any = _Result  # fx's types allow only its own kinds of argument
    args, kwargs = fx.map_arg((node.args, node.kwargs), lambda each: stand_in(each.name))
    return node.name, node.op, target, args, kwargs, node.type


def _restore(rows: list[_Row], kind: type[LoadedModel] = LoadedModel) -> LoadedModel:
    graph = fx.Graph()
    nodes: dict[str, fx.Node] = {}
    for name, opcode, target, *arguments, annotation in rows:
        if opcode == "call_function" and isinstance(target, str):
            target = operator.attrgetter(target)(torch)
        args, kwargs = fx.node.map_aggregate(
            arguments, lambda each: nodes[each.name] if isinstance(each, _Result) else each
        )
        nodes[name] = graph.create_node(opcode, target, args, kwargs, name, annotation)
    model = kind()
    model.graph = graph
    return model
