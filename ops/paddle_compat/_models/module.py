"""What `load_model` and `optimize` return.

Note [Plain and fused graphs]
A model's `graph` is plain: it calls only Paddle's operators and ATen's, directly or through
formulas.py and jagged.py. That is what pickles, exporters, compilers and TorchScript get.
Fusions are derived from it, and only an eager call runs them, so they can change without becoming
a file format. The exception is an optimized model's TorchScript, which C++ programs run: it has
the fused operators of 0.3.0, and may name no others.
"""

import copy
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, fx

from paddle_compat._models import pickling
from paddle_compat._models.watching import with_current_weights
from paddle_compat._torch.traced_sizes import TracedSizes

# The key of the graph in a pickle's state. No attribute can have this name.
_PICKLED_GRAPH = "plain graph"
STAND_IN = "_all_batch_norms"  # see Note [The stand-in for BatchNorms]


class LoadedModel(fx.GraphModule):
    """A saved Paddle model. `print(model.code)` shows what it computes.

    Attributes:
        paddle_names: Paddle's name for each key of the state dict.
        paddle_variables: Paddle's variable for each of those names, and for any that the files
            list as left out of the export.
        checkpoint_keys: For each key that `load_weights` matched, and that `save_weights` gives
            back: its name in `paddle_names`, and its variable in the checkpoint.
        input_names: The argument of `forward` for each of Paddle's inputs, in order.
        output_names: Paddle's variable for each result.
    """

    paddle_names: dict[str, str]
    paddle_variables: dict[str, str]
    checkpoint_keys: dict[str, tuple[str, str]]
    input_names: dict[str, str]
    output_names: list[str]

    # The body of `forward`. TorchScript skips a branch that `is_scripting` rules out.
    _FORWARD: ClassVar[str] = """\
if not torch.jit.is_scripting():
    if self._runs_fused({inputs}):
        return self._fused_forward({inputs})
return self._plain_forward({inputs})
"""
    # The plain graph is not synchronised, so a model that is must not train by it.
    _SYNCHRONIZED_FORWARD: ClassVar[str] = """\
if not torch.jit.is_scripting():
    if self._runs_fused({inputs}) or any(each.training for each in self.modules()):
        return self._fused_forward({inputs})
elif self.training:
    raise RuntimeError("TorchScript cannot synchronise BatchNorms; train the model itself")
return self._plain_forward({inputs})
"""
    # `recompile` makes these two methods. They stand here so that no weight takes their names.
    _plain_forward = _fused_forward = None
    if TYPE_CHECKING:  # TorchScript would try to compile the annotation
        _grids: dict[str, SimpleNamespace] | None
        _ranks: SimpleNamespace | None
        _original: SimpleNamespace | None
        _as_loaded: SimpleNamespace | None
    _original = _as_loaded = None  # for `save_model`: see _files/original.py, and edits.py
    _grids = None  # of the weights that are stored as levels; see Note [Quantised models]
    _ranks = None  # once it is synchronised, this holds the `process_group`

    def __init__(self, root: torch.nn.Module | None = None, graph: fx.Graph | None = None) -> None:
        super().__init__(root or torch.nn.Module(), graph or fx.Graph(), "LoadedModel")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Also takes an input by a name of Paddle's that is no name in Python."""
        kwargs = {self.input_names.get(name, name): value for name, value in kwargs.items()}
        if not torch.jit.is_tracing():
            return super().__call__(*args, **kwargs)
        with TracedSizes():
            return super().__call__(*args, **kwargs)

    def recompile(self) -> fx.graph.PythonCode:
        """Derives `forward` from the graph. See Note [Plain and fused graphs]."""
        code = super().recompile()
        if self.graph.nodes:
            own_class: Any = type(self)  # each GraphModule has one
            own_class._plain_forward = _named("_plain_forward", own_class.forward)
            own_class._fused_forward = _named("_fused_forward", _function_of(self._fused_graph()))
            body = self._FORWARD if self._ranks is None else self._SYNCHRONIZED_FORWARD
            own_class.forward = _function_of(_with_body(self.graph, body))
        return code

    def add_module(self, name: str, module: torch.nn.Module | None) -> None:
        """torch's `convert_sync_batchnorm` ends by putting its layer in the stand-in's place."""
        if name == STAND_IN and isinstance(module, torch.nn.SyncBatchNorm):
            getattr(self, STAND_IN).synchronize(module.process_group)
        else:
            super().add_module(name, module)

    def _fused_graph(self) -> fx.Graph:
        from paddle_compat._models import batch_norms, rewrites

        graph = copy.deepcopy(self.graph)
        if batch_norms.trained_norms(graph):
            if not hasattr(self, STAND_IN):
                self.add_module(STAND_IN, batch_norms.StandIn(self))
            getattr(self, STAND_IN).take_over(graph, STAND_IN)
        rewrites.rewrite(self, graph, rewrites.TRAINING_FUSIONS)
        return graph

    def _runs_fused(self, *inputs: Tensor) -> bool:
        return not (_is_captured(inputs) or torch.jit.is_tracing())

    # GraphModule would trace its source again, and drop what the graph does not use.
    __deepcopy__ = None  # type: ignore[assignment]

    def __reduce__(self) -> Any:
        derived = vars(LoadedModel()).keys() - vars(torch.nn.Module()).keys()
        state = {name: value for name, value in self.__getstate__().items() if name not in derived}
        state["_modules"] = {n: each for n, each in self._modules.items() if n != STAND_IN}
        kind = OptimizedModel if isinstance(self, OptimizedModel) else LoadedModel
        return kind, (), {**state, _PICKLED_GRAPH: pickling.to_rows(self.graph)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.graph = pickling.from_rows(vars(self).pop(_PICKLED_GRAPH))


class OptimizedModel(LoadedModel):
    """A loaded model whose weights have been folded together, so that it can only infer."""

    _FORWARD: ClassVar[str] = """\
if not torch.jit.is_scripting():
    if not self._runs_fused({inputs}):
        return self._plain_forward({inputs})
    return self._watched_forward({inputs})
return self._fused_forward({inputs})
"""

    def _watched_forward(self, *inputs: Tensor) -> Any:
        """See Note [Edits of packed weights]."""
        own_class: Any = type(self)
        return own_class._fused_forward(with_current_weights(self), *inputs)

    def train(self, mode: bool = True) -> "OptimizedModel":
        """It stays in eval mode, so that it can be a frozen part of a model that trains."""
        return super().train(False)

    def _fused_graph(self) -> fx.Graph:
        from paddle_compat._models import rewrites

        graph = copy.deepcopy(self.graph)
        rewrites.rewrite(self, graph, rewrites.INFERENCE_FUSIONS)
        return graph

    def _runs_fused(self, *inputs: Tensor) -> bool:
        return not _is_captured(inputs)


def _is_captured(inputs: Sequence[Tensor]) -> bool:
    """Whether torch.compile, torch.export or torch.fx is recording the call."""
    return torch.compiler.is_compiling() or any(isinstance(each, fx.Proxy) for each in inputs)


def _with_body(plain: fx.Graph, body: str) -> fx.Graph:
    """A graph with the same inputs, whose source is `body`."""
    graph = fx.Graph()
    inputs = [graph.node_copy(node) for node in plain.find_nodes(op="placeholder")]
    lines = [body.format(inputs=", ".join(str(node.target) for node in inputs))]
    graph.on_generate_code(lambda _: lambda _generated: lines)
    return graph


def _function_of(graph: fx.Graph) -> Callable[..., Any]:
    """As a method for any module that has the graph's attributes. TorchScript finds its source."""
    holder = fx.GraphModule(torch.nn.Module(), fx.Graph())
    holder.graph = graph
    return type(holder).forward


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """TorchScript knows a method by its own name, which fx always makes `forward`."""
    function.__name__ = name
    return function


# Pickles of 0.3.0 import the names below from this file. They held the fused graph.

_Result = SimpleNamespace
prepacked_conv2d = "ops.paddle_compat.fused_conv2d"


def _restore(rows: list[pickling.Row], kind: type[LoadedModel] = LoadedModel) -> LoadedModel:
    """pickle calls `__setstate__` next."""
    from paddle_compat._models import rewrites

    model, graph = kind(), pickling.from_rows(rows)
    rewrites.rewrite(model, graph, rewrites.UNFUSING)
    vars(model)[_PICKLED_GRAPH] = pickling.to_rows(graph)
    return model
