"""The kernels for what follows a convolution or a BatchNorm's statistics, against NumPy."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from support import arrays, epilogues
from support.arrays import assert_same_bits, to_array, to_tensor
from support.epilogues import ACTIVATIONS

pytestmark = [pytest.mark.simd, pytest.mark.every_torch]

ops = torch.ops.paddle_compat
VECTORS = ("bias", "scale", "shift", "out_scale", "out_shift")
STEPS = (*VECTORS, "addend", "residual")
NORM_STEPS = ("bias", "scale", "shift", "addend", "residual")
EPSILON, MOMENTUM = 0.25, 0.75
LAYOUTS = [torch.contiguous_format, torch.channels_last]
# Sizes that fit CUDA's packets and that do not, and more channels than one block takes.
SHAPES = [(2, 36, 2, 4), (3, 5, 3, 5)]


def drawn(shape, dtype="float64", device="cpu", layout=torch.contiguous_format):
    """Multiples of 1/16 in [-4, 4] plus 1/64, which every dtype holds exactly."""
    values = (torch.randint(-64, 64, shape) / 16 + 1 / 64).to(device, getattr(torch, dtype))
    return values.contiguous(memory_format=layout) if len(shape) == 4 else values


def operands(shape, names, *options, vector=None):
    shapes = {"logits": (*shape[:2], 1, 1), **dict.fromkeys(VECTORS, vector or shape[1:2])}
    return {
        name: drawn(shapes.get(name, shape), *options).requires_grad_() for name in ("x", *names)
    }


def exact(tensor):
    return tensor.detach().cpu().double().numpy()


def check(out, given, formula, g=None, node="FusedEpilogueBackward"):
    """Each error is one rounding of the result, and a few of what was added up to make it."""
    assert out.grad_fn.name() == node
    assert out.dtype == given["x"].dtype
    g = drawn(out.shape, device=out.device).to(out.dtype) if g is None else g
    expected, terms = formula({name: exact(each) for name, each in given.items()}, exact(g))
    rounding = torch.finfo(out.dtype).eps
    computing = 32 * min(rounding, torch.finfo(torch.float32).eps)
    assert_allclose(exact(out), expected, rtol=rounding, atol=computing * abs(expected).max())
    wanted = {name: each for name, each in given.items() if each.requires_grad}
    # A gradient may be computed from the rounded result, or from the addend's rounded gradient.
    noise = max(computing, 2 * rounding)
    for name, found in zip(wanted, torch.autograd.grad(out, [*wanted.values()], g), strict=True):
        assert found.dtype == given[name].dtype
        bound = noise * epilogues.summed(abs(terms[name]) + abs(terms[name]).max(), found)
        assert (abs(exact(found) - epilogues.summed(terms[name], found)) <= bound).all(), name


def check_epilogue(given, activation, g=None):
    out = ops._epilogue(**given, activation=activation)
    check(out, given, lambda *both: epilogues.epilogue(*both, activation), g)
    return out


def normalized(given, statistics, activation, training, running_variance="auto"):
    optional = [given.get(name) for name in ("scale", "shift", "bias", "addend", "residual")]
    settings = (MOMENTUM, EPSILON, "NCHW", training, None, running_variance)
    return ops._batch_norm_epilogue(
        given["x"], *statistics, *optional[:2], *settings, *optional[2:], activation
    )


def running_statistics(x):
    dtype = torch.promote_types(x.dtype, torch.float32)
    return [torch.rand(x.size(1)).add(0.5).to(x.device, dtype) for _ in range(2)]


def check_norm(given, activation, training):
    statistics = running_statistics(given["x"])
    old = list(map(np.copy, map(exact, statistics)))
    out = normalized(given, statistics, activation, training)
    used = "batch" if training else old
    check(out, given, lambda *both: epilogues.epilogue(*both, activation, used, EPSILON))
    x = exact(given["x"]).swapaxes(0, 1).reshape(len(old[0]), -1)
    bias = exact(given["bias"]) if "bias" in given else 0
    batch = [x.mean(1) + bias, x.var(1, ddof=int(out.is_cuda))] if training else old
    for found, before, new in zip(statistics, old, batch, strict=True):
        atol = 64 * torch.finfo(found.dtype).eps
        assert_allclose(exact(found), before * MOMENTUM + new * (1 - MOMENTUM), rtol=0, atol=atol)


def check_gate(given, activation, adds_x=False, saves_result=False, g=None):
    settings = (activation, 0.25, 0.5, adds_x)
    out = ops._gate(given["x"], given["logits"], given.get("bias"), *settings, saves_result)
    check(out, given, lambda *both: epilogues.gate(*both, *settings), g, "FusedGateBackward")


@pytest.mark.parametrize("dtype", arrays.FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_every_kernel(dtype, layout, device):
    options = (dtype, device, layout)
    for shape in SHAPES:
        out = check_epilogue(operands(shape, STEPS, *options), "hardswish")
        assert out.is_contiguous(memory_format=layout)
        check_norm(operands(shape, NORM_STEPS, *options), "swish", training=True)
        check_gate(operands(shape, ["logits", "bias"], *options), "hardsigmoid")


def some_of(names, rng):
    return [name for name in names if rng.random() < 0.5]


def freeze_some(given, rng):
    for name in some_of(list(given)[:-1], rng):
        given[name].requires_grad_(False)
    return given


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_any_steps_and_any_gradients(activation, device):
    """What is saved, and which kernels run, depend on both."""
    rng = np.random.default_rng(list(ACTIVATIONS).index(activation))
    for _ in range(25 if device == "cpu" else 6):
        shape = (rng.integers(1, 4), rng.integers(1, 40), rng.integers(1, 4), rng.integers(2, 6))
        options = ("float64", device, LAYOUTS[rng.integers(2)])
        vector = [None, (1,), (shape[1], 1, 1)][rng.integers(3)]
        given = operands(shape, some_of(STEPS, rng), *options, vector=vector)
        check_epilogue(freeze_some(given, rng), activation)
        given = operands(
            shape, [*some_of(NORM_STEPS[:-1], rng), "residual"][:: rng.choice([1, -1])], *options
        )
        if activation != "none" and rng.random() < 0.6:
            del given["residual"]
        check_norm(freeze_some(given, rng), activation, training=bool(rng.integers(2)))


@pytest.mark.parametrize("activation", ["sigmoid", "hardsigmoid"])
@pytest.mark.parametrize("saves_result", [False, True])
def test_gates(activation, saves_result, device):
    rng = np.random.default_rng(0)
    for n, shape in enumerate([(1, 7, 3, 3), (3, 1, 2, 5), (2, 8, 4, 4), (2, 3, 1, 1)] * 2):
        names = ["logits", *some_of(["bias"], rng)]
        given = freeze_some(operands(shape, names, "float32", device, LAYOUTS[n // 4]), rng)
        check_gate(given, activation, bool(n % 2), saves_result)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_channels_that_are_split_among_blocks_or_runs(layout, device):
    shape = (2, 4, 33, 40) if device == "cuda" else (2, 12, 131, 130)
    options = ("float32", device, layout)
    check_epilogue(operands(shape, STEPS, *options), "swish")
    given = operands(shape, ["scale", "out_shift"], *options, vector=(1,))
    check_epilogue(given, "hardswish")
    check_epilogue(given | operands(shape, ["bias"], *options), "hardswish")
    check_norm(operands(shape, ["scale", "shift"], *options), "hardswish", training=True)
    check_gate(operands(shape, ["logits", "bias"], *options), "sigmoid")


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_views(layout, device):
    shape, options = (2, 4, 3, 4), ("float32", device, layout)
    wide = drawn((2, 12, 3, 4), *options)
    views = [
        wide[:, 4:8],  # as concat's gradient is
        wide[:, 1:5],
        wide[:, ::3],
        wide[:1, :1, :1, :1].expand(shape),
        wide[:1, :4].expand(shape),
        drawn((4, 3, 4, 2), *options).permute(3, 2, 1, 0),
        drawn((97,), *options)[1:].view(shape),  # not aligned
    ]
    for view in views:
        check_epilogue(operands(shape, STEPS, *options), "hardswish", g=view)
        check_gate(operands(shape, ["logits"], *options), "sigmoid", g=view)
        as_x = {"x": view.detach().requires_grad_()}
        check_epilogue(operands(shape, ["bias", "addend"], *options) | as_x, "swish")
        check_gate(operands(shape, ["logits"], *options) | as_x, "sigmoid")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_second_backward_pass_and_one_without_a_counter(dtype, device):
    """On CUDA the last block to finish adds up the sums, or else another launch does."""
    given = operands((2, 40, 9, 9), ["bias", "scale"], dtype, device, torch.channels_last)
    given["out_shift"] = drawn((1,), dtype, device).requires_grad_()
    out, g = ops._epilogue(**given, activation="swish"), torch.randn_like(given["x"])
    first, second = (
        torch.autograd.grad(out, [*given.values()], g, retain_graph=True) for _ in range(2)
    )
    assert all(map(torch.equal, first, second))
    saved = [given.get(name) for name in ("x", *VECTORS)]
    wanted = [each is not None for each in (*saved, None, None)]
    with torch.no_grad():
        found = ops._fused_epilogue_grad(*saved, *[None] * 7, g, "swish", False, 0.0, wanted)
    torch.testing.assert_close([each for each in found if each is not None], list(first))
    check_epilogue(given, "swish")


@pytest.mark.parametrize("trains", [False, True])
def test_a_result_with_and_without_its_last_steps(trains, device):
    given = operands((2, 4, 3, 3), ["bias", "out_scale", "out_shift"], "float64", device)
    with torch.set_grad_enabled(trains):
        found = ops._forked_epilogue(*given.values(), "hardswish")
    exactly = [(name, exact(each)) for name, each in given.items()]
    for out, steps in zip(found, (exactly, exactly[:2]), strict=True):
        assert out.requires_grad == trains
        assert_allclose(exact(out), epilogues.epilogue(dict(steps), 0, "hardswish")[0])


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_statistics_far_from_zero(layout):
    x = (torch.randn(2, 3, 200, 200) + 1000).contiguous(memory_format=layout)
    mean, variance = torch.zeros(2, 3)
    ops.batch_norm(x, mean, variance, momentum=0.0, training=True)
    assert_allclose(mean, exact(x).mean((0, 2, 3)), rtol=2e-7)
    assert_allclose(variance, exact(x).var((0, 2, 3)), rtol=2e-6)


@pytest.mark.parametrize("shape", [(9, 5), (3, 4, 5), (2, 3, 2, 3, 2)], ids=str)
def test_batch_norm_of_other_ranks(shape):
    check_norm(operands(shape, NORM_STEPS), "relu", training=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sigmoid_and_swish_over_the_whole_range(dtype, device):
    limits = np.finfo(dtype)
    x = np.linspace(-1, 1, 2001) ** 3 * (np.log(limits.max) + 9)
    x = np.array([*x, limits.max, limits.min, np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        sigmoid = 1 / (1 + np.exp(-x.astype(np.longdouble)))
    for activation, expected in {"sigmoid": sigmoid, "swish": x * sigmoid}.items():
        out = to_array(ops._epilogue(to_tensor(x, device), activation=activation))
        assert_allclose(out, expected.astype(dtype), rtol=4 * limits.eps, atol=1000 * limits.tiny)


@pytest.mark.parametrize("dtype", arrays.FLOATS)
def test_scale_shift_and_hardswish_keep_the_steps_bits(dtype, device):
    x = np.array([*np.random.default_rng(0).normal(0, 2, 301), np.inf, np.nan, -0.0]).astype(dtype)
    numbers = [np.array([each]).astype(dtype) for each in (1.75, -0.3, -0.6, 0.2)]
    tensors = [to_tensor(each, device) for each in (x, *numbers)]
    x, scale, shift, out_scale, out_shift = map(arrays.widened, (x, *numbers))
    inner = x * scale + shift
    assert_same_bits(ops.scale_shift(*tensors[:3]), inner.astype(dtype))
    expected = np.clip(inner + 3, 0, 6) * inner / 6 * out_scale + out_shift
    assert_same_bits(ops.scaled_hardswish(*tensors), expected.astype(dtype))


@pytest.mark.parametrize(
    ("activation", "x", "expected"),
    [("hardswish", [-3, 3], [0, 1]), ("relu", [0], [0]), ("relu6", [0, 6], [0, 0])],
)
def test_the_kinks_have_paddles_gradient(activation, x, expected, device):
    x = torch.tensor(x, dtype=torch.float32, device=device, requires_grad=True)
    ops._epilogue(x, activation=activation).sum().backward()
    assert x.grad.tolist() == expected


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_the_sums_do_not_depend_on_the_threads(layout):
    given = operands((3, 5, 90, 91), STEPS, "float32", "cpu", layout)
    g, before, results = torch.randn_like(given["x"]), torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            out = ops._epilogue(**given, activation="swish")
            results.append(torch.cat(torch.autograd.grad(out, [given[n] for n in VECTORS], g)))
    finally:
        torch.set_num_threads(before)
    assert_same_bits(*results)


def as_function(call, given):
    return lambda *tensors: call(dict(zip(given, tensors, strict=True))), [*given.values()]


def by_batch(given, activation="swish", training=True):
    statistics = [given["x"].new_full([3], each) for each in (0.5, 2)]
    return normalized(given, statistics, activation, training)


def gated(given, activation="hardsigmoid", saves_result=True):
    return ops._gate(*given.values(), activation, 0.25, 0.45, False, saves_result)


CALLS = {
    "all steps": (lambda given: ops._epilogue(**given, activation="hardswish"), STEPS),
    "from the result": (lambda given: ops._epilogue(**given, activation="sigmoid"), ["bias"]),
    "by the batch": (by_batch, NORM_STEPS),
    "by the batch, from the result": (lambda given: by_batch(given, "relu"), ["scale", "addend"]),
    "by fixed statistics": (lambda given: by_batch(given, training=False), NORM_STEPS),
    "a gate by x's mean": (
        lambda given: ops._gate(*ops._with_mean(given["x"]), given["bias"], "sigmoid"),
        ["bias"],
    ),
    "a hard gate": (gated, ["logits", "bias"]),
    "a gate from the result": (lambda given: gated(given, "sigmoid"), ["logits", "bias"]),
    "a gate from x": (lambda given: gated(given, "sigmoid", False), ["logits", "bias"]),
}


@pytest.mark.parametrize("name", CALLS)
def test_higher_derivatives_and_transforms(name):
    call, names = CALLS[name]
    given = {
        n: torch.randn_like(each).requires_grad_()
        for n, each in operands((2, 3, 2, 2), names).items()
    }
    function, inputs = as_function(call, given)
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, **options)
    g = torch.randn_like(given["x"])
    by_kernels = torch.autograd.grad(function(*inputs), inputs, g)
    torch.testing.assert_close(
        torch.autograd.grad(function(*inputs), inputs, g, create_graph=True), by_kernels
    )
    torch.testing.assert_close(torch.func.vjp(function, *inputs)[1](g), by_kernels)


def test_one_image_stays_channels_last_past_its_mean():
    x = drawn((1, 4, 3, 3), layout=torch.channels_last).requires_grad_()
    assert ops._with_mean(x)[0].stride() == x.stride()


def saved_images(call, given):
    """By their names, where the result is "out"."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, print):
        out = call(given)
    names = {each.data_ptr(): name for name, each in {**given, "out": out}.items()}
    return {names[each.data_ptr()] for each in saved if each.shape == out.shape}


