"""Layers that hold others. Each is also torch's container of that kind, for torch's compilers."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.nn import Module, Parameter

from paddle_compat.nn._layer import Layer, without_dots


class Sequential(Layer, torch.nn.Sequential):
    """Calls its layers in turn. Each argument is a layer, or each is a pair of a name and one."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        is_named = bool(layers) and isinstance(layers[0], list | tuple)
        for name, layer in layers if is_named else enumerate(layers):
            self.add_sublayer(str(name), layer)

    def __getitem__(self, name: int | str | slice) -> Any:
        if isinstance(name, slice):
            return type(self)(*list(self)[name])
        if isinstance(name, str):
            return self._modules[without_dots(name)]
        return super().__getitem__(name)

    def __setitem__(self, name: int | str, layer: Module) -> None:
        """As in Paddle, a number here is a name, and not a place."""
        self.add_sublayer(str(name), layer)

    def __delitem__(self, name: int | str | slice) -> None:
        del self._modules[without_dots(str(name))]


class LayerList(Layer, torch.nn.ModuleList):
    """A list of layers."""

    def __init__(self, sublayers: Iterable[Module] | None = None) -> None:
        super().__init__()
        if sublayers is not None:
            self.extend(sublayers)


class LayerDict(Layer, torch.nn.ModuleDict):
    """A dict of layers, in the order of insertion."""

    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        if sublayers is not None:
            self.update(sublayers)


class ParameterList(Layer, torch.nn.ParameterList):
    """A list of parameters."""

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        if parameters is not None:
            self.extend(parameters)
