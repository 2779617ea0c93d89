"""Passes over a model's graph that make it faster and keep its results.

Note [Rewrites]
A pass is a function of an Editor. It finds a pattern, checks that no other node reads the steps
inside it, and puts a faster equivalent in its place. A pass knows the weights' shapes, and after
`shapes.annotate` what follows from them. A fused operator checks its tensors again when it runs,
and takes the plain steps if they do not suit it. Graphs have no side effects but BatchNorm's
updates. See also Note [Plain and fused graphs], in _models/generated.py.
"""

from collections.abc import Callable, Iterable

from torch import fx, nn

from paddle_compat._models import control_flow
from paddle_compat._models.rewrites import (
    activations,
    affine,
    attention,
    chains,
    constants,
    convolutions,
    direct,
    epilogues,
    linear,
    plans,
    selection,
    shapes,
    unfusing,
)
from paddle_compat._models.rewrites.editor import Editor

Pass = Callable[[Editor], None]

# For `load_model`. The graph stays plain, with every parameter and its gradient.
SIMPLIFICATIONS: tuple[Pass, ...] = (
    convolutions.fuse_bias,
    linear.fuse_bias,
    activations.pool_before_relu,
)

# For `optimize`. They take the weights for constants, and end with a plain graph. The buffers that
# they add are numbered in order, and are the keys of users' state dicts, so the folds must stay.
FOLDS: tuple[Pass, ...] = (
    chains.fuse_scale_shift,  # so that the two steps are one fold
    constants.remove_dropout,
    constants.fold_constants,
    constants.detach_early,
    affine.fold_into_previous_convolution,
    affine.fold_into_next_convolution,
    unfusing.split_scale_shift,
    convolutions.free_weight_layouts,
)

# The remaining lists add nothing to the module. These passes leave a convolution at most one call
# of elementwise work.
EPILOGUES: tuple[Pass, ...] = (
    shapes.annotate,
    epilogues.fuse_gates,
    epilogues.fuse_epilogues,
    chains.fuse_scale_shift,
    chains.fuse_scaled_hardswish,
    convolutions.free_layouts,
)
# For the graph that an eager call runs.
EAGER_FUSIONS: tuple[Pass, ...] = (
    *EPILOGUES,
    epilogues.fuse_forks,
    epilogues.join_means,
    linear.fuse_activation,
    attention.unbind_projections,
    selection.check_for_ties,
    direct.call_directly,
)
# For an eager call of an optimized model on the CPU.
PLANS: tuple[Pass, ...] = (
    *EPILOGUES,
    selection.check_for_ties,
    plans.run_in_plans,
    direct.call_directly,
)
# For an optimized model's TorchScript, which may name only the fused operators of 0.3.0.
INFERENCE_FUSIONS: tuple[Pass, ...] = (
    convolutions.free_layouts,
    activations.fuse_into_convolution,
    chains.fuse_scale_shift,
    chains.fuse_scaled_hardswish,
    convolutions.mark_constant_weights,
    selection.check_for_ties,
)

# For the graph in a pickle of 0.3.0.
UNFUSING: tuple[Pass, ...] = (
    unfusing.split_scaled_hardswish,
    unfusing.split_scale_shift,
    unfusing.split_activations,
)


def rewrite(model: nn.Module, graph: fx.Graph, passes: Iterable[Pass]) -> None:
    """Changes `graph`, whose weights are the model's."""
    editor = Editor(model, graph, {})
    for each in passes:
        each(editor)


def simplify(model: nn.Module, graph: fx.Graph) -> None:
    """Runs SIMPLIFICATIONS on the graph, and on the blocks of its control flow."""
    editors = [Editor(model, graph, {})]
    for editor in editors:
        for each in SIMPLIFICATIONS:
            each(editor)
        if isinstance(editor.model, control_flow.Block):
            editor.model.recompile()
        for node in editor.graph.find_nodes(op="call_module"):
            module = control_flow.called(editor.model, node)
            for _, block, captured in module.captures(node) if module else ():
                given = {argument: editor.weight(outer) for argument, outer in captured.items()}
                editors.append(Editor(block, block.graph, given))
