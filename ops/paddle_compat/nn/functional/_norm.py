"""Normalisations that keep no statistics."""

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat import _direct
from paddle_compat._arguments import Ints, as_ints
from paddle_compat._data_format import from_torch, is_channels_last, to_torch


def normalize(
    x: Tensor, p: float = 2, axis: int = 1, epsilon: float = 1e-12, name: str | None = None
) -> Tensor:
    """``x`` over its ``p``-norm along ``axis``, or over ``epsilon`` if that is more."""
    return functional.normalize(x, p, axis, epsilon)


def layer_norm(
    x: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Normalise the last axes. ``weight`` and ``bias`` are 1-D, however many those are."""
    return _direct.layer_norm(x, as_ints(normalized_shape), weight, bias, epsilon)


def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each sample's groups of channels."""
    out = torch.group_norm(to_torch(x, data_format), num_groups, weight, bias, epsilon)
    return from_torch(out, data_format)


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each sample's channels. As in Paddle, it neither uses nor keeps statistics."""
    if is_channels_last(data_format):  # Paddle would take the rows for channels
        raise NotImplementedError("paddle_compat.nn.functional.instance_norm: put channels first")
    return normalize_instances(x, x.dim(), weight, bias, eps)


def normalize_instances(
    x: Tensor, rank: int, weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> Tensor:
    if rank == 2:  # each element is its own mean
        zeros = x - x if weight is None else (x - x) * weight
        return zeros if bias is None else zeros + bias
    # The image is flattened, since torch misreads a channels-last gradient for a batch of one.
    out = torch.instance_norm(x.flatten(2), weight, bias, None, None, True, 0.0, epsilon, False)
    return out.reshape_as(x)


def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """``x / (k + alpha * m) ** beta``, where m is the mean square of ``size`` channels."""
    out = functional.local_response_norm(to_torch(x, data_format), size, alpha, beta, k)
    return from_torch(out, data_format)
