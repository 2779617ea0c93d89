"""Answers the cases with real Paddle."""

import paddle

from parity.layers import in_paddle
from parity.namespace import cases, run


class Paddle(in_paddle.Paddle):
    paddle = paddle

    def backward(self, pairs):
        """One sum, because Paddle refuses a tensor that is given twice."""
        sum((result * weight).sum().astype("float64") for result, weight in pairs).backward()


def answer(case):
    if not cases.applies(case, paddle.__version__):
        return {"status": "absent"}
    paddle.seed(0)
    paddle.set_default_dtype("float32")
    return run.answer(Paddle(), case["paddles_source"], Exception)
