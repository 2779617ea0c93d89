"""What `convert` asks of the writer of a form, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from paddle_compat._models.module import LoadedModel

Runner = Callable[..., Tensor | Sequence[Tensor]]  # runs what was written


@dataclass(frozen=True)
class Job:
    model: LoadedModel
    example: tuple[Tensor, ...]  # the best of `calls` for torch.export
    calls: list[tuple[Tensor, ...]]  # the inputs of each trial
    axes: list[list[int]]  # for each input, those whose size may change
    opset: int | None
