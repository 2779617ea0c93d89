"""Paddle's gradient clipping by norm.

Both functions take modules and refuse bare parameters, as `need_clip` may be kept on the layer.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import Module

from paddle_compat._param_attr import non_negative
from paddle_compat.nn._clip import global_norm, scaling, squared_norms
from paddle_compat.nn._parameters import settings_by_parameter
from paddle_compat.optimizer._numbers import check_real


@torch.no_grad()
def clip_grad_by_norm_(model: Module | Iterable[Module], clip_norm: float) -> None:
    """Paddle's ``ClipGradByNorm``: scale each gradient down to a 2-norm of ``clip_norm``.

    Gradients within the limit, and those with ``need_clip=False``, stay as they are.

    Args:
        model: A module, or a list of modules.
        clip_norm: The largest norm that one gradient may have.
    """
    owner = "optim.clip_grad_by_norm_"
    clip_norm = non_negative(owner, "clip_norm", clip_norm, finite=False)
    for alike in _by_kind(owner, _gradients(owner, model)):
        factors = scaling(squared_norms(alike).sqrt(), clip_norm)
        for gradient, factor in zip(alike, factors, strict=True):
            _scale(gradient, factor)


@torch.no_grad()
def clip_grad_by_global_norm_(model: Module | Iterable[Module], clip_norm: float) -> Tensor:
    """Paddle's ``ClipGradByGlobalNorm``: scale all gradients by ``min(1, clip_norm / norm)``.

    ``norm`` is the 2-norm of all of them together. Those with ``need_clip=False`` are neither
    counted nor scaled. Unlike ``torch.nn.utils.clip_grad_norm_``, it adds nothing to the divisor.

    Args:
        model: A module, or a list of modules.
        clip_norm: The largest norm that the gradients may have together.

    Returns:
        The norm before clipping.
    """
    owner = "optim.clip_grad_by_global_norm_"
    clip_norm = non_negative(owner, "clip_norm", clip_norm, finite=False)
    gradients = _gradients(owner, model)
    if not gradients:
        return torch.zeros(())
    norm = global_norm(_by_kind(owner, gradients))
    factor = scaling(norm, clip_norm)
    for gradient in gradients:
        _scale(gradient, factor.to(gradient.device))
    return norm


def _gradients(owner: str, model: Module | Iterable[Module]) -> list[Tensor]:
    """The dense tensors to scale: for a sparse gradient, a view of its values."""
    gradients = []
    for parameter, settings in settings_by_parameter(owner, model).items():
        gradient = parameter.grad
        if gradient is None or not (settings.need_clip and parameter.requires_grad):
            continue
        if gradient.is_sparse:
            parameter.grad = gradient = gradient.coalesce()  # a repeated row counts as its sum
        gradients.append(gradient if gradient.layout == torch.strided else gradient.values())
    return gradients


def _by_kind(owner: str, gradients: list[Tensor]) -> list[list[Tensor]]:
    """Lists of one device and one dtype."""
    kinds: dict[tuple[object, ...], list[Tensor]] = {}
    for gradient in gradients:
        check_real(owner, gradient)
        kinds.setdefault((gradient.device, gradient.dtype), []).append(gradient)
    return list(kinds.values())


def _scale(gradient: Tensor, factor: Tensor) -> None:
    if gradient.element_size() < 4:  # in place, a GPU would round the factor to the half type
        gradient.copy_(gradient.float() * factor)
    else:
        gradient.mul_(factor)
