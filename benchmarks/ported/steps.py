"""The models, and their steps. `paddle` is Paddle, or paddle_compat for the other two sides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import timing

PADDLE, PORTED, BY_HAND = "Paddle", "ours", "by hand"
CLASSES = 80
HEAD = "PP-YOLOE-s head and loss"
WIDTHS, STRIDES = (384, 192, 96), (32, 16, 8)
Loss = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    family: str  # of parity.sources
    build: str  # an expression among that family's names
    batch: int
    side: int
    has_hand_port: bool = False  # in examples/models


CASES = {
    "MobileNetV3-small": Case(
        "vision", f"model('mobilenet_v3_small', num_classes={CLASSES})", 8, 224, True
    ),
    HEAD: Case("det", f"make('heads.ppyoloe_head.PPYOLOEHead', {list(WIDTHS)})", 2, 320, True),
    "ResNet18-vd": Case("clas", "backbone('legendary_models.resnet', 'ResNet18_vd')", 4, 224),
    "PP-LCNet": Case("clas", "backbone('legendary_models.pp_lcnet', 'PPLCNet_x1_0')", 4, 224),
    "MobileViT-XXS": Case("clas", "backbone('model_zoo.mobilevit', 'MobileViT_XXS')", 4, 256),
    "DeiT-tiny": Case(
        "clas",
        "backbone('model_zoo.distilled_vision_transformer', 'DeiT_tiny_patch16_224')",
        4,
        224,
    ),
}


def _noise(paddle: Any, *shape: int) -> Any:
    return paddle.to_tensor(np.random.default_rng(0).standard_normal(shape, np.float32))


def classifier_loss(paddle: Any, case: Case, model: Any) -> Loss:
    images, labels = _noise(paddle, case.batch, 3, case.side, case.side), paddle.arange(case.batch)
    return lambda: paddle.nn.functional.cross_entropy(model(images), labels)


def head_inputs(paddle: Any, case: Case) -> tuple[list[Any], list[Any]]:
    """The feature maps, and an assigner's labels, boxes, scores and mask, for 2% of the cells."""
    sides = [case.side // stride for stride in STRIDES]
    maps = [
        _noise(paddle, case.batch, w, side, side) for w, side in zip(WIDTHS, sides, strict=True)
    ]
    cells = case.batch, sum(side * side for side in sides)
    positive = np.random.default_rng(0).random(cells) < 0.02
    boxes = np.tile(np.array([0.25, 0.25, 0.75, 0.75], "float32") * case.side, (*cells, 1))
    scores = np.zeros((*cells, CLASSES), "float32")
    scores[positive, 0] = 0.5
    targets = np.where(positive, 0, CLASSES), boxes, scores, positive.astype("float32")
    return maps, list(map(paddle.to_tensor, targets))


def source_loss(paddle: Any, name: str, model: Any) -> Loss:
    case = CASES[name]
    if name != HEAD:
        return classifier_loss(paddle, case, model)
    maps, targets = head_inputs(paddle, case)
    # The hand port has no assigner, so no side runs one.
    del model.static_assigner
    model.static_assigner = lambda *_, **__: targets
    objects = {"epoch_id": 0, "gt_class": None, "gt_bbox": None, "pad_gt_mask": None}
    return lambda: model(maps, objects)["loss"]


def step(paddle: Any, model: Any, loss: Loss) -> timing.Task:
    optimizer = paddle.optimizer.Momentum(1e-4, parameters=model.parameters())

    def run() -> None:
        loss().backward()
        optimizer.step()
        optimizer.clear_grad()

    return run
