"""Reads an optimizer's `parameters`, in any of the forms that it may have."""

import inspect
from collections.abc import Iterable
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import Module

from paddle_compat.nn._layer import ParametersOf

Parameters = Module | Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]


class Given(NamedTuple):
    groups: list[dict[str, Any]]  # copies, each with a list of "params"
    names: dict[Tensor, str]  # those that are known
    model: Module | None  # the module that holds all the parameters, if that is known
    is_grouped: bool


def read(owner: str, parameters: Parameters | None) -> Given:
    if parameters is None:  # as after Adam(model.parameters()), in torch's order
        raise TypeError(
            f"paddle_compat.{owner}: parameters is missing. The arguments are in Paddle's order, "
            "with the rate first, so pass parameters=model.parameters() by name"
        )
    model = _source_of(parameters)
    items = parameters.parameters() if isinstance(parameters, Module) else parameters
    if isinstance(items, (Tensor, dict, set)):
        raise TypeError(
            f"paddle_compat.{owner}: parameters must be model.parameters(), or a list of "
            f"parameters or of groups, but its type is {type(items).__name__}"
        )
    listed: list[Any] = list(items)
    if not listed:
        raise ValueError(f"paddle_compat.{owner}: parameters is empty")
    is_grouped = isinstance(listed[0], dict)
    groups = [_group(owner, each) for each in (listed if is_grouped else [{"params": listed}])]
    named = () if model is None else model.named_parameters()
    names: dict[Tensor, str] = {each: name for name, each in named}
    for group in groups:
        names |= {item[1]: item[0] for item in group["params"] if isinstance(item, tuple)}
    return Given(groups, names, model, is_grouped)


def tensors_in(group: dict[str, Any]) -> list[Tensor]:
    return [item[1] if isinstance(item, tuple) else item for item in group["params"]]


def _source_of(parameters: object) -> Module | None:
    """The module itself, or the one whose `parameters()` or `named_parameters()` this is."""
    if isinstance(parameters, ParametersOf) and parameters.layer is not None:
        is_within = set(map(id, parameters)) <= set(map(id, parameters.layer.parameters()))
        return parameters.layer if is_within else None  # the list may have been extended
    if inspect.isgenerator(parameters) and parameters.__name__.endswith("parameters"):
        is_torchs = parameters.__qualname__.startswith("Module.")
        parameters = inspect.getgeneratorlocals(parameters).get("self") if is_torchs else None
    return parameters if isinstance(parameters, Module) else None


def _group(owner: str, group: object) -> dict[str, Any]:
    if not isinstance(group, dict) or isinstance(group.get("params"), set | None):
        raise TypeError(f'paddle_compat.{owner}: a group must be a dict with a list of "params"')
    members = group["params"]
    copy = {**group, "params": [members] if isinstance(members, Tensor) else list(members)}
    tensors = tensors_in(copy)
    if strangers := [each for each in tensors if not isinstance(each, Tensor)]:
        raise TypeError(
            f"paddle_compat.{owner}: parameters must be tensors, "
            f"but one is a {type(strangers[0]).__name__}"
        )
    if len(set(tensors)) < len(tensors):
        raise ValueError(f"paddle_compat.{owner}: a parameter is listed twice")
    return copy
