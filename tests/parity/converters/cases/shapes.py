"""Operators that read or change a tensor's shape, or that move its elements."""

import paddle

from parity.converters.case import IS_FLUID, Input, fluid, function, op, saved_as, static

X = Input([(3, 5), 2, (7, 8)])
SMALL = Input([None, 3])
OLD = ("1.8.5",)


def integers(*values):
    """One tensor of one element for each."""
    fill = fluid.layers.fill_constant if IS_FLUID else paddle.tensor.fill_constant
    return [fill([1], "int32", value) for value in values]


def vector(*values):
    return op("concat", {"X": integers(*values)})


def with_shape(type, x, inputs=None, **attributes):
    """The operators whose names end in 2 also give the shape of x, for their gradient."""
    return op(type, {"X": x, **(inputs or {})}, ["Out", "XShape"], **attributes)


def several(type, inputs, count, slot="Out", **attributes):
    return op(type, inputs, {slot: count}, **attributes)[slot]


def reshapes(x):
    batch, width = paddle.shape(x)[0], paddle.shape(x)[2]
    return x.reshape([0, -1]), x.reshape([width, 2, batch]), x.reshape(paddle.shape(x).flip(0))


def legacy_reshapes(x):
    """A list of tensors overrides a tensor, and that the attribute."""
    return [
        with_shape("reshape2", x, shape=[0, -1]),
        with_shape("reshape2", x, {"Shape": vector(2, -1)}, shape=[-1, 1]),
        with_shape("reshape2", x, {"ShapeTensor": integers(-1, 2)}, shape=[-1, 2]),
        with_shape("flatten2", x, axis=2),
        with_shape("flatten2", x, axis=0),
    ]


def first_forms(x):
    column = op("unsqueeze", {"X": x}, axes=[0, -1])
    return [
        op("reshape", {"X": x}, shape=[0, -1]),
        op("flatten", {"X": x}, axis=1),
        op("transpose", {"X": x}, axis=[2, 0, 1]),
        column,
        op("squeeze", {"X": column}, axes=[-1]),
    ]


def legacy_axes(x):
    spread = with_shape("unsqueeze2", x, axes=[2, 0])
    return [
        spread,
        with_shape("squeeze2", spread, axes=[0]),
        with_shape("squeeze2", spread, axes=[]),
        with_shape("transpose2", x, axis=[1, 0]),
        op("concat", {"X": [x, x]}, axis=-1),
        op("stack", {"X": [x, x]}, "Y", axis=1),
    ]


def legacy_parts(x):
    return [
        several("split", {"X": x}, 3, num=3, axis=1),
        several("split", {"X": x}, 2, sections=[-1, 1], axis=1),
        several(
            "split", {"X": x, "SectionsTensorList": integers(1, 2)}, 2, sections=[-1, -1], axis=1
        ),
        several("unstack", {"X": x}, 3, "Y", axis=-1, num=3),
        several("unbind", {"X": x}, 3, axis=1),
    ]


def legacy_expands(x):
    return [
        op("expand", {"X": x}, expand_times=[2, 1]),
        op("expand", {"X": x, "ExpandTimes": vector(1, 2)}),
        op("expand", {"X": x, "expand_times_tensor": integers(2, 2)}, expand_times=[-1, -1]),
    ]


def expands(x):
    first, batch = x[:1], paddle.shape(x)[0]
    return [
        first.expand([2, 2, -1]),
        first.expand([batch, 3]),
        first.expand(paddle.shape(x)),
        first.expand_as(x),
        paddle.broadcast_tensors([first, x[:, :1]]),
    ]


def splits(x):
    width = paddle.shape(x)[2]
    return [
        paddle.split(x, 2, 1),
        paddle.split(x, [1, -1, 2], -1),
        paddle.split(x, [width - 3, 3], 2),
        paddle.split(x, [-1, width - 3], 2),
        paddle.unbind(x, 1),
        paddle.unstack(x, -2),
    ]


def assigned(x):
    """What is written into y shows in the later uses of y."""
    y = x * 2
    written = paddle.assign(x * 3, y).detach()
    return written, y.detach() + 1, x.clone(), x.detach() * x, x.cpu().detach()


def translated(x):
    """Operators that a PIR file has if it was translated from a ProgramDesc."""
    return paddle._C_ops.shape(x), paddle._C_ops.reverse(x, [0, -1])


