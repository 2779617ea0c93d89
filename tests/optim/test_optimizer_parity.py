"""Replays real Paddle's optimizers and schedulers, and checks that the comparison can fail."""

from collections import Counter

import pytest

import paddle_compat
from parity import recording, wire
from parity.optimizers import program, program_cases
from parity.optimizers.judge import judge, judge_schedule
from parity.optimizers.port import Program
from parity.optimizers.suite import EACH_OPTIMIZER, EACH_SCHEDULER, Optimizers

EVERYDAY = 12  # cases for each optimizer; the slow tests have the rest


def recorded(name, number="3.3.1"):
    return recording.read("optimizer_classes", number, f"optimizer.{name}")


def verdicts(name, part, port):
    for pairs in zip(*(recorded(name, n)[part] for n in Optimizers.releases), strict=True):
        ours = port.answer(pairs[0][0])
        yield from (judge(case, answer, ours, port) for case, answer in pairs)


@pytest.mark.parametrize(
    "part", [slice(EVERYDAY), pytest.param(slice(EVERYDAY, None), marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("name", program_cases.OPTIONS)
def test_optimizers(name, part):
    found = list(verdicts(name, part, Program()))
    assert [verdict.problem for verdict in found if verdict.kind == "failed"] == []
    assert sum(verdict.kind == "compared" for verdict in found) >= len(found) / 4


@pytest.mark.cuda
@pytest.mark.parametrize("name", program_cases.OPTIONS)
def test_optimizers_on_a_gpu(name):
    port = type("OnGpu", (Program,), {"device": "cuda"})()
    dense = [pair for pair in recorded(name) if not any("rows" in p for p in pair[0]["parameters"])]
    found = [judge(case, answer, port.answer(case), port) for case, answer in dense[:12]]
    assert [verdict.problem for verdict in found if verdict.kind == "failed"] == []


@pytest.mark.parametrize("number", Optimizers.releases)
def test_schedulers(number):
    pairs = recording.read("schedulers", number)
    found = [judge_schedule(*pair, program.schedule(paddle_compat, pair[0])) for pair in pairs]
    assert [verdict.problem for verdict in found if verdict.kind == "failed"] == []
    assert Counter(verdict.kind for verdict in found) == {"compared": 330, "deviation": 10}


def test_every_class_has_cases():
    assert {*paddle_compat.optimizer.__all__} == {*program_cases.OPTIONS, "Optimizer", "lr"}
    assert {*paddle_compat.optimizer.lr.__all__} == {*program_cases.SCHEDULERS, "LRScheduler"}


@pytest.mark.slow
def test_the_recordings_hold_the_generators_cases():
    generated = {
        "optimizer_classes": program_cases.optimizers(EACH_OPTIMIZER, 0),
        "schedulers": program_cases.schedulers(EACH_SCHEDULER, 0),
    }
    for family, cases in generated.items():
        held = [case for case, _ in recording.read(family, "2.6.2")]
        is_current = wire.dumps(held) == wire.dumps(cases)
        assert is_current, "run make parity WHAT=optimizers ARGS=--record"


@pytest.mark.parametrize(
    ("name", "target", "mistake"),
    [
        ("Momentum", "_sgd.as_attribute", float),
        ("Momentum", "Momentum._group_decays", paddle_compat.optimizer.SGD._group_decays),
        ("Adam", "Adam._skips_absent_rows", lambda self, group: False),
        ("Lamb", "Lamb._own_rules", paddle_compat.optimizer.SGD._own_rules),
        ("SGD", "_base._clip", lambda batches: None),
    ],
)
def test_a_planted_mistake_fails(name, target, mistake, monkeypatch):
    monkeypatch.setattr(f"paddle_compat.optimizer.{target}", mistake)
    assert any(each.kind == "failed" for each in verdicts(name, slice(None), Program()))
