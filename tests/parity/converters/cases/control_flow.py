"""Branches, loops and tensor arrays. The two sizes of each case take different paths."""

# ruff: noqa: SIM108  to_static converts only the statement

from functools import partial

import paddle

from parity.converters import case
from parity.converters.case import IS_FLUID, Input, fluid, op, parameter

function, layer, static = (
    partial(kind, data_dependent=True) for kind in (case.function, case.layer, case.static)
)
Layer = fluid.dygraph.Layer if IS_FLUID else paddle.nn.Layer
ROWS = Input([(2, 5), 3])


def if_else(x):
    if x.shape[0] > 3:
        y, factor = x * x, 2
    else:
        y, factor = paddle.exp(x)[:, :2], 3
    return y * factor


def if_alone(x):
    y = paddle.sin(x)
    if x.shape[0] > 3:
        y = y * x
    return y


def early_return(x):
    if x.shape[0] < 3:
        return paddle.tanh(x)
    if x.shape[0] > 100:
        return x * 100
    return paddle.cos(x)


def only_the_branch_taken(x):
    """The other one would fail at each size."""
    if x.shape[0] > 3:
        y = x.reshape([5, -1]).sum(0)
    else:
        y = x.reshape([2, -1]).prod(0)
    return y * 2


def counted(x):
    y = paddle.ones([3], x.dtype)
    for i in range(x.shape[0]):
        y = paddle.tanh(y + x[i] * (i + 1))
    return y * 2


def swapping(x):
    a, b, i = paddle.sin(x), paddle.cos(x), paddle.zeros([], "int64")
    while i < x.shape[0]:
        a, b = b * 1, a * b
        i += 1
    return a, b


def break_and_continue(x):
    total = paddle.zeros([3], x.dtype)
    for i in range(x.shape[0]):
        if i == 1:
            continue
        if i > 2:
            break
        total = total + x[i] * x[i]
    return total * 2


def nested(x):
    total = paddle.zeros([3], x.dtype)
    for i in range(x.shape[0]):
        for j in range(i + 1):
            if (i + j) % 2 == 0:
                total = total + x[i] * x[j]
            else:
                total = paddle.sin(total)
    return total * 2


def growing(x):
    y = x * 2
    while paddle.shape(y)[0] < 9:
        y = paddle.concat([y, paddle.tanh(y[-2:])])
    return y * 2


def outer_sizes(x):
    """Sizes and a ratio of them that are computed before the blocks."""
    rows = paddle.shape(x)[0]
    half = rows.astype("float32") * 0.5
    if rows > 3:
        y = x[: half.astype("int32")].reshape([-1]) * half.astype(x.dtype)
    else:
        y = x.reshape([rows * 3]) * 2
    return y * 2


def assignment(x):
    y = paddle.zeros_like(x)
    for i in range(x.shape[0]):
        y[i] = x[i] * y.sum() + 1
    return y * 2


def appended(x):
    parts = [x * 2, x * 3]
    for i in range(x.shape[0]):
        if i != 1:
            parts.append(x * x[i])
    return paddle.concat(parts, 1), paddle.stack(parts), parts[-1] * 2, paddle.concat(parts[1:3])


def popped(x):
    parts = []
    for i in range(x.shape[0]):
        parts.append(paddle.sin(x[i]))
    last = parts.pop()
    return last * 2, paddle.stack(parts)


def array_functions(x):
    i = paddle.zeros([1], "int64")
    array = paddle.tensor.array_write(x * 2, i)
    paddle.tensor.array_write(x * x, i + 1, array)
    paddle.tensor.array_write(paddle.sin(x), i, array)
    copy = array if paddle.in_dynamic_mode() else paddle.assign(array)
    return paddle.tensor.array_read(copy, i) + paddle.tensor.array_read(array, i + 1)


def incremented(x):
    i, y = paddle.zeros([1], "int64"), x * 2
    while i < x.shape[0]:
        y = paddle.sin(y)
        i = paddle.increment(i, 2)
    return y * 2


def printed(x):
    return paddle.sin(paddle.static.Print(x, print_phase="backward"))


def stopped(x):
    x.stop_gradient = True
    return x


