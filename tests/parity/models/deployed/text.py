"""PP-OCRv5's mobile models, from PaddleX's classes, in the form in which they are published."""

import importlib

from parity.models.deployed.documents import ROOT
from parity.models.deployed.exporting import Deployable
from parity.models.deployed.imports import Imports

DETECTION = f"{ROOT}.text_detection.modeling"
RECOGNITION = f"{ROOT}.text_recognition.modeling"
Imports(
    bare=f"{ROOT}.text_detection {DETECTION} {ROOT}.text_recognition {RECOGNITION}",
    edits={
        f"{DETECTION}.pp_ocrv5_mobile_det": {
            "paddle.clip(0.2 * hidden_states + 0.5, min=0.0, max=1.0)": (
                "F.hardsigmoid(hidden_states, 0.2, 0.5)"
            )
        }
    },
).install()

BACKBONE = {"divisor": 16, "conv_symmetric_num": 1}


class _Mobile(Deployable):
    GRADIENTS = None

    def __init__(self, module, name, backbone):
        super().__init__()
        kind = getattr(importlib.import_module(module), name)
        net = kind(kind.config_class(backbone_config=BACKBONE | backbone))
        self.body, self.head = net.model, net.head
        # An export merges each layer's parallel branches into one convolution.
        for layer in self.sublayers():
            if hasattr(layer, "conv_symmetric"):
                layer.identity = layer.conv_small_symmetric = None

    def forward(self, image):
        return (self.head(self.body(image)),)


class Detector(_Mobile):
    def __init__(self):
        super().__init__(f"{DETECTION}.pp_ocrv5_mobile_det", "PPOCRV5MobileDet", {"scale": 0.75})


class Recognizer(_Mobile):
    def __init__(self):
        # Each block's kernel, channels in and out, stride, and whether it has squeeze-excite.
        stages = [
            [[3, 16, 32, 1, False]],
            [[3, 32, 64, 1, False], [3, 64, 64, 1, False]],
            [[3, 64, 128, (2, 1), False], [3, 128, 128, 1, False]],
            [[3, 128, 256, (1, 2), False], *[[5, 256, 256, 1, False]] * 4],
            [
                [5, 256, 512, (2, 1), True],
                [5, 512, 512, 1, True],
                [5, 512, 512, (2, 1), False],
                [5, 512, 512, 1, False],
            ],
        ]
        backbone = {"scale": 0.95, "block_configs": stages}
        super().__init__(f"{RECOGNITION}.pp_ocrv5_mobile_rec", "PPOCRV5MobileRec", backbone)

    def specs(self):
        (image,) = super().specs()
        image.shape = (-1, 3, 48, -1)
        return [image]


MODELS = {"ocr5_det": Detector, "ocr5_rec": Recognizer}
