"""Priors, decoding and NMS by class. Real Paddle's answers are in the tests of the converters."""

import numpy as np
import pytest
import torch

import paddle_compat
from parity.converters import replay
from support import detection, dynamic, skips
from support.arrays import to_array, to_tensor

ops = torch.ops.paddle_compat
ANCHORS = [10, 13, 33, 23]


@pytest.mark.parametrize(("clip", "iou_aware"), [(False, False), (True, False), (True, True)])
def test_yolo_box(clip, iou_aware, device):
    x = np.random.default_rng(0).normal(size=(2, 16 + 2 * iou_aware, 3, 4))
    sizes = np.array([[48, 64], [100, 75]], "int32")
    settings = (ANCHORS, 3, 0.375, 16, clip, 1.25, iou_aware, 0.25)
    results = ops.yolo_box(to_tensor(x, device), to_tensor(sizes, device), *settings)
    for ours, expected in zip(results, detection.yolo_box(x, sizes, *settings), strict=True):
        assert 0 < np.count_nonzero(expected) < expected.size
        assert ours.is_contiguous()
        np.testing.assert_allclose(to_array(ours), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("version", "right"), [("1.8", [60, 140]), ("2.0", [30, 70])])
def test_yolo_box_took_the_grid_for_a_square(version, right, device):
    # By hand: the centres are half a cell in, and a box is half a cell wide. A cell is 80 or 40.
    x, size = torch.zeros(1, 6, 1, 2, device=device), torch.tensor([[20, 80]], device=device)
    boxes, scores = ops.yolo_box(x, size, [4, 4], 1, 0.5, 8, False, version=version)
    assert boxes[0, :, 2].tolist() == right
    assert scores.tolist() == [[[0.25], [0.25]]]  # a confidence on the threshold passes


def test_yolo_box_has_gradients(device):
    x = torch.randn(1, 7, 2, 1, dtype=torch.float64, device=device, requires_grad=True)
    size = torch.tensor([[64, 32]], device=device)
    assert torch.autograd.gradcheck(
        lambda x: ops.yolo_box(x, size, [4, 6], 1, 0.01, 16, True, 1.25, True), x
    )


def draw_nms(random, by_region):
    """On coarse lattices, so that scores tie, and boxes touch, coincide or are inverted."""
    counts = random.integers(0, 12, 2)
    shape = (counts.sum(), 3) if by_region else (2, counts[0])
    low = random.integers(0, 4, (*shape, 2))
    boxes = np.concatenate([low, low + random.integers(-1, 6, low.shape)], -1) / 2
    scores = random.integers(0, 9, shape if by_region else (2, 3, counts[0])) / 8
    choices = [[-1.0, 0.25], [-1, -1, 0, 5], [-1, -1, 0, 3, 8], [0.0, 0.25, 0.75], [False, True]]
    settings = [random.choice(each).item() for each in [*choices, [1.0, 0.5], [-1, 0, 2]]]
    return boxes, scores, counts if by_region else None, *settings


