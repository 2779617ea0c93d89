"""Each function and layer, and the shortest stock expression that gives Paddle's result.

A case is a function of n, about the number of elements that it works on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as stock

import paddle_compat
from paddle_compat import nn
from paddle_compat.nn import functional as ours

WIDTH, CHANNELS, BATCH = 64, 16, 4


@dataclass(frozen=True)
class Pair:
    ours: Callable[..., Any]
    stock: Callable[..., Any]
    operands: Sequence[Tensor]  # both take these, and each gets a gradient
    parameters: Sequence[tuple[Tensor, Tensor]] = ()  # a layer's, beside the stock layer's


Case = Callable[[int], Pair]


def _matrix(n: int) -> Tensor:
    return torch.randn(n // WIDTH, WIDTH)


def _image(n: int) -> Tensor:
    side = round((n / BATCH / CHANNELS) ** 0.5)
    return torch.randn(BATCH, CHANNELS, side, side)


def _kernel(_: int) -> Tensor:
    return torch.randn(CHANNELS, CHANNELS, 3, 3)


def _vector(size: int) -> Callable[[int], Tensor]:
    return lambda _: torch.randn(size)


def _probabilities(n: int) -> Tensor:
    return _matrix(n).sigmoid()


def _of(mine: Any, theirs: Any, *makers: Callable[[int], Tensor], given: Any = None) -> Case:
    """`given` makes a list of further arguments, which get no gradient."""

    def case(n: int) -> Pair:
        rest = given(n) if given else []
        sides = (lambda *x: mine(*x, *rest)), (lambda *x: theirs(*x, *rest))
        return Pair(*sides, [make(n) for make in makers])

    return case


def _rows(n: int) -> list[Tensor]:
    return [torch.randperm(n // WIDTH)]


def _classes(n: int) -> list[Tensor]:
    return [torch.randint(WIDTH, [n // WIDTH])]


def _labels(n: int) -> list[Tensor]:
    return [_probabilities(n)]


def _logits_in_time(n: int) -> Tensor:
    return torch.randn(16, n // WIDTH // 16, WIDTH)


def _transcripts(n: int) -> list[Tensor]:
    batch = n // WIDTH // 16
    return [torch.randint(1, WIDTH, [batch, 5]), torch.full([batch], 16), torch.full([batch], 5)]


def _statistics(_: int) -> list[Tensor]:
    return [torch.zeros(CHANNELS), torch.ones(CHANNELS)]


def _batch_norm(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """torch's own update would take the unbiased variance."""
    variance.lerp_(x.detach().var([0, *range(2, x.dim())], correction=0), 0.1)
    return stock.batch_norm(x, mean, variance.clone(), weight, bias, training=True)


def _ctc_loss(logits: Tensor, labels: Tensor, steps: Tensor, lengths: Tensor) -> Tensor:
    return stock.ctc_loss(logits.log_softmax(2), labels, steps, lengths, zero_infinity=True)


def _hardsigmoid(x: Tensor) -> Tensor:
    return (x * 0.1666667 + 0.5).clamp(0, 1)


def _grid(n: int) -> Tensor:
    return torch.rand(BATCH, *_image(n).shape[2:], 2) * 2 - 1


_CONV = (_image, _kernel, _vector(CHANNELS))
FUNCTIONS: dict[str, Case] = {
    "median": _of(lambda x: paddle_compat.median(x, 1), lambda x: x.quantile(0.5, 1), _matrix),
    "gather": _of(paddle_compat.gather, lambda x, i: x.index_select(0, i), _matrix, given=_rows),
    "scatter": _of(
        lambda x, updates, i: paddle_compat.scatter(x, i, updates),
        lambda x, updates, i: x.index_copy(0, i, updates),
        _matrix,
        _matrix,
        given=_rows,
    ),
    "split": _of(
        lambda x: paddle_compat.split(x, 2, 1),
        lambda x: [part.clone() for part in x.chunk(2, 1)],
        _matrix,
    ),
    "softmax": _of(lambda x: ours.softmax(x), lambda x: stock.softmax(x, -1), _matrix),
    "log_softmax": _of(lambda x: ours.log_softmax(x), lambda x: stock.log_softmax(x, -1), _matrix),
    "linear": _of(
        ours.linear,
        lambda x, weight, bias: stock.linear(x, weight.t(), bias),
        _matrix,
        lambda _: torch.randn(WIDTH, WIDTH),
        _vector(WIDTH),
    ),
    "embedding": _of(
        lambda table, ids: ours.embedding(ids, table),
        lambda table, ids: stock.embedding(ids, table),
        _matrix,
        given=_rows,
    ),
    "dropout": _of(ours.dropout, stock.dropout, _matrix),
    "pad": _of(ours.pad, stock.pad, _image, given=lambda _: [[1, 1, 2, 2]]),
    "conv2d": _of(ours.conv2d, stock.conv2d, *_CONV, given=lambda _: [1, 1]),
    "conv2d_transpose": _of(
        ours.conv2d_transpose, stock.conv_transpose2d, *_CONV, given=lambda _: [2, 1]
    ),
    "batch_norm": _of(
        lambda x, w, b, mean, variance: ours.batch_norm(x, mean, variance, w, b, True),
        _batch_norm,
        _image,
        _vector(CHANNELS),
        _vector(CHANNELS),
        given=_statistics,
    ),
    "avg_pool2d": _of(
        lambda x: ours.avg_pool2d(x, 3, 2, 1),
        lambda x: stock.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        _image,
    ),
    "max_pool2d": _of(ours.max_pool2d, stock.max_pool2d, _image, given=lambda _: [3, 2, 1]),
    "interpolate": _of(
        ours.interpolate, stock.interpolate, _image, given=lambda _: [None, 2, "bilinear"]
    ),
    "grid_sample": _of(
        lambda x, grid: ours.grid_sample(x, grid),
        lambda x, grid: stock.grid_sample(x, grid, align_corners=True),
        _image,
        _grid,
    ),
    "cross_entropy": _of(ours.cross_entropy, stock.cross_entropy, _matrix, given=_classes),
    "binary_cross_entropy": _of(
        ours.binary_cross_entropy, stock.binary_cross_entropy, _probabilities, given=_labels
    ),
    "binary_cross_entropy_with_logits": _of(
        ours.binary_cross_entropy_with_logits,
        stock.binary_cross_entropy_with_logits,
        _matrix,
        given=_labels,
    ),
    "smooth_l1_loss": _of(ours.smooth_l1_loss, stock.huber_loss, _matrix, given=_labels),
    "ctc_loss": _of(ours.ctc_loss, _ctc_loss, _logits_in_time, given=_transcripts),
}