@pytest.mark.parametrize(
    ("call", "names", "expected"),
    [
        (lambda given: ops._epilogue(**given), ["bias", "addend"], set()),
        (lambda given: ops._epilogue(**given, activation="relu"), ["bias"], {"out"}),
        (lambda given: ops._epilogue(**given, activation="hardswish"), VECTORS, {"x"}),
        (lambda given: by_batch(given, "relu"), ["scale"], {"x"}),
        (lambda given: by_batch(given, "relu"), ["addend"], {"x", "out"}),
        (lambda given: by_batch(given, "relu", training=False), ["shift"], {"out"}),
        (lambda given: by_batch(given, "none"), ["addend"], {"x"}),
        (by_batch, ["scale", "residual"], {"x"}),
        (gated, ["logits", "bias"], {"out"}),
    ],
)
def test_what_is_saved(call, names, expected):
    assert saved_images(call, operands((2, 3, 2, 2), names)) == expected


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_under_autocast_float32_coefficients_keep_xs_precision(dtype, device):
    shape = (2, 4, 3, 3)
    given = operands(shape, VECTORS, "float32", device) | operands(
        shape, ["residual"], dtype, device
    )
    assert ops._epilogue(**given).dtype == torch.float32
    with torch.autocast(device, getattr(torch, dtype)):
        check_epilogue(given, "hardswish")


