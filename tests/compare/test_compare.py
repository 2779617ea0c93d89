"""compare, on small recordings of real Paddle 2.6.2. small_originals.py makes them."""

import copy
import functools
import gc
import math
import random

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import paddle_compat
from compare import generated
from paddle_compat import nn
from paddle_compat._compare import long_sums, noise, paddle_recorder, summaries
from support import small_ports
from support.small_ports import Text, Vision, compare, plain, text, vision


@pytest.fixture(scope="module", autouse=True)
def hide_earlier_objects():
    """compare looks for schedulers among all objects, which otherwise takes most of its time."""
    vision()  # an optimizer imports much of torch
    gc.freeze()


def place(report):
    assert not report.ok
    assert not report
    return report.first.name, report.first.stage, report.first.step


def with_layer(model, name, layer):
    model.set_submodule(name, layer)
    return model


@pytest.mark.every_torch
def test_a_correct_port_passes_every_stage():
    report = compare(vision())
    assert (report.ok, report.first) == (True, None)
    assert {c.stage for c in report.checks} == {
        *("forward", "loss", "gradient", "buffer", "update", "eval")
    }
    assert {c.step for c in report.checks if c.stage == "update"} == {0, 1, 2}
    outputs = {check.what for check in report.checks}
    assert "the output of square (call 2 of 2)" in outputs
    assert "the output['extra'][1][0] of the model" in outputs
    assert report.not_compared["layers that only Paddle has"] == ["flatten"]
    assert report.not_compared["results that are random on both sides, in"] == ["drop"]
    assert str(report).startswith("The port agrees with Paddle 2.6.2 over 3 steps, in what could")
    assert len(str(report).splitlines()) < 16


def test_a_port_of_torchs_layers_passes_with_the_default_loss():
    report = compare(text())
    assert report.ok, report
    agreed = {(c.name, c.stage) for c in report.checks if c.verdict == "agrees"}
    assert {("lstm.weight_hh_l0", "gradient"), ("attention.in_proj_weight", "update")} < agreed
    assert {("out", "forward"), ("attention", "eval")} < agreed  # both come after chance
    assert ("attention", "forward") not in agreed


def test_layers_pair_up_in_a_sequential_whose_numbers_have_shifted():
    report = compare(plain())
    assert report.ok, report
    assert [c.name for c in report.checks if c.stage == "forward"] == ["0", "1", "2", ""]
    assert "update" in report.not_compared["stages that need an optimizer on both sides"]


@pytest.mark.parametrize("seed", generated.STORED)
def test_a_generated_port_passes_and_its_fault_is_found(seed):
    small_ports.check_generated(seed, small=True)


@pytest.mark.every_torch
def test_a_gradient_that_is_only_rounding_is_judged_by_its_terms():
    report = compare(small_ports.cancelled())
    assert report.ok, report
    assert report.not_compared["gradients that rounding or chance alone can change"] == ["bias"]
    assert {"buffer", "update", "eval"} < {c.stage for c in report.checks if c.verdict == "agrees"}

    port = small_ports.cancelled()
    port.model.bias.register_hook(lambda gradient: gradient + 7)  # the terms' sizes sum to 7,000
    assert place(compare(port)) == ("bias", "gradient", 0)


def test_an_optimizer_that_paddle_had_resumed():
    report = compare(small_ports.resumed())
    assert [c.verdict for c in report.checks if c.stage == "update"] == ["agrees"] * 2
    assert place(compare(small_ports.resumed(velocity=0.9))) == ("weight", "update", 0)

    port = small_ports.resumed()
    port.optimizer.state.clear()
    report = compare(port)
    assert report.ok, report
    assert "the state which only Paddle's optimizer had" in str(report)


def test_a_port_with_our_optimizer_passes_and_keeps_its_schedule():
    port = small_ports.vision_with_our_optimizer()
    report = compare(port)
    assert report.ok, report
    assert {check.step for check in report.checks if check.stage == "update"} >= {0, 1}
    assert port.optimizer.scheduler.state_dict() == {"last_epoch": 0, "last_lr": 0.01}
    assert not port.optimizer.state


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [({"gamma": 0.25}, "is 0.005, the port's 0.0025"), ({"decay": 0.0}, "check the decay")],
)
def test_a_mistake_in_our_optimizer_gets_its_hint(mistake, hint):
    report = compare(small_ports.vision_with_our_optimizer(**mistake))
    assert hint in report.first.hint, report


