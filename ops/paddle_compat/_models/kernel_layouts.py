"""How an optimized model's convolution weights lie in memory, so that no call has to copy them.

Only the strides change. See also Note [Dense convolution], in csrc/fused/dense/dense.h.
"""

from collections.abc import Container

import torch
from torch import Tensor, fx

_PLAIN, _CHANNELS_LAST, _OUTPUTS_LAST = (0, 1, 2, 3), (0, 2, 3, 1), (2, 3, 1, 0)


def _axes(weight: Tensor, is_transposed: bool) -> tuple[int, ...]:
    """From the outermost. cuDNN wants half precision channels-last."""
    if weight.is_cpu and weight.dtype == torch.float32:
        return _CHANNELS_LAST if is_transposed else _OUTPUTS_LAST
    is_half = weight.dtype in (torch.half, torch.bfloat16)
    return _CHANNELS_LAST if weight.is_cuda and is_half else _PLAIN


def empty_like(weight: Tensor, is_transposed: bool) -> Tensor:
    axes = _axes(weight, is_transposed)
    return torch.empty_permuted(weight.shape, axes, dtype=weight.dtype, device=weight.device)


def lay_out(model: fx.GraphModule, names: Container[str]) -> None:
    """Copies each buffer of these names that is a convolution's weight, and lies otherwise."""
    ops = torch.ops.paddle_compat
    buffers = dict(model.named_buffers("", False, False))  # each is let go as it is replaced
    for node in model.graph.nodes:
        if node.target not in (ops.conv2d, ops.conv2d_transpose):
            continue
        name, is_transposed = node.args[1].target, node.target is ops.conv2d_transpose
        weight = buffers.pop(name, None) if name in names else None
        if weight is None or weight.dim() != len(_PLAIN):
            continue
        if not weight.permute(_axes(weight, is_transposed)).is_contiguous():
            setattr(model, name, empty_like(weight, is_transposed).copy_(weight))
