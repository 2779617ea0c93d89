"""A plan's own kernels against float64 NumPy, over seeded sizes, strides, paddings and channels."""

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import functional

from paddle_compat._models import kernel_layouts
from support.plans import operators_of, optimized

pytestmark = pytest.mark.simd

ops = torch.ops.paddle_compat
# Around the widths of a vector, and of a panel of vectors, on each instruction set.
CHANNELS = [1, 2, 3, 5, 8, 9, 12, 16, 17, 24, 31, 42, 49, 64, 70]
OVER_A_BLOCK = [128, 131, 144, 270]  # of a depthwise kernel's channels
ACTIVATIONS = {
    "none": (lambda x: x, lambda x: x),
    "relu": (torch.relu, lambda x: np.maximum(x, 0)),
    "relu6": (lambda x: functional.hardtanh(x, min_val=0, max_val=6), lambda x: x.clip(0, 6)),
    "sigmoid": (torch.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "swish": (functional.silu, lambda x: x / (1 + np.exp(-x))),
    "hardswish": (ops.hardswish, lambda x: x * np.clip(x + 3, 0, 6) / 6),
}


class Draws:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def integers(self, least, most, count):
        return self.random.integers(least, most + 1, count).tolist()

    def normal(self, *shape, scale=1):
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def weight(self, *shape):
        return self.normal(*shape, scale=np.prod(shape[1:]) ** -0.5)

    def in_any_layout(self, image):
        """Contiguous, channels-last, or either with gaps."""
        gap, layout = (
            self.one_of(0, 0, 1),
            self.one_of(torch.contiguous_format, torch.channels_last),
        )
        wider = functional.pad(torch.from_numpy(image), [0, gap] * 3, value=np.nan)
        return wider.contiguous(memory_format=layout)[tuple(map(slice, image.shape))]


def windows(x, kernel, stride, padding, dilation=(1, 1), fill=0):
    """[batch, channels, rows, columns, *kernel]. `padding` is top, bottom, left and right."""
    x = np.pad(x.astype(float), [(0, 0), (0, 0), padding[:2], padding[2:]], constant_values=fill)
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
    all_windows = sliding_window_view(x, spans, (2, 3))
    return all_windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def convolved(x, weight, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1):
    parts = np.split(windows(x, weight.shape[2:], stride, padding, dilation), groups, 1)
    products = [
        np.tensordot(part, filters.astype(float), ([1, 4, 5], [1, 2, 3]))
        for part, filters in zip(parts, np.split(weight, groups), strict=True)
    ]
    return np.concatenate(products, -1).transpose(0, 3, 1, 2)


def conv(x, weight, bias=None, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1):
    return ops.conv2d(x, weight, bias, [*stride], [*padding], "EXPLICIT", [*dilation], groups)


def assert_runs(model, x, expected):
    """The second call is certain to use the arena, and has the weights as `optimize` lays them."""
    for _ in range(2):
        assert_allclose(model(torch.as_tensor(x)), expected, rtol=1e-5, atol=1e-5)
        kernel_layouts.lay_out(model, model.state_dict())


def assert_stays_in_the_plan(check, seeds):
    """A step that declined its call would run ATen's operator, and the check would still pass."""

    def check_all():
        for seed in seeds:
            check(Draws(seed))

    names = operators_of(check_all)
    heavy = ["convolution", "addmm", "mean", "cat", "upsample", "max_pool", "avg_pool", "sigmoid"]
    assert not [name for name in names if name.startswith(tuple(f"aten::{x}" for x in heavy))]


def check_convolution(draw, x_shape, weight_shape, **window):
    """With any of the epilogue's terms."""
    x, weight = draw.normal(*x_shape), draw.weight(*weight_shape)
    expected = convolved(x, weight, **window)
    terms = {
        "bias": draw.normal(len(weight)),
        "addend": draw.normal(*expected.shape, scale=3),
        "scale": draw.normal(1),
        "shift": draw.normal(1),
        "residual": draw.normal(*expected.shape),
    }
    terms = {name: each for name, each in terms.items() if draw.one_of(False, True)}
    activation, formula = draw.one_of(*ACTIVATIONS.values())

    def function(x, w):
        out = conv(x, w.weight, getattr(w, "bias", None), **window)
        # The passes do not take a weight for an image.
        images = {name: same(getattr(w, name)) for name in ("addend", "residual") if name in terms}
        out = activation(out + images["addend"] if "addend" in terms else out)
        out = out * w.scale if "scale" in terms else out
        out = out + w.shift if "shift" in terms else out
        return out + images["residual"] if "residual" in terms else out

    bias = terms["bias"][:, None, None] if "bias" in terms else 0
    expected = formula(expected + bias + terms.get("addend", 0))
    expected = expected * terms.get("scale", 1) + terms.get("shift", 0) + terms.get("residual", 0)
    model = optimized(function, weight=weight, identity=identity(len(weight)), **terms)
    assert_runs(model, draw.in_any_layout(x), expected)


def any_window(draw, kernel):
    """The image's size, and the window's arguments."""
    dilation = draw.one_of([1, 1], [1, 1], draw.integers(1, 3, 2))
    padding = draw.one_of([0] * 4, [size // 2 for size in np.repeat(kernel, 2).tolist()], None)
    padding = draw.integers(0, 3, 4) if padding is None else padding
    least = (np.array(kernel) - 1) * dilation + 1 - [sum(padding[:2]), sum(padding[2:])]
    size = np.maximum(least, 1) + draw.integers(0, 13, 2)
    return size, {"stride": draw.integers(1, 3, 2), "padding": padding, "dilation": dilation}


def dense(draw):
    kernel = draw.one_of([1, 1], draw.integers(1, 5, 2))
    size, window = any_window(draw, kernel)
    groups, inputs, outputs = draw.one_of(1, 1, 2, 3), *(draw.one_of(*CHANNELS) for _ in range(2))
    shapes = (draw.one_of(1, 3), groups * inputs, *size), (groups * outputs, inputs, *kernel)
    check_convolution(draw, *shapes, **window, groups=groups)


def winograd(draw):
    inputs, outputs = draw.one_of(16, 17, 31, 48), draw.one_of(6, *CHANNELS[4:])
    shapes = (draw.one_of(1, 3), inputs, *draw.integers(6, 15, 2)), (outputs, inputs, 3, 3)
    check_convolution(draw, *shapes, padding=draw.one_of([1] * 4, draw.integers(0, 2, 4)))


def depthwise(draw):
    kernel, channels = draw.one_of([3, 3], [5, 5], [2, 4]), draw.one_of(*CHANNELS, *OVER_A_BLOCK)
    size, window = any_window(draw, kernel)
    shapes = (draw.one_of(1, 3), channels, *size), (channels, 1, *kernel)
    check_convolution(draw, *shapes, **window, groups=channels)


def separable(draw):
    """In so large an image, the second convolution computes the first one's rows as it goes."""
    channels, second = draw.one_of(*CHANNELS[4:]), draw.one_of([1, 1], [1, 1], [1, 3], [3, 3])
    size, window = any_window(draw, [3, 3])
    size += np.multiply(window["stride"], int((2**14 / channels) ** 0.5) + 1)
    x, filters = draw.normal(2, channels, *size), draw.weight(channels, 1, 3, 3)
    weight, padding = draw.weight(draw.one_of(5, 17), channels, *second), [1] * 4
    model = optimized(
        lambda x, w: conv(
            torch.relu(conv(x, w.filters, groups=channels, **window)), w.weight, padding=padding
        ),
        filters=filters,
        weight=weight,
    )
    middle = np.maximum(convolved(x, filters, groups=channels, **window), 0)
    assert_runs(model, x, convolved(middle, weight, padding=padding))


def transposed(draw):
    kernel, inputs, outputs = draw.integers(1, 3, 2), *(draw.one_of(*CHANNELS) for _ in range(2))
    x, bias = draw.normal(2, inputs, *draw.integers(1, 9, 2)), draw.normal(outputs)
    weight = draw.normal(inputs, outputs, *kernel, scale=inputs**-0.5)
    activation, formula = draw.one_of(*ACTIVATIONS.values())
    model = optimized(
        lambda x, w: activation(ops.conv2d_transpose(x, w.weight, w.bias, kernel)),
        weight=weight,
        bias=bias,
    )
    patches = np.einsum("nchw,coij->nohiwj", x.astype(float), weight.astype(float))
    expected = patches.reshape(2, outputs, x.shape[2] * kernel[0], -1) + bias[:, None, None]
    assert_runs(model, draw.in_any_layout(x), formula(expected))


def same(x):
    """A convolution that changes nothing. Its result is channels-last, and it starts a plan."""
    return ops.conv2d_transpose(x, x.tracer.create_proxy("get_attr", "identity", (), {}))


def identity(channels):
    return np.eye(channels, dtype=np.float32)[:, :, None, None]


def pooling(draw):
    kernel, stride = draw.integers(1, 6, 2), draw.integers(1, 3, 2)
    padding = [draw.one_of(0, size // 2) for size in kernel]
    channels, exclusive = draw.one_of(*CHANNELS), draw.one_of(False, True)
    x = draw.normal(2, channels, *np.add(kernel, draw.integers(0, 9, 2)))

    def function(x, w):
        x = same(x)
        means = ops.avg_pool2d(x, kernel, stride, padding, exclusive=exclusive)
        return means + ops.max_pool2d(x, kernel, stride, padding) * 2.0

    found = windows(x, kernel, stride, np.repeat(padding, 2), fill=np.nan)
    means = np.nanmean(found, (4, 5)) if exclusive else np.nansum(found, (4, 5)) / np.prod(kernel)
    expected = means + 2 * np.nanmax(found, (4, 5))
    assert_runs(optimized(function, identity=identity(channels)), x, expected)


def pyramid(draw):
    """Squeeze-excite, upsampling, a sum and a concatenation, whose results are all deferred."""
    channels, zoom = draw.one_of(*CHANNELS), draw.one_of([1, 1], [2, 2], [1, 4], [4, 2])
    x = draw.normal(2, channels, *draw.one_of(draw.integers(2, 9, 2), (37, 41)))
    is_hard, adds_x, size = draw.one_of(False, True), draw.one_of(False, True), draw.one_of(1, 3)
    weights = {
        "excite": draw.normal(channels, channels, 1, 1),
        "bias": draw.normal(channels),
        "last": draw.weight(7, 2 * channels, size, size),
    }

    def function(x, w):
        x = same(x)
        logits = conv(x.mean([2, 3], True), w.excite, w.bias)
        gated = x * (ops.hardsigmoid(logits, 0.25, 0.5) if is_hard else torch.sigmoid(logits))
        gated = x + gated if adds_x else gated
        first, second = (ops.interpolate(each, [], [*map(float, zoom)]) for each in (gated, x))
        joined = torch.cat([first, first + second], 1)
        return conv(joined, w.last, padding=[1] * 4) + joined.mean([2, 3], True).sum([1], True)

    logits = convolved(x.astype(float).mean((2, 3), keepdims=True), weights["excite"])
    logits += weights["bias"][:, None, None]
    gated = x * (
        adds_x + (np.clip(logits / 4 + 0.5, 0, 1) if is_hard else 1 / (1 + np.exp(-logits)))
    )
    first, second = (each.repeat(zoom[0], 2).repeat(zoom[1], 3) for each in (gated, x))
    joined = np.concatenate([first, first + second], 1)
    means = joined.mean((2, 3), keepdims=True).sum(1, keepdims=True)
    expected = convolved(joined, weights["last"], padding=[1] * 4) + means
    assert_runs(optimized(function, identity=identity(channels), **weights), x, expected)


def linear(draw):
    inputs, outputs = draw.one_of(*CHANNELS), draw.one_of(*CHANNELS, 201)
    x = draw.normal(2, 1, draw.one_of(1, 7, 60), inputs)
    weight, bias = draw.normal(inputs, outputs, scale=inputs**-0.5), draw.normal(outputs)
    weights = {"weight": weight, "bias": bias, "identity": identity(1)}
    axis = draw.one_of(None, -1, 3, 2)  # of a softmax

    def function(x, w):
        logits = ops.linear(same(x), w.weight, w.bias)
        return logits if axis is None else torch.softmax(logits, axis)

    expected = x.astype(float) @ weight + bias
    if axis is not None:
        expected = np.exp(expected) / np.exp(expected).sum(axis, keepdims=True)
    assert_runs(optimized(function, **weights), x, expected)


CHECKS = [dense, winograd, depthwise, separable, transposed, pooling, pyramid, linear]


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("check", CHECKS)
def test_a_few_shapes(check):
    assert_stays_in_the_plan(check, range(4))


@pytest.mark.slow
@pytest.mark.parametrize("check", CHECKS)
def test_many_shapes_on_three_threads(check, set_threads):
    set_threads(3)
    for seed in range(4, 64):
        check(Draws(seed))


# Several bands of rows, and weights of several chunks, for both methods.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "weight", "stride"),
    [
        ((2, 20, 75, 61), (10, 20, 3, 3), 1),
        ((3, 3, 131, 97), (10, 3, 5, 5), 2),
        ((1, 200, 9, 7), (200, 200, 3, 3), 1),
        ((2, 800, 15, 17), (750, 800, 1, 1), 1),
        ((1, 100, 5, 7), (300, 100, 3, 3), 2),
    ],
)
def test_large_convolutions_on_any_number_of_threads(x, weight, stride, set_threads):
    draw, window = Draws(0), {"stride": [stride] * 2, "padding": [weight[2] // 2] * 4}
    x, weight = draw.normal(*x), draw.weight(*weight)
    model = optimized(lambda x, w: conv(x, w.weight, **window), weight=weight)
    set_threads(1)
    alone = model(torch.from_numpy(x))
    assert_allclose(alone, convolved(x, weight, **window), rtol=1e-5, atol=1e-5)
    for threads in (2, 5):
        set_threads(threads)
        assert_array_equal(model(torch.from_numpy(x)), alone)
        kernel_layouts.lay_out(model, model.state_dict())


@pytest.mark.parametrize("channels", [3, 20])
def test_nan_reaches_only_the_windows_that_hold_it(channels):
    """With 20 channels, the convolution is Winograd's."""
    draw, window = Draws(0), {"padding": [1] * 4}
    x, weight = draw.normal(2, channels, 13, 11), draw.weight(9, channels, 3, 3)
    x[0, 1, 4, 5] = x[1, 2, 12, 10] = np.nan
    model = optimized(
        lambda x, w: ops.max_pool2d(torch.relu(conv(x, w.weight, **window)), [2, 2], [1, 1]),
        weight=weight,
    )
    rectified = np.maximum(convolved(x, weight, **window), 0)
    assert_runs(model, x, windows(rectified, [2, 2], [1, 1], [0] * 4).max((4, 5)))
