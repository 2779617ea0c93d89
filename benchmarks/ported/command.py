"""A training step of ported source, in CPU time on one thread.

The targets are at least 2 for Paddle's time over ours, and at most 1.1 for ours over a hand port's.
"""

import argparse
import importlib
import statistics
import time

import torch

import paddle_compat
from benchmarks import processes, tables, timing
from benchmarks.ported import steps
from benchmarks.ported.steps import BY_HAND, CASES, PADDLE, PORTED
from parity import sources
from parity.sources import port, run


def _by_hand(name: str) -> timing.Task:
    # By name, because mypy knows these files as `models`.
    mobilenet_v3 = importlib.import_module("examples.models.mobilenet_v3")
    ppyoloe_head = importlib.import_module("examples.models.ppyoloe_head")
    if name != steps.HEAD:
        classifier = mobilenet_v3.MobileNetV3Small(steps.CLASSES)
        loss = steps.classifier_loss(paddle_compat, CASES[name], classifier)
        return steps.step(paddle_compat, classifier, loss)
    head = ppyoloe_head.PPYOLOEHead(steps.WIDTHS, steps.CLASSES)
    maps, (labels, boxes, scores, _) = steps.head_inputs(paddle_compat, CASES[name])
    targets = ppyoloe_head.Targets(labels, boxes, scores)
    return steps.step(paddle_compat, head, lambda: ppyoloe_head.loss(head, maps, targets))


def _row(name: str, paddle: processes.Side, rounds: int) -> list[str]:
    case = CASES[name]
    model = run.evaluate(port.imported(case.family), case.build)
    tasks = {
        PORTED: steps.step(paddle_compat, model, steps.source_loss(paddle_compat, name, model))
    }
    if case.has_hand_port:
        tasks[BY_HAND] = _by_hand(name)
    timers = {side: timing.timer(task, clock=time.process_time) for side, task in tasks.items()}
    paddle.prepare({"model": name})
    times = timing.interleaved(timers | {PADDLE: paddle.seconds_per_call}, rounds, seconds=8)
    return [
        name,
        f"{case.batch}x{case.side}x{case.side}",
        f"{1e3 * statistics.median(times[PORTED]):.0f}",
        f"{timing.ratio(times[PADDLE], times[PORTED]):.1f}",
        f"{timing.ratio(times[PORTED], times[BY_HAND]):.2f}" if case.has_hand_port else "",
    ]


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    paddle_compat.set_device("cpu")
    header = ["Model", "Input", "Ported, ms", "Paddle's over ported", "Ported over by hand"]
    with processes.started("benchmarks.ported.paddle_worker", {}, sources.RELEASE) as paddle:
        print(tables.table(header, [_row(name, paddle, options.rounds) for name in options.only]))
