"""Passes that give a convolution its bias, and choose how it runs."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx

from paddle_compat._models import control_flow
from paddle_compat._models.rewrites.editor import (
    Editor,
    arguments,
    either_order,
    is_call,
    ops,
)

CONVOLUTIONS = (ops.conv2d, ops.fused_conv2d, ops.conv2d_transpose)


@dataclass(frozen=True)
class Convolution:
    """A call whose weight is one of the module's tensors."""

    node: fx.Node
    arguments: dict[str, Any]
    weight: Tensor

    @classmethod
    def of(cls, editor: Editor, value: Any) -> "Convolution | None":
        if not is_call(value, *CONVOLUTIONS):
            return None
        found = arguments(value)
        weight, groups = editor.weight(found["weight"]), found["groups"]
        if weight is None or weight.dim() != 4 or groups < 1 or len(weight) % groups:
            return None
        return cls(value, found, weight)

    @property
    def is_transposed(self) -> bool:
        return self.node.target is ops.conv2d_transpose

    @property
    def channels(self) -> int:
        """The result's."""
        if self.is_transposed:
            return self.weight.shape[1] * self.arguments["groups"]
        return self.weight.shape[0]

    @property
    def has_one_user(self) -> bool:
        return len(self.node.users) == 1

    def is_per_channel(self, tensor: Tensor) -> bool:
        """Whether it has the result's dtype, and broadcasts as one number for each channel."""
        shape = [1] * (4 - tensor.dim()) + list(tensor.shape)
        size = shape.pop(1 if self.arguments["data_format"] == "NCHW" else -1)
        return (shape, tensor.dtype) == ([1] * 3, self.weight.dtype) and size in (1, self.channels)


def fuse_bias(editor: Editor) -> None:
    """Paddle saves a convolution's bias as an addition of its own."""
    for node in editor.calls(operator.add):
        for first, second in either_order(node):
            conv, viewed = Convolution.of(editor, first), editor.viewed_weight(second)
            if not (conv and viewed and conv.has_one_user and conv.arguments["bias"] is None):
                continue
            bias, view = viewed
            saved = editor.weight(bias)
            if saved is not None and saved.shape == (conv.channels,) and conv.is_per_channel(view):
                editor.replace(node, editor.call_again(node, first, bias=bias))
                break


def _end_contiguous(editor: Editor, may_differ: Callable[[fx.Node], object]) -> None:
    """For each output that depends on a node whose layout may differ."""
    affected: set[fx.Node] = set()
    for node in editor.graph.nodes:
        if may_differ(node) or not affected.isdisjoint(node.all_input_nodes):
            affected.add(node)
    exempt = ("contiguous", torch.nested.nested_tensor_from_jagged)
    editor.end_with("contiguous", lambda result: result in affected and result.target not in exempt)


def free_layouts(editor: Editor) -> None:
    """Lets each convolution choose its result's memory layout. The outputs stay contiguous."""
    for node in editor.calls(ops.conv2d):
        node.target = ops.fused_conv2d
    _end_contiguous(
        editor,
        lambda node: is_call(node, ops.fused_conv2d) or control_flow.called(editor.model, node),
    )


def free_weight_layouts(editor: Editor) -> None:
    """The same for `kernel_layouts`, as torch gives a result the layout of a weight."""

    def may_differ(node: fx.Node) -> object:
        weight = editor.weight(node)
        return control_flow.called(editor.model, node) if weight is None else weight.dim() == 4

    _end_contiguous(editor, may_differ)


def mark_constant_weights(editor: Editor) -> None:
    """Such a convolution gets the CPU kernels for inference, which apply its activation too."""
    for node in editor.calls(ops.fused_conv2d):
        if Convolution.of(editor, node) and not arguments(node)["constant_weight"]:
            editor.replace(node, editor.call_again(node, node, constant_weight=True))
