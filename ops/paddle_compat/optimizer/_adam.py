"""Adam, and the optimizers that are built on its moments."""

import contextlib
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor

from paddle_compat._param_attr import non_negative
from paddle_compat.nn._clip import Clipper, one_for_each, squared_norms
from paddle_compat.nn._parameters import Settings, variable_name
from paddle_compat.optimizer._base import Decay, Group, Optimizer, Rate
from paddle_compat.optimizer._batch import (
    Batch,
    Numbers,
    Rules,
    add_quotients_,
    add_scaled_,
    average_squares_,
    average_unfused_,
    chosen,
)
from paddle_compat.optimizer._groups import Parameters
from paddle_compat.optimizer._numbers import as_attribute, checked_option

# Marks an `apply_decay_param_fun` of ported source, which knows a parameter by Paddle's `name`.
TAKES_VARIABLE_NAMES = "takes_variable_names"


class _WithMoments(Optimizer):
    def _initial_state(self, group: Group) -> dict[str, float]:
        powers = {"beta1_pow_acc": group["beta1"], "beta2_pow_acc": group["beta2"]}
        largest = {"moment2_max": 0} if group.get("amsgrad") else {}
        return {"moment1": 0, "moment2": 0, **largest, **powers}

    def _skips_absent_rows(self, group: Group) -> bool:
        return bool(group.get("lazy_mode"))

    def _update(self, batch: Batch, rates: Numbers) -> None:
        beta1, beta2 = batch.scalar("beta1"), batch.scalar("beta2")
        means, squares = batch.state("moment1"), batch.state("moment2")
        torch._foreach_lerp_(means, batch.gradients, 1 - beta1)
        average_squares_(squares, batch.gradients, beta2)
        if batch.group["amsgrad"]:
            largest = batch.state("moment2_max")
            torch._foreach_maximum_(largest, squares)
            squares = largest
        # The bias corrections go into epsilon and the rate, which saves two passes.
        firsts = batch.corrections("beta1", beta1)
        seconds = [each**0.5 for each in batch.corrections("beta2", beta2)]
        epsilon = batch.above_zero(batch.scalar("epsilon"))
        roots = batch.roots_over_gradients(squares)
        torch._foreach_add_(roots, [epsilon * second for second in seconds])
        steps = [-rate * (b / a) for rate, a, b in zip(rates, firsts, seconds, strict=True)]
        add_quotients_(batch.weights, means, roots, steps)


class Adam(_WithMoments):
    """Adam (Kingma and Ba, 2015). Its ``weight_decay`` is added to the gradient.

    Args:
        lazy_mode: Whether a sparse gradient leaves the rows that it lacks alone, moments and all.
        use_multi_tensor: Changes nothing, as every step works on lists of tensors.
        amsgrad: Whether to divide by the largest second moment so far. Paddle 3 has it.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        name: str | None = None,
        *,
        amsgrad: bool = False,
    ) -> None:
        checked_option(self._owner, "use_multi_tensor", use_multi_tensor)
        common = learning_rate, parameters, weight_decay, grad_clip, name, multi_precision
        super().__init__(
            *common, beta1=beta1, beta2=beta2, epsilon=epsilon, lazy_mode=lazy_mode, amsgrad=amsgrad
        )


class AdamW(_WithMoments):
    """Adam after ``parameter *= 1 - rate * weight_decay``.

    A ``ParamAttr``'s regularizer does not replace that decay: it is added to the gradient as well.

    Args:
        weight_decay: A number.
        lr_ratio: Gives a multiplier of the rate for each parameter.
        apply_decay_param_fun: Says whether a parameter decays, by its name in
            ``model.named_parameters()``.
        lazy_mode: As in :class:`Adam`.
        use_lowprecision_moment: Must be False, as moments are always float32 or wider.
        amsgrad: As in :class:`Adam`.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters | None = None,
        weight_decay: float = 0.01,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Clipper | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        name: str | None = None,
        *,
        use_lowprecision_moment: bool = False,
        amsgrad: bool = False,
    ) -> None:
        if use_lowprecision_moment:
            raise ValueError(f"{self._prefix}use_lowprecision_moment is not supported")
        self._keep_functions(lr_ratio=lr_ratio, apply_decay_param_fun=apply_decay_param_fun)
        common = learning_rate, parameters, weight_decay, grad_clip, name, multi_precision
        super().__init__(
            *common, beta1=beta1, beta2=beta2, epsilon=epsilon, lazy_mode=lazy_mode, amsgrad=amsgrad
        )
        decays_nothing = not any(rules.has_decoupled_decay for rules in self._rules.values())
        if apply_decay_param_fun and decays_nothing and _accepts_none(apply_decay_param_fun):
            raise ValueError(
                f"{self._prefix}apply_decay_param_fun seems to look among each parameter.name, "
                "which is None in torch; use the names from model.named_parameters()"
            )

    def _decays(self, weight_decay: Decay) -> tuple[float, float]:
        return 0.0, non_negative(self._owner, "weight_decay", weight_decay)

    def _own_rules(
        self, rules: Rules, attr: Settings, parameter: Tensor, name: str | None, group: Group
    ) -> Rules:
        """The regularizer is the ParamAttr's even in a group, and never the "weight_decay"."""
        rules = rules._replace(l1_decay=attr.l1_decay, l2_decay=attr.l2_decay or 0.0)
        if lr_ratio := self._function("lr_ratio"):
            ratio = non_negative(self._owner, "the result of lr_ratio", lr_ratio(parameter))
            rules = rules._replace(lr_multiplier=rules.lr_multiplier * as_attribute(ratio))
        if decays := self._function("apply_decay_param_fun"):
            if getattr(decays, TAKES_VARIABLE_NAMES, False):
                name = variable_name(parameter)
            if name is None:
                raise ValueError(
                    f"{self._prefix}apply_decay_param_fun needs the parameters' names; pass "
                    "model.parameters() itself, or pairs from model.named_parameters()"
                )
            rules = rules._replace(has_decoupled_decay=bool(decays(name)))
        return rules

    def _update(self, batch: Batch, rates: Numbers) -> None:
        decay = batch.attribute("weight_decay")
        places = [place for place, each in enumerate(batch.rules) if each.has_decoupled_decay]
        if decay and places:
            # Not by a factor of 1 - rate * decay, whose rounding would add up over the steps.
            weights = chosen(batch.weights, places)
            add_scaled_(weights, weights, [-rate * decay for rate in chosen(rates, places)])
        super()._update(batch, rates)


