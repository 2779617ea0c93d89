"""An optimizer's state as Paddle's state dict has it.

A key there is a parameter's variable, the name of a part of its state, and a number that makes the
key unique in the process: "linear_0.w_0_moment1_0". The parts of a half-precision parameter are
named after its master copy, "linear_0.w_0_fp32_master_0". Each has the layout of Paddle's weight.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from paddle_compat._weights import layouts, matching, saving
from paddle_compat._weights.layouts import Entry
from paddle_compat.optimizer import Optimizer
from paddle_compat.optimizer._base import SCHEDULE
from paddle_compat.optimizer._batch import MASTER, State, is_power, new_state
from paddle_compat.optimizer._numbers import working_dtype

MASTERS = "master_weights"  # the key of a dict of the master copies, by their parameters' variables
_MASTER_ENDING = "_fp32_master"


@dataclass(frozen=True)
class Variable:
    """One of Paddle's parameters. It is all or part of one that the optimizer holds."""

    name: str
    entry: Entry
    parameter: Tensor
    initial_state: dict[str, float]


@dataclass
class Reading:
    state: dict[Tensor, State] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)  # problems only when strict


def variables(
    function: str, model: nn.Module, optimizer: Optimizer, named: list[tuple[str, Entry]]
) -> list[Variable]:
    """Takes each entry with its variable's name. A tensor with several keys comes once."""
    groups = {each: group for group in optimizer.param_groups for each in group["params"]}
    by_key = {
        prefix + name: parameter
        for prefix, module in layouts.unwrapped_modules(model)
        for name, parameter in module.named_parameters(recurse=False, remove_duplicate=False)
    }
    if strangers := groups.keys() - set(by_key.values()):
        raise ValueError(
            f"paddle_compat.{function}: {len(strangers)} of the optimizer's parameters are not "
            "the model's, so they have no names; pass a module that holds them all"
        )
    found: dict[object, Variable] = {}
    for name, entry in named:
        parameter = by_key.get(entry.torch_key or "")
        if parameter is not None and parameter in groups:
            initial = optimizer._initial_state(groups[parameter])
            variable = Variable(name, entry, parameter, initial)
            found.setdefault(matching.memory_of(entry.view), variable)
    return list(found.values())


def written(optimizer: Optimizer, held: list[Variable]) -> dict[str, Any]:
    """Paddle wants every part for each trainable parameter, so unused ones get their start."""
    saved: dict[str, Any] = {}
    masters = {}
    for variable in held:
        parameter, stem = variable.parameter, variable.name
        state = optimizer.state.get(parameter, {})
        if not (state or parameter.requires_grad):
            continue
        if optimizer.multi_precision and parameter.dtype != working_dtype(parameter):
            stem = f"{stem}{_MASTER_ENDING}_0"
            master = _in_paddles_layout(state.get(MASTER, parameter), variable)
            masters[variable.name] = saving.with_variable(master, stem)
        for part, start in variable.initial_state.items():
            tensor = state[part] if part in state else new_state(parameter, part, start)
            tensor = tensor.reshape(1) if is_power(part) else _in_paddles_layout(tensor, variable)
            key = f"{stem}_{_paddles_name(optimizer, part)}_0"
            saved[key] = saving.with_variable(tensor, key)
    if masters:
        saved[MASTERS] = masters
    if optimizer.scheduler is not None:
        saved[SCHEDULE] = optimizer.scheduler.state_dict()
    return saved


def masters_in(saved: Mapping[Any, object]) -> Mapping[Any, object]:
    masters = saved.get(MASTERS)
    return masters if isinstance(masters, Mapping) else {}


