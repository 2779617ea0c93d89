"""The models and their inputs, without torch: Paddle's worker reads this too."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from parity.models import FULL_SLANET, MODELS

TRAINING, INFERENCE = "training", "inference"


@dataclass(frozen=True)
class Case:
    title: str
    image: tuple[int, int, int, int]  # the input's shape
    is_detector: bool = False  # it ends in NMS, and trains on the scores and distances before that
    # It decodes in a loop. The literal graph and paddle2onnx's file are for models without one,
    # so `load_model` is measured in their place, and only inference is.
    is_decoder: bool = False

    def inputs(self, task: str, growth: int = 1) -> list[NDArray[np.float32]]:
        shape = (self.image[0] * growth, *self.image[1:])
        image = np.random.default_rng(0).standard_normal(shape, np.float32)
        scale_factor = np.ones((len(image), 2), np.float32)
        return [image, scale_factor] if self.is_detector and task == INFERENCE else [image]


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
SOURCES = MODELS | {FULL_SLANET.name: FULL_SLANET}
