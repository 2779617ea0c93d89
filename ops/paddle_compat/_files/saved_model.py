"""Reads the files of a saved model."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from paddle_compat._files import (
    FilePath,
    FormatError,
    expanded,
    explaining,
    model_files,
    pdparams,
    pir,
    program_desc,
    signatures,
    tensor_stream,
)
from paddle_compat._files.program import (
    MAX_GRAPH_BYTES,
    Program,
    Weight,
    check_distinct,
    check_limit,
    checked_name,
)

# What each of a model's files holds.
_GRAPH = "a saved model's graph"
_WEIGHTS = "a saved model's weights"
_PICKLE = "a pickle, as a .pdparams file or a .pdiparams.info file is"
_CONTENTS = {signatures.GRAPH: _GRAPH, signatures.TENSOR_STREAM: _WEIGHTS}
# Ends the message about a file of the wrong kind. The key is (what it should hold, what it holds).
_ADVICE = {
    (_GRAPH, _WEIGHTS): ", not its graph; give the .pdmodel, __model__ or .json file",
    (_GRAPH, _PICKLE): (
        ", and has no graph; read weights with paddle_compat.load or load_weights, "
        "or export the model with paddle.jit.save"
    ),
    (_WEIGHTS, _GRAPH): ", not its weights",
    (_WEIGHTS, _PICKLE): ", not the weights that paddle.jit.save writes with a graph",
    (_PICKLE, _GRAPH): ", not the table of its variables",
    (_PICKLE, _WEIGHTS): ", not the table of its variables",
}
# The name that a layer gives its parameter, as opposed to one that a tool such as a quantiser adds.
_LAYERS_VARIABLE = re.compile(r".*\.[wb]_\d+(_deepcopy_\d+)*")


class SavedModel:
    """Each failure is a ValueError or an OSError that names `function`, the file and the cause.

    Attributes:
        variables: The variable for each weight's name. It also has the weights that the export left
            out, if the .info file lists them.
        graph_bytes, info_bytes: Those two files. The second is None unless it is this model's.
    """

    def __init__(self, function: str, path: FilePath) -> None:
        self.function = function
        self.info_bytes: bytes | None = None
        with explaining(function, "read", path):
            self.graph_file = model_files.find_graph(expanded(path))
        program = self._read_graph()
        listed = self._read_info(program)
        weights = {variable: listed.get(variable, old) for variable, old in program.weights.items()}
        self.program = dataclasses.replace(program, weights=weights)
        named = [*listed.items(), *weights.items()]
        self.variables = {weight.name: variable for variable, weight in named}

    def read_weights(self) -> dict[str, NDArray[np.generic]]:
        """Each weight's array, by its variable."""
        graph = self.graph_file
        variables = {name: self.program.variables[name] for name in self.program.weights}
        with explaining(self.function, "read", graph):
            if combined := model_files.weights_file(graph):
                files = {combined: variables} if variables else {}
            else:
                files = {model_files.file_of_weight(graph, n): {n: v} for n, v in variables.items()}
                if files and not any(map(os.path.lexists, files)):
                    raise FormatError(
                        "its weights are missing: its folder has no __params__, "
                        f"and no file for each weight, such as {min(variables)!r}"
                    )
        arrays = {}
        for path, held in files.items():
            with self._opening(path, _WEIGHTS) as file:
                arrays.update(tensor_stream.read(file, held))
        return arrays

    @contextlib.contextmanager
    def _opening(self, path: Path, expected: str, verb: str = "read") -> Iterator[BinaryIO]:
        with explaining(self.function, verb, path):
            pdparams.check_regular(path)
            with path.open("rb") as file:
                head = file.read(signatures.HEAD_BYTES)
                if other := signatures.other_format(head):
                    found = _CONTENTS.get(other, other)
                elif signatures.starts(head, signatures.PICKLE_START):
                    found = _PICKLE
                else:
                    found = expected
                if found != expected:
                    raise FormatError(f"it is {found}{_ADVICE.get((expected, found), '')}")
                file.seek(0)
                yield file

    def _read_graph(self) -> Program:
        with self._opening(self.graph_file, _GRAPH) as file:
            check_limit(self.graph_file.stat().st_size, "bytes", MAX_GRAPH_BYTES)
            data = self.graph_bytes = file.read()
            # People rename one format as the other, for tools that look at the suffix alone.
            is_pir = not signatures.starts(data, signatures.PROGRAM_DESC_START) and (
                self.graph_file.suffix == ".json" or signatures.starts(data, signatures.PIR_START)
            )
            try:
                return (pir if is_pir else program_desc).read(data)
            except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
                raise FormatError(
                    "it is damaged: a part of the graph is missing or wrong"
                ) from error

    def _read_info(self, program: Program) -> dict[str, Weight]:
        """Each variable's structured name and flags, from the .info file if there is one."""
        path = model_files.info_file(self.graph_file)
        if not os.path.lexists(path):
            return {}
        with self._opening(path, _PICKLE, "read the optional file") as file:
            table = pdparams.read(path, lambda array, variable: None)
            if not isinstance(table, dict) or not all(isinstance(r, dict) for r in table.values()):
                raise FormatError("it is not the table of a model's variables")
            listed = {variable: _weight(variable, row) for variable, row in table.items()}
            weights = (listed.get(name, weight) for name, weight in program.weights.items())
            check_distinct([weight.name for weight in weights], "weights")
            if (absent := _not_listed(program, listed)) is None:
                self.info_bytes = file.read()
                return listed
            # Paddle 3 writes no such file, and leaves that of an older export in place.
            older = self.graph_file.with_suffix(".pdmodel")
            if older != self.graph_file and older.exists():
                return {}
            raise FormatError(f"it is another model's, as it does not list {absent!r}; delete it")


def _not_listed(program: Program, listed: dict[str, Weight]) -> str | None:
    """A weight that the model's own .info file would list, and this one does not."""
    absent = program.weights.keys() - listed.keys()
    if len(absent) < len(program.weights):
        absent = set(filter(_LAYERS_VARIABLE.fullmatch, absent))
    return min(absent, default=None)


def _weight(variable: str, row: dict[object, object]) -> Weight:
    return Weight(
        checked_name(row.get("structured_name", variable)),
        trainable=bool(row.get("trainable")) and not row.get("stop_gradient"),
        is_buffer="trainable" not in row,
    )
