"""The release, the device and the dtype that a program sets once."""

import numpy as np
import pytest
import torch

import paddle_compat as paddle
from paddle_compat import nn
from support import skips
from support.defaults import program_defaults

HALF = torch.tensor([0.5])  # it rounds to 1 before Paddle 3.1, and then to 0


@pytest.fixture(autouse=True)
def new_program():
    with program_defaults():
        yield


def test_a_call_follows_the_program_unless_it_names_a_release():
    assert (paddle.get_version(), paddle.round(HALF).item()) == ("2.6", 1)
    paddle.set_version("3.3.1")
    assert (paddle.round(HALF).item(), paddle.round(HALF, version="2.6").item()) == (0, 1)
    assert paddle.version.full_version == "3.3.1"


def test_a_layer_keeps_the_release_that_it_was_built_under():
    old = nn.Clip(0, 1)
    paddle.set_version("3.3")
    assert (old.version, nn.Clip(0, 1).version) == ("2.6", "3.3")


@pytest.mark.parametrize("version", ["2.7", "new", 3.3])
def test_a_bad_release_changes_nothing(version):
    with pytest.raises(RuntimeError, match="set_version: version must be"):
        paddle.set_version(version)
    assert paddle.get_version() == "2.6"


@skips.needs_torchscript
def test_torchscript_takes_the_release_of_the_moment():
    def first(x):
        return paddle.round(x)

    def second(x):
        return paddle.round(x)

    before = torch.jit.script(first)
    paddle.set_version("3.3")
    assert (before(HALF).item(), torch.jit.script(second)(HALF).item()) == (1, 0)


def test_ported_files_must_agree_unless_the_program_chooses():
    paddle.use_paddle_defaults("3.3")
    paddle.use_paddle_defaults("3.3.1")
    with pytest.raises(RuntimeError, match=r"code for 3\.3 was imported first"):
        paddle.use_paddle_defaults("2.6")
    paddle.set_version("3.0")
    paddle.use_paddle_defaults("2.6")
    assert paddle.get_version() == "3.0"


def test_the_dtype_is_ours_alone():
    paddle.set_default_dtype("float64")
    assert nn.Linear(1, 1).weight.dtype == paddle.rand([1]).dtype == torch.float64
    assert torch.ones(1).dtype == torch.float32


def devices():
    made = paddle.zeros([1]), paddle.to_tensor(np.ones(1)), *nn.BatchNorm2D(1).state_dict().values()
    return {str(each.device) for each in (*made, paddle.create_parameter([1], "float32"))}


def test_until_a_device_is_chosen_torchs_default_applies():
    with torch.device("meta"):
        assert devices() == {"meta"}


@pytest.mark.cuda
def test_only_ported_code_starts_on_the_gpu():
    assert (devices(), paddle.get_device()) == ({"cpu"}, "cpu")
    paddle.use_paddle_defaults()
    assert (devices(), paddle.get_device()) == ({"cuda:0"}, "gpu:0")
    assert paddle.to_tensor(1, place=paddle.CPUPlace()).is_cpu
    assert torch.ones(1).is_cpu
    paddle.set_device("cpu")
    paddle.use_paddle_defaults()
    assert devices() == {"cpu"}


@pytest.mark.cuda
def test_a_process_takes_the_gpu_of_its_rank(monkeypatch):
    last = torch.cuda.device_count() - 1
    monkeypatch.setenv("LOCAL_RANK", str(last))
    assert paddle.set_device("gpu") == paddle.CUDAPlace(last)
    assert (devices(), torch.cuda.current_device()) == ({f"cuda:{last}"}, 0)


@pytest.mark.cuda
def test_mixed_precision_skips_a_step_that_overflows():
    paddle.set_device("gpu")
    layer = nn.Linear(1, 1, nn.initializer.Constant(1.0), bias_attr=False)
    optimizer, scaler = paddle.optimizer.SGD(0.25, layer.parameters()), paddle.amp.GradScaler()
    weights = []
    for _ in range(2):  # the first scale, 65536, is beyond float16
        with paddle.amp.auto_cast():
            out = layer(paddle.ones([1, 1]))
        scaler.scale(out.float().sum()).backward()
        scaler.minimize(optimizer)
        optimizer.clear_grad()
        weights.append(layer.weight.item())
    assert (out.dtype, weights) == (torch.float16, [1, 0.75])
    with pytest.raises(NotImplementedError, match="level='O2' is not supported"):
        paddle.amp.auto_cast(level="O2")
