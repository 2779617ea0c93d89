"""Greedy non-maximum suppression in ONNX. csrc/ops/detection has the rules."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from paddle_compat._torch import private
from paddle_compat._torch.onnx.precision import compute_dtype, float32

_NO_LIMIT = 2**31 - 1


def best_first(scores: Tensor, is_candidate: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The places of the best candidates along the last axis, and which of those places hold one.

    A negative limit is none. ONNX's TopK puts the earlier of equal scores first, as Paddle does.
    """
    count = scores.size(-1) if most < 0 else torch.sym_min(most, scores.size(-1))
    places = torch.where(is_candidate, scores, -math.inf).topk(count)[1]
    return places, is_candidate.gather(-1, places)


def overlap(a: Tensor, b: Tensor, pixel: int) -> Tensor:
    """The intersection over the union, for NMS by class. It is NaN for some boxes of no area."""

    def area(boxes: Tensor) -> Tensor:
        sides = boxes[..., 2:] - boxes[..., :2]
        return _product(sides + pixel).masked_fill((sides < 0).any(-1), 0)

    has_gap = ((b[..., :2] > a[..., 2:]) | (b[..., 2:] < a[..., :2])).any(-1)
    shared = _product(_shared_sides(a, b) + pixel)
    return (shared / (area(a) + area(b) - shared)).masked_fill(has_gap, 0)


def _overlap_in_class(a: Tensor, b: Tensor, pixel: int) -> Tensor:
    overlaps = overlap(a, b, pixel)
    return overlaps.masked_fill(overlaps.isnan(), math.inf)  # NaN suppresses


def _overlap_of_proposals(a: Tensor, b: Tensor, pixel: int) -> Tensor:
    """Here NaN does not suppress, and an inverted box has a signed area."""
    sides = _shared_sides(a, b)
    shared = _product((sides + pixel).masked_fill(sides < 0, 0))
    first, second = (_product(each[..., 2:] - each[..., :2] + pixel) for each in (a, b))
    overlaps = shared / (first + second - shared)
    return overlaps.masked_fill(overlaps.isnan(), -math.inf)


def _shared_sides(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])


