"""A step of each optimizer against one of torch's with foreach=True. The target is at most 1.1."""

import argparse
import copy
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import Module

from benchmarks import tables, timing
from paddle_compat import nn, optimizer

RATE, DECAY, CLIP_NORM = 1e-4, 1e-4, 1.0
MODELS: dict[str, Callable[[], Module]] = {
    "Small layers, 2.4 M in 144 tensors": lambda: torch.nn.Sequential(
        *(nn.Conv2D(224, 224, 1, bias_attr=False) for _ in range(48)),
        *(nn.BatchNorm2D(224) for _ in range(48)),
    ),
    "Transformer, 12.6 M in 48 tensors": lambda: torch.nn.Sequential(
        *(torch.nn.TransformerEncoderLayer(512, 8) for _ in range(4))
    ),
}
Options = dict[str, Any]
# For each row: our optimizer, torch's, and the options that both get.
ROWS: dict[str, tuple[Callable[..., Any], Callable[..., Any], Options]] = {
    "SGD": (optimizer.SGD, torch.optim.SGD, {}),
    "Momentum, L2": (optimizer.Momentum, torch.optim.SGD, {"momentum": 0.9, "weight_decay": DECAY}),
    "Momentum, L2, clipped": (
        optimizer.Momentum,
        torch.optim.SGD,
        {"momentum": 0.9, "weight_decay": DECAY},
    ),
    "Adam": (optimizer.Adam, torch.optim.Adam, {}),
    "Adam, L2": (optimizer.Adam, torch.optim.Adam, {"weight_decay": DECAY}),
    "AdamW, clipped": (optimizer.AdamW, torch.optim.AdamW, {}),
    "Adamax": (optimizer.Adamax, torch.optim.Adamax, {}),
    "Adagrad": (optimizer.Adagrad, torch.optim.Adagrad, {}),
    "Adadelta": (optimizer.Adadelta, torch.optim.Adadelta, {}),
    "RMSProp": (optimizer.RMSProp, torch.optim.RMSprop, {}),
    "RMSProp, momentum": (optimizer.RMSProp, torch.optim.RMSprop, {"momentum": 0.9}),
    "RMSProp, centered": (optimizer.RMSProp, torch.optim.RMSprop, {"centered": True}),
    "Lamb, against AdamW": (optimizer.Lamb, torch.optim.AdamW, {}),
}


def _with_gradients(model: Module) -> Module:
    model = copy.deepcopy(model)
    for parameter in model.parameters():
        parameter.grad = torch.randn_like(parameter)
    return model


def _steps(row: str, model: Module) -> dict[str, timing.Task]:
    make_ours, make_torchs, options = ROWS[row]
    is_clipped = row.endswith("clipped")
    clip = nn.ClipGradByGlobalNorm(CLIP_NORM) if is_clipped else None
    mine, parameters = _with_gradients(model), list(_with_gradients(model).parameters())
    ours = make_ours(RATE, parameters=mine.parameters(), grad_clip=clip, **options)
    torchs = make_torchs(parameters, RATE, foreach=True, **options)

    def torchs_step() -> None:
        if is_clipped:
            torch.nn.utils.clip_grad_norm_(parameters, CLIP_NORM, foreach=True)
        torchs.step()

    return {"ours": ours.step, "torch": torchs_step}


def _cpu_seconds_per_call(task: timing.Task, calls: int) -> float:
    start = time.process_time()
    for _ in range(calls):
        task()
    return (time.process_time() - start) / calls


def _timer(task: timing.Task, device: str) -> timing.Timer:
    if device == "cuda":
        return timing.timer(task, torch.cuda.synchronize)
    return functools.partial(_cpu_seconds_per_call, task)


def _cells(row: str, models: list[Module], options: argparse.Namespace) -> Iterator[str]:
    for model in models:
        timers = {side: _timer(step, options.device) for side, step in _steps(row, model).items()}
        times = timing.interleaved(timers, options.rounds, per_turn=0.03, seconds=1.5)
        yield f"{1e3 * min(times['ours']):.1f}"
        yield f"{timing.ratio(times['ours'], times['torch']):.2f}"


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    models = [make().to(options.device) for make in MODELS.values()]
    header = ["Step", *(title for name in MODELS for title in (f"{name}, ms", "Over torch's"))]
    print(tables.table(header, ([row, *_cells(row, models, options)] for row in options.only)))
