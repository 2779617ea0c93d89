"""paddle_compat.audit. The cases are those on which every supported torch has one rule."""

import gc
import inspect
import itertools
import math
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

import paddle_compat
from paddle_compat import audit
from support import skips
from support.arrays import assert_same_bits
from support.defaults import program_defaults


def leaf(*values, dtype=torch.float32, device="cpu"):
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)


def only_site(function, *arguments, version="2.6"):
    with audit(version) as report:
        function(*arguments)
    (site,) = report.sites
    return site


def counts(site):
    return site.elements, site.values_differ, site.gradients_differ


@pytest.mark.every_torch
def test_sites_and_table(device):
    x = leaf(0, 1, 1, 2, device=device)
    with audit() as report:
        line = inspect.currentframe().f_lineno
        for _ in range(3):
            x.trunc()
            torch.maximum(x, torch.ones(2, 1, device=device))
        (x / 0).clamp_(min=-5)
    found = [(s.file, s.line - line, s.op, s.calls, *counts(s)[:2]) for s in report.sites]
    assert found == [
        (__file__, 3, "maximum", 3, 24, 0),
        (__file__, 4, "clip", 1, 4, 3),
        (__file__, 2, "trunc", 3, 12, 0),
    ]
    assert report.sites[0].gradients_differ == 12
    summary, _, worst, other, limit, _ = str(report).splitlines()
    assert summary.startswith("Compared only ")
    assert all(op in summary for op in ("clip", "trunc", "atan2", "lerp", "maximum", "minimum"))
    assert summary.endswith("Paddle 2.6's rules matter at 2 of your 3 call sites.")
    assert limit.startswith("Nothing else was checked")
    assert worst.split()[1:] == ["maximum", "3", "24", "0", "12", "paddle_compat.maximum(x,", "y)"]
    assert f"test_audit.py:{line + 4}" in other
    assert other.endswith("paddle_compat.clip_(x, min=...)")


def test_the_programs_release_is_the_default():
    with program_defaults():
        paddle_compat.set_version("3.3")
        x = torch.ones(1, requires_grad=True)
        assert not only_site(torch.minimum, x, x.detach(), version=None).matters
        with paddle_compat.rules():
            torch.minimum(x, x.detach()).backward()
    assert x.grad.item() == 0.5  # in 2.6, the second operand wins a tie


def test_the_version_decides(device):
    x = leaf(1, 2, device=device)
    assert counts(only_site(torch.minimum, x, x.detach())) == (2, 0, 2)
    assert not only_site(torch.minimum, x, x.detach(), version="3.3").matters


def test_gradients_count_only_where_one_is_needed():
    x = leaf(1, 2)
    assert not only_site(torch.maximum, x.detach(), x.detach()).matters
    for mode in (torch.no_grad, torch.inference_mode):
        assert not only_site(mode()(torch.maximum), x, x).matters


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("function", [torch.atan2, lambda x, y: x.lerp(y, 0.9)])
def test_rounding_is_kept_apart(function, dtype, device):
    x, y = torch.randn(2, 5000, dtype=dtype, device=device, requires_grad=True)
    site = only_site(function, x, y)
    assert counts(site) == (5000, 0, 0)
    assert site.values_rounded + site.gradients_rounded > 0
    assert not site.matters


def test_other_rules_are_not_rounding():
    assert counts(only_site(torch.lerp, leaf(1e8, 2), leaf(1, 4), 1.0)) == (2, 1, 0)
    assert counts(only_site(torch.atan2, leaf(0, 1), leaf(0, 1))) == (2, 0, 1)
    assert counts(only_site(torch.maximum, torch.tensor([math.nan]), torch.ones(1))) == (1, 1, 0)


half = torch.ones(2, dtype=torch.float16)
whole = torch.tensor([1, 2])


@pytest.mark.every_torch
@pytest.mark.parametrize(
    ("call", "flag"),
    [
        (lambda: whole.atan2(whole), "dtype would change from float32 to float64"),
        (lambda: whole.clamp(0.5), "dtype would change from float32 to int64"),
        (lambda: whole.clamp(torch.tensor([[0]])), "shape would change from [1, 2] to [2]"),
        (lambda: leaf(1).lerp(leaf(2), leaf(0.5)), "weight would stop getting a gradient"),
        (lambda: leaf(1).clamp(max=leaf(0.5)), "max would stop getting a gradient"),
        (lambda: half.clamp(min=1e-9), "min = 1e-09 vanishes in float16"),
        (lambda: half.clamp(max=torch.tensor(1e5)), "max = 100000 overflows in float16"),
        (lambda: whole.clamp(2, 1), "would raise: paddle_compat::clip: min <= max must hold"),
        (lambda: whole.clamp(whole), "not compared: clip has no per-element bounds"),
        (lambda: torch.vmap(torch.trunc)(half), "not compared: its data is hidden"),
        (lambda: half.to("meta").trunc(), "not compared: its data is hidden"),
    ],
)
def test_flags(call, flag):
    with audit() as report:
        call()
    (found,) = report.sites[0].flags
    assert found.startswith(flag)
    assert found in str(report)


def train():
    torch.manual_seed(0)
    x = torch.randn(50).round().requires_grad_()
    average = torch.zeros(50)
    for reentrant in (False, True):
        with torch.autograd.set_detect_anomaly(True):
            out = checkpoint(lambda x: x.clamp(0).maximum(x * x), x, use_reentrant=reentrant)
            (out.atan2(x) * torch.rand(50)).sum().backward()
        average.lerp_(x.detach(), 0.9)
    return torch.stack([x.grad, average, torch.rand(50)]), average._version


