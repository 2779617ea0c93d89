"""A narrow MobileNetV1, quantised after training (PTQ) and during it (QAT)."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import paddle
from paddle import quantization
from paddle.quantization.imperative import utils
from paddle.static.quantization import PostTrainingQuantization

from parity.models.deployed.exporting import Deployable

CALIBRATION_SIZE = (8, 32, 32)
# Paddle's own calls `float` on an array of shape [1], which NumPy now refuses.
utils.fp_numpy_to_naive = lambda array: array.item() if array.size == 1 else array.tolist()


class MobileNet(Deployable):
    GRADIENTS = None
    ROUNDS = True

    def __init__(self, onnx_format):
        super().__init__()
        self.onnx_format = onnx_format
        self.net = paddle.vision.models.MobileNetV1(scale=0.125, num_classes=10)

    def forward(self, image):
        return [self.net(image)]

    def calibration_images(self):
        return self.draw(np.random.default_rng(0), CALIBRATION_SIZE)[0]


class StaticPTQ(MobileNet):
    def save(self, prefix):
        batches = _Batches([{"image": self.calibration_images()}])
        names = {"model_filename": "model.pdmodel", "params_filename": "model.pdiparams"}
        options = {"batch_nums": 1, "algo": "abs_max", "onnx_format": self.onnx_format}
        with tempfile.TemporaryDirectory() as folder:
            super().save(f"{folder}/model")
            paddle.enable_static()
            executor = paddle.static.Executor(paddle.CPUPlace())
            ptq = PostTrainingQuantization(
                executor, folder, data_loader=batches, **options, **names
            )
            ptq.quantize()
            ptq.save_quantized_model(str(Path(prefix).parent), **names)
            paddle.disable_static()


class _Batches(paddle.io.DataLoader):
    """PTQ takes nothing but a DataLoader, and only calls it."""

    def __init__(self, batches):
        self.batches = batches

    def __call__(self):
        return self.batches


class ImperativeQAT(MobileNet):
    """With `onnx_format=None` it is saved as it trains, with an observer on each output."""

    def __init__(self, onnx_format):
        super().__init__(onnx_format)
        if not onnx_format:  # with it, the file's weights are no longer the eager model's
            self.GRADIENTS = "float32"

    def settle(self, runs):
        self.quantiser = quantization.ImperativeQuantAware(
            weight_quantize_type="channel_wise_abs_max", onnx_format=bool(self.onnx_format)
        )
        self.quantiser.quantize(self.net)
        for each in self.sublayers():  # so that the quantisers alone learn from one batch
            each.training = not isinstance(each, paddle.nn.BatchNorm2D)
        self(paddle.to_tensor(self.calibration_images()))
        self.eval()
        return True

    def save(self, prefix):
        if self.onnx_format is None:
            super().save(prefix)
        else:
            self.quantiser.save_quantized_model(self, prefix, self.specs())


MODELS = {
    "mobilenet_ptq": partial(StaticPTQ, onnx_format=False),
    "mobilenet_ptq_onnx": partial(StaticPTQ, onnx_format=True),
    "mobilenet_qat": partial(ImperativeQAT, onnx_format=False),
    "mobilenet_qat_onnx": partial(ImperativeQAT, onnx_format=True),
    "mobilenet_qat_observed": partial(ImperativeQAT, onnx_format=None),
}
