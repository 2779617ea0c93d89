"""The table that gives each of Paddle's operators its converter.

Note [Converters]
A converter is a function that does with torch what one of Paddle's operators does:

    @converts(Op("softshrink", sources={"threshold": "lambda"}), pir="softshrink")
    def softshrink(x: Value, *, threshold: float = 0.5) -> Tensor:
        return functional.softshrink(x, threshold)

It runs once, as the model loads. Its tensors are torch.fx proxies, so nothing is computed: each
call that it makes becomes a node of the module's graph. It calls only torch,
`torch.ops.paddle_compat` and formulas.py, never writes into a tensor, and raises UnsupportedError
to refuse its arguments. It returns a tensor or a Known, a list of them for an output that is a
list, or a tuple for several outputs. None in the tuple skips an output that only Paddle's backward
pass reads.

Paddle has two file formats, and `converts` takes the operator's name in each: first in ProgramDesc
(.pdmodel), and as `pir` in PIR (.json). Each parameter then gets its argument like this:

  - PIR numbers an operator's inputs, and they go to the positional parameters in order.
  - Attributes, and ProgramDesc's inputs, go to the parameter of the same name. Case and
    underscores do not count, so that `ImgSize` is `img_size`.
  - A parameter that gets nothing takes its default, or else None if its annotation allows that.
  - Three names are special. `version` is the Paddle release to follow, `build` is the model's
    Builder, and `context` is this operation's Context, which describes its outputs.

Where an operator departs from these rules, give an `Op` in place of its name. An input or attribute
that no parameter takes is an error, so that nothing in a file is dropped in silence. harmless.py
lists the exceptions.

Paddle often gives the same argument as an attribute in one file and as a tensor in another. The
parameter's annotation decides what the converter gets, and is checked before the converter runs:

    Value                     a tensor
    Array                     a tensor array; a converter returns one as `Array.of(result)`
    Buffer                    a weight that is never trained
    Size                      an int, or a proxy for one that is found when the model runs
    Number                    a Python number if loading can tell its value, and else a 0-D tensor
    bool, int, float, str     a constant; a tensor is refused unless loading can tell its value
    complex                   any constant number, as the file has it
    FloatOrText               a float, which the file may hold as text
    Literal[...]              one of the listed constants
    torch.dtype               the file's dtype; `build.dtype` gives the one to compute in
    Known                     a small tensor whose elements loading follows; see `folds`
    list[...]                 a list of any of these
"""

import enum
import functools
import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from paddle_compat._files.program import Format
from paddle_compat._models.values import Array, Known

# What a converter or a fold returns for one output.
Result = Tensor | Known | Array | list[Tensor] | list[Known] | None
Function = Callable[..., Result | tuple[Result, ...]]
_Decorated = TypeVar("_Decorated", bound=Function)
Names = str | tuple[str, ...]  # one name, or several


class _Unused(enum.Enum):
    UNUSED = enum.auto()


UNUSED = _Unused.UNUSED  # stands in `Op.inputs` for an input that the converter does not need


class Op:
    """An operator in one file format, with its exceptions to the rules of Note [Converters].

    Args:
        names: The operator's name, and those of any others with the same arguments.
        inputs: For PIR, a name for each input in order, if they are not the positional parameters.
        outputs: For ProgramDesc, the names of the outputs that the converter returns, in order.
        sources: The input or attribute for a parameter that has another name. Of several, it gets
            the first that the operation has, other than an empty list.
        given: Arguments that are passed as they are, and are never taken from the file.
        only: Attributes that no parameter takes, each with the one value that is supported.
        ignores: Inputs and attributes that do not change the result.
    """

    def __init__(
        self,
        *names: str,
        inputs: tuple[str | _Unused, ...] | None = None,
        outputs: Names = "Out",
        sources: Mapping[str, Names] | None = None,
        given: Mapping[str, object] | None = None,
        only: Mapping[str, object] | None = None,
        ignores: Names = (),
    ) -> None:
        self.names = names
        self.inputs = inputs
        self.outputs = _as_tuple(outputs)
        self.sources = {parameter: _as_tuple(each) for parameter, each in (sources or {}).items()}
        self.given = given or {}
        self.only = only or {}
        self.ignores = _as_tuple(ignores)


def _as_tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


@dataclass(frozen=True)
class Converter:
    function: Function
    op: Op


CONVERTERS: dict[Format, dict[str, Converter]] = {each: {} for each in Format}
FOLDS: dict[Function, Function] = {}  # by the converter's function


def converts(
    *program_desc: str | Op, pir: str | Op | Sequence[str | Op] = ()
) -> Callable[[_Decorated], _Decorated]:
    """Enters a converter in the table, for these operators of ProgramDesc and of PIR."""

    def register(function: _Decorated) -> _Decorated:
        _enter(Format.PROGRAM_DESC, program_desc, function)
        _enter(Format.PIR, [pir] if isinstance(pir, (str, Op)) else pir, function)
        return function

    return register


def _enter(file_format: Format, operators: Sequence[str | Op], function: Function) -> None:
    for each in operators:
        op = Op(each) if isinstance(each, str) else each
        for name in op.names:
            assert name not in CONVERTERS[file_format], f"{name} has two converters"
            CONVERTERS[file_format][name] = Converter(function, op)


def folds(*converters: Function) -> Callable[[_Decorated], _Decorated]:
    """Gives converters a fold: a function that computes their result as the model loads.

    Paddle computes shapes with small tensors, and folds keep those as lists of integers. A fold
    takes any of the converter's parameters, by name. It is tried first, if every argument that it
    annotates as Known is one, and returns None to leave the work to the converter.
    """

    def register(function: _Decorated) -> _Decorated:
        FOLDS.update(dict.fromkeys(converters, function))
        return function

    return register


def find(file_format: Format, name: str) -> Converter | None:
    """PIR's in-place operators, such as `relu_`, have outputs too, so they share a converter."""
    table = CONVERTERS[file_format]
    if file_format is Format.PIR and name not in table:
        name = name.removesuffix("_")
    return table.get(name)


@dataclass(frozen=True)
class Parameter:
    """A parameter of a converter or a fold. For `list[int] | None`, `kind` is `int`."""

    kind: object
    is_list: bool
    allows_none: bool
    has_default: bool
    is_positional: bool


@functools.cache
def parameters(function: Function) -> dict[str, Parameter]:
    annotations = typing.get_type_hints(function, include_extras=True)
    found = inspect.signature(function).parameters
    return {name: _parameter(each, annotations[name]) for name, each in found.items()}


def _parameter(declared: inspect.Parameter, kind: object) -> Parameter:
    allows_none = typing.get_origin(kind) in (typing.Union, types.UnionType)
    if allows_none:
        kind, _ = typing.get_args(kind)
    is_list = typing.get_origin(kind) is list
    if is_list:
        (kind,) = typing.get_args(kind)
    has_default = declared.default is not declared.empty
    is_positional = declared.kind is declared.POSITIONAL_OR_KEYWORD
    return Parameter(kind, is_list, allows_none, has_default, is_positional)
