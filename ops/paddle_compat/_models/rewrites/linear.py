"""Passes that make one call of a Linear, which Paddle saves as a product and a sum."""

import operator
from typing import Any

import torch

from paddle_compat._models.rewrites import activations
from paddle_compat._models.rewrites.editor import (
    Editor,
    arguments,
    either_order,
    is_inner_call,
    ops,
)


def fuse_bias(editor: Editor) -> None:
    for node in editor.calls(operator.add):
        for product, term in either_order(node):
            if not is_inner_call(product, torch.matmul):
                continue
            weight, bias = editor.weight(product.args[1]), editor.weight(term)
            if weight is None or bias is None or weight.dtype != bias.dtype:
                continue
            if weight.dim() == 2 and bias.shape == weight.shape[1:]:
                editor.replace(node, editor.call(node, ops.linear, *product.args, term))
                break


def fuse_activation(editor: Editor) -> None:
    for node in editor.calls(ops.linear):
        user: Any = next(iter(node.users), None)
        given = arguments(node)
        if len(node.users) == 1 and given["bias"] and (name := activations.name_of(user)):
            editor.replace(user, editor.call(user, ops._linear_epilogue, *given.values(), name))
