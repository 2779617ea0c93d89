"""Means, spreads and counts."""

import math

import torch
from torch import Tensor

from paddle_compat.functional import median
from paddle_compat.tensor import _rules
from paddle_compat.tensor._operands import Operand, Sizes, as_tensor, axes_of, holds_integers

__all__ = ["mean", "median", "numel", "std", "var"]


def mean(x: Operand, axis: Sizes = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The mean of integers is an integer."""
    x = as_tensor(x)
    if holds_integers(x):
        return _rules.integer_mean(x, axes_of(x, axis), keepdim, x.dtype)
    return x.mean(axes_of(x, axis), keepdim)


def var(
    x: Tensor,
    axis: Sizes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The variance of one element is 0."""
    axes = axes_of(x, axis)
    has_several = x.dim() > 0 and math.prod([x.size(each) for each in axes]) > 1
    return x.var(axes, correction=1 if unbiased and has_several else 0, keepdim=keepdim)


def std(
    x: Tensor,
    axis: Sizes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    return var(x, axis, unbiased, keepdim).sqrt()


def numel(x: Operand, name: str | None = None) -> Tensor:
    x = as_tensor(x)
    return x.new_full([], x.numel(), dtype=torch.int64)
