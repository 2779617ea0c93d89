"""Runs torch's operators by Paddle's rules."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

from paddle_compat import _defaults
from paddle_compat._audit.call_site import warn
from paddle_compat._audit.mode import PortingMode, under
from paddle_compat._audit.torch_calls import SPELLINGS, TorchCall
from paddle_compat._torch import patches, private
from paddle_compat._torch.on_import import on_import

P = ParamSpec("P")
R = TypeVar("R")


def _in_custom_function() -> bool:
    return not torch.compiler.is_compiling() and private.in_custom_function()


def _is_plain(value: object) -> bool:
    return not isinstance(value, Tensor) or type(value) in (Tensor, torch.nn.Parameter)


class rules(PortingMode):
    """A context manager and decorator under which torch's operators follow Paddle's rules.

    It covers clamp, clip, clamp_min, clamp_max, lerp, atan2, trunc, maximum and minimum in every
    spelling, on the current thread. Where a rule cannot apply, torch's does, with a warning.

    Args:
        version: The Paddle release to follow: any from "1.6" on. By default, the program's.
    """

    name = "rules"

    def __init__(self, version: str | None = None) -> None:
        super().__init__(_defaults.release(version))
        self.covers_recomputation = _in_custom_function()
        _watch_blind_spots()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        if is_async or inspect.isclass(function) or not callable(function):
            raise TypeError(
                "paddle_compat.rules: can decorate only a synchronous function, such as a "
                f"module's forward, but got {function!r}"
            )
        decorated = private.decorated(self.clone, function)
        decorated.paddle_compat_mode = self.name  # type: ignore[attr-defined]
        return decorated

    def clone(self) -> "rules":
        return rules(self.version)

    def handle(self, call: TorchCall) -> Tensor | None:
        if (obstacle := call.obstacle()) is not None:
            warn(self.name, f"torch's rule applies here, because {obstacle}")
            return None
        if _in_custom_function() and not self.covers_recomputation:
            warn(
                self.name,
                f"{call.op} runs in a custom autograd.Function. If its backward pass recomputes "
                "it, as a checkpoint does, torch's rule applies there. Decorate the function that "
                "calls it with paddle_compat.rules()",
            )
        if torch.compiler.is_compiling() or all(map(_is_plain, call.arguments)):
            return call.run(self.version)
        try:
            return call.run(self.version)
        except (TypeError, NotImplementedError):  # how a subclass refuses an operator
            kinds = ", ".join(
                sorted({type(a).__name__ for a in call.arguments if not _is_plain(a)})
            )
            warn(self.name, f"torch's rule applies here, because {kinds} lacks our {call.op}")
            return None


@functools.cache
def _follow_allow_in_graph() -> None:
    def set_up() -> None:
        patches.follow_functions_in_graph(
            rules, SPELLINGS, lambda function, version: under([rules(version)], function)
        )

    on_import(private.DYNAMO, private.integration("allow_in_graph under rules")(set_up))


@private.run_while_tracing
def _watch_blind_spots() -> None:
    _follow_allow_in_graph()
