"""Replays real Paddle's optimizers and clipping, and checks that the comparison can fail."""

from collections import Counter

import numpy as np
import pytest
import torch

from paddle_compat import optim
from paddle_compat.nn._parameters import settings_by_parameter
from parity import recording, wire
from parity.optimizers import BY_GLOBAL_NORM, BY_NORM, OPS, cases
from parity.optimizers.judge import judge
from parity.optimizers.port import Port
from parity.optimizers.suite import EACH, Optimizers

# How many recorded cases need each deviation, in 2.6.2 and 3.3.1.
DEVIATIONS = {
    "RMSProp": {
        "RMSProp with no variance and no epsilon": (9, 9),
        "RMSProp's variance rounded below 0": (1, 1),
        "RMSProp with sparse rows out of order": (1, 1),
    },
    BY_NORM: {
        "clipping float64 by norm": (30, 30),
        "clipping by a norm of 0": (13, 13),
        "an infinite clip_norm": (12, 12),
    },
    BY_GLOBAL_NORM: {
        "an infinite clip_norm": (9, 9),
        "a global norm and a limit of 0": (1, 1),
        "the shape of a clipped 0-D gradient": (0, 44),
    },
    "param_groups": {},
}


def recorded(number, op=None):
    return recording.read("optimizers", number, op)


@pytest.mark.parametrize("op", OPS)
def test_replay(op):
    port, counts = Port(), []
    ours = [port.answer(case) for case, _ in recorded("2.6.2", op)]
    for number in Optimizers.releases:
        pairs = recorded(number, op)
        found = [judge(*pair, mine, port) for pair, mine in zip(pairs, ours, strict=True)]
        assert [verdict.problem for verdict in found if verdict.kind == "failed"] == []
        assert sum(verdict.kind == "compared" for verdict in found) >= 300
        counts.append(Counter(note for verdict in found for note in verdict.notes))
    notes = {name: (counts[0][name], counts[1][name]) for name in counts[0] | counts[1]}
    assert notes == DEVIATIONS[op]


def test_the_recording_holds_the_generators_cases():
    held = [case for case, _ in recorded("2.6.2")]
    is_current = wire.dumps(held) == wire.dumps(cases.fixed() + cases.seeded(EACH, 0))
    assert is_current, "run make parity WHAT=optimizers ARGS=--record"


def make_dense(parameters):
    """torch's RMSprop and clipping refuse a sparse gradient."""
    for parameter in parameters:
        parameter.grad = None if parameter.grad is None else parameter.grad.to_dense()


def torchs_rmsprop(self, groups, rho=0.95, epsilon=1e-6, **options):
    optimizer = torch.optim.RMSprop(groups, alpha=rho, eps=epsilon, **options)
    parameters = [parameter for group in groups for parameter in group["params"]]
    optimizer.register_step_pre_hook(lambda *_: make_dense(parameters))
    return optimizer


def torchs_clip(self, model, name, clip_norm):
    parameters = [p for p, its in settings_by_parameter("", model).items() if its.need_clip]
    make_dense(parameters)
    for together in [parameters] if name == BY_GLOBAL_NORM else parameters:
        torch.nn.utils.clip_grad_norm_(together, clip_norm)


def without(keyword):
    return lambda self, **keywords: Port().attr(
        **{k: v for k, v in keywords.items() if k != keyword}
    )


def adamw_without_regularizers(self, groups, **options):
    return Port().adamw([{**group, "l2_decay": 0} for group in groups], **options)


def never_decoupled(self, model, case):
    """As plain dicts, since our own groups refuse this mistake."""
    return list(map(dict, optim.param_groups(model, case["lr"], case["weight_decay"])))


def one_floor_for_all_groups(self, optimizer, name, *numbers):
    if name != "cosine":
        return Port().schedule(optimizer, name, *numbers)
    group = max(optimizer.param_groups, key=lambda group: group["lr"])
    floor = numbers[1] * group["lr"] / (group["lr_multiplier"] or 1)
    return torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, numbers[0], floor)


@pytest.mark.parametrize(
    ("op", "method", "mistake"),
    [
        ("RMSProp", "rmsprop", torchs_rmsprop),
        (BY_NORM, "clip", torchs_clip),
        (BY_GLOBAL_NORM, "clip", torchs_clip),
        (BY_NORM, "attr", without("need_clip")),
        *(("param_groups", "attr", without(keyword)) for keyword in cases.ATTR),
        ("param_groups", "adamw", adamw_without_regularizers),
        ("param_groups", "groups", never_decoupled),
        ("param_groups", "schedule", one_floor_for_all_groups),
        ("param_groups", "rounded", lambda self, attribute: attribute),
    ],
)
def test_a_planted_mistake_fails(op, method, mistake):
    assert fails(op, type("Planted", (Port,), {method: mistake})())


@pytest.mark.parametrize(
    ("op", "module"), [("RMSProp", "optimizer._batch"), ("param_groups", "optim._groups")]
)
def test_attributes_that_are_not_rounded_fail(op, module, monkeypatch):
    monkeypatch.setattr(f"paddle_compat.{module}.as_attribute", float)
    assert fails(op, Port())


def fails(op, port):
    """On an ordinary case: one with no deviation, and with a finite error."""
    verdicts = (
        judge(case, answer, port.answer(case), port) for case, answer in recorded("2.6.2", op)
    )
    return any(
        each.kind == "failed"
        and not each.notes
        and np.isfinite(each.errors.get("epsilons", np.inf))
        for each in verdicts
    )
