"""Operators that read or replace a slice."""

import numpy as np
import paddle

from parity.converters.case import Input, function, op, static
from parity.converters.cases.shapes import integers, vector

X = Input([None, 3, None])  # 2 x 3 x 4, then 3 x 3 x 7
ROWS = Input([None, (7, 8)])
FIXED = "an export fixes a bound's sign, and whether it is within the axis"
LAST = 2**31 - 1


def by_sizes(x):
    batch = paddle.shape(x)[0]
    return x[:, :, batch:], x[:, :, :batch], x[:, 1, batch], x[:, :, -batch:], x[batch - 4]


def strided(x, start, end, step):
    return paddle.strided_slice(x, [1], [start], [end], [step])


def backwards(x):
    """Before 3.0 an end of -1 is no end."""
    return [strided(x, *each) for each in [(LAST, -1, -1), (3, -1, -2), (-2, -4, -1)]]


def past_the_ends(x):
    """Before 3.0 a bound to the left of the axis is index 0."""
    batch = paddle.shape(x)[0]
    bounds = [(-1, -9, -1), (9, 1, -2), (-9, -1, -1), (4, batch - 3, -1), (4, -3 * batch, -2)]
    return [strided(x, *each) for each in bounds]


def backwards_by_sizes(x):
    batch = paddle.shape(x)[0]
    return [strided(x, *each) for each in [(batch, 0, -1), (5, batch, -1), (-batch, 0, -1)]]


def legacy(type, x, inputs=None, **attributes):
    flags = [-1 if inputs else 1] * len(attributes["axes"])
    return op(type, {"Input": x, **(inputs or {})}, infer_flags=flags, **attributes)


def legacy_slices(x):
    """In 1.8 a slice with no axis left has the shape [1]."""
    lists = {"StartsTensorList": integers(1), "EndsTensorList": integers(3)}
    return [
        legacy("slice", x, axes=[1], starts=[-3], ends=[10000000]),
        legacy("slice", x, axes=[0], starts=[1], ends=[2], decrease_axis=[0]),
        legacy("slice", x, axes=[0, 1], starts=[1, 2], ends=[2, 3], decrease_axis=[0, 1]),
        legacy("slice", x, {"StartsTensor": vector(1, 2), "EndsTensor": vector(2, 4)}, axes=[0, 1]),
        legacy("slice", x, lists, axes=[1], starts=[-1], ends=[-1]),
    ]


def legacy_strided(x):
    tensors = {"StartsTensor": vector(4), "EndsTensor": vector(0), "StridesTensor": vector(-1)}
    return [
        legacy("strided_slice", x, axes=[1], starts=[1], ends=[5], strides=[2]),
        legacy("strided_slice", x, axes=[1], starts=[3], ends=[-1], strides=[-1]),
        legacy("strided_slice", x, tensors, axes=[1]),
    ]


def set_numbers(x):
    a, b, c = x.clone(), x.clone(), x.clone()
    a[1] = 2.5
    a[-1, 1:] = -1
    b[..., ::2] = 0
    b[:, 1:, ::-3] = 7
    c[:, :, 1] = np.array([0.5, 1.5, 2.5])
    return a, b, c


def set_tensors(x, row):
    a, b, c = x.clone(), x.clone(), x.clone()
    a[:, :, 0] = row
    a[:, 1:] = x[:, :2] * 2
    b[0, :, -1] = row
    c[:, :, 1] = row.reshape([1, 1, 3])
    c[:, ::-1, 2] = x[:, :, 0] * 2
    return a, b, c


def set_with_new_axis(x, column):
    a = x.clone()
    a[0, :, None, -1] = column
    return a


def set_by_sizes(x):
    a, batch = x.clone(), paddle.shape(x)[0]
    a[:, :, batch] = 1
    a[:, 0, :batch] = x[:, 1, 1 : batch + 1]
    return a


def set_everything(x, y):
    a = x.clone()
    a[:] = y
    return a


CASES = [
    function(
        "slice", lambda x: [x[1], x[-1, 2], x[:, None, 1:], x[..., -3:-1], x[0, 1, 2], x[:9]], X
    ),
    function("slice_by_sizes", by_sizes, X),
    function(
        "slice_by_input",
        lambda x, i: [x[:, i], x[:, i:]],
        ROWS,
        Input([], "int64", 1, 3),
        data_dependent=True,
    ),
    static("old_slice", legacy_slices, ROWS),
    function("stride", lambda x: [x[..., ::2], x[::-1], x[0, ::-1], x[:, 1::2, 3:0:-2]], X),
    function("backwards", backwards, ROWS),
    function("past_the_ends", past_the_ends, ROWS, cannot={"export": FIXED}),
    function("backwards_by_sizes", backwards_by_sizes, ROWS),
    static("old_stride", legacy_strided, ROWS),
    static(
        "first_stride",
        lambda x: legacy("strided_slice", x, axes=[1], starts=[4], ends=[0], strides=[-2]),
        ROWS,
        releases=("1.8.5",),
        raises="a stride below -1",
    ),
    function(
        "stride_by_input",
        lambda x, step: strided(x, 0, 4, step),
        ROWS,
        Input([1], "int32", 1, 2),
        raises="strides is computed when the model runs",
    ),
    function("set_numbers", set_numbers, X),
    function("set_tensors", set_tensors, X, Input([3])),
    # Paddle gives the whole gradient to the column's first element.
    function("set_with_new_axis", set_with_new_axis, X, Input([3, 1], gradient=False)),
    function("set_by_sizes", set_by_sizes, X),
    function("set_everything", set_everything, ROWS, Input([1])),
]
