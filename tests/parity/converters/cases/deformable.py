"""Deformable convolution."""

import paddle

from parity.converters.case import Input, function, layer, op, parameter, static


def inputs(channels, taps, size, windows, dtype="float64", **offsets):
    """x, the offsets and the mask. `size` and `windows` have a height and a width for each run."""
    size, windows = list(zip(*size)), list(zip(*windows))
    return (
        Input([(2, 1), channels, *size], dtype),
        Input([(2, 1), 2 * taps, *windows], dtype, **offsets),
        Input([(2, 1), taps, *windows], dtype),
    )


def deformable(name, tensors, *arguments, **settings):
    return layer(name, lambda: paddle.vision.ops.DeformConv2D(*arguments, **settings), *tensors)


def legacy(name, kind, tensors):
    def call(x, offset, mask=None):
        given = {"Input": x, "Offset": offset, "Filter": parameter([2, 2, 2, 2], "float32")}
        if mask is not None:
            given["Mask"] = mask
        window = {"strides": [1, 1], "paddings": [0, 0], "dilations": [1, 1]}
        return op(kind, given, "Output", groups=1, deformable_groups=1, im2col_step=1, **window)

    return static(name, call, *tensors, dtype="float32")


def with_weight(x, offset, mask, weight):
    return paddle.vision.ops.deform_conv2d(x, offset, weight, mask=mask)


SMALL = ([(3, 4), (4, 3)], [(2, 3), (3, 2)])

CASES = [
    deformable("v2", inputs(2, 4, *SMALL), 2, 3, 2),
    deformable("v1", inputs(2, 4, *SMALL)[:2], 2, 3, 2, bias_attr=False),
    # On pixels and on the edges, where the slope jumps. Training starts from offsets of zero.
    deformable("whole_offsets", inputs(2, 4, *SMALL, step=1), 2, 2, 2),
    deformable(
        "groups",
        inputs(6, 4, SMALL[0], [(3, 3), (4, 2)]),
        6,
        6,
        (1, 2),
        groups=3,
        deformable_groups=2,
    ),
    deformable(
        "window",
        inputs(1, 6, [(4, 5), (5, 4)], [(2, 3), (3, 2)]),
        1,
        2,
        (2, 3),
        stride=(2, 1),
        padding=(1, 0),
        dilation=(2, 1),
    ),
    function(
        "float32", with_weight, *inputs(2, 4, *SMALL, "float32"), Input([2, 2, 2, 2], "float32")
    ),
    legacy("legacy_v2", "deformable_conv", inputs(2, 4, *SMALL, "float32")),
    legacy("legacy_v1", "deformable_conv_v1", inputs(2, 4, *SMALL, "float32")[:2]),
]