@pytest.mark.parametrize("by_region", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nms(by_region, dtype, device):
    random, found = np.random.default_rng(0), 0
    for _ in range(80):
        boxes, scores, counts, *settings = draw_nms(random, by_region)
        arrays = boxes.astype(dtype), scores.astype(dtype)
        expected = detection.multiclass_nms3(*arrays, counts, *settings, device)
        tensors = [to_tensor(each, device) for each in arrays]
        counts = to_tensor(counts, device) if by_region else None
        results = ops.multiclass_nms3(*tensors, counts, *settings)
        assert tuple(each.tolist() for each in results) == expected
        assert [each.dtype for each in results] == [tensors[0].dtype, torch.int32, torch.int32]
        assert {each.device.type for each in results} == {device}
        found += len(results[0])
    assert found > 150


@pytest.mark.parametrize(("by_region", "eta"), [(False, 1.0), (True, 0.9921875)])
def test_nms_of_more_boxes_than_a_block_has_threads(by_region, eta, device):
    random = np.random.default_rng(0)
    low = random.integers(0, 6, (600, 2))
    boxes = np.concatenate([low, low + random.integers(3, 6, low.shape)], 1).astype("float32")
    scores = random.integers(1, 99, 600).astype("float32")
    arrays = (boxes[:, None], scores[:, None]) if by_region else (boxes[None], scores[None, None])
    counts = np.array([20, 560]) if by_region else None  # the last rows belong to no image
    settings = (0.0, 550, 40, 0.625, True, eta, -1)
    tensors = [None if each is None else to_tensor(each, device) for each in (*arrays, counts)]
    results = ops.multiclass_nms3(*tensors, *settings)
    expected = detection.multiclass_nms3(*arrays, counts, *settings, device)
    assert tuple(each.tolist() for each in results) == expected


@pytest.mark.cuda
@skips.fails_on_the_device
@pytest.mark.parametrize("counts", [[2, 2], [-1, 4], [2**63 - 1, 2**63 - 1]])
def test_counts_on_a_gpu_are_checked_there(counts):
    boxes, counts = torch.ones(3, 2, 4, device="cuda"), torch.tensor(counts, device="cuda")
    with pytest.raises(RuntimeError, match="rois_num must share out at most 3 boxes"):
        ops.multiclass_nms3(boxes, boxes[..., 0], counts, 0.5, -1, -1)
    with pytest.raises(RuntimeError, match="boxes_num must share out 3 boxes"):
        ops.box_clip(boxes[:, 0], boxes.new_ones(2, 3), counts)


def apart(count, device="cpu"):
    """One image's boxes, none of which overlap."""
    left = 2.0 * torch.arange(count, device=device)
    return torch.stack([left, left, left + 1, left + 1], -1)[None]


@pytest.mark.parametrize(
    ("change", "has_gpu_kernel"),
    [
        ({}, True),
        ({"nms_top_k": 4096, "version": "2.5"}, True),
        ({"version": "2.4"}, False),
        ({"nms_top_k": 4097}, False),
        ({"nms_top_k": -1}, False),
        ({"keep_top_k": -1}, False),
        ({"nms_eta": 0.5}, False),
        ({"rois_num": torch.tensor([2])}, False),
    ],
    ids=str,
)
def test_nms_orders_by_score_on_a_gpu_and_by_class_on_the_cpu(change, has_gpu_kernel, device):
    scores = torch.tensor([[[1.0, 3], [4, 3]]], device=device)
    usual = {"rois_num": None, "score_threshold": 0, "nms_top_k": 4, "keep_top_k": 4}
    out = ops.multiclass_nms3(apart(2, device), scores, **usual | change, background_label=-1)[0]
    by_class, by_score = [[0, 3], [0, 1], [1, 4], [1, 3]], [[1, 4], [0, 3], [1, 3], [0, 1]]
    assert out[:, :2].tolist() == (by_score if device == "cuda" and has_gpu_kernel else by_class)


@pytest.mark.parametrize(
    ("boxes", "kept"),
    [
        ([[0, 0, 2, 2], [2, 0, 0, 2]], {"cpu": 2, "cuda": 1}),
        ([[1, 1, 1, 1], [1, 1, 1, 1]], {"cpu": 1, "cuda": 2}),
    ],
    ids=["inverted", "no area"],
)
def test_nms_of_degenerate_boxes(boxes, kept, device):
    boxes = torch.tensor([boxes], dtype=torch.float32, device=device)
    scores = torch.ones(1, 1, 2, device=device)
    counts = ops.multiclass_nms3(boxes, scores, None, 0, 2, 2, background_label=-1)[2]
    assert counts.tolist() == [kept[device]]


@pytest.mark.cuda
@pytest.mark.parametrize(("version", "by_score"), [("2.4", False), ("2.6", True)])
def test_a_loaded_nms_follows_its_release_on_a_gpu(version, by_score, tmp_path):
    replay.save(replay.answers("detection")["detection/nms3_limits/2.6.2"], tmp_path)
    model = paddle_compat.load_model(tmp_path / "model", version=version).cuda()
    scores = torch.tensor([[[1.0, 3], [0, 0], [4, 2]]], device="cuda")
    rows = next(each for each in model(apart(2, "cuda"), scores) if each.is_floating_point())
    assert rows[:, 1].tolist() == ([4, 3, 2, 1] if by_score else [3, 1, 4, 2])


def test_nms_that_finds_nothing(device):
    arguments = (apart(2, device), torch.zeros(1, 3, 2, device=device), None, 0.5, -1, -1)
    out, index, counts = ops.multiclass_nms3(*arguments)
    assert (out.shape, index.shape, counts.tolist()) == ((0, 6), (0, 1), [0])
    assert ops.multiclass_nms3(*arguments, return_index=False)[0].tolist() == [[-1]]


def test_nms_ranks_in_float32_but_keeps_the_scores(device):
    scores = 0.5 + 1e-12 * torch.arange(4, dtype=torch.float64, device=device).reshape(1, 2, 2)
    boxes = apart(2, device).double()
    out = ops.multiclass_nms3(boxes, scores, None, 0.5, -1, 2, background_label=-1)[0]
    assert out[:, 1].tolist() == scores.flatten()[1:3].tolist()


def test_nms_drops_a_score_of_nan(device):
    scores = torch.tensor([[[torch.nan, 0.5, torch.inf, torch.nan]]], device=device)
    index = ops.multiclass_nms3(apart(4, device), scores, None, -1, -1, -1, background_label=-1)[1]
    assert index.tolist() == [[2], [1]]


def test_nms_keeps_labels_that_a_half_type_cannot_hold(device):
    scores = torch.zeros(1, 258, 1, dtype=torch.bfloat16, device=device)
    scores[0, 257] = 0.5
    out = ops.multiclass_nms3(apart(1, device).bfloat16(), scores, None, 0, -1, -1)[0]
    assert out.tolist() == [[257, 0.5, 0, 0, 1, 1]]


def test_nms_sends_gradients_to_what_it_keeps(device):
    boxes = apart(2, device).requires_grad_()
    scores = torch.tensor([[[0.25, 0.75]]], device=device, requires_grad=True)
    ops.multiclass_nms3(boxes, scores, None, 0.5, -1, -1, background_label=-1)[0].sum().backward()
    assert (boxes.grad.tolist(), scores.grad.tolist()) == ([[[0] * 4, [1] * 4]], [[[0, 1]]])


def test_matrix_nms(device):
    random, found = np.random.default_rng(0), 0
    choices = [[0.0, 0.25], [-1, 0, 5], [-1, -1, 0, 6], [0.0, 0.25], [False, True], [2.0], [-1, 1]]
    for _ in range(25):
        low = random.uniform(0, 3, (2, 8, 2))
        boxes = np.concatenate([low, low + random.uniform(1, 3, low.shape)], -1)
        scores = random.integers(0, 9, (2, 3, 8)) / 8
        settings = [random.choice(each).item() for each in choices]
        images = [
            detection.matrix_nms(*pair, *settings) for pair in zip(boxes, scores, strict=True)
        ]
        rows = [(c, s, 8 * image + i) for image, each in enumerate(images) for c, s, i in each]
        tensors = to_tensor(boxes, device), to_tensor(scores, device)
        out, index, counts = ops.matrix_nms(*tensors, *settings)
        assert counts.tolist() == list(map(len, images))
        assert index.tolist() == [[i] for *_, i in rows]
        expected = [[c, score, *boxes.reshape(-1, 4)[i]] for c, score, i in rows]
        np.testing.assert_allclose(to_array(out), np.reshape(expected, (-1, 6)), atol=1e-14)
        found += len(rows)
    assert found > 150


def test_matrix_nms_holds_the_decay_constant_in_its_gradient():
    boxes = torch.tensor([[[0.0, 0, 4, 1], [0, 0, 1, 1]]], requires_grad=True)  # an IoU of 1/4
    scores = torch.tensor([[[1.0, 0.5]]], requires_grad=True)
    ops.matrix_nms(boxes, scores, 0, -1, -1, background_label=-1)[0][:, 1].sum().backward()
    assert (scores.grad.tolist(), boxes.grad.any()) == ([[[1, 0.75]]], False)


def test_matrix_nms_of_nan_and_of_no_boxes(device):
    boxes, scores = apart(3, device), torch.tensor([[[0.75, torch.nan, 0.5]]], device=device)
    boxes[0, 0, 0] = torch.nan
    out = ops.matrix_nms(boxes, scores, 0, -1, -1, background_label=-1)[0]
    assert out[:, 1].tolist() == [0.75, 0.5]
    out, index, counts = ops.matrix_nms(boxes[:, :0], scores[..., :0], 0, -1, -1)
    assert (out.shape, index.shape, counts.tolist()) == ((0, 6), (0, 1), [0])


def test_decoding_undoes_encoding(device):
    priors, targets = (torch.rand(rows, 4, device=device).cumsum(1) for rows in (3, 5))
    codes = ops.box_coder(priors, None, targets, variance=[0.1, 0.1, 0.2, 0.2])
    variances = priors.new_tensor([0.1, 0.1, 0.2, 0.2]).expand(3, 4)
    decoded = ops.box_coder(priors, variances, codes, "decode_center_size")
    torch.testing.assert_close(decoded, targets[:, None].expand(5, 3, 4))


@pytest.mark.parametrize("autocast", [False, True])
def test_anchors_of_a_half_type_are_rounded_once(autocast, device):
    x = torch.empty(1, 1, 1, 300, dtype=torch.bfloat16, device=device)
    with torch.autocast(device, x.dtype, enabled=autocast):
        anchors, variances = ops.anchor_generator(x, [3.0], [1.0], [1.0] * 4, [3.0, 3.0])
    expected = 3 * torch.arange(300.0, device=device)  # each anchor is its cell
    assert torch.equal(anchors[0, :, 0, 0], expected if autocast else expected.to(x.dtype))
    assert (variances.shape, variances.dtype) == (anchors.shape, anchors.dtype)


MAP, BOXES, FOUR = torch.ones(1, 1, 2, 2), torch.ones(3, 4), [1.0] * 4
DECODE = "decode_center_size"


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("prior_box", (MAP[0], MAP, [1.0], None, None, FOUR), "x must have 4 axes"),
        ("prior_box", (MAP, MAP[0], [1.0], None, None, FOUR), "image must have 4 axes"),
        ("prior_box", (MAP, MAP, [], None, None, FOUR), "from 1 to 4096 boxes, but it has 0"),
        ("prior_box", (MAP, MAP, [1.0], FOUR, None, FOUR), "max_sizes must have 1 numbers or"),
        ("prior_box", (MAP, MAP, [1.0], None, [0.0], FOUR), "aspect_ratios must be positive"),
        ("prior_box", (MAP, MAP, [1.0], None, FOUR * 2000, FOUR), "at most 4096 numbers"),
        ("prior_box", (MAP, MAP, [1.0], None, None, [1.0]), "variances must have 4 numbers"),
        ("density_prior_box", (MAP, MAP, [1], FOUR, FOUR, FOUR), "densities must have 4 numbers"),
        ("density_prior_box", (MAP, MAP, [2**32], [1.0], FOUR, FOUR), "densities must be from 1"),
        ("density_prior_box", (MAP, MAP, [99], [1.0], [1.0], FOUR), "but it has 9801"),
        ("anchor_generator", (MAP, FOUR, FOUR, FOUR, [8.0]), "stride must have 2 numbers"),
        ("box_coder", (BOXES, None, BOXES, "other"), "code_type must be one of"),
        ("box_coder", (BOXES, None, BOXES, DECODE), "target_box must have 3 axes"),
        ("box_coder", (BOXES, None, BOXES[:, None], DECODE), "3 codes along axis 1"),
        ("box_coder", (BOXES, None, BOXES[None], DECODE, True, 2), "axis must be from 0 to 1"),
        ("box_coder", (BOXES, BOXES[:1], BOXES), "prior_box_var must have prior_box's shape"),
        ("box_clip", (BOXES, torch.ones(1, 2), torch.tensor([3])), r"im_info .* \[1, 3\]"),
        ("box_clip", (BOXES, torch.ones(1, 3), torch.tensor([4])), "must share out 3 boxes"),
        ("iou_similarity", (BOXES, BOXES.T), "y must have 4 numbers for each box"),
        ("matrix_nms", (BOXES[None], BOXES, 0, -1, -1), "scores must have 3 axes"),
    ],
)
def test_the_other_operators_refuse(name, arguments, message):
    with pytest.raises(RuntimeError, match=f"paddle_compat::{name}: .*{message}"):
        getattr(ops, name)(*arguments)


