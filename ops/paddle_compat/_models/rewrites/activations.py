"""Passes that make an activation a part of the step before it, or give it less to do."""

from typing import Any

import torch
from torch import fx
from torch.nn import functional

from paddle_compat._models.rewrites.editor import Editor, arguments, is_call, is_inner_call, ops

# Those that `fused_conv2d` had in 0.3.0, by their names in csrc/fused/activation.h.
FUNCTIONS: dict[str, Any] = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "swish": functional.silu,
    "hardswish": ops.hardswish,
}


def name_of(node: fx.Node) -> str | None:
    """The activation that the node is, if a fused operator can end in it."""
    if is_call(node, functional.hardtanh):
        return (
            "relu6" if (node.kwargs.get("min_val"), node.kwargs.get("max_val")) == (0, 6) else None
        )
    return next((name for name, each in FUNCTIONS.items() if is_call(node, each)), None)


def fuse_into_convolution(editor: Editor) -> None:
    names = {function: name for name, function in FUNCTIONS.items()}
    for node in editor.calls(*names):
        conv: Any = node.args[0]
        if is_inner_call(conv, ops.fused_conv2d) and arguments(conv)["activation"] == "none":
            editor.replace(node, editor.call_again(conv, conv, activation=names[node.target]))


def pool_before_relu(editor: Editor) -> None:
    """Both orders give the same values and gradients, and this one leaves relu fewer elements."""
    for node in editor.calls(ops.max_pool2d):
        given = arguments(node)
        if not is_inner_call(given["x"], torch.relu) or len(node.all_input_nodes) > 1:
            continue
        if any(user.op == "output" for user in node.users):  # relu saves its result
            continue
        # A window that held only padding would give the lowest float, which relu would change.
        padding, kernel = given["padding"], given["kernel_size"]
        if not given["ceil_mode"] and max(padding, default=0) < min(kernel, default=0):
            pooled = editor.call_again(node, node, x=given["x"].args[0])
            editor.replace(node, editor.call(node, torch.relu, pooled))