def to_the_gpu_and_back(x):
    return paddle._C_ops.memcpy_d2h(paddle._C_ops.memcpy_h2d(x, 1), 0)


CASES = [
    function("shape", lambda x: [paddle.shape(x).astype("int64"), paddle.numel(x)], X),
    static("old_shape", lambda x: op("shape", {"Input": x}, {"Out": "int32"})["Out"], X),
    static("old_size", lambda x: op("size", {"Input": x}, {"Out": "int64"})["Out"], X),
    function("reshape", reshapes, X),
    function(
        "reshape_to_input",
        lambda x, shape: x.reshape(shape),
        SMALL,
        Input([2], "int32", values=[3, -1]),
        data_dependent=True,
    ),
    static("old_reshape", legacy_reshapes, X),
    static("first_forms", first_forms, X, releases=OLD),
    function("flatten", lambda x: [x.flatten(), x.flatten(1), x.flatten(-3, -2)], X),
    function(
        "squeeze",
        lambda x: [x.squeeze(), x.squeeze(-1), x.squeeze([1, -3, 2])],
        Input([(2, 3), 1, 2, 1]),
    ),
    function("squeeze_nothing", lambda x: x.squeeze(1), Input([(2, 3), 2])),
    function("unsqueeze", lambda x: [x.unsqueeze(a) for a in (-1, [2, 0], [0, 0, -2])], SMALL),
    function(
        "no_axes",
        lambda x: [x.flatten(), x.squeeze(), x.squeeze(0), x.unsqueeze(0), x.tile([2]), x.numel()],
        Input([]),
    ),
    static("old_axes", legacy_axes, SMALL),
    function("transpose", lambda x: [x.transpose([2, 0, 1]), x.transpose([0, -1, -2])], X),
    function(
        "join",
        lambda x, y: [paddle.concat([x, y, x]), paddle.concat([x], -1), paddle.stack([x, y], -2)],
        SMALL,
        SMALL,
    ),
    function("split", splits, X),
    static("old_split", legacy_parts, SMALL),
    function(
        "tile", lambda x: [x.tile([2]), x.tile([2, 1, 1]), x.tile([1, paddle.shape(x)[0]])], SMALL
    ),
    function("expand", expands, SMALL),
    static("old_expand", legacy_expands, SMALL),
    static(
        "old_expand_as",
        lambda x, y: op("expand_as", {"X": x, "target_tensor": y}),
        Input([2, 1]),
        Input([(4, 6), 2], gradient=False),
        releases=OLD,
    ),
    function("meshgrid", lambda x, y: paddle.meshgrid(x, y), Input([None]), Input([(4, 2)])),
    function(
        "repeat_interleave", lambda x: [x.repeat_interleave(2), x.repeat_interleave(3, 1)], SMALL
    ),
    function(
        "repeat_each",
        lambda x, counts: x.repeat_interleave(counts, 1),
        SMALL,
        Input([3], "int64", 1, 3),
        data_dependent=True,
    ),
    function("flip", lambda x: [x.flip([0, -1]), x.flip(1)], X),
    function("roll", lambda x: [x.roll(-2), x.roll([1, 5], [0, -1])], X),
    function("roll_by_sizes", lambda x: x.roll(paddle.shape(x)[:2], [2, 0]), X),
    static(
        "old_moves",
        lambda x: [
            op("flip", {"X": x}, dims=[1]),
            op("reverse", {"X": x}, axis=[0, 1]),
            op("roll", {"X": x}, shifts=[1], dims=[1]),
            op("tril_triu", {"X": x}, lower=True, diagonal=1),
        ],
        SMALL,
        releases=OLD,
    ),
    function("triangle", lambda x: [paddle.tril(x), paddle.triu(x, 1), paddle.tril(x, -1)], X),
    function(
        "cast",
        lambda x: [x.astype(to) for to in ("float64", "int32", "int64", "bool", "float16")],
        Input([None, 3], "float32", including=[0, -0.5, 1.5, -1.5]),
        gradients=False,
    ),
    function("cast_back", lambda x: x.astype("float64") * 2, Input([None, 3], "float32")),
    function("assign", assigned, SMALL),
    function("translated", translated, X, releases=["3.3.1"]),
    function(
        "copies", saved_as(to_the_gpu_and_back, lambda x: x.clone()), SMALL, releases=["3.3.1"]
    ),
]
