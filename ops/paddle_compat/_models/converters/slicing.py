"""Operators that read or replace a slice.

Each axis's bounds become a Python slice with a positive step, of the flipped axis if Paddle's step
is negative: torch has no other kind.
"""

from dataclasses import dataclass

from torch import Tensor

from paddle_compat._models.builder import Builder
from paddle_compat._models.converters.creation import LISTED_VALUES, listed
from paddle_compat._models.sizes import equals, is_count, is_negative, maximum
from paddle_compat._models.table import Names, Op, converts
from paddle_compat._models.values import Number, Size, UnsupportedError, Value, is_dynamic, is_since

_NO_BOUND = 2**31 - 1
SLICE_SOURCES: dict[str, Names] = {
    "x": "Input",
    "starts": ("StartsTensor", "StartsTensorList", "starts"),
    "ends": ("EndsTensor", "EndsTensorList", "ends"),
    "strides": ("StridesTensor", "StridesTensorList", "strides"),
}


@dataclass(frozen=True)
class _Range:
    axis: int
    start: Size
    end: Size
    step: int

    def forwards(self) -> slice:
        """Flipping an axis moves index i to -1 - i, from whichever end i counts."""
        start, end = (n if self.step > 0 else -1 - n for n in (self.start, self.end))
        return slice(
            None if not is_dynamic(start) and (start == 0 or start <= -_NO_BOUND) else start,
            None if not is_dynamic(end) and end >= _NO_BOUND else end,
            None if abs(self.step) == 1 else abs(self.step),
        )

    def before_3(self, x: Value, can_overshoot: bool) -> "_Range":
        """The same range by Paddle 2's rules for a negative step.

        There an end of -1 means no end, and a bound before the axis's first element means 0.
        """
        start, end = self.start, self.end
        if self.step > 0:
            return self
        size = x.size(self.axis)
        if not is_count(start):
            start = maximum(start, -size)
        if equals(end, -1):
            end = -1 - _NO_BOUND
        elif not is_count(end):
            is_open = is_negative(end) - is_negative(end + 1)
            end = (end if can_overshoot else maximum(end, -size)) - is_open * size
        return _Range(self.axis, start, end, self.step)


def _ranges(
    x: Value, axes: list[int], starts: list[Size], ends: list[Size], steps: list[int]
) -> list[_Range]:
    axes = [range(x.rank)[axis] for axis in axes]
    if len(set(axes)) < len(axes) or 0 in steps:
        raise UnsupportedError("it names an axis twice, or has a step of 0")
    return [_Range(*each) for each in zip(axes, starts, ends, steps, strict=True)]


def _flipped(x: Tensor, ranges: list[_Range]) -> Tensor:
    axes = [each.axis for each in ranges if each.step < 0]
    return x.flip(axes) if axes else x


def _read(x: Value, ranges: list[_Range], dropped: list[int] | None) -> Tensor:
    """A dropped axis is indexed by its start alone, as in `x[2]`."""
    dropped = [range(x.rank)[axis] for axis in dropped or ()]
    index: dict[int, Size | slice] = dict.fromkeys(dropped, 0)
    index |= {r.axis: r.start if r.axis in dropped else r.forwards() for r in ranges}
    if not index:
        return x
    flipped = _flipped(x, [each for each in ranges if each.axis not in dropped])
    return flipped[tuple(index.get(axis, slice(None)) for axis in range(max(index) + 1))]


# infer_flags only tells which bounds are tensors.
@converts(
    Op("slice", sources=SLICE_SOURCES, ignores="infer_flags"),
    pir=Op("slice", ignores="infer_flags"),
)
def slice_(
    x: Value,
    starts: list[Size],
    ends: list[Size],
    *,
    axes: list[int],
    decrease_axis: list[int] | None,
) -> Tensor:
    return _read(x, _ranges(x, axes, starts, ends, [1] * len(axes)), decrease_axis)


