"""Times whole models on a GPU, beside their literal graphs. A ratio is the peer's time over ours.

A training step is compared with eager mode. Inference, at batch 1 and from CUDA graphs, is also
compared with torch.compile's reduce-overhead mode. It works offline, on the models in the cache.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import paddle_compat
from benchmarks import gpu_sides, runs, timing
from benchmarks.models.cases import CASES, INFERENCE, TRAINING
from benchmarks.tables import table, times

SECONDS_PER_TURN = 0.25
WARM_UP_CALLS = 3  # torch.compile replays from the third on


@dataclass(frozen=True)
class Result:
    model: str
    task: str
    batch: int
    seconds: dict[str, float]  # the median for each side
    ratios: dict[str, float]


def _step(model: torch.nn.Module, inputs: list[Tensor]) -> timing.Task:
    upstream = gpu_sides.upstream(model, inputs)

    def step() -> None:
        model.zero_grad()
        torch.autograd.backward(model(*inputs), upstream)

    return step


def _answer(model: Callable[..., object], inputs: list[Tensor]) -> None:
    """It waits for the result, as a server would."""
    with torch.no_grad():
        model(*inputs)
    torch.cuda.synchronize()


def _tasks(name: str, task: str, batch: int) -> dict[str, timing.Task]:
    inputs = gpu_sides.inputs(name, task, (batch, *CASES[name].image[1:]))
    ours, literal = (gpu_sides.load(name, task, side) for side in ("ours", "literal"))
    if task == TRAINING:
        return {"ours": _step(ours, inputs), "literal": _step(literal, inputs)}
    torch.compiler.reset()
    sides: dict[str, Callable[..., object]] = {
        "ours": paddle_compat.optimize(ours, cuda_graphs=True),
        "ours without graphs": paddle_compat.optimize(ours),
        "literal": literal,
        "reduce-overhead": torch.compile(literal, mode="reduce-overhead", dynamic=False),
    }
    torch.testing.assert_close(sides["ours"](*inputs), sides["ours without graphs"](*inputs))
    return {side: partial(_answer, model, inputs) for side, model in sides.items()}


def measure(name: str, task: str, batch: int, rounds: int) -> Result:
    tasks = _tasks(name, task, batch)
    for each in [*tasks.values()] * WARM_UP_CALLS:
        each()
    timers = {side: timing.timer(each, torch.cuda.synchronize) for side, each in tasks.items()}
    measured = timing.interleaved(timers, rounds, SECONDS_PER_TURN, seconds=float("inf"))
    seconds = {side: statistics.median(each) for side, each in measured.items()}
    return Result(name, task, batch, seconds, timing.ratios(measured))


def _table(results: list[Result]) -> str:
    lines = [
        [CASES[x.model].title, x.batch, *map(times, [x.seconds["ours"] * 1e3, *x.ratios.values()])]
        for x in results
    ]
    return table(["Model", "Batch", "Ours, ms", *results[0].ratios], lines)


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    runs.add_run_options(parser, "gpu-models", rounds=7)
    gpu_sides.add_options(parser)
    parser.add_argument(
        "--batches", nargs="+", type=runs.positive, default=[16, 32], help="for training"
    )
    options = parser.parse_args(arguments)
    if not torch.cuda.is_available():
        parser.error("torch sees no GPU")
    cached = [name for name in options.models if gpu_sides.is_cached(name)]
    batches = {TRAINING: options.batches, INFERENCE: [1]}
    jobs = [(name, task, n) for task in options.tasks for name in cached for n in batches[task]]
    run = runs.Run(options.json, len(jobs), "cuda")
    for name, task, batch in jobs:
        result = measure(name, task, batch, options.rounds)
        ratios = (f"{peer} {times(ratio)}" for peer, ratio in result.ratios.items())
        run.add(result, "; ".join([f"{name}, {task}, batch {batch}", *ratios]))
    by_task = {task: [x for x in run.results if x.task == task] for task in options.tasks}
    run.report(*(f"{task.title()}:\n\n{_table(found)}" for task, found in by_task.items() if found))
    if missing := [name for name in options.models if name not in cached]:
        sys.exit(
            f"benchmarks: not measured, as the cache lacks them: {', '.join(missing)}. "
            "`make bench WHAT=launches` puts them there, and needs the network but no GPU."
        )
