"""A layer's parameters: made from a ParamAttr, initialised, and found again by the optimizers.

One of our layers calls `add_parameter` for each one in `__init__`, and then its `reset_parameters`,
which calls `initialize` with the layer's defaults. A user's layer calls `create_parameter`.

Note [Where a ParamAttr is kept]
What the optimizers need of a parameter `weight` is a plain tuple, kept twice:
- on the layer, as `_weight_settings`. That copy outlives the Parameter, which deepcopy, `to_empty`
  and `load_state_dict(assign=True)` replace, and TorchScript keeps a tuple.
- on the Parameter. That copy outlives the layer, which tracing, fx and
  `convert_sync_batchnorm` replace.
Our layers store no tuple for the default settings, so a layer needs none of these attributes.

Some things are only on the Parameter: Paddle's name for it, and a `regularizer`, `need_clip` or
`optimize_attr["learning_rate"]` that Paddle code assigns later, and which then comes first. A Layer
hands those on when deepcopy, a conversion or loading replaces the Parameter.

A Parameter does not know its layer, and a ParamAttr that is assigned to one of torch's layers is
only on that layer. So for a bare list of parameters, `settings_of` looks for their layers among the
objects that the garbage collector knows.
"""

import collections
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

from paddle_compat import _defaults
from paddle_compat._arguments import Dtype, Ints, as_dtype, flattened
from paddle_compat._defaults import current_device, current_dtype
from paddle_compat._param_attr import (
    Initializer,
    L1Decay,
    L2Decay,
    ParamAttr,
    Regularizer,
    is_initializer,
)
from paddle_compat.nn.initializer import Constant, XavierUniform

ParamAttrLike = ParamAttr | Regularizer | Initializer | str | bool | None

# A Parameter's attributes.
_ON_PARAMETER = "_paddle_compat_settings"
_IS_CREATED = "_paddle_compat_created"  # by `create_parameter`, so no layer of ours describes it
_VARIABLE = "paddle_variable"
_AS_IN_PADDLE = ("block", "optimize_attr", "regularizer", "need_clip")
_ATTRIBUTES = (_ON_PARAMETER, _IS_CREATED, _VARIABLE, *_AS_IN_PADDLE)

_name_counts: collections.Counter[str] = collections.Counter()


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

    def as_param_attr(self) -> ParamAttr:
        l2_decay = None if self.l2_decay is None else L2Decay(self.l2_decay)
        regularizer = L1Decay(self.l1_decay) if self.l1_decay else l2_decay
        return ParamAttr(None, None, self.lr_multiplier, regularizer, need_clip=self.need_clip)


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
    attr = as_param_attr(attr, f"{owner_name(layer)}: {name.lstrip('_')}_attr", optional)
    variable = attr.name or _next_variable(layer, is_bias=name.startswith("bias"))
    parameter = _unfilled(shape, attr, variable, device, dtype)
    layer.register_parameter(name, parameter)
    if attr.initializer is not None:
        setattr(layer, f"_{name}_initializer", KeptFunction(attr.initializer))
    if (settings := Settings.of(attr)) != _DEFAULT:  # see Note [Where a ParamAttr is kept]
        setattr(layer, f"_{name}_settings", tuple(settings))
        setattr(parameter, _ON_PARAMETER, tuple(settings))


def add_statistic(layer: Module, name: str, size: int) -> None:
    """Register an unfilled vector as a buffer. Paddle has it as a parameter that is not trained."""
    buffer = torch.empty(size, device=current_device(), dtype=current_dtype())
    _describe(buffer, _next_variable(layer, is_bias=False))
    layer.register_buffer(name, buffer)