class Decoder(Layer):
    """Its state starts as zeros, which Paddle flags as having no gradient."""

    def __init__(self, stops=False):
        super().__init__()
        self.cell, self.head = paddle.nn.Linear(3, 3), paddle.nn.Linear(3, 2)
        self.dropout, self.stops = paddle.nn.Dropout(0.5), stops

    def forward(self, x):
        state, steps = paddle.zeros([1, 3], x.dtype), []
        for i in range(x.shape[0]):
            state = paddle.tanh(self.cell(state * 2 + x[i]))
            side = state * 3
            if self.stops:
                side = stopped(side)
            steps.append(self.head(self.dropout(state + side)))
        return paddle.concat(steps) * 2


class Convolutions(Layer):
    """One block is shared by both branches, and one is in a loop."""

    def __init__(self):
        super().__init__()
        nn = paddle.nn
        self.shared, self.own, self.looped = (
            nn.Sequential(nn.Conv2D(2, 2, 1), nn.BatchNorm2D(2), nn.Hardswish()) for _ in range(3)
        )

    def forward(self, x):
        if x.shape[0] > 2:
            y = self.own(self.shared(x))
        else:
            y = self.shared(x * x)
        for _ in range(x.shape[0]):
            y = self.looped(y + x)
        return y * 2


def while_block(x):
    """Paddle 1's `While`, whose body assigns to the variables around it."""
    layers = fluid.layers if IS_FLUID else paddle.static.nn.control_flow
    step, limit = (op("fill_constant", {}, shape=[1], dtype=5, value=n) for n in (0.0, 3.0))
    y, weight = op("tanh", {"X": x}), parameter([3])
    condition = op("less_than", {"X": step, "Y": limit}, {"Out": "bool"})["Out"]
    with layers.While(condition).block():
        op("assign", {"X": op("elementwise_mul", {"X": y, "Y": weight}, axis=-1)}, {"Out": y})
        op("increment", {"X": step}, {"Out": step}, step=1.0)
        op("less_than", {"X": step, "Y": limit}, {"Out": condition})
    return op("sin", {"X": y})


def cond(x):
    choose = fluid.layers.cond if IS_FLUID else paddle.static.nn.cond
    rows = op("slice", {"Input": op("shape", {"Input": x}, {"Out": "int32"})["Out"]}, **FIRST)
    three = op("fill_constant", {}, {"Out": "int32"}, shape=[1], dtype=2, value=3.0)["Out"]
    is_large = op("greater_than", {"X": rows, "Y": three}, {"Out": "bool"})["Out"]
    return choose(is_large, lambda: op("sin", {"X": x}), lambda: op("square", {"X": x}))


def written_out_of_order(x):
    write = fluid.layers.array_write if IS_FLUID else paddle.tensor.array_write
    first, second = (
        op("fill_constant", {}, {"Out": "int64"}, shape=[1], dtype=3, value=n)["Out"]
        for n in (0.0, 1.0)
    )
    array = write(op("sin", {"X": x}), second)
    write(op("concat", {"X": [x, x]}, axis=0), first, array)
    outputs = op("tensor_array_to_tensor", {"X": array}, {"Out": None, "OutIndex": "int32"}, axis=0)
    return list(outputs.values()) if IS_FLUID else outputs["Out"]  # 2.6 leaves the sizes empty


FIRST = {"axes": [0], "starts": [0], "ends": [1]}
IMAGES = Input([(2, 3), 2, 2, 2])
CASES = [
    *(
        function(each.__name__, each, ROWS)
        for each in (
            if_else, if_alone, early_return, only_the_branch_taken, swapping, break_and_continue,
            nested, growing, outer_sizes, assignment, appended, popped, array_functions,
            incremented,
        )
    ),
    function("counted", counted, ROWS),
    function("printed", case.saved_as(printed, lambda x: paddle.sin(x)), ROWS),
    function("no_steps", counted, Input([(0, 4), 3], gradient=False), gradients=False),
    layer("decoder", Decoder, ROWS),
    layer("decoder_stopped", partial(Decoder, stops=True), ROWS, releases=("3.3.1",)),
    layer("convolutions", Convolutions, IMAGES),
    layer("convolutions_training", Convolutions, IMAGES, training=True),
    static("while_block", while_block, ROWS, gradients=False),
    static("cond", cond, ROWS),
    static("written_out_of_order", written_out_of_order, ROWS, gradients=False),
]  # fmt: skip
