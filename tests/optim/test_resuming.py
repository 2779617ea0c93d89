"""load_checkpoint and save_checkpoint. tests/live/test_relay.py passes their files to Paddle."""

import copy
import os
from pathlib import Path

import pytest
import torch

import paddle_compat
from paddle_compat import load_checkpoint, save_checkpoint
from paddle_compat.optimizer import SGD, Adam, Momentum, lr
from parity.optimizers.program_cases import OPTIONS

GRID = torch.tensor([[1.0, 2.0], [3.0, 4.0]])


def named(tensor, variable):
    tensor = tensor.clone()
    tensor.paddle_variable = variable
    return tensor


def paddles_state(variable, like):
    parts = {"moment1": like / 2, "moment2": like / 4}
    parts |= {"beta1_pow_acc": torch.tensor([0.25]), "beta2_pow_acc": torch.tensor([0.5])}
    return {f"{variable}_{part}_0": tensor for part, tensor in parts.items()}


def write(folder, edit=lambda weights, state: None):
    """The files of Paddle's Adam for a Linear(2, 2), after an edit."""
    weights = {"weight": named(GRID, "linear_7.w_0"), "bias": named(GRID[0], "linear_7.b_0")}
    state = paddles_state("linear_7.w_0", GRID) | paddles_state("linear_7.b_0", GRID[0])
    state["LR_Scheduler"] = {"last_epoch": 3, "last_lr": 0.125}
    edit(weights, state)
    paddle_compat.save(weights, folder / "last.pdparams")
    paddle_compat.save(state, folder / "last.pdopt")
    return folder / "last"


def setup(model=None, make=Adam, **options):
    model = torch.nn.Linear(2, 2) if model is None else model
    return model, make(lr.ExponentialDecay(1, 0.5), parameters=model.parameters(), **options)


def train(model, optimizer):
    for parameter in model.parameters():
        parameter.grad = parameter.detach().cos()
    optimizer.step()
    optimizer.scheduler.step()
    return [each.tolist() for each in model.parameters()]


def contents(model, optimizer):
    state = [{key: each.tolist() for key, each in its.items()} for its in optimizer.state.values()]
    return [each.tolist() for each in model.parameters()], state, optimizer.scheduler.state_dict()


def test_the_moments_follow_the_weights_layout_and_go_back_as_they_came(tmp_path, device):
    model, optimizer = setup(torch.nn.Linear(2, 2, device=device))
    load_checkpoint(model, optimizer, f"{write(tmp_path)}.pdparams")
    assert optimizer.state[model.weight]["moment1"].tolist() == [[0.5, 1.5], [1, 2]]
    assert optimizer.get_lr() == optimizer.param_groups[0]["lr"] == 0.125
    save_checkpoint(model, optimizer, tmp_path / "new/epoch.3")
    for suffix in (".pdparams", ".pdopt"):
        files = (paddle_compat.load(tmp_path / f"{p}{suffix}") for p in ("new/epoch.3", "last"))
        torch.testing.assert_close(*files, rtol=0, atol=0)


@pytest.mark.parametrize("name", OPTIONS)
def test_a_round_trip_resumes_exactly(name, tmp_path):
    def layers():
        conv = torch.nn.Conv2d(2, 2, 2).to(memory_format=torch.channels_last)
        parts = [conv, torch.nn.GRU(2, 2), torch.nn.MultiheadAttention(2, 1), conv]
        return torch.nn.ModuleList(parts)

    first, second = (setup(layers(), getattr(paddle_compat.optimizer, name)) for _ in range(2))
    train(*first)
    save_checkpoint(*first, tmp_path / "last")
    load_checkpoint(*second, tmp_path / "last")
    assert train(*second) == train(*first)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_master_weights(dtype, tmp_path):
    first, second = (setup(torch.nn.Linear(2, 2, dtype=dtype), multi_precision=True) for _ in "12")
    load_checkpoint(*first, write(tmp_path))
    train(*first)
    save_checkpoint(*first, tmp_path / "half")
    saved = paddle_compat.load(tmp_path / "half.pdopt")
    master = saved["master_weights"]["linear_7.w_0"]
    assert master.paddle_variable == "linear_7.w_0_fp32_master_0"
    assert saved["linear_7.w_0_fp32_master_0_moment1_0"].dtype == torch.float32
    load_checkpoint(*second, tmp_path / "half")
    assert contents(*second) == contents(*first)
    wide = setup()
    load_checkpoint(*wide, tmp_path / "half")
    assert wide[0].weight.t().tolist() == master.tolist() != master.to(dtype).tolist()


def without(*starts):
    def edit(weights, state):
        for key in [key for key in state if key.startswith(starts)]:
            del state[key]

    return edit


def with_state(changes):
    return lambda weights, state: state.update(changes)


