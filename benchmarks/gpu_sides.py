"""The models and their inputs on a GPU, real or simulated."""

import argparse

import torch
from torch import Tensor

import paddle_compat
from benchmarks.models import literal, sides
from benchmarks.models.cases import CASES, INFERENCE, SOURCES, TRAINING
from parity.models.exports import Export

MODELS = [name for name, case in CASES.items() if not case.is_decoder]


def add_options(parser: argparse.ArgumentParser) -> None:
    tasks = [TRAINING, INFERENCE]
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)


def is_cached(name: str) -> bool:
    """Whether `load` works without the network. A detector trains from its float64 export."""
    dtypes = ["float32", "float64"] if CASES[name].is_detector else ["float32"]
    return all(Export(SOURCES[name], sides.WRITER, dtype).is_made for dtype in dtypes)


def load(name: str, task: str, side: str) -> torch.nn.Module:
    """In the task's mode. The side is "ours" or "literal". Published models train as saved."""
    prefix = str(sides.files(side, sides.Job(name, task)))
    batch_norm = "saved" if SOURCES[name].is_published else "auto"
    loader = literal.load if side == "literal" else paddle_compat.load_model
    model = loader(prefix, batch_norm=batch_norm)
    return model.to("cuda", torch.float32).train(task == TRAINING)


def inputs(name: str, task: str, image: tuple[int, ...]) -> list[Tensor]:
    """`image` is the shape of the first."""
    others = [torch.from_numpy(each[:1]) for each in CASES[name].inputs(task)[1:]]
    return [torch.randn(image).cuda(), *(each.repeat(image[0], 1).cuda() for each in others)]


def upstream(model: torch.nn.Module, inputs: list[Tensor]) -> list[Tensor]:
    """A gradient for each of the model's outputs."""
    outputs = model(*inputs)
    return list(map(torch.randn_like, outputs if isinstance(outputs, tuple) else [outputs]))