def _accepts_none(function: Callable[..., bool]) -> bool:
    with contextlib.suppress(AttributeError, LookupError, TypeError):
        return bool(function(None)) and not function("")
    return False


class Lamb(_WithMoments):
    """Adam's direction plus a decay, scaled to ``rate`` times the norm of the parameter.

    Args:
        lamb_weight_decay: The multiple of the parameter that is added to Adam's direction.
        exclude_from_weight_decay_fn: Is given each parameter, and says whether it has no decay.
        always_adapt: Whether a parameter with no decay is scaled too.
    """

    _GROUP_FUNCTIONS: ClassVar = ("exclude_from_weight_decay_fn",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters | None = None,
        grad_clip: Clipper | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep_functions(exclude_from_weight_decay_fn=exclude_from_weight_decay_fn)
        common = learning_rate, parameters, None, grad_clip, name, multi_precision
        super().__init__(
            *common,
            lamb_weight_decay=lamb_weight_decay,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            always_adapt=always_adapt,
        )

    def _own_rules(
        self, rules: Rules, attr: Settings, parameter: Tensor, name: str | None, group: Group
    ) -> Rules:
        (key,) = self._GROUP_FUNCTIONS
        excludes = group[key] if key in group else self._function(key)
        return rules._replace(has_decoupled_decay=not (excludes and excludes(parameter)))

    def _makes_many_passes(self, group: Group) -> bool:
        return True

    def _directions(self, batch: Batch) -> list[Tensor]:
        """Adam's, in Paddle's order. The decay may cancel them, and the rest is then scaled up."""
        beta1, beta2 = batch.attribute("beta1"), batch.attribute("beta2")
        means, squares = batch.state("moment1"), batch.state("moment2")
        average_unfused_(means, squares, batch.gradients, (beta1, beta2))
        roots = torch._foreach_div(squares, batch.corrections("beta2", beta2))
        torch._foreach_sqrt_(roots)
        torch._foreach_add_(roots, batch.above_zero(batch.attribute("epsilon")))
        directions = list(torch._foreach_div(means, batch.corrections("beta1", beta1)))
        torch._foreach_div_(directions, roots)
        return directions

    def _update(self, batch: Batch, rates: Numbers) -> None:
        updates = self._directions(batch)
        decay = batch.attribute("lamb_weight_decay")
        places = [i for i, each in enumerate(batch.rules) if decay and each.has_decoupled_decay]
        if places:
            weights = chosen(batch.weights, places)
            torch._foreach_add_(chosen(updates, places), torch._foreach_mul(weights, decay))
        if batch.group["always_adapt"]:
            places = list(range(len(updates)))
        if places:
            adapted = chosen(updates, places)
            wanted = squared_norms(chosen(batch.weights, places)).sqrt()
            found = squared_norms(adapted).sqrt()
            ratios = torch.where((wanted > 0) & (found > 0), wanted / found, 1)
            torch._foreach_mul_(adapted, one_for_each(ratios, adapted))
        add_scaled_(batch.weights, updates, [-rate for rate in rates])


class Adamax(Optimizer):
    """Adam with a running maximum. Unlike torch's, that is ``max(beta2 * it + epsilon, |g|)``."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        name: str | None = None,
    ) -> None:
        common = learning_rate, parameters, weight_decay, grad_clip, name
        super().__init__(*common, beta1=beta1, beta2=beta2, epsilon=epsilon)

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"moment": 0, "inf_norm": 0, "beta1_pow_acc": group["beta1"]}

    def _update(self, batch: Batch, rates: Numbers) -> None:
        moments, norms = batch.state("moment"), batch.state("inf_norm")
        torch._foreach_lerp_(moments, batch.gradients, 1 - batch.attribute("beta1"))
        torch._foreach_mul_(norms, batch.attribute("beta2"))
        torch._foreach_add_(norms, batch.above_zero(batch.attribute("epsilon")))
        torch._foreach_maximum_(norms, torch._foreach_abs(batch.gradients))
        corrections = batch.corrections("beta1", batch.scalar("beta1"))
        steps = [-rate / each for rate, each in zip(rates, corrections, strict=True)]
        add_quotients_(batch.weights, moments, norms, steps)
