"""Operators on tensor arrays, which here are Python lists. A change makes a new list."""

import torch
from torch import Tensor

from paddle_compat._models import formulas
from paddle_compat._models.builder import Builder, Context
from paddle_compat._models.converters.slicing import SLICE_SOURCES
from paddle_compat._models.sizes import length_of
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Array, Known, Size, Value


@converts(pir=Op("create_array", ignores="dtype"))
def create_array(*, build: Builder) -> Array:
    return Array.of(build.call(formulas.new_array))


@converts(Op("assign_array", sources={"array": "X"}), pir="assign_array")
def assign_array(array: Array) -> Array:
    return array


@converts(Op("lod_array_length", sources={"array": "X"}), pir="array_length")
def array_length(array: Array, *, context: Context) -> Known:
    length = Known.of(length_of(array), torch.int64)
    return length.reshape([1] if context.declared.dims else [])


@converts(Op("read_from_array", sources={"array": "X"}), pir="array_read")
def array_read(array: Array, i: Size) -> Tensor:
    return _item(array, i)


@converts("write_to_array", pir="array_write_")
def array_write(array: Array, x: Value, i: Size, *, build: Builder) -> Array:
    return Array.of(build.call(formulas.array_write, array, i, x))


@converts(pir="array_pop")
def array_pop(array: Array, *, index: int = -1, build: Builder) -> tuple[Array, Tensor]:
    return Array.of(build.call(formulas.array_without, array, index)), _item(array, index)


# An array has only one axis, and the output's type tells whether that is dropped.
@converts(
    Op(
        "slice_array",
        sources={**SLICE_SOURCES, "array": "Input"},
        only={"axes": [0]},
        ignores=("infer_flags", "decrease_axis"),
    ),
    pir=("slice_array", "slice_array_dense"),
)
def slice_array(
    array: Array, starts: Size, ends: Size | None, *, context: Context
) -> Array | Tensor:
    if context.operation.writes[0] in context.build.program.arrays:
        return Array.of(_item(array, slice(starts, ends)))
    return _item(array, starts)


@converts(
    Op("tensor_array_to_tensor", sources={"array": "X"}, outputs=("Out", "OutIndex")),
    pir="array_to_tensor",
)
def array_to_tensor(
    array: Array, *, axis: int = 0, use_stack: bool = False, build: Builder
) -> tuple[Tensor, Tensor]:
    joined = build.call(torch.stack if use_stack else torch.cat, array, axis)
    return joined, build.call(formulas.array_sizes, array, axis)


def _item(array: Array, index: Size | slice) -> Tensor:
    return array[index]  # type: ignore[index]
