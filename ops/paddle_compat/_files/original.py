"""Writes a saved model again, with other values for its weights."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from paddle_compat._files import (
    FilePath,
    FormatError,
    atomic,
    expanded,
    model_files,
    signatures,
    tensor_stream,
)
from paddle_compat._files.program import Format, Variable
from paddle_compat._files.saved_model import SavedModel

_SUFFIXES = (".pdmodel", ".json")


@dataclass(frozen=True)
class Original:
    """All of a saved model but its weights' values. Users' pickles hold these fields."""

    graph_name: str  # the file's, without its folder
    graph: bytes
    info: bytes | None
    has_weights_file: bool  # otherwise each weight has its own file, or there are no weights
    weights: dict[str, tuple[str, str, tuple[int, ...]]]  # the name, dtype and shape, by variable

    @classmethod
    def of(cls, saved: SavedModel, stored: Mapping[str, Variable]) -> "Original":
        """`stored` describes the weights in the files, which a graph may declare otherwise."""
        program, file = saved.program, saved.graph_file
        name = file.name
        if name not in model_files.FLUID_WEIGHTS and file.suffix not in _SUFFIXES:
            name = file.stem + (".json" if program.format is Format.PIR else ".pdmodel")
        combined = model_files.weights_file(file)
        weights = {
            variable: (weight.name, stored[variable].dtype, stored[variable].dims)
            for variable, weight in program.weights.items()
        }
        has_file = combined is not None and combined.exists()
        return cls(name, saved.graph_bytes, saved.info_bytes, has_file, weights)

    def graph_file(self, given: FilePath) -> Path:
        """Where the graph goes, for the `path` of `save_model`."""
        path, own = expanded(given), Path(self.graph_name)
        is_fluid = self.graph_name in model_files.FLUID_WEIGHTS
        suffix = ".pdmodel" if is_fluid else own.suffix
        is_prefix = not is_fluid and Path(f"{path}{suffix}").exists()
        if os.fspath(given).endswith(os.sep) or (path.is_dir() and not is_prefix):
            return path / own
        if path.suffix in (suffix, ".pdiparams"):
            return path.with_suffix(suffix)
        if path.suffix in _SUFFIXES:
            raise FormatError(f"the model keeps its original's format, so name a {suffix} file")
        if path.suffix == ".pdparams":
            raise FormatError("a .pdparams file has no graph; write one with save_weights")
        if is_fluid:
            return path if path.name == self.graph_name else path / own
        return Path(f"{path}{suffix}")

    def write(self, graph: Path, arrays: Mapping[str, NDArray[np.generic]]) -> None:
        """Replaces the whole of any model at `graph`. `arrays` are by variable."""
        files: dict[Path, atomic.Content] = {}
        for path, variables in self._weight_files(graph).items():
            tensors = {n: (Variable(*self.weights[n][1:]), arrays[n]) for n in variables}
            files[path] = functools.partial(tensor_stream.write, tensors=tensors)
        if self.info is not None:
            files[model_files.info_file(graph)] = self.info
        files[graph] = self.graph
        with atomic.locked(graph.parent):
            for path in files:
                model_files.check_only_part(path)
            changes = dict.fromkeys(self._obsolete_files(graph)) | files
            # No model opens without its graph, so graphs are the first to go and the last to come.
            graphs = {graph, *_other_graphs(graph)}
            order = sorted(changes, key=graphs.__contains__)
            atomic.replace_together({path: changes[path] for path in order})

    def _obsolete_files(self, graph: Path) -> list[Path]:
        """Those of the model at `graph`, which must go unless they are written again."""
        # Paddle 3 leaves an older export's .pdmodel beside its .json, and some models come in both
        # formats. While the .json stays the same, the weights suit that .pdmodel as they did.
        has_both = graph.suffix == ".json" and graph.with_suffix(".pdmodel").exists()
        return [] if has_both and atomic.holds(graph, self.graph) else _files_of_model_at(graph)

    def _weight_files(self, graph: Path) -> dict[Path, list[str]]:
        """The variables that each file holds."""
        if graph.name == "__model__" and not self.has_weights_file:
            return {model_files.file_of_weight(graph, name): [name] for name in self.weights}
        if not (self.weights or self.has_weights_file):
            return {}
        return {model_files.combined_file(graph): list(self.weights)}


def _other_graphs(graph: Path) -> list[Path]:
    """Where a graph of the other format would be, which reads the same file of weights."""
    if graph.suffix not in _SUFFIXES:
        return []
    return [graph.with_suffix(suffix) for suffix in _SUFFIXES if suffix != graph.suffix]


def _files_of_model_at(graph: Path) -> list[Path]:
    """The existing files that a reader could take for parts of a model at `graph`."""
    paths = [model_files.combined_file(graph), model_files.info_file(graph), *_other_graphs(graph)]
    if not graph.suffix and graph.with_suffix(".pdmodel").exists():
        paths.remove(model_files.info_file(graph))  # it is that of `model.pdmodel`, beside `model`
    found = [path for path in paths if model_files.is_surely_part(path)]
    if graph.is_file() and model_files.weights_file(graph) is None:
        try:
            variables = SavedModel("save_model", graph).program.weights
            own_files = [model_files.file_of_weight(graph, name) for name in variables]
        except (FormatError, ValueError):  # a damaged graph names no files
            own_files = []
        kinds = {path: signatures.other_format(signatures.head_of(path)) for path in own_files}
        found += [path for path, kind in kinds.items() if kind == signatures.TENSOR_STREAM]
    return found
