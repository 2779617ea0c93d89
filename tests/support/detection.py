"""yolo_box and the kinds of NMS in NumPy."""

import itertools

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def yolo_box(x, sizes, anchors, classes, threshold, stride, clip, scale, iou_aware, factor):
    count, (batch, _, rows, columns) = len(anchors) // 2, x.shape
    boxes = np.zeros((batch, count, rows, columns, 4))
    scores = np.zeros((batch, count, rows, columns, classes))
    for at in np.ndindex(boxes.shape[:-1]):
        image, anchor, row, column = at
        first = count * iou_aware + anchor * (5 + classes)
        cell = x[image, first : first + 5 + classes, row, column]
        confidence = sigmoid(cell[4])
        if iou_aware:
            confidence = confidence ** (1 - factor) * sigmoid(x[at]) ** factor
        if confidence < threshold:
            continue
        size = sizes[image, ::-1]
        pixels = size / [columns, rows]
        centre = ([column, row] + (sigmoid(cell[:2]) - 0.5) * scale + 0.5) * pixels
        half = np.exp(cell[2:4]) * anchors[2 * anchor : 2 * anchor + 2] / stride * pixels / 2
        low, high = centre - half, centre + half
        boxes[at] = [*np.maximum(low, 0), *np.minimum(high, size - 1)] if clip else [*low, *high]
        scores[at] = confidence * sigmoid(cell[5:])
    return boxes.reshape(batch, -1, 4), scores.reshape(batch, -1, classes)


def overlap(a, b, pixel, on_gpu):
    if on_gpu:
        a, b = (np.sort(box.reshape(2, 2), 0).ravel() for box in (a, b))
    if (b[:2] > a[2:]).any() or (b[2:] < a[:2]).any():
        return 0
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + pixel).prod()
    areas = [(c[2:] - c[:2] + pixel).prod() * (c[2:] >= c[:2]).all() for c in (a, b)]
    with np.errstate(all="ignore"):
        return 0 if on_gpu and shared == 0 else shared / (sum(areas) - shared)


def suppress(boxes, scores, score_threshold, top_k, threshold, normalized, eta, on_gpu):
    pixel = int(not normalized)
    ranked = [i for i in np.argsort(-scores, kind="stable") if scores[i] > score_threshold]
    kept = []
    for i in ranked if top_k < 0 else ranked[:top_k]:
        if all(overlap(boxes[i], boxes[j], pixel, on_gpu) <= threshold for j in kept):
            kept.append(i)
            threshold *= eta if eta < 1 and threshold > 0.5 else 1
    return kept


def multiclass_nms3(
    boxes,
    scores,
    rois_num,
    score_threshold,
    top_k,
    keep,
    threshold,
    normalized,
    eta,
    background,
    device="cpu",
):
    """Returns lists: the rows, the index of each row's box, and the count for each image."""
    by_region, classes = scores.ndim == 2, scores.shape[1]
    has_gpu_kernel = scores.dtype == np.float32 and not by_region and min(top_k, keep) >= 0
    on_gpu = device == "cuda" and has_gpu_kernel and eta == 1
    ids = np.arange(boxes.size // 4).reshape(boxes.shape[:2])
    if by_region:
        spans = itertools.pairwise([0, *np.cumsum(rois_num)])
        images = [(ids[start:end].T, scores[start:end].T) for start, end in spans]
    else:
        images = [([own] * classes, each) for own, each in zip(ids, scores, strict=True)]
    boxes, found, counts = boxes.reshape(-1, 4), [], []
    for ids, scores in images:
        rows = []
        for c in sorted(set(range(classes)) - {background}):
            settings = (score_threshold, top_k, threshold, normalized, eta, on_gpu)
            kept = suppress(boxes[ids[c]], scores[c], *settings)
            rows += [(c, scores[c][i], ids[c][i]) for i in (sorted(kept) if by_region else kept)]
        best = np.argsort([-score for _, score, _ in rows], kind="stable")
        best = best if keep < 0 else best[:keep]
        rows = [rows[i] for i in (best if on_gpu else sorted(best))]
        found += rows
        counts.append(len(rows))
    return [[c, score, *boxes[i]] for c, score, i in found], [[i] for *_, i in found], counts


def matrix_nms(boxes, scores, threshold, top_k, keep, post, gaussian, sigma, background):
    """For one image's normalized boxes, with whole matrices. Returns rows of label, score, box."""
    rows = []
    for c in sorted(set(range(len(scores))) - {background}):
        ranked = [i for i in np.argsort(-scores[c], kind="stable") if scores[c, i] > threshold]
        ranked = ranked if top_k < 0 else ranked[:top_k]
        ious = np.array([overlap(boxes[i], boxes[j], 0, False) for i in ranked for j in ranked])
        ious = np.triu(ious.reshape(len(ranked), len(ranked)), 1)
        worst = ious.max(0, initial=0)[:, None]
        decays = np.exp((worst**2 - ious**2) * sigma) if gaussian else (1 - ious) / (1 - worst)
        decayed = scores[c, ranked] * decays.min(0, initial=1)
        rows += [(c, score, i) for score, i in zip(decayed, ranked, strict=True) if score > post]
    rows.sort(key=lambda row: (-row[1], row[0], row[2]))
    return rows if keep < 0 else rows[:keep]


def plain_nms(boxes, threshold, pixel=0, eta=1, on_gpu=False):
    """Of boxes that are best first. On a GPU, a gap of under a pixel leaves something shared."""
    low, high = boxes[:, :2], boxes[:, 2:]
    lengths = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    shared = np.where(lengths < -pixel * on_gpu, 0, lengths + pixel).prod(-1)
    areas = (high - low + pixel).prod(-1)
    with np.errstate(all="ignore"):
        ious = shared / (areas[:, None] + areas - shared)
    kept = []
    for i in range(len(boxes)):
        if not (ious[i, kept] > threshold).any():
            kept.append(i)
            threshold *= eta if eta < 1 and threshold > 0.5 else 1
    return kept


def proposals(scores, deltas, size, anchors, pre, post, threshold, least, eta, pixel, device):
    """For one image, with variances of 1. Returns rows of a box and its score."""
    scores, deltas = scores.transpose(1, 2, 0).ravel(), deltas.transpose(1, 2, 0).reshape(-1, 4)
    rows = []
    for i in np.argsort(-scores, kind="stable")[: pre or None]:
        sides = anchors[i, 2:] - anchors[i, :2] + pixel
        centre = anchors[i, :2] + sides * (0.5 + deltas[i, :2])
        half = sides * np.minimum(np.exp(deltas[i, 2:]), 62.5) / 2
        low, high = np.clip([centre - half, centre + half - pixel], 0, size[::-1] - pixel)
        if (high - low + pixel >= max(least, 1)).all():
            rows.append([*low, *high, scores[i]])
    if not rows:
        return np.zeros((1, 5))
    rows = np.array(rows)
    on_gpu = device == "cuda" and eta == 1
    return rows[plain_nms(rows[:, :4], threshold, pixel, eta, on_gpu)[: post or None]]