ALWAYS = {
    "missing 'linear_7.b_0_moment2_0', for 'bias'": without("linear_7.b_0_moment2"),
    r"'linear_7.b_0_moment1_0' has shape \[3\]": with_state(
        {"linear_7.b_0_moment1_0": torch.ones(3)}
    ),
    "'linear_7.b_0_moment1_0' is a str": with_state({"linear_7.b_0_moment1_0": "1"}),
    "is 1.0, which is no power": with_state({"linear_7.b_0_beta1_pow_acc_0": torch.ones(1)}),
    "last_lr must be a number": with_state({"LR_Scheduler": {"last_epoch": 1, "last_lr": "1"}}),
    "its state must have": with_state({"LR_Scheduler": {"last_epoch": 1}}),
    r"'bias' has shape \[3\]": lambda weights, state: weights.update(bias=torch.ones(3)),
}
WHEN_STRICT = {
    "missing 'linear_7.b_0_moment1_0', .* for 'bias'": without("linear_7.b_0"),
    "missing 'LR_Scheduler'": without("LR_"),
    "unexpected 'conv_0.w_0_moment1_0'": with_state(paddles_state("conv_0.w_0", GRID)),
    "missing 'bias'": lambda weights, state: weights.pop("bias"),
}


@pytest.mark.parametrize("message", ALWAYS | WHEN_STRICT)
def test_a_checkpoint_that_does_not_fit_changes_nothing(message, tmp_path):
    prefix, pair = write(tmp_path, (ALWAYS | WHEN_STRICT)[message]), setup()
    train(*pair)
    before = copy.deepcopy(contents(*pair))
    with pytest.raises(RuntimeError, match=f"(?s)^paddle_compat.load_checkpoint: .*{message}"):
        load_checkpoint(*pair, prefix, strict=message in WHEN_STRICT)
    assert contents(*pair) == before
    if message in WHEN_STRICT:
        load_checkpoint(*pair, prefix, strict=False)
        assert pair[1].state[pair[0].weight]["beta1_pow_acc"] == 0.25


@pytest.mark.parametrize("make", [SGD, Momentum])
def test_another_optimizers_file_is_always_refused(make, tmp_path):
    with pytest.raises(RuntimeError, match=r"unexpected 'linear_7\.w_0_moment1_0'"):
        load_checkpoint(*setup(make=make), write(tmp_path), strict=False)


def test_a_frozen_parameter_needs_no_state(tmp_path):
    model, optimizer = setup()
    model.bias.requires_grad_(False)
    load_checkpoint(model, optimizer, write(tmp_path, without("linear_7.b_0")))
    assert len(optimizer.state) == 1


def test_like_gives_paddles_names_to_a_model_that_has_none(tmp_path):
    pair, like = setup(make=Momentum), f"{write(tmp_path)}.pdparams"
    save_checkpoint(*pair, tmp_path / "new", like=like)
    keys = {"linear_7.w_0_velocity_0", "linear_7.b_0_velocity_0", "LR_Scheduler"}
    assert paddle_compat.load(tmp_path / "new.pdopt").keys() == keys
    with pytest.raises(ValueError, match=r"it has no variable for '0\.weight'"):
        save_checkpoint(*setup(torch.nn.Sequential(pair[0])), tmp_path / "new", like=like)


def test_two_parts_with_one_variable_keep_their_own_state(tmp_path):
    first, second = (setup(torch.nn.ModuleList(setup()[0] for _ in "ab")) for _ in "12")
    source = paddle_compat.load(f"{write(tmp_path)}.pdparams")
    for part in "01":
        renamed = {f"{part}.{key}": each for key, each in source.items()}
        paddle_compat.load_weights(first[0], renamed, strict=False)
    torch.nn.init.zeros_(first[0][1].weight)
    train(*first)
    save_checkpoint(*first, tmp_path / "new")
    load_checkpoint(*second, tmp_path / "new")
    assert train(*second) == train(*first)


def test_a_failed_save_leaves_both_files(tmp_path, monkeypatch):
    prefix, sync, calls = write(tmp_path), os.fsync, []
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full_at_the_second_file(descriptor):
        calls.append(descriptor)
        if len(calls) == 2:
            raise OSError("No space left")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", full_at_the_second_file)
    with pytest.raises(OSError, match=r"save_checkpoint: cannot write .* No space left"):
        save_checkpoint(*setup(), prefix)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("function", [load_checkpoint, save_checkpoint])
def test_bad_arguments(function, tmp_path):
    (model, optimizer), prefix = setup(), write(tmp_path)
    with pytest.raises(TypeError, match=r"optimizer must be one from paddle_compat\.optimizer"):
        function(model, torch.optim.Adam(model.parameters()), prefix)
    with pytest.raises(ValueError, match="2 of the optimizer's parameters are not the model's"):
        function(setup()[0], optimizer, prefix)
    with pytest.raises(ValueError, match="it is a folder"):
        function(model, optimizer, f"{tmp_path}/")


def test_a_missing_file(tmp_path):
    Path(f"{write(tmp_path)}.pdopt").unlink()
    with pytest.raises(FileNotFoundError, match=r"load_checkpoint: cannot read .*last\.pdopt"):
        load_checkpoint(*setup(), tmp_path / "last")
