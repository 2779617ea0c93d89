"""Distinct elements, ranks, counts and running extremes."""

import paddle

from parity.converters.case import Input, function, op, static

LABELS = Input([None, (5, 4)], "int64", 0, 3)
BITS = Input([(6, 7), 2], "int32", 0, 1)
TIED = Input([None, (6, 7)], step=1)
X = Input([None, (5, 4)])


def old_unique(x):
    plain = op("unique", {"X": x}, {"Out": None, "Index": "int32"}, dtype=2)
    outputs = {"Out": None, "Index": "int64", "Count": "int64"}
    return [*plain.values(), *op("unique_with_counts", {"X": x}, outputs, dtype=3).values()]


CASES = [
    function("unique", lambda x: paddle.unique(x, True, True, True), LABELS),
    function("unique_floats", lambda x: paddle.unique(x), TIED, gradients=False),
    function("unique_rows", lambda x: paddle.unique(x, True, True, True, 0, "int32"), BITS),
    static("old_unique", old_unique, Input([(7, 9)], "int64", 0, 4)),
    function("unique_consecutive", lambda x: paddle.unique_consecutive(x, True, True), LABELS),
    function("consecutive_rows", lambda x: paddle.unique_consecutive(x, True, True, 0), BITS),
    function(
        "searchsorted",
        lambda x, y: [
            paddle.searchsorted(x.sort(), y),
            paddle.bucketize(y, x[0].sort(), out_int32=True, right=True),
        ],
        TIED,
        Input([None, 3], step=0.5),
        gradients=False,
    ),
    function(
        "bincount",
        lambda x, w: [x.bincount(), x.bincount(w, 6), x.bincount(x.astype("int32"))],
        Input([(5, 7)], "int64", 0, 3),
        Input([(5, 7)], "float32", gradient=False),
    ),
    function("kthvalue", lambda x: [x.kthvalue(2), x.kthvalue(1, 0)], X),
    function("kthvalue_keepdim", lambda x: x.kthvalue(3, 1, True), X, releases=["3.3.1"]),
    function("mode", lambda x: [x.mode(), x.mode(0, True)], TIED),
    function("cummax", lambda x: [paddle.cummax(x, 1), paddle.cummin(x, 0, "int32")], TIED),
]
