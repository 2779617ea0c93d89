"""RoI pooling and deformable convolution in NumPy, as weights over whole axes of the map."""

import math
from fractions import Fraction

import numpy as np


def rounded(number):
    """Halves go away from zero."""
    return int(math.copysign(math.floor(abs(number) + 0.5), number))


def tent(places, size):
    """Linear interpolation's weight for each pixel of an axis, along a new last axis."""
    return np.maximum(1 - abs(np.asarray(places)[..., None] - np.arange(size)), 0)


def align_weights(low, high, bins, size, scale, ratio, aligned):
    """[bins, size]. Bilinear sampling is separable, and so is its mean over a lattice."""
    start, length = low * scale - aligned / 2, (high - low) * scale
    length = length if aligned else max(length, 1)
    count = ratio if ratio > 0 else math.ceil(length / bins)
    if count <= 0:
        return np.zeros((bins, size))
    places = start + (np.arange(bins * count) + 0.5) * length / (bins * count)
    weights = tent(places.clip(0, size - 1), size) * ((places >= -1) & (places <= size))[:, None]
    return weights.reshape(bins, count, size).mean(1)


def psroi_weights(low, high, bins, size, scale):
    start = rounded(low) * scale
    edges = start + np.arange(bins + 1) * (max((rounded(high) + 1) * scale - start, 0.1) / bins)
    pixels = np.arange(size)
    inside = (pixels >= np.floor(edges[:-1, None])) & (pixels < np.ceil(edges[1:, None]))
    return inside / np.maximum(inside.sum(1, keepdims=True), 1)


def by_axis(function, x, boxes, counts, bins, *settings):
    """Each box's image, and the function's result for its rows and for its columns."""
    for image, box in zip(np.repeat(np.arange(len(x)), counts), boxes, strict=True):
        rows = function(box[1], box[3], bins[0], x.shape[2], *settings)
        yield x[image], rows, function(box[0], box[2], bins[1], x.shape[3], *settings)


def roi_align(x, boxes, counts, height, width, *settings):
    found = by_axis(align_weights, x, boxes, counts, (height, width), *settings)
    return np.array([rows @ image @ columns.T for image, rows, columns in found])


def psroi_pool(x, boxes, counts, height, width, scale):
    out = []
    for image, rows, columns in by_axis(psroi_weights, x, boxes, counts, (height, width), scale):
        planes = image.reshape(-1, height, width, *x.shape[2:])
        out.append(np.einsum("cijyx,iy,jx->cij", planes, rows, columns))
    return np.array(out)


def pool_slices(low, high, bins, size, scale, device):
    start = rounded(low * scale)
    length = max(rounded(high * scale) - start + 1, 1)
    number = np.float32 if device == "cpu" else Fraction
    edges = [number(place) * (number(length) / number(bins)) for place in range(bins + 1)]
    ends = [(math.floor(edges[i]), math.ceil(edges[i + 1])) for i in range(bins)]
    return [slice(*np.clip(start + np.array(each), 0, size)) for each in ends]


def roi_pool(x, boxes, counts, height, width, scale, device):
    out = np.zeros((len(boxes), x.shape[1], height, width))
    found = by_axis(pool_slices, x, boxes, counts, (height, width), scale, device)
    for box, (image, rows, columns) in enumerate(found):
        for i, j in np.ndindex(height, width):
            if (pixels := image[:, rows[i], columns[j]]).size:
                out[box, :, i, j] = pixels.max((1, 2))
    return out


def deformable_conv(x, offset, weight, mask, stride, padding, dilation, deformable_groups, groups):
    (batch, channels, height, width), windows = x.shape, offset.shape[2:]
    taps = (batch, deformable_groups, *weight.shape[2:])
    offset = offset.reshape(*taps, 2, *windows)
    tap_row, tap_column, row, column = np.indices((*weight.shape[2:], *windows))
    rows = row * stride[0] - padding[0] + tap_row * dilation[0] + offset[:, :, :, :, 0]
    columns = column * stride[1] - padding[1] + tap_column * dilation[1] + offset[:, :, :, :, 1]
    planes = x.reshape(batch, deformable_groups, -1, height, width)
    shares = tent(rows, height)[..., None] * tent(columns, width)[..., None, :]
    samples = np.einsum("ngcyx,ngijhwyx->ngcijhw", planes, shares)
    if mask is not None:
        samples = samples * mask.reshape(batch, deformable_groups, 1, *taps[2:], *windows)
    samples = samples.reshape(batch, groups, channels // groups, *taps[2:], *windows)
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    return np.einsum("ngcijhw,gocij->ngohw", samples, filters).reshape(batch, -1, *windows)
