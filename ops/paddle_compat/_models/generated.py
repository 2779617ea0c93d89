"""Modules whose `forward` is generated from a graph: a loaded model, and its control flow.

Note [Plain and fused graphs]
A model's `graph` is plain: it calls only Paddle's operators and ATen's, directly or through
formulas.py and jagged.py. That is what pickles, exporters, compilers and TorchScript get.
Fusions are derived from it, and only an eager call runs them, so they can change without becoming
a file format. The exception is an optimized model's TorchScript, which C++ programs run: it has
the fused operators of 0.3.0, and may name no others.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import torch
from torch import Tensor, fx

from paddle_compat._models import kernel_layouts, pickling
from paddle_compat._torch import private

# The key of the graph in a pickle's state. No attribute can have this name.
PICKLED_GRAPH = "plain graph"
STAND_IN = "_all_batch_norms"  # see Note [The stand-in for BatchNorms]

# How every `forward` that may run a fused graph starts.
_ONNX_FORWARD = """\
if not torch.jit.is_scripting():
    if self._goes_to_onnx():
        return self._onnx_forward({inputs})
"""

_Module = TypeVar("_Module", bound="Generated")


class Generated(private.GraphModuleAlone):
    """A GraphModule that is pickled as its graph, and names only a public class."""

    def __init__(self, root: torch.nn.Module | None = None, graph: fx.Graph | None = None) -> None:
        name = public_class(self).__name__
        super().__init__(root or torch.nn.Module(), graph or fx.Graph(), name)

    # GraphModule would trace its source again, and drop what the graph does not use.
    __deepcopy__ = None  # type: ignore[assignment]

    def __reduce__(self) -> Any:
        derived = {STAND_IN, *vars(Generated())} - vars(torch.nn.Module()).keys()
        state = {name: value for name, value in self.__getstate__().items() if name not in derived}
        state["_modules"] = {n: each for n, each in self._modules.items() if n not in derived}
        return public_class(self), (), {**state, PICKLED_GRAPH: pickling.to_rows(self.graph)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.graph = pickling.from_rows(vars(self).pop(PICKLED_GRAPH))


class Fusing(Generated):
    """Runs a fused form of its graph in an eager call. See Note [Plain and fused graphs]."""

    # The body of `forward`. TorchScript skips a branch that `is_scripting` rules out.
    _FORWARD: ClassVar[str] = """\
if not torch.jit.is_scripting():
    if self._runs_fused({inputs}):
        return self._fused_forward({inputs})
return self._plain_forward({inputs})
"""
    _SYNCHRONIZED_FORWARD: ClassVar[str]  # its body once the BatchNorms are synchronised
    # `recompile` makes these two methods. They stand here so that no weight takes their names.
    _plain_forward = _fused_forward = None
    if TYPE_CHECKING:  # TorchScript would try to compile the annotation
        _ranks: SimpleNamespace | None
    _ranks = None  # once it is synchronised, this holds the `process_group`

    def recompile(self) -> fx.graph.PythonCode:
        code = super().recompile()
        if self.graph.nodes:
            own_class: Any = type(self)  # each GraphModule has one
            fused = copy.deepcopy(self.graph)
            self._fuse(fused)
            own_class._plain_forward = _named("_plain_forward", own_class.forward)
            own_class._fused_forward = _named("_fused_forward", _function_of(fused))
            body = self._FORWARD if self._ranks is None else self._SYNCHRONIZED_FORWARD
            own_class.forward = _function_of(_with_body(self.graph, _ONNX_FORWARD + body))
        return code

    def _fuse(self, graph: fx.Graph) -> None:
        from paddle_compat._models import rewrites

        rewrites.rewrite(self, graph, rewrites.EAGER_FUSIONS)

    def _runs_fused(self, *inputs: Tensor) -> bool:
        return not (_is_captured(inputs) or torch.jit.is_tracing())

    def _goes_to_onnx(self) -> bool:
        return torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export()

    def _onnx_forward(self, *inputs: Tensor) -> Any:
        from paddle_compat._models.export.forms import OnnxInterpreter

        return OnnxInterpreter(self, super().graph).run(*inputs)

    @property
    def graph(self) -> fx.Graph:
        """An exporter runs a GraphModule's graph and not its `forward`, so ONNX's gets its own."""
        if not self._goes_to_onnx():
            return super().graph
        graph = fx.Graph()
        inputs = tuple(map(graph.node_copy, placeholders(super().graph)))
        graph.output(graph.call_function(self._onnx_forward, inputs))
        return graph

    @graph.setter
    def graph(self, graph: fx.Graph) -> None:
        vars(fx.GraphModule)["graph"].fset(self, graph)


class Optimized(Fusing):
    """What `optimize` makes of a model, and of each block in it."""

    _FORWARD: ClassVar[str] = """\
