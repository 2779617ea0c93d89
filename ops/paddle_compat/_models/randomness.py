"""Which steps of a model's graph draw random numbers, and which outputs depend on them."""

import torch
from torch import fx, nn

# Every draw that a converter makes is a call of one of these, on torch's generator.
_DRAWING = (torch.rand, torch.randn, torch.randint, torch.multinomial, torch.poisson)


def is_draw(node: fx.Node) -> bool:
    """Whether it gives other values at every call, so that it must not be folded or merged."""
    return node.op == "call_function" and node.target in _DRAWING


def _has_draws(module: nn.Module) -> bool:
    graphs = (getattr(each, "graph", None) for each in module.modules())
    return any(any(map(is_draw, each.nodes)) for each in graphs if isinstance(each, fx.Graph))


def drawn_outputs(model: nn.Module, graph: fx.Graph) -> list[bool]:
    """For each output, whether it depends on a draw. Dropout does not count."""
    drawn: set[fx.Node] = set()
    for node in graph.nodes:
        calls_one = node.op == "call_module" and _has_draws(model.get_submodule(node.target))
        if is_draw(node) or calls_one or not drawn.isdisjoint(node.all_input_nodes):
            drawn.add(node)
    results = graph.output_node().args[0]
    return [each in drawn for each in (results if isinstance(results, tuple) else (results,))]
