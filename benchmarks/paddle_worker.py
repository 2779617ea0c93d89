"""Times real Paddle on request. Runs in Paddle's own environment."""

from collections.abc import Callable
from typing import Any

import paddle

from benchmarks import resident, rows, timing, worker


def find(name: str, options: dict[str, Any]) -> Callable[..., Any]:
    if name == "mul":  # Paddle 3 has only its successor
        return lambda x, y: paddle.matmul(x.flatten(1), y)
    function = getattr(paddle, name, None) or getattr(paddle.nn.functional, name)
    return lambda *tensors: function(*tensors, **options)


def prepare(request: dict[str, Any]) -> timing.Task:
    paddle.base.core.set_num_threads(request["threads"])
    operator, dtype = find(request["function"], request["options"]), request["dtype"]
    operands = [
        rows.make(recipe, lambda shape: paddle.randn(shape).astype(dtype)).detach()
        for recipe in request["recipes"]
    ]
    tensors = list(operands)
    if request["bounds"]:
        tensors += [paddle.full([], bound, dtype) for bound in (-1, 1)]
    if request["weight"]:
        tensors.append(paddle.rand(operands[-1].shape[-1:]).astype(dtype))
    if not request["backward"]:
        return lambda: operator(*tensors)
    g = paddle.randn(operator(*tensors).shape).astype(dtype)
    for operand in operands:
        operand.stop_gradient = False
    return lambda: paddle.grad(operator(*tensors), operands, g)


if __name__ == "__main__":
    resident.keep_freed_memory()
    worker.serve(paddle.__version__, prepare)
