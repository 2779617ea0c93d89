"""The host does not wait for a GPU, except for the size of a result that depends on the data."""

import pytest
import torch

import paddle_compat
from parity.layers import cases
from parity.layers.port import Port
from parity.layers.replay import recorded
from parity.optimizers import program_cases
from support import skips
from tools.cuda_sim.counting import counted

pytestmark = [pytest.mark.cuda, skips.needs_simulator]

ops = torch.ops.paddle_compat


@pytest.mark.parametrize("op", cases.OPS)
def test_functions_and_layers(op):
    found = []

    class Watched(Port):
        def call(self, *args):
            with counted() as counts:
                results = super().call(*args)
            found.append(counts.waits)
            return results

        def backward(self, *args):
            with counted() as counts:
                super().backward(*args)
            found.append(counts.waits)

    for case, _ in recorded("3.3.1", op)[:12]:
        Watched("3.3.1", "cuda").answer(case)
    assert found
    assert not any(found)


CLIPS = [
    paddle_compat.nn.ClipGradByValue(1),
    paddle_compat.nn.ClipGradByNorm(1),
    paddle_compat.nn.ClipGradByGlobalNorm(1),
]


@pytest.mark.parametrize("name", program_cases.OPTIONS)
def test_optimizers(name):
    weights = [torch.ones(size, device="cuda", requires_grad=True) for size in (2, 3)]
    for clip in CLIPS:
        kind = getattr(paddle_compat.optimizer, name)
        optimizer = kind(learning_rate=0.1, parameters=weights, grad_clip=clip)
        with counted() as counts:
            sum(each.sum() for each in weights).backward()
            optimizer.step()
        assert counts.waits == []


def waits(call, *arguments):
    with counted() as counts:
        call(*arguments)
    return counts.waits


@pytest.mark.parametrize("counts_on", ["cpu", "cuda"])
def test_suppression_waits_once_for_its_count(counts_on):
    boxes, scores = torch.rand(2, 5, 4, device="cuda"), torch.rand(2, 3, 5, device="cuda")
    counts = torch.tensor([1, 1], device=counts_on)
    anchors, sizes = boxes.new_ones(15, 4), torch.ones(2, 2, device=counts_on)
    proposals = (scores[..., None], scores.repeat(1, 4, 1)[..., None], sizes, anchors, anchors)
    calls = [
        (ops.nms, boxes[0], 0.5),
        (ops.multiclass_nms3, boxes, scores, None, 0.1, -1, 4),
        (ops.multiclass_nms3, boxes, scores[:, 0], counts, 0.1, -1, 4),
        (ops.matrix_nms, boxes, scores, 0.1, -1, 4),
        (ops.generate_proposals, *proposals, 9, 4, 0.5, 0, 0.5),
    ]
    assert [waits(*each) for each in calls] == [["aten::nonzero"]] * len(calls)


@pytest.mark.parametrize("lengths_on", ["cpu", "cuda"])
def test_ctc_and_regions_take_their_integers_from_anywhere(lengths_on):
    x, ones = (
        torch.ones(2, 2, 4, device="cuda"),
        torch.ones(2, dtype=torch.int32, device=lengths_on),
    )
    x.requires_grad_()

    def step():
        loss = paddle_compat.nn.functional.ctc_loss(x, ones[:, None], ones, ones, 0, "mean", True)
        (loss + ops.roi_align(x[:, None], x[0].detach(), ones).sum()).backward()

    assert waits(step) == []
