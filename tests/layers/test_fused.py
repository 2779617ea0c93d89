"""The routes that make convolution, BatchNorm and pooling faster or leaner, against NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from paddle_compat import nn
from support.epilogues import ACTIVATIONS

pytestmark = pytest.mark.every_torch

ops = torch.ops.paddle_compat


def convolved(x, weight, bias, stride=1, padding=0, groups=1):
    x, weight, bias = (each.detach().cpu().double().numpy() for each in (x, weight, bias))
    x = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2:], (2, 3))
    windows = np.stack(np.split(windows[:, :, ::stride, ::stride], groups, 1))
    out = np.einsum("gnchwij,gocij->ngohw", windows, np.stack(np.split(weight, groups)))
    return out.reshape(len(x), -1, *out.shape[3:]) + bias[:, None, None]


def fused_conv2d(x, weight, bias, stride=1, padding=0, groups=1, **options):
    return ops.fused_conv2d(x, weight, bias, stride, [padding], groups=groups, **options)


def operators_of(call):
    with torch.profiler.profile() as profile:
        call()
    return [event.name for event in profile.events()]


# The shapes of x and the weight, and the other arguments.
ROUTES = {
    "3x3": ([2, 3, 9, 8], [5, 3, 3, 3], {"stride": 2, "padding": 1}),
    "depthwise": ([2, 4, 6, 7], [4, 1, 5, 5], {"padding": 2, "groups": 4}),
    "1x1": ([2, 6, 9, 5], [4, 6, 1, 1], {}),
    "1x1, padded": ([2, 6, 9, 5], [4, 6, 1, 1], {"padding": 1}),
    "one pixel": ([3, 6, 1, 1], [4, 6, 1, 1], {}),
    "two groups": ([1, 6, 3, 3], [8, 3, 3, 3], {"padding": 1, "groups": 2}),
}


def operands(route, layout=torch.channels_last, device="cpu"):
    x, weight, options = ROUTES[route]
    tensors = [torch.randn(shape, device=device) for shape in (x, weight, weight[:1])]
    return [tensors[0].contiguous(memory_format=layout), *tensors[1:]], options


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_convolution_and_its_gradients(route, layout, device):
    inputs, options = operands(route, layout, device)
    out = fused_conv2d(*(each.requires_grad_() for each in inputs), **options, constant_weight=True)
    expected, g = convolved(*inputs, **options), torch.randn(out.shape)
    assert_allclose(out.detach().cpu(), expected, atol=1e-5)
    # It is linear in each operand, so a gradient times a step is the change in the result.
    for n, gradient in enumerate(torch.autograd.grad(out, inputs, g.to(device))):
        step = torch.randn_like(gradient)
        moved = convolved(*inputs[:n], inputs[n] + step, *inputs[n + 1 :], **options)
        change = ((moved - expected) * g.numpy()).sum()
        assert (gradient * step).sum().item() == pytest.approx(change, abs=1e-3)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_convolution_by_a_constant_weight(route, activation):
    inputs, options = operands(route, torch.contiguous_format)
    out = fused_conv2d(*inputs, **options, activation=activation, constant_weight=True)
    assert_allclose(out, ACTIVATIONS[activation][0](convolved(*inputs, **options)), atol=1e-5)


def test_our_kernels_take_a_depthwise_convolution():
    inputs, options = operands("depthwise")
    assert "paddle_compat::_cpu_conv2d" in operators_of(lambda: fused_conv2d(*inputs, **options))


def test_the_result_is_channels_last_unless_onednn_is_off():
    inputs, options = operands("3x3", torch.contiguous_format)
    assert fused_conv2d(*inputs, **options).is_contiguous(memory_format=torch.channels_last)
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        assert fused_conv2d(*inputs, **options).is_contiguous()


def test_threads_share_a_weight():
    (x, *rest), _ = operands("3x3")

    def error(n):
        image = x[:, :, : 3 + n % 5]
        out = fused_conv2d(image, *rest, constant_weight=True)
        return abs(out.numpy() - convolved(image, *rest)).max()

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(error, range(60))) < 1e-5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"activation": "tanh"}, 'activation must be one of none, relu, .*, but it is "tanh"'),
        ({"groups": 3}, "groups=3"),
        ({"bias": torch.ones(2)}, "expected bias to be 1-dimensional with 5 elements"),
        ({"x": torch.ones(1, 4, 5, 5)}, "to have 3 channels, but got 4"),
    ],
)
def test_bad_convolutions(changes, message):
    given = dict(zip(("x", "weight", "bias"), operands("3x3")[0], strict=True))
    with pytest.raises(RuntimeError, match=message):
        fused_conv2d(**given | changes, constant_weight=True)


def norm_operands(device="cpu"):
    shapes = [(3, 4, 2, 5), 4, 4]
    made = [2 * torch.randn(shape, dtype=torch.float64, device=device) for shape in shapes]
    return [each.requires_grad_() for each in made]


def fused_batch_norm(x, weight, bias, activation, training, statistics=None):
    statistics = statistics or [torch.full_like(weight, each).detach() for each in (0.5, 2)]
    options = {"epsilon": 0.25, "training": training, "activation": activation}
    return ops.fused_batch_norm(x, *statistics, weight, bias, 0.75, **options)


@pytest.mark.parametrize("activation", ["swish", "hardswish", "relu"])
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_and_its_gradients(activation, training, device):
    inputs, axes = norm_operands(device), (0, 2, 3)
    statistics = [torch.full_like(inputs[1], each) for each in (0.5, 2)]
    out = fused_batch_norm(*inputs, activation, training, statistics)
    g = torch.randn_like(out)
    found = [out, *torch.autograd.grad(out, inputs, g), *statistics]

    x, weight, bias, g = (each.detach().cpu().numpy() for each in (*inputs, g))
    weight, bias = weight[:, None, None], bias[:, None, None]
    mean, variance = (
        (f(x, axes, keepdims=True) for f in (np.mean, np.var)) if training else (0.5, 2)
    )
    unit = (x - mean) / np.sqrt(variance + 0.25)
    function, derivative = ACTIVATIONS[activation]
    g = g * derivative(unit * weight + bias)
    through = g.mean(axes, keepdims=True) + unit * (g * unit).mean(axes, keepdims=True)
    x_grad = (g - training * through) * weight / np.sqrt(variance + 0.25)
    expected = [function(unit * weight + bias), x_grad, (g * unit).sum(axes), g.sum(axes)]
    running = x.var(axes, ddof=int(device == "cuda")) if training else 2
    expected += [0.375 + 0.25 * np.squeeze(mean), 1.5 + 0.25 * running]
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours.detach().cpu(), theirs, atol=1e-12)


@pytest.mark.parametrize("activation", ["swish", "hardswish"])
@pytest.mark.parametrize("training", [True, False])
def test_batch_norms_higher_derivatives(activation, training):
    def twice(x, weight, bias):
        """With one weight, on which the second layer's input then depends."""
        once = fused_batch_norm(x, weight, bias, activation, training)
        return fused_batch_norm(once, weight, bias, activation, training)

    inputs = norm_operands()
    plain, with_graph = (
        torch.autograd.grad(twice(*inputs).square().sum(), inputs, create_graph=each)
        for each in (False, True)
    )
    torch.testing.assert_close(with_graph, plain)
    assert torch.autograd.gradcheck(twice, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(twice, inputs, fast_mode=True)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_max_pooling_of_a_large_image_saves_only_the_places(layout):
    x = torch.randperm(2**18).view(2, 8, 128, 128).float().contiguous(memory_format=layout)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        out = ops.max_pool2d(x.requires_grad_(), [2, 4])
    assert [each.dtype for each in saved] == [torch.int64]
    g = torch.randn_like(out, requires_grad=True)
    (gradient,) = torch.autograd.grad(out, x, g, create_graph=True)
    windows = x.detach().numpy().reshape(2, 8, 64, 2, 32, 4)
    largest = windows.max((3, 5), keepdims=True)
    expected = (windows == largest) * g.detach().numpy().reshape(largest.shape)
    assert_allclose(out.detach(), largest.squeeze(), rtol=0)
    assert_allclose(gradient.detach(), expected.reshape(x.shape), rtol=0)
    assert_allclose(torch.autograd.grad(gradient, g, x)[0], largest.squeeze(), rtol=0)


def disguised(image):
    """Channels-last, with a stride for the batch of 1 that hides it, as `transpose` leaves one."""
    last = image.contiguous(memory_format=torch.channels_last)
    return last.as_strided(image.shape, (image.shape[1], *last.stride()[1:]))


def instance_norm(x):
    return nn.functional.instance_norm(x, eps=0.25)


def batch_norm(x, activation="none"):
    return fused_batch_norm(x, x.new_ones(4), x.new_zeros(4), activation, training=True)


LAYOUTS = [torch.clone, disguised, lambda x: x.contiguous(memory_format=torch.channels_last)]


@pytest.mark.parametrize("x_layout", LAYOUTS)
@pytest.mark.parametrize("g_layout", LAYOUTS)
def test_normalisation_of_one_image_in_any_layout(x_layout, g_layout):
    x, g = torch.randn(2, 1, 4, 5, 3, dtype=torch.float64)
    axes, deviation = (2, 3), np.sqrt(x.numpy().var((2, 3), keepdims=True) + 0.25)
    unit = (x.numpy() - x.numpy().mean(axes, keepdims=True)) / deviation
    for function, activation in [
        (instance_norm, "none"),
        (batch_norm, "none"),
        (lambda x: batch_norm(x, "swish"), "swish"),
    ]:
        inner = g.numpy() * ACTIVATIONS[activation][1](unit)
        through = inner.mean(axes, keepdims=True) + unit * (inner * unit).mean(axes, keepdims=True)
        leaf = x_layout(x).requires_grad_()
        eager = torch.autograd.grad(function(leaf), leaf, g_layout(g))
        for (gradient,) in (eager, torch.func.vjp(function, leaf.detach())[1](g_layout(g))):
            assert_allclose(gradient, (inner - through) / deviation, atol=1e-12)
