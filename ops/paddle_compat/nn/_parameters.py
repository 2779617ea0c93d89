"""A layer's parameters: made from a ParamAttr, initialised, and found again by the optimizers.

A layer calls `add_parameter` for each one in `__init__`, and then its `reset_parameters`, which
calls `initialize` with the layer's defaults.

Note [Where a ParamAttr is kept]
What the optimizers need of a parameter `weight` is a plain tuple, kept twice:
- on the layer, as `_weight_settings`. That copy outlives the Parameter, which deepcopy, `to_empty`
  and `load_state_dict(assign=True)` replace, and TorchScript keeps a tuple.
- on the Parameter. That copy outlives the layer, which tracing, fx and
  `convert_sync_batchnorm` replace.
A parameter with the default settings stores nothing, so a layer needs none of these attributes.

A Parameter does not know its layer, and a ParamAttr that is assigned to one of torch's layers is
only on that layer. So for a bare list of parameters, `settings_of` looks for their layers among the
objects that the garbage collector knows.
"""

import contextlib
import dataclasses
import gc
import pickle
from collections.abc import Callable, Collection, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from paddle_compat._param_attr import Initializer, L1Decay, ParamAttr, Regularizer, is_initializer

ParamAttrLike = ParamAttr | Regularizer | Initializer | str | bool | None

_ON_PARAMETER = "_paddle_compat_settings"


class Settings(NamedTuple):
    """The part of a ParamAttr that matters while training. Saved models hold it in this order."""

    lr_multiplier: float = 1.0
    l2_decay: float | None = None  # None leaves it to the optimizer
    need_clip: bool = True
    l1_decay: float = 0.0

    @classmethod
    def of(cls, attr: ParamAttr) -> "Settings":
        if isinstance(attr.regularizer, L1Decay):
            return cls(attr.learning_rate, 0.0, attr.need_clip, attr.regularizer.coeff)
        decay = None if attr.regularizer is None else attr.regularizer.coeff
        return cls(attr.learning_rate, decay, attr.need_clip)


_DEFAULT = Settings()


class KeptFunction:
    """Holds a user's function, so that a lambda does not make its owner unpicklable."""

    def __init__(self, fill: Callable[..., Any] | None) -> None:
        self.fill = fill  # None if pickle could not save it

    def __deepcopy__(self, memo: dict[int, Any]) -> "KeptFunction":
        return self  # or deepcopy would go through __reduce__, and lose a lambda

    def __reduce__(self) -> tuple[type, tuple[()], dict[str, object]]:
        """It comes back as a SimpleNamespace, so that the pickle names no private class."""
        try:
            pickle.dumps(self.fill)
        except (pickle.PicklingError, AttributeError, TypeError):
            return SimpleNamespace, (), {"fill": None}
        return SimpleNamespace, (), {"fill": self.fill}


def add_parameter(
    layer: Module,
    name: str,
    shape: Sequence[int],
    attr: ParamAttrLike,
    *,
    optional: bool = False,
    device: torch.device | str | None = None,
    dtype: torch.dtype | None = None,
) -> None:
    """Register an unfilled parameter, or None if it is `optional` and `attr` is False."""
    if attr is False and optional:
        layer.register_parameter(name, None)
        return
    attr = _as_param_attr(attr, f"{owner_name(layer)}: {name}_attr", optional)
    parameter = Parameter(torch.empty(shape, device=device, dtype=dtype), attr.trainable)
    layer.register_parameter(name, parameter)
    if attr.initializer is not None:
        setattr(layer, f"_{name}_initializer", KeptFunction(attr.initializer))
    if (settings := Settings.of(attr)) != _DEFAULT:  # see Note [Where a ParamAttr is kept]
        setattr(layer, f"_{name}_settings", tuple(settings))
        setattr(parameter, _ON_PARAMETER, tuple(settings))


@torch.no_grad()
def initialize(layer: Module, **defaults: Initializer) -> None:
    """Fill each named parameter that exists, by its own initializer or else by the default."""
    for name, default in defaults.items():
        parameter = getattr(layer, name)
        if parameter is None:
            continue
        kept = getattr(layer, f"_{name}_initializer", None)
        if kept is None:
            default(parameter)
        elif kept.fill is None:
            raise RuntimeError(
                f"{owner_name(layer)}: {name} cannot be reset, because pickle could not save its "
                "initializer with the layer; use functools.partial in place of a lambda"
            )
        else:
            # NaN shows up an initializer that returns its values, such as torch.zeros_like.
            kept.fill(parameter.fill_(torch.nan))
            if type(parameter) is Parameter and not parameter.is_meta and parameter.isnan().any():
                raise ValueError(
                    f"{owner_name(layer)}: the initializer of {name} must fill the whole tensor in "
                    "place, as torch.nn.init's functions do, but it left elements unset or NaN"
                )


