"""Operators that read or change a tensor's shape, or that move its elements."""

from collections.abc import Sequence

import torch
from torch import Tensor

from paddle_compat._models.builder import Builder, Context
from paddle_compat._models.converters.arithmetic import columns
from paddle_compat._models.sizes import equals, product, shape_of
from paddle_compat._models.table import UNUSED, Op, converts
from paddle_compat._models.values import Known, Size, UnsupportedError, Value, is_dynamic
from paddle_compat.tensor import _rules

ops = torch.ops.paddle_compat


def _outputs(parts: Sequence[Tensor], context: Context) -> list[Tensor]:
    """Takes a tensor for each output from a list whose length fx does not know."""
    return [parts[index] for index in range(context.output_count)]


@converts(
    Op("shape", sources={"x": "Input"}, given={"dtype": torch.int32}),
    pir=[Op("shape", given={"dtype": torch.int32}), Op("shape64", given={"dtype": torch.int64})],
)
def shape(x: Value, *, dtype: torch.dtype) -> Known:
    return Known.of(shape_of(x), dtype)


@converts(Op("size", sources={"x": "Input"}), pir="numel")
def numel(x: Value) -> Known:
    return Known.of(product(shape_of(x)), torch.int64)


@converts("is_empty", pir="is_empty")
def is_empty(x: Value, *, build: Builder) -> Tensor:
    return build.full([], product(shape_of(x)), torch.int64) == 0


@converts(Op("cast", sources={"dtype": "out_dtype"}, ignores="in_dtype"), pir="cast")
def cast(x: Value, *, dtype: torch.dtype, build: Builder) -> Tensor:
    return x.to(build.dtype(dtype))


@converts(
    "assign",
    Op("memcpy", ignores="dst_place_type"),
    pir=[
        "assign",
        Op("assign_out_", inputs=("x", UNUSED)),
        Op("memcpy", "memcpy_d2h", "memcpy_h2d", ignores="dst_place_type"),
    ],
)
def assign(x: Value) -> Tensor:
    """It needs no copy, as no converter writes into a tensor."""
    return x


_SHOWN = (f"print_tensor_{each}" for each in ("name", "type", "shape", "layout", "lod"))
_PRINT_OPTIONS = ("first_n", "message", "summarize", "print_phase", "is_forward", *_SHOWN)


@converts(
    Op("print", sources={"x": "In"}, ignores=_PRINT_OPTIONS),
    pir=Op("print", ignores=_PRINT_OPTIONS),
)
def print_(x: Value) -> Tensor:
    """It hands its input on. The printing, which is for debugging, is left out."""
    return x


@converts("share_data", pir="share_data")
def share_data(x: Value) -> Tensor:
    return x.detach()


@converts(
    Op("reshape", "reshape2", sources={"shape": ("ShapeTensor", "Shape", "shape")}), pir="reshape"
)
def reshape(x: Value, shape: list[Size]) -> Tensor:
    """A size of 0 copies that of `x`."""
    return x.reshape([x.size(i) if equals(n, 0) and i < x.rank else n for i, n in enumerate(shape)])


@converts("flatten_contiguous_range", pir="flatten")
def flatten(x: Value, *, start_axis: int = 1, stop_axis: int = 1) -> Tensor:
    return x.flatten(start_axis, stop_axis) if x.rank else x.reshape([1])


@converts("flatten", "flatten2")
def flatten_to_matrix(x: Value, *, axis: int = 1) -> Tensor:
    sizes = shape_of(x)
    return x.reshape([product(sizes[:axis]), product(sizes[axis:])])


@converts("squeeze", "squeeze2", pir="squeeze")
def squeeze(x: Value, axes: list[int] | None) -> Tensor:
    return _rules.squeeze(x, x.rank, axes)


@converts(
    Op("unsqueeze", "unsqueeze2", sources={"axes": ("AxesTensorList", "AxesTensor", "axes")}),
    pir="unsqueeze",
)
def unsqueeze(x: Value, axes: list[int]) -> Tensor:
    return _rules.unsqueeze(x, axes)


# data_format is a hint to oneDNN.
@converts(
    Op("transpose", "transpose2", sources={"perm": "axis"}, ignores="data_format"), pir="transpose"
)
def transpose(x: Value, *, perm: list[int]) -> Tensor:
    return x.permute(perm)


@converts(Op("concat", sources={"axis": ("AxisTensor", "axis")}), pir="concat")
def concat(x: list[Value], axis: int = 0) -> Tensor:
    return torch.cat(list(x), axis)


