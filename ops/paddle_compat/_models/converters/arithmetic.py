"""Arithmetic between tensors and with numbers, and products of matrices."""

import functools
import operator

import torch
from torch import Tensor

from paddle_compat._models.builder import Context
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Number, UnsupportedError, Value, is_dynamic
from paddle_compat.tensor import _rules

ops = torch.ops.paddle_compat


def aligned(x: Value, y: Value, axis: int) -> tuple[Tensor, Tensor]:
    """In ProgramDesc, `axis` is where the shorter operand's axes start among the longer one's."""
    if axis == -1 or x.dims == y.dims:
        return x, y
    missing = abs(x.rank - y.rank) - axis
    if axis < 0 or missing < 0:
        raise UnsupportedError(f"'axis' = {axis} does not fit the ranks {x.rank} and {y.rank}")
    shorter: Tensor = y if y.rank < x.rank else x
    for _ in range(missing):
        shorter = shorter.unsqueeze(-1)
    return (x, shorter) if y.rank < x.rank else (shorter, y)


def _elementwise(name: str) -> Op:
    """ProgramDesc's binary operators all have these two attributes, for oneDNN."""
    return Op(name, only={"x_data_format": "", "y_data_format": ""})


@converts(_elementwise("elementwise_add"), pir="add")
def add(x: Value, y: Value, *, axis: int = -1) -> Tensor:
    return operator.add(*aligned(x, y, axis))


@converts(_elementwise("elementwise_sub"), pir="subtract")
def subtract(x: Value, y: Value, *, axis: int = -1) -> Tensor:
    return operator.sub(*aligned(x, y, axis))


@converts(_elementwise("elementwise_mul"), pir="multiply")
def multiply(x: Value, y: Value, *, axis: int = -1) -> Tensor:
    return operator.mul(*aligned(x, y, axis))


@converts(_elementwise("elementwise_div"), pir="divide")
def divide(x: Value, y: Value, *, axis: int = -1) -> Tensor:
    if x.holds_integers:
        return torch.div(*aligned(x, y, axis), rounding_mode="trunc")
    return operator.truediv(*aligned(x, y, axis))


@converts(_elementwise("elementwise_floordiv"), pir="floor_divide")
def floor_divide(x: Value, y: Value, *, axis: int = -1, version: str) -> Tensor:
    return _rules.floor_divide(*aligned(x, y, axis), version)


@converts(pir="trunc_divide")
def trunc_divide(x: Value, y: Value) -> Tensor:
    return torch.div(x, y, rounding_mode="trunc")


@converts(_elementwise("elementwise_mod"), pir="remainder")
def remainder(x: Value, y: Value, *, axis: int = -1, version: str) -> Tensor:
    return _rules.remainder(*aligned(x, y, axis), x.saved_dtype, version)


@converts(_elementwise("elementwise_pow"), pir="elementwise_pow")
def elementwise_pow(x: Value, y: Value, *, axis: int = -1) -> Tensor:
    return torch.pow(*aligned(x, y, axis))


@converts(_elementwise("elementwise_max"), pir="maximum")
def maximum(x: Value, y: Value, *, axis: int = -1, version: str) -> Tensor:
    return ops.maximum(*aligned(x, y, axis), version=version)


@converts(_elementwise("elementwise_min"), pir="minimum")
def minimum(x: Value, y: Value, *, axis: int = -1, version: str) -> Tensor:
    return ops.minimum(*aligned(x, y, axis), version=version)


@converts(_elementwise("elementwise_fmax"), pir="fmax")
def fmax(x: Value, y: Value, *, axis: int = -1) -> Tensor:
    return _rules.fmax(*aligned(x, y, axis))


@converts(_elementwise("elementwise_fmin"), pir="fmin")
def fmin(x: Value, y: Value, *, axis: int = -1) -> Tensor:
    return _rules.fmin(*aligned(x, y, axis))


@converts("elementwise_heaviside", pir="heaviside")
def heaviside(x: Value, y: Value) -> Tensor:
    return _rules.heaviside(x, y)


@converts(pir="copysign")
def copysign(x: Value, y: Value) -> Tensor:
    return torch.copysign(x, y)


def _as_element(number: Number, x: Value) -> Number:
    """Paddle converts an operator's numbers to the dtype of `x`, so integers stay integers."""
    if not x.holds_integers:
        return number
    return number.to(x.saved_dtype) if is_dynamic(number) else int(number)


