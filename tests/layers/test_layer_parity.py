"""Replays real Paddle's answers for the layers and functions, and shows that this can fail."""

import importlib
from collections import Counter

import numpy as np
import pytest
import torch

import paddle_compat
from parity import wire
from parity.layers import cases, exceptions
from parity.layers.judge import judge
from parity.layers.on_gpu import answer_on_gpu
from parity.layers.port import Port, takes_version
from parity.layers.replay import recorded
from parity.layers.suite import Layers
from parity.namespace.cases import covered_names
from support.calls import OurCalls

RELEASES = Layers.releases

# How many recorded cases need each exception, in 2.6.2 and 3.3.1.
EXCEPTIONS = {
    "gather": {"gather along a later axis": (144, 17), "gather along a negative axis": (40, 0)},
    "nn.functional.dropout": {"dropout of a vector in eval mode": (18, 18)},
    "nn.functional.pad": {"pad of the last few axes": (3, 0)},
    "nn.functional.avg_pool2d": {"the mean of an empty window": (65, 65)},
    "nn.functional.max_pool2d": {"a mask with uneven padding": (10, 10)},
    "nn.functional.grid_sample": {"the nearest point just outside a 3-D image": (2, 0)},
    "nn.functional.cross_entropy": {"the gradient of a soft label's weight": (16, 0)},
    "nn.functional.binary_cross_entropy_with_logits": {"the gradient at a logit of 0": (0, 51)},
    "nn.BCEWithLogitsLoss": {"the gradient at a logit of 0": (0, 5)},
    "nn.BatchNorm": {"BatchNorm with leaky_relu": (0, 22)},
    "nn.Dropout": {"dropout of a vector in eval mode": (2, 2)},
    "nn.AvgPool2D": {"the mean of an empty window": (14, 14)},
    "nn.MaxPool2D": {"a mask with uneven padding": (1, 1)},
    "nn.CrossEntropyLoss": {"the gradient of a soft label's weight": (5, 0)},
}
OLDER_LAYERS = "Atan2 Clip FC Hardsigmoid Hardswish LeakyReLU Lerp Maximum Minimum Mul Trunc"


def verdicts(number, op, port, count=None):
    return (judge(case, answer, port.answer(case)) for case, answer in recorded(number, op)[:count])


@pytest.mark.parametrize("op", cases.OPS)
def test_replay(op):
    counts, ours = [], None
    for number in RELEASES:
        pairs = recorded(number, op)
        if ours is None or takes_version(op):  # otherwise our answers serve both releases
            ours = [Port(number).answer(case) for case, _ in pairs]
        found = [judge(*pair, mine) for pair, mine in zip(pairs, ours, strict=True)]
        assert [verdict.problem for verdict in found if verdict.kind == "failed"] == []
        compared = sum(verdict.kind == "compared" for verdict in found)
        assert compared >= (50 if op.removeprefix("nn.") in cases.LAYERS else 300)
        counts.append(Counter(note for verdict in found for note in verdict.notes))
    notes = {note: tuple(count[note] for count in counts) for note in sum(counts, Counter())}
    assert notes == EXCEPTIONS.get(op, {})


LOSSES = (
    "cross_entropy binary_cross_entropy binary_cross_entropy_with_logits smooth_l1_loss ctc_loss"
)


@pytest.mark.parametrize(
    "op", ["median", "gather", "scatter", *(f"nn.functional.{name}" for name in LOSSES.split())]
)
def test_replay_without_the_shortcuts_of_eager_mode(op):
    """A dispatch mode gets the route that compilers get. See csrc/composite/plain.h."""
    with OurCalls():
        kinds = [each.kind for n in RELEASES for each in verdicts(n, op, Port(n), count=100)]
    assert "failed" not in kinds
    assert "compared" in kinds


OTHER_ON_GPU = [
    "median",
    "nn.BatchNorm2D",
    *(
        f"nn.functional.{name}"
        for name in ("avg_pool2d", "batch_norm", "grid_sample", "interpolate")
    ),
]


