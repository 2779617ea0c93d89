"""Random numbers.

Only draws with a seed of their own equal Paddle's. The other cases return what holds for any draw,
or a statistic that is off by its margin less than once in a billion runs.
"""

import paddle

from parity.converters.case import F, Input, function, op, static

X = Input([None, 3], gradient=False)
SHARES = Input([4], values=[0.5, 0, 0.125, 0.375], gradient=False)
FLOAT32, FLOAT64, INT32 = 5, 6, 2
SEEDED = {"cannot": {"onnx": "ONNX has no generator whose numbers are specified"}}
NO_POISSON = {"cannot": {"onnx": "ONNX has no Poisson distribution"}}


def is_near(statistic, expected, margin):
    return (statistic - expected).abs() < margin


def has_moments(draws, mean, variance):
    """Of thousands of draws."""
    draws = draws.astype("float64")
    spread = ((draws - mean) ** 2).mean()
    return [is_near(draws.mean(), mean, 0.15 * variance**0.5), is_near(spread / variance, 1, 0.2)]


def shares_of(labels, count):
    return F.one_hot(labels.flatten(), count).astype("float64").mean(0)


def gaussian(x):
    fixed = paddle.normal(2.0, 0.0, paddle.shape(x))
    first, second = paddle.randn([5000]), paddle.randn([5000])
    spread = paddle.normal(1.0, 3.0, [5000])
    return [fixed, *has_moments(spread, 1, 9), *has_moments(first - second, 0, 2)]


def uniform(x):
    draws = paddle.uniform([5000], min=1.0, max=4.0)
    inside = paddle.rand(paddle.shape(x)) < 1
    return [inside, draws.min() >= 1, draws.max() <= 4, *has_moments(draws, 2.5, 0.75)]


def randint(x):
    draws = paddle.randint(-1, 3, [5000])
    fixed = paddle.randint(7, 8, paddle.shape(x), dtype="int32")
    return fixed, is_near(shares_of(draws + 1, 4), 0.25, 0.05)


def randperm(x):
    order = paddle.randperm(30)
    is_shuffled = (order != paddle.arange(30)).any()
    return order.sort(), is_shuffled, paddle.randperm(3, "float64").sort() + x


def bernoulli(shares):
    return is_near(paddle.bernoulli(shares.tile([5000, 1])).mean(0), shares, 0.05)


def multinomial(shares):
    rows = (shares * 3).tile([5000, 1])
    distinct = paddle.multinomial(rows, 3)
    return [
        is_near(shares_of(paddle.multinomial(rows), 4), shares, 0.05),
        is_near(shares_of(paddle.multinomial(shares, 5000, True), 4), shares, 0.05),
        is_near(shares_of(distinct[:, 0], 4), shares, 0.05),
        distinct[:3].sort(),
    ]


def in_a_loop(x):
    """Draws that repeated would have a larger variance."""
    total = paddle.zeros([5000])
    for _ in range(paddle.shape(x)[0]):
        total = total + paddle.randn([5000])
    return has_moments(total / paddle.shape(x)[0].astype(total.dtype).sqrt(), 0, 1)


def gumbel_shares(shares):
    choices = F.gumbel_softmax((shares + 1e-30).log().tile([5000, 1]), hard=True)
    return is_near(choices.mean(0), shares, 0.05)


def gumbel_gradient(x):
    """At this temperature the noise is too faint to show."""
    return F.gumbel_softmax(x * 2.0**50, temperature=2.0**50, axis=0)


def draw(kind, inputs=None, dtype="float64", **attributes):
    number = {"float32": FLOAT32, "float64": FLOAT64, "int32": INT32}[dtype]
    return op(kind, inputs or {}, {"Out": dtype}, dtype=number, **attributes)["Out"]


def seeded(x):
    return [
        paddle.uniform(paddle.shape(x), dtype, min=-2.0, max=3.0, seed=7)
        for dtype in ("float32", "float64")
    ] + [paddle.tensor.random.gaussian(paddle.shape(x), 1.0, 2.0, seed=9, dtype="float64")]


def old_seeded(x):
    like = {"shape": [2, -1], "input_dim_idx": 0, "output_dim_idx": 1}
    return [
        draw("gaussian_random", shape=[2, 3], mean=1.0, std=2.0, seed=5, dtype="float32"),
        draw("uniform_random", shape=[5], min=1.0, max=3.0, seed=6),
        draw("uniform_random_batch_size_like", {"Input": x}, seed=7, **like),
        draw("truncated_gaussian_random", shape=[4], mean=1.0, std=2.0, seed=8, dtype="float32"),
    ]


def old_integers(x):
    order = draw("randperm", n=3, seed=4, dtype="int32")
    ordered = op("argsort", {"X": order}, {"Out": None, "Indices": "int64"})["Out"]
    fixed = draw("randint", shape=[3], low=2, high=3, seed=4, dtype="int32")
    return [op("elementwise_add", {"X": x, "Y": each}) for each in (ordered, fixed)]


def newer_seeded(x):
    place, dtype = paddle.CPUPlace(), paddle.base.core.DataType.FLOAT32
    like = (x, [-1, 2], 0, 0, -1.0, 1.0, 3, 0, 0, 1.0, dtype)
    return [
        paddle._C_ops.truncated_gaussian_random([5], 1.0, 2.0, 8, -1.0, 2.0, dtype, place),
        paddle._C_ops.uniform_random_batch_size_like(*like),
    ]


CASES = [
    function("gaussian", gaussian, X),
    function("uniform", uniform, X),
    function("randint", randint, X),
    function("randperm", randperm, X),
    function("bernoulli", bernoulli, SHARES),
    function(
        "poisson",
        lambda x: has_moments(paddle.poisson(x.tile([5000])), 3, 3),
        Input([1], values=[3], gradient=False),
        **NO_POISSON,
    ),
    function("in_a_loop", in_a_loop, X, data_dependent=True),
    function("multinomial", multinomial, SHARES),
    function("gumbel_softmax", gumbel_shares, SHARES),
    function("gumbel_softmax_gradient", gumbel_gradient, Input([None, 3])),
    function("seeded", seeded, X, **SEEDED),
    function("newer_seeded", newer_seeded, X, releases=["3.3.1"], **SEEDED),
    static("old_seeded", old_seeded, X, **SEEDED),
    static("old_integers", old_integers, Input([None, 3], "int32"), **SEEDED),
    static(
        "gaussian_like_batch",
        lambda x: draw("gaussian_random_batch_size_like", {"Input": x}, shape=[-1, 2], seed=3),
        X,
        releases=["1.8.5"],
        **SEEDED,
    ),
]
