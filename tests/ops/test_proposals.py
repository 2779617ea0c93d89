"""nms and an R-CNN's proposals. Real Paddle's answers are in the tests of the converters."""

import numpy as np
import pytest
import torch

import paddle_compat  # noqa: F401 (it registers the operators)
from support import detection, dynamic
from support.arrays import to_array, to_tensor

ops = torch.ops.paddle_compat


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [0, 1, 64, 65, 300])
def test_nms(count, dtype, device):
    random = np.random.default_rng(count)
    low = random.integers(0, 12, (count, 2))  # so that boxes touch, coincide or are inverted
    boxes = np.concatenate([low, low + random.integers(-1, 6, low.shape)], 1).astype(dtype)
    boxes[7::50, 1] = np.nan
    kept = ops.nms(to_tensor(boxes, device).T.contiguous().T, 0.25)
    assert (kept.dtype, kept.device.type) == (torch.int64, device)
    assert kept.tolist() == detection.plain_nms(boxes, 0.25)


def draw_rpn(random, height=2, width=3):
    """Scores that tie, deltas, the images' sizes, anchors and variances."""
    low = random.uniform(-3, 14, (height * width * 3, 2))
    anchors = np.concatenate([low, low + random.uniform(1, 12, low.shape)], 1)
    return [
        random.integers(0, 9, (2, 3, height, width)) / 8,
        random.normal(size=(2, 12, height, width)) / 2,
        random.choice([1.0, 12, 17, 25], (2, 2)),
        anchors,
        np.ones_like(anchors),
    ]


def expected_proposals(arrays, settings, device="cpu"):
    images = zip(*arrays[:3], strict=True)
    found = [detection.proposals(*each, arrays[3], *settings, device) for each in images]
    rows = np.concatenate(found)
    return rows[:, :4], rows[:, 4:], np.array(list(map(len, found)), "int32")


def test_generate_proposals(device):
    random, found = np.random.default_rng(0), 0
    choices = [[0, 12, 99], [0, 5], [0.125, 0.75], [0.0, 3.0], [1.0, 1.0, 0.5], [False, True]]
    for _ in range(30):
        arrays, settings = draw_rpn(random), [random.choice(each).item() for each in choices]
        tensors = [to_tensor(each, device).requires_grad_() for each in arrays]
        results = ops.generate_proposals(*tensors, *settings)
        for ours, theirs in zip(results, expected_proposals(arrays, settings, device), strict=True):
            np.testing.assert_allclose(to_array(ours), theirs, rtol=0, atol=1e-12, strict=True)
            assert (ours.requires_grad, ours.device.type) == (False, device)
        found += len(results[0])
    assert found > 150


def of_anchors(anchors, threshold, device="cpu", **options):
    """The proposals among these boxes, which are best first."""
    anchors = torch.tensor(anchors, device=device)
    scores = -torch.arange(float(len(anchors)), device=device).reshape(1, -1, 1, 1)
    deltas, size = scores.new_zeros(1, anchors.numel(), 1, 1), scores.new_full([1, 2], 99)
    tensors = (scores, deltas, size, anchors, torch.ones_like(anchors))
    return ops.generate_proposals(*tensors, 0, 0, threshold, 1, **options)[0].tolist()


def test_a_gap_of_under_a_pixel_follows_the_device(device):
    # On a GPU they share half a pixel of the three and a half that they cover.
    kept = of_anchors([[0, 0, 1, 0], [1.5, 0, 2.5, 0]], 0.125, device)
    assert len(kept) == {"cpu": 2, "cuda": 1}[device]


@pytest.mark.parametrize(("version", "expected"), [("1.8", []), ("2.0", [[0, 0, 0, 0]])])
def test_a_box_of_nan_is_no_proposal(version, expected):
    assert of_anchors([[0, 0, torch.nan, 9]], 0.5, version=version) == expected


def squares(sides, device="cpu"):
    return torch.tensor([[0, 0, side, side] for side in sides], dtype=torch.float32, device=device)


def test_distribute_fpn_proposals(device):
    boxes = squares([448, 111, torch.nan, 224, torch.inf, 112, -300, 223], device)
    counts = torch.tensor([3, 0, 5], device=device)
    *levels, restore = ops.distribute_fpn_proposals(boxes, counts, 2, 5, 4, 224, False)
    by_level = [[1, 2, 6], [5, 7], [3], [0, 4]]
    torch.testing.assert_close(levels[:4], [boxes[each] for each in by_level], equal_nan=True)
    assert [each.tolist() for each in levels[4:]] == [[2, 0, 1], [0, 0, 2], [0, 0, 1], [1, 0, 1]]
    torch.testing.assert_close(torch.cat(levels[:4])[restore[:, 0]], boxes, equal_nan=True)


