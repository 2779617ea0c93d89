"""Times the detection operators on the CPU. A ratio is torchvision's time over ours."""

import argparse
import importlib
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import paddle_compat  # noqa: F401  it registers the operators
from benchmarks import runs, tables, timing
from parity import packages

ops = torch.ops.paddle_compat


@dataclass(frozen=True)
class Pair:
    ours: Callable[[], Tensor]
    peer: Callable[[], Tensor]
    leaves: list[Tensor]  # what gets a gradient


def _boxes(count: int, height: float, width: float, longest: float) -> Tensor:
    """Inside an image of that size, with sides from a quarter of `longest` up to it."""
    sides = longest * (0.25 + 0.75 * torch.rand(count, 2))
    corner = torch.rand(count, 2) * (torch.tensor([width, height]) - sides)
    return torch.cat([corner, corner + sides], 1)


def _deformable(channels: int, height: int, width: int, vision: Any) -> Pair:
    x, offset = torch.randn(1, channels, height, width), torch.randn(1, 18, height, width)
    weight, mask = torch.randn(channels, channels, 3, 3) / channels, torch.rand(1, 9, height, width)
    return Pair(
        lambda: ops.deformable_conv(x, offset, weight, mask, padding=1),
        lambda: vision.deform_conv2d(x, offset, weight, padding=1, mask=mask),
        [x, offset, weight, mask],
    )


def _pooling(
    names: tuple[str, str],
    shape: tuple[int, int, int],
    count: int,
    size: int,
    vision: Any,
    **options: object,
) -> Pair:
    x, boxes = torch.randn(1, *shape), _boxes(count, shape[1], shape[2], 28)
    counts = torch.tensor([count])
    if names[0] != "roi_align":
        # The two libraries round boxes differently, but agree on whole multiples of the bins.
        corner, sides = boxes[:, :2].floor(), (boxes[:, 2:] - boxes[:, :2]) // size * size
        boxes = torch.cat([corner, corner + sides - 1], 1)
    # torchvision's ps_roi_pool leaves a box's last pixel out.
    theirs = boxes + torch.tensor([0, 0, 1, 1]) if names[0] == "psroi_pool" else boxes
    return Pair(
        lambda: getattr(ops, names[0])(x, boxes, counts, size, size, **options),
        lambda: getattr(vision, names[1])(x, [theirs], size, **options),
        [x],
    )


def _nms(count: int, vision: Any) -> Pair:
    boxes, scores = _boxes(count, 800, 1344, 300), torch.randperm(count).float()

    def ours() -> Tensor:
        order = scores.argsort(descending=True)
        return order[ops.nms(boxes[order], 0.7)]

    return Pair(ours, lambda: vision.nms(boxes, scores, 0.7), [])


_align = partial(_pooling, ("roi_align", "roi_align"), aligned=True)

# As in ResNet-50 detectors, on an image of 608x608 or 800x1344.
CASES: dict[str, Callable[[Any], Pair]] = {
    "deformable_conv, 128x76x76": partial(_deformable, 128, 76, 76),
    "deformable_conv, 512x19x19": partial(_deformable, 512, 19, 19),
    "roi_align, 256x200x336, 512 boxes to 7x7": partial(_align, (256, 200, 336), 512, 7),
    "roi_align, 256x50x84, 100 boxes to 14x14": partial(_align, (256, 50, 84), 100, 14),
    "roi_pool, 512x38x50, 300 boxes to 7x7": partial(
        _pooling, ("roi_pool", "roi_pool"), (512, 38, 50), 300, 7
    ),
    "psroi_pool, 1029x38x50, 300 boxes to 7x7": partial(
        _pooling, ("psroi_pool", "ps_roi_pool"), (1029, 38, 50), 300, 7
    ),
    "nms, 1,000 boxes": partial(_nms, 1000),
    "nms, 6,000 boxes": partial(_nms, 6000),
}


def _compare(ours: timing.Task, peer: timing.Task, rounds: int) -> list[str]:
    """Our milliseconds and the ratio, once the two are seen to agree."""
    torch.testing.assert_close(ours(), peer(), rtol=1e-3, atol=1e-3)
    times = timing.interleaved({"ours": timing.timer(ours), "peer": timing.timer(peer)}, rounds)
    milliseconds = 1e3 * statistics.median(times["ours"])
    return [f"{milliseconds:.1f}", tables.times(timing.ratios(times)["peer"])]


def _cells(pair: Pair, rounds: int) -> list[str]:
    forward = _compare(pair.ours, pair.peer, rounds)
    if not pair.leaves:
        return [*forward, "-", "-"]
    for leaf in pair.leaves:
        leaf.requires_grad_()
    results = pair.ours(), pair.peer()
    g = torch.randn_like(results[0])
    ours, peer = (
        partial(torch.autograd.grad, out, pair.leaves, g, retain_graph=True) for out in results
    )
    return [*forward, *_compare(ours, peer, rounds)]


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("--rounds", type=runs.positive, default=11)
    parser.add_argument("--threads", type=runs.positive, default=1)
    parser.add_argument("--only", default="", metavar="PREFIX", help="of the cases' names")
    options = parser.parse_args(arguments)
    sys.path.append(str(packages.folder("torchvision")))
    vision = importlib.import_module("torchvision.ops")
    torch.set_num_threads(options.threads)
    lines = []
    for name, make in CASES.items():
        if name.startswith(options.only):
            torch.manual_seed(0)
            lines.append([name, *_cells(make(vision), options.rounds)])
    print(tables.table(["Operator", "Forward, ms", "Ratio", "Backward, ms", "Ratio"], lines))
