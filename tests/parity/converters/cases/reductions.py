"""Reductions, norms and running sums."""

import math

import paddle

from parity.converters.case import F, Input, function, op, static

X = Input([None, 2, 3])
TIED = Input([None, 2, 3], step=1)
FLAGS = Input([None, 2, 3], "bool")
INTEGERS = Input([None, 3], "int32", -9, 9)
NEW = ("3.3.1",)


def over_axes(name):
    def call(x):
        reduce = getattr(paddle, name)
        return [reduce(x), reduce(x, -1), reduce(x, [0, 2], keepdim=True), reduce(x, keepdim=True)]

    return lambda x: call(x)


def old_over_axes(type):
    return lambda x: [
        op(type, {"X": x}, reduce_all=True),
        op(type, {"X": x}, dim=[-1]),
        op(type, {"X": x}, dim=[0, 2], keep_dim=True),
    ]


def old_arg(type, x, **attributes):
    return op(type, {"X": x}, {"Out": "int64"}, **attributes)["Out"]


CASES = [
    *[function(name, over_axes(name), X) for name in ("sum", "mean", "prod", "logsumexp")],
    *[function(name, over_axes(name), TIED) for name in ("max", "min", "amax", "amin")],
    *[function(name, over_axes(name), FLAGS) for name in ("any", "all")],
    function("of_0d", lambda x: [x.sum(), x.mean(), x.sum(-1)], Input([])),
    function("more_of_0d", lambda x: [x.max(), x.prod()], Input([])),
    function("of_vector", lambda x: [x.sum(0), x.max(0), x.argmax(0), x.sum([])], Input([None])),
    function("of_integers", lambda x: [x.sum(1), x.max(0), x.prod(1), x.cumsum(1)], INTEGERS),
    function("sum_bools", lambda x: x.sum(1), FLAGS),
    function(
        "sum_dtype", lambda x: x.sum(1, dtype="float64"), Input([None, 3], "float32", step=0.25)
    ),
    function("mean_integers", lambda x: x.mean(1), INTEGERS, releases=NEW),
    function("any_numbers", lambda x: [x.any(1), x.all(1)], INTEGERS),
    function("moments", lambda x: [x.var(1), x.std()], Input([None, 3])),
    function(
        "arg",
        lambda x: [x.argmax(), x.argmin(1), x.argmax(-1, True, "int32"), x.argmin(keepdim=True)],
        TIED,
    ),
    function("cumsum", lambda x: [x.cumsum(), x.cumsum(0), x.cumsum(-1)], X),
    function("cumprod", lambda x: x.cumprod(-1), Input([None, 3], including=[2, 0])),
    *[
        function(f"norm_{p}", lambda x, p=p: paddle.linalg.norm(x, p, -1), TIED)
        for p in (1, 2, 4, math.inf, -math.inf)
    ],
    function("norm_0", lambda x: paddle.linalg.norm(x, 0, 1), TIED, gradients=False),
    function(
        "norm_at_zero", lambda x: paddle.linalg.norm(x, 2, 1), Input([2, 2], including=[0, 0])
    ),
    function("norm_whole", lambda x: [paddle.linalg.norm(x), paddle.linalg.norm(x, 2, 1, True)], X),
    function("norm_whole_kept", lambda x: paddle.linalg.norm(x, keepdim=True), X),
    function("norm_frobenius", lambda x: paddle.linalg.norm(x, "fro", [1, 2]), X),
    function("normalize", lambda x: F.normalize(x), X),
    function("median", lambda x: [x.median(1), x.median(0, True), x.median()], Input([4, 3])),
    function("median_lower", lambda x: x.median(1, mode="min")[0], X, releases=NEW, raises="mode"),
    function(
        "axis_as_tensor", lambda x: x.sum(paddle.full([1], -1, "int64")), X, releases=("2.6.2",)
    ),
    function("axis_as_input", lambda x, axis: x.sum(axis), X, Input([1], "int64"), raises="axis"),
    # 2.6.2 saves a topk, whose order of ties decides the gradient and is stable only here.
    function(
        "median_ties", lambda x: [x.median(1), x.median(0)], Input([4, 5], step=1), releases=NEW
    ),
    function(
        "median_ties",
        lambda x: [x.median(1), x.median(0)],
        Input([4, 5], step=1),
        releases=("2.6.2",),
        gradients=False,
    ),
    *[
        static(f"old_{name}", old_over_axes(f"reduce_{name}"), X)
        for name in ("sum", "mean", "prod")
    ],
    *[static(f"old_{name}", old_over_axes(f"reduce_{name}"), TIED) for name in ("max", "min")],
    *[static(f"old_{name}", old_over_axes(f"reduce_{name}"), FLAGS) for name in ("any", "all")],
    static(
        "old_all_axes",
        lambda x: [
            op("reduce_max", {"X": x}, dim=[1], reduce_all=True, keep_dim=True),
            op("reduce_sum", {"X": x}, dim=[0, 1, 2], reduce_all=True),
        ],
        X,
        gradients=False,
    ),
    static("old_mean_of_all", lambda x: op("mean", {"X": x}), X),
    static(
        "old_integers",
        lambda x: [op(f"reduce_{n}", {"X": x}, dim=[1]) for n in ("sum", "prod")],
        INTEGERS,
    ),
    static(
        "old_mean_integers",
        lambda x: op("reduce_mean", {"X": x}, dim=[1]),
        INTEGERS,
        releases=("1.8.5",),
    ),
    static(
        "old_arg", lambda x: [old_arg("arg_max", x, axis=1), old_arg("arg_min", x, axis=-1)], TIED
    ),
    static("old_arg_vector", lambda x: old_arg("arg_max", x, axis=0), Input([None])),
    static(
        "old_cumsum",
        lambda x: [
            op("cumsum", {"X": x}, axis=0, exclusive=exclusive, reverse=reverse)
            for exclusive, reverse in [(True, False), (False, True), (True, True)]
        ],
        Input([(3, 4), 2]),
    ),
    static(
        "old_l2_normalize",
        lambda x: op("norm", {"X": x}, ["Out", "Norm"], axis=1, epsilon=0.25),
        X,
        releases=("1.8.5",),
    ),
    static("old_frobenius", lambda x: op("frobenius_norm", {"X": x}, dim=[1, 2]), X),
]
