"""Replays the optimizer's steps, each from Paddle's weights and with Paddle's gradients.

With its own gradients even a correct port would differ. Adam divides each gradient by its own size,
so one that is nothing but rounding error moves a weight as far as a real one does.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.optim import Optimizer

from paddle_compat._compare import hints, noise, snapshot
from paddle_compat._compare.observing import Observations, Place, Suspect
from paddle_compat._compare.pairing import Pairing
from paddle_compat._compare.recorded import RecordedOptimizer, RecordedStep, RecordedUpdate
from paddle_compat._compare.report import Report
from paddle_compat.optimizer import Optimizer as PaddleOptimizer

Update = Callable[[Module, Optimizer], object]

_UNUSED = "whether your loop calls zero_grad(set_to_none=False), which these unused parameters need"


class Updates:
    def __init__(
        self,
        pairing: Pairing,
        optimizer: Optimizer,
        paddles: RecordedOptimizer,
        update: Update | None,
    ) -> None:
        self.pairing, self.optimizer = pairing, optimizer
        self.update = update or (lambda _model, optimizer: optimizer.step())
        self.read = pairing.recording.tensor
        self.parameters = [p for group in optimizer.param_groups for p in group["params"]]
        self._cleared: set[Tensor] = set()  # those whose gradient the user's update set to None
        self.paddles_optimizer = paddles
        if paddles.is_fresh:
            _forget_state(optimizer)

    def judge(self, step: RecordedStep, update: RecordedUpdate, report: Report) -> None:
        pairing, seen = self.pairing, Observations(step.number)
        pairing.load(step.state_after_backward)
        self._give_gradients(step, seen)
        had_gradients = [p for p in self.parameters if p.grad is not None]
        groups = _options_by_parameter(self.optimizer)
        trials = self._update_with_probes(step.number)
        self._cleared |= {p for p in had_gradients if p.grad is None}

        pairing.refresh(step.state_before)
        for weight in pairing.weights:
            key, found = weight.key, weight.entry.view
            start = self.read(step.state_after_backward[key]).to(found.device)
            end = self.read(update.state_after[key]).to(found.device)
            if not isinstance(weight.tensor, Parameter) and start.equal(end) and found.equal(end):
                continue
            if weight.entry.padding_row is not None:  # see matching._with_padding_zeroed
                end[weight.entry.padding_row] = 0
            least = _least_limit(groups.get(weight.tensor, {}))
            place = Place(weight.name, "update", "its update", weight_key=key)
            if suspect := seen.see(place, found, end, start, least):
                for trial in trials[1:]:
                    suspect.difference.add_probe(trial[key], unprobed=trials[0][key])

        by_key = {weight.key: weight for weight in pairing.weights}

        def hint(suspect: Suspect) -> str:
            weight = by_key[str(suspect.place.weight_key)]
            if weight.tensor not in groups:
                return "The port's optimizer does not hold this tensor."
            gradient = step.gradients.get(weight.key)
            is_unused = gradient is None or not self.read(gradient).any()
            lines = [
                *hints.for_update(suspect, groups[weight.tensor], update.learning_rate, is_unused),
                *hints.for_optimizer(self.paddles_optimizer, self.optimizer),
            ]
            return "\n".join(lines)

        seen.conclude(report, hint)

    def _give_gradients(self, step: RecordedStep, seen: Observations) -> None:
        """Sets the parameters' gradients to Paddle's."""
        given: dict[Tensor, Tensor] = {}
        for weight in self.pairing.weights:
            tensor, paddles = weight.tensor, step.gradients.get(weight.key)
            if paddles is None or not tensor.requires_grad:
                continue
            gradient = self.read(paddles)
            if tensor.grad is None and not gradient.any():
                if tensor in self._cleared:
                    continue
                seen.skip(_UNUSED, weight.name)
            if tensor not in given:
                given[tensor] = weight.zeros()
            weight.in_paddles_layout(given[tensor]).copy_(gradient)
        for tensor, gradient in given.items():
            is_sparse = tensor.grad is not None and tensor.grad.is_sparse
            tensor.grad = gradient.to_sparse(1) if is_sparse else gradient

    def _update_with_probes(self, number: int) -> list[dict[str, Tensor]]:
        """Returns the weights after the optimizer's real step, and then after each probing one.

        The user's update may count its calls, so it runs only once. The probing steps run inside
        it, in a stand-in for `optimizer.step`, and are undone.
        """
        optimizer, step = self.optimizer, self.optimizer.step
        trials: list[dict[str, Tensor]] = []

        def weights() -> dict[str, Tensor]:
            return {weight.key: weight.entry.view.clone() for weight in self.pairing.weights}

        @functools.wraps(step)  # a scheduler looks for its mark on the method
        def probed_step(*args: Any, **kwargs: Any) -> object:
            before = snapshot.Snapshot(optimizer)
            trials.clear()
            for probe in noise.PROBES[:2]:
                for parameter in self.parameters:
                    if parameter.grad is not None and not parameter.grad.is_sparse:
                        parameter.grad = noise.nudged(parameter.grad, probe)
                step(*args, **kwargs)
                trials.append(weights())
                before.restore()
            result = step(*args, **kwargs)
            trials.insert(0, weights())
            return result

        own = vars(optimizer).get("step")
        vars(optimizer)["step"] = probed_step
        try:
            with snapshot.seeded(number, self.pairing.device):
                self.update(self.pairing.model, optimizer)
        finally:
            del vars(optimizer)["step"]
            if own is not None:
                vars(optimizer)["step"] = own
        return trials


def has_state(optimizer: Optimizer) -> bool:
    """Whether it has taken a step, or loaded the state of one that had."""
    return any(state and state.get("step", 1) > 0 for state in optimizer.state.values())


def _options_by_parameter(optimizer: Optimizer) -> dict[Tensor, dict[str, Any]]:
    """For the coming step. One of our schedulers writes its rate into the groups only then."""
    scheduler = optimizer.scheduler if isinstance(optimizer, PaddleOptimizer) else None
    rate = {} if scheduler is None else {"lr": scheduler()}
    return {p: group | rate for group in optimizer.param_groups for p in group["params"]}


def _forget_state(optimizer: Optimizer) -> None:
    if not isinstance(optimizer, torch.optim.Adagrad):
        optimizer.state.clear()
        return
    for state in optimizer.state.values():  # Adagrad makes its state when it is built
        state["step"].zero_()
        state["sum"].fill_(optimizer.defaults["initial_accumulator_value"])


def _least_limit(group: dict[str, Any]) -> float:
    """Allows for Paddle's Adam, whose 1 - beta**t loses digits in float32. No probe shows that."""
    beta = max(map(float, group.get("betas", [0])))
    return max(noise.LEAST_LIMIT, noise.EPSILON / (1 - beta))
