"""Rewrites the tables of docs/performance.md from the JSON files that the benchmarks wrote."""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import allocator, overheads, runs, tables
from benchmarks.layers import measure as layers
from benchmarks.measure import Result
from benchmarks.models import measure as models
from benchmarks.models import tables as model_tables
from benchmarks.models.cases import INFERENCE, TRAINING
from benchmarks.models.sides import Job
from benchmarks.rows import Row, Setting

PAGE = Path("docs/performance.md")
_BLOCK = re.compile(r"(<!-- (?P<name>[\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)

Run = dict[str, Any]


def _of_models(run: Run) -> dict[str, str]:
    results = [models.Result(**each | {"job": Job(**each["job"])}) for each in run["results"]]
    return {
        **{task: model_tables.speed(results, task) for task in (TRAINING, INFERENCE)},
        "changing sizes": model_tables.changing_sizes(results),
        "model memory": model_tables.memory(results),
    }


def _of_operators(run: Run) -> dict[str, str]:
    def row(fields: dict[str, Any]) -> Row:
        return Row(
            fields["case"], fields["backward"], Setting(**fields["setting"]), fields["threads"]
        )

    results = [Result(**each | {"row": row(each["row"])}) for each in run["results"]]
    return {
        "operators": tables.headline(results),
        "operator ranges": tables.ranges(results),
        "overheads": overheads.summary(run["import_seconds"], run["unrelated_seconds"]),
    }


def _of_layers(run: Run) -> dict[str, str]:
    return {"layers": layers.summary([layers.Result(**each) for each in run["results"]])}


def _of_allocator(run: Run) -> dict[str, str]:
    return {"allocator": allocator.as_table([allocator.Result(**each) for each in run["results"]])}


BLOCKS: dict[str, Callable[[Run], dict[str, str]]] = {
    "models": _of_models,
    "operators": _of_operators,
    "layers": _of_layers,
    "allocator": _of_allocator,
}


def page(text: str, found: dict[str, Run]) -> str:
    """The page has figures from one machine, so the runs must be whole and share one."""
    if unfinished := [name for name, run in found.items() if len(run["results"]) < run["count"]]:
        raise ValueError(f"these runs did not finish: {', '.join(unfinished)}")
    machines = {f"torch {run['torch']} on {run['hardware']}" for run in found.values()}
    if len(machines) > 1:
        raise ValueError(f"the runs are from several machines: {'; '.join(sorted(machines))}")
    blocks = {"machine": f"Measured with {machines.pop()}."}
    for name, run in found.items():
        blocks |= BLOCKS[name](run)
    return _BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match['name']]}\n\n{match[3]}", text)


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.parse_args(arguments)
    try:
        found = {name: runs.read(name) for name in BLOCKS}
        PAGE.write_text(page(PAGE.read_text("utf-8"), found), "utf-8")
    except (FileNotFoundError, ValueError) as error:
        sys.exit(f"benchmarks: {error}")
