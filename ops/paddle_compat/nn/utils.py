"""The functions of ``paddle.nn.utils``. ``name`` is ignored where it names no parameter."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.nn.utils.weight_norm import WeightNorm

from paddle_compat._arrays import copy_into
from paddle_compat.nn._common import Linear
from paddle_compat.nn._conv import TransposedConvolution

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "remove_weight_norm",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]

M = TypeVar("M", bound=Module)


class PaddleWeightNorm(WeightNorm):
    """torch's hook, but for lengths that are a vector, as in Paddle's files."""

    def compute_weight(self, module: Module) -> Tensor:
        direction, lengths = (getattr(module, self.name + suffix) for suffix in ("_v", "_g"))
        norms = torch.norm_except_dim(direction, 2, self.dim)
        return direction * (lengths.reshape(norms.shape) / norms.clamp_min(1e-12))


def weight_norm(layer: M, name: str = "weight", dim: int | None = 0) -> M:
    """Replaces the parameter by a direction, ``NAME_v``, and its lengths along ``dim``, ``NAME_g``.

    With a ``dim`` of None or -1 there is one length for the whole tensor.
    """
    weight = layer.get_parameter(name)
    hook = PaddleWeightNorm(name, -1 if dim in (None, -1) else range(weight.dim())[dim or 0])
    lengths = torch.norm_except_dim(weight.detach(), 2, hook.dim)
    delattr(layer, name)
    layer.register_parameter(f"{name}_v", Parameter(weight.detach()))
    layer.register_parameter(
        f"{name}_g", Parameter(lengths.flatten() if lengths.dim() else lengths)
    )
    setattr(layer, name, hook.compute_weight(layer))
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: M, name: str = "weight") -> M:
    return torch.nn.utils.remove_weight_norm(layer, name)


def spectral_norm(
    layer: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Divides the parameter by its largest singular value. ``dim`` is by default the outputs'."""
    if dim is None:
        dim = 1 if isinstance(layer, Linear | TransposedConvolution) else 0
    return torch.nn.utils.spectral_norm(layer, name, n_power_iterations, eps, dim)


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of their values, as a new leaf."""
    return torch.cat([each.detach().flatten() for each in parameters]).requires_grad_()


def vector_to_parameters(vec: Tensor, parameters: Sequence[Any], name: str | None = None) -> None:
    parts = vec.detach().split([each.numel() for each in parameters])
    copy_into([(each, part.view_as(each)) for each, part in zip(parameters, parts, strict=True)])
