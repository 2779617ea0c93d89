"""``optimize``: a faster copy of a loaded model, for inference only."""

import copy
import gc
import operator
from collections import Counter
from typing import Any

import torch
from torch import Tensor, fx

from paddle_compat._models import control_flow, kernel_layouts
from paddle_compat._models.control_flow import ControlFlow, OptimizedBlock
from paddle_compat._models.generated import Optimized, public_class
from paddle_compat._models.module import LoadedModel, OptimizedModel
from paddle_compat._models.names import Namespace

_WORTH_COLLECTING = 16 << 20  # bytes of weights. A collection takes about 0.1 s.


def optimize(module: torch.nn.Module, *, cuda_graphs: bool = False) -> OptimizedModel:
    """Returns a faster copy of a model from ``load_model``, which computes what its eval mode does.

    Constants, BatchNorms, scales and biases are folded into the weights, and on the CPU the graph
    runs in one C++ call. Nothing is compiled, and sizes that varied still do, at no extra cost.
    The copy has no parameters and no hooks, and stays in eval mode.

    Args:
        cuda_graphs: On a GPU, capture a CUDA graph in the first call with each input shape, and
            replay it in later calls. Each call's results are its own.

    Raises:
        TypeError: If the module is not one that ``load_model`` returned.
    """
    if not isinstance(module, LoadedModel):
        raise TypeError(
            "paddle_compat.optimize: module must come from load_model, but it is a "
            f"{type(module).__name__}; if it holds a loaded model, optimize that part"
        )
    model = OptimizedModel()
    model._uses_cuda_graphs = bool(cuda_graphs)
    model.paddle_names = {}
    model.input_names, model.output_names = dict(module.input_names), list(module.output_names)
    # Outside inference mode, a tensor made in it could be neither edited nor saved for a gradient.
    with torch.inference_mode(False), torch.no_grad(), torch.autocast("cpu", enabled=False):
        graph = frozen_copy(model, module, module.graph)
        # If the caller keeps no reference either, each kernel is freed once it has been folded.
        del module
        if sum(each.nbytes for each in model.buffers()) > _WORTH_COLLECTING:
            gc.collect()  # a GraphModule refers to itself
        _fold(model, graph)
    return model


def _fold(target: Optimized, graph: fx.Graph) -> None:
    """Gives a model or a block the folded form of its `frozen_copy`."""
    from paddle_compat._models import rewrites

    kernels = filter(_is_kernel, target.buffers(recurse=False))
    borrowed = {each.untyped_storage().data_ptr() for each in kernels}
    rewrites.rewrite(target, graph, rewrites.FOLDS)
    target.graph = graph
    used = {node.target for node in graph.nodes if node.op in ("get_attr", "call_module")}
    for name, _ in [*target.named_children(), *target.named_buffers("", False, False)]:
        if name not in used:
            delattr(target, name)
    kernel_layouts.lay_out(target, used)
    for name, buffer in [*target.named_buffers("", False, False)]:
        if buffer.untyped_storage().data_ptr() in borrowed:
            setattr(target, name, buffer.clone())


def _is_kernel(weight: Tensor) -> bool:
    """Most are folded into new tensors, so `_fold` copies only those that are left."""
    return weight.dim() == 4


def frozen_copy(target: Optimized, original: LoadedModel, plain: fx.Graph) -> fx.Graph:
    """The graph in eval mode, with each tensor as a buffer at the top of `target`.

    They are copies, except that a convolution's kernel is still the original's.
    """
    graph, names, paths = fx.Graph(), Namespace(dir(target)), dict[str, str]()
    values: dict[fx.Node, Any] = {}

    def copied(path: str) -> str:
        if path not in paths:
            paths[path] = names.attribute(path)
            member = operator.attrgetter(path)(original)
            if isinstance(member, Tensor):
                weight = member.detach()
                target.register_buffer(
                    paths[path], weight if _is_kernel(weight) else weight.clone()
                )
            else:
                target.add_module(paths[path], copy.deepcopy(member))
        return paths[path]

    for node in plain.nodes:
        if _is_mode(node):
            values[node] = False
        elif module := control_flow.called(original, node):
            name, twin = names.attribute(node.name), _optimized(module, original, node)
            target.add_module(name, twin)
            given = module.by_name(node.args)
            args = fx.map_arg(tuple(map(given.get, twin.argument_names())), values.__getitem__)
            values[node] = graph.call_module(name, args)
        else:
            values[node] = graph.node_copy(node, values.__getitem__)
            if node.op in ("get_attr", "call_module"):
                values[node].target = copied(node.target)
    for node in graph.find_nodes(op="get_attr"):
        if not node.users:  # a block has taken it
            graph.erase_node(node)
    target.eval()
    return graph


def _is_mode(node: fx.Node) -> bool:
    return node.op == "get_attr" and str(node.target).rpartition(".")[2] == "training"


def _optimized(module: ControlFlow, original: LoadedModel, call: fx.Node) -> ControlFlow:
    """A weight that is used in several places stays an argument, so that it is held once."""
    uses = Counter(each for *_, captured in module.captures(call) for each in captured.values())

    def is_shared(weight: fx.Node) -> bool:
        return not _is_mode(weight) and (len(weight.users) > 1 or uses[weight] > 1)

    blocks = {}
    for name, graph in control_flow.inner_graphs(original, call, is_shared).items():
        blocks[name] = OptimizedBlock()
        _fold(blocks[name], frozen_copy(blocks[name], original, graph))
    return public_class(module).of(blocks)
