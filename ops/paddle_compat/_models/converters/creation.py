"""Operators that make a tensor. A small one is a Known, and a large one is made on each run."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from paddle_compat._files.program import MAX_RANK
from paddle_compat._models.builder import Builder
from paddle_compat._models.ratios import is_whole
from paddle_compat._models.sizes import equals, maximum
from paddle_compat._models.table import UNUSED, Op, converts, folds
from paddle_compat._models.values import Known, Number, Size, UnsupportedError, Value, is_dynamic
from paddle_compat.tensor import _rules

# The attributes in which ProgramDesc lists a tensor's elements. One of them is not empty.
LISTED_VALUES = (
    "values", "bool_values", "int32_values", "int64_values", "fp16_values", "fp32_values",
    "fp64_values",
)  # fmt: skip
_MAX_SECTIONS = 256  # a list up to this long stays a Known, as it may be a split's sections
SHAPE = ("ShapeTensor", "ShapeTensorList", "shape")


def is_small(shape: list[Size]) -> bool:
    """Whether a tensor of this shape can be a Known."""
    are_small = all(not is_dynamic(size) and 0 < size <= Known.MAX_ITEMS for size in shape)
    return are_small and len(shape) <= MAX_RANK and math.prod(shape) <= Known.MAX_ITEMS


def _options(dtype: torch.dtype, build: Builder) -> dict[str, object]:
    return {"dtype": build.dtype(dtype), "device": build.device}


def _filled(shape: Sequence[Size], value: Number, dtype: torch.dtype, build: Builder) -> Tensor:
    if is_dynamic(value):
        return value.detach().to(build.dtype(dtype)).expand(shape).clone()
    if dtype.is_complex:  # TorchScript and ONNX have no complex literal
        options = {"dtype": dtype.to_real(), "device": build.device}
        parts = (complex(value).real, complex(value).imag)
        return torch.complex(*(build.call(torch.full, shape, each, **options) for each in parts))
    return build.full(shape, Known.of(value, dtype).items.item(), dtype)


def _parsed(text: str, value: Number) -> Number:
    """ProgramDesc has the value as a float32 and as text, and only the text has all its digits."""
    if not text or isinstance(value, complex):
        return value
    return int(text) if text.removeprefix("-").isdecimal() else float(text)


@converts(
    Op("fill_constant", "empty", sources={"shape": SHAPE}, ignores="place_type"),
    pir=[
        Op("full", inputs=(UNUSED,)),
        Op("full_with_tensor", inputs=("value_tensor", "shape")),
        Op("empty", inputs=("shape",)),
    ],
)
def full(
    *,
    shape: list[Size] | None,
    value_tensor: Number | None,
    value: complex = 0,
    str_value: str = "",
    dtype: torch.dtype = torch.float32,
    build: Builder,
) -> Tensor | Known:
    shape = shape or []
    number = _parsed(str_value, value) if value_tensor is None else value_tensor
    if is_small(shape) and not is_dynamic(number) and not dtype.is_complex:
        return Known.of(number, dtype).repeated(shape)
    return _filled(shape, number, dtype, build)


@converts("fill_any_like", "fill_zeros_like", pir=["full_like", "empty_like"])
def full_like(x: Value, value: Number = 0, *, dtype: torch.dtype | None, build: Builder) -> Tensor:
    return _filled(x.size(), value, dtype or x.saved_dtype, build)


@converts(Op("fill_constant_batch_size_like", sources={"x": "Input"}), pir="full_batch_size_like")
def full_like_batch(
    x: Value,
    *,
    shape: list[Size],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    value: Number = 0,
    str_value: str = "",
    dtype: torch.dtype = torch.float32,
    build: Builder,
) -> Tensor:
    """The batch size of a jagged input is the number of its sequences, and not of its rows."""
    offsets = x.offsets if input_dim_idx == 0 else None
    shape[output_dim_idx] = x.size(input_dim_idx) if offsets is None else offsets.size(0) - 1
    return _filled(shape, _parsed(str_value, value), dtype, build)


def listed(values: list[Number], shape: list[int], dtype: torch.dtype, build: Builder) -> Tensor:
    return build.constant(torch.tensor(values, dtype=dtype).reshape(shape))


@converts(
    Op("assign_value", sources={"values": LISTED_VALUES}),
    pir=[Op("assign_value", inputs=(UNUSED,)), Op("full_int_array", sources={"values": "value"})],
)
def assign_value(
    *, values: list[Number], shape: list[int] | None, dtype: torch.dtype, build: Builder
) -> Tensor | Known:
    shape = [len(values)] if shape is None else shape
    if len(values) <= _MAX_SECTIONS and not dtype.is_complex:
        return Known.of(values, dtype).reshape(shape)
    return listed(values, shape, dtype, build)


def _number(x: Value, dtype: torch.dtype, build: Builder) -> Tensor:
    return x.detach().reshape([]).to(build.dtype(dtype))


@converts("range", pir="arange")
def arange(
    start: Value, end: Value, step: Value, *, dtype: torch.dtype | None, build: Builder
) -> Tensor:
    dtype = dtype or start.saved_dtype
    first, last, stride = (_number(each, dtype, build) for each in (start, end, step))
    length = _rules.range_length(first, last, stride, dtype)
    return build.call(torch.arange, length, **_options(dtype, build)) * stride + first


@folds(arange)
def arange_of_known(
    start: Known, end: Known, step: Known, dtype: torch.dtype | None, build: Builder
) -> Tensor | None:
    dtype = dtype or start.dtype
    bounds = [Known.of(each.items, dtype).items.item() for each in (start, end, step)]
    first, _, stride = bounds
    if equals(stride, 0):
        raise UnsupportedError("its step is 0")
    if not any(map(is_dynamic, bounds)):
        tensors = torch.tensor(bounds, dtype=dtype)
        length = int(_rules.range_length(tensors[0], tensors[1], tensors[2], dtype))
        return build.call(torch.arange, length, **_options(dtype, build)) * stride + first
    if not all(map(is_whole, bounds)):
        return None
    whole = (each if is_dynamic(each) else int(each) for each in bounds)
    return build.call(torch.arange, *whole, **_options(dtype, build))


@converts("linspace", pir="linspace")
def linspace(
    start: Value, stop: Value, num: Size, *, dtype: torch.dtype | None, build: Builder
) -> Tensor:
    """As in Paddle, each half counts from its own end, and the step is a float64."""
    dtype = dtype or start.saved_dtype
    first, last = (_number(each, dtype, build).double() for each in (start, stop))
    step = (last - first) / maximum(num - 1, 1)
    index = build.call(torch.arange, num, device=build.device)
    values = torch.where(
        index < maximum(num // 2, 1), first + step * index, last - step * (num - 1 - index)
    )
    return values.to(build.dtype(dtype))


@converts("eye", pir="eye")
def eye(
    num_rows: Size, num_columns: Size = -1, *, dtype: torch.dtype = torch.float32, build: Builder
) -> Tensor:
    columns = num_rows if equals(num_columns, -1) else num_columns
    down, across = (build.call(torch.arange, n, device=build.device) for n in (num_rows, columns))
    return (down.unsqueeze(1) == across).to(build.dtype(dtype))
