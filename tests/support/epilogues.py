"""NumPy formulas for what follows a convolution, with their gradients by hand."""

import numpy as np


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


# Each with its derivative.
ACTIVATIONS = {
    "none": (lambda x: x, np.ones_like),
    "relu": (lambda x: np.maximum(x, 0), lambda x: x > 0),
    "relu6": (lambda x: np.clip(x, 0, 6), lambda x: (x > 0) & (x < 6)),
    "sigmoid": (sigmoid, lambda x: sigmoid(x) * sigmoid(-x)),
    "swish": (lambda x: x * sigmoid(x), lambda x: sigmoid(x) * (1 + x * sigmoid(-x))),
    "hardswish": (
        lambda x: x * np.clip(x + 3, 0, 6) / 6,
        lambda x: np.where(abs(x) < 3, x / 3 + 0.5, x > 0),
    ),
}
ABSENT = {"scale": 1, "out_scale": 1}  # and 0 for any other


def _lined_up(given):
    """Every operand as it broadcasts to x."""
    rank = given["x"].ndim

    def operand(name):
        value = np.asarray(given.get(name, ABSENT.get(name, 0)))
        return value.reshape(-1, *[1] * (rank - 2)) if value.ndim == 1 and rank > 2 else value

    return operand


def epilogue(given, g, activation="none", statistics=None, epsilon=0.0):
    """The result, and each gradient's terms before they are summed over its broadcast axes.

    `statistics` is a fixed mean and variance, or "batch".
    """
    operand = _lined_up(given)
    x, axes = given["x"] + operand("bias"), (0, *range(2, given["x"].ndim))
    mean, variance = 0, 1
    if isinstance(statistics, str):
        mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    elif statistics is not None:
        mean, variance = (each.reshape(-1, *[1] * (x.ndim - 2)) for each in statistics)
    deviation = np.sqrt(variance + epsilon)
    unit = (x - mean) / deviation
    inner = unit * operand("scale") + operand("shift") + operand("addend")
    function, derivative = ACTIVATIONS[activation]
    out = function(inner) * operand("out_scale") + operand("out_shift") + operand("residual")

    d = g * operand("out_scale") * derivative(inner)
    through = 0
    if isinstance(statistics, str):
        through = d.mean(axes, keepdims=True) + unit * (d * unit).mean(axes, keepdims=True)
    x_grad = (d - through) * operand("scale") / deviation
    terms = {"x": x_grad, "bias": x_grad, "scale": d * unit, "shift": d, "addend": d}
    return out, terms | {"out_scale": g * function(inner), "out_shift": g, "residual": g}


def gate(given, g, activation, slope, offset, adds_x):
    x, z = given["x"], given["logits"] + _lined_up(given)("bias")
    line = z * np.float32(slope) + np.float32(offset)
    factor, derivative = (each(z) for each in ACTIVATIONS["sigmoid"])
    if activation == "hardsigmoid":
        factor, derivative = np.clip(line, 0, 1), ((line > 0) & (line < 1)) * np.float32(slope)
    logit_terms = g * x * derivative
    terms = {"x": g * (factor + adds_x), "logits": logit_terms, "bias": logit_terms}
    return x * (factor + adds_x), terms


def summed(terms, like):
    """Over the axes along which an operand of that shape was broadcast."""
    shape = like.shape
    if len(shape) == 1 and terms.ndim > 2:
        shape = (*shape, *[1] * (terms.ndim - 2))
    shape = (1,) * (terms.ndim - len(shape)) + shape
    return terms.sum(tuple(n for n, size in enumerate(shape) if size == 1)).reshape(like.shape)
