"""Gradient descent, with and without momentum."""

import torch

from paddle_compat._param_attr import L1Decay
from paddle_compat.nn._clip import Clipper
from paddle_compat.optimizer._base import Decay, Group, Optimizer, Rate
from paddle_compat.optimizer._batch import Batch, Numbers, add_scaled_
from paddle_compat.optimizer._groups import Parameters
from paddle_compat.optimizer._numbers import as_attribute, checked_option


class SGD(Optimizer):
    """``parameter -= rate * g``. See :class:`Optimizer` for the arguments."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name, multi_precision)

    def _skips_absent_rows(self, group: Group) -> bool:
        return True

    def _add_l2_decay(self, batch: Batch, coefficients: list[float]) -> None:
        batch.add_to_gradients(coefficients, fused=True)

    def _update(self, batch: Batch, rates: Numbers) -> None:
        add_scaled_(batch.weights, batch.gradients, [-rate for rate in rates])


class Momentum(Optimizer):
    """``velocity = momentum * velocity + g``, and ``parameter -= rate * velocity``.

    Args:
        use_nesterov: Whether to step by ``g + momentum * velocity`` instead.
        rescale_grad: Multiplies the gradient, after clipping and before L2 decay.
        use_multi_tensor: Changes nothing, as every step works on lists of tensors.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters | None = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: Clipper | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        checked_option(self._owner, "use_multi_tensor", use_multi_tensor)
        common = learning_rate, parameters, weight_decay, grad_clip, name, multi_precision
        super().__init__(
            *common, momentum=momentum, use_nesterov=use_nesterov, rescale_grad=rescale_grad
        )

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"velocity": 0}

    def _group_decays(self, weight_decay: Decay) -> tuple[float, float]:
        """Here a group's L2 decay, or its None, replaces only the optimizer's L2 decay."""
        l1_decay, l2_decay = self._decays(weight_decay)
        return l1_decay if isinstance(weight_decay, L1Decay) else self._l1_decay, l2_decay

    def _add_l2_decay(self, batch: Batch, coefficients: list[float]) -> None:
        """Paddle does this inside the kernel, which takes the coefficient as a float32."""
        if batch.group["rescale_grad"] != 1:
            scaled = torch._foreach_mul(batch.gradients, batch.attribute("rescale_grad"))
            batch.replace_gradients(range(len(scaled)), scaled)
        if batch.dtype == torch.float64:
            coefficients = [as_attribute(each) for each in coefficients]
        batch.add_to_gradients(coefficients, fused=True)

    def _update(self, batch: Batch, rates: Numbers) -> None:
        velocities, momentum = batch.state("velocity"), batch.attribute("momentum")
        torch._foreach_mul_(velocities, momentum)
        torch._foreach_add_(velocities, batch.gradients)
        if batch.group["use_nesterov"]:
            velocities = list(torch._foreach_add(batch.gradients, velocities, alpha=momentum))
        add_scaled_(batch.weights, velocities, [-rate for rate in rates])
