"""From an operation's inputs and attributes to a converter's arguments. See Note [Converters].

`gather` finds the input or attribute for each parameter. `bind` checks each against the parameter's
annotation and converts it, so that a converter can rely on its arguments' types.
"""

import contextlib
import functools
import typing
from dataclasses import dataclass

import torch

from paddle_compat._files.blocks import Operation
from paddle_compat._files.program import DTYPES, MAX_RANK, Format
from paddle_compat._models import harmless
from paddle_compat._models.builder import Builder, Context
from paddle_compat._models.table import UNUSED, Converter, Function, Op, Parameter, parameters
from paddle_compat._models.values import (
    Array,
    Buffer,
    FloatOrText,
    Known,
    Number,
    Size,
    UnsupportedError,
    Value,
    is_dynamic,
)

# ProgramDesc has a number for a dtype, and PIR a name.
_DTYPES = {key: getattr(torch, name) for number, name in DTYPES.items() for key in (number, name)}
_NO_DTYPE = (-1, "Undefined(ALL_DTYPE)", "Undefined", "undefined", "")
_SPECIAL = ("build", "context", "version")


@dataclass(frozen=True)
class _Input:
    """One input of an operation: the names of its variables, as it may be a list of tensors."""

    variables: list[str]


def gather(converter: Converter, operation: Operation, file_format: Format) -> dict[str, object]:
    """The input or attribute for each parameter that has one."""
    offered = {**operation.attributes, **_named_inputs(converter, operation, file_format)}
    found, left_over = _match_parameters(converter, offered)
    _check_left_over(converter.op, left_over)
    return found


def _named_inputs(
    converter: Converter, operation: Operation, file_format: Format
) -> dict[str, _Input]:
    """Gives names to PIR's inputs, which have only numbers, and drops the UNUSED ones."""
    if file_format is Format.PROGRAM_DESC:
        return {slot: _Input(variables) for slot, variables in operation.inputs.items()}
    names = converter.op.inputs
    if names is None:
        names = tuple(n for n, each in parameters(converter.function).items() if each.is_positional)
    inputs = {}
    for slot, variables in operation.inputs.items():
        name = names[int(slot)] if int(slot) < len(names) else f"input {slot}"
        if name is not UNUSED:
            inputs[name] = _Input(variables)
    return inputs


def _match_parameters(
    converter: Converter, offered: dict[str, object]
) -> tuple[dict[str, object], dict[str, object]]:
    """What each parameter takes of the inputs and attributes, and those that are left over."""
    op, found, left_over = converter.op, {}, dict(offered)
    spellings = {_without_case_or_underscores(name): name for name in offered}
    for name in parameters(converter.function):
        if name in _SPECIAL or name in op.given:
            continue
        sources = op.sources.get(name) or [spellings.get(_without_case_or_underscores(name), name)]
        present = [left_over.pop(source) for source in sources if source in left_over]
        if present:
            found[name] = next((each for each in present if each != []), [])
    return found, left_over


@functools.lru_cache(maxsize=1024)  # every operation repeats the same few dozen names
def _without_case_or_underscores(name: str) -> str:
    """The form in which a parameter's name is compared with the names in a file.

    ProgramDesc writes most inputs in CamelCase, as `X` and `ImgSize`. Matching these to `x` and
    `img_size` saves nearly every converter a list of sources.
    """
    return name.replace("_", "").lower()


def _check_left_over(op: Op, left_over: dict[str, object]) -> None:
    """Refuses any input or attribute that is not known to leave the result as it is."""
    for name, value in left_over.items():
        if name in op.only:
            is_harmless = value == op.only[name]
        elif name in op.ignores or name in harmless.IGNORED or harmless.CALIBRATION.fullmatch(name):
            is_harmless = True
        else:
            is_harmless = name in harmless.NEUTRAL and value == harmless.NEUTRAL[name]
        if not is_harmless:
            shown = f"the input {name!r}" if isinstance(value, _Input) else f"{name!r} = {value!r}"
            raise UnsupportedError(f"{shown:.200} is not supported")


