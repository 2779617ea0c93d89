"""What a layer is told about one of its parameters: Paddle's ParamAttr and regularizers."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

Initializer = Callable[[Tensor], object]


def non_negative(owner: str, name: str, value: object, *, finite: bool = True) -> float:
    """Check a rate or a coefficient, and give it as Python's float."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"paddle_compat.{owner}: {name} must be a number, but it is {value!r}")
    number = float(value)
    if not number >= 0 or (finite and math.isinf(number)):
        rule = "finite and at least 0" if finite else "at least 0"
        raise ValueError(f"paddle_compat.{owner}: {name} must be {rule}, but it is {number}")
    return number


@dataclass(frozen=True)
class L2Decay:
    """A regularizer that adds ``coeff * parameter`` to the gradient, after any clipping."""

    coeff: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "coeff", non_negative("L2Decay", "coeff", self.coeff))


@dataclass(frozen=True)
class L1Decay:
    """A regularizer that adds ``coeff * sign(parameter)`` to the gradient, after any clipping."""

    coeff: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "coeff", non_negative("L1Decay", "coeff", self.coeff))


Regularizer = L1Decay | L2Decay


@dataclass
class ParamAttr:
    """How one parameter starts and trains: a layer's ``weight_attr`` or ``bias_attr``.

    The layer reads it once, when it is built, so one ``ParamAttr`` can serve many layers.

    Args:
        name: The name of Paddle's variable. It is not the key in a state dict.
        initializer: A callable that fills a tensor in place, such as ``torch.nn.init.zeros_``.
        learning_rate: Multiplies the optimizer's rate.
        regularizer: Replaces the optimizer's weight decay.
        trainable: The parameter's ``requires_grad``.
        do_model_average: In Paddle only ``ModelAverage`` reads it, and there is none here.
        need_clip: Whether clipping counts and scales its gradient.
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: Regularizer | None = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    def __post_init__(self) -> None:
        self.learning_rate = non_negative("ParamAttr", "learning_rate", self.learning_rate)
        self._require("name", "a string or None", isinstance(self.name, str | None))
        self._require(
            "initializer",
            "a callable that fills a tensor, or None",
            self.initializer is None or callable(self.initializer),
        )
        self._require(
            "regularizer",
            "an L2Decay, an L1Decay or None",
            isinstance(self.regularizer, Regularizer | None),
        )
        for flag in ("trainable", "do_model_average", "need_clip"):
            self._require(flag, "True or False", isinstance(getattr(self, flag), bool))

    def _require(self, field: str, rule: str, holds: bool) -> None:
        if not holds:
            raise TypeError(
                f"paddle_compat.ParamAttr: {field} must be {rule}, "
                f"but it is {getattr(self, field)!r}"
            )


def is_initializer(value: object) -> bool:
    """A class is callable too, but ``bias_attr=L2Decay`` only lacks its parentheses."""
    return callable(value) and not isinstance(value, type)
