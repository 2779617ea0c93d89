"""Forms of the calls in a model's graph that torch's ONNX exporter refuses or gets wrong.

They replace calls only while a loaded model is exported, so other code keeps torch's own.
See Note [ONNX forms].
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from paddle_compat._models import control_flow, formulas
from paddle_compat._torch import private

ops = torch.ops.paddle_compat
Function = Callable[..., Any]

# For each of Paddle's modes: ONNX's operator, its attributes, and its order of torch's gates.
_RECURRENT: dict[str, tuple[str, dict[str, Any], list[int]]] = {
    "LSTM": ("LSTM", {}, [0, 3, 1, 2]),
    "GRU": ("GRU", {"linear_before_reset": 1}, [1, 0, 2]),
    "RNN_TANH": ("RNN", {}, [0]),
    "RNN_RELU": ("RNN", {}, [0]),
}


def _recurrent_layer(
    x: Tensor, states: list[Tensor], weights: list[Tensor], lengths: Tensor | None, mode: str
) -> tuple[Tensor, list[Tensor]]:
    operator, attributes, gates = _RECURRENT[mode]
    directions, size = len(weights) // 4, int(weights[1].size(1))
    direction = "bidirectional" if directions == 2 else "forward"
    attributes = {**attributes, "hidden_size": size, "direction": direction}
    if mode == "RNN_RELU":
        attributes["activations"] = ["Relu"] * directions
    ordered = [torch.cat([each[n * size : (n + 1) * size] for n in gates]) for each in weights]
    w, r, w_bias, r_bias = (torch.stack(ordered[n::4]) for n in range(4))
    counts = None if lengths is None else lengths.clamp_min(1).int()
    state_shape = [directions, x.size(1), size]
    out, *last = torch.onnx.ops.symbolic_multi_out(
        operator,
        [x, w, r, torch.cat([w_bias, r_bias], 1), counts, *states],
        attributes,
        dtypes=[x.dtype] * (1 + len(states)),
        shapes=[[x.size(0), *state_shape], *[state_shape] * len(states)],
    )
    out = out.transpose(1, 2).flatten(2)
    if lengths is None:
        return out, last
    is_empty = lengths.unsqueeze(1) < 1  # runtimes disagree about such a sequence's state
    last = [torch.where(is_empty, *each) for each in zip(states, last, strict=True)]
    return out.masked_fill(is_empty, 0), last


def _in_one_dtype(normalize: Function) -> Function:
    """A float16 model keeps its normalisations' weights in float32, and ONNX takes no mixture."""

    def form(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        dtype = next((each.dtype for each in args if isinstance(each, Tensor)), x.dtype)
        return normalize(x.to(dtype), *args, **kwargs).to(x.dtype)

    return form


def _batch_norm(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """In eval mode the exporter takes the running statistics, even if asked for the batch's."""
    names = [each.name for each in private.schema(ops.batch_norm.default).arguments[1:]]
    given = dict(zip(names, args, strict=False)) | kwargs
    if given.get("use_global_stats") is not False:
        return ops.batch_norm(x, **given)
    channels = 1 if given["data_format"].startswith("NC") else -1
    rows = x.movedim(channels, -1).flatten(0, -2)
    mean = rows.mean(0)
    statistics = {"running_mean": mean, "running_var": (rows - mean).square().mean(0)}
    out = ops.batch_norm(x, **given | statistics | {"use_global_stats": True})
    return torch.where(x.new_full((), rows.size(0), dtype=torch.long) > 1, out, x)


def _window_max(x: Tensor, places: Tensor, axis: int, count: int) -> tuple[Tensor, Tensor]:
    """The maximum of each of `count` adaptive windows along an axis, and its entry in `places`."""
    size = x.size(axis)
    parts = torch.arange(count, device=x.device).unsqueeze(1)
    steps = torch.arange(size // count + 2, device=x.device)  # no window is longer
    windows = (parts * size // count + steps).minimum(((parts + 1) * size - 1) // count)
    x, places = (
        each.index_select(axis, windows.flatten()).unflatten(axis, (count, -1))
        for each in (x, places)
    )
    values, first = x.max(axis + 1, keepdim=True)
    return values.squeeze(axis + 1), places.gather(axis + 1, first).squeeze(axis + 1)


def _adaptive_max_pool(x: Tensor, sizes: Sequence[int], **_: bool) -> tuple[Tensor, Tensor]:
    """It takes the last axis first, so that the first of equal elements wins."""
    places = torch.arange(math.prod(x.shape[2:]), device=x.device).reshape(x.shape[2:]).expand_as(x)
    for axis in reversed(range(2, x.dim())):
        x, places = _window_max(x, places, axis, sizes[axis - 2])
    return x, places


def _cumprod(x: Tensor, axis: int, dtype: torch.dtype | None = None) -> Tensor:
    """Each step doubles the number of factors in every product."""

    def step(reach: Tensor, rows: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        earlier = rows.index_select(-1, (places - reach).clamp_min(0))
        return reach * 2, torch.where(places >= reach, rows * earlier, rows)

    rows = torch.atleast_1d(x.to(dtype or x.dtype)).movedim(axis, -1).contiguous()
    places = torch.arange(rows.size(-1), device=x.device)
    results = private.while_loop(
        lambda reach, _, places: (places >= reach).any(),
        step,
        (places.new_ones(()), rows),
        (places,),
    )
    return results[1].movedim(-1, axis).reshape_as(x)


def _roll(x: Tensor, shifts: Sequence[int], axes: Sequence[int]) -> Tensor:
    for shift, axis in zip(shifts, axes, strict=True):
        size = x.new_full((), x.size(axis), dtype=torch.long)  # ONNX's Mod takes only a tensor
        x = x.index_select(axis, (torch.arange(x.size(axis), device=x.device) - shift) % size)
    return x


def _squeeze(x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """ONNX's Squeeze fails on an axis whose size is not 1."""
    if axes is None:
        return x.squeeze()
    named = [axes] if isinstance(axes, int) else axes
    ones = [axis for axis in named if x.dim() and x.size(axis) == 1]
    return x.squeeze(ones) if ones else x


def _masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return x.flatten().index_select(0, mask.flatten().nonzero().flatten())


def _log_sigmoid(x: Tensor) -> Tensor:
    """The exporter's is the logarithm of a sigmoid, which is 0 far to the left."""
    return -functional.softplus(-x)


def _of_any_rank(reduce: Function) -> Function:
    """The exporter cannot reduce a 0-D tensor, which is its own maximum and product."""
    return lambda x, *args, **kwargs: reduce(x, *args, **kwargs) if x.dim() else x


# A name stands for a tensor's method.
_FORMS: dict[object, Function] = {
    formulas.recurrent_layer: _recurrent_layer,
    functional.adaptive_max_pool2d_with_indices: _adaptive_max_pool,
    functional.adaptive_max_pool3d_with_indices: _adaptive_max_pool,
    functional.logsigmoid: _log_sigmoid,
    ops.batch_norm: _in_one_dtype(_batch_norm),
    ops.layer_norm: _in_one_dtype(ops.layer_norm),
    ops.max: _of_any_rank(ops.max),
    ops.min: _of_any_rank(ops.min),
    torch.group_norm: _in_one_dtype(torch.group_norm),
    torch.instance_norm: _in_one_dtype(torch.instance_norm),
    int: lambda x: x.long().item(),  # `int` would demand the value while it is traced
    "cumprod": _cumprod,
    "masked_select": _masked_select,
    "prod": _of_any_rank(Tensor.prod),
    "roll": _roll,
    "squeeze": _squeeze,
}


class OnnxInterpreter(fx.Interpreter):
    """Runs a graph for the ONNX exporter to trace."""

    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.extra_traceback = False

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
