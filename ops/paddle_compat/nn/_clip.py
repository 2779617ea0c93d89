"""Paddle's gradient clippers, for an optimizer's `grad_clip`.

The functions here take lists of gradients that share a device and a dtype. None reads a value on
the host, as that would wait for a GPU.
"""

import math
import numbers

import torch
from torch import Tensor

from paddle_compat._param_attr import non_negative

_LONGEST_PLAIN_SUM = 2**15
_ROW = 1024


class Clipper:
    def clipped(self, lists: list[list[Tensor]]) -> list[list[Tensor]]:
        """New tensors for all the gradients of one parameter group."""
        raise NotImplementedError

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


class ClipGradByValue(Clipper):
    """Limits each element of a gradient to ``[min, max]``. By default ``min`` is ``-max``."""

    max: float
    min: float

    def __init__(self, max: float, min: float | None = None) -> None:
        owner = "nn.ClipGradByValue"
        if min is None:
            min = -non_negative(owner, "max", max, finite=False)
        if not (isinstance(min, numbers.Real) and isinstance(max, numbers.Real)):
            raise TypeError(
                f"paddle_compat.{owner}: max and min must be numbers, "
                f"but they are {max!r} and {min!r}"
            )
        self.max, self.min = float(max), float(min)
        if not self.min <= self.max:
            raise ValueError(
                f"paddle_compat.{owner}: max comes first and must be at least min, "
                f"but they are {max} and {min}"
            )

    def clipped(self, lists: list[list[Tensor]]) -> list[list[Tensor]]:
        results = [list(torch._foreach_clamp_min(gradients, self.min)) for gradients in lists]
        for gradients in results:
            torch._foreach_clamp_max_(gradients, self.max)
        return results


class ClipGradByNorm(Clipper):
    """Scales each gradient by ``min(1, clip_norm / its 2-norm)``."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = non_negative("nn.ClipGradByNorm", "clip_norm", clip_norm, finite=False)

    def clipped(self, lists: list[list[Tensor]]) -> list[list[Tensor]]:
        results = []
        for gradients in lists:
            factors = scaling(squared_norms(gradients).sqrt(), self.clip_norm)
            results.append(list(torch._foreach_mul(gradients, one_for_each(factors, gradients))))
        return results


class ClipGradByGlobalNorm(Clipper):
    """Scales a parameter group's gradients by ``min(1, clip_norm / their joint 2-norm)``.

    Args:
        clip_norm: The largest norm that the gradients of one group may have together.
        group_name: Paddle reads it only in a static graph.
        auto_skip_clip: In Paddle it saves a multiplication by 1, so it changes no result.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        owner = "nn.ClipGradByGlobalNorm"
        self.clip_norm = non_negative(owner, "clip_norm", clip_norm, finite=False)
        self.group_name, self.auto_skip_clip = group_name, auto_skip_clip

    def clipped(self, lists: list[list[Tensor]]) -> list[list[Tensor]]:
        factor = scaling(global_norm(lists), self.clip_norm)
        return [
            list(torch._foreach_mul(each, factor.to(each[0].device, each[0].dtype)))
            for each in lists
        ]


def scaling(norms: Tensor, clip_norm: float) -> Tensor:
    """What to multiply by, for each norm."""
    return torch.where(norms <= clip_norm, 1, torch.div(clip_norm, norms))


def one_for_each(factors: Tensor, tensors: list[Tensor]) -> list[Tensor]:
    """A vector's elements, as the other operands of a foreach product with these tensors.

    On a GPU each is spread to its tensor's shape and strides. Otherwise torch would launch a kernel
    for each tensor.
    """
    if factors.is_cpu or type(factors) is not Tensor or torch.compiler.is_compiling():
        return list(factors.unbind())
    sizes = [each.numel() for each in tensors]
    dtype = torch.int32 if sum(sizes) < 2**31 else torch.int64
    # A copy from memory that is not pinned may make the host wait.
    counts = torch.tensor(sizes, dtype=dtype, device="cpu", pin_memory=factors.is_cuda)
    counts = counts.to(factors.device, non_blocking=True)
    pieces = factors.repeat_interleave(counts, output_size=sum(sizes)).split(sizes)
    layouts = (torch.empty_like(each, device="meta") for each in tensors)
    return [x.as_strided(y.shape, y.stride()) for x, y in zip(pieces, layouts, strict=True)]


def global_norm(lists: list[list[Tensor]]) -> Tensor:
    device = lists[0][0].device
    return torch.stack([squared_norms(each).sum().to(device) for each in lists]).sum().sqrt()


def squared_norms(tensors: list[Tensor]) -> Tensor:
    """A vector of each tensor's sum of squares, in float32 or wider."""
    if tensors[0].element_size() < 4:  # a DTensor's foreach norm takes no dtype
        return torch.stack([tensor.float().square().sum() for tensor in tensors])
    if tensors[0].is_cpu and tensors[0].dtype == torch.float32:
        tensors = [_condensed(tensor) for tensor in tensors]
    return torch.stack(torch._foreach_norm(tensors)).square()


def _condensed(tensor: Tensor) -> Tensor:
    """A short tensor with the same norm.

    torch's CPU norm keeps one running sum, which loses three digits over a million elements. Its
    `sum` does not, so that adds up the norms of short rows.
    """
    if tensor.numel() <= _LONGEST_PLAIN_SUM:
        return tensor
    if type(tensor) in (Tensor, torch.nn.Parameter):  # a DTensor may refuse to be reshaped
        rows = tensor.reshape(-1, math.gcd(tensor.numel(), _ROW))
        tensor = torch.linalg.vector_norm(rows, dim=1)
        if len(tensor) <= _ROW:
            return tensor
    return tensor.square().sum().sqrt()
