"""A layer's attributes, parameters and buffers as Paddle has them."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from paddle_compat import _fields
from paddle_compat.nn import Layer
from paddle_compat.nn._layer import with_dots
from paddle_compat.ported import _gradients
from paddle_compat.ported._view import View

_STATISTICS = ("_mean", "_variance")


def _parameters_of(layer: torch.nn.Module) -> dict[str, Tensor]:
    statistics = {name: x for name, x in layer.named_buffers(recurse=False) if name in _STATISTICS}
    for statistic in statistics.values():
        _gradients.never_pass(statistic)
    return {**dict(layer.named_parameters(recurse=False)), **statistics}


def _buffers_of(layer: torch.nn.Module) -> dict[str, Tensor]:
    found = {name: x for name, x in vars(layer).items() if isinstance(x, Tensor)}
    found.update(layer.named_buffers(recurse=False))
    parameters = _parameters_of(layer)
    return {name: x for name, x in found.items() if name not in parameters}


class PaddleLayer(View):
    """Lists BatchNorm's mean and variance among the parameters, which to torch are buffers."""

    _base = Layer

    def __getattr__(self, name: str) -> Any:
        if _fields.is_ours_alone(self._viewed, name):
            raise AttributeError(f"Paddle's {type(self._viewed).__name__} has no {name!r}")
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        _fields.assign_to_layer(self._viewed, name, value)

    def _named(
        self, own: Callable[[Any], dict[str, Tensor]], prefix: str, include_sublayers: bool
    ) -> Iterator[tuple[str, Tensor]]:
        layer, seen = self._viewed, set()
        layers = layer.named_sublayers(prefix, True) if include_sublayers else [(prefix, layer)]
        for path, each in layers:
            for name, x in own(each).items():
                if id(x) not in seen:
                    seen.add(id(x))
                    yield f"{path}.{name}" if path else name, x

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named(_parameters_of, prefix, include_sublayers)

    def parameters(self, include_sublayers: bool = True) -> list[Tensor]:
        return [x for _, x in self.named_parameters("", include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """A tensor that is only an attribute is a buffer too."""
        return self._named(_buffers_of, prefix, include_sublayers)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [x for _, x in self.named_buffers("", include_sublayers)]

    def named_children(self) -> Iterator[tuple[str, Any]]:
        return ((with_dots(name), layer) for name, layer in self._viewed.named_children())

    def state_dict(self, *arguments: Any, **keywords: Any) -> dict[str, Any]:
        """With the parameters themselves, where torch has detached aliases."""
        if self.inherits(self._viewed, "state_dict"):
            keywords["keep_vars"] = True
        return self._viewed.state_dict(*arguments, **keywords)
