"""Places a model's weights in nested modules, so that its state dict has Paddle's names."""

import torch
from torch import Tensor, nn

from paddle_compat._models.generated import STAND_IN
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.names import Namespace

_MAX_DEPTH = 32  # of nested modules; any further parts of a name stay together


class Tree:
    def __init__(self) -> None:
        self.root = LoadedModel()
        self.root.paddle_names = {}
        self.reserved = frozenset(dir(nn.Module()))
        # For each container, by the parts of Paddle's name: its path, and its attributes' names.
        self.paths: dict[tuple[str, ...], str] = {(): ""}
        self.names = {"": Namespace([*dir(self.root), *LoadedModel.__annotations__, STAND_IN])}

    def key_for(self, paddle_name: str) -> str:
        """Makes the containers for a weight, and returns its key in the state dict."""
        *parts, last = paddle_name.split(".", _MAX_DEPTH)
        path = ""
        for depth in range(1, len(parts) + 1):
            prefix = tuple(parts[:depth])
            if prefix not in self.paths:
                name = self.names[path].attribute(prefix[-1])
                self.root.get_submodule(path).add_module(name, nn.Module())
                self.paths[prefix] = _joined(path, name)
                self.names[self.paths[prefix]] = Namespace(self.reserved)
            path = self.paths[prefix]
        key = _joined(path, self.names[path].attribute(last))
        self.root.paddle_names[key] = paddle_name
        return key

    def add_weight(self, key: str, tensor: Tensor) -> None:
        path, _, name = key.rpartition(".")
        owner = self.root.get_submodule(path)
        if isinstance(tensor, nn.Parameter):
            owner.register_parameter(name, tensor)
        else:
            owner.register_buffer(name, tensor)

    def add_own(self, base_name: str, member: Tensor | torch.nn.Module) -> str:
        """Adds a layer, or a tensor that stays out of the state dict. Returns its name."""
        name = self.names[""].attribute(base_name)
        if isinstance(member, Tensor):
            self.root.register_buffer(name, member, persistent=False)
        else:
            self.root.add_module(name, member)
        return name


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
