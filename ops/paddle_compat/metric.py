"""Paddle's accuracy, for one batch and over many."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat.tensor.search import topk

__all__ = ["Accuracy", "Metric", "accuracy"]


def accuracy(input: Tensor, label: Tensor, k: int = 1, *, name: str | None = None) -> Tensor:
    """The share of rows whose label is among their ``k`` highest scores."""
    return (topk(input, k)[1] == label.reshape(-1, 1)).any(1).float().mean()


class Metric(abc.ABC):
    """``compute`` turns a batch's outputs into what ``update`` takes."""

    def compute(self, *args: Any) -> Any:
        return args

    @abc.abstractmethod
    def update(self, *args: Any) -> Any: ...

    @abc.abstractmethod
    def accumulate(self) -> Any: ...

    @abc.abstractmethod
    def reset(self) -> None: ...

    @abc.abstractmethod
    def name(self) -> Any: ...


class Accuracy(Metric):
    """A number for each of ``topk``, in a list if there are several."""

    _hits: list[float]
    _samples: int

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None) -> None:
        self.topk, self.maxk, self._name = topk, max(topk), name or "acc"
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """For each sample, 1 at the rank of its label, which is an index or a one-hot row."""
        if label.dim() == 1:
            label = label.unsqueeze(-1)
        elif label.size(-1) != 1:
            label = label.argmax(-1, keepdim=True)
        return (topk(pred, min(self.maxk, pred.size(-1)))[1] == label).float()

    def update(self, correct: Any, *args: Any) -> Any:
        """Adds a batch, and gives its own accuracy."""
        rows = correct.detach().cpu().numpy() if torch.is_tensor(correct) else np.asarray(correct)
        rows = rows.reshape(-1, rows.shape[-1])
        hits = [float(rows[:, :k].sum()) for k in self.topk]
        self._hits = [old + new for old, new in zip(self._hits, hits, strict=True)]
        self._samples += len(rows)
        return _shares(hits, len(rows))

    def accumulate(self) -> Any:
        return _shares(self._hits, self._samples)

    def reset(self) -> None:
        self._hits, self._samples = [0.0] * len(self.topk), 0

    def name(self) -> list[str]:
        return [self._name] if self.maxk == 1 else [f"{self._name}_top{k}" for k in self.topk]


def _shares(hits: list[float], samples: int) -> Any:
    shares = [each / max(samples, 1) for each in hits]
    return shares[0] if len(shares) == 1 else shares
