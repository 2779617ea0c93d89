"""A pass that makes the backward pass of global average pooling cheap on the CPU."""

import torch
from torch import Tensor

from paddle_compat._models.rewrites.editor import Editor


def global_mean(x: Tensor) -> Tensor:
    """A sum's gradient is a broadcast view. A mean's is a whole image, and never channels-last.

    On the CPU a float32 mean is this sum and division anyway. On a GPU it is one launch.
    """
    if x.requires_grad and x.is_cpu and x.dtype == torch.float32:
        return x.sum([2, 3], True) / (x.size(2) * x.size(3))
    return x.mean([2, 3], True)


def broadcast_mean_gradients(editor: Editor) -> None:
    for node in editor.graph.find_nodes(op="call_method", target="mean"):
        if node.args[1:] == ([2, 3], True):
            editor.replace(node, editor.call(node, global_mean, node.args[0]))