@pytest.mark.every_torch
def test_nothing_changes():
    expected, version = train()
    with audit() as report:
        found = train()
    assert_same_bits(found[0], expected)
    assert found[1] == version
    assert {site.op for site in report.sites} == {"clip", "maximum", "atan2", "lerp"}


def test_a_reentrant_checkpoints_gradient_is_seen():
    def step():
        checkpoint(lambda x: x.maximum(x), leaf(1), use_reentrant=True).backward()

    assert only_site(step).gradients_differ == 1


def test_torchs_own_error_comes_through():
    with pytest.raises(RuntimeError, match="must match the size"), audit():
        torch.maximum(torch.ones(2), torch.ones(3))


def test_inside_rules_it_still_compares_with_torch():
    x = leaf(1)
    with paddle_compat.rules(), audit() as report:
        x.maximum(torch.ones(1)).backward()
    assert (x.grad.item(), report.sites[0].gradients_differ) == (0, 1)


@pytest.mark.slow
def test_memory_does_not_grow_with_calls():
    def run(calls):
        for step in range(calls):
            x = leaf(1, 2, dtype=torch.float16)
            x.clamp(min=1e-9 / (step + 1))
        gc.collect()
        sys._clear_type_cache()  # it holds names, up to a limit
        return tracemalloc.get_traced_memory()[0], weakref.ref(x)

    tracemalloc.start()
    try:
        with audit() as report:
            before, _ = run(1100)  # Python 3.10 gives a function a cache on its 1,024th call
            after, last = run(1000)
    finally:
        tracemalloc.stop()
    assert report.sites[0].calls == 2100
    assert after - before < 8000  # one pointer a call
    assert last() is None


@pytest.mark.every_torch
def test_compiled_code_warns():
    compiled = torch.compile(lambda x: x.clamp(0), fullgraph=True, backend="eager")
    with pytest.warns(UserWarning, match="paddle_compat.audit: .* compiled code"), audit():
        assert compiled(-torch.ones(1)).item() == 0


@pytest.mark.every_torch
@skips.needs_torchscript
def test_torchscript_warns():
    traced = torch.jit.trace(torch.trunc, torch.ones(1))
    with pytest.warns(UserWarning, match="paddle_compat.audit: .* TorchScript"), audit():
        traced(torch.ones(1))


@pytest.mark.every_torch
def test_torchs_own_lines_are_counted_apart():
    x = leaf(1, 2)
    with audit() as report:
        x.trunc().sum().backward()
        torch.optim.Adam([x]).step()
    assert sorted((site.op, site.in_torch) for site in report.sites) == [
        ("lerp", True),
        ("trunc", False),
    ]
    assert "at 0 of your 1 call site." in str(report)
    assert "torch's own code has 1 call site" in str(report)


def tie(_=None):
    return leaf(1).maximum(torch.ones(1)).item()


def in_a_thread():
    with ThreadPoolExecutor() as pool:
        return pool.submit(tie).result()


def in_a_worker():
    options = {"num_workers": 1, "multiprocessing_context": "fork"}
    return next(iter(DataLoader([0], collate_fn=tie, **options)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("work", [in_a_thread, in_a_worker])
def test_work_elsewhere_is_no_all_clear(work):
    with audit() as report:
        assert work() == 1
    assert str(report).startswith("Nothing was checked")
    assert "other threads, other processes, DataLoader workers" in str(report)


def test_calls_out_of_reach_are_no_all_clear():
    with audit() as report:
        torch.vmap(torch.trunc)(half)
    assert str(report).startswith("Nothing was compared")


@pytest.mark.parametrize(
    "call",
    [
        "x.clamp(min, max)",
        "x.clamp(max=max)",
        "x.clamp_(min)",
        "x.atan2_(y)",
        "x.lerp_(y, weight)",
    ],
)
def test_the_replacement_runs(call):
    def names():
        tensors = torch.tensor([[0.0, 5.0], [1.0, 2.0], [1.0, 2.0], [3.0, 4.0], [0.5, 0.25]])
        found = zip(["x", "y", "min", "max", "weight"], tensors, strict=True)
        return dict(found, paddle_compat=paddle_compat)

    with audit() as report:
        expected = eval(call, names())
    replacement = report.sites[0].replacement.removeprefix("x = ")
    torch.testing.assert_close(eval(replacement, names()), expected)


@pytest.mark.parametrize(
    "call", [lambda: whole.clamp(2, 1), lambda: whole.byte().maximum(whole.byte())]
)
def test_no_replacement_is_given_that_would_raise(call):
    assert only_site(call).replacement == ""


@pytest.mark.parametrize("function", [torch.maximum, torch.atan2, lambda x, y: x.lerp(y, 0.3)])
def test_it_needs_at_most_six_times_a_results_memory(function):
    x, y = torch.randn(2, 512, 1024).unbind()
    x, y = x.requires_grad_(), y[:1].requires_grad_()
    with torch.profiler.profile(profile_memory=True) as profile:
        site = only_site(function, x, y)
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    peak = max(itertools.accumulate(event.nbytes() for event in events))
    assert site.elements == x.numel()
    assert x.nbytes <= peak <= 6 * x.nbytes


def test_a_large_call_is_counted_whole():
    rows, columns = torch.arange(301.0).reshape(-1, 1), torch.arange(97.0)
    assert counts(only_site(torch.maximum, rows.requires_grad_(), columns)) == (301 * 97, 0, 97)
