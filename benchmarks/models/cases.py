"""The models and their inputs, without torch: Paddle's worker reads this too."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from parity.models import FULL_SLANET, MODELS, OCR5_MODELS

TRAINING, INFERENCE, CHANGING = "training", "inference", "changing"

Inputs = list[NDArray[np.float32]]


@dataclass(frozen=True)
class Case:
    title: str
    image: tuple[int, int, int, int]  # the input's shape
    is_detector: bool = False  # it ends in NMS, and trains on the scores and distances before that
    # It decodes in a loop. The literal graph and paddle2onnx's file are for models without one,
    # so `load_model` is measured in their place, and only inference is.
    is_decoder: bool = False

    def inputs(self, task: str, growth: int = 1) -> Inputs:
        shape = (self.image[0] * growth, *self.image[1:])
        return _inputs(shape, has_scale_factor=self.is_detector and task == INFERENCE)


def _inputs(shape: tuple[int, ...], has_scale_factor: bool) -> Inputs:
    image = np.random.default_rng(0).standard_normal(shape, np.float32)
    return [image, np.ones((len(image), 2), np.float32)] if has_scale_factor else [image]


@dataclass(frozen=True)
class Workload:
    """Inference at sizes that change on every call."""

    title: str
    sizes: dict[str, list[tuple[int, int, int]]]  # for each model, each call's batch, height, width


# By their names in parity.models.
CASES = {
    "ocr_det": Case("PP-OCRv4 det", (1, 3, 640, 640)),
    "ocr_rec": Case("PP-OCRv4 rec", (6, 3, 48, 320)),
    "ocr_cls": Case("PP-OCR cls", (6, 3, 48, 192)),
    "resnet18": Case("ResNet-18", (4, 3, 224, 224)),
    "mobilenet_v3_small": Case("MobileNetV3", (8, 3, 224, 224)),
    "ppyoloe": Case("PP-YOLOE", (1, 3, 640, 640), is_detector=True),
    FULL_SLANET.name: Case("SLANet, 501 steps", (1, 3, 488, 488), is_decoder=True),
}
SOURCES = MODELS | OCR5_MODELS | {FULL_SLANET.name: FULL_SLANET}

_PAGES = [(1, 640, 480), (1, 480, 736), (1, 800, 608), (1, 352, 640)]
_LINES = [(6, 48, 320), (3, 48, 456), (4, 48, 584), (1, 48, 392)]
_PHOTOS = [(1, 224, 224), (4, 192, 256), (2, 288, 224), (1, 256, 320)]
WORKLOADS = {
    "ocr_det": Workload("PP-OCRv4 det", {"ocr_det": _PAGES}),
    "ocr_rec": Workload("PP-OCRv4 rec", {"ocr_rec": _LINES}),
    "ocr5_det": Workload("PP-OCRv5 mobile det", {"ocr5_det": _PAGES}),
    "ocr5_rec": Workload("PP-OCRv5 mobile rec", {"ocr5_rec": _LINES}),
    "ocr_cls": Workload("PP-OCR cls", {"ocr_cls": [(batch, 48, 192) for batch in (3, 6, 1, 4)]}),
    "resnet18": Workload("ResNet-18", {"resnet18": _PHOTOS}),
    "mobilenet_v3_small": Workload("MobileNetV3", {"mobilenet_v3_small": _PHOTOS}),
    "ppyoloe": Workload("PP-YOLOE", {"ppyoloe": [(1, 416, 416), (1, 640, 640), (1, 384, 608)]}),
    # Its 15 lines go in batches of six, the shortest first, as PaddleOCR sends them.
    "page": Workload(
        "A page: v4 det, cls and rec",
        {
            "ocr_det": [(1, 960, 672)],
            "ocr_cls": [(6, 48, 192), (6, 48, 192), (3, 48, 192)],
            "ocr_rec": [(6, 48, 320), (6, 48, 496), (3, 48, 744)],
        },
    ),
}


def models_of(name: str, task: str) -> list[str]:
    return list(WORKLOADS[name].sizes) if task == CHANGING else [name]


def calls(name: str, task: str) -> list[tuple[str, Inputs]]:
    """The model and the inputs of each call in one pass of an inference task."""
    if task != CHANGING:
        return [(name, CASES[name].inputs(task))]
    return [
        (model, _inputs((batch, 3, height, width), SOURCES[model].is_detector))
        for model, sizes in WORKLOADS[name].sizes.items()
        for batch, height, width in sizes
    ]
