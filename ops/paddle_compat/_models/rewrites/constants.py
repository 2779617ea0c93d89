"""Passes that do beforehand the work that is the same in every call of an inference model."""

import operator
from typing import Any

import torch
from torch import Tensor, fx

from paddle_compat import nn
from paddle_compat._models.formulas import array_without, array_write
from paddle_compat._models.randomness import is_draw
from paddle_compat._models.rewrites import activations, convolutions
from paddle_compat._models.rewrites.editor import Editor, is_call, is_inner_call, ops

# A constant stays a computation if it has more elements than this and than its operands.
_MAX_GROWN_ELEMENTS = 2**20
_FOLDABLE = (
    *convolutions.CONVOLUTIONS,
    *activations.FUNCTIONS.values(),
    *(ops.batch_norm, ops.scale_shift, operator.mul, operator.add),
)


def remove_dropout(editor: Editor) -> None:
    """One that scales down in eval mode stays."""
    for node in editor.graph.nodes:
        layer = editor.model.get_submodule(node.target) if node.op == "call_module" else None
        if isinstance(layer, nn.Dropout) and (layer.mode == "upscale_in_train" or layer.p == 0):
            editor.replace(node, node.args[0])


def _elements(value: object) -> int:
    parts = value if isinstance(value, list | tuple) else [value]
    return sum(each.numel() for each in parts if isinstance(each, Tensor))


def _constant_values(editor: Editor) -> dict[fx.Node, object]:
    interpreter = fx.Interpreter(editor.model, garbage_collect_values=False, graph=editor.graph)
    values = interpreter.env
    for node in editor.graph.nodes:
        # A buffer follows `.to()`, so it cannot stand for what must stay on the CPU.
        can_fold = node.op not in ("placeholder", "call_module", "output") and node.target != "cpu"
        # A quantised weight keeps its scale for ONNX, and nothing can be folded into it.
        can_fold = can_fold and not is_call(node, ops.fake_quantize)
        if can_fold and not is_draw(node) and all(each in values for each in node.all_input_nodes):
            try:
                value = interpreter.run_node(node)
            except (IndexError, RuntimeError, ValueError):  # it may be in a branch that never runs
                continue
            given = sum(_elements(values[each]) for each in node.all_input_nodes)
            if node.op == "get_attr" or _elements(value) <= max(given, _MAX_GROWN_ELEMENTS):
                values[node] = value
    return values


def _may_share_a_constant(node: Any) -> bool:
    """A converter makes its views by methods and by indexing."""
    while is_call(node, operator.getitem) or (node.op == "call_method" and node.target != "clone"):
        node = node.args[0]
    # Control flow and arrays hand on what they are given.
    return node.op in ("get_attr", "call_module") or is_call(node, array_write, array_without)


def fold_constants(editor: Editor) -> None:
    """Only tensors are kept: the dtype and the device must go on following `.to()`."""
    values = _constant_values(editor)
    for node in reversed(editor.graph.nodes):  # so that the steps before one are erased unseen
        value = values.get(node)
        if node.op == "get_attr" or not isinstance(value, Tensor):
            continue
        if is_call(node, torch.detach):  # a constant has no gradient to stop
            editor.replace(node, node.all_input_nodes[0])
        else:
            editor.replace(node, editor.constant(value.contiguous(), node.name, before=node))
    editor.end_with("clone", _may_share_a_constant)  # the caller may write to its results


def detach_early(editor: Editor) -> None:
    """Moves a stop of the gradient up before the steps that could be folded across it.

    All their other operands are constants, so the same gradients stop.
    """
    for node in list(editor.calls(torch.detach)):
        step = node.all_input_nodes[0]
        while is_inner_call(step, *_FOLDABLE):
            varying = [each for each in step.all_input_nodes if each.op != "get_attr"]
            if len(varying) != 1 or varying[0] is not step.args[0]:
                break
            early = editor.call(step, torch.detach, varying[0])
            step.replace_input_with(varying[0], early)
            editor.replace(node, step)
            node, step = early, varying[0]
