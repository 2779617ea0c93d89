"""Losses. ``reduction`` is ``"mean"``, ``"sum"`` or ``"none"``."""

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat import _direct
from paddle_compat._arguments import as_float
from paddle_compat._defaults import release
from paddle_compat.nn.functional._common import one_hot


def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """The cross entropy of logits, or without ``use_softmax`` of probabilities.

    The classes are on ``axis``, by default the **last**. A hard label may have that axis, with size
    1. A soft label's sample has the weight ``label @ weight``. From ``version`` 3.0, a mean counts
    ignored labels if ``ignore_index`` is negative.
    """
    return _direct.cross_entropy(
        input,
        label,
        weight,
        ignore_index,
        reduction,
        soft_label,
        axis,
        use_softmax,
        as_float(label_smoothing),
        version=release(version),
    )


def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The cross entropy of probabilities. ``weight`` gets a gradient, and ``label`` does not."""
    return _direct.binary_cross_entropy(input, label, weight, reduction)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """:func:`binary_cross_entropy` of ``sigmoid(logit)``. A label of -100 costs nothing.

    ``pos_weight`` has torch's meaning only from ``version`` 3.0. From then on, without it, the
    gradient at a logit of exactly 0 is 1 too low.
    """
    return _direct.binary_cross_entropy_with_logits(
        logit, label, weight, reduction, pos_weight, version=release(version)
    )


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Huber's loss, which is ``delta`` times torch's function of this name."""
    return _direct.smooth_l1_loss(input, label, reduction, as_float(delta))


def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
) -> Tensor:
    """The CTC loss. Despite its name, ``log_probs`` holds **logits**, as ``[time, batch, class]``.

    A label that is too long for its input costs nothing. ``norm_by_times`` divides the gradient,
    and not the loss, by each input's length.
    """
    return _direct.ctc_loss(
        log_probs, labels, input_lengths, label_lengths, blank, norm_by_times, reduction
    )


def _reduced(owner: str, losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(
            f"paddle_compat.nn.functional.{owner}: reduction must be mean, sum or none, "
            f"but it is {reduction}"
        )
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    return _reduced("l1_loss", (input - label).abs(), reduction)


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    return (input - label).square()


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    return _reduced("mse_loss", square_error_cost(input, label), reduction)


def kl_div(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """``input`` holds logarithms. ``label`` gets no gradient, and costs nothing unless positive.

    The reduction ``"batchmean"`` divides the sum by the first size.
    """
    label = label.detach()
    losses = torch.where(label > 0, label * (label.log() - input), 0.0)
    if reduction == "batchmean":
        return losses.sum() / input.size(0) if input.dim() > 0 else losses
    return _reduced("kl_div", losses, reduction)


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The classes are on axis 1. If every label is ignored, the mean is 0."""
    label = label.reshape(input.shape[:1] + input.shape[2:]).long()
    weight = None if weight is None else weight.detach()
    losses = functional.nll_loss(input, label, weight, ignore_index=ignore_index, reduction="none")
    if reduction != "mean":
        return _reduced("nll_loss", losses, reduction)
    is_kept = label != ignore_index
    total = is_kept.sum() if weight is None else (weight[label * is_kept] * is_kept).sum()
    return losses.sum() / total.masked_fill(total == 0, 1)


def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    return _reduced("margin_ranking_loss", ((other - input) * label + margin).relu(), reduction)


def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-4, name: str | None = None
) -> Tensor:
    """The cross entropy of each probability, with ``epsilon`` inside the logarithms."""
    label = label.detach()
    return -label * (input + epsilon).log() - (1 - label) * (1 - input + epsilon).log()


def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-5, name: str | None = None
) -> Tensor:
    """``input`` has the classes last, where ``label`` has an axis of size 1."""
    predicted, wanted = input.flatten(1), one_hot(label, input.size(-1)).flatten(1)
    overlap, sizes = (predicted * wanted).sum(1), predicted.sum(1) + wanted.sum(1)
    return (1 - overlap * 2 / (sizes + epsilon)).mean()


def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
    version: str | None = None,
) -> Tensor:
    """The cross entropy, weighted towards hard samples, and divided by ``normalizer``."""
    losses = binary_cross_entropy_with_logits(logit, label, None, "none", None, None, version)
    probability = logit.sigmoid()
    rightness = probability * label + (1 - probability) * (1 - label)
    losses = (1 - rightness).pow(gamma) * ((alpha * label + (1 - alpha) * (1 - label)) * losses)
    losses = losses if normalizer is None else losses / normalizer
    return _reduced("sigmoid_focal_loss", losses, reduction)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
    version: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Each sample's loss, with a class axis of size 1. The softmax passes no gradient back."""
    label = label.unsqueeze(axis) if label.dim() < logits.dim() else label
    ignored = -100 if soft_label else ignore_index
    loss = cross_entropy(logits, label, None, ignored, "none", soft_label, axis, version=version)
    return (loss, logits.detach().softmax(axis)) if return_softmax else loss
