"""Passes that make one call of the elementwise steps after a convolution or a BatchNorm.

See Note [Channel passes], in csrc/fused/epilogue/passes.h. They need the shapes of shapes.py.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from paddle_compat._models.rewrites import activations
from paddle_compat._models.rewrites.convolutions import CONVOLUTIONS
from paddle_compat._models.rewrites.editor import (
    Editor,
    arguments,
    either_order,
    is_call,
    is_inner_call,
    ops,
)
from paddle_compat._models.rewrites.shapes import is_image_mean, is_one_pixel, shape_of

# The steps that each operator can take, in order.
_AFTER_CONVOLUTION = (
    "scale",
    "shift",
    "addend",
    "activation",
    "out_scale",
    "out_shift",
    "residual",
)
_AFTER_BATCH_NORM = ("addend", "activation", "residual")


def fuse_gates(editor: Editor) -> None:
    """Squeeze-excite's `x * sigmoid(logits + bias)`, and the sum with x that may follow."""
    for node in editor.calls(operator.mul):
        for x, gate in either_order(node):
            is_gate = is_inner_call(gate, torch.sigmoid, ops.hardsigmoid) and is_one_pixel(gate)
            if is_gate and shape_of(x) and not is_one_pixel(x):
                _fuse_gate(editor, node, x, gate)
                break


def _fuse_gate(editor: Editor, product: fx.Node, x: fx.Node, gate: fx.Node) -> None:
    logits: Any = gate.args[0]
    formula = ("sigmoid", 0.0, 0.0)
    if gate.target is ops.hardsigmoid:
        given = arguments(gate)
        formula = ("hardsigmoid", float(given["slope"]), float(given["offset"]))
    last = _only_user(product)
    adds_x = last is not None and is_call(last, operator.add) and x in last.args
    last = last if last and adds_x else product
    # A convolution saves its input anyway, and nothing inside a graph changes a tensor in place.
    saves_result = all(is_call(user, *CONVOLUTIONS) for user in last.users)
    operands = (x, logits, _take_bias(logits))
    editor.replace(last, editor.call(last, ops._gate, *operands, *formula, adds_x, saves_result))


def join_means(editor: Editor) -> None:
    """Gives x to a gate through the call that takes its mean, which then adds the two gradients."""
    for gate in editor.calls(ops._gate):
        x: Any = gate.args[0]
        if mean := next((each for each in x.users if is_image_mean(each) and each < gate), None):
            both = editor.call(mean, ops._with_mean, x)
            gate.update_arg(0, editor.call(mean, operator.getitem, both, 0))
            editor.replace(mean, editor.call(mean, operator.getitem, both, 1))


def fuse_epilogues(editor: Editor) -> None:
    """From the last to the first, so that a sum goes to the operand that is computed later."""
    for node in reversed(list(editor.calls(ops.batch_norm, *CONVOLUTIONS))):
        if arguments(node)["data_format"][1] != "C":
            continue
        if node.target is ops.batch_norm:
            _fuse_batch_norm(editor, node)
        else:
            _fuse_convolution(editor, node)


def _fuse_convolution(editor: Editor, conv: fx.Node) -> None:
    steps, last = _steps_after(editor, conv, _AFTER_CONVOLUTION)
    if steps:
        activation = steps.pop("activation", "none")
        operands = [steps.get(name) for name in _AFTER_CONVOLUTION if name != "activation"]
        fused = editor.call(last, ops._epilogue, conv, _take_bias(conv), *operands, activation)
        editor.replace(last, fused)


def _fuse_batch_norm(editor: Editor, norm: fx.Node) -> None:
    """It keeps its place, as the order of a shared BatchNorm's updates matters."""
    steps, last = _steps_after(editor, norm, _AFTER_BATCH_NORM)
    given = arguments(norm)
    bias = _take_bias(given["x"])
    if steps or bias is not None:
        operands = (
            bias,
            steps.get("addend"),
            steps.get("residual"),
            steps.get("activation", "none"),
        )
        fused = editor.call(norm, ops._batch_norm_epilogue, *given.values(), *operands)
        editor.replace(last, fused)


def fuse_forks(editor: Editor) -> None:
    """For an activation whose result is needed both scaled and not, as `optimize` can leave it."""
    for node in editor.calls(ops.scale_shift):
        first: Any = node.args[0]
        if not is_call(first, ops._epilogue):
            continue
        given = arguments(first)
        operands = (given.pop("x"), given.pop("bias"), *node.args[1:], given.pop("activation"))
        if all(each is None for each in given.values()):
            for coefficient in operands[2:4]:  # weights, which may be read at any time
                if first < coefficient:
                    first.prepend(coefficient)
            both = editor.call(first, ops._forked_epilogue, *operands)
            scaled, activated = (editor.call(first, operator.getitem, both, n) for n in range(2))
            first.replace_all_uses_with(activated)
            editor.graph.erase_node(first)
            editor.replace(node, scaled)


def _take_bias(conv: Any) -> fx.Node | None:
    """Removes the bias of a convolution that has one user. cuDNN would add it in another launch."""
    if not is_inner_call(conv, *CONVOLUTIONS):
        return None
    given = arguments(conv)
    if given["bias"] is None or given["data_format"] != "NCHW":
        return None
    if "bias" in conv.kwargs:
        conv.update_kwarg("bias", None)
    else:
        conv.update_arg(2, None)
    return given["bias"]


def _only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _steps_after(
    editor: Editor, start: fx.Node, order: Sequence[str]
) -> tuple[dict[str, Any], fx.Node]:
    """The operand of each step that follows `start` in that order, and the last of those nodes."""
    steps, last = dict[str, Any](), start
    while user := _only_user(last):
        names, operand = _as_step(editor, user, last, start)
        name = next((each for each in order if each in names), None)
        if name is None:
            break
        steps[name], last, order = operand, user, order[order.index(name) + 1 :]
    return steps, last


def _as_step(editor: Editor, node: fx.Node, x: fx.Node, start: fx.Node) -> tuple[set[str], Any]:
    """Which steps on x the node could be, and its other operand."""
    if name := activations.name_of(node):
        return {"activation"}, name
    if not is_call(node, operator.add, operator.mul):
        return set(), None
    other: Any = node.args[1] if node.args[0] is x else node.args[0]
    is_sum = node.target is operator.add
    if _is_coefficient(editor, other, start):
        return ({"shift", "out_shift"} if is_sum else {"scale", "out_scale"}), other
    is_image = other is not x and shape_of(other) and is_one_pixel(other) == is_one_pixel(start)
    if is_sum and is_image and (start.target is not ops.batch_norm or other < start):
        return {"addend", "residual"}, other
    return set(), None


def _is_coefficient(editor: Editor, value: Any, image: fx.Node) -> bool:
    """Whether it is a weight that broadcasts as one number, or as one for each channel."""
    viewed, shape = editor.viewed_weight(value), shape_of(image)
    if viewed is None or shape is None or not viewed[1].is_floating_point():
        return False
    padded = (1,) * (4 - viewed[1].dim()) + tuple(viewed[1].shape)
    return padded in ((1, 1, 1, 1), (1, shape[1], 1, 1))
