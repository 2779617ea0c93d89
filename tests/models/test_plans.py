"""Which calls of an optimized model run a plan, and how a plan treats what is not its own."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import fx
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode

import paddle_compat
from benchmarks import resident
from support import models
from support.plans import operators_of, optimized

pytestmark = pytest.mark.every_torch

ops = torch.ops.paddle_compat
SAMPLE = models.CLASSIFIERS[0]
RUN = "paddle_compat::_run_plan"


def with_kernel(function):
    """x is [batch, 4, height, width]."""
    return optimized(function, kernel=torch.randn(4, 4, 1, 1), bias=torch.randn(4))


def conv(x, w):
    return ops.conv2d(x, w.kernel, w.bias)


def plain(model, x):
    return fx.Interpreter(model).run(x)


def test_a_whole_model_is_one_call():
    model = paddle_compat.optimize(SAMPLE.load())
    names = operators_of(lambda: model(*SAMPLE.inputs()))
    assert names.count(RUN) == 1
    assert "aten::convolution" not in names
    assert b"plan" not in pickle.dumps(model)


def with_gradient(model, x):
    return model(x.requires_grad_())


def under_autocast(model, x):
    with torch.autocast("cpu"):
        return model(x)


def under_a_function_mode(model, x):
    with torch.overrides.BaseTorchFunctionMode():
        return model(x)


def under_a_dispatch_mode(model, x):
    with FlopCounterMode(display=False):
        return model(x)


def under_vmap(model, x):
    return torch.vmap(model)(x[None])


def with_a_subclass(model, x):
    return model(x.as_subclass(type("Own", (torch.Tensor,), {})))


def with_a_parameter_for_a_buffer(model, x):
    model.kernel = torch.nn.Parameter(model.kernel)
    return model(x)


@pytest.mark.parametrize(
    "call",
    [
        *(with_gradient, under_autocast, under_a_function_mode, under_a_dispatch_mode),
        *(under_vmap, with_a_subclass, with_a_parameter_for_a_buffer),
    ],
)
def test_these_calls_run_no_plan(call):
    model, x = with_kernel(conv), torch.randn(2, 4, 3, 5)
    assert RUN in operators_of(lambda: model(x))
    assert RUN not in operators_of(lambda: call(model, x))


def test_a_weights_gradient_and_a_tangent_still_flow():
    model, x = with_kernel(lambda x, w: conv(conv(x, w), w)), torch.randn(2, 4, 3, 5)
    model(x)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.randn_like(x))
        tangents = [forward_ad.unpack_dual(each)[1] for each in (model(dual), plain(model, dual))]
    torch.testing.assert_close(*tangents)
    model.kernel.requires_grad_()
    sums = [model(x).sum(), plain(model, x).sum()]
    torch.testing.assert_close(*(torch.autograd.grad(each, model.kernel) for each in sums))


# What comes between two convolutions, and how many plans the model then has.
BETWEEN = {
    "ATen's operators": (lambda x: torch.tanh(x.flip([1])).softmax(1) / 2, 1),
    "sizes": (lambda x: x.flatten(2).reshape([x.size(0), 4, -1, x.size(2)]), 1),
    "an index": (lambda x: x[1].unsqueeze(0), 1),
    "a slice": (lambda x: x[:, :, 1:], 2),
    "several results": (lambda x: torch.cat(x.chunk(2, 1)[::-1], 1), 2),
    "a size that crosses plans": (lambda x: x.reshape([1, 4, -1, x.size(3) * 2]), 2),
    "an int that is no dtype": (lambda x: x.contiguous().view(-1).reshape([2, 4, 4, 6]), 2),
    "a dtype": (lambda x: x.to(torch.float64).to(torch.float32), 2),
    "a number first": (lambda x: 2 - x, 2),
    # The plan's own steps decline these.
    "a sum that broadcasts": (lambda x: x + x.mean([3], True), 1),
    "a sum with a factor": (lambda x: torch.add(x, x.flip([2]), alpha=2), 1),
    "images side by side": (lambda x: torch.cat([x, x], 3), 1),
    "ceil_mode": (lambda x: ops.max_pool2d(x, [3, 3], [2, 2], ceil_mode=True), 1),
    "uneven padding": (lambda x: ops.avg_pool2d(x, [2, 2], [1, 1], [0, 1, 0, 1]), 1),
    "bilinear": (lambda x: ops.interpolate(torch.cat([x, x], 1), [], [2.0] * 2, "bilinear")[1], 1),
    "a rounded ratio": (lambda x: ops.interpolate(x, [], [1.0, 41.0]), 1),
    "an empty batch": (lambda x: x.narrow(0, 0, 0), 1),
}


@pytest.mark.parametrize("name", BETWEEN)
def test_other_steps_keep_their_meaning(name):
    between, plans = BETWEEN[name]
    model = with_kernel(lambda x, w: conv(between(conv(x, w)).reshape([-1, 4, 2, 1]), w))
    x = torch.randn(2, 4, 4, 6)
    assert operators_of(lambda: model(x)).count(RUN) == plans
    torch.testing.assert_close(model(x), plain(model, x))


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize("algorithm", ["SAME", "VALID"])
def test_paddles_padding_rules_and_formats(algorithm, data_format):
    def function(x, w):
        x = ops.conv2d(x, w.kernel, w.bias, [2, 2], [0], algorithm, [1, 1], 1, data_format)
        return torch.relu(x)

    model = optimized(function, kernel=torch.randn(4, 4, 3, 5), bias=torch.randn(4))
    x = torch.randn(2, 4, 4, 4)  # without padding, the window overhangs it
    assert "aten::convolution" not in operators_of(lambda: model(x))
    torch.testing.assert_close(model(x), plain(model, x))


def test_a_wrong_input_gets_the_operators_own_error():
    model = with_kernel(lambda x, w: conv(x, w)[2])
    with pytest.raises(RuntimeError, match="to have 4 channels, but got 3"):
        model(torch.ones(3, 3, 2, 2))
    with pytest.raises(RuntimeError, match="x must have 4 axes"):
        model(torch.ones(4, 2, 2))
    with pytest.raises(IndexError):
        model(torch.ones(2, 4, 2, 2))
    x = torch.randn(3, 4, 2, 2)
    torch.testing.assert_close(model(x), plain(model, x))


def test_results_are_the_callers_own():
    def function(x, w):
        first = conv(x, w)
        return first.permute([0, 2, 3, 1]), torch.cat([first, first], 1), conv(first, w)

    model, inputs = with_kernel(function), torch.randn(3, 2, 4, 3, 5)
    results = list(map(model, inputs))
    for x, result in zip(inputs, results, strict=True):
        torch.testing.assert_close(result, plain(model, x))
        assert all(each.untyped_storage().resizable() for each in result)


def test_threads_share_models_at_changing_sizes():
    first = with_kernel(lambda x, w: conv(torch.relu(conv(conv(x, w), w)), w))
    both = [first, copy.deepcopy(first)]
    inputs = [torch.randn(1 + n % 3, 4, 20 + n, 50) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: both[n % 2](inputs[n]), range(40)))
    for x, result in zip(inputs, results, strict=True):
        assert torch.equal(result, first(x))


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_sizes_and_shrinks_after_a_large_one():
    model = with_kernel(lambda x, w: conv(conv(x, w), w).mean([2, 3], True))
    image = torch.ones(1, 4, 1024, 2048)  # 32 MiB, as is each convolution's result

    def added_after(heights):
        for height in heights:
            model(image[:, :, :height])
        return (resident.restart_peak() - before) / 2**20

    model(image[:, :, :1])
    before = resident.restart_peak()
    assert 48 < added_after([*range(700, 1025, 18), 1024]) < 72
    assert added_after([1] * 600) < 8
