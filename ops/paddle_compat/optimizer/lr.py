"""Paddle's learning rate schedulers. Give one to an optimizer as its ``learning_rate``.

Each formula keeps Paddle's order of operations, so the rates are the same to the last bit.
"""

import bisect
import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from paddle_compat._param_attr import non_negative

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]

_INNER = "LinearWarmup_LR"  # Paddle's key for the state of the schedule after a warm-up


class LRScheduler:
    """The base of the schedulers. A subclass defines ``get_lr`` from ``last_epoch``.

    An epoch is whatever lies between two calls of ``step``, which is often one batch.

    Args:
        learning_rate: The rate that the schedule starts from, kept as ``base_lr``.
        last_epoch: The epoch before the first one.
        verbose: Whether to print each new rate.
    """

    keys: list[str]

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.base_lr = self.last_lr = self._number("learning_rate", learning_rate)
        self.last_epoch, self.verbose = self._count("last_epoch", last_epoch, -1), verbose
        self.step()

    def __call__(self) -> float:
        """The present rate."""
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError

    def step(self, epoch: int | None = None) -> None:
        """Moves on by one epoch, or to ``epoch``."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rate(self.get_lr() if epoch is None else self._get_closed_form_lr())

    def state_keys(self) -> None:
        """Sets ``keys`` to the names of the attributes that a state dict holds."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        self.state_keys()
        return {key: _plain(vars(self)[key]) for key in self.keys if key in vars(self)}

    def check_state_dict(self, state_dict: object) -> None:
        """Raises a ValueError unless ``set_state_dict`` can take it."""
        expected = self.state_dict()
        if not isinstance(state_dict, Mapping) or state_dict.keys() != expected.keys():
            found = list(state_dict) if isinstance(state_dict, Mapping) else state_dict
            raise ValueError(f"{self._prefix}its state must have {list(expected)}, not {found!r}")
        for key, value in state_dict.items():
            is_number = isinstance(_plain(value), numbers.Real)
            if isinstance(expected[key], numbers.Real) and not (is_number or key == "best"):
                raise ValueError(f"{self._prefix}its {key} must be a number, not {value!r}")

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.check_state_dict(state_dict)
        vars(self).update({key: _plain(state_dict[key]) for key in self.keys if key in state_dict})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.set_state_dict(state_dict)

    set_dict = load_state_dict

    def _get_closed_form_lr(self) -> float:
        """The rate after a jump. Paddle's subclasses override this name."""
        return self.get_lr()

    def _set_rate(self, rate: float) -> None:
        self.last_lr = float(rate)
        if self.verbose:
            print(f"{type(self).__name__}: the rate in epoch {self.last_epoch} is {self.last_lr}")

    @property
    def _owner(self) -> str:
        ours = next(each for each in type(self).__mro__ if each.__module__ == __name__)
        return f"optimizer.lr.{ours.__name__}"

    @property
    def _prefix(self) -> str:
        return f"paddle_compat.{self._owner}: "

    def _require(self, holds: bool, name: str, rule: str, value: object) -> None:
        if not holds:
            raise ValueError(f"{self._prefix}{name} must be {rule}, but it is {value!r}")

    def _number(self, name: str, value: object) -> float:
        return non_negative(self._owner, name, value)

    def _positive(self, name: str, value: object) -> float:
        number = self._number(name, value)
        self._require(number > 0, name, "above 0", value)
        return number

    def _count(self, name: str, value: Any, least: int = 1) -> int:
        is_count = isinstance(value, numbers.Integral) and int(value) >= least
        self._require(is_count, name, f"an integer of at least {least}", value)
        return int(value)

    def _choice(self, name: str, value: str, *choices: str) -> str:
        self._require(value in choices, name, f"one of {', '.join(choices)}", value)
        return value

    def _function(self, name: str, value: Callable[[Any], float]) -> Callable[[Any], float]:
        self._require(callable(value), name, "a function", value)
        return value


