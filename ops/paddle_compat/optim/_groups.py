"""From each parameter's ParamAttr to the parameter groups of a torch optimizer."""

from collections.abc import Iterable

import torch
from torch.nn import Module

from paddle_compat._param_attr import L2Decay, non_negative
from paddle_compat.nn._parameters import settings_by_parameter
from paddle_compat.optim._l2_hooks import KEY, ParamGroup
from paddle_compat.optimizer._numbers import as_attribute, decay_coefficient

_OWNER = "optim.param_groups"


def param_groups(
    model: Module | Iterable[Module],
    lr: float,
    weight_decay: float | L2Decay | None = None,
    decoupled: bool = False,
) -> list[ParamGroup]:
    """Group a model's parameters by their ``ParamAttr``, for any torch optimizer.

    Every group has its own ``lr``, so the optimizer's has no effect. Frozen parameters are
    included, and train once they are unfrozen.

    Args:
        model: A module, or a list of modules.
        lr: The learning rate, which each ``ParamAttr.learning_rate`` multiplies.
        weight_decay: The decay of the parameters that have no regularizer. By default it is the
            optimizer's.
        decoupled: True for AdamW. Every parameter then gets ``weight_decay``, and a regularizer's
            term is added to the gradient as well.
    """
    lr = non_negative(_OWNER, "lr", lr)
    decay = None if weight_decay is None else decay_coefficient(_OWNER, weight_decay)
    if not isinstance(decoupled, bool):
        raise TypeError(
            f"paddle_compat.{_OWNER}: decoupled must be True or False, but it is {decoupled!r}"
        )
    settings = settings_by_parameter(_OWNER, model)
    if any(each.l1_decay for each in settings.values()):
        raise ValueError(
            f"paddle_compat.{_OWNER}: torch's optimizers cannot apply a ParamAttr's L1Decay; "
            "use one from paddle_compat.optimizer"
        )
    if decoupled and decay and any(parameter.dtype == torch.float64 for parameter in settings):
        decay = as_attribute(decay)  # in other dtypes, the optimizer itself rounds it
    groups: dict[tuple[float | None, ...], ParamGroup] = {}
    for parameter, (multiplier, l2_decay, _, _) in settings.items():
        replaces_decay = l2_decay is not None and not decoupled
        options = {
            "lr": lr * multiplier,
            "lr_multiplier": multiplier,
            "weight_decay": l2_decay if replaces_decay else decay,
            KEY: l2_decay if decoupled and l2_decay else None,
        }
        key = tuple(options.values())
        if key not in groups:
            groups[key] = ParamGroup((name, x) for name, x in options.items() if x is not None)
            groups[key]["params"] = []
        groups[key]["params"].append(parameter)
        groups[key].has_regularizer_as_decay |= replaces_decay
    return list(groups.values())
