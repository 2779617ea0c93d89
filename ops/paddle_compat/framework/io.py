"""Where toolkits find the class of Paddle's parameters."""

from collections.abc import Callable
from typing import Any, ClassVar

from torch.nn import Parameter

__all__ = ["EagerParamBase"]


class _OfParameters(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Parameter)


class EagerParamBase(metaclass=_OfParameters):
    """Stands for torch's Parameter in ``isinstance``, so that no toolkit patches torch's class.

    PaddleNLP replaces ``to`` when it is imported. Only ported code then calls the replacement.
    """

    to: ClassVar[Callable[..., Any] | None] = None