YOLO = {
    "x": torch.zeros(1, 14, 2, 2),
    "img_size": torch.ones(1, 2, dtype=torch.int32),
    "anchors": ANCHORS,
    "class_num": 2,
    "conf_thresh": 0.5,
    "downsample_ratio": 8,
}
NMS = {
    "bboxes": torch.zeros(3, 2, 4),
    "scores": torch.ones(3, 2),
    "rois_num": torch.tensor([1, 2]),
    "score_threshold": 0.5,
    "nms_top_k": -1,
    "keep_top_k": -1,
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": torch.zeros(14, 2, 2)}, "x must have 4 axes"),
        ({"x": YOLO["x"].long()}, "x must be float32"),
        ({"img_size": torch.ones(1, 2)}, "img_size must hold integers"),
        ({"img_size": torch.ones(2, 2).int()}, r"img_size must have .* \[1, 2\]"),
        ({"anchors": []}, "anchors must be pairs"),
        ({"anchors": [1, 2, 3]}, "anchors must be pairs"),
        ({"class_num": 3}, "x must have 16 channels for 2 anchors and 3 classes"),
        ({"class_num": -5}, "class_num must be from 1 to"),
        ({"class_num": 2**63 - 1}, "class_num must be from 1 to"),
        ({"downsample_ratio": 0}, "downsample_ratio must be from 1 to"),
        ({"class_num": 1, "iou_aware": True, "iou_aware_factor": 2.0}, "iou_aware_factor must"),
    ],
)
def test_yolo_box_refuses(change, message):
    with pytest.raises(RuntimeError, match=f"paddle_compat::yolo_box: {message}"):
        ops.yolo_box(**{**YOLO, **change})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": torch.ones(3)}, "scores must have 2 to 3 axes"),
        ({"scores": torch.ones(3, 2).long()}, "scores must be float32"),
        ({"scores": torch.ones(3, 1, 5)}, r"bboxes must have .* \[3, 5, 4\]"),
        ({"bboxes": torch.zeros(3, 2, 8)}, r"bboxes must have .* \[3, 2, 4\]"),
        ({"rois_num": None}, "need rois_num"),
        ({"rois_num": torch.ones(2)}, "rois_num must hold integers"),
        ({"rois_num": torch.tensor([2, 2])}, "at most 3 rows, but it asks for 2 after 2"),
        ({"rois_num": torch.tensor([-1, 4])}, "asks for -1"),
        ({"rois_num": torch.tensor([1, 2**63 - 1])}, "at most 3 rows"),
        ({"keep_top_k": 2**62}, "keep_top_k must be from"),
    ],
)
def test_nms_refuses(change, message):
    with pytest.raises(RuntimeError, match=f"paddle_compat::.*{message}"):
        ops.multiclass_nms3(**{**NMS, **change})


