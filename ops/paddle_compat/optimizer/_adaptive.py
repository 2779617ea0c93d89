"""The optimizers that divide by the root of the gradients' squares, with no bias correction."""

from typing import ClassVar

import torch
from torch import Tensor

from paddle_compat.nn._clip import Clipper
from paddle_compat.optimizer._base import Decay, Group, Optimizer, Rate
from paddle_compat.optimizer._batch import (
    Batch,
    Numbers,
    add_quotients_,
    add_scaled_,
    average_squares_,
    average_unfused_,
)
from paddle_compat.optimizer._groups import Parameters


class Adagrad(Optimizer):
    """``moment += g * g``, and ``parameter -= rate * g / (sqrt(moment) + epsilon)``."""

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        common = learning_rate, parameters, weight_decay, grad_clip, name
        super().__init__(
            *common, epsilon=epsilon, initial_accumulator_value=initial_accumulator_value
        )

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"moment": group["initial_accumulator_value"]}

    def _skips_absent_rows(self, group: Group) -> bool:
        return True

    def _update(self, batch: Batch, rates: Numbers) -> None:
        moments = batch.state("moment")
        torch._foreach_addcmul_(moments, batch.gradients, batch.gradients)
        roots = torch._foreach_sqrt(moments)
        torch._foreach_add_(roots, batch.above_zero(batch.attribute("epsilon")))
        add_quotients_(batch.weights, batch.gradients, roots, [-rate for rate in rates])


class Adadelta(Optimizer):
    """Scales the gradient by the ratio of two running root mean squares. A step is::

    avg_squared_grad = rho * avg_squared_grad + (1 - rho) * g * g
    update = g * sqrt(avg_squared_update + epsilon) / sqrt(avg_squared_grad + epsilon)
    avg_squared_update = rho * avg_squared_update + (1 - rho) * update * update
    parameter -= rate * update
    """

    _PADDLE_NAMES: ClassVar = {
        "avg_squared_grad": "_avg_squared_grad",
        "avg_squared_update": "_avg_squared_update",
    }

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        name: str | None = None,
    ) -> None:
        common = learning_rate, parameters, weight_decay, grad_clip, name
        super().__init__(*common, epsilon=epsilon, rho=rho)

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"avg_squared_grad": 0, "avg_squared_update": 0}

    def _update(self, batch: Batch, rates: Numbers) -> None:
        rho, epsilon = batch.attribute("rho"), batch.above_zero(batch.attribute("epsilon"))
        of_grads, of_updates = batch.state("avg_squared_grad"), batch.state("avg_squared_update")
        average_squares_(of_grads, batch.gradients, rho)
        updates = _roots(of_updates, epsilon)
        torch._foreach_div_(updates, _roots(of_grads, epsilon))
        torch._foreach_mul_(updates, batch.gradients)
        average_squares_(of_updates, updates, rho)
        add_scaled_(batch.weights, updates, [-rate for rate in rates])


class RMSProp(Optimizer):
    """Unlike torch's, it has ``epsilon`` inside the root and the rate inside the velocity::

    mean_square = rho * mean_square + (1 - rho) * g * g
    mean_grad = rho * mean_grad + (1 - rho) * g                  # 0 unless centered
    velocity = momentum * velocity + rate * g / sqrt(mean_square - mean_grad**2 + epsilon)
    parameter -= velocity
    """

    _PADDLE_NAMES: ClassVar = {"velocity": "momentum"}

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        name: str | None = None,
    ) -> None:
        common = learning_rate, parameters, weight_decay, grad_clip, name
        super().__init__(*common, rho=rho, epsilon=epsilon, momentum=momentum, centered=centered)

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"velocity": 0, "mean_square": 0, "mean_grad": 0}

    def _makes_many_passes(self, group: Group) -> bool:
        return bool(group["centered"])

    def _update(self, batch: Batch, rates: Numbers) -> None:
        epsilon, momentum = batch.attribute("epsilon"), batch.attribute("momentum")
        gradients, variances = batch.gradients, _variances(batch, epsilon)
        if batch.group["centered"] or not epsilon:
            gradients = _mend_variances(gradients, variances, epsilon)
        torch._foreach_sqrt_(variances)
        if not momentum:  # no later step reads the velocity
            add_quotients_(batch.weights, gradients, variances, [-rate for rate in rates])
            return
        velocities = batch.state("velocity")
        torch._foreach_mul_(velocities, momentum)
        add_quotients_(velocities, gradients, variances, rates)
        torch._foreach_sub_(batch.weights, velocities)


def _roots(means: list[Tensor], epsilon: float) -> list[Tensor]:
    roots = list(torch._foreach_add(means, epsilon))
    torch._foreach_sqrt_(roots)
    return roots


def _variances(batch: Batch, epsilon: float) -> list[Tensor]:
    """Updates RMSProp's means, and returns what goes under the root."""
    rho, squares = batch.attribute("rho"), batch.state("mean_square")
    if not batch.group["centered"]:
        average_squares_(squares, batch.gradients, rho)
        return list(torch._foreach_add(squares, epsilon))
    means = batch.state("mean_grad")
    average_unfused_(means, squares, batch.gradients, (rho, rho))
    variances = list(torch._foreach_sub(squares, torch._foreach_mul(means, means)))
    torch._foreach_add_(variances, epsilon)
    return variances


def _mend_variances(
    gradients: list[Tensor], variances: list[Tensor], epsilon: float
) -> list[Tensor]:
    """Where a variance is not positive, Paddle gives NaN or inf. Returns the gradients to use.

    Such a variance becomes epsilon. If that is 0 too, the element takes no step.
    """
    if epsilon and variances[0].is_cpu:  # one pass in place of four, but it has no foreach form
        for each in variances:
            torch.threshold_(each, 0, epsilon)
        return gradients
    torch._foreach_clamp_min_(variances, 0)
    are_positive = torch._foreach_sign(variances)  # as 1 or 0, since there is no foreach `where`
    if not epsilon:
        gradients = list(torch._foreach_mul(gradients, are_positive))
    torch._foreach_sub_(are_positive, 1)
    torch._foreach_sub_(variances, are_positive, alpha=epsilon or 1)
    return gradients
