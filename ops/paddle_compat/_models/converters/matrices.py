"""Linear algebra, diagonals, and the products other than matmul."""

import functools

import torch
from torch import Tensor

from paddle_compat._models import formulas
from paddle_compat._models.builder import Builder
from paddle_compat._models.sizes import shape_of
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import UnsupportedError, Value
from paddle_compat.tensor import _rules

_NO_AXIS = 9  # how `cross` says that it was given none


@converts(Op("inverse", outputs="Output", sources={"x": "Input"}), pir="inverse")
def inverse(x: Value) -> Tensor:
    return torch.linalg.inv(x)


@converts(Op("determinant", sources={"x": "Input"}), pir="det")
def det(x: Value) -> Tensor:
    return torch.linalg.det(x)


@converts("solve", pir="solve")
def solve(x: Value, y: Value) -> Tensor:
    return torch.linalg.solve(x, y)


@converts("cholesky", pir="cholesky")
def cholesky(x: Value, *, upper: bool = False) -> Tensor:
    return torch.linalg.cholesky(x, upper=upper)


@converts("matrix_power", pir="matrix_power")
def matrix_power(x: Value, *, n: int) -> Tensor:
    return torch.linalg.matrix_power(x, n)


@converts("multi_dot", pir="multi_dot")
def multi_dot(x: list[Value]) -> Tensor:
    return functools.reduce(torch.matmul, list[Tensor](x))


@converts(pir="baddbmm")
def baddbmm(input: Value, x: Value, y: Value, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.baddbmm(input, x, y, beta=beta, alpha=alpha)


@converts("bilinear_tensor_product", pir="bilinear")
def bilinear(x: Value, y: Value, weight: Value, bias: Value | None) -> Tensor:
    out = (torch.matmul(x, weight) * y).sum([-1]).t()
    return out if bias is None else out + bias


@converts("kron", pir="kron")
def kron(x: Value, y: Value) -> Tensor:
    """torch's function fails on operands that are not contiguous, and has no ONNX form."""
    rank = max(x.rank, y.rank)
    outer, inner = ([1] * (rank - each.rank) + shape_of(each) for each in (x, y))
    blocks = x.reshape([n for size in outer for n in (size, 1)])
    product = blocks * y.reshape([n for size in inner for n in (1, size)])
    return product.reshape([a * b for a, b in zip(outer, inner, strict=True)])


@converts(Op("cross", sources={"axis": "dim"}), pir="cross")
def cross(x: Value, y: Value, *, axis: int = _NO_AXIS, build: Builder) -> Tensor:
    """Without an axis it takes the first of size 3, which may vary from call to call."""
    if axis != _NO_AXIS:
        return torch.linalg.cross(x, y, dim=axis)
    candidates = [place for place, size in enumerate(x.dims) if size in (3, -1)]
    if not candidates:
        raise UnsupportedError("it has no axis of size 3")
    if len(candidates) == 1 or x.dims[candidates[0]] == 3:
        return torch.linalg.cross(x, y, dim=candidates[0])
    return build.call(formulas.cross, x, y)


@converts(Op("diagonal", sources={"x": "Input"}), pir="diagonal")
def diagonal(x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return x.diagonal(offset, axis1, axis2)


@converts(
    Op("trace", sources={"x": "Input", "axis1": ("axis1", "dim1"), "axis2": ("axis2", "dim2")}),
    pir="trace",
)
def trace(x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return x.diagonal(offset, axis1, axis2).sum([-1], dtype=x.dtype)


@converts(Op("diag_embed", sources={"x": "Input"}), pir="diag_embed")
def diag_embed(x: Value, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return x.diag_embed(offset, dim1, dim2)


@converts("fill_diagonal_tensor", pir="fill_diagonal_tensor")
def diagonal_scatter(
    x: Value, y: Value, *, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """As in Paddle, y gets no gradient."""
    values = y.detach().reshape_as(x.diagonal(offset, dim1, dim2))
    return x.diagonal_scatter(values, offset, dim1, dim2)


@converts("diag_v2", Op("diag", sources={"x": "Diagonal"}), pir="diag")
def diag(x: Value, *, offset: int = 0, padding_value: float = 0.0) -> Tensor:
    """A matrix's diagonal, or the matrix with a vector on its diagonal."""
    return x.diagonal(offset) if x.rank == 2 else _rules.diagonal_matrix(x, offset, padding_value)


@converts(
    Op("tril_indices", outputs="out", given={"lower": True}),
    Op("triu_indices", outputs="out", sources={"rows": "row", "cols": "col"}),
    pir=[
        Op("tril_indices", given={"lower": True}),
        Op("triu_indices", sources={"rows": "row", "cols": "col"}),
    ],
)
def triangle_indices(
    *, rows: int, cols: int, offset: int, dtype: torch.dtype, lower: bool = False, build: Builder
) -> Tensor:
    function = torch.tril_indices if lower else torch.triu_indices
    return build.call(function, rows, cols, offset, dtype=dtype, device=build.device)
