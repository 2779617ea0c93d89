"""Optimized models that are made from a function, and what their calls run."""

from types import SimpleNamespace

import torch
from torch import fx

from paddle_compat._models.module import OptimizedModel


def optimized(function, **weights):
    """Its plain graph is `function(x, w)`, where `w` has the weights as attributes."""
    model, graph = OptimizedModel(), fx.Graph()
    model.input_names = {"x": "x"}
    tracer = fx.proxy.GraphAppendingTracer(graph)
    x = tracer.create_proxy("placeholder", "x", (), {}, type_expr=torch.Tensor)
    for name, values in weights.items():
        model.register_buffer(name, torch.as_tensor(values))
    proxies = {name: tracer.create_proxy("get_attr", name, (), {}) for name in weights}
    graph.output(tracer.create_arg(function(x, SimpleNamespace(**proxies))))
    model.graph = graph
    return model.eval()


def operators_of(call):
    """The names of the operators that run. A plan's own steps start with `plan::`."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    return [event.name for event in profile.events()]