def create_parameter(
    shape: Ints,
    dtype: Dtype | None,
    name: str | None = None,
    attr: ParamAttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter | None:
    """A new parameter, or None if ``attr`` is False. Assign it to an attribute of a layer.

    Without an initializer, a bias starts at zero and any other parameter Xavier-uniform.
    """
    named = name if attr is None else attr
    return create_for(None, shape, named, dtype, is_bias, default_initializer)


@torch.no_grad()
def create_for(
    layer: Module | None,
    shape: Ints,
    attr: ParamAttrLike,
    dtype: Dtype | None,
    is_bias: bool,
    default: Initializer | None,
) -> Parameter | None:
    """The layer only gives the parameter its name."""
    if attr is False:
        return None
    owner = "paddle_compat.create_parameter"
    attr = as_param_attr(attr, f"{owner}: attr", optional=True)
    variable = attr.name or _next_variable(layer, is_bias)
    parameter = _unfilled(flattened(shape), attr, variable, None, as_dtype(dtype))
    default = default or (Constant(0.0) if is_bias else XavierUniform())
    _fill(owner, variable, parameter, attr.initializer or default)
    vars(parameter).update({_ON_PARAMETER: tuple(Settings.of(attr)), _IS_CREATED: True})
    return parameter


def _unfilled(
    shape: Sequence[int],
    attr: ParamAttr,
    variable: str,
    device: torch.device | str | None,
    dtype: torch.dtype | None,
) -> Parameter:
    device = current_device() if device is None else device
    values = torch.empty(shape, device=device, dtype=dtype or current_dtype())
    parameter = Parameter(values, attr.trainable and values.is_floating_point())
    _describe(parameter, variable, attr.learning_rate)
    return parameter


def _describe(tensor: Tensor, variable: str, lr_multiplier: float = 1.0) -> None:
    """Gives it what Paddle code reads of a parameter, as in `initializer(p, p.block)`."""
    rates = {"learning_rate": lr_multiplier}
    vars(tensor).update({_VARIABLE: variable, "optimize_attr": rates, "block": None})


def unique_name(base_name: str) -> str:
    """Such as "linear_0", and the next time "linear_1"."""
    _name_counts[base_name] += 1
    return f"{base_name}_{_name_counts[base_name] - 1}"


def _next_variable(layer: Any, is_bias: bool) -> str:
    """Paddle's name for a layer's next parameter, such as "linear_0.w_0"."""
    letter = "b" if is_bias else "w"
    if layer is None:
        return f"{unique_name('create_parameter')}.{letter}_0"
    counts = vars(layer).setdefault("_variable_counts", {"w": 0, "b": 0})
    counts[letter] += 1
    return f"{layer.full_name()}.{letter}_{counts[letter] - 1}"


def variable_name(tensor: Tensor) -> str:
    """What Paddle has as a tensor's `name`. One that has none yet is given a unique one."""
    if _VARIABLE not in vars(tensor):
        setattr(tensor, _VARIABLE, unique_name("generated_tensor"))
    return getattr(tensor, _VARIABLE)


def keep_settings(layer: Module, name: str, parameter: Tensor | None) -> None:
    """For a layer that is given a parameter. See Note [Where a ParamAttr is kept]."""
    if getattr(parameter, _IS_CREATED, False):
        vars(layer)[f"_{name}_settings"] = getattr(parameter, _ON_PARAMETER)


def attributes_in(layer: Module) -> dict[str, dict[str, object]]:
    """Ours, for each of the layer's own parameters. See Note [Where a ParamAttr is kept]."""
    return {
        name: {key: value for key, value in vars(parameter).items() if key in _ATTRIBUTES}
        for name, parameter in layer.named_parameters(recurse=False)
    }


def restore_attributes(layer: Module, attributes: dict[str, dict[str, object]]) -> None:
    for name, parameter in layer.named_parameters(recurse=False):
        vars(parameter).update(attributes.get(name, {}))


def attr_of(layer: Module, name: str) -> ParamAttr | bool:
    """A ParamAttr that would make the layer's parameter again, or False if it has none."""
    parameter = getattr(layer, name)
    if parameter is None:
        return False
    kept = getattr(layer, f"_{name}_initializer", KeptFunction(None))
    settings = Settings(*getattr(layer, f"_{name}_settings", _DEFAULT))
    attr = settings.as_param_attr()
    return dataclasses.replace(attr, initializer=kept.fill, trainable=parameter.requires_grad)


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
            _fill(owner_name(layer), name, parameter, kept.fill)


def _fill(owner: str, name: str, parameter: Tensor, initializer: Initializer) -> None:
    # NaN shows up an initializer that returns its values, such as torch.zeros_like.
    initializer(parameter.fill_(torch.nan if parameter.is_floating_point() else 0))
    if type(parameter) is Parameter and not parameter.is_meta and parameter.isnan().any():
        raise ValueError(
            f"{owner}: the initializer of {name} must fill the whole tensor in "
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


def as_param_attr(attr: Any, argument: str, optional: bool) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        if isinstance(attr.initializer, type):  # as in Paddle, an error only once it is used
            raise TypeError(f"{argument} has a class for its initializer; add the parentheses")
        return dataclasses.replace(attr)  # checks any field that was assigned since it was made
    if attr is None or attr is True:
        return ParamAttr()
    if isinstance(attr, str):
        return ParamAttr(name=attr)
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
    """A ParamAttr that the user assigned as `layer.weight_attr` comes before the layer's own.

    But a layer that calls `create_parameter` may only be keeping its argument under that name.
    And in ported source such an assignment does nothing, as in Paddle.
    """
    if getattr(getattr(layer, name, None), _IS_CREATED, False):
        return None
    is_ported = _defaults.is_paddle_program and hasattr(layer, "create_parameter")
    assigned = None if is_ported else getattr(layer, f"{name}_attr", None)
    if isinstance(assigned, ParamAttr | Regularizer):
        attr = as_param_attr(assigned, path, optional=False)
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
    made_with = Settings(*getattr(parameter, _ON_PARAMETER, _DEFAULT))
    settings = next(iter(found), made_with)
    assigned = {k: v for k, v in vars(parameter).items() if k in ("regularizer", "need_clip")}
    rate = vars(parameter).get("optimize_attr", {}).get("learning_rate", made_with.lr_multiplier)
    if rate != made_with.lr_multiplier:
        assigned["learning_rate"] = rate
    if not assigned:
        return settings
    return Settings.of(dataclasses.replace(settings.as_param_attr(), **assigned))
