"""Our signatures, parameter names and initial values are those of real Paddle 2.6.2."""

import importlib
import json

import pytest
from interface_in_paddle import describe

import paddle_compat
from parity import oracle
from parity.layers.cases import OPS
from parity.optimizers import program_cases
from support import process

OUR_OWN = "Atan2 Clip FC Lerp Maximum Minimum Mul Trunc"
# Paddle 2.6 lacks group_norm, and the others also take torch's arguments.
NOT_COMPARED = {"group_norm", "clip_grad_norm_", "clip_grad_value_", *OUR_OWN.split()}
NAMES = [op for op in OPS if not op.startswith("nn.")]
for module in ("nn", "nn.functional", "nn.initializer", "nn.utils", "vision.ops"):
    listed = importlib.import_module(f"paddle_compat.{module}").__all__
    NAMES += [f"{module}.{name}" for name in listed if name not in NOT_COMPARED]
OTHERWISE = {"fill_", "fill_diagonal_", "zero_", "meshgrid"}  # only methods, or of any keywords
OTHERWISE |= {"put_along_axis_", "round", "round_", "uniform", "uniform_"}  # as in Paddle 3 too
for name, member in vars(paddle_compat.tensor).items():
    if callable(member) and name not in OTHERWISE:
        NAMES.append(f"tensor.{name}" if name.endswith(("_", "sigmoid")) else name)
NAMES += """
    DataParallel amp.GradScaler amp.auto_cast amp.decorate autograd.backward create_parameter grad
    distributed.all_gather distributed.broadcast io.BatchSampler io.DataLoader io.RandomSampler
    io.DistributedBatchSampler io.WeightedRandomSampler linalg.det linalg.matrix_power linalg.solve
    linalg.multi_dot seed set_default_dtype set_device static.InputSpec
""".split()  # noqa: SIM905
NAMES += [f"optimizer.{name}" for name in program_cases.OPTIONS]
NAMES += [f"optimizer.lr.{name}" for name in paddle_compat.optimizer.lr.__all__]
ADDED_LAST = {"version", "running_variance", "process_group", "amsgrad", "use_lowprecision_moment"}


@pytest.fixture(scope="module")
def paddles():
    python = oracle.interpreter(oracle.RELEASES["2.6.2"])
    printed = process.run(python, "tests/live/interface_in_paddle.py", *NAMES).stdout
    return json.loads(printed.splitlines()[-1])


def test_signatures(paddles):
    ours = describe(paddle_compat, NAMES)["signatures"]
    for signature in ours.values():
        while signature and signature[-1][0] in ADDED_LAST:
            signature.pop()
    theirs = paddles["signatures"]
    assert {name: (each, theirs[name]) for name, each in ours.items() if each != theirs[name]} == {}


def test_initial_values(paddles):
    ours = describe(paddle_compat, [])["starts"]
    assert list(ours) == list(paddles["starts"])
    for name, (shape, size, kurtosis, last_row_is_set) in paddles["starts"].items():
        near = [pytest.approx(size, rel=0.02), pytest.approx(kurtosis, rel=0.05)]
        assert ours[name] == [shape, *near, last_row_is_set], name