def read(optimizer: Optimizer, held: list[Variable], saved: Mapping[Any, object]) -> Reading:
    """The state that the optimizer would have. It is not changed."""
    result = Reading()
    unused = dict.fromkeys(key for key in saved if key not in (MASTERS, SCHEDULE))
    keys: dict[str, list[str]] = defaultdict(list)  # by what is left without the numbers
    for key in filter(lambda each: isinstance(each, str), unused):
        keys[re.sub(rf"{_MASTER_ENDING}_\d+|_\d+$", "", key)].append(key)
    tensor_count = len(unused)
    for variable in held:
        stems = {
            part: f"{variable.name}_{_paddles_name(optimizer, part)}"
            for part in variable.initial_state
        }
        present = {part: keys[stem][0] for part, stem in stems.items() if stem in keys}
        missing = ", ".join(repr(f"{stem}_0") for stem in stems.values() if stem not in keys)
        if missing and (present or variable.parameter.requires_grad):
            problems = result.faults if present else result.leftovers
            problems.append(f"missing {missing}, for {variable.entry.key!r}")
        values = {part: (key, saved[key]) for part, key in present.items()}
        is_half = variable.parameter.dtype != working_dtype(variable.parameter)
        if optimizer.multi_precision and is_half and variable.name in masters_in(saved):
            values[MASTER] = variable.name, masters_in(saved)[variable.name]
        for part, (key, value) in values.items():
            unused.pop(key, None)
            try:
                _take(result.state.setdefault(variable.parameter, {}), part, value, variable)
            except ValueError as error:
                result.faults.append(f"{key!r} {error}")
    # If nothing matches, it is another optimizer's file. That is an error even without `strict`.
    problems = result.faults if len(unused) == tensor_count else result.leftovers
    problems += [f"unexpected {key!r}" for key in unused]
    _check_schedule(optimizer, saved, result)
    return result


def _check_schedule(optimizer: Optimizer, saved: Mapping[Any, object], result: Reading) -> None:
    if optimizer.scheduler is None:
        if SCHEDULE in saved:
            result.leftovers.append(f"unexpected {SCHEDULE!r}, as the optimizer has no scheduler")
    elif SCHEDULE not in saved:
        result.leftovers.append(f"missing {SCHEDULE!r}, for the optimizer's scheduler")
    else:
        try:
            optimizer.scheduler.check_state_dict(saved[SCHEDULE])
        except ValueError as error:
            result.faults.append(f"{SCHEDULE!r} does not fit {error}")


def _paddles_name(optimizer: Optimizer, part: str) -> str:
    name = optimizer._PADDLE_NAMES.get(part, part)
    return name if optimizer.name is None else f"{optimizer.name}_{name}"


def _strided_like(parameter: Tensor) -> Tensor:
    shape, strides = parameter.shape, parameter.stride()
    return parameter.new_empty_strided(shape, strides, dtype=working_dtype(parameter))


@torch.no_grad()
def _in_paddles_layout(tensor: Tensor, variable: Variable) -> Tensor:
    parameter = variable.parameter
    kind = parameter.stride(), 0, working_dtype(parameter)
    if (tensor.stride(), tensor.storage_offset(), tensor.dtype) != kind:
        tensor = _strided_like(parameter).copy_(tensor)
    return variable.entry.view_of(tensor, parameter)


@torch.no_grad()
def _take(state: State, part: str, value: Any, variable: Variable) -> None:
    """Puts one of the file's tensors into the state, or raises a ValueError that says why not."""
    parameter = variable.parameter
    if is_power(part):
        view = state.setdefault(part, new_state(parameter, part, 0))
        if getattr(value, "shape", None) == (1,):
            view = view.view(1)
    else:
        if part not in state:  # several variables may fill one parameter, as in attention
            start = parameter if part == MASTER else torch.tensor(variable.initial_state[part])
            state[part] = _strided_like(parameter).copy_(start)
        view = variable.entry.view_of(state[part], parameter)
    view.copy_(matching.converted(value, replace(variable.entry, view=view)))
    if is_power(part) and not 0 <= view.item() < 1:
        raise ValueError(f"is {view.item()}, which is no power of a beta")
