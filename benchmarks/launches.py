"""Counts what whole models cost on a GPU, beside their literal graphs: launches, waits of the host,
and bytes saved for backward. It needs no GPU, as it runs on the CUDA simulator.
"""

import argparse
import os
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

import paddle_compat
from benchmarks import runs
from benchmarks.models import literal, sides
from benchmarks.models.cases import CASES, INFERENCE, SOURCES, TRAINING
from benchmarks.tables import table
from tools.cuda_sim.counting import Counts, counted

MODELS = [name for name, case in CASES.items() if not case.is_decoder]
_SIMULATOR = Path(__file__).parents[1] / "tools" / "cuda_sim" / "run"


@dataclass(frozen=True)
class Result:
    model: str
    task: str
    ours: Counts
    literal: Counts

    @property
    def launch_ratio(self) -> float:
        return len(self.ours.launches) / len(self.literal.launches)

    @property
    def bytes_ratio(self) -> float:
        return self.ours.saved_bytes / self.literal.saved_bytes


def load(name: str, task: str, side: str) -> torch.nn.Module:
    """On the device, in the task's mode. Published models train as their files say."""
    prefix = str(sides.files(side, sides.Job(name, task)))
    batch_norm = "saved" if SOURCES[name].is_published else "auto"
    loader = literal.load if side == "literal" else paddle_compat.load_model
    model = loader(prefix, batch_norm=batch_norm)  # type: ignore[operator]
    return model.to("cuda", torch.float32).train(task == TRAINING)


def count_step(model: torch.nn.Module, inputs: list[Tensor]) -> Counts:
    """Forward and backward, from no gradients, as after `zero_grad`."""
    with counted(runs_kernels=False):  # a first call may do work that no later one does
        upstream = [torch.ones_like(each) for each in tree_leaves(model(*inputs))]
    with counted(chain(model.parameters(), model.buffers()), runs_kernels=False) as counts:
        torch.autograd.backward(tree_leaves(model(*inputs)), upstream)
    return counts


def count_inference(model: torch.nn.Module, inputs: list[Tensor]) -> Counts:
    for _ in range(2):  # a first call may do work that no later one does
        with torch.inference_mode(), counted(runs_kernels=False) as counts:
            model(*inputs)
    return counts


def measure(name: str, task: str, image: tuple[int, ...] | None = None) -> Result:
    """`image` is another shape than the case's, which changes the bytes but not the launches."""
    inputs = [torch.from_numpy(array).cuda() for array in CASES[name].inputs(task)]
    if image is not None:
        inputs[0] = torch.randn(image, device="cuda")
    ours, peer = load(name, task, "ours"), load(name, task, "literal")
    if task == TRAINING:
        return Result(name, task, count_step(ours, inputs), count_step(peer, inputs))
    ours = paddle_compat.optimize(ours)
    return Result(name, task, count_inference(ours, inputs), count_inference(peer, inputs))


def _cells(result: Result) -> dict[str, str]:
    both = (result.ours, result.literal)
    cells = {
        "Model": CASES[result.model].title,
        "Launches": " / ".join(str(len(each.launches)) for each in both),
        "Ratio": f"{result.launch_ratio:.2f}",
        "Waits": " / ".join(str(len(each.waits)) for each in both),
    }
    if result.task == TRAINING:
        cells["Saved, MiB"] = " / ".join(f"{each.saved_bytes / 2**20:.0f}" for each in both)
        cells["Ratio of bytes"] = f"{result.bytes_ratio:.2f}"
    else:
        longest = (max(map(len, each.after_convolutions())) for each in both)
        cells["Most after a convolution"] = " / ".join(map(str, longest))
    return cells


def _names(result: Result, how: str, side: str) -> str:
    counts: Counts = getattr(result, side)
    lines = counts.launches
    if how == "totals":
        lines = [f"{count:5} {name}" for name, count in Counter(lines).most_common()]
    waits = [f"the host waits after {name}" for name in counts.waits]
    return "\n".join([f"{result.model}, {result.task}, {side}:", *lines, *waits])


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    tasks = [TRAINING, INFERENCE]
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--names", choices=["ordered", "totals"], help="also lists the launches")
    parser.add_argument("--side", choices=["ours", "literal"], default="ours", help="for --names")
    parser.add_argument("--json", type=Path, default=runs.json_path("launches"))
    options = parser.parse_args(arguments)
    if "CUDA_SIM" not in os.environ:
        os.execv(_SIMULATOR, [_SIMULATOR, "-m", "benchmarks", "launches", *arguments])

    run = runs.Run(options.json, len(options.tasks) * len(options.models), "cuda")
    parts = []
    for task in options.tasks:
        lines = []
        for name in options.models:
            result = measure(name, task)
            run.add(result, f"{name}, {task}")
            lines.append(_cells(result))
            if options.names:
                print(_names(result, options.names, options.side), end="\n\n")
        rows = table(list(lines[0]), [list(line.values()) for line in lines])
        parts.append(f"{task.title()}, ours / the literal graph's:\n\n{rows}")
    run.report(*parts)
