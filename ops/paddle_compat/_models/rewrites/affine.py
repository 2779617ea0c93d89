"""Passes that fold a constant scale and shift, a BatchNorm's too, into a convolution's weights."""

import operator
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from paddle_compat._models import kernel_layouts
from paddle_compat._models.rewrites import activations
from paddle_compat._models.rewrites.convolutions import CONVOLUTIONS, Convolution
from paddle_compat._models.rewrites.editor import Editor, arguments, is_call, is_inner_call, ops


class Affine(NamedTuple):
    """`x * scale + shift`. Each is one float64, or one for each channel."""

    scale: Tensor
    shift: Tensor


def _per_channel(editor: Editor, conv: Convolution, value: Any) -> Tensor | None:
    if type(value) in (int, float):
        return conv.weight.new_tensor([value], dtype=torch.float64)
    tensor = editor.weight(value)
    return tensor.double().flatten() if tensor is not None and conv.is_per_channel(tensor) else None


def _of_batch_norm(editor: Editor, conv: Convolution, node: fx.Node) -> Affine | None:
    given = arguments(node)
    if given["use_global_stats"] is False or given["data_format"] != conv.arguments["data_format"]:
        return None
    vectors = []
    for name, absent in {"running_mean": 0, "running_var": 1, "weight": 1, "bias": 0}.items():
        vector = editor.weight(given[name])
        if given[name] is None:
            vector = conv.weight.new_full([conv.channels], absent)
        if vector is None or vector.shape != (conv.channels,):
            return None
        vectors.append(vector.double())
    mean, variance, weight, bias = vectors
    scale = weight / (variance + given["epsilon"]).sqrt()
    return Affine(scale, bias - mean * scale)


def _affine(editor: Editor, conv: Convolution, node: fx.Node, x: fx.Node) -> Affine | None:
    """What `node` does to `x`, the result of `conv`, if it is a constant scale and shift."""
    is_first = bool(node.args) and node.args[0] is x
    if is_call(node, ops.batch_norm) and is_first:
        return _of_batch_norm(editor, conv, node)
    if is_call(node, ops.scale_shift) and is_first:
        terms = node.args[1:]
    elif is_call(node, operator.mul, operator.add):
        other = node.args[1 if is_first else 0]
        terms = (other, 0) if node.target is operator.mul else (1, other)
    else:
        return None
    scale, shift = (_per_channel(editor, conv, each) for each in terms)
    return None if scale is None or shift is None else Affine(scale, shift)


def _bias(editor: Editor, conv: Convolution) -> Tensor | None:
    """In float64, and zeros if there is none. None if it is not a constant."""
    if conv.arguments["bias"] is None:
        return conv.weight.new_zeros(conv.channels, dtype=torch.float64)
    bias = editor.weight(conv.arguments["bias"])
    return bias.double() if bias is not None and bias.shape == (conv.channels,) else None


def _folded(conv: Convolution, scale: Tensor, bias: Tensor) -> tuple[Tensor, Tensor] | None:
    """The weight with each output channel scaled, and the bias. None if a number overflows."""
    weight, groups = conv.weight, conv.arguments["groups"]
    factors = scale.to(torch.promote_types(weight.dtype, torch.float32)).expand(conv.channels)
    scaled = kernel_layouts.empty_like(weight, conv.is_transposed)
    if conv.is_transposed:  # its weight is [in, out / groups, height, width]
        factors = factors.view(groups, -1).repeat_interleave(len(weight) // groups, 0)
    torch.mul(weight, factors.reshape(len(weight), -1, 1, 1), out=scaled)
    bias = bias.to(weight.dtype)
    # A weight's extremes show an overflow without a temporary of its size.
    extremes = [scaled.amin().view(1), scaled.amax().view(1)] if scaled.numel() else []
    return (scaled, bias) if torch.cat([*extremes, bias]).isfinite().all() else None


def _replace(
    editor: Editor, node: fx.Node, conv: Convolution, folded: tuple[Tensor, Tensor], x: Any
) -> None:
    """Puts the convolution of `x` by the folded weights in place of `node`."""
    weight, bias = (
        editor.constant(tensor, f"conv_{name}", before=node)
        for name, tensor in zip(("weight", "bias"), folded, strict=True)
    )
    editor.replace(node, editor.call_again(node, conv.node, x=x, weight=weight, bias=bias))
    editor.release(conv.arguments["weight"])


def fold_into_previous_convolution(editor: Editor) -> None:
    for node in editor.calls(*CONVOLUTIONS):
        conv = Convolution.of(editor, node)
        if conv is None or not conv.has_one_user:
            continue
        (user,) = node.users
        affine, bias = _affine(editor, conv, user, node), _bias(editor, conv)
        if affine is None or bias is None:
            continue
        # The new call comes later in the graph, so this loop meets it again.
        if folded := _folded(conv, affine.scale, bias * affine.scale + affine.shift):
            _replace(editor, user, conv, folded, conv.arguments["x"])


def _source(editor: Editor, value: Any) -> Convolution | None:
    """The convolution that gave `value`, perhaps through an activation."""
    if is_call(value, *activations.FUNCTIONS.values()) and is_inner_call(value.args[0], ops.conv2d):
        value = value.args[0]
    return Convolution.of(editor, value)


def fold_into_next_convolution(editor: Editor) -> None:
    """Only into a 1x1 kernel with no padding, because zeros of padding must not be shifted."""
    for node in editor.calls(ops.conv2d):
        conv, step = Convolution.of(editor, node), arguments(node)["x"]
        if conv is None or conv.weight.shape[2:] != (1, 1) or any(conv.arguments["padding"]):
            continue
        # After a convolution, the step is known to change neither the shape nor the dtype.
        source = _source(editor, step.args[0]) if is_call(step, ops.scale_shift) else None
        affine = _affine(editor, source, step, step.args[0]) if source else None
        bias = _bias(editor, conv)
        if affine is None or bias is None or len(affine.scale) > 1 or len(affine.shift) > 1:
            continue
        sums = conv.weight.sum([1, 2, 3], dtype=torch.float64)
        if folded := _folded(conv, affine.scale, bias + sums * affine.shift):
            _replace(editor, node, conv, folded, step.args[0])
