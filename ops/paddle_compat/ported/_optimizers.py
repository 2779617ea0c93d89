"""An optimizer's state and its choice of parameters to decay, as Paddle has them."""

import functools
from collections.abc import Callable
from typing import Any

from paddle_compat import _fields
from paddle_compat._weights import pdopt
from paddle_compat._weights.layouts import Entry
from paddle_compat.nn import _parameters
from paddle_compat.optimizer import Optimizer
from paddle_compat.optimizer._adam import TAKES_VARIABLE_NAMES
from paddle_compat.optimizer._base import SCHEDULE
from paddle_compat.ported._view import View


class PaddleOptimizer(View):
    """Gives and takes the state as a .pdopt file has it."""

    _base = Optimizer

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _fields.OF_OPTIMIZERS:
            raise NotImplementedError(
                f"paddle_compat lacks the optimizer's field {name}; give it to the constructor"
            )
        super().__setattr__(name, value)

    def state_dict(self) -> dict[str, Any]:
        return pdopt.written(self._viewed, self._variables())

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        optimizer = self._viewed
        if "param_groups" in state_dict:  # torch's form
            optimizer.load_state_dict(state_dict)
            return
        reading = pdopt.read(optimizer, self._variables(), state_dict)
        # Paddle keeps no state for a parameter without a gradient, and ignores what it cannot use.
        problems = reading.faults + [
            each for each in reading.leftovers if each.startswith(f"missing {SCHEDULE!r}")
        ]
        if problems or len({each.split()[0] for each in reading.leftovers}) > 1:
            lines = "".join(f"\n  {each}" for each in (problems or reading.leftovers)[:10])
            raise RuntimeError(f"paddle_compat: the state dict does not fit the optimizer:{lines}")
        if optimizer.scheduler is not None:
            optimizer.scheduler.set_state_dict(state_dict[SCHEDULE])
            optimizer.set_lr_scheduler(optimizer.scheduler)
        optimizer.state.clear()
        optimizer.state.update(reading.state)

    def _variables(self) -> list[pdopt.Variable]:
        found = []
        for group in self._viewed.param_groups:
            for parameter in group["params"]:
                name = _parameters.variable_name(parameter)
                entry, start = (
                    Entry(name, None, parameter.detach()),
                    self._viewed._initial_state(group),
                )
                found.append(pdopt.Variable(name, entry, parameter, start))
        return found


def by_variable_name(decays: Callable[[str], bool] | None) -> Any:
    """An ``apply_decay_param_fun`` that is given each parameter's Paddle ``name``, not its path."""
    if decays is None:
        return None
    marked = functools.partial(decays)
    setattr(marked, TAKES_VARIABLE_NAMES, True)
    return marked