def test_an_adagrad_that_has_stepped_starts_afresh_as_paddles_did():
    def updates(has_stepped):
        port = with_optimizer(lambda parameters: torch.optim.Adagrad(parameters, 0.5))
        for state in port.optimizer.state.values() if has_stepped else []:
            state["sum"] += 1
        return [check.error for check in compare(port).checks if check.stage == "update"]

    assert updates(has_stepped=True) == updates(has_stepped=False) != []


def test_a_norm_follows_the_device_of_the_recording(monkeypatch):
    rules = []
    port = vision()
    port.model.norm.running_variance = "auto"
    port.model.norm.register_forward_pre_hook(lambda norm, _: rules.append(norm.running_variance))
    monkeypatch.setattr("paddle_compat._compare.recorded.Header.is_on_gpu", True)
    report = compare(port)
    assert set(rules) == {"unbiased"}
    assert port.model.norm.running_variance == "auto"
    # The numbers are still the CPU's, so the hint shows too.
    assert place(report) == ("norm._variance", "buffer", 0)
    assert "unbiased on a GPU, and this recording was made on a GPU" in report.first.hint
    assert "Paddle ran on a GPU, and the port on the CPU" in report.first.hint


class Checkpointed(Vision):
    def __init__(self):
        super().__init__()
        forward = self.gate.forward
        self.gate.forward = lambda x: checkpoint(forward, x, use_reentrant=False)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Vision().double(),
        lambda: Vision().eval(),
        lambda: torch.compile(Vision(), backend="eager"),
        lambda: with_layer(Vision(), "conv", torch.nn.Conv2d(2, 4, 3, padding=1)).to(
            memory_format=torch.channels_last
        ),
        Checkpointed,
    ],
    ids=["float64", "in eval mode", "compiled", "channels last", "checkpointed"],
)
def test_another_form_of_a_port_passes_and_can_fail(build):
    model = build()
    with torch.no_grad():
        assert compare(vision(model)).ok
    model.gate.slope = 1 / 6
    assert place(compare(vision(model))) == ("gate", "forward", 0)


def slope(value):
    model = Vision()
    model.gate.slope = value
    return vision(model)


def in_vision(name, layer):
    return vision(with_layer(Vision(), name, layer))


def in_text(name, layer):
    return text(with_layer(Text(), name, layer))


def with_dropout(function):
    model = Text()
    model.dropout = function
    return text(model)


def with_loss(loss_fn):
    port = vision()
    port.loss_fn = loss_fn
    return port


def frozen(name):
    port = vision()
    port.model.get_parameter(name).requires_grad_(False)
    return port


def clearing_to_none():
    port = text()
    port.update = lambda model, optimizer: [optimizer.step(), optimizer.zero_grad()]
    return port


def with_optimizer(build):
    port = text()
    port.optimizer = build(list(port.model.parameters()))
    return port


