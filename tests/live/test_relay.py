"""Training passes from real Paddle to us and back, and ends where Paddle alone does."""

import shutil

import pytest
import relay
import torch

import paddle_compat
from examples.models.mobilenet_v3 import MobileNetV3Small
from parity.oracle import RELEASES, interpreter
from support import process


class Sequence(torch.nn.Module):
    """torch packs three of Paddle's variables into one, and Paddle lists an LSTM's twice."""

    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(4, 4, batch_first=True)
        self.attention = torch.nn.MultiheadAttention(4, 2, batch_first=True)
        self.out = torch.nn.Linear(4, relay.CLASSES)

    def forward(self, x):
        x = self.lstm(x)[0]
        return self.out(self.attention(x, x, x)[0].mean(1))


def make_model(run, folder):
    match run.partition("-")[0]:
        case "mobilenet":
            return MobileNetV3Small(relay.CLASSES, dropout=0.0)
        case "sequence":
            return Sequence()
        case "export":
            return paddle_compat.load_model(folder / run).train()
    layers = torch.nn.Linear(3, 3), torch.nn.Tanh(), paddle_compat.nn.Linear(3, relay.CLASSES)
    return torch.nn.Sequential(*layers)


@pytest.fixture(scope="module", params=["2.6.2", "3.3.1"])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("relay")
    command = interpreter(RELEASES[request.param]), "tests/live/relay_in_paddle.py"
    process.run(*command, "alone", folder, OMP_NUM_THREADS="1")
    for run in relay.RUNS:
        model = make_model(run, folder).double()
        optimizer, schedule = relay.make_optimizer(paddle_compat, run, model)
        paddle_compat.load_checkpoint(model, optimizer, folder / f"{run}.first")
        relay.train(paddle_compat, torch.from_numpy, run, model, optimizer, schedule, leg=1)
        paddle_compat.save_checkpoint(model, optimizer, folder / f"{run}.second")
    process.run(*command, "last", folder, OMP_NUM_THREADS="1")
    yield folder
    shutil.rmtree(folder)


def largest_gap(folder, run, stage, suffix):
    """Between a stage's file and that of the end of Paddle's own run."""
    found, expected = (paddle_compat.load(folder / f"{run}.{s}{suffix}") for s in (stage, "alone"))
    assert found.keys() == expected.keys()
    schedules = found.pop("LR_Scheduler", None), expected.pop("LR_Scheduler", None)
    assert schedules[0] == schedules[1]
    return max(((found[key] - expected[key]).abs().max().item() for key in found), default=0)


@pytest.mark.parametrize("run", relay.RUNS)
def test_a_relay_ends_where_paddle_alone_does(folder, run, capsys):
    gaps = [largest_gap(folder, run, "relay", suffix) for suffix in (".pdparams", ".pdopt")]
    if run.startswith("mobilenet"):
        with capsys.disabled():
            print(f"\n{run}: the weights are within {gaps[0]:.1e}, the state within {gaps[1]:.1e}")
    assert all(gap < 1e-9 for gap in gaps)
    assert largest_gap(folder, run, "second", ".pdparams") > 1e-6
