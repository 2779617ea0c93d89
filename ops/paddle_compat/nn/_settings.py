"""How a layer checks, keeps and shows the arguments that it will pass to its function."""

import inspect
import numbers
import types
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, TypeVar, cast

import torch
from torch.nn import Module

from paddle_compat._arguments import Ints, Padding, flattened
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import attr_of, owner_name

F = TypeVar("F", bound=Callable[..., Any])


class Stateless(Layer):
    """A layer that only keeps arguments for its function, each as an attribute."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init__(self, **arguments: object) -> None:
        super().__init__()
        for name, value in arguments.items():
            setattr(self, name, value)

    def extra_repr(self) -> str:
        names = inspect.signature(type(self)).parameters
        return show(self, *(name for name in names if name in vars(self) and name != "name"))


def with_defaults(function: F, **defaults: object) -> F:
    """A copy of a constructor with other defaults, for a layer's 1-D or 3-D sibling."""
    parameters = inspect.signature(function).parameters.values()
    values = [defaults.get(p.name, p.default) for p in parameters if p.default is not p.empty]
    copy = types.FunctionType(
        function.__code__, function.__globals__, None, tuple(values), function.__closure__
    )
    copy.__annotations__ = function.__annotations__
    return cast(F, copy)


def alias(name: str, convert: Callable[[Any, Any], object] | None = None) -> Any:
    """One of Paddle's private fields, which its models read and write, such as `_groups`.

    `convert` is given the layer and the attribute's value, and returns it in Paddle's form.
    """

    def read(layer: Module) -> object:
        value = getattr(layer, name)
        return value if convert is None else convert(layer, value)

    def write(layer: Module, value: object) -> None:
        setattr(layer, name, value)

    return property(torch.jit.unused(read), write)


def attr_alias(name: str) -> Any:
    """The field in which Paddle keeps a parameter's ParamAttr, such as `_bias_attr`."""

    def read(layer: Module) -> object:
        return attr_of(layer, name)

    def write(layer: Module, value: object) -> None:
        """As in Paddle, that changes no parameter."""

    return property(torch.jit.unused(read), write)


def count(layer: Module, name: str, value: int) -> int:
    """A size, as Python's int."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise ValueError(
            f"{owner_name(layer)}: {name} must be an integer of at least 1, but it is {value!r}"
        )
    return int(value)


def one_of(layer: Module, name: str, value: str, allowed: Collection[str]) -> str:
    if value not in allowed:
        raise ValueError(
            f"{owner_name(layer)}: {name} must be one of {', '.join(allowed)}, but it is {value!r}"
        )
    return value


def kept_ints(value: Ints | None) -> list[int] | None:
    """Never an empty list, whose type TorchScript could not tell."""
    return None if value is None else flattened(value) or None


def kept_padding(padding: Padding) -> list[int] | str:
    return padding if isinstance(padding, str) else flattened(padding)


def show(layer: Any, *names: str) -> str:
    """For `extra_repr`. Attributes that are None are left out."""
    values = {name: getattr(layer, name) for name in names}
    return ", ".join(f"{name}={value!r}" for name, value in values.items() if value is not None)