@pytest.mark.cuda
@pytest.mark.parametrize("op", cases.OPS)
def test_replay_on_cuda(op):
    with torch.backends.cudnn.flags(enabled=torch.backends.cudnn.enabled, allow_tf32=False):
        for number in RELEASES:
            for case, answer in recorded(number, op)[: None if op in OTHER_ON_GPU else 12]:
                expected = answer_on_gpu(number, case, answer)
                verdict = judge(case, expected, Port(number, "cuda").answer(case))
                assert verdict.kind != "failed", (verdict.problem, case)


@pytest.mark.cuda
@pytest.mark.parametrize("op", OTHER_ON_GPU)
def test_the_cpus_rule_fails_on_cuda(op):
    assert any(each.kind == "failed" for each in verdicts("3.3.1", op, Port("3.3.1", "cuda")))


NOT_RECORDED = "the gradient of linear interpolation to one element"


def test_the_deviation_that_no_recorded_case_meets():
    arguments = {
        "x": np.float64([[[1, 2, 4]]]),
        "size": [1],
        "mode": "linear",
        "data_format": "NCW",
    }
    case = {"op": "nn.functional.interpolate", "constants": [], "arguments": arguments}
    arrays = {"out0": np.float64([[[2]]]), "d_x": np.float64([[[0.9375, 0, 0]]])}  # Paddle 3.3.1's
    paddles = {"status": "ok", "arrays": arrays}
    assert judge(case, paddles, Port("3.3").answer(case)).notes == (NOT_RECORDED,)
    assert judge(case, paddles, Port("3.2").answer(case)).kind == "failed"


def test_every_exception_is_met():
    met = {note for notes in EXCEPTIONS.values() for note in notes} | {NOT_RECORDED}
    assert met == {*exceptions.DEVIATIONS, *exceptions.EXTENSIONS}


def test_every_layer_and_function_has_cases():
    layers = set(paddle_compat.nn.__all__) - {*OLDER_LAYERS.split(), "SyncBatchNorm"}
    layers = {name for name in layers if not name.startswith("ClipGrad")}  # tests/optim has those
    functions = set(paddle_compat.nn.functional.__all__)
    functions -= {"hardsigmoid", "hardswish", "leaky_relu", "leaky_relu_"}  # rows of samples.py
    names = {f"nn.{name}" for name in layers} | {f"nn.functional.{name}" for name in functions}
    for module in ("nn.initializer", "nn.utils", "vision.ops"):
        listed = importlib.import_module(f"paddle_compat.{module}").__all__
        names |= {f"{module}.{name}" for name in listed}
    assert names - set(cases.OPS) - covered_names() == set()


@pytest.mark.parametrize("op", cases.OPS)
def test_the_recording_has_todays_cases(op):
    for index in (0, 41):
        assert wire.dumps(recorded("2.6.2", op)[index][0]) == wire.dumps(cases.case(op, index))


VERSIONED = "max_pool2d interpolate grid_sample cross_entropy binary_cross_entropy_with_logits"


@pytest.mark.parametrize("op", ["median", *(f"nn.functional.{name}" for name in VERSIONED.split())])
def test_the_other_releases_rule_fails(op):
    for number, other in (RELEASES, RELEASES[::-1]):
        assert any(verdict.kind == "failed" for verdict in verdicts(number, op, Port(other)))


@pytest.mark.parametrize("op", ["gather", "nn.functional.avg_pool2d", "nn.functional.grid_sample"])
def test_a_deviation_excuses_no_other_answer(op):
    deviations = 0
    for case, answer in recorded("2.6.2", op):
        ours = Port().answer(case)
        if judge(case, answer, ours).kind == "deviation":
            deviations += 1
            for name, array in ours["arrays"].items():
                wrong = {**ours, "arrays": {**ours["arrays"], name: array + 1}}
                assert judge(case, answer, wrong).kind == "failed"
    assert deviations
