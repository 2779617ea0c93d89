"""Runs the converters over a program."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, fx

from paddle_compat._files import FormatError
from paddle_compat._files.blocks import Operation, walk
from paddle_compat._files.program import Format, Program
from paddle_compat._models import (
    arguments,
    converters,  # noqa: F401  it fills the table
    quantized,
    table,
)
from paddle_compat._models.builder import Builder, Context
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.outlining import Outliner
from paddle_compat._models.training import Options, Training
from paddle_compat._models.values import Array, Known, UnsupportedError, Value, is_since

_OUTPUTS_SHOWN = 20
# What Python, NumPy and torch raise for a value of the right type that does not fit, such as an
# axis beyond a tensor's rank. A damaged file can cause these, and so can a mistake of ours.
_BAD_VALUE = (ArithmeticError, IndexError, RuntimeError, ValueError)
# Subclasses of those that only our code can cause. fx raises TraceError for `if` on a proxy.
_BAD_CODE = (RecursionError, fx.proxy.TraceError)


def unsupported(program: Program, operations: list[Operation]) -> Counter[str]:
    plain = (each.type for each in walk(operations) if not each.blocks)
    return Counter(name for name in plain if not table.find(program.format, name))


def part_before(
    program: Program, outputs: list[str], is_excluded: Callable[[Operation], bool]
) -> str:
    """A clause that ends a refusal, and says how to get the rest of the model."""
    names = program.before(outputs, is_excluded)
    if not 0 < len(names) <= _OUTPUTS_SHOWN:
        return ""
    return f"; for the part of the model before that, pass outputs={names}"


def check_supported(program: Program, outputs: list[str]) -> None:
    needed = program.needed_for(outputs)
    if counts := unsupported(program, needed):
        names = ", ".join(f"{name!r} ({count})" for name, count in sorted(counts.items()))
        message = f"it has operators that are not supported: {names}"
        raise FormatError(message + part_before(program, outputs, lambda each: each.type in counts))
    state = _overwritten_in_blocks(program)
    if not state:
        return
    read = state.intersection([*outputs, *(name for each in walk(needed) for name in each.reads)])
    if read:
        raise FormatError(
            f"it writes to a weight, {program.weights[min(read)].name!r}, in a branch or a loop, "
            "so in Paddle one call changes the next. That is not supported. If a loop only starts "
            "from that weight, start it from `weight * 1` and export the model again"
            + part_before(program, outputs, lambda each: not state.isdisjoint(each.reads))
        )


def _overwritten_in_blocks(program: Program) -> set[str]:
    """The weights that get another value there. No output of the block would show that.

    Only an operator's main result counts, and not the statistics that it updates in training.
    """
    blocks = (block for outer in program.operations for block in outer.blocks)
    inner = (each for block in blocks for each in walk(block.operations))
    changes = (each for each in inner if each.type != "assign" or each.reads != each.writes)
    results = (each.outputs.get("Out") or each.outputs.get("0", []) for each in changes)
    return {name for names in results for name in names if name in program.weights}


def to_module(
    program: Program, outputs: list[str], weights: dict[str, Tensor], version: str, options: Options
) -> tuple[LoadedModel, fx.Graph]:
    with _converting("the graph"):
        build = Builder(program, version, Training(program, outputs, options))
    for operation in program.needed_for(outputs):
        try:
            add_operation(operation, build)
        except FormatError as error:
            advice = part_before(program, outputs, functools.partial(_are_same, operation))
            raise FormatError(f"{error}{advice}") from error.__cause__
    if inner := [name for name in outputs if not build.has_value(name)]:
        raise FormatError(f"its value {inner[0]!r} is inside a branch or a loop, or is never set")
    with _converting("an output"):
        model, graph = build.finish(outputs, weights)
    with _converting("its quantisation"):
        quantized.simulate(model, graph, program, build.training)
    return model, graph


def _are_same(one: Operation, other: Operation) -> bool:
    """Pruning copies control flow, so `is` would not do."""
    return (one.type, one.outputs) == (other.type, other.outputs)


def add_operation(operation: Operation, build: Builder) -> None:
    result = next(iter(operation.outputs.values()))[0]
    place = f"the {operation.type!r} that computes {result!r}"
    build.tracer.operation = operation
    if operation.blocks:
        _add_control_flow(operation, build, place)
    else:
        with _converting(place):
            _convert(operation, build)


def _add_control_flow(operation: Operation, build: Builder, place: str) -> None:
    """A failure inside a block names the operator that failed, and not the one around it."""
    with _converting(place):
        outliner = Outliner(build, operation)
    for block in operation.blocks:
        with build.scope(block):
            with _converting(place):
                outliner.begin(block)
            for inner in block.operations:
                add_operation(inner, build)
            build.tracer.operation = operation
            with _converting(place):
                outliner.end(block)
    with _converting(place):
        outliner.call()


@contextlib.contextmanager
def _converting(place: str) -> Iterator[None]:
    """Says where a failure happened, and whether the cause is in the file or in our code.

    Arguments' types and counts are checked before a converter runs, so an error such as TypeError
    or AttributeError is our mistake, whatever the file holds.
    """
    try:
        yield
    except UnsupportedError as error:
        raise FormatError(f"{place} cannot be converted: {error}") from None
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, _BAD_VALUE) and not isinstance(error, _BAD_CODE):
            raise FormatError(
                f"{place} cannot be converted (either the file is damaged, or paddle_compat has "
                f"a bug that you should report): {error}"
            ) from error
        raise RuntimeError(
            f"paddle_compat could not convert {place}. This is probably a bug in paddle_compat, "
            f"so please report it. The cause is {type(error).__name__}: {error}"
        ) from error


def _convert(operation: Operation, build: Builder) -> None:
    file_format = build.program.format
    converter = table.find(file_format, operation.type)
    assert converter is not None
    slots = converter.op.outputs
    if file_format is Format.PIR:
        slots = tuple(str(index) for index in range(max(map(int, operation.outputs)) + 1))
    context = Context(build, operation, [operation.outputs.get(slot, []) for slot in slots])

    found = arguments.gather(converter, operation, file_format)
    fold, returned = table.FOLDS.get(converter.function), None
    if fold and arguments.can_fold(fold, found, build):
        returned = fold(**arguments.bind(fold, converter.op, found, context))
    if returned is None:
        function = converter.function
        returned = function(**arguments.bind(function, converter.op, found, context))

    offsets = _offsets_of_inputs(operation, build)
    results = returned if isinstance(returned, tuple) else (returned,)
    # A converter may return fewer outputs than the file has, or more.
    for names, result in zip(context.outputs, results, strict=False):
        if not names or result is None:
            continue
        tensors = result if isinstance(result, list) else [result]
        if len(tensors) != len(names):
            raise UnsupportedError(f"it makes {len(tensors)} tensors for {len(names)} variables")
        for name, tensor in zip(names, tensors, strict=True):
            _write(name, tensor, offsets, build)


def _offsets_of_inputs(operation: Operation, build: Builder) -> Tensor | None:
    """A result's rows form the same sequences as those of the first input that has sequences."""
    inputs = map(build.read, operation.reads)
    return next((x.offsets for x in inputs if isinstance(x, Value) and x.offsets is not None), None)


def _write(
    name: str, result: Tensor | Known | Array, offsets: Tensor | None, build: Builder
) -> None:
    program = build.program
    if name in program.weights and not build.can_overwrite(name):
        raise UnsupportedError("it writes to a weight, which is not supported")
    if isinstance(result, Array):
        build.write(name, result)
        return
    declared = program.variables.get(name)
    if isinstance(result, Value):  # a converter may have given it sequences of its own
        offsets = result.offsets
    elif declared and not declared.lod_level:
        offsets = None  # such as a sum over the rows
    if declared and declared.dims == (1,) and _may_lack_0d_tensors(program):
        if not isinstance(result, Known):
            result = result.reshape([-1])
        elif result.items.ndim == 0:
            result = result.reshape([1])
    if name in build.training.detached and not isinstance(result, Known):
        result = torch.detach(result)
    build.write(name, result, offsets)


def _may_lack_0d_tensors(program: Program) -> bool:
    """Before 2.5 Paddle had none, and gave one element the shape [1]."""
    if program.release is None:
        return program.format is Format.PROGRAM_DESC
    return not is_since(program.release, 2, 5)
