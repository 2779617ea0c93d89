"""PP-OCR's steps: det finds lines of text, cls turns them upright, and rec reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import Module

LINE_HEIGHT = 48  # what cls and rec take
CLS_WIDTH = 192
MAX_SIDE = 960  # a larger picture is shrunk for det
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # det's mean and deviation
CENTRED = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

Box = NDArray[np.float64]  # [4, 2]: x and y of the corners, anticlockwise from the top left


@dataclass(frozen=True)
class Line:
    box: Box
    text: str


def alphabet(dictionary: Path) -> list[str]:
    """rec's classes: CTC's blank, the dictionary's lines, and a space."""
    return ["", *dictionary.read_text("utf-8").removesuffix("\n").split("\n"), " "]


def as_batch(
    pictures: Sequence[Image.Image], model: Module, scaling: Sequence[Sequence[float]] = CENTRED
) -> Tensor:
    """The models were trained on OpenCV's order of colours, which is blue first."""
    pixels = (np.stack(list(map(np.asarray, pictures)))[..., ::-1] / 255 - scaling[0]) / scaling[1]
    weight = next(chain(model.parameters(), model.buffers()))  # an optimized model has only buffers
    batch = torch.from_numpy(pixels).permute(0, 3, 1, 2)
    return batch.to(weight.device, torch.float32).contiguous()


@torch.no_grad()
def read_page(
    picture: Image.Image, det: Module, cls: Module | None, rec: Module, alphabet: list[str]
) -> list[Line]:
    lines = []
    for box in sorted(detect(picture, det), key=lambda box: box[:, 1].mean()):
        strip = cut_out(picture, box)
        if cls is not None and is_upside_down(strip, cls):
            strip = strip.rotate(180)
        lines.append(Line(box, *recognise([strip], rec, alphabet)))
    return [line for line in lines if line.text.strip()]


def detect(picture: Image.Image, det: Module) -> Iterator[Box]:
    """det gives each pixel's chance of lying in the core of a line."""
    scale = min(1, MAX_SIDE / max(picture.size))
    width, height = (32 * max(1, round(side * scale / 32)) for side in picture.size)
    chances = det(as_batch([picture.resize((width, height))], det, IMAGENET))[0, 0].cpu().numpy()
    for points in regions(chances > 0.3):
        if len(points) >= 16 and chances[points[:, 1], points[:, 0]].mean() > 0.6:
            yield box_around(points) * picture.size / (width, height)


def regions(mask: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
    """The x and y of the pixels in each connected part."""
    left = {(x, y) for y, x in np.argwhere(mask).tolist()}
    while left:
        region = [left.pop()]
        for x, y in region:  # it grows as it is read
            neighbours = left & {(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)}
            left -= neighbours
            region += neighbours
        yield np.array(region)


def box_around(points: NDArray[np.int64]) -> Box:
    """A rectangle along the core's main axis, grown by as much as det's training shrank it."""
    (xx, xy), (_, yy) = np.cov(points.T)
    # A round core, such as one letter's, has no direction to go by.
    angle = np.arctan2(2 * xy, xx - yy) / 2 if np.hypot(2 * xy, xx - yy) > (xx + yy) / 2 else 0
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    along = (points + 0.5) @ axes.T
    sides = np.ptp(along, axis=0) + 1
    margin = 1.5 * sides.prod() / (2 * sides.sum())
    (left, top), (right, bottom) = along.min(0) - margin, along.max(0) + margin
    return np.array([[left, top], [left, bottom], [right, bottom], [right, top]]) @ axes


def cut_out(picture: Image.Image, box: Box) -> Image.Image:
    width, height = (max(1, round(np.hypot(*(box[n] - box[0])))) for n in (3, 1))
    strip = picture.transform(
        (width, height), Image.Transform.QUAD, box.ravel().tolist(), Image.Resampling.BICUBIC
    )
    return strip.resize((max(16, width * LINE_HEIGHT // height), LINE_HEIGHT))


def is_upside_down(strip: Image.Image, cls: Module) -> bool:
    """cls looks at the start of the line. A short one is padded with grey."""
    start = Image.new("RGB", (CLS_WIDTH, LINE_HEIGHT), "grey")
    start.paste(strip)
    return bool(cls(as_batch([start], cls))[0, 1] > 0.9)


@torch.no_grad()
def recognise(strips: Sequence[Image.Image], rec: Module, alphabet: list[str]) -> list[str]:
    """CTC's greedy decoding: the best class at each step, with repeats merged."""
    scores = rec(as_batch(strips, rec))
    if scores.size(2) != len(alphabet):
        raise ValueError(
            f"rec needs a dictionary of {scores.size(2) - 2} lines, and not {len(alphabet) - 2}"
        )
    best = scores.argmax(2).cpu()  # the only wait for a GPU
    return ["".join(alphabet[n] for n in row.unique_consecutive()) for row in best]
