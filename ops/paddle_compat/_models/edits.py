"""Finds the changes to a loaded model that its weights do not hold, and a saved model would lose.

Users' pickles hold a snapshot, so a model that has not changed must keep its digests in every
release, ours and torch's.
"""

import hashlib
import operator
from collections.abc import Iterator
from types import SimpleNamespace

import torch
from torch import Tensor, fx, nn

from paddle_compat._models.module import LoadedModel
from paddle_compat._torch import private
from paddle_compat.nn import Dropout

_FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)


def snapshot(model: LoadedModel) -> SimpleNamespace:
    weights = model.state_dict().keys()
    constants = {name: each.clone() for name, each in model.named_buffers() if name not in weights}
    return SimpleNamespace(digests=dict(_digests(model, "")), constants=constants)


def find(model: LoadedModel, before: SimpleNamespace) -> str | None:
    """The first change since the snapshot, as a clause."""
    for path, digest in _digests(model, ""):
        if digest != before.digests.get(path):
            return f"its layer {path[:-1]!r} has changed" if path else "its graph has been edited"
    for name, constant in before.constants.items():
        if not _is_cast_of(operator.attrgetter(name)(model), constant):
            return f"its constant {name!r} has changed"
    return None


def _digests(module: nn.Module, path: str) -> Iterator[tuple[str, str]]:
    """What a module computes in eval mode, and then the same for each layer that it calls."""
    for name in private.WRAPPED_MODULES:
        module = dict(module.named_children()).get(name, module)
    graph = getattr(module, "graph", None)
    if isinstance(graph, fx.Graph):
        yield path, _digest(graph)
        called = {str(node.target) for node in graph.find_nodes(op="call_module")}
        children = [(name, module.get_submodule(name)) for name in sorted(called)]
    else:
        yield path, _kind(module)
        children = list(module.named_children())
    for name, child in children:
        yield from _digests(child, f"{path}{name}.")


def _kind(layer: nn.Module) -> str:
    """A dropout may be changed or removed for training, unless it scales in eval mode."""
    if type(layer) is Dropout and layer.mode == "downscale_in_infer" and layer.p:
        return f"Dropout({layer.p})"
    return "Identity" if type(layer) in (Dropout, nn.Dropout) else type(layer).__name__


def _digest(graph: fx.Graph) -> str:
    numbers = {node: f"%{number}" for number, node in enumerate(graph.nodes)}
    digest = hashlib.sha256()
    for node in graph.nodes:
        target = getattr(node.target, "__name__", node.target)
        args, kwargs = fx.map_arg((node.args, node.kwargs), numbers.__getitem__)
        digest.update(ascii((node.op, target, args, kwargs)).encode())
    return digest.hexdigest()


def _is_cast_of(tensor: Tensor, original: Tensor) -> bool:
    """Whether `model.to()` can account for any difference."""
    tensor, original = tensor.cpu(), original.cpu()
    dtypes = _FLOATS if original.is_floating_point() else (original.dtype,)
    casts = (original.to(dtype).to(tensor.dtype) for dtype in dtypes)
    return tensor.shape == original.shape and any(
        torch.allclose(tensor, each, rtol=0, atol=0, equal_nan=True) for each in casts
    )
