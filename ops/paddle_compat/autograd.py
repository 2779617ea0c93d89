"""Gradients on request, and layers with a backward pass of their own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, enable_grad, is_grad_enabled, no_grad, set_grad_enabled

from paddle_compat._arguments import unsupported

__all__ = [
    "PyLayer", "backward", "enable_grad", "grad", "is_grad_enabled", "no_grad", "set_grad_enabled",
]  # fmt: skip

Tensors = Tensor | Sequence[Tensor]


def _listed(tensors: Any) -> list[Any]:
    return list(tensors) if isinstance(tensors, (list, tuple)) else [tensors]


def _seeds(outputs: list[Tensor], given: Any) -> list[Tensor]:
    """An omitted gradient is all ones, whatever the output's shape."""
    pairs = zip(outputs, [None] * len(outputs) if given is None else _listed(given), strict=True)
    return [torch.ones_like(output) if seed is None else seed for output, seed in pairs]


def backward(tensors: Tensors, grad_tensors: Any = None, retain_graph: bool = False) -> None:
    outputs = _listed(tensors)
    torch.autograd.backward(outputs, _seeds(outputs, grad_tensors), retain_graph)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | None = None,
) -> list[Tensor]:
    if not only_inputs:
        raise unsupported("grad", "only_inputs", only_inputs)
    if no_grad_vars is not None:
        raise unsupported("grad", "no_grad_vars", no_grad_vars)
    roots = _listed(outputs)
    seeds = _seeds(roots, grad_outputs)
    return list(
        torch.autograd.grad(
            roots, _listed(inputs), seeds, retain_graph, create_graph, allow_unused=allow_unused
        )
    )


class _Context:
    """What a PyLayer's methods get as `ctx`. They may keep any attribute on it."""

    def __init__(self, torchs: Any) -> None:
        self.save_for_backward = torchs.save_for_backward
        self.mark_non_differentiable = torchs.mark_non_differentiable
        self.set_materialize_grads = torchs.set_materialize_grads
        self._torchs = torchs

    def saved_tensor(self) -> tuple[Tensor, ...]:
        return self._torchs.saved_tensors


class _Function(torch.autograd.Function):
    """Runs a PyLayer. The last of `values` are the keyword arguments that `names` lists."""

    @staticmethod
    def forward(ctx: Any, layer: Any, names: tuple[str, ...], *values: Any) -> Any:
        context, count = _Context(ctx), len(values) - len(names)
        results = layer.forward(
            context, *values[:count], **dict(zip(names, values[count:], strict=True))
        )
        ctx.layer, ctx.are_tensors = layer, [isinstance(each, Tensor) for each in values]
        # Only the attributes are kept, because a cycle through `ctx` would hold the saved tensors.
        own = vars(_Context(ctx))
        ctx.kept = {name: value for name, value in vars(context).items() if name not in own}
        results = tuple(results) if isinstance(results, list) else results
        ctx.gives_tensors = [isinstance(each, Tensor) for each in _listed(results)]
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        context = _Context(ctx)
        vars(context).update(ctx.kept)
        pairs = zip(gradients, ctx.gives_tensors, strict=True)
        found = _listed(ctx.layer.backward(context, *(each for each, kept in pairs if kept)))
        if len(found) != sum(ctx.are_tensors):
            raise ValueError(
                f"paddle_compat.autograd.PyLayer: {ctx.layer.__name__}.backward must give "
                f"{sum(ctx.are_tensors)} gradients, one for each tensor, but it gave {len(found)}"
            )
        return None, None, *(found.pop(0) if is_tensor else None for is_tensor in ctx.are_tensors)


class PyLayer:
    """A subclass has static methods ``forward(ctx, ...)`` and ``backward(ctx, ...)``.

    ``backward`` gives a gradient for each argument that is a tensor.
    """

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        values = (*args, *kwargs.values())
        nested = [item for each in values if isinstance(each, (list, tuple)) for item in each]
        if any(isinstance(item, Tensor) and item.requires_grad for item in nested):
            raise NotImplementedError(
                "paddle_compat.autograd.PyLayer: a tensor in a list would get no gradient; "
                "pass each as an argument of its own"
            )
        return _Function.apply(cls, tuple(kwargs), *values)