class Head(torch.nn.Module):
    def forward(self, x, size):
        boxes, scores = torch.ops.paddle_compat.yolo_box(x, size, [10, 13, 33, 23], 2, 0.25, 16)
        return torch.ops.paddle_compat.multiclass_nms3(
            boxes, scores.transpose(1, 2), None, 0.125, 10, 6, 0.25, False, 1.0, -1
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "way", [*dynamic.WAYS, pytest.param("trace", marks=skips.needs_torchscript)]
)
def test_a_head_keeps_its_dynamic_sizes(way):
    random = np.random.default_rng(0)
    calls = [
        (random.normal(size=shape), random.integers(40, 90, (shape[0], 2)))
        for shape in [(2, 14, 3, 4), (3, 14, 5, 2)]
    ]
    head = dynamic.converted(way, Head(), tuple(map(to_tensor, calls[0])), [[0, 2, 3], [0]])
    for x, size in calls:
        boxes, scores = detection.yolo_box(x, size, ANCHORS, 2, 0.25, 16, True, 1, False, 0)
        settings = (None, 0.125, 10, 6, 0.25, False, 1.0, -1)
        expected = detection.multiclass_nms3(boxes, scores.transpose(0, 2, 1), *settings)
        for ours, wanted in zip(head(to_tensor(x), to_tensor(size)), expected, strict=True):
            np.testing.assert_allclose(ours, wanted, rtol=0, atol=1e-12)
