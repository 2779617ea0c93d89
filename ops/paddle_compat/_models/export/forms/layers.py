"""ONNX forms of recurrent layers, normalisations, adaptive pooling and NMS."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from paddle_compat._torch import private

ops = torch.ops.paddle_compat

# For each of Paddle's modes: ONNX's operator, its attributes, and its order of torch's gates.
_RECURRENT: dict[str, tuple[str, dict[str, Any], list[int]]] = {
    "LSTM": ("LSTM", {}, [0, 3, 1, 2]),
    "GRU": ("GRU", {"linear_before_reset": 1}, [1, 0, 2]),
    "RNN_TANH": ("RNN", {}, [0]),
    "RNN_RELU": ("RNN", {}, [0]),
}


def recurrent_layer(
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


def in_one_dtype(normalize: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A float16 model keeps its normalisations' weights in float32, and ONNX takes no mixture."""

    def form(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        dtype = next((each.dtype for each in args if isinstance(each, Tensor)), x.dtype)
        return normalize(x.to(dtype), *args, **kwargs).to(x.dtype)

    return form


def batch_norm(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """In eval mode the exporter takes the running statistics, even if asked for the batch's."""
    given = _by_name(ops.batch_norm, (x, *args), kwargs)
    if given.get("use_global_stats") is not False:
        return ops.batch_norm(**given)
    channels = 1 if given["data_format"].startswith("NC") else -1
    rows = x.movedim(channels, -1).flatten(0, -2)
    mean = rows.mean(0)
    statistics = {"running_mean": mean, "running_var": (rows - mean).square().mean(0)}
    out = ops.batch_norm(**given | statistics | {"use_global_stats": True})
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


def adaptive_max_pool(x: Tensor, sizes: Sequence[int], **_: bool) -> tuple[Tensor, Tensor]:
    """It takes the last axis first, so that the first of equal elements wins."""
    places = torch.arange(math.prod(x.shape[2:]), device=x.device).reshape(x.shape[2:]).expand_as(x)
    for axis in reversed(range(2, x.dim())):
        x, places = _window_max(x, places, axis, sizes[axis - 2])
    return x, places


def multiclass_nms(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor, Tensor]:
    """If it finds nothing and gives no index, Paddle's rows are [[-1]] and its counts [1]."""
    given = _by_name(ops.multiclass_nms3, args, kwargs)
    rows, index, counts = ops.multiclass_nms3(**given | {"return_index": True})
    if given.get("return_index", True):
        return rows, index, counts
    is_empty = counts.sum() == 0

    def shortened(x: Tensor, axis: int) -> Tensor:
        is_kept = (torch.arange(x.size(axis), device=x.device) == 0) | ~is_empty
        return x.index_select(axis, is_kept.nonzero().flatten())

    marks = rows.new_full([1, 6], -1).index_select(0, is_empty.reshape(1).nonzero().flatten())
    return shortened(torch.cat([rows, marks]), 1), index, shortened(counts + is_empty, 0)


def _by_name(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    names = [each.name for each in private.schema(operator.default).arguments]
    return dict(zip(names, args, strict=False)) | kwargs
