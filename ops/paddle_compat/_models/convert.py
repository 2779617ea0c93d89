"""Runs the converters over a program."""

import contextlib
from collections import Counter
from collections.abc import Iterator

import torch
from torch import Tensor, fx

from paddle_compat._files import FormatError
from paddle_compat._files.program import Format, Operation, Program, count_types
from paddle_compat._models import arguments, converters, quantized, table  # noqa: F401  it fills the table
from paddle_compat._models.builder import Builder, Context
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.training import Options, Training
from paddle_compat._models.values import Known, UnsupportedError, Value, is_since

_CONTROL_FLOW = {"while", "if", "conditional_block", "select_input", "recurrent", "pylayer"}
# What Python, NumPy and torch raise for a value of the right type that does not fit, such as an
# axis beyond a tensor's rank. A damaged file can cause these, and so can a mistake of ours.
_BAD_VALUE = (ArithmeticError, IndexError, RuntimeError, ValueError)
# Subclasses of those that only our code can cause. fx raises TraceError for `if` on a proxy.
_BAD_CODE = (RecursionError, fx.proxy.TraceError)


def unsupported(program: Program, operations: list[Operation]) -> Counter[str]:
    counts = count_types(operations).items()
    return Counter({name: n for name, n in counts if not table.find(program.format, name)})


def check_supported(program: Program, operations: list[Operation]) -> None:
    counts = unsupported(program, operations)
    if not counts:
        return
    names = ", ".join(f"{name!r} ({count})" for name, count in sorted(counts.items()))
    message = f"it has operators that are not supported: {names}"
    if not _CONTROL_FLOW.isdisjoint(counts):
        message += "; control flow is not supported"
    raise FormatError(message)


def to_module(
    program: Program, outputs: list[str], weights: dict[str, Tensor], version: str, options: Options
) -> tuple[LoadedModel, fx.Graph]:
    with _converting("the graph"):
        build = Builder(program, version, Training(program, outputs, options))
    for operation in program.needed_for(outputs):
        add_operation(operation, build)
    with _converting("an output"):
        model, graph = build.finish(outputs, weights)
    with _converting("its quantisation"):
        quantized.simulate(model, graph, program, build.training)
    return model, graph


def add_operation(operation: Operation, build: Builder) -> None:
    result = next(iter(operation.outputs.values()))[0]
    with _converting(f"the {operation.type!r} that computes {result!r}"):
        _convert(operation, build)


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


def _write(name: str, result: Tensor | Known, offsets: Tensor | None, build: Builder) -> None:
    program = build.program
    if name in program.weights:
        raise UnsupportedError("it writes to a weight, which is not supported")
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
