"""Passes that fuse a learned scale and shift of one number each, as PP-OCRv4 has many of."""

import operator
from typing import Any

from torch import fx

from paddle_compat._models.rewrites.editor import Editor, either_order, is_inner_call, ops


def _with_coefficient(editor: Editor, node: fx.Node) -> tuple[Any, fx.Node] | None:
    """The operands of a sum or a product, if the second is a weight of one float."""
    for x, other in either_order(node):
        weight = editor.weight(other)
        is_one_float = weight is not None and weight.numel() == 1 and weight.is_floating_point()
        if is_one_float and isinstance(x, fx.Node):
            return x, other
    return None


def fuse_scale_shift(editor: Editor) -> None:
    for node in editor.calls(operator.add):
        shifted = _with_coefficient(editor, node)
        if shifted is None or not is_inner_call(shifted[0], operator.mul):
            continue
        if scaled := _with_coefficient(editor, shifted[0]):
            editor.replace(node, editor.call(node, ops.scale_shift, *scaled, shifted[1]))


def fuse_scaled_hardswish(editor: Editor) -> None:
    for last in editor.calls(ops.scale_shift):
        middle: Any = last.args[0]
        if is_inner_call(middle, ops.hardswish) and is_inner_call(middle.args[0], ops.scale_shift):
            operands = (*middle.args[0].args, *last.args[1:])
            editor.replace(last, editor.call(last, ops.scaled_hardswish, *operands))