class _Calls(torch.nn.Module):
    """A stock layer, where torch's own would not give Paddle's result."""

    def __init__(self, function: Callable[..., Tensor], **tensors: Tensor) -> None:
        super().__init__()
        self.function, self.names = function, list(tensors)
        for name, tensor in tensors.items():
            setattr(self, name, tensor)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs, *(getattr(self, name) for name in self.names))


def _stock_batch_norm() -> torch.nn.Module:
    weight, bias = (torch.nn.Parameter(torch.ones(CHANNELS)) for _ in range(2))
    mean, variance = map(torch.nn.Buffer, _statistics(0))
    return _Calls(_batch_norm, weight=weight, bias=bias, mean=mean, variance=variance)


def _layers(mine: Any, theirs: Any, *makers: Callable[[int], Tensor], given: Any = None) -> Case:
    """The stock layer gets our parameters."""
    pairs = list(zip(mine.parameters(), theirs.parameters(), strict=True))
    for source, target in pairs:
        target.detach().copy_(source.t() if isinstance(mine, nn.Linear) else source)
    case = _of(mine, theirs, *makers, given=given)
    return lambda n: replace(case(n), parameters=pairs)


def _volume(n: int) -> Tensor:
    return _image(n).unflatten(2, [2, -1])


def _sequence(n: int) -> Tensor:
    return _image(n).flatten(2)


_3X3 = (CHANNELS, CHANNELS, 3)
LAYERS: dict[str, Case] = {
    "Linear": _layers(nn.Linear(WIDTH, WIDTH), torch.nn.Linear(WIDTH, WIDTH), _matrix),
    "Conv2D": _layers(nn.Conv2D(*_3X3, padding=1), torch.nn.Conv2d(*_3X3, padding=1), _image),
    "Conv2DTranspose": _layers(nn.Conv2DTranspose(*_3X3), torch.nn.ConvTranspose2d(*_3X3), _image),
    "BatchNorm": _layers(nn.BatchNorm(CHANNELS), _stock_batch_norm(), _image),
    "BatchNorm1D": _layers(nn.BatchNorm1D(CHANNELS), _stock_batch_norm(), _sequence),
    "BatchNorm2D": _layers(nn.BatchNorm2D(CHANNELS), _stock_batch_norm(), _image),
    "BatchNorm3D": _layers(nn.BatchNorm3D(CHANNELS), _stock_batch_norm(), _volume),
    "LayerNorm": _layers(nn.LayerNorm(WIDTH), torch.nn.LayerNorm(WIDTH), _matrix),
    "Embedding": _layers(
        nn.Embedding(WIDTH, WIDTH), torch.nn.Embedding(WIDTH, WIDTH), given=_classes
    ),
    "Dropout": _layers(nn.Dropout(), torch.nn.Dropout(), _matrix),
    "AvgPool2D": _layers(nn.AvgPool2D(2), torch.nn.AvgPool2d(2), _image),
    "MaxPool2D": _layers(nn.MaxPool2D(2), torch.nn.MaxPool2d(2), _image),
    "Upsample": _layers(nn.Upsample(scale_factor=2), torch.nn.Upsample(scale_factor=2), _image),
    "Hardsigmoid": _layers(nn.Hardsigmoid(), _Calls(_hardsigmoid), _matrix),
    "Hardswish": _layers(nn.Hardswish(), torch.nn.Hardswish(), _matrix),
    "LeakyReLU": _layers(nn.LeakyReLU(), torch.nn.LeakyReLU(), _matrix),
    "Softmax": _layers(nn.Softmax(), torch.nn.Softmax(-1), _matrix),
    "CrossEntropyLoss": _layers(
        nn.CrossEntropyLoss(), torch.nn.CrossEntropyLoss(), _matrix, given=_classes
    ),
    "BCELoss": _layers(nn.BCELoss(), torch.nn.BCELoss(), _probabilities, given=_labels),
    "BCEWithLogitsLoss": _layers(
        nn.BCEWithLogitsLoss(), torch.nn.BCEWithLogitsLoss(), _matrix, given=_labels
    ),
    "SmoothL1Loss": _layers(nn.SmoothL1Loss(), torch.nn.HuberLoss(), _matrix, given=_labels),
    "CTCLoss": _layers(nn.CTCLoss(), _Calls(_ctc_loss), _logits_in_time, given=_transcripts),
}
CASES = FUNCTIONS | LAYERS
