"""The data, first weights and settings that both frameworks start from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# The loss, the moving average and each parameter's gradient, with a row for each step.
History = dict[str, Array]

STEPS = 100
LEARNING_RATE = 2**-4  # exact in float32, in which Paddle may keep it
PIXELS = 16  # boxes are x1, y1, x2, y2 in [0, 1], on a grid of this many steps
LAYERS = {"hidden": (8, 12), "coarse": (12, 4), "fine": (12, 4), "heading": (12, 2)}


@dataclass
class Problem:
    features: Array
    anchors: Array
    boxes: Array
    yaws: Array
    weights: dict[str, Array]


def make(samples: int = 64) -> Problem:
    """Small boxes, many on the image's edge, with anchors that are at most two pixels off."""
    random = np.random.default_rng(0)
    corner = random.integers(-2, PIXELS - 1, (samples, 2)).clip(0)
    boxes = np.hstack([corner, (corner + random.integers(2, 6, (samples, 2))).clip(0, PIXELS)])
    shifts = random.integers(-2, 3, (samples, 2))
    anchors = (boxes + np.tile(shifts, 2)).clip(0, PIXELS)
    yaws = random.uniform(-1.5, 1.5, samples)
    clues = np.column_stack([shifts, np.sin(yaws), np.cos(yaws)])
    features = np.stack([clues, anchors / PIXELS], 1) + random.normal(0, 0.05, (samples, 2, 4))
    weights = {}
    for name, (inputs, outputs) in LAYERS.items():
        weights[f"{name}.weight"] = random.normal(0, 0.2, (inputs, outputs))
        weights[f"{name}.bias"] = np.zeros(outputs)
    weights["heading.bias"][1] = 1
    return Problem(features, anchors / PIXELS, boxes / PIXELS, yaws, weights)


def stacked(steps: list[dict[str, Array]]) -> History:
    return {name: np.stack([step[name] for step in steps]) for name in steps[0]}
