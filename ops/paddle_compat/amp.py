"""Mixed precision, by torch's autocast and its lists of operators. As in Paddle, it needs a GPU."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch import Tensor

from paddle_compat._arguments import torch_dtype, unsupported
from paddle_compat.device import get_device

__all__ = ["GradScaler", "auto_cast", "decorate"]


def _is_on_gpu() -> bool:
    return get_device().startswith("gpu")


@contextlib.contextmanager
def _unchanged() -> Iterator[None]:
    yield


def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: str = "float16",
    use_promote: bool = True,
) -> Any:
    """A context or a decorator. Only level "O1" is supported, with no lists of one's own."""
    if not _is_on_gpu():
        return _unchanged()
    is_enabled = enable and level.upper() != "O0"
    if is_enabled and level.upper() != "O1":
        raise unsupported("amp.auto_cast", "level", level)
    if is_enabled and custom_white_list:
        raise unsupported("amp.auto_cast", "custom_white_list", custom_white_list)
    if is_enabled and custom_black_list:
        raise unsupported("amp.auto_cast", "custom_black_list", custom_black_list)
    if is_enabled and not use_promote:
        raise unsupported("amp.auto_cast", "use_promote", use_promote)
    return torch.autocast("cuda", torch_dtype(dtype), is_enabled)


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """At level "O1" there is nothing to convert, and Paddle reads no later argument either."""
    if level != "O1":
        raise unsupported("amp.decorate", "level", level)
    return models if optimizers is None else (models, optimizers)


class GradScaler(torch.amp.GradScaler):
    """torch's scaler, with Paddle's arguments. It does nothing unless the device is a GPU."""

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        is_enabled = enable and _is_on_gpu()
        if is_enabled and use_dynamic_loss_scaling and decr_every_n_nan_or_inf != 1:
            raise unsupported("amp.GradScaler", "decr_every_n_nan_or_inf", decr_every_n_nan_or_inf)
        super().__init__(
            "cuda", float(init_loss_scaling), incr_ratio, decr_ratio, incr_every_n_steps, is_enabled
        )
        self._fixed_scale = None if use_dynamic_loss_scaling else float(init_loss_scaling)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        super().update(self._fixed_scale if new_scale is None else new_scale)

    def minimize(self, optimizer: torch.optim.Optimizer, *losses: Tensor) -> None:
        """``step`` and then ``update``. The loss has been through ``backward`` already."""
        self.step(optimizer)
        self.update()

    def is_enable(self) -> bool:
        return self.is_enabled()
