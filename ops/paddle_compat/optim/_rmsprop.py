"""Paddle's RMSProp with the manners of one of torch's optimizers."""

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from paddle_compat import optimizer
from paddle_compat._param_attr import L2Decay
from paddle_compat.optimizer._base import Group
from paddle_compat.optimizer._batch import Rules
from paddle_compat.optimizer._numbers import decay_coefficient

_USE_A_FUNCTION = "call clip_grad_by_norm_ or clip_grad_by_global_norm_ before step()"

# Keys that a group of Paddle's or of torch's RMSprop may have. A torch optimizer would keep
# them and never read them.
_FOREIGN_KEYS = {
    "learning_rate": 'give "lr", which is the rate itself where Paddle\'s key is a multiplier',
    "grad_clip": _USE_A_FUNCTION,
    "alpha": 'give "rho"',
    "eps": 'give "epsilon"',
    "maximize": "negate the loss",
}


class RMSProp(optimizer.RMSProp):
    """:class:`optimizer.RMSProp` for code that builds any of torch's optimizers.

    Like those, it takes the parameters first, reads no ``ParamAttr``, and steps whatever has a
    gradient.

    Args:
        params: Parameters, or groups such as :func:`param_groups` gives.
        learning_rate: The rate, which groups hold as ``"lr"``. Needless if each group has one.
        weight_decay: A number or an ``L2Decay``.
        grad_clip: Must be None: call a clipping function before ``step``.
        lr: torch's name for ``learning_rate``.
    """

    _STEPS_FROZEN = True

    def __init__(
        self,
        params: ParamsT,
        learning_rate: float | None = None,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        weight_decay: float | L2Decay | None = None,
        grad_clip: None = None,
        name: str | None = None,
        *,
        lr: float | None = None,
    ) -> None:
        if grad_clip is not None:
            raise ValueError(f"{self._prefix}grad_clip must be None; {_USE_A_FUNCTION}")
        if learning_rate is not None and lr is not None:
            raise TypeError(f"{self._prefix}give learning_rate or lr, but not both")
        rate = learning_rate if lr is None else lr
        decay = decay_coefficient(self._owner, weight_decay)
        # Paddle's part checks the options. torch's then takes the groups, and keeps those dicts.
        super().__init__(rate or 0.0, rho, epsilon, momentum, centered, [{"params": []}], decay)
        defaults = {**self.defaults, "lr": None} if rate is None else self.defaults
        torch.optim.Optimizer.__init__(self, params, defaults)

    def add_param_group(self, param_group: Group) -> None:
        for key, advice in _FOREIGN_KEYS.items():
            if key in param_group:
                raise ValueError(f'{self._prefix}a group cannot have "{key}"; {advice}')
        if param_group.get("lr", self.defaults["lr"]) is None:
            raise TypeError(
                f'{self._prefix}learning_rate must be given, unless each group has "lr"'
            )
        if "weight_decay" in param_group:
            decay = decay_coefficient(self._owner, param_group["weight_decay"])
            param_group["weight_decay"] = decay
        param_group.update(self._checked_options(param_group))
        torch.optim.Optimizer.add_param_group(self, param_group)

    def _rules_of(self, parameters: list[Tensor]) -> list[Rules]:
        return [Rules()] * len(parameters)
