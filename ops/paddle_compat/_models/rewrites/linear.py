"""A pass that makes one call of a Linear, which Paddle saves as a product and a sum."""

import operator

import torch

from paddle_compat._models.rewrites.editor import Editor, either_order, is_inner_call, ops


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