if not torch.jit.is_scripting():
    if not self._runs_fused({inputs}):
        return self._plain_forward({inputs})
    return self._eager_call({inputs})
return self._fused_forward({inputs})
"""
    _cuda_forward = _planned = None  # each is made by the first call that needs it

    def _eager_call(self, *inputs: Tensor) -> Any:
        """An eager call. On the CPU it runs plans; see Note [Plans]."""
        own_class: Any = type(self)
        tensors = [each for each in inputs if isinstance(each, Tensor)]
        # A trace is TorchScript, so it must get the graph that names only the fusions of 0.3.0.
        if any(each.is_cuda for each in tensors) and not torch.jit.is_tracing():
            if own_class._cuda_forward is None:
                graph = copy.deepcopy(self.graph)
                Fusing._fuse(self, graph)
                own_class._cuda_forward = _function_of(graph)
            return own_class._cuda_forward(self, *inputs)
        if _suit_plans(tensors, self._buffers.values()):
            if own_class._planned is None:
                own_class._planned = self._plan()
            forward, buffer_names = own_class._planned
            if self._buffers.keys() >= buffer_names:
                return forward(self, *inputs)
        return own_class._fused_forward(self, *inputs)

    def _plan(self) -> tuple[Callable[..., Any], set[str]]:
        """The function, and the names that it looks up among the buffers."""
        from paddle_compat._models import rewrites

        graph = copy.deepcopy(self.graph)
        rewrites.rewrite(self, graph, rewrites.PLANS)
        return _function_of(graph), set(self._buffers)

    def recompile(self) -> fx.graph.PythonCode:
        own_class: Any = type(self)
        own_class._cuda_forward = own_class._planned = None
        return super().recompile()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Optimized":
        def kinds() -> set[tuple[str, torch.dtype, torch.device]]:
            return {(name, x.dtype, x.device) for name, x in self.named_buffers("", False, False)}

        before = kinds()
        super()._apply(fn, recurse)
        kernel_layouts.lay_out(self, {name for name, *_ in kinds() - before})
        return self

    def train(self, mode: bool = True) -> "Optimized":
        """It stays in eval mode, so that it can be a frozen part of a model that trains."""
        return super().train(False)

    def _fuse(self, graph: fx.Graph) -> None:
        from paddle_compat._models import rewrites

        rewrites.rewrite(self, graph, rewrites.INFERENCE_FUSIONS)

    def _runs_fused(self, *inputs: Tensor) -> bool:
        return not _is_captured(inputs)


def placeholders(graph: fx.Graph) -> list[fx.Node]:
    return list(graph.find_nodes(op="placeholder"))


def results_of(block: fx.Graph) -> tuple[fx.Node, ...]:
    return cast(tuple[fx.Node, ...], block.output_node().args[0])


def set_body(graph: fx.Graph, body: str) -> None:
    """Makes this text the source that fx generates below the graph's signature."""
    graph.on_generate_code(lambda _: lambda _generated: [body])


def public_class(module: _Module) -> type[_Module]:
    """fx gives each module a subclass of its own, and so may a user."""
    return next(
        each for each in type(module).__mro__ if each.__module__.startswith("paddle_compat")
    )


def _is_captured(inputs: Sequence[Tensor]) -> bool:
    """Whether torch.compile, torch.export or torch.fx is recording the call."""
    return torch.compiler.is_compiling() or any(isinstance(each, fx.Proxy) for each in inputs)


def _suit_plans(inputs: list[Tensor], buffers: Iterable[Tensor | None]) -> bool:
    """Whether the tensors are ordinary, and nothing would miss the operators that a plan hides."""
    return (
        not (private.has_modes() or private.is_transforming() or torch.is_autocast_enabled("cpu"))
        and {*map(type, inputs), *map(type, buffers)} == {Tensor}
        and all(each.is_cpu for each in inputs)
        and not (torch.is_grad_enabled() and any(each.requires_grad for each in inputs))
    )


def _with_body(plain: fx.Graph, body: str) -> fx.Graph:
    """A graph with the same inputs, whose source is `body`."""
    graph = fx.Graph()
    inputs = list(map(graph.node_copy, placeholders(plain)))
    set_body(graph, body.format(inputs=", ".join(str(node.target) for node in inputs)))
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
