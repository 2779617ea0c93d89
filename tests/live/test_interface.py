"""Our signatures, parameter names and initial values are those of real Paddle 2.6.2."""

import json

import pytest
from interface_in_paddle import describe

import paddle_compat
from parity import oracle
from parity.layers.cases import OPS
from parity.optimizers import program_cases
from support import process

ACTIVATIONS = "Hardsigmoid Hardswish LeakyReLU functional.hardsigmoid functional.leaky_relu"
NAMES = [*OPS, "nn.SyncBatchNorm", *(f"nn.{name}" for name in ACTIVATIONS.split())]
NAMES += [f"optimizer.{name}" for name in program_cases.OPTIONS]
NAMES += [f"optimizer.lr.{name}" for name in paddle_compat.optimizer.lr.__all__]
NAMES += [f"nn.ClipGradBy{kind}" for kind in ("Value", "Norm", "GlobalNorm")]
ADDED_LAST = {"version", "running_variance", "process_group", "amsgrad", "use_lowprecision_moment"}


@pytest.fixture(scope="module")
def paddles():
    python = oracle.interpreter(oracle.RELEASES["2.6.2"])
    printed = process.run(python, "tests/live/interface_in_paddle.py", *NAMES).stdout
    return json.loads(printed.splitlines()[-1])


def test_signatures(paddles):
    ours = describe(paddle_compat, NAMES)["signatures"]
    for signature in ours.values():
        while signature[-1][0] in ADDED_LAST:
            signature.pop()
    assert ours == paddles["signatures"]


def test_initial_values(paddles):
    ours = describe(paddle_compat, [])["starts"]
    assert list(ours) == list(paddles["starts"])
    for name, (shape, size, kurtosis, last_row_is_set) in paddles["starts"].items():
        near = [pytest.approx(size, rel=0.02), pytest.approx(kurtosis, rel=0.05)]
        assert ours[name] == [shape, *near, last_row_is_set], name
