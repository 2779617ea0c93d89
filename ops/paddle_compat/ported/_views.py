"""Chooses the view that has Paddle's attributes for a value."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from paddle_compat.nn import Layer
from paddle_compat.optimizer import Optimizer
from paddle_compat.ported._layers import PaddleLayer
from paddle_compat.ported._optimizers import PaddleOptimizer
from paddle_compat.ported._tensors import PaddleNumber, PaddleTensor
from paddle_compat.tensor._sizes import Size

_STATE_METHODS = ("state_dict", "set_state_dict")
_LISTING_METHODS = ("parameters", "named_parameters", "buffers", "named_buffers", "named_children")


def as_paddle(value: Any) -> Any:
    """A view of a tensor with Paddle's attributes, as in ``as_paddle(x).max(axis=1)``.

    What its methods return are plain tensors again. A number gets the methods too, because
    ``paddle.shape`` gives ints where Paddle gives tensors. A layer or an optimizer gives its
    parameters and its state in Paddle's form. Anything else is returned as it is.
    """
    if type(value) in (int, Size, float, torch.SymInt, torch.SymFloat):
        return PaddleNumber(value)
    return attributes_of(value)


def attributes_of(value: Any) -> Any:
    """The same for ``hasattr``, ``getattr`` and ``setattr``, to which a number stays a number."""
    if isinstance(value, Tensor):
        return PaddleTensor(value)
    if isinstance(value, Layer) and PaddleLayer.inherits(value, *_LISTING_METHODS):
        return PaddleLayer(value)
    is_ours = isinstance(value, Optimizer) and PaddleOptimizer.inherits(value, *_STATE_METHODS)
    return PaddleOptimizer(value) if is_ours else value


def attrgetter(*paths: str) -> Callable[[Any], Any]:
    """Stands for ``operator.attrgetter``, and finds Paddle's attributes."""
    return functools.partial(_get, paths)


def methodcaller(name: str, /, *arguments: Any, **keywords: Any) -> Callable[[Any], Any]:
    """The same for ``operator.methodcaller``."""
    return functools.partial(_call, name, arguments, keywords)


def _get(paths: tuple[str, ...], value: Any) -> Any:
    found = tuple(functools.reduce(_attribute, path.split("."), value) for path in paths)
    return found[0] if len(paths) == 1 else found


def _call(name: str, arguments: Any, keywords: Any, value: Any) -> Any:
    return _attribute(value, name)(*arguments, **keywords)


def _attribute(value: Any, name: str) -> Any:
    return getattr(attributes_of(value), name)
