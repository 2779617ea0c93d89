"""Losses as layers. ``name`` is accepted and ignored."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from paddle_compat._arguments import as_int
from paddle_compat._defaults import layer_release
from paddle_compat.nn import functional
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._settings import Stateless, one_of, show


class _Loss(Layer):
    if TYPE_CHECKING:
        weight: Tensor | None
        pos_weight: Tensor | None

    def __init__(self, reduction: str, **weights: Tensor | None) -> None:
        """As in Paddle, a weight is left out of the state dict unless it is a parameter."""
        super().__init__()
        self.reduction = one_of(self, "reduction", reduction, ["none", "mean", "sum"])
        for name, weight in weights.items():
            if isinstance(weight, torch.nn.Parameter):
                self.register_parameter(name, weight)
            else:
                self.register_buffer(name, weight, persistent=False)

    def extra_repr(self) -> str:
        return show(self, "reduction")


class CrossEntropyLoss(_Loss):
    """Applies :func:`paddle_compat.nn.functional.cross_entropy`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        super().__init__(reduction, weight=weight)
        self.ignore_index = as_int(ignore_index)
        self.soft_label = soft_label
        self.axis = as_int(axis)
        self.use_softmax = use_softmax
        self.label_smoothing = float(label_smoothing)
        self.version = layer_release("nn.CrossEntropyLoss", version)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
            None,
            self.version,
        )


class BCELoss(_Loss):
    """Applies :func:`paddle_compat.nn.functional.binary_cross_entropy`."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(reduction, weight=weight)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.binary_cross_entropy(input, label, self.weight, self.reduction)


class BCEWithLogitsLoss(_Loss):
    """Applies :func:`paddle_compat.nn.functional.binary_cross_entropy_with_logits`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
        version: str | None = None,
    ) -> None:
        super().__init__(reduction, weight=weight, pos_weight=pos_weight)
        self.version = layer_release("nn.BCEWithLogitsLoss", version)

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            logit, label, self.weight, self.reduction, self.pos_weight, None, self.version
        )


class SmoothL1Loss(_Loss):
    """Applies :func:`paddle_compat.nn.functional.smooth_l1_loss`."""

    def __init__(
        self, reduction: str = "mean", delta: float = 1.0, name: str | None = None
    ) -> None:
        super().__init__(reduction)
        self.delta = float(delta)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.smooth_l1_loss(input, label, self.reduction, self.delta)


class CTCLoss(_Loss):
    """Applies :func:`paddle_compat.nn.functional.ctc_loss`."""

    def __init__(self, blank: int = 0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.blank = as_int(blank)

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        return functional.ctc_loss(
            log_probs,
            labels,
            input_lengths,
            label_lengths,
            self.blank,
            self.reduction,
            norm_by_times,
        )


class L1Loss(_Loss):
    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.l1_loss(input, label, self.reduction)


class MSELoss(_Loss):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.mse_loss(input, label, self.reduction)


class NLLLoss(_Loss):
    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, weight=weight)
        self.ignore_index = as_int(ignore_index)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.nll_loss(input, label, self.weight, self.ignore_index, self.reduction)


class KLDivLoss(Stateless):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.kl_div(input, label, self.reduction)


class MarginRankingLoss(Stateless):
    def __init__(
        self, margin: float = 0.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(margin=margin, reduction=reduction)

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return functional.margin_ranking_loss(input, other, label, self.margin, self.reduction)
