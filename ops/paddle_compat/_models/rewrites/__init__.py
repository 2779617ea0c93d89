"""Passes over a model's graph that make it faster and keep its results.

Note [Rewrites]
A pass is a function of an Editor. It finds a pattern, checks that no other node reads the steps
inside it, and puts a faster equivalent in its place. A graph carries no shapes, so a pass knows
only the weights' and what follows from them. Graphs have no side effects but BatchNorm's updates.
"""

from collections.abc import Callable, Iterable

from paddle_compat._models.module import LoadedModel
from paddle_compat._models.rewrites import (
    activations,
    affine,
    chains,
    constants,
    convolutions,
    linear,
)
from paddle_compat._models.rewrites.editor import Editor

Pass = Callable[[Editor], None]

# These keep every parameter as it is, and its gradient.
FOR_TRAINING: tuple[Pass, ...] = (
    convolutions.fuse_bias,
    linear.fuse_bias,
    chains.fuse_scale_shift,
    chains.fuse_scaled_hardswish,
    activations.fuse_into_batch_norm,
    activations.pool_before_relu,
    convolutions.free_layouts,
)

# These follow the ones above, and take the weights for constants.
FOR_INFERENCE: tuple[Pass, ...] = (
    constants.remove_dropout,
    constants.fold_constants,
    chains.split_scaled_hardswish,
    activations.split_from_batch_norm,
    affine.fold_into_previous_convolution,
    activations.fuse_into_convolution,
    affine.fold_into_next_convolution,
    chains.fuse_scaled_hardswish,
    convolutions.prepack_weights,
)


def rewrite(model: LoadedModel, passes: Iterable[Pass]) -> None:
    editor = Editor(model)
    for each in passes:
        each(editor)
    model.recompile()
