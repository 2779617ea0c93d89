"""Matrix NMS in ONNX. csrc/ops/detection/suppression.h has the rules."""

import torch
from torch import Tensor

from paddle_compat._torch import private
from paddle_compat._torch.onnx.precision import compute_dtype, float32
from paddle_compat._torch.onnx.suppression import best_first, overlap


def _decays(boxes: Tensor, scores: Tensor, pixel: int, sigma: float | None) -> Tensor:
    """The factor of each score, among the candidates of one class. NaN changes no factor."""
    places = torch.arange(scores.size(0), device=scores.device)
    # These have the axes [box, other box].
    own = scores.unsqueeze(1)
    is_better = (scores > own) | ((scores == own) & (places < places.unsqueeze(1)))
    overlaps = overlap(boxes.unsqueeze(1), boxes.unsqueeze(0), pixel)
    largest = torch.where(is_better & (overlaps > 0), overlaps, 0).amax(1)
    if sigma is None:
        decays = (1 - overlaps) / (1 - largest)
    else:
        decays = ((largest * largest - overlaps * overlaps) * sigma).exp()
    return torch.where(is_better & (decays < 1), decays, 1).amin(1)


def matrix_nms_survivors(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
) -> tuple[Tensor, Tensor]:
    """A Loop takes the classes one by one, as a matrix for all at once would be far too large."""
    scores = scores.to(compute_dtype(bboxes, scores))
    images, classes, count = scores.shape
    labels = torch.arange(classes, device=scores.device).unsqueeze(1)
    is_candidate = (scores > float32(score_threshold)) & (labels != background_label)
    if nms_top_k >= 0:
        is_candidate = torch.zeros_like(is_candidate).scatter(
            2, *best_first(scores, is_candidate, nms_top_k)
        )
    sigma = float32(gaussian_sigma) if use_gaussian else None

    def box_of(positions: Tensor) -> Tensor:
        return positions // (classes * count) * count + positions - positions // count * count

    def step(start: Tensor, decays: Tensor, *candidates: Tensor) -> tuple[Tensor, Tensor]:
        groups, boxes, own_scores = candidates
        is_member = groups == groups.index_select(0, start)
        rows = is_member.nonzero().flatten()
        private.assume(rows.size(0) > 0)
        members = (boxes.index_select(0, rows), own_scores.index_select(0, rows))
        found = _decays(*members, int(not normalized), sigma)
        return start + is_member.long().sum(), decays.index_put((rows,), found)

    positions = is_candidate.flatten().nonzero().flatten()
    boxes = bboxes.to(scores.dtype).flatten(0, 1).index_select(0, box_of(positions))
    own_scores = scores.flatten().index_select(0, positions)
    _, found = private.while_loop(
        lambda start, decays, *_: start[0] < decays.size(0),
        step,
        (positions.new_zeros(1), torch.ones_like(own_scores)),
        (positions // count, boxes, own_scores),
    )
    decays = torch.ones_like(scores).flatten().index_put((positions,), found).view_as(scores)
    decayed = scores * decays
    is_kept = is_candidate & (decayed > float32(post_threshold))
    chosen, is_row = best_first(decayed.flatten(1), is_kept.flatten(1), keep_top_k)
    image = torch.arange(images, device=scores.device).unsqueeze(1).expand_as(chosen)
    positions = image * (classes * count) + chosen
    rows = torch.stack([image, chosen // count, box_of(positions), positions], 2)
    table = torch.where(is_row.unsqueeze(2), rows, -1).flatten(0, 1)
    return table, decays.flatten(1).gather(1, chosen).flatten()