def _product(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


@dataclass(frozen=True)
class _Rule:
    overlap: Callable[[Tensor, Tensor, int], Tensor]
    threshold: float
    eta: float  # each survivor multiplies a threshold of over 0.5 by it
    pixel: int  # what a side gains because both of its ends count
    most: int  # survivors in each group


def _survivors(boxes: Tensor, is_candidate: Tensor, rule: _Rule) -> Tensor:
    """Which boxes survive. They are [group, box, 4], and best first.

    ONNX's own operator is far faster than a Loop, but it has other rules for boxes that are
    inverted or have no area. So only the groups with such a candidate take the Loop.
    """
    is_adaptive = rule.eta < 1 and rule.threshold > 0.5
    if boxes.dtype != torch.float32 or not 0 < rule.threshold <= 1 or is_adaptive:
        return _by_loop(boxes, is_candidate, rule)
    # ONNX's boxes are widened by the pixel, so they overlap across a gap that is less than that.
    # Such an overlap stays below the threshold if their sides are longer than this.
    least_side = rule.pixel * (1 / rule.threshold - 1) / 2
    is_plain = (boxes[..., 2:] - boxes[..., :2] > least_side).all(-1)
    takes_loop = (is_candidate & ~is_plain).any(1, keepdim=True)
    widened = torch.cat([boxes[..., :2], boxes[..., 2:] + 1], -1) if rule.pixel else boxes
    kept = _by_operator(widened, is_candidate & ~takes_loop, rule)
    groups = takes_loop.flatten().nonzero().flatten()
    by_loop = _by_loop(boxes.index_select(0, groups), is_candidate.index_select(0, groups), rule)
    return kept.index_put((groups,), by_loop)


def _by_operator(boxes: Tensor, is_candidate: Tensor, rule: _Rule) -> Tensor:
    node = torch.onnx.ops.symbolic
    ranks = torch.arange(boxes.size(1), 0, -1, device=boxes.device)
    scores = (is_candidate * ranks).float().unsqueeze(1)  # as if there were one class
    thresholds = (scores.new_full([1], each) for each in (rule.threshold, 0.5))
    limits = [ranks.new_full([1], rule.most), *thresholds]
    # torch needs a new symbol for the number of survivors. It only names the size in the file.
    count = is_candidate.nonzero().size(0)
    chosen = node("NonMaxSuppression", [boxes, scores, *limits], dtype=torch.long, shape=[count, 3])
    one = ranks.new_ones(())
    classes = node("Gather", [chosen, one], {"axis": 1}, dtype=torch.long, shape=[count])
    marks = node(
        "ScatterND", [one.expand_as(scores), chosen, classes], dtype=torch.long, shape=scores.shape
    )
    return marks[:, 0] == 0


def _by_loop(boxes: Tensor, is_candidate: Tensor, rule: _Rule) -> Tensor:
    """Each step keeps the best box that remains in each group, and drops those that it overlaps."""

    def goes_on(count: Tensor, remains: Tensor, *_: Tensor) -> Tensor:
        return (count < rule.most) & (remains.long().sum() > 0)

    def step(
        count: Tensor, remains: Tensor, kept: Tensor, worst: Tensor, limit: Tensor, boxes: Tensor
    ) -> tuple[Tensor, ...]:
        is_best = remains & (remains.long().cumsum(1) == 1)
        best = torch.where(is_best.unsqueeze(2), boxes, 0).sum(1, keepdim=True)
        worst = worst.maximum(rule.overlap(boxes, best, rule.pixel))
        limit = torch.where(limit > 0.5, limit * float32(min(rule.eta, 1)), limit)
        return count + 1, remains & ~is_best & (worst <= limit), kept | is_best, worst, limit

    count, kept = boxes.new_zeros((), dtype=torch.long), torch.zeros_like(is_candidate)
    worst = boxes.new_full(is_candidate.shape, -math.inf)
    limit = boxes.new_full((), float32(rule.threshold))
    return private.while_loop(goes_on, step, (count, is_candidate, kept, worst, limit), (boxes,))[2]


def greedy_survivors(
    boxes: Tensor, valid: Tensor, threshold: float, eta: float, pixel_offset: bool, limit: int
) -> Tensor:
    most = limit if limit > 0 else _NO_LIMIT
    rule = _Rule(_overlap_of_proposals, threshold, eta, int(pixel_offset), most)
    return _survivors(boxes.to(compute_dtype(boxes)), valid, rule)


def nms_survivors(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
    version: str,  # only a GPU's rules depend on it
) -> Tensor:
    """The rows of -1 may stand among the others, which `multiclass_nms3` does not mind."""

    def numbers(count: int) -> Tensor:
        return torch.arange(count, device=scores.device)

    # These have the axes [image, class, box]. With regions, each image sees those of all images.
    labels = numbers(scores.size(1)).unsqueeze(1)
    is_candidate = labels != background_label
    dtype = compute_dtype(bboxes, scores)
    table = scores.to(dtype)
    if scores.dim() == 2:
        assert rois_num is not None
        ends, regions = rois_num.long().cumsum(0)[:, None, None], numbers(scores.size(0))
        is_candidate = is_candidate & (regions < ends) & (regions >= ends - rois_num[:, None, None])
        table = table.t().expand(rois_num.size(0), -1, -1)
    is_candidate = is_candidate & (table > float32(score_threshold))
    table = table.float()  # Paddle ranks in float32
    places, is_candidate = best_first(table, is_candidate, nms_top_k)
    images = numbers(table.size(0))[:, None, None]
    if scores.dim() == 2:
        box_ids = positions = places * scores.size(1) + labels
        order = labels * scores.size(0) + places
    else:
        box_ids = images * scores.size(2) + places
        positions = (images * scores.size(1) + labels) * scores.size(2) + places
        order = (labels * scores.size(2) + numbers(places.size(2))).expand_as(places)

    boxes = bboxes.to(dtype).flatten(0, 1)[box_ids.flatten(0, 1)]
    most = keep_top_k if keep_top_k >= 0 else _NO_LIMIT
    rule = _Rule(_overlap_in_class, nms_threshold, nms_eta, int(not normalized), most)
    kept = _survivors(boxes, is_candidate.flatten(0, 1), rule).reshape_as(places)
    chosen, is_row = best_first(table.gather(2, places).flatten(1), kept.flatten(1), keep_top_k)
    by_class = order.flatten(1).gather(1, chosen).sort(1)[1]
    chosen, is_row = chosen.gather(1, by_class), is_row.gather(1, by_class)
    columns = (images.expand_as(places), labels.expand_as(places), box_ids, positions)
    rows = torch.stack([each.flatten(1).gather(1, chosen) for each in columns], 2)
    return torch.where(is_row.unsqueeze(2), rows, -1).flatten(0, 1)
