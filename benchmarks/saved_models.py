"""CPU time and peak memory of load_model, each in a fresh process that has imported torch."""

import argparse
import pickle
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import paddle_compat
from benchmarks import tables
from benchmarks.weight_files import in_fresh_process, peak_gibibytes
from support import graphs, models

# PP-OCRv4 rec has 321 operators, and 234 weights in 10.3 MiB. These blocks have a little more.
BLOCKS = 65
CHANNELS = 208
ROUNDS = 3
LATER_CALLS = 3

# Each operator's name in ProgramDesc and in PIR, and the shape of its weight.
_BLOCK = [
    ("conv2d", "conv2d", [CHANNELS, CHANNELS, 1, 1]),
    ("elementwise_add", "add", [CHANNELS, 1, 1]),
    ("elementwise_mul", "multiply", [1]),
    ("elementwise_add", "add", [1]),
    ("hard_swish", "hardswish", None),
]
_IMAGE = [-1, CHANNELS, -1, -1]

_Tree = dict[str, Any]


def _steps(scale: int) -> Iterator[tuple[int, tuple[str, str, list[int] | None]]]:
    """Step n reads the value n and the weight n, and writes the value n + 1."""
    return enumerate(_BLOCK * BLOCKS * scale, 1)


def _program_desc(tree: _Tree, scale: int) -> None:
    """Replaces a sample's graph. Each operator keeps the attributes that Paddle gave it there."""

    def declare(name: str, dims: list[int], persistable: bool = False) -> str:
        dense = {"kind": 7, "dense": {"tensor": {"dtype": 5, "dims": dims}}}
        variables.append({"name": name, "type": dense, "persistable": persistable})
        return name

    def add(kind: str, inputs: list[str], output: str) -> None:
        slots = ["Input", "Filter", "Output"] if kind == "conv2d" else ["X", "Y", "Out"]
        given = [{"name": s, "variables": [name]} for s, name in zip(slots, inputs, strict=False)]
        made = [{"name": slots[2], "variables": [output]}]
        operations.append({**graphs.operations(tree, kind)[-1], "inputs": given, "outputs": made})

    variables: list[_Tree] = []
    operations: list[_Tree] = []
    add("feed", ["feed"], declare("value_1", _IMAGE))
    for n, (kind, _, shape) in _steps(scale):
        weights = [declare(f"layer_{n}.w_0", shape, persistable=True)] if shape else []
        add(kind, [f"value_{n}", *weights], declare(f"value_{n + 1}", _IMAGE))
    add("fetch", [variables[-1]["name"]], "fetch")
    tree["blocks"] = [{"variables": variables, "operations": operations}]


def _pir(tree: _Tree, scale: int) -> None:
    """As `_program_desc`. Weights have negative numbers."""

    def value(number: int, dims: list[int]) -> _Tree:
        return {"%": number, "TT": {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, dims]}}

    def add(kind: str, inputs: list[int], output: int) -> None:
        ends = {"I": [{"%": each} for each in inputs], "O": [value(output, _IMAGE)]}
        operations.append({**graphs.operations(tree, kind)[-1], **ends})

    operations: list[_Tree] = []
    add("data", [], 1)
    for n, (_, kind, shape) in _steps(scale):
        if shape:
            operations.append({"#": "p", "A": [0, 1, 1, f"layer_{n}.w_0"], "O": value(-n, shape)})
        add(kind, [n, -n] if shape else [n], n + 1)
    add("fetch", [n + 1], n + 2)
    graphs.operations(tree)[:] = operations


def _into_branches(tree: _Tree) -> None:
    """Puts each block of a PIR graph into the true branch of an `if` on the model's input."""
    data, *rest, fetch = graphs.operations(tree)
    weights = [each for each in rest if each["#"] == "p"]
    steps = [each for each in rest if each["#"] != "p"]
    branches = []
    for start in range(0, len(steps), len(_BLOCK)):
        inside = steps[start : start + len(_BLOCK)]
        (result,) = inside[-1]["O"]
        inside[-1]["O"] = [{**result, "%": 10**6 + start}]
        ends = [{"#": "2.yield", "I": [x]} for x in (inside[-1]["O"][0], inside[0]["I"][0])]
        arms = [[*inside, ends[0]], [ends[1]]]
        regions = [{"blocks": [{"args": [], "ops": each}]} for each in arms]
        branches.append({"#": "1.if", "A": [], "I": data["O"], "O": [result], "regions": regions})
    graphs.operations(tree)[:] = [data, *weights, *branches, fetch]


def _write(sample: models.Sample, scale: int, has_branches: bool, folder: Path) -> Path:
    graph = sample.copy_to(folder)
    with graphs.editing(graph) as tree:
        (_pir if graph.suffix == ".json" else _program_desc)(tree, scale)
        if has_branches:
            _into_branches(tree)
    shapes = {f"layer_{n}.w_0": shape for n, (_, _, shape) in _steps(scale) if shape}
    arrays = {name: np.ones(shape, "float32") for name, shape in shapes.items()}
    graphs.write_weights(graph.with_suffix(".pdiparams"), arrays)
    if (info := graph.with_suffix(".pdiparams.info")).exists():
        table = {x: {"structured_name": f"backbone.{x}", "trainable": True} for x in shapes}
        info.write_bytes(pickle.dumps(table, 2))
    return Path(graph)


def _measure(path: Path) -> tuple[float, float, float, float]:
    """Seconds of the first call and of a later one; the MiB that the first adds, and its peak."""
    torch.set_num_threads(1)
    before, seconds, peaks = peak_gibibytes(), [], []
    for _ in range(1 + LATER_CALLS):
        start = time.process_time()
        paddle_compat.load_model(path)
        seconds.append(time.process_time() - start)
        peaks.append(peak_gibibytes())
    return seconds[0], min(seconds[1:]), 1024 * (peaks[0] - before), 1024 * peaks[0]


def _describe(path: Path) -> list[object]:
    from paddle_compat._files.program import count_types
    from paddle_compat._files.saved_model import SavedModel

    saved = SavedModel("load_model", path)
    mebibytes = sum(array.nbytes for array in saved.read_weights().values()) / 2**20
    program = saved.program
    operators = count_types(program.operations).total()
    return [program.format.value, operators, len(program.weights), f"{mebibytes:.1f}"]


def _line(name: str, path: Path) -> list[object]:
    runs = [in_fresh_process(_measure, path) for _ in range(ROUNDS)]
    first, later, added, peaks = zip(*runs, strict=True)
    figures = [f"{min(first):.2f}", f"{min(later):.2f}", f"{max(added):.0f}", f"{max(peaks):.0f}"]
    return [name, *in_fresh_process(_describe, path), *figures]


def _generated() -> Iterator[list[object]]:
    program_desc, pir = models.CLASSIFIERS
    for sample, has_branches in [(program_desc, False), (pir, False), (pir, True)]:
        for scale in (1, 10):
            name = f"{scale}x, in {BLOCKS * scale} branches" if has_branches else f"{scale}x"
            with tempfile.TemporaryDirectory() as folder:
                path = in_fresh_process(_write, sample, scale, has_branches, Path(folder))
                yield _line(name, path)


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument(
        "models",
        nargs="*",
        type=Path,
        metavar="MODEL",
        help="by default, generated models of 1 and 10 times PP-OCR rec's size",
    )
    options = parser.parse_args(arguments)
    header = ["Model", "Format", "Operators", "Weights", "Weights, MiB"]
    header += ["First call, s", "Later calls, s", "Added, MiB", "Peak, MiB"]
    given = [_line(path.name, path) for path in options.models]
    print(tables.table(header, given or _generated()))
