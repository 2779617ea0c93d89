"""Times real Paddle on request. Runs in Paddle's own environment."""

from collections.abc import Callable
from typing import Any

import paddle

from benchmarks import rows, timing
from parity import wire

OPERATORS: dict[str, Callable[..., Any]] = {
    "trunc": lambda x: paddle.trunc(x),
    "clip": lambda x: paddle.clip(x, -1.0, 1.0),
    "clip-tensors": lambda x, lo, hi: paddle.clip(x, lo, hi),
    "atan2": lambda x, y: paddle.atan2(x, y),
    "lerp": lambda x, y: paddle.lerp(x, y, 0.3),
    "maximum": lambda x, y: paddle.maximum(x, y),
    "minimum": lambda x, y: paddle.minimum(x, y),
    "mul": lambda x, y: paddle.matmul(x.flatten(1), y),
}


def prepare(request: dict[str, Any]) -> timing.Task:
    paddle.base.core.set_num_threads(request["threads"])
    operator, dtype = OPERATORS[request["case"]], request["dtype"]
    operands = [
        rows.make(recipe, lambda shape: paddle.randn(shape).astype(dtype)).detach()
        for recipe in request["recipes"]
    ]
    tensors = operands + [paddle.full([], b, dtype) for b in (-1, 1) if request["bounds"]]
    if not request["backward"]:
        return lambda: operator(*tensors)
    g = paddle.randn(operator(*tensors).shape).astype(dtype)
    for operand in operands:
        operand.stop_gradient = False
    return lambda: paddle.grad(operator(*tensors), operands, g)


class Worker:
    def __init__(self) -> None:
        self.timer = timing.timer(lambda: None)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if "calls" in request:
            return {"status": "ok", "seconds": self.timer(request["calls"])}
        try:
            self.timer = timing.timer(prepare(request))
            self.timer(1)
        except RuntimeError as error:
            if "not registered" not in str(error):
                raise
            return {"status": "absent"}  # no CPU kernel for the dtype
        return {"status": "ok"}


if __name__ == "__main__":
    wire.serve(paddle.__version__, Worker().answer)
