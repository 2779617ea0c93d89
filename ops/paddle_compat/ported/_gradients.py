"""Paddle's `stop_gradient`, on a torch tensor."""

import torch
from torch import Tensor

from paddle_compat._torch import private

# Attributes that this module gives a tensor.
_BEFORE_STOP = "_paddle_compat_before_stop"  # the tensor as it was before its gradient was stopped
_NEVER_PASSES = "_paddle_compat_never_passes"


def stop(x: Tensor) -> None:
    """Later uses of `x`, by any of its names, pass no gradient. Earlier uses still do."""
    if not x.requires_grad:
        return
    if x.is_leaf and isinstance(x, torch.nn.Parameter):
        _freeze(x)
    elif torch.compiler.is_exporting() or torch.jit.is_tracing():
        x.detach_()
    elif torch.compiler.is_compiling():
        torch.compiler.disable(_cut)(x)
    else:
        _cut(x)


def _cut(x: Tensor) -> None:
    """`detach_` would refuse a view, and would spoil the backward of what has used `x` already."""
    if x.is_leaf:
        _freeze(x)
        return
    other = x.detach()
    private.swap_contents(x, other)
    setattr(x, _BEFORE_STOP, other)


def _freeze(leaf: Tensor) -> None:
    """torch drops the gradient that reaches a frozen leaf from an earlier use. A hook keeps it.

    The hook is on the node through which those uses reach the leaf, and lives as long as they do.
    """

    def accumulate(gradients: tuple[Tensor | None, ...]) -> None:
        (gradient,) = gradients
        if gradient is not None and not leaf.requires_grad:
            leaf.grad = gradient.clone() if leaf.grad is None else leaf.grad + gradient

    if not (torch.compiler.is_compiling() or torch.is_inference_mode_enabled()):
        node = torch.autograd.graph.get_gradient_edge(leaf).node
        notes: dict[str, bool] = node.metadata  # type: ignore[assignment]
        if __name__ not in notes:
            notes[__name__] = True
            node.register_prehook(accumulate)
    leaf.requires_grad_(False)


def let_pass(x: Tensor) -> None:
    if x.requires_grad or hasattr(x, _NEVER_PASSES):
        return
    if hasattr(x, _BEFORE_STOP):
        private.swap_contents(x, vars(x).pop(_BEFORE_STOP))
    elif x.is_floating_point() or x.is_complex():
        x.requires_grad_(True)


def never_pass(x: Tensor) -> None:
    """Makes `let_pass` leave it alone, as for a BatchNorm's statistics."""
    setattr(x, _NEVER_PASSES, True)
