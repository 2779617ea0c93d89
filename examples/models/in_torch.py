"""Trains a port from the weights and batches that in_paddle.py wrote, and keeps its history."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

import paddle_compat
from paddle_compat import nn
from paddle_compat.optimizer import Momentum
from paddle_compat.regularizer import L2Decay

from . import mobilenet_v3, ppyoloe_head
from .history import Array, History, entries, state_entries
from .recipes import MOMENTUM, RECIPES, STEPS

Batch = dict[str, Tensor]


class MobileNet:
    PORT = mobilenet_v3

    def __init__(self, port: ModuleType, classes: int) -> None:
        self.port, self.model = port, port.MobileNetV3Small(classes, dropout=0.0)

    def loss(self, batch: Batch) -> Tensor:
        return self.port.loss(self.model, batch["images"], batch["labels"])

    def predict(self, batch: Batch) -> dict[str, Tensor]:
        return {"eval logits": self.model(batch["images"])}


class Head:
    PORT = ppyoloe_head

    def __init__(self, port: ModuleType, classes: int) -> None:
        self.port, self.model = port, port.PPYOLOEHead(classes=classes)

    def maps(self, batch: Batch) -> list[Tensor]:
        return [batch[name] for name in batch if name.startswith("map")]

    def loss(self, batch: Batch) -> Tensor:
        targets = self.port.Targets(batch["labels"], batch["boxes"], batch["scores"])
        return self.port.loss(self.model, self.maps(batch), targets)

    def predict(self, batch: Batch) -> dict[str, Tensor]:
        scores, distances, _ = self.model(self.maps(batch))
        return {"eval scores": scores, "eval distances": distances}


TASKS: dict[str, type[MobileNet | Head]] = {"mobilenet_v3": MobileNet, "ppyoloe_head": Head}


def read_batch(folder: Path, step: int) -> Batch:
    with np.load(folder / f"batch{step}.npz") as arrays:
        return {name: torch.from_numpy(array) for name, array in arrays.items()}


def as_in_paddle(model: Module, tensors: Iterable[tuple[str, Tensor]]) -> dict[str, Array]:
    """Copies, with Paddle's names and layouts. Only those of torch's layers need changing."""
    arrays = {}
    for name, tensor in tensors:
        if isinstance(model.get_submodule(name.rpartition(".")[0]), torch.nn.Linear):
            tensor = tensor.t()
        if not name.endswith("num_batches_tracked"):
            key = name.replace("running_mean", "_mean").replace("running_var", "_variance")
            arrays[key] = tensor.numpy().copy()
    return arrays


def train(name: str, folder: Path, port: ModuleType) -> History:
    recipe = RECIPES[name]
    task = TASKS[name](port, recipe.classes)
    model = task.model.to(getattr(torch, recipe.dtype))
    paddle_compat.load_weights(model, folder / "weights.pdparams")
    optimizer = Momentum(
        recipe.learning_rate,
        MOMENTUM,
        model.parameters(),
        weight_decay=L2Decay(recipe.weight_decay),
        grad_clip=nn.ClipGradByGlobalNorm(recipe.clip_norm),
    )

    history: History = {}
    first = as_in_paddle(model, model.state_dict().items())
    for step in range(STEPS):
        loss = task.loss(read_batch(folder, step))
        loss.backward()
        gradients = ((n, p.grad) for n, p in model.named_parameters() if p.grad is not None)
        history |= entries("loss", step, {"": loss.detach().numpy()})
        history |= entries("gradients", step, as_in_paddle(model, gradients))
        optimizer.step()
        optimizer.clear_grad()
    history |= state_entries(STEPS, first, as_in_paddle(model, model.state_dict().items()))

    model.eval()
    for kind, output in task.predict(read_batch(folder, STEPS)).items():
        history |= entries(kind, STEPS, {"": output.detach().numpy()})
    return history
