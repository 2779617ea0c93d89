"""What makes our BatchNorm layers pass for torch's, with tools such as `update_bn`."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from paddle_compat._torch import private
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import owner_name

_PROPERTIES = [
    *("momentum", "eps", "affine", "track_running_stats"),
    *("running_mean", "running_var", "num_batches_tracked"),
]

if TYPE_CHECKING:
    _Base = Layer  # mypy does not let a property override torch's attributes
else:

    class _Base(private.AnyBatchNorm, Layer):
        pass


class TorchBatchNorm(_Base):
    """Offers torch's attributes, **with torch's meanings**, over a layer's own state.

    So `momentum` weighs the new value, and None gives the mean of all batches. Paddle's momentum is
    `_momentum`, as in Paddle. Nothing here is in the state dict.
    """

    if TYPE_CHECKING:
        weight: Tensor | None
        bias: Tensor | None
        _mean: Tensor
        _variance: Tensor
        epsilon: float
        data_format: str
        use_global_stats: bool | None

    # TorchScript would compile the properties, and torch's loader would want a count.
    __constants__: list[str] = []  # noqa: RUF012
    __jit_unused_properties__ = _PROPERTIES
    _load_from_state_dict = Layer._load_from_state_dict
    _version = torch.nn.Module._version

    def __init__(self, paddles_momentum: float) -> None:
        Layer.__init__(self)
        self._momentum = paddles_momentum
        self._averages_batches = False
        self._averaged_batches = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_averages_batches": False, "_averaged_batches": 0, **state})
        if "momentum" in state:  # a pickle of 0.3.0, where it was Paddle's
            self._momentum = vars(self).pop("momentum")

    def _next_momentum(self) -> float:
        """Paddle's momentum for the call that is beginning."""
        if not (self._averages_batches and self.training):
            return self._momentum
        self._averaged_batches += 1
        return 1 - 1 / self._averaged_batches

    def reset_running_stats(self) -> None:
        """Frozen statistics stay, as no batch would ever replace them."""
        self._averaged_batches = 0
        if not self.use_global_stats:
            self._mean.zero_()
            self._variance.fill_(1)

    @property
    def momentum(self) -> float | None:
        return None if self._averages_batches else 1 - self._momentum

    @momentum.setter
    def momentum(self, weight_of_new: float | None) -> None:
        self._averages_batches = weight_of_new is None
        if weight_of_new is not None:
            self._momentum = 1 - float(weight_of_new)

    def _parts_that_torch_lacks(self) -> list[str]:
        parts = {
            "its activation": getattr(self, "act", None) is not None,
            f"data_format={self.data_format!r}": self.data_format[1] != "C",
            "use_global_stats": self.use_global_stats is not None,
        }
        return [name for name, has_it in parts.items() if has_it]

    def __getattr__(self, name: str) -> Any:
        if name != "eps":
            return super().__getattr__(name)
        raise AttributeError(
            f"{owner_name(self)}: torch's BatchNorm cannot stand for this layer, as it would lose "
            f"{' and '.join(self._parts_that_torch_lacks())}. To synchronise it, call "
            "paddle_compat.nn.SyncBatchNorm.convert_sync_batchnorm. Its epsilon is `epsilon`"
        )

    @property
    def eps(self) -> float:
        """Every tool that replaces the layer reads this, so it stops one that would lose a part."""
        if self._parts_that_torch_lacks():
            raise AttributeError  # Python goes on to `__getattr__`, which says why
        return self.epsilon

    @eps.setter
    def eps(self, value: float) -> None:
        self.epsilon = float(value)

    @property
    def affine(self) -> bool:
        return self.weight is not None or self.bias is not None

    @property
    def track_running_stats(self) -> bool:
        return True

    @property
    def running_mean(self) -> Tensor:
        return self._mean

    @property
    def running_var(self) -> Tensor:
        return self._variance

    @property
    def num_batches_tracked(self) -> Tensor:
        return torch.tensor(self._averaged_batches, device=self._mean.device)
