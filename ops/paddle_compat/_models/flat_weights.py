"""Keeps the weights of a model's recurrent layers as cuDNN wants them."""

import itertools
import operator
from typing import Any

from torch import fx

from paddle_compat._models.control_flow import all_graphs
from paddle_compat.nn.functional._recurrent import flatten_weights, recurrent_layer


def flatten_recurrent_layers(model: fx.GraphModule) -> None:
    """Also those in its control flow. A layer whose weights the graph computes stays as it is."""
    if not any(each.is_cuda for each in itertools.chain(model.parameters(), model.buffers())):
        return
    for graph in all_graphs(model, model.graph):
        for node in graph.find_nodes(op="call_function", target=recurrent_layer):
            weights: Any = node.args[2]
            if all(each.op == "get_attr" for each in weights):
                flatten_weights([operator.attrgetter(each.target)(model) for each in weights])
