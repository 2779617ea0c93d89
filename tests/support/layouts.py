"""Functions that give a tensor's values in another memory layout."""

import torch


def _placed(tensor, target):
    return target.copy_(tensor.detach()).requires_grad_(tensor.requires_grad)


def reversed_axes(tensor):
    axes = tuple(reversed(range(tensor.dim())))
    return _placed(tensor, tensor.new_empty(tensor.shape[::-1]).permute(axes))


def channels_last(tensor):
    if tensor.dim() != 4:
        return tensor
    return _placed(tensor, torch.empty_like(tensor, memory_format=torch.channels_last))


def every_other(tensor):
    return _placed(tensor, tensor.new_zeros((*tensor.shape, 2))[..., 1])


def short_rows(tensor):
    if tensor.dim() == 0:
        return tensor
    *outer, last = tensor.shape
    return _placed(tensor, tensor.new_zeros((*outer, last + 3))[..., 1 : last + 1])


def unaligned(tensor):
    return _placed(tensor, tensor.new_zeros(tensor.numel() + 1)[1:].view(tensor.shape))


LAYOUTS = [reversed_axes, channels_last, every_other, short_rows, unaligned]