@pytest.mark.parametrize(
    ("x", "scale"),
    [
        (np.ones((2, 3, 3)), np.arange(3.0)),
        (np.arange(3.0), np.full((1, 1), 2.0)),
        (np.arange(3, dtype="float32"), np.array([0.1])),
        (np.arange(3), np.array([0.5])),
        (np.ones((0, 3)), np.array([0.5])),
    ],
    ids=["a scale for each column", "more axes", "a wider dtype", "integers", "empty"],
)
def test_other_operands_broadcast_and_promote(x, scale):
    shift = np.array([0.3])
    assert_same_bits(ops.scale_shift(*map(to_tensor, (x, scale, shift))), x * scale + shift)


def test_an_addend_or_a_gate_of_another_shape_broadcasts():
    given = operands((2, 3, 2, 2), ["bias"]) | {"addend": drawn((2, 1, 2, 2))}
    exactly = {name: exact(each) for name, each in given.items()}
    expected, _ = epilogues.epilogue(exactly, 0, "relu")
    assert_allclose(exact(ops._epilogue(**given, activation="relu")), expected)
    out = ops._gate(given["x"], given["addend"], None, "sigmoid")
    assert_allclose(exact(out), exactly["x"] * epilogues.sigmoid(exactly["addend"]))


def test_the_inner_operators_refuse_what_the_kernels_would_misread():
    x, other = torch.ones(2, 3, 2, 2), torch.ones(2, 2, 2, 2)
    settings = ("none", False, 0.0, 0.0, False)
    for call in [
        lambda: ops._fused_epilogue(x, torch.ones(2), *[None] * 8, *settings),
        lambda: ops._fused_epilogue(x, *[None] * 5, other, *[None] * 3, *settings),
        lambda: ops._fused_epilogue(x, *[None] * 9, "none", True, 0.0, 0.0, False),
        lambda: ops._fused_epilogue_grad(other, *[None] * 12, x, *settings[:3], [True] * 8),
        lambda: ops._fused_gate(x, other, None, "sigmoid", 0.0, 0.0, False, False),
    ]:
        with pytest.raises(RuntimeError, match="the kernels do not take these tensors"):
            call()


@pytest.mark.parametrize("running_variance", ["biased", "unbiased"])
def test_a_step_that_changes_the_statistics_invalidates_a_graph_that_used_them(
    running_variance, device
):
    given = operands((4, 3, 2, 2), ["scale"], "float32", device)
    statistics = running_statistics(given["x"])
    fixed, first, _ = (
        normalized(given, statistics, "none", training, running_variance)
        for training in (False, True, True)
    )
    first.sum().backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        fixed.sum().backward()