@converts(Op("scale", sources={"scale": ("ScaleTensor", "scale")}), pir="scale")
def scale(
    x: Value, scale: Number = 1, *, bias: Number = 0, bias_after_scale: bool = True
) -> Tensor:
    if is_dynamic(bias):
        raise UnsupportedError("its bias is computed when the model runs, which is not supported")
    scale, bias = _as_element(scale, x), _as_element(bias, x)
    out = x + bias if bias and not bias_after_scale else x
    if is_dynamic(scale) or scale != 1:
        out = out * scale
    return out + bias if bias and bias_after_scale else out


@converts(Op("increment", sources={"value": "step"}), pir="increment")
def increment(x: Value, *, value: Number = 1) -> Tensor:
    return x + _as_element(value, x)


@converts(Op("pow", sources={"y": ("FactorTensor", "factor")}), pir="pow")
def power(x: Value, *, y: Number = 1) -> Tensor:
    return torch.pow(x, _as_element(y, x))


@converts(Op("sum", sources={"terms": "X"}), pir="add_n")
def add_n(terms: list[Value]) -> Tensor:
    return functools.reduce(operator.add, terms)


def columns(x: list[Value], start_index: int, length: int) -> list[Tensor]:
    """The same columns of each matrix. A length of -1 takes all from the start on."""
    parts = (each[:, start_index:] for each in x)
    return [each if length < 0 else each[:, :length] for each in parts]


@converts("partial_sum", pir="partial_sum")
def partial_sum(x: list[Value], *, start_index: int = 0, length: int = -1) -> Tensor:
    return functools.reduce(operator.add, columns(x, start_index, length))


@converts(Op("clip", sources={"low": ("Min", "min"), "high": ("Max", "max")}), pir="clip")
def clip(x: Value, low: Number, high: Number, *, version: str) -> Tensor:
    numbers = [None if is_dynamic(bound) else _as_element(bound, x) for bound in (low, high)]
    tensors = [bound if is_dynamic(bound) else None for bound in (low, high)]
    return ops.clip(x, *numbers, *tensors, version=version)


@converts("lerp", pir="lerp")
def lerp(x: Value, y: Value, weight: Value) -> Tensor:
    return ops.lerp(x, y.type_as(x), weight)  # they can differ under autocast


@converts(Op("atan2", sources={"x": "X1", "y": "X2"}), pir="atan2")
def atan2(x: Value, y: Value) -> Tensor:
    return ops.atan2(x, y)


@converts(
    Op("matmul", only={"head_number": 1, "fused_reshape_Out": [], "fused_transpose_Out": []}),
    Op("matmul_v2", sources={"transpose_x": "trans_x", "transpose_y": "trans_y"}),
    "bmm",
    Op("mv", sources={"y": "Vec"}),
    pir=["matmul", "bmm", "mv"],
)
def matmul(
    x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False, alpha: float = 1
) -> Tensor:
    if x.rank > 1 and y.rank > 1:
        product = torch.matmul(
            x.transpose(-1, -2) if transpose_x else x, y.transpose(-1, -2) if transpose_y else y
        )
    else:
        # A vector is never transposed. Swapping the operands transposes the other, and keeps
        # onnxruntime from fusing a transpose into the product, which it gets wrong here.
        swaps = transpose_x if x.rank > 1 else transpose_y
        product = torch.matmul(y, x) if swaps else torch.matmul(x, y)
    return product if alpha == 1 else product * alpha


@converts(Op("mul", only={"scale_x": 1, "scale_y": [1], "scale_out": 1}))
def mul(x: Value, y: Value, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Tensor:
    return ops.mul(x, y, x_num_col_dims, y_num_col_dims)


@converts("dot", pir="dot")
def dot(x: Value, y: Value, *, context: Context) -> Tensor:
    """Old releases keep the last axis, and the declared shape tells whether this one does."""
    return (x * y).sum([-1], len(context.declared.dims) == x.rank, dtype=x.dtype)


@converts("addmm", pir="addmm")
def addmm(input: Value, x: Value, y: Value, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(input, x, y, beta=beta, alpha=alpha)


@converts("einsum", pir="einsum")
def einsum(operands: list[Value], *, equation: str) -> Tensor:
    return torch.einsum(equation, operands)
