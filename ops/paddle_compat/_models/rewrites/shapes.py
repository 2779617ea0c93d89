"""A pass that notes what is certain of each image's shape.

Only a freshly loaded graph has the shapes that its file declares. These follow from the weights and
the operators, so a pickled or optimized graph gets the same ones.
"""

import operator
from typing import Any

import torch
from torch import fx

from paddle_compat._models.rewrites import activations
from paddle_compat._models.rewrites.convolutions import CONVOLUTIONS, Convolution
from paddle_compat._models.rewrites.editor import Editor, arguments, is_call, ops

Shape = tuple[int | None, ...]  # four sizes, with None for one that is not known

_UNKNOWN: Shape = (None,) * 4
_RESIZING = (ops.max_pool2d, ops.avg_pool2d, ops.interpolate)


def shape_of(value: Any) -> Shape | None:
    """None unless the value is known to be a tensor with four axes."""
    return value.meta.get("shape") if isinstance(value, fx.Node) else None


def is_one_pixel(value: Any) -> bool:
    return (shape_of(value) or _UNKNOWN)[2:] == (1, 1)


def is_image_mean(node: fx.Node) -> bool:
    return node.op == "call_method" and node.target == "mean" and node.args[1:] == ([2, 3], True)


def annotate(editor: Editor) -> None:
    """Sets `node.meta["shape"]`."""
    for node in editor.calls(*CONVOLUTIONS):  # whatever a convolution takes is an image
        arguments(node)["x"].meta["shape"] = _UNKNOWN
    for node in editor.graph.nodes:
        if shape := _inferred(editor, node):
            node.meta["shape"] = shape


def _inferred(editor: Editor, node: fx.Node) -> Shape | None:
    if is_call(node, *CONVOLUTIONS):
        return _convolved(Convolution.of(editor, node))
    if is_call(node, operator.add, operator.mul):
        return _broadcast([_operand_shape(editor, each) for each in node.args])
    first: Any = node.args[0] if node.args else None
    if is_call(node, torch.cat):
        return _UNKNOWN if isinstance(first, list | tuple) and any(map(shape_of, first)) else None
    if (given := shape_of(first)) is None:
        return None
    if is_call(node, *_RESIZING):
        return _UNKNOWN
    if is_image_mean(node):
        return (*given[:2], 1, 1)
    keeps_shape = is_call(node, ops.batch_norm, ops.hardsigmoid) or activations.name_of(node)
    return given if keeps_shape else None


def _convolved(conv: Convolution | None) -> Shape:
    if conv is None or conv.arguments["data_format"] != "NCHW":
        return _UNKNOWN
    is_pointwise = conv.weight.shape[2:] == (1, 1) and not any(conv.arguments["padding"])
    keeps_pixel = is_pointwise and not conv.is_transposed and is_one_pixel(conv.arguments["x"])
    return (None, conv.channels, 1, 1) if keeps_pixel else (None, conv.channels, None, None)


def _operand_shape(editor: Editor, value: Any) -> Shape | None:
    """A weight or a number may have fewer axes than an image."""
    if viewed := editor.viewed_weight(value):
        return tuple(viewed[1].shape)
    return () if isinstance(value, int | float) else shape_of(value)


def _broadcast(shapes: list[Shape | None]) -> Shape | None:
    known = [each for each in shapes if each is not None]
    if len(known) < len(shapes) or max(map(len, known)) != 4:
        return None
    padded = [(1,) * (4 - len(each)) + each for each in known]
    return tuple(_broadcast_size(set(sizes) - {1}) for sizes in zip(*padded, strict=True))


def _broadcast_size(sizes: set[int | None]) -> int | None:
    """From the operands' sizes other than 1."""
    return max((each for each in sizes if each is not None), default=None if sizes else 1)