def _plain(value: Any) -> Any:
    """Python's number for a tensor, an array or a NumPy scalar of one element."""
    is_single = hasattr(value, "item") and math.prod(value.shape) == 1
    return value.item() if is_single else value


def _half_cosine(top: float, bottom: float, epoch: float, period: float) -> float:
    return bottom + (top - bottom) * (1 + math.cos(math.pi * epoch / period)) / 2


class NoamDecay(LRScheduler):
    """``learning_rate / sqrt(d_model) * min(epoch**-0.5, epoch * warmup_steps**-1.5)``"""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.d_model = self._positive("d_model", d_model)
        self.warmup_steps = self._positive("warmup_steps", warmup_steps)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        falling = math.pow(self.last_epoch or 1, -0.5)
        rising = math.pow(self.warmup_steps, -1.5) * self.last_epoch
        return self.base_lr * math.pow(self.d_model, -0.5) * min(falling, rising)


class PiecewiseDecay(LRScheduler):
    """The value for the first boundary that the epoch is below, or else the last value."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.boundaries = [self._number("a boundary", each) for each in boundaries]
        self.values = [self._number("a value", each) for each in values]
        self._require(len(values) > len(boundaries), "values", "longer than boundaries", values)
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        pieces = zip(self.boundaries, self.values, strict=False)
        return next((value for end, value in pieces if self.last_epoch < end), self.values[-1])


class _WithGamma(LRScheduler):
    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = self._number("gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)


class NaturalExpDecay(_WithGamma):
    """``learning_rate * exp(-gamma * epoch)``"""

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_WithGamma):
    """``learning_rate / (1 + gamma * epoch)``"""

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(_WithGamma):
    """``learning_rate * gamma**epoch``"""

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class StepDecay(_WithGamma):
    """``learning_rate * gamma**(epoch // step_size)``"""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size = self._count("step_size", step_size)
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class MultiStepDecay(_WithGamma):
    """Multiplies the rate by ``gamma`` at each milestone."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.milestones = [self._number("a milestone", each) for each in milestones]
        rises = all(a < b for a, b in itertools.pairwise(self.milestones))
        self._require(rises, "milestones", "increasing", milestones)
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect_right(self.milestones, self.last_epoch)


class PolynomialDecay(LRScheduler):
    """Falls to ``end_lr`` as ``(1 - epoch / decay_steps)**power``.

    With ``cycle``, the divisor is the next multiple of ``decay_steps``, so the rate rises again.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = self._count("decay_steps", decay_steps)
        self.end_lr, self.power = self._number("end_lr", end_lr), self._positive("power", power)
        self.cycle = cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        done = min(self.last_epoch / (self.decay_steps * cycles), 1)
        return (self.base_lr - self.end_lr) * math.pow(1 - done, self.power) + self.end_lr


class LinearWarmup(LRScheduler):
    """Goes from ``start_lr`` towards ``end_lr``, and then follows ``learning_rate``.

    That is a number, or a scheduler whose epochs count from the end of the warm-up.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, LRScheduler):
            learning_rate = self._number("learning_rate", learning_rate)
        self.learning_rate = learning_rate
        self.warmup_steps = self._count("warmup_steps", warmup_steps)
        self.start_lr = self._number("start_lr", start_lr)
        self.end_lr = self._number("end_lr", end_lr)
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            rise = (self.end_lr - self.start_lr) * self.last_epoch / self.warmup_steps
            return rise + self.start_lr
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state[_INNER] = self.learning_rate.state_dict()
        return state

    def check_state_dict(self, state_dict: Any) -> None:
        super().check_state_dict(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.check_state_dict(state_dict[_INNER])

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().set_state_dict(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict[_INNER])


class _WithLambda(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda = self._function("lr_lambda", lr_lambda)
        super().__init__(learning_rate, last_epoch, verbose)


class LambdaDecay(_WithLambda):
    """``learning_rate * lr_lambda(epoch)``"""

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(_WithLambda):
    """``learning_rate * lr_lambda(1) * ... * lr_lambda(epoch)``"""

    def get_lr(self) -> float:
        return math.prod(map(self.lr_lambda, range(1, self.last_epoch + 1)), start=self.base_lr)


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by ``factor`` after over ``patience`` epochs with no better metric.

    Args:
        mode: Whether the best metric is the "min" or the "max".
        threshold: The least improvement that counts.
        threshold_mode: "rel" if that is a share of the best metric, or "abs".
        cooldown: How many epochs are ignored after a reduction.
        min_lr: The lowest rate.
        epsilon: A smaller reduction than this is not made.
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode = self._choice("mode", str(mode).lower(), "min", "max")
        self.factor = self._number("factor", factor)
        self._require(factor < 1, "factor", "below 1", factor)
        self.patience = self._count("patience", patience, 0)
        self.threshold = self._number("threshold", threshold)
        self.threshold_mode = self._choice(
            "threshold_mode", str(threshold_mode).lower(), "rel", "abs"
        )
        self.cooldown = self._count("cooldown", cooldown, 0)
        self.min_lr, self.epsilon = self._number("min_lr", min_lr), self._number("epsilon", epsilon)
        self.base_lr = self.last_lr = self._number("learning_rate", learning_rate)
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None
        self.verbose = verbose

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """``metrics`` is a number, or a tensor or array of one element."""
        metric: Any = _plain(metrics)
        self._require(isinstance(metric, numbers.Real), "metrics", "one number", metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        if self._is_best(metric):
            self.best, self.num_bad_epochs = metric, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self._set_rate(lower)

    def _is_best(self, metric: float) -> bool:
        if self.best is None:
            return True
        margin = self.best * self.threshold if self.threshold_mode == "rel" else self.threshold
        return metric < self.best - margin if self.mode == "min" else metric > self.best + margin


class CosineAnnealingDecay(LRScheduler):
    """Falls to ``eta_min`` along half a cosine of ``T_max`` epochs, and then rises again."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max, self.eta_min = self._count("T_max", T_max), self._number("eta_min", eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        """From the last rate, so that a rate from a checkpoint carries on."""
        epoch, period, floor = self.last_epoch, self.T_max, self.eta_min
        if epoch == 0:
            return self.base_lr
        if (epoch - 1) % (2 * period) == period:  # the last rate was the floor
            return self.last_lr + (self.base_lr - floor) * (1 - math.cos(math.pi / period)) / 2
        now, before = (1 + math.cos(math.pi * each / period) for each in (epoch, epoch - 1))
        return now / before * (self.last_lr - floor) + floor

    def _get_closed_form_lr(self) -> float:
        return _half_cosine(self.base_lr, self.eta_min, self.last_epoch, self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half cosines down to ``eta_min``, of ``T_0`` epochs and then ``T_mult`` times as many."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0, self.T_mult = self._count("T_0", T_0), self._count("T_mult", T_mult)
        self.eta_min = self._number("eta_min", eta_min)
        self.T_i = self.T_0  # the length of this cycle
        self.T_cur: float = last_epoch  # the epochs since it began
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _half_cosine(self.base_lr, self.eta_min, self.T_cur, self.T_i)

    def step(self, epoch: float | None = None) -> None:
        """``epoch`` may be a fraction."""
        if epoch is None:
            self.last_epoch += 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        else:
            self._find_cycle(self._number("epoch", epoch))
            self.last_epoch = math.floor(epoch)
        self._set_rate(self.get_lr())

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Also finds the place in the cycle, which Paddle forgets."""
        super().set_state_dict(state_dict)
        self._find_cycle(max(self.last_epoch, 0))

    def _find_cycle(self, epoch: float) -> None:
        first, growth = self.T_0, self.T_mult
        if growth == 1:
            self.T_cur = epoch % first
            return
        cycles = int(math.log(epoch / first * (growth - 1) + 1, growth))
        self.T_cur = epoch - first * (growth**cycles - 1) / (growth - 1)
        self.T_i = first * growth**cycles


class OneCycleLR(LRScheduler):
    """Rises to ``max_learning_rate``, and then falls to ``end_learning_rate``.

    Args:
        total_steps: The length of the whole schedule. A step past it raises.
        divide_factor: The first rate is the highest divided by this.
        phase_pct: The share of the steps in which it rises.
        anneal_strategy: The shape of each phase, "cos" or "linear".
        three_phase: Whether it first falls back to the first rate, as quickly as it rose.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        highest = self._number("max_learning_rate", max_learning_rate)
        first = highest / self._positive("divide_factor", divide_factor)
        self.total_steps = self._count("total_steps", total_steps)
        self.anneal_strategy = self._choice("anneal_strategy", anneal_strategy, "cos", "linear")
        share = self._number("phase_pct", phase_pct)
        self._require(share <= 1, "phase_pct", "at most 1", share)
        self._corners = [(0.0, first), (share * total_steps - 1, highest)]  # epochs and rates
        if three_phase:
            self._require(share < 0.5, "phase_pct", "below 0.5 with three phases", share)
            self._corners.append((2 * share * total_steps - 2, first))
        last = self._number("end_learning_rate", end_learning_rate)
        self._corners.append((total_steps - 1, last))
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch = self.last_epoch
        self._require(epoch <= self.total_steps, "the epoch", "at most total_steps", epoch)
        phases = list(itertools.pairwise(self._corners))
        (start, old), (end, new) = next((p for p in phases if epoch <= p[1][0]), phases[-1])
        done = (epoch - start) / (end - start) if end != start else 1.0
        if self.anneal_strategy == "linear":
            return (new - old) * done + old
        return _half_cosine(old, new, done, 1)


class CyclicLR(LRScheduler):
    """Goes up and down between two rates, in straight lines.

    Args:
        step_size_up: The epochs in which it rises.
        step_size_down: The epochs in which it falls, by default as many.
        mode: "triangular" keeps the height, "triangular2" halves it in each cycle, and "exp_range"
            multiplies it by ``exp_gamma`` in each epoch.
        scale_fn: Gives the height's factor, in place of ``mode``.
        scale_mode: Whether ``scale_fn`` is given the "cycle", from 1, or the "iterations".
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        up = self._count("step_size_up", step_size_up)
        down = up if step_size_down is None else self._count("step_size_down", step_size_down)
        self.cycle_size = float(up + down)
        self.step_up_pct = up / self.cycle_size
        self.max_lr = self._number("max_learning_rate", max_learning_rate)
        if scale_fn is None:
            self._choice("mode", mode, "triangular", "triangular2", "exp_range")
        self.mode, self.gamma = mode, self._number("exp_gamma", exp_gamma)
        self.scale_fn = None if scale_fn is None else self._function("scale_fn", scale_fn)
        self.scale_mode = self._choice("scale_mode", scale_mode, "cycle", "iterations")
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycle = 1 + self.last_epoch // self.cycle_size
        done, peak = 1 + self.last_epoch / self.cycle_size - cycle, self.step_up_pct
        height = done / peak if done <= peak else (1 - done) / (1 - peak)
        return self.base_lr + (self.max_lr - self.base_lr) * height * self._scale(cycle)

    def _scale(self, cycle: float) -> float:
        if self.scale_fn is not None:
            return self.scale_fn(cycle if self.scale_mode == "cycle" else self.last_epoch)
        if self.mode == "exp_range":
            return self.gamma**self.last_epoch
        return math.pow(0.5, cycle - 1) if self.mode == "triangular2" else 1.0


class LinearLR(LRScheduler):
    """Multiplies the rate by a factor that goes from ``start_factor`` to ``end_factor``."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.total_steps = self._positive("total_steps", total_steps)
        self.start_factor = self._positive("start_factor", start_factor)
        self.end_factor = self._number("end_factor", end_factor)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        """From the last rate, so that a rate from a checkpoint carries on."""
        if self.last_epoch == 0:
            return self.base_lr * self.start_factor
        if self.last_epoch > self.total_steps:
            return self.last_lr
        change = self.end_factor - self.start_factor
        before = self.total_steps * self.start_factor + (self.last_epoch - 1) * change
        return self.last_lr * (1 + change / before)