def can_fold(fold: Function, found: dict[str, object], build: Builder) -> bool:
    """Whether each input that the fold annotates as Known is one."""
    for name, parameter in parameters(fold).items():
        source = found.get(name)
        if parameter.kind is not Known or not isinstance(source, _Input):
            continue
        if not all(isinstance(build.read(each), Known) for each in source.variables):
            return False
    return True


def bind(
    function: Function, op: Op, found: dict[str, object], context: Context
) -> dict[str, object]:
    """The arguments of a converter or of its fold, from what `gather` has found."""
    build = context.build
    ready = {"build": build, "context": context, "version": build.version, **op.given}
    arguments = {}
    for name, parameter in parameters(function).items():
        if name in ready:
            arguments[name] = ready[name]
        elif name in found:
            try:
                arguments[name] = _argument(found[name], parameter, build)
            except UnsupportedError as error:
                raise UnsupportedError(f"its {name} {error}") from None
        elif not parameter.has_default:
            if not parameter.allows_none:
                raise UnsupportedError(f"its {name} is missing")
            arguments[name] = None
    return arguments


def _argument(source: object, parameter: Parameter, build: Builder) -> object:
    """An input or an attribute as the parameter's type."""
    kind = parameter.kind
    if kind in (Value, Buffer, Known, Array):
        if not isinstance(source, _Input) or not source.variables:
            raise UnsupportedError("is not a tensor")
        items = [_tensor(name, kind, build) for name in source.variables]
    elif isinstance(source, _Input):
        items = [item for name in source.variables for item in _elements(name, kind, build)]
    elif kind is torch.dtype and parameter.allows_none and source in _NO_DTYPE:
        return None
    else:
        items = [_constant(each, kind) for each in (source if type(source) is list else [source])]
    if parameter.is_list:
        return items
    if len(items) != 1:
        raise UnsupportedError(f"has {len(items)} values, where one is needed")
    return items[0]


def _tensor(name: str, kind: object, build: Builder) -> object:
    if kind is Array:
        return build.array(name)
    if kind == Buffer:
        build.buffers.add(name)
    return build.read(name) if kind is Known else build.value(name)


def _elements(name: str, kind: object, build: Builder) -> list[object]:
    """The numbers in a variable, for a parameter that is not a tensor."""
    known = build.read(name)
    if isinstance(known, Known) and (known.is_constant or kind == Size):
        return [each if is_dynamic(each) else _constant(each, kind) for each in known.tolist()]
    if kind == Number:
        value = build.value(name)
        if value.rank == 1 and 1 < value.dims[0] <= MAX_RANK:
            return [value[index] for index in range(value.dims[0])]
        return [value.reshape([])]
    if kind == Size:
        return list(build.sizes(build.value(name)))
    raise UnsupportedError("is computed when the model runs, which is not supported")


def _constant(value: object, kind: object) -> object:
    """One value from a file, which can be anything if the file is damaged."""
    if isinstance(value, (int, float)):
        if kind in (int, Size) and -(2**63) <= value < 2**63:
            return int(value)
        if kind in (float, FloatOrText):
            return float(value)
        if kind is bool:
            return bool(value)
        if kind in (Number, complex):
            return value
    elif isinstance(value, complex) and kind is complex:
        return value
    elif isinstance(value, str):
        if kind is str:
            return value
        if kind == FloatOrText:
            with contextlib.suppress(ValueError):
                return float(value)
    if kind is torch.dtype and isinstance(value, (int, str)) and value in _DTYPES:
        return _DTYPES[value]
    if typing.get_origin(kind) is typing.Literal and value in typing.get_args(kind):
        return value
    raise UnsupportedError(f"is {value!r:.200}, which is not supported")
