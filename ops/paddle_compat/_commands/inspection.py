"""`inspect`: what a saved model's graph says of it. The weights are not read."""

import math
from collections.abc import Collection
from pathlib import Path

import torch
from torch import Tensor

from paddle_compat._console import shape_text, table
from paddle_compat._files import FormatError
from paddle_compat._files.blocks import walk
from paddle_compat._files.program import Program, count_types
from paddle_compat._files.saved_model import SavedModel
from paddle_compat._models import convert, loading
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.training import Options, Training

_NAMES_SHOWN = 4  # of the tensors that stay unchanged for one reason


def describe(path: Path, with_values: bool) -> list[str]:
    saved = SavedModel("inspect", path)
    program = saved.program
    trial, model = _trial_conversion(program)
    facts = {
        "format": program.format.value,
        "written by": f"Paddle {program.release}" if program.release else "(the file does not say)",
        **trial,
    }
    counts = count_types(program.operations)
    unsupported = convert.unsupported(program, program.operations)
    marks = dict.fromkeys(unsupported, "UNSUPPORTED")
    lines = [
        *table(str(saved.graph_file), facts.items())[1:],
        *table("Inputs", ([name, *_type(program, name)] for name in program.inputs)),
        *table("Outputs", ([name, *_type(program, name)] for name in program.outputs)),
        *([] if model is None else _unchanged(program, model)),
        *table(
            f"Operators: {counts.total()} of {len(counts)} types, "
            f"{len(unsupported)} of them unsupported",
            ([name, str(count), marks.get(name, "")] for name, count in sorted(counts.items())),
        ),
    ]
    if with_values:
        values = _inner_values(program)
        lines += table("Values", ([name, op, *_type(program, name)] for name, op in values.items()))
    return lines


def _type(program: Program, name: str) -> tuple[str, str]:
    if (variable := program.variables.get(name)) is None:
        return "not a tensor", ""
    return variable.dtype, shape_text(variable.dims) + (" jagged" if variable.lod_level else "")


def _trial_conversion(program: Program) -> tuple[dict[str, str], LoadedModel | None]:
    """Converts the graph with blank weights, and reports on the result.

    Only the converters can tell a buffer from a parameter, or refuse an attribute's value.
    """
    declared = {name: program.variables[name] for name in program.weights}
    try:
        convert.check_supported(program, program.outputs)
        blanks = {
            name: torch.empty(each.dims, dtype=getattr(torch, each.dtype), device="meta")
            for name, each in declared.items()
        }
        version = loading.writers_rules(program)
        model, _ = convert.to_module(program, program.outputs, blanks, version, Options())
    except (FormatError, RuntimeError, TypeError) as error:  # torch refuses a huge weight
        total = sum(math.prod(each.dims) for each in declared.values())
        return {
            "parameters": f"{total:,} in {len(declared)} tensors, counting any buffers",
            "supported": "no: " + str(error).partition("\n")[0],
        }, None
    state = model.state_dict(keep_vars=True).values()
    return {
        "parameters": _amount(list(model.parameters())),
        "trainable": _amount([each for each in state if each.requires_grad]),
        "buffers": _amount([each for each in state if not isinstance(each, torch.nn.Parameter)]),
        "supported": "yes",
    }, model


def _unchanged(program: Program, model: LoadedModel) -> list[str]:
    """The parameters and running statistics that training leaves as they are, by the reason."""
    training = Training(program, program.outputs, Options())
    parameters = {model.paddle_names[key] for key, _ in model.named_parameters()}
    statistics = training.frozen_statistics()
    groups: dict[tuple[str, str], list[str]] = {}
    for variable, weight in program.weights.items():
        if variable in statistics:
            groups.setdefault(("running statistics", statistics[variable]), []).append(weight.name)
        elif weight.name in parameters and (reason := training.why_untrained(variable)):
            groups.setdefault(("parameters", reason), []).append(weight.name)
    rows = []
    for (kind, reason), names in sorted(groups.items()):
        rows += [[f"{kind}, as {reason}:"], *([f"  {n}"] for n in sorted(names)[:_NAMES_SHOWN])]
        if len(names) > _NAMES_SHOWN:
            rows.append([f"  and {len(names) - _NAMES_SHOWN} more"])
    return table("Unchanged by train()", rows or [["nothing"]])


def _amount(tensors: Collection[Tensor]) -> str:
    return f"{sum(each.numel() for each in tensors):,} in {len(tensors)} tensors"


def _inner_values(program: Program) -> dict[str, str]:
    """Each value that `outputs` can name, with the last operator that writes it.

    Results that nothing reads are left out, as they are only Paddle's bookkeeping.
    """
    read = {name for operation in walk(program.operations) for name in operation.reads}
    wanted = ((read | set(program.outputs)) & program.variables.keys()) - program.weights.keys()
    return {
        name: operation.type
        for operation in program.operations
        for name in operation.writes
        if name in wanted
    }