def settings_by_parameter(owner: str, model: Module | Iterable[Module]) -> dict[Tensor, Settings]:
    """Every parameter once, in the order of `model.parameters()`."""
    root = _as_module(owner, model)
    return settings_of(owner, list(root.parameters()), root)


def settings_of(
    owner: str, parameters: Collection[Tensor], model: Module | None
) -> dict[Tensor, Settings]:
    """For parameters of `model`, or of any layer if that is None."""
    places: dict[Tensor, dict[Settings, str]] = {parameter: {} for parameter in parameters}
    layers = _layers_holding(owner, places) if model is None else model.named_modules()
    for prefix, layer in layers:
        for name, parameter in layer.named_parameters(recurse=False, remove_duplicate=False):
            path = f"{prefix}.{name}" if prefix else name
            settings = _on_layer(owner, layer, name, path) if parameter in places else None
            if settings is not None:
                places[parameter].setdefault(settings, path)
    return {parameter: _agreed(owner, parameter, found) for parameter, found in places.items()}


def _layers_holding(owner: str, parameters: Collection[Tensor]) -> list[tuple[str, Module]]:
    """With their types' names. See Note [Where a ParamAttr is kept]."""
    if not parameters:
        return []
    live = [each for each in gc.get_objects() if issubclass(type(each), (Module, Parameter))]
    if gc.get_freeze_count():
        seen = set(map(id, live))
        if any(isinstance(each, Parameter) and id(each) not in seen for each in parameters):
            raise RuntimeError(
                f"paddle_compat.{owner}: gc.freeze() has hidden the layers that hold these "
                "parameters' ParamAttrs; pass model.parameters() itself, or freeze later"
            )
    layers = []
    for layer in live:
        with contextlib.suppress(AttributeError):  # a Parameter, or a layer that is half built
            if any(each in parameters for _, each in layer.named_parameters(recurse=False)):
                layers.append((type(layer).__name__, layer))
    return layers


def owner_name(layer: Module) -> str:
    """The name for messages: that of our layer, also for a user's subclass of it."""
    ours = (cls for cls in type(layer).__mro__ if cls.__module__.startswith("paddle_compat."))
    return f"paddle_compat.nn.{next(ours, type(layer)).__name__}"


def _as_param_attr(attr: Any, argument: str, optional: bool) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return dataclasses.replace(attr)  # checks any field that was assigned since it was made
    if attr is None or attr is True or isinstance(attr, str):
        return ParamAttr()
    if isinstance(attr, Regularizer):
        return ParamAttr(regularizer=attr)
    if is_initializer(attr):
        return ParamAttr(initializer=attr)
    raise TypeError(
        f"{argument} must be a ParamAttr, a regularizer, an initializer, a name, "
        f"{'True, False' if optional else 'True'} or None, but it is {attr!r}"
    )


def _as_module(owner: str, model: Any) -> Module:
    if isinstance(model, Module):
        return model
    is_collection = isinstance(model, Iterable) and not isinstance(model, torch.Tensor)
    members = list(model) if is_collection else [model]
    strangers = [member for member in members if not isinstance(member, Module)]
    if strangers or not members:
        raise TypeError(
            f"paddle_compat.{owner}: model must be a module or a list of modules, but it gave "
            f"{type(strangers[0]).__name__ if strangers else 'nothing'}. The layers hold each "
            "ParamAttr, so pass model and not model.parameters(), and put loose parameters in "
            "a torch.nn.ParameterList"
        )
    return torch.nn.ModuleList(members)


def _on_layer(owner: str, layer: Module, name: str, path: str) -> Settings | None:
    """A ParamAttr that the user assigned as `layer.weight_attr` comes before the layer's own."""
    assigned = getattr(layer, f"{name}_attr", None)
    if isinstance(assigned, ParamAttr | Regularizer):
        attr = _as_param_attr(assigned, path, optional=False)
        would_freeze = not attr.trainable and getattr(layer, name).requires_grad
        if attr.initializer is not None or would_freeze:
            raise ValueError(
                f"paddle_compat.{owner}: {path}_attr was assigned after the layer was built, so "
                f"it cannot initialise or freeze {path}; use torch.nn.init or requires_grad_(False)"
            )
        return Settings.of(attr)
    kept = getattr(layer, f"_{name}_settings", None)
    return Settings(*kept) if isinstance(kept, tuple) else None


def _agreed(owner: str, parameter: Tensor, found: dict[Settings, str]) -> Settings:
    if len(found) > 1:
        first, second, *_ = found.values()
        raise ValueError(
            f"paddle_compat.{owner}: {first} and {second} are one parameter, but their "
            "ParamAttrs differ; give both the same, or give only one a ParamAttr"
        )
    return next(iter(found)) if found else Settings(*getattr(parameter, _ON_PARAMETER, _DEFAULT))
