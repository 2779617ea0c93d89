"""Which files make up a saved model.

PREFIX.json or PREFIX.pdmodel   PREFIX.pdiparams, and perhaps PREFIX.pdiparams.info
__model__                       __params__, or else a file for each weight
model                           params, as PaddleOCR 1 named them
"""

import errno
import os
from pathlib import Path

from paddle_compat._files import FormatError, signatures

FLUID_WEIGHTS = {"__model__": "__params__", "model": "params"}
_OWN_NAMES = ("__model__", "__params__")
_OWN_ENDINGS = (".pdmodel", ".pdiparams", ".pdiparams.info")
_NAMES_SHOWN = 8


def find_graph(path: Path) -> Path:
    """From the graph's file, the prefix of the model's files, or their folder."""
    if path.exists() and not path.is_dir():
        return path
    found = graphs_at(path)
    if len(found) > 1:
        names = [os.path.relpath(file, path) for file in found]
        raise FormatError(f"it holds {len(found)} models; name one of {_listed(names)}")
    if found:
        return found[0]
    if path.is_dir():
        names = sorted(file.name for file in path.iterdir())
        others = f", only {_listed(names)}" if names else ""
        raise FormatError(f"it holds no .pdmodel, __model__ or PIR .json file{others}")
    if (other := Path(f"{path}.json")).exists():  # reading it will tell why it is no graph
        return other
    raise FileNotFoundError(
        errno.ENOENT, "it is no file or folder, nor the prefix of a .pdmodel or .json file"
    )


def graphs_at(path: Path) -> list[Path]:
    """The graph of each model that has `path` as its prefix or its folder."""
    prefixed = [Path(f"{path}.json"), Path(f"{path}.pdmodel")]
    inside = sorted(path.iterdir()) if path.is_dir() else []
    return _graphs([file for file in prefixed if file.exists()]) + _graphs(inside)


def weights_file(graph: Path) -> Path | None:
    """The file that holds all the weights, or None if each has its own."""
    combined = combined_file(graph)
    return None if graph.name == "__model__" and not os.path.lexists(combined) else combined


def combined_file(graph: Path) -> Path:
    """Where the weights are if one file holds them all."""
    if graph.name in FLUID_WEIGHTS:
        return graph.with_name(FLUID_WEIGHTS[graph.name])
    return graph.with_suffix(".pdiparams")


def info_file(graph: Path) -> Path:
    return graph.with_suffix(".pdiparams.info")


def file_of_weight(graph: Path, variable: str) -> Path:
    """A name may have subfolders, but must stay inside the model's folder and be in normal form."""
    path = Path(variable)
    if path.anchor or ".." in path.parts or str(path) != variable or not variable.isprintable():
        raise FormatError(f"its weight {variable!r} names no file in the model's folder")
    return graph.parent / path


def check_no_part(path: Path, advice: str) -> None:
    """Refuses a path at which a new file would destroy a saved model, or be taken for its part."""
    if path.is_file() and (_holds_a_part(path) or _has_a_parts_name(path)):
        raise FormatError(f"it is a file of a saved model, which this would destroy; {advice}")
    if _has_a_parts_name(path):
        raise FormatError(f"its name is that of a file of a saved model; {advice}")


def check_only_part(path: Path) -> None:
    """Refuses a path at which a saved model's file would destroy something else."""
    is_empty = path.is_file() and path.stat().st_size == 0
    if path.exists() and not (is_empty or is_surely_part(path)):
        raise FormatError(
            f"{os.fspath(path)!r} is in the way, and is no file of a saved model; "
            "move it, or choose another name"
        )


def is_surely_part(path: Path) -> bool:
    """Whether there is a saved model's file. Names such as NAME.json and `model` prove nothing."""
    if _has_own_name(path):
        return path.is_file() or path.is_symlink()
    return _holds_a_part(path) or _is_pir(path)


def _holds_a_part(file: Path) -> bool:
    held = signatures.other_format(signatures.head_of(file))
    return held in (signatures.GRAPH, signatures.TENSOR_STREAM)


def _has_own_name(file: Path) -> bool:
    return file.name in _OWN_NAMES or file.name.lower().endswith(_OWN_ENDINGS)


def _has_a_parts_name(path: Path) -> bool:
    """The name of a link counts, and so does that of its target."""
    for file in (path, Path(os.path.realpath(path))):
        if _has_own_name(file):
            return True
        if file.suffix == ".json" and file.with_suffix(".pdiparams").exists():
            return True
    return False


def _graphs(files: list[Path]) -> list[Path]:
    """One graph file for each model. Where a model has both formats, Paddle 3 takes the JSON."""
    models: dict[str, Path] = {}
    for file in files:
        if file.name.startswith("._") or file.is_dir():  # macOS puts "._NAME" in archives
            continue
        if file.name in FLUID_WEIGHTS or file.suffix == ".pdmodel" or _is_pir(file):
            models.setdefault(file.name if file.name in FLUID_WEIGHTS else f"{file.stem}.", file)
    return list(models.values())


def _is_pir(path: Path) -> bool:
    """Other JSON may be a configuration. A damaged graph is known by its weights, beside it."""
    if path.suffix != ".json" or not path.is_file():
        return False
    if path.with_suffix(".pdiparams").exists() and not path.with_suffix(".pdmodel").exists():
        return True
    return signatures.starts(signatures.head_of(path), signatures.PIR_START)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
