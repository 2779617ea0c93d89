"""The simulator's counts, on code whose cost is known."""

import pytest
import torch

import paddle_compat
from support import skips
from tools.cuda_sim.counting import counted

pytestmark = [pytest.mark.cuda, skips.needs_simulator]


def test_a_step_of_a_convolution():
    x, layer = torch.ones(1, 2, 4, 4, device="cuda"), torch.nn.Conv2d(2, 3, 1).cuda()
    upstream = torch.ones(3, device="cuda")
    with counted(layer.parameters()) as counts:
        out = layer(x).relu()
        torch.empty_like(out)[:0].sin()
        (out * out).sum((2, 3)).flatten().backward(upstream)
    assert counts.after_convolutions() == [["aten::add_ of the bias", "aten::relu", "aten::mul"]]
    assert counts.launches[-2:] == [
        "aten::convolution_backward of the weight",
        "aten::convolution_backward of the bias",
    ]
    assert len(counts.launches) == 11  # with the sum, two products, theirs, and relu's gradient
    assert (counts.waits, counts.saved_bytes) == ([], x.nbytes + out.nbytes)


@pytest.mark.parametrize("runs_kernels", [True, False])
def test_our_kernels_count_whether_they_run_or_not(runs_kernels):
    x = torch.full((8,), 1.5, device="cuda")
    with counted(runs_kernels=runs_kernels) as counts:
        paddle_compat.trunc_(x)
    assert ["Trunc" in name for name in counts.launches] == [True]
    assert x.tolist() == [1 if runs_kernels else 1.5] * 8


@pytest.mark.parametrize(
    ("call", "waits"),
    [
        (lambda x: x[0].item(), 1),
        (lambda x: x.tolist(), 1),
        (lambda x: x.nonzero(), 1),
        (lambda x: x[x > 0], 1),
        (lambda x: x[[0, 1]], 1),
        (lambda x: x.unique(), 1),
        (lambda x: x.new_tensor([1, 2]), 1),
        (lambda x: torch.cuda.synchronize(), 1),
        (lambda x: x.copy_(torch.ones(4), non_blocking=True), 1),
        (lambda x: x.copy_(torch.ones(4, pin_memory=True), non_blocking=True), 0),
        (lambda x: x[x.long()] * torch.tensor(2), 0),
    ],
)
def test_waits(call, waits):
    x = torch.ones(4, device="cuda")
    with counted() as counts:
        call(x)
    assert len(counts.waits) == waits