@converts("partial_concat", pir="partial_concat")
def partial_concat(x: list[Value], *, start_index: int = 0, length: int = -1) -> Tensor:
    return torch.cat(columns(x, start_index, length), 1)


@converts(Op("stack", outputs="Y"), pir="stack")
def stack(x: list[Value], *, axis: int = 0) -> Tensor:
    return torch.stack(list(x), axis)


@converts(
    Op("unstack", outputs="Y", ignores="num"), "unbind", pir=Op("unstack", "unbind", ignores="num")
)
def unstack(x: Value, *, axis: int = 0, context: Context) -> list[Tensor]:
    """`num` repeats the count of outputs."""
    return _outputs(x.unbind(axis), context)


@converts(
    Op(
        "split",
        sources={"axis": ("AxisTensor", "axis"), "sections": ("SectionsTensorList", "sections")},
    ),
    pir=["split", Op("split_with_num", inputs=("x", "axis"))],
)
def split(
    x: Value, sections: list[Size] | None, axis: int = 0, *, num: int = 0, context: Context
) -> list[Tensor]:
    sections = [] if num > 0 else sections or []
    count = len(sections) or num
    if count != context.output_count:
        raise UnsupportedError(f"it makes {count} parts for {context.output_count} outputs")
    if not sections:
        return _outputs(ops.split_with_num(x, num, axis), context)
    if not any(map(is_dynamic, sections)):
        return _outputs(ops.split(x, sections, axis), context)
    # torch's split, since jit.trace cannot pass varying sizes to our operators that return a list.
    if any(equals(size, -1) for size in sections):
        rest = x.size(axis) - sum(size for size in sections if not equals(size, -1))
        sections = [rest if equals(size, -1) else size for size in sections]
    return _outputs(x.split_with_sizes(sections, axis), context)


@converts(
    Op("tile", sources={"times": ("RepeatTimes", "repeat_times_tensor", "repeat_times")}),
    Op("expand", sources={"times": ("ExpandTimes", "expand_times_tensor", "expand_times")}),
    pir="tile",
)
def tile(x: Value, times: list[Size]) -> Tensor:
    return x.repeat([1] * (x.rank - len(times)) + times)


@converts(Op("expand_as", sources={"y": "target_tensor"}))
def tile_as(x: Value, y: Value) -> Tensor:
    return x.repeat([y.size(axis) // x.size(axis) for axis in range(x.rank)])


@converts(
    Op("expand_v2", sources={"shape": ("Shape", "expand_shapes_tensor", "shape")}), pir="expand"
)
def expand(x: Value, shape: list[Size]) -> Tensor:
    return x.expand(shape)


@converts(Op("expand_as_v2", sources={"y": ("Y", "target_tensor")}), pir="expand_as")
def expand_as(x: Value, y: Value | None, *, target_shape: list[int] | None) -> Tensor:
    return x.expand(target_shape or []) if y is None else x.expand_as(y)


@converts("broadcast_tensors", pir="broadcast_tensors")
def broadcast_tensors(x: list[Value], *, build: Builder, context: Context) -> list[Tensor]:
    return _outputs(build.call(torch.broadcast_tensors, *x), context)


@converts("meshgrid", pir="meshgrid")
def meshgrid(x: list[Value], *, build: Builder, context: Context) -> list[Tensor]:
    return _outputs(build.call(torch.meshgrid, x, indexing="ij"), context)


@converts(
    Op("repeat_interleave", sources={"counts": "RepeatsTensor", "axis": "dim"}),
    pir=Op("repeat_interleave", "repeat_interleave_with_tensor_index", ignores="output_size"),
)
def repeat_interleave(x: Value, counts: Value | None, *, repeats: int = 0, axis: int = 0) -> Tensor:
    """`output_size` only spares Paddle the sum of the counts."""
    return x.repeat_interleave(repeats if counts is None else counts, axis)


@converts(Op("flip", "reverse", sources={"axis": ("axis", "dims")}), pir=["flip", "reverse"])
def flip(x: Value, axis: list[int]) -> Tensor:
    return x.flip(axis)


@converts(
    Op("roll", sources={"shifts": ("ShiftsTensor", "shifts"), "axis": ("axis", "dims")}), pir="roll"
)
def roll(x: Value, shifts: list[Size], *, axis: list[int] | None) -> Tensor:
    return x.roll(shifts, axis) if axis else x.flatten().roll(shifts, [0]).reshape_as(x)


@converts("tril_triu", pir=[Op("tril", given={"lower": True}), "triu"])
def triangle(x: Value, *, diagonal: int = 0, lower: bool = False) -> Tensor:
    return x.tril(diagonal) if lower else x.triu(diagonal)
