"""Forms of the calls in a model's graph that torch's ONNX exporter refuses or gets wrong.

They replace calls only while a loaded model is exported, so other code keeps torch's own.
See Note [ONNX forms].
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from paddle_compat._models import control_flow, formulas
from paddle_compat._models.export.forms import layers, loops, tensors
from paddle_compat._torch.onnx import regions

ops = torch.ops.paddle_compat
# A name stands for a tensor's method.
_FORMS: dict[object, Callable[..., Any]] = {
    formulas.recurrent_layer: layers.recurrent_layer,
    formulas.unique_consecutive: tensors.unique_consecutive,
    functional.adaptive_max_pool2d_with_indices: layers.adaptive_max_pool,
    functional.adaptive_max_pool3d_with_indices: layers.adaptive_max_pool,
    functional.interpolate: tensors.antialiased,
    functional.logsigmoid: tensors.log_sigmoid,
    int: lambda x: x.long().item(),  # `int` would demand the value while it is traced
    ops.batch_norm: layers.in_one_dtype(layers.batch_norm),
    ops.gather_tree: loops.gather_tree,
    ops.layer_norm: layers.in_one_dtype(ops.layer_norm),
    ops.max: tensors.of_any_rank(ops.max),
    ops.min: tensors.of_any_rank(ops.min),
    ops.multiclass_nms3: layers.multiclass_nms,
    ops.roi_pool: regions.roi_pool,
    torch.bincount: tensors.bincount,
    torch.copysign: tensors.copysign,
    torch.fft.hfftn: functools.partial(tensors.to_real_signal, True),
    torch.fft.irfftn: functools.partial(tensors.to_real_signal, False),
    torch.group_norm: layers.in_one_dtype(torch.group_norm),
    torch.instance_norm: layers.in_one_dtype(torch.instance_norm),
    torch.linalg.inv: loops.inverse,
    torch.linalg.solve: loops.solve,
    # A batch of sequences comes out as two tensors.
    torch.nested.nested_tensor_from_jagged: lambda values, offsets: (values, offsets),
    torch.rrelu: tensors.rrelu,
    torch.searchsorted: tensors.searchsorted,
    "cummax": functools.partial(loops.running_extreme, torch.ge),
    "cummin": functools.partial(loops.running_extreme, torch.le),
    "cumprod": loops.cumprod,
    "masked_select": tensors.masked_select,
    "prod": tensors.of_any_rank(Tensor.prod),
    "roll": tensors.roll,
    "squeeze": tensors.squeeze,
}
_MAGNIFYING = (torch.pow, torch.sqrt, torch.log)


class OnnxInterpreter(fx.Interpreter):
    """Runs a graph for the ONNX exporter to trace."""

    def __init__(self, module: fx.GraphModule, graph: fx.Graph) -> None:
        super().__init__(module, graph=graph)
        self.extra_traceback = False

    def run_node(self, n: fx.Node) -> Any:
        # onnxruntime's Sigmoid rounds a tiny result to 0, which a root or a logarithm magnifies.
        if n.target is torch.sigmoid and any(user.target in _MAGNIFYING for user in n.users):
            return 1 / (1 + (-self.env[n.all_input_nodes[0]]).exp())
        return super().run_node(n)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return _FORMS.get(target, target)(*args, **kwargs)

    def call_method(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if target in _FORMS:
            return _FORMS[target](*args, **kwargs)
        return super().call_method(target, args, kwargs)

    def call_module(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(self.fetch_attr(target), control_flow.ControlFlow):
            raise NotImplementedError(
                "torch.onnx.export cannot follow a saved model's branches and loops; "
                "use `python -m paddle_compat convert MODEL OUT.onnx`"
            )
        return super().call_module(target, args, kwargs)