def test_a_box_just_under_a_levels_scale_follows_the_device(device):
    boxes, counts = squares([224 - 2**-13], device).double(), torch.tensor([1])
    results = ops.distribute_fpn_proposals(boxes, counts, 3, 4, 4, 224, False)
    assert len(results[1]) == {"cpu": 1, "cuda": 0}[device]


def test_distributing_no_boxes(device):
    boxes, counts = torch.ones(0, 4, device=device), torch.tensor([0, 0])
    results = ops.distribute_fpn_proposals(boxes, counts, 3, 4, 4, 224)
    assert [each.shape for each in results] == [(0, 4), (0, 4), (2,), (2,), (0, 1)]


def test_collecting_keeps_ties_in_order_and_images_that_have_no_box(device):
    boxes = [squares([1, 2, 3], device), squares([4, 5], device)]
    scores = [
        torch.tensor(each, device=device) for each in ([[0.5], [0.25], [0.5]], [[1.0], [0.5]])
    ]
    counts = [torch.tensor([2, 0, 1]), torch.tensor([0, 0, 2])]
    out, found = ops.collect_fpn_proposals(boxes, scores, counts, 3)
    assert (out[:, 2].tolist(), found.tolist()) == ([1, 4, 3], [1, 0, 2])


RPN = list(map(to_tensor, draw_rpn(np.random.default_rng(0))))
BOXES, COUNTS = torch.ones(3, 4), torch.tensor([1, 2])


def rpn_with(position, tensor):
    return (*RPN[:position], tensor, *RPN[position + 1 :], 9, 9, 0.5, 1)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("nms", (BOXES.T, 0.5), "boxes must have 4 numbers for each box"),
        ("greedy_survivors", (BOXES[None], torch.ones(1, 2).bool(), 0.5), r"shape \[1, 3\]"),
        ("generate_proposals", rpn_with(0, RPN[0][0]), "scores must have 4 axes"),
        ("generate_proposals", rpn_with(1, RPN[0]), r"bbox_deltas .* \[2, 12, 2, 3\]"),
        ("generate_proposals", rpn_with(2, RPN[2][:1]), r"im_shape .* \[2, 2\]"),
        ("generate_proposals", rpn_with(3, BOXES), "anchors must have 4 numbers for each of"),
        ("generate_proposals", rpn_with(4, BOXES), "variances must have 4 numbers for each of"),
        ("distribute_fpn_proposals", (BOXES, COUNTS + 1, 2, 5, 4, 9), "must share out 3 boxes"),
        ("distribute_fpn_proposals", (BOXES, BOXES[0], 2, 5, 4, 9), "a vector of integers"),
        ("distribute_fpn_proposals", (BOXES, COUNTS, 2, 2**30, 4, 9), "from 2 to 65"),
        ("distribute_fpn_proposals", (BOXES, COUNTS, 2, 5, 4, 0), "refer_scale must be from 1"),
        ("collect_fpn_proposals", ([BOXES], [], [COUNTS], 2), "they have 1, 0 and 1"),
        ("collect_fpn_proposals", ([BOXES], [BOXES], [COUNTS], 2), r"rois .* \[12, 4\]"),
        ("collect_fpn_proposals", ([BOXES], [BOXES[:, 0]], [COUNTS], -1), "top_n must be from 0"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(RuntimeError, match=f"paddle_compat::{name}: .*{message}"):
        getattr(ops, name)(*arguments)


class FirstStage(torch.nn.Module):
    """Each step takes as many boxes as the data have left."""

    def forward(self, scores, deltas, size, anchors, variances):
        ops = torch.ops.paddle_compat
        boxes, best, counts = ops.generate_proposals(
            scores, deltas, size, anchors, variances, 12, 8, 0.5, 1.0
        )
        boxes, counts = ops.collect_fpn_proposals([boxes], [best], [counts], 10)
        boxes = ops.box_clip(boxes, torch.cat([size, size[:, :1]], 1) * 4, counts)
        levels = ops.distribute_fpn_proposals(boxes, counts, 2, 3, 3, 1)
        codes = torch.stack([boxes, boxes], 1) / 9
        decoded = ops.box_coder(boxes, None, codes, "decode_center_size", False, 1)
        pooled = ops.roi_align(deltas, levels[1], levels[3], 2, 2)
        kept = ops.matrix_nms(boxes[None], boxes.t()[None], 0.0, 5, 5)
        return levels[0], levels[4], decoded, pooled, kept[0]


@pytest.mark.slow
@pytest.mark.parametrize("way", dynamic.WAYS)
def test_sizes_stay_dynamic(way):
    random = np.random.default_rng(1)
    calls = [tuple(map(to_tensor, draw_rpn(random, *size))) for size in [(4, 5), (6, 7)]]
    module = dynamic.converted(way, FirstStage(), calls[0], [[2, 3], [2, 3], [], [0], [0]])
    for arguments in calls:
        torch.testing.assert_close(module(*arguments), FirstStage()(*arguments))
