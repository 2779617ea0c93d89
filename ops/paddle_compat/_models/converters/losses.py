"""Losses, for each sample or element. Paddle saves their weights and reductions apart."""

import torch
from torch import Tensor

from paddle_compat import nn
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Value

ops = torch.ops.paddle_compat

_IGNORED_LABEL = -100


@converts(
    Op("softmax_with_cross_entropy", outputs=("Softmax", "Loss"), ignores="numeric_stable_mode"),
    pir=Op("cross_entropy_with_softmax", ignores="numeric_stable_mode"),
)
def cross_entropy_with_softmax(
    logits: Value,
    label: Value,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = _IGNORED_LABEL,
    axis: int = -1,
    version: str,
) -> tuple[Tensor, Tensor]:
    """As in Paddle, no gradient comes back through the softmax."""
    ignored = _IGNORED_LABEL if soft_label else ignore_index
    options = (ignored, "none", soft_label, axis, use_softmax)
    loss = ops.cross_entropy(logits, label, None, *options, version=version)
    softmax = logits.detach().softmax(axis) if use_softmax else logits.detach()
    return softmax, loss


@converts(Op("cross_entropy", "cross_entropy2", outputs="Y"))
def cross_entropy(
    x: Value,
    label: Value,
    *,
    soft_label: bool = False,
    ignore_index: int = _IGNORED_LABEL,
    version: str,
) -> Tensor:
    """`x` holds probabilities, and not logits."""
    return cross_entropy_with_softmax(
        x,
        label,
        soft_label=soft_label,
        use_softmax=False,
        ignore_index=ignore_index,
        version=version,
    )[1]


@converts("bce_loss", pir="bce_loss")
def bce_loss(x: Value, label: Value) -> Tensor:
    return ops.binary_cross_entropy(x, label, None, "none")


@converts("sigmoid_cross_entropy_with_logits", pir="sigmoid_cross_entropy_with_logits")
def sigmoid_cross_entropy_with_logits(
    x: Value,
    label: Value,
    pos_weight: Value | None,
    *,
    normalize: bool = False,
    ignore_index: int = _IGNORED_LABEL,
    version: str,
) -> Tensor:
    """Paddle's Python function has already made `pos_weight` into (weight - 1) * label + 1."""
    if pos_weight is None:
        loss = ops.binary_cross_entropy_with_logits(x, label, None, "none", version=version)
    else:  # with labels of 1 the weight is not mixed again; the real label adds a linear term
        arguments = (x, torch.ones_like(x), None, "none", pos_weight)
        loss = ops.binary_cross_entropy_with_logits(*arguments, version=version)
        loss = loss + (1 - label.detach()) * x
    is_kept = label != ignore_index
    loss = torch.where(is_kept, loss, 0.0)
    return loss / is_kept.sum().clamp_min(1) if normalize else loss


@converts("huber_loss", pir="huber_loss")
def huber_loss(x: Value, y: Value, *, delta: float) -> Tensor:
    return ops.smooth_l1_loss(x, y, "none", delta)


@converts(Op("warpctc", outputs="Loss"), pir="warpctc")
def warpctc(
    logits: Value,
    label: Value,
    logits_length: Value,
    label_length: Value,
    *,
    blank: int = 0,
    norm_by_times: bool = False,
) -> Tensor:
    lengths = (logits_length.flatten(), label_length.flatten())
    return ops.ctc_loss(logits, label, *lengths, blank, norm_by_times, "none").unsqueeze(1)


@converts("label_smooth", pir="label_smooth")
def label_smooth(x: Value, prior_dist: Value | None, *, epsilon: float = 0.0) -> Tensor:
    return nn.functional.label_smooth(x, prior_dist, epsilon)


@converts(pir="mean_all")
def mean_all(x: Value) -> Tensor:
    """Paddle saves this operator only as the reduction of a loss."""
    return x.mean()
