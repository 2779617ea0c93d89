"""A Layer and its original exchange state dicts through Paddle's own calls."""

import pytest
import torch
from torch.testing import assert_close

import paddle_compat
from parity.oracle import RELEASES, interpreter
from support import paddle_style, process


@pytest.mark.parametrize("release", ["2.6.2", "3.3.1"])
def test_both_ways(release, tmp_path):
    torch.manual_seed(0)
    model, x = paddle_style.build(paddle_compat), torch.randn(2, 4, 5, 6)
    model(x)  # which moves the running statistics
    paddle_compat.save(x, tmp_path / "x.pdtensor")
    paddle_compat.save(model.state_dict(), tmp_path / "ours.pdparams")
    script = "tests/live/layer_in_paddle.py"
    process.run(interpreter(RELEASES[release]), script, tmp_path, PYTHONPATH="tests")
    outputs = paddle_compat.load(tmp_path / "outputs.pdparams")
    assert_close(model.eval()(x), outputs["ours"])

    state = paddle_compat.load(tmp_path / "paddles.pdparams")
    assert model.set_state_dict(state) == ([], [])
    assert list(model.state_dict()) == list(state)
    assert_close(model.train()(x), outputs["paddles"])
