"""Products of matrices, norms, and linear algebra."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from paddle_compat._arguments import flattened
from paddle_compat._defaults import since
from paddle_compat.tensor import _formulas, _rules
from paddle_compat.tensor._operands import Sizes, axes_of, holds_integers

__all__ = [
    "bincount", "bmm", "cholesky", "cross", "dist", "dot", "einsum", "histogram", "inverse",
    "matmul", "mv", "norm", "t", "transpose",
]  # fmt: skip


def transpose(x: Tensor, perm: Sizes, name: str | None = None) -> Tensor:
    return x.permute(flattened(perm))


def t(input: Tensor, name: str | None = None) -> Tensor:
    return input.t()


def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """A vector is never transposed."""
    left = x.mT if transpose_x and x.dim() > 1 else x
    return torch.matmul(left, y.mT if transpose_y and y.dim() > 1 else y)


def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return torch.bmm(x, y)


def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    return torch.mv(x, vec)


def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Of two vectors, or of each pair of rows of two matrices."""
    if x.shape != y.shape:
        raise ValueError(
            f"paddle_compat.dot: the shapes must be equal, but they are {list(x.shape)} "
            f"and {list(y.shape)}"
        )
    return (x * y).sum(-1, dtype=x.dtype)


def cross(x: Tensor, y: Tensor, axis: int | None = 9, name: str | None = None) -> Tensor:
    """By default it takes the first axis of size 3."""
    return _formulas.cross(x, y) if axis in (9, None) else torch.linalg.cross(x, y, dim=axis)


def einsum(equation: str, *operands: Tensor) -> Tensor:
    return torch.einsum(equation, *operands)


def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    return functools.reduce(torch.matmul, x)


def norm(
    x: Tensor,
    p: float | str | None = "fro",
    axis: Sizes = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Over two axes, a number ``p`` gives a vector's norm before 3.0, and then a matrix's."""
    axes = axes_of(x, axis)
    is_of_matrix = axis is not None and len(axes) == 2 and since(3, 0)
    if p == "fro":
        return _rules.vector_norm(x, 2, axes, keepdim)
    if is_of_matrix or p == "nuc":
        return torch.linalg.matrix_norm(x, 2 if p is None else p, axes, keepdim)
    return _rules.vector_norm(x, 2 if p is None else float(p), axes, keepdim)


def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    return _rules.vector_norm((x - y).flatten(), p, [0], False)


def inverse(x: Tensor, name: str | None = None) -> Tensor:
    return torch.linalg.inv(x)


def det(x: Tensor, name: str | None = None) -> Tensor:
    return torch.linalg.det(x)


def solve(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return torch.linalg.solve(x, y)


def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    return torch.linalg.cholesky(x, upper=upper)


def matrix_power(x: Tensor, n: int, name: str | None = None) -> Tensor:
    return torch.linalg.matrix_power(x, n)


def histogram(
    input: Tensor, bins: int = 100, min: float = 0, max: float = 0, name: str | None = None
) -> Tensor:
    """If the bounds are equal, they are those of the data."""
    return torch.histc(input.detach().double(), bins, min, max).long()


def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: int = 0, name: str | None = None
) -> Tensor:
    if weights is not None:
        weights = weights.double() if holds_integers(weights) else weights.detach()
    return torch.bincount(x, weights, minlength)
