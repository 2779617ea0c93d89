"""The submodules that a saved model's branches and loops become.

Note [Blocks take their weights as arguments]
A block has no parameters. Whatever it uses from around it is an argument, weights and their modes
included. So each weight has one key in the state dict, the one that Paddle gave it. An argument has
the same name in a block and in the If or While that holds it. In an optimized model, a block owns
the weights that only it uses, so that they can be folded.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

import torch
from torch import Tensor, fx, nn

from paddle_compat._models.generated import (
    STAND_IN,
    Fusing,
    Generated,
    Optimized,
    placeholders,
    results_of,
    set_body,
)

CONDITION = "condition"  # the first argument of an If or a While


class Block(Fusing):
    """A branch, or the body of a loop, in a loaded model. It returns a tuple."""

    _SYNCHRONIZED_FORWARD: ClassVar[str] = """\
if not torch.jit.is_scripting():
    return self._fused_forward({inputs})
return self._plain_forward({inputs})
"""

    def use_stand_in(self, stand_in: Any) -> None:
        """See Note [The stand-in for BatchNorms]. The namespace keeps it from being a child."""
        setattr(self, STAND_IN, SimpleNamespace(module=stand_in))
        self._ranks = stand_in.ranks
        self.recompile()

    def _fuse(self, graph: fx.Graph) -> None:
        if hasattr(self, STAND_IN):
            getattr(self, STAND_IN).module.take_over(graph, f"{STAND_IN}.module")
        super()._fuse(graph)


class OptimizedBlock(Optimized, Block):
    """A block of an optimized model."""


class ControlFlow(Generated):
    """Its graph only lists its arguments, and the call of each block. `code` shows what it does."""

    @classmethod
    def of(cls, blocks: Mapping[str, Block]) -> "ControlFlow":
        module, graph = cls(), fx.Graph()
        arguments = {CONDITION: graph.placeholder(CONDITION, Tensor)}
        for block in blocks.values():
            for node in placeholders(block.graph):
                if node.target not in arguments:
                    arguments[str(node.target)] = graph.node_copy(node)
        for name, block in blocks.items():
            module.add_module(name, block)
            given = tuple(arguments[str(node.target)] for node in placeholders(block.graph))
            graph.call_module(name, given)
        graph.output(None)
        module.graph = graph
        return module

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if torch.jit.is_tracing():
            raise RuntimeError(
                "torch.jit.trace would record only the path that this input takes through the "
                "model's control flow; use torch.jit.script"
            )
        return super().__call__(*args, **kwargs)

    def recompile(self) -> fx.graph.PythonCode:
        if self.graph.nodes:
            calls = self.graph.find_nodes(op="call_module")
            texts = [f"self.{x.target}({', '.join(a.target for a in x.args)})" for x in calls]
            set_body(self.graph, self._source(*texts))
        return super().recompile()

    def argument_names(self) -> list[str]:
        return [str(node.target) for node in placeholders(self.graph)]

    def by_name(self, arguments: Sequence[Any]) -> dict[str, Any]:
        """The arguments of one call, under the names that the blocks have for them."""
        return dict(zip(self.argument_names(), arguments, strict=True))

    def carried_count(self) -> int:
        """How many of a block's first arguments change from one call to the next."""
        return 0

    def captures(self, call: fx.Node) -> Iterator[tuple[str, Block, dict[fx.Node, fx.Node]]]:
        """Each block's name, the block, and the caller's node for each argument that is fixed."""
        given = self.by_name(call.args)
        for name, block in self.named_children():
            assert isinstance(block, Block)
            fixed = placeholders(block.graph)[self.carried_count() :]
            yield name, block, {node: given[str(node.target)] for node in fixed}

    def _source(self, *calls: str) -> str:
        raise NotImplementedError


class If(ControlFlow):
    """Returns the results of `true_branch` if its first argument is true, or of `false_branch`."""

    def _source(self, *calls: str) -> str:
        return f"if bool({CONDITION}):\n    return {calls[0]}\nreturn {calls[1]}\n"


class While(ControlFlow):
    """Calls `body` as long as a condition is true, and returns the last values that it carries.

    It takes the first condition, the first carried values, and then the body's other arguments.
    The body returns the next condition and the next carried values.
    """

    def carried_count(self) -> int:
        body: Any = self.body
        return len(results_of(body.graph)) - 1

    def _source(self, *calls: str) -> str:
        carried = ", ".join(self.argument_names()[1 : 1 + self.carried_count()])
        return (
            f"while bool({CONDITION}):\n"
            f"    {CONDITION}, {carried} = {calls[0]}\n"
            f"return ({carried},)\n"
        )


def called(model: nn.Module, node: fx.Node) -> ControlFlow | None:
    """The If or While that a node calls, if it calls one."""
    module = model.get_submodule(str(node.target)) if node.op == "call_module" else None
    return module if isinstance(module, ControlFlow) else None


def inner_graphs(
    model: nn.Module, call: fx.Node, stays_argument: Callable[[fx.Node], bool] = lambda _: False
) -> dict[str, fx.Graph]:
    """Each block's graph as if it were the model's own, with the model's paths for its weights.

    Args:
        stays_argument: Picks those of the caller's weights that the blocks go on being given.
    """
    module, graphs = called(model, call), {}
    assert module is not None
    for name, block, captured in module.captures(call):
        graph = graphs[name] = fx.Graph()
        copies = {}
        for node in placeholders(block.graph):
            outer = captured.get(node)
            if outer is None or outer.op != "get_attr" or stays_argument(outer):
                copies[node] = graph.node_copy(node)
        for node in block.graph.nodes:
            if node not in copies:
                copies[node] = graph.node_copy(captured.get(node, node), copies.__getitem__)
            if node.op in ("call_module", "get_attr"):
                copies[node].target = f"{call.target}.{name}.{node.target}"
    return graphs


def all_graphs(model: nn.Module, graph: fx.Graph) -> Iterator[fx.Graph]:
    """One of the model's graphs, and the inner graphs of its control flow at any depth."""
    yield graph
    for node in graph.find_nodes(op="call_module"):
        if called(model, node):
            for inner in inner_graphs(model, node).values():
                yield from all_graphs(model, inner)
