"""Batching rules. The in-place operators have theirs in C++."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from paddle_compat._stack.calls import Call, is_elementwise
from paddle_compat._stack.composites import decompositions
from paddle_compat._stack.private import OpOverload

_LIBRARY = torch.library.Library("paddle_compat", "FRAGMENT")


def _one_sample(call: Call, axes: dict[str, int | None]) -> Call:
    samples = {}
    for name, tensor in call.tensors.items():
        shape = [size for axis, size in enumerate(tensor.shape) if axis != axes.get(name)]
        samples[name] = torch.empty(shape, dtype=tensor.dtype, device="meta")
    return Call(call.op, {**call.arguments, **samples})


def _by_broadcasting(
    op: OpOverload, info: Any, in_dims: tuple[Any, ...], *args: Any, **kwargs: Any
) -> tuple[Tensor | None, int]:
    """Runs the operator itself, so that a transform outside vmap sees Paddle's gradient."""
    call = Call.of(op, args, kwargs)
    axes = dict(zip(call.arguments, in_dims, strict=False))
    (sample,) = _one_sample(call, axes).check()
    assert sample is not None
    batched = {}
    for name, tensor in call.tensors.items():
        if (axis := axes.get(name)) is not None:
            tensor = tensor.movedim(axis, 0)
            shape = tensor.shape[1:] if name in call.operands else ()
            padding = [1] * (sample.dim() - len(shape))
            batched[name] = tensor.reshape(info.batch_size, *padding, *shape)
    if "out_grad" in call.operands:  # gradient operators do not broadcast
        for name, tensor in call.operands.items():
            batched[name] = batched.get(name, tensor).expand(info.batch_size, *sample.shape)
    if batched.keys() - call.operands.keys():  # each sample has bounds of its own
        return decompositions()[op](**{**call.arguments, **batched}), 0
    return call.run(batched)[0], 0


def _by_composite(op: OpOverload, composite: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    Call.of(op, args, kwargs).check()
    return composite(*args, **kwargs)


def register() -> None:
    for op, composite in decompositions().items():
        if is_elementwise(op) and "output_mask" not in Call.of(op, (), None).arguments:
            torch.library.register_vmap(op, functools.partial(_by_broadcasting, op), lib=_LIBRARY)
        else:
            _LIBRARY.impl(op, functools.partial(_by_composite, op, composite), "FuncTorchBatched")