class Detach(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(x).detach()


class SteepTanh(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(x) + 0.001 * (x - x.detach())


def plain_with(layer, bias=True, paired=False):
    port = plain(torch.nn.Sequential(nn.Linear(3, 5), layer, torch.nn.Linear(5, 2, bias)))
    port.rename |= {"2": "1"} if paired else {}
    return port


MISTAKES = {
    "slope 1/6": (lambda: slope(1 / 6), "gate", "forward", 0, "slope=0.2"),
    "slope off by 0.1%": (lambda: slope(0.2002), "gate", "forward", 0, ""),
    "NaN": (lambda: slope(math.nan), "gate", "forward", 0, ""),
    "padding counted": (
        lambda: in_vision("pool", torch.nn.AvgPool2d(3, 2, 1)),
        *("pool", "forward", 0, "counts the padding"),
    ),
    "another shape, so that the port raises": (
        lambda: in_vision("pool", nn.AvgPool2D(3, 2)),
        *("pool", "forward", 0, "[3, 4, 2, 2]"),
    ),
    "in place on a shortcut": (
        lambda: in_vision("act", torch.nn.ReLU(inplace=True)),
        *("", "forward", 0, "act works in place"),
    ),
    "dropout's rate": (
        lambda: in_vision("drop", nn.Dropout(0.3, mode="downscale_in_infer")),
        *("drop", "forward", 0, "p is 0.25"),
    ),
    "dropout's axis": (
        lambda: in_vision("drop", nn.Dropout(0.25, 0, "downscale_in_infer")),
        *("drop", "forward", 0, "whole slices"),
    ),
    "no dropout": (
        lambda: in_vision("drop", torch.nn.Identity()),
        *("drop", "forward", 0, "Only Paddle draws"),
    ),
    "dropout's mode": (
        lambda: in_vision("drop", torch.nn.Dropout(0.25)),
        *("drop", "eval", 3, "downscale_in_infer"),
    ),
    "torch's norm": (
        lambda: in_vision("norm", torch.nn.BatchNorm2d(4)),
        *("norm.running_var", "buffer", 0, "unbiased"),
    ),
    "torch's tie": (
        lambda: with_loss(functools.partial(small_ports.vision_loss, maximum=torch.maximum)),
        *("loss_fn", "gradient", 0, "paddle_compat.maximum"),
    ),
    "twice the loss": (
        lambda: with_loss(lambda *args: 2 * small_ports.vision_loss(*args)),
        *("loss_fn", "loss", 0, "2 times"),
    ),
    "frozen": (lambda: frozen("hidden.bias"), "hidden.bias", "gradient", 0, "no gradient"),
    "AdamW's default decay": (lambda: vision(decay=0.01), "conv.weight", "update", 0, "decay"),
    "schedule": (lambda: vision(gamma=0.6), "conv.weight", "update", 1, "0.005, the port's 0.006"),
    "beta2": (lambda: vision(betas=(0.9, 0.99)), "conv.weight", "update", 1, "beta2=0.999"),
    "time first": (
        lambda: in_text("lstm", torch.nn.LSTM(4, 4)),
        *("lstm", "forward", 0, "batch_first=True"),
    ),
    "an epsilon too small to see": (
        lambda: in_text("norm", torch.nn.LayerNorm(4, eps=1.01e-6)),
        *("norm", "forward", 0, "epsilon is 1e-06"),
    ),
    "no functional dropout": (
        lambda: with_dropout(lambda x: x),
        *("", "forward", 0, "Only Paddle draws"),
    ),
    "dropout in eval mode": (
        lambda: with_dropout(torch.nn.functional.dropout),
        *("", "eval", 2, "training=self.training"),
    ),
    "gradients set to None": (clearing_to_none, "branch.weight", "update", 1, "set_to_none=False"),
    "a parameter left out": (
        lambda: with_optimizer(lambda p: torch.optim.SGD(p[:-1], 0.5, 0.9, weight_decay=0.01)),
        *("out.bias", "update", 0, "does not hold"),
    ),
    "extra dropout": (
        lambda: plain_with(torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Dropout(0.5))),
        *("1.1", "forward", 0, "Only the port draws"),
    ),
    "a layer's own backward": (
        lambda: plain_with(SteepTanh(), paired=True),
        "1",
        "gradient",
        0,
        "",
    ),
    "detached": (lambda: plain_with(Detach()), "0.weight", "gradient", 0, "the output of 0"),
    "no bias, where Paddle's is still 0": (
        lambda: plain_with(torch.nn.Tanh(), bias=False),
        *("3.bias", "gradient", 0, "Only Paddle has"),
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_located(mistake):
    build, *where, hint = MISTAKES[mistake]
    report = compare(build())
    assert place(report) == tuple(where), report
    assert report.first.error > report.first.limit
    assert hint in report.first.hint, report
    assert hint in str(report)


def test_nothing_after_a_mistake_is_blamed_for_it():
    report = compare(slope(1 / 6))
    assert [c.name for c in report.checks if (c.stage, c.verdict) == ("forward", "differs")] == [
        "gate"
    ]


def test_a_hint_gives_both_momenta_in_paddles_terms():
    port = vision()
    port.model.norm.momentum = 0.25
    assert "Paddle's momentum is 0.9, and the port's is 0.75." in compare(port).first.hint


def test_of_two_mistakes_the_earlier_is_first():
    port = in_vision("pool", torch.nn.AvgPool2d(3, 2, 1))
    port.model.norm.momentum = 0.5
    assert place(compare(port)) == ("pool", "forward", 0)


def test_rename_takes_a_function_and_maps_or_drops_layers():
    port = plain()
    port.rename = lambda key: key.replace("3.", "2.")
    assert compare(port).ok

    port = plain_with(SteepTanh(), paired=True)
    assert "the output of 1" in {check.what for check in compare(port).checks}
    port.rename |= {"2": "7"}
    with pytest.raises(ValueError, match="maps the layer '2' to '7', which the model lacks"):
        compare(port)

    port = slope(1 / 6)
    port.rename = {"gate": None}
    assert "whose input differs" in compare(port).first.what


def test_a_forgotten_rename_is_no_pass():
    port = plain()
    port.rename = None
    report = compare(port)
    assert not report.ok
    assert "pass rename" in report.first.hint


def test_half_precision_is_no_pass():
    port = plain()
    port.model.bfloat16()
    assert "compare in float32" in compare(port).first.hint


def test_outputs_that_the_default_loss_needs_must_be_there():
    class Short(Text):
        def forward(self, *batch):
            return super().forward(*batch)[0]

    assert place(compare(text(Short()))) == ("", "forward", 0)


def everything(port):
    """The identities and values of all that compare must leave as it was."""
    model, optimizer = port.model, port.optimizer
    tensors = [*model.parameters(), *model.buffers(), *(p.grad for p in model.parameters())]
    tensors += [x for state in optimizer.state.values() for x in state.values()]
    return copy.deepcopy(
        [
            [None if x is None else (id(x), x.data_ptr(), x.tolist()) for x in tensors],
            [
                (m.training, len(m._forward_hooks), len(m._forward_pre_hooks))
                for m in model.modules()
            ],
            optimizer.state_dict()["param_groups"],
            (id(vars(optimizer)["step"]), port.update.schedule.state_dict(), model.calls),
            (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
        ]
    )


class Counting(Vision):
    calls = 0

    def forward(self, images):
        self.calls += 1
        random.random(), np.random.random(700)
        return super().forward(images)


@pytest.mark.parametrize("failure", [None, RuntimeError, KeyboardInterrupt])
def test_everything_is_left_as_it_was(failure):
    port = vision(Counting(), gamma=0.5)
    update, calls = port.update, []
    port.model(torch.randn(3, 2, 4, 4))["logits"].sum().backward()
    port.optimizer.step()
    port.model.square.bias.grad = None
    port.model.eval().gate.train()

    @functools.wraps(update)
    def failing_update(model, optimizer):
        update(model, optimizer)
        calls.append(None)
        if failure and len(calls) == 2:
            raise failure("stop")

    port.update = failing_update
    before = everything(port)
    if failure:
        with pytest.raises(failure, match="stop"):
            compare(port)
    else:
        assert compare(port).ok
        assert len(calls) == 3
    assert everything(port) == before


def test_a_constant_that_a_layer_returns_is_left_as_it_was():
    class Constant(torch.nn.Module):
        value = torch.zeros(4, 5)

        def forward(self, x):
            return self.value

    port = plain_with(Constant(), paired=True)
    port.model.frozen = torch.fx.immutable_collections.immutable_list([1])
    assert place(compare(port)) == ("1", "forward", 0)
    assert not Constant.value.any()


def test_a_model_made_in_inference_mode_is_refused():
    with torch.inference_mode(), pytest.raises(ValueError, match="made in inference mode"):
        compare(plain())


def test_the_ports_own_error_is_raised():
    with pytest.raises(ZeroDivisionError):
        compare(with_loss(lambda *args: [small_ports.vision_loss(*args), 1 / 0]))


@pytest.mark.parametrize(
    ("build", "changes", "kind", "message"),
    [
        (vision, {"loss_fn": None}, ValueError, "made with a loss_fn"),
        (text, {"loss_fn": print}, ValueError, "made without a loss_fn"),
        (vision, {"loss_fn": 3}, TypeError, "loss_fn must be a function"),
        (vision, {"loss_fn": lambda *_: 1.0}, ValueError, "one element, not a float"),
        (vision, {"optimizer": None}, ValueError, "update needs an optimizer"),
        (vision, {"optimizer": "Adam"}, TypeError, "must be a torch optimizer"),
        (plain, {"optimizer": text().optimizer}, ValueError, "has no updates"),
        (plain, {"model": print}, TypeError, "must be a torch.nn.Module"),
        (plain, {"rename": 3}, TypeError, "rename must be"),
        (plain, {"model": Text()}, RuntimeError, "do not fit the model"),
        (plain, {"model": torch.nn.Sequential(nn.Linear(5, 3))}, RuntimeError, "has shape"),
    ],
)
def test_a_bad_argument(build, changes, kind, message):
    with pytest.raises(kind, match=f"(?s)paddle_compat.compare: .*{message}"):
        paddle_compat.compare(**vars(build()) | changes)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("probe", noise.PROBES)
def test_a_probe_moves_values_by_ulps_and_keeps_ties_and_bounds(probe, dtype):
    x = torch.randn(1000, dtype=dtype)
    moved = noise.nudged(torch.cat([x, x]), probe)
    assert moved[:1000].equal(moved[1000:])
    assert (
        1e-7 < ((moved[:1000] - x) / x).abs().mean() < ((moved[:1000] - x) / x).abs().max() < 5e-7
    )
    exact = torch.tensor([0, 1, -6, 0.5, math.inf], dtype=dtype)
    assert noise.nudged(exact, probe).equal(exact)
    assert noise.nudged(1 - torch.arange(1, 9, dtype=dtype) * 2**-24, probe).max() < 1


def test_a_summary_shows_any_one_element_and_any_swap():
    size = paddle_recorder.BLOCK + 3
    sums = torch.stack([summaries.sums_of(x) for x in torch.eye(size)])
    assert sums.abs().amax(1).min() >= 1
    assert torch.pdist(sums).min() > 0.03


@pytest.mark.every_torch
@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.BatchNorm2D(2),
        lambda: torch.nn.BatchNorm2d(2),
        lambda: torch.nn.GroupNorm(1, 2),
        lambda: torch.nn.LayerNorm(64),
        lambda: nn.Conv2D(2, 2, 1),
        lambda: torch.nn.Linear(64, 2),
    ],
)
def test_a_probe_moves_a_sum_whose_terms_cancel(build, device):
    def run(probe):
        torch.manual_seed(0)
        layer, x = build().to(device), torch.randn(2, 2, 64, 64).to(device)
        with long_sums.moved(probe):
            out = layer(x)
            (out[0] - out[1]).sum().backward()
        return out, layer.bias.grad

    out, gradient = run(None)
    moved_out, moved_gradient = run(noise.Probe(1, 1, moves_sums=True))
    torch.testing.assert_close(moved_out, out, rtol=1e-4, atol=1e-4)
    assert not gradient.any()
    assert 0 < moved_gradient.min() <= moved_gradient.max() < 0.01


def test_a_mask_hides_no_error():
    expected = torch.tensor([-1e9, -math.inf, 1.0, 2.0])
    found = expected + torch.tensor([0, 0, 0.01, 0])
    assert noise.Difference(found, expected).error == pytest.approx(0.005, rel=1e-3)


def test_a_jump_in_one_element_excuses_no_other():
    def is_noise(expected):
        difference = noise.Difference(torch.tensor([1.0, 1.0]), torch.tensor(expected))
        for probed in [1.0, 1.0], [0.0, 1.0], [1.0, 1.0]:
            difference.add_probe(torch.tensor(probed))
        return difference.is_noise

    assert is_noise([0.0, 1.0])
    assert not is_noise([0.0, 1.001])


def test_a_settled_running_mean_may_be_a_few_ulps_off_where_probes_move_it():
    ulp = 2.0**-34  # of the second element
    start = torch.tensor([0.75, 0.75 * 2**-10])
    found = start + torch.tensor([2**-24, 7 * ulp])
    for moved, is_noise in ([0, ulp], True), ([2**-24, 0], False):
        difference = noise.Difference(found, found + torch.tensor([0, 8 * ulp]), start)
        difference.add_probe(found + torch.tensor(moved))
        assert difference.is_noise == is_noise
