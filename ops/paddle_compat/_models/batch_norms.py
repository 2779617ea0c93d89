"""Lets the tools that look for BatchNorm layers act on a loaded model.

Note [The stand-in for BatchNorms]
In a loaded model a batch normalisation is a call in the graph, not a layer, so `update_bn` and
`convert_sync_batchnorm` would find nothing to do. A model that has any therefore gets one child of
torch's BatchNorm class, which holds no tensors and stands for them all. While a tool has changed
how they train, the fused graph calls `StandIn.normalize` in place of the operator. The plain graph
never changes, and the stand-in is made again from it, so no pickle holds one. The blocks of
the model's control flow call the same stand-in.
"""

import operator
import weakref
from collections import Counter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, fx

from paddle_compat._models import control_flow
from paddle_compat._models.generated import STAND_IN
from paddle_compat._models.rewrites.editor import arguments, is_call, ops
from paddle_compat._torch import private
from paddle_compat.nn._sync_norm import batch_norm_across_ranks

if TYPE_CHECKING:
    from paddle_compat._models.module import LoadedModel


def trained_norms(graph: fx.Graph) -> list[fx.Node]:
    """The batch normalisations that follow the mode, and update the model's own statistics."""
    calls = [(node, arguments(node)) for node in graph.nodes if is_call(node, ops.batch_norm)]
    weights = ("get_attr", "placeholder")  # a block is given its weights
    return [
        node
        for node, given in calls
        if isinstance(given["training"], fx.Node)
        and given["running_mean"].op in weights
        and given["running_var"].op in weights
    ]


def statistics(model: "LoadedModel") -> list[tuple[str, str]]:
    """The paths of each running mean and variance that a trained norm updates, in any block."""
    graphs = control_flow.all_graphs(model, model.graph)
    norms = map(arguments, (node for graph in graphs for node in trained_norms(graph)))
    pairs = ((given["running_mean"], given["running_var"]) for given in norms)
    return [(mean.target, var.target) for mean, var in pairs if mean.op == var.op == "get_attr"]


class StandIn(private.AnyBatchNorm):
    def __init__(self, model: "LoadedModel") -> None:
        super().__init__(0, affine=False, track_running_stats=False)
        self.training = model.training
        self.ranks = model._ranks
        self._model: Any = weakref.ref(model)
        self._batches: Counter[int] = Counter()  # since the reset, by the running mean's id

    def __setattr__(self, name: str, value: Any) -> None:
        """`update_bn` sets `momentum` to None, for a plain mean of the batches, and then back."""
        if name != "momentum" or "_model" not in vars(self):
            super().__setattr__(name, value)
            return
        if value is not None and value != 0.1:  # torch's default, which it starts with
            raise ValueError(
                "paddle_compat.load_model: a loaded model's BatchNorms each keep the momentum "
                "that the file gives them; to change it, convert the model to source"
            )
        super().__setattr__(name, value)
        self._model().recompile()

    def __repr__(self) -> str:
        return "StandIn(for the graph's batch_norm calls)"

    @torch.jit.unused
    def forward(self, input: Tensor) -> Tensor:
        raise TypeError("it only stands for a loaded model's BatchNorms; call the model")

    def reset_running_stats(self) -> None:
        if "_model" not in vars(self):  # torch's constructor calls it too
            return
        self._batches.clear()
        model = self._model()
        for mean, variance in statistics(model):
            operator.attrgetter(mean)(model).zero_()
            operator.attrgetter(variance)(model).fill_(1)

    def synchronize(self, process_group: Any) -> None:
        """`nn.SyncBatchNorm.convert_sync_batchnorm` looks for this method."""
        model = self._model()
        self.ranks = model._ranks = SimpleNamespace(process_group=process_group)
        model.recompile()

    def join_blocks(self) -> None:
        """Has the model's blocks follow the present settings. Most models never change them."""
        flows = (x for x in self._model().children() if isinstance(x, control_flow.ControlFlow))
        blocks = (x for flow in flows for x in flow.modules() if isinstance(x, control_flow.Block))
        for block in blocks:
            if self._is_needed() or hasattr(block, STAND_IN):
                block.use_stand_in(self)

    def _is_needed(self) -> bool:
        return self.ranks is not None or self.momentum is None

    def take_over(self, graph: fx.Graph, path: str) -> None:
        """Makes the graph call `normalize`, if need be. `path` is the stand-in's own."""
        if not self._is_needed():
            return
        for node in trained_norms(graph):
            given = arguments(node)
            with graph.inserting_before(node):
                replacement = graph.call_method("normalize", (graph.get_attr(path),), given)
            node.replace_all_uses_with(replacement)
            graph.erase_node(node)

    def normalize(self, **given: Any) -> Tensor:
        """Takes the arguments of the operator `batch_norm`."""
        if self.momentum is None and given["training"]:
            key = id(given["running_mean"])
            self._batches[key] += 1
            given["momentum"] = 1 - 1 / self._batches[key]  # Paddle's weighs the old value
        if self.ranks is None or not given["training"]:
            return ops.batch_norm(**given)
        del given["training"], given["use_global_stats"], given["running_variance"]
        return batch_norm_across_ranks(**given, process_group=self.ranks.process_group)
