"""RMSProp among torch's tools. Its arithmetic is compared with Paddle's in test_optim_parity.py."""

import copy
import io

import numpy as np
import pytest
import torch

from paddle_compat import L2Decay
from paddle_compat.optim import RMSProp
from paddle_compat.optimizer._numbers import as_attribute
from parity.optimizers import formulas
from support import process
from support.arrays import FLOATS, HALVES, to_array, to_tensor, widened

START = np.array([1.0, -2.0, 0.5])
GRADIENTS = np.array([[300, 2**-14, 0], [-1, 2**-13, 0.5], [2, -(2**-14), 0.25]])
OPTIONS = {"rho": 0.9, "momentum": 0.5, "centered": True}


def parameter(dtype="float64", device="cpu"):
    return to_tensor(START.astype(dtype), device).requires_grad_()


def train(optimizer, gradients):
    (x,) = optimizer.param_groups[0]["params"]
    for gradient in gradients:
        x.grad = to_tensor(gradient).to(x)
        optimizer.step()
    return to_array(x)


def assert_close(actual, expected):
    """Within a few roundings of the parameters, which are about 1."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=8 * np.finfo(actual.dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_steps(dtype, device):
    optimizer = RMSProp([parameter(dtype, device)], 0.1, weight_decay=L2Decay(0.01), **OPTIONS)
    start, gradients = START.astype(dtype), GRADIENTS.astype(dtype)
    expected = formulas.rmsprop(start, gradients, [0.1] * 3, 0.01, **OPTIONS)
    assert_close(train(optimizer, GRADIENTS), expected)


@pytest.mark.parametrize("dtype", HALVES)
def test_a_half_type_steps_in_float32(dtype, device):
    """In float16, the square of one gradient would overflow and that of the next would vanish."""
    optimizer = RMSProp([parameter(dtype, device)], 0.1, epsilon=1e-10)
    start, gradients = START.astype("float32"), GRADIENTS[:1].astype("float32")
    expected = formulas.rmsprop(start, gradients, [0.1], epsilon=1e-10).astype(dtype)
    assert widened(train(optimizer, GRADIENTS[:1])).tolist() == widened(expected).tolist()


@pytest.mark.every_torch
@pytest.mark.filterwarnings("error:Optimizer.load_state_dict")  # torch 2.16 warns if it casts
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_state_dict_resumes_exactly(dtype, device):
    first = RMSProp([parameter(dtype, device)], np.float64(0.1), weight_decay=L2Decay(1), **OPTIONS)
    halfway = to_tensor(train(first, GRADIENTS[:2]), device)
    file = io.BytesIO()
    torch.save(first.state_dict(), file)
    second = RMSProp([halfway], 9)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), "cpu", weights_only=True))
    third = copy.deepcopy(first)
    ends = [train(each, GRADIENTS[2:]).tobytes() for each in (first, second, third)]
    assert ends == ends[:1] * 3
    torch.testing.assert_close(
        second.state_dict()["state"], first.state_dict()["state"], rtol=0, atol=0
    )


@pytest.mark.every_torch
def test_a_pickle_and_a_state_dict_of_release_0_3_resume():
    """They were saved after the first two gradients."""
    pickled, state = torch.load(process.ROOT / "tests/data/rmsprop-0.3.0.pt", weights_only=False)
    fresh = RMSProp([copy.deepcopy(pickled.param_groups[0]["params"][0])], 9)
    fresh.load_state_dict(copy.deepcopy(state))
    expected = formulas.rmsprop(START, GRADIENTS, [0.1] * 3, 0.01, **OPTIONS)
    for optimizer in (pickled, fresh):
        assert_close(train(optimizer, GRADIENTS[2:]), expected)


def test_a_users_load_hooks_see_and_change_the_state():
    optimizer, seen = RMSProp([parameter("float16")], 1), []
    state = {0: {"velocity": torch.full((3,), 2.0**20, dtype=torch.float64)}}  # inf in float16
    optimizer.register_load_state_dict_pre_hook(lambda _, saved: {**saved, "state": state})
    optimizer.register_load_state_dict_post_hook(lambda loaded: seen.extend(loaded.state.values()))
    optimizer.load_state_dict(optimizer.state_dict())
    torch.testing.assert_close(seen, [{"velocity": torch.full((3,), 2.0**20)}], rtol=0, atol=0)


def test_a_scheduler_can_cycle_the_momentum():
    optimizer = RMSProp([parameter()], lr=1, rho=1, epsilon=1)  # the root is 1
    scheduler = torch.optim.lr_scheduler.CyclicLR(
        optimizer, 1, 2, step_size_up=1, base_momentum=0.25, max_momentum=0.5
    )
    train(optimizer, [np.ones(3)])
    scheduler.step()
    assert train(optimizer, [np.ones(3)]).tolist() == (START - 1 - (0.25 + 2)).tolist()


@pytest.mark.parametrize("value", [0.0, 0.95, 1e-6, 1 + 2**-24, 1 + 3 * 2**-24, 1e-40, 1e-50])
def test_attributes_round_to_float32(value):
    assert as_attribute(value) == float(np.float32(value))


@pytest.mark.slow
def test_a_step_compiles_to_one_graph():
    optimizer = RMSProp([parameter()], 0.1, weight_decay=0.01, **OPTIONS)
    step = optimizer.step
    optimizer.step = torch.compile(lambda: step(), backend="eager", fullgraph=True)
    expected = formulas.rmsprop(START, GRADIENTS, [0.1] * 3, 0.01, **OPTIONS)
    assert_close(train(optimizer, GRADIENTS), expected)


def test_groups_have_their_own_options():
    x, y, unused = parameter(), parameter(), parameter()
    optimizer = RMSProp([{"params": [x, unused], "lr": 1}], rho=1, epsilon=1)
    optimizer.add_param_group({"params": y, "lr": 2, "epsilon": 4, "weight_decay": L2Decay(1)})

    def closure():
        (x + y).sum().backward()
        return 7

    assert optimizer.step(closure) == 7
    assert [x.tolist(), y.tolist(), unused.tolist()] == [[0, -3, -0.5], [-1] * 3, [1, -2, 0.5]]
    assert x.grad.tolist() == y.grad.tolist() == [1] * 3


def test_grad_scaler_skips_an_overflow():
    x, scaler = parameter("float32"), torch.amp.GradScaler("cpu")
    optimizer = RMSProp([x], 0.1)
    for factor in (np.inf, 2):
        optimizer.zero_grad()
        scaler.scale(factor * x.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert_close(to_array(x), formulas.rmsprop(START, [np.full(3, 2.0)], [0.1]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"learning_rate": None}, TypeError, "learning_rate must be given"),
        ({"learning_rate": -1}, ValueError, "learning_rate must be finite and at least 0"),
        ({"lr": 1}, TypeError, "give learning_rate or lr, but not both"),
        ({"rho": 1.5}, ValueError, "rho must be at most 1, but it is 1.5"),
        ({"epsilon": np.nan}, ValueError, "epsilon must be finite and at least 0, but it is nan"),
        ({"momentum": None}, TypeError, "momentum must be a number"),
        ({"centered": "no"}, TypeError, "centered must be True or False"),
        ({"weight_decay": "l2"}, TypeError, "weight_decay must be a number"),
        ({"grad_clip": 1.0}, ValueError, "grad_clip must be None; call clip_grad_by_norm_"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=f"^paddle_compat.optim.RMSProp: {message}"):
        RMSProp([parameter()], **{"learning_rate": 1, **options})


@pytest.mark.parametrize("key", ["learning_rate", "grad_clip", "alpha", "eps", "maximize"])
def test_a_group_key_that_would_be_ignored(key):
    with pytest.raises(ValueError, match=f'RMSProp: a group cannot have "{key}"'):
        RMSProp([{"params": [parameter()], key: 0.5}], 1)


def test_the_state_of_torchs_rmsprop_is_refused():
    with pytest.raises(ValueError, match="RMSProp: the state dict is another optimizer's"):
        RMSProp([parameter()], 1).load_state_dict(torch.optim.RMSprop([parameter()]).state_dict())


def test_complex_parameters_are_refused():
    with pytest.raises(TypeError, match=r"RMSProp: parameters must be real .* torch\.complex64"):
        train(RMSProp([parameter("complex64")], 1), GRADIENTS)
