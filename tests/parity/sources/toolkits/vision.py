"""Every model of paddle.vision.models, from the source in Paddle's own package."""

import importlib
import sys

from parity.oracle import cache_folder
from parity.sources import RELEASE, Model, images  # noqa: F401 (the models' expressions name it)

MOCKED = ""
BARE = "paddle_vision"


def folders():
    environment = cache_folder() / f"paddlepaddle-{RELEASE}"
    return {"paddle_vision": next(environment.glob("lib/*/site-packages/paddle/vision"))}


def model(name, **options):
    """The models import `..ops`, which is the framework's own."""
    framework = "paddle_compat" if "paddle_compat" in sys.modules else "paddle"
    sys.modules["paddle_vision.ops"] = importlib.import_module(f"{framework}.vision.ops")
    return getattr(importlib.import_module("paddle_vision.models"), name)(**options)


def damped(name, **options):
    """With small residual branches, as after training. Otherwise depth magnifies any rounding."""
    layer = model(name, **options)
    for key, scale in layer.state_dict().items():
        if key.endswith("bn3.weight"):
            scale.detach()[:] = 0.1
    return layer


def _models(names, side, batch, options="num_classes=10", channels=3, build="model"):
    inputs = f"images(random, {batch}, {side}, {channels})"
    return {name: Model(f"{build}('{name}', {options})", inputs) for name in names.split()}


_RESNETS = "resnet18 resnet34 resnet50 wide_resnet50_2 resnext50_32x4d resnext50_64x4d"
_DEEP_RESNETS = """
    resnet101 resnet152 wide_resnet101_2
    resnext101_32x4d resnext101_64x4d resnext152_32x4d resnext152_64x4d
"""
_MOBILE = """
    mobilenet_v1 mobilenet_v2 mobilenet_v3_small mobilenet_v3_large shufflenet_v2_swish
    shufflenet_v2_x0_25 shufflenet_v2_x0_33 shufflenet_v2_x0_5 shufflenet_v2_x1_0
    shufflenet_v2_x1_5 shufflenet_v2_x2_0
"""
MODELS = {
    **_models("LeNet", 28, 2, channels=1),
    **_models("alexnet googlenet", 224, 1),
    **_models("squeezenet1_0 squeezenet1_1", 64, 2),
    **_models("inception_v3", 139, 2),
    **_models(_MOBILE, 64, 4),
    # The VGGs share their classifier, which has 120 million weights.
    **_models("vgg11", 32, 2),
    **_models("vgg13 vgg16 vgg19", 32, 4, "num_classes=0, batch_norm=True"),
    **_models("densenet121 densenet161 densenet169 densenet201 densenet264", 64, 2),
    **_models(_RESNETS, 64, 2),
    **_models(_DEEP_RESNETS, 64, 2, build="damped"),
}