@converts(
    Op("strided_slice", sources=SLICE_SOURCES, ignores="infer_flags"),
    pir="strided_slice",
)
def strided_slice(
    x: Value,
    starts: list[Size],
    ends: list[Size],
    strides: list[int],
    *,
    axes: list[int],
    decrease_axis: list[int] | None,
    version: str,
) -> Tensor:
    ranges = _ranges(x, axes, starts, ends, strides)
    if not is_since(version, 2, 2) and min(strides, default=0) < -1:
        raise UnsupportedError("a stride below -1 picks other elements before Paddle 2.2")
    if not is_since(version, 3, 0):
        ranges = [each.before_3(x, can_overshoot=False) for each in ranges]
    return _read(x, ranges, decrease_axis)


@converts(
    Op(
        "crop_tensor",
        sources={
            "shape": ("Shape", "ShapeTensor", "shape"),
            "offsets": ("Offsets", "OffsetsTensor", "offsets"),
        },
    ),
    pir="crop",
)
def crop(x: Value, shape: list[Size], offsets: list[Size] | None) -> Tensor:
    """A size of -1 takes the rest of its axis."""
    out: Tensor = x
    for axis, (start, size) in enumerate(zip(offsets or [0] * x.rank, shape, strict=True)):
        rest = x.size(axis) - start
        out = out.narrow(axis, start, rest if equals(size, -1) else size)
    return out


def _replaced(x: Tensor, ranges: list[_Range], value: Tensor) -> Tensor:
    if not ranges:
        return value
    axis, bounds = ranges[0].axis, ranges[0].forwards()
    earlier_axes = [slice(None)] * axis
    part = _replaced(x[(*earlier_axes, bounds)], ranges[1:], value)
    return x.slice_scatter(part, axis, bounds.start, bounds.stop, bounds.step or 1)


# dtype repeats that of the input.
@converts(
    Op(
        "set_value",
        sources={
            "x": "Input",
            "value": "ValueTensor",
            "values": LISTED_VALUES,
            "starts": ("StartsTensorList", "starts"),
            "ends": ("EndsTensorList", "ends"),
            "steps": ("StepsTensorList", "steps"),
        },
        ignores="dtype",
    ),
    pir=[Op("set_value", inputs=("x", "starts", "ends", "steps")), "set_value_with_tensor"],
)
def set_value(
    x: Value,
    value: Value | None,
    starts: list[Size],
    ends: list[Size],
    steps: list[int] | None,
    *,
    axes: list[int],
    decrease_axes: list[int] | None,
    none_axes: list[int] | None,
    values: list[Number] | None,
    shape: list[int] | None,
    version: str,
    build: Builder,
) -> Tensor:
    """The value broadcasts to the shape that reading the same subscript would give."""
    decrease_axes, none_axes = decrease_axes or [], none_axes or []
    ranges = _ranges(x, axes, starts, ends, steps or [1] * len(axes))
    if not is_since(version, 3, 0):
        ranges = [each.before_3(x, can_overshoot=True) for each in ranges]
    for place, each in enumerate(ranges):
        if each.axis in decrease_axes:  # its end is start + 1, which is 0 for the last index
            start = each.start if is_count(each.start) else each.start % x.size(each.axis)
            ranges[place] = _Range(each.axis, start, start + 1, 1)
    region = _read(x, ranges, None)
    subscripted: list[Size] = []
    for axis in range(x.rank + 1):
        subscripted += [1 for each in none_axes if min(each, x.rank) == axis]
        if axis < x.rank and axis not in decrease_axes:
            subscripted.append(region.size(axis))
    if value is None:
        new, rank = listed(values or [], shape or [], x.saved_dtype, build), len(shape or [])
    else:
        new, rank = value, value.rank
    new = new.to(x.dtype).expand([1] * (rank - len(subscripted)) + subscripted).reshape_as(region)
    return _flipped(_replaced(_flipped(x, ranges), ranges, new), ranges)
