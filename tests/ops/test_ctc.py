"""The CTC loss, against the sum over every path. Paddle's answers are in the layers' tests."""

import itertools

import numpy as np
import pytest
import torch

from paddle_compat.nn import functional
from support import skips
from support.arrays import to_array, to_tensor


def by_paths(logits, label, blank):
    """One sequence's loss and gradient. Both are 0 if no path spells the label."""
    probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    steps, occupancy, total = np.arange(len(logits)), np.zeros_like(logits), 0
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        if [each for each, _ in itertools.groupby(path) if each != blank] == list(label):
            chance = probabilities[steps, list(path)].prod()
            occupancy[steps, list(path)] += chance
            total += chance
    return (-np.log(total), probabilities - occupancy / total) if total else (0, occupancy)


def losses_and_gradient(logits, *integers, upstream, device, blank=0):
    x = to_tensor(logits, device).requires_grad_()
    losses = functional.ctc_loss(x, *(to_tensor(each, device) for each in integers), blank, "none")
    losses.backward(to_tensor(upstream.astype(logits.dtype), device))
    return to_array(losses), to_array(x.grad)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
@pytest.mark.parametrize("blank", [0, 2])
def test_every_length(blank, dtype, tolerance, device):
    random = np.random.default_rng(blank)
    steps, lengths = np.array(list(itertools.product(range(6), range(4)))).T.copy()
    logits = random.normal(size=(5, len(steps), 3)).astype(dtype)
    labels = (blank + random.integers(1, 3, (len(steps), 3))) % 3
    labels[np.arange(3) >= lengths[:, None]] = -7  # what lies beyond a length is never read
    upstream = random.normal(size=len(steps))
    losses, gradient = losses_and_gradient(
        logits, labels, steps, lengths, upstream=upstream, device=device, blank=blank
    )
    for n, (count, length) in enumerate(zip(steps, lengths, strict=True)):
        loss, slopes = by_paths(logits[:count, n].astype("float64"), labels[n, :length], blank)
        np.testing.assert_allclose(losses[n], loss, tolerance)
        np.testing.assert_allclose(gradient[:count, n], slopes * upstream[n], 0, tolerance)
        assert not gradient[count:, n].any()


def test_more_states_and_classes_than_a_block_has_threads(device):
    """With as many steps as the label is long, and no repeat, the label is the only path."""
    label = np.arange(130) % 7 + 250
    logits = np.random.default_rng(0).normal(size=(130, 1, 260))
    count = np.array([130])
    losses, gradient = losses_and_gradient(
        logits, label[None], count, count, upstream=np.ones(1), device=device
    )
    probabilities = np.exp(logits[:, 0]) / np.exp(logits[:, 0]).sum(1, keepdims=True)
    np.testing.assert_allclose(losses, [-np.log(probabilities[range(130), label]).sum()], 1e-13)
    np.testing.assert_allclose(gradient[:, 0], probabilities - np.eye(260)[label], 0, 1e-11)


@pytest.mark.cuda
@skips.fails_on_the_device
@pytest.mark.parametrize(
    "change",
    [
        {"labels": [[1, 3]]},
        {"labels": [[-(2**40), 1]]},
        {"input_lengths": [5]},
        {"input_lengths": [-1]},
        {"label_lengths": [2**62]},
        {"label_lengths": [-1]},
    ],
    ids=str,
)
def test_a_gpu_refuses_what_is_out_of_range_and_does_not_read_it(change):
    usual = {"labels": [[1, 2]], "input_lengths": [4], "label_lengths": [2]}
    integers = [torch.tensor(each, device="cuda") for each in (usual | change).values()]
    x = torch.zeros(4, 1, 3, device="cuda")
    with pytest.raises(RuntimeError, match="labels must be from 0 to 2, input_lengths from 0 to 4"):
        functional.ctc_loss(x, *integers)
    assert not torch.ops.paddle_compat.warpctc_grad(x, x.new_ones(1), *integers).any()


@pytest.mark.cuda
def test_what_the_host_holds_is_refused_there():
    x, one = torch.zeros(4, 1, 3, device="cuda"), torch.tensor([1])
    with pytest.raises(RuntimeError, match="input_lengths must be from 0 to 4, but one is 5"):
        functional.ctc_loss(x, one[None], one * 5, one)
    with pytest.raises(RuntimeError, match="blank must be from 0 to 2, but it is 3"):
        functional.ctc_loss(x, one[None], one, one, blank=3)
