"""The original: a box-regression head in Paddle. Trains it, and saves the history to a file."""

import sys
import zlib  # noqa: F401 (Paddle 2.6 crashes if its own copy is bound first)

import numpy as np
import paddle
import problem
from paddle import Tensor


def inverse_sigmoid(x: Tensor, eps: float = 1e-2) -> Tensor:
    x = x.clip(0, 1)
    return paddle.log(x.clip(eps) / (1 - x).clip(eps))


def refine(boxes: Tensor, offsets: Tensor) -> Tensor:
    """The result lies on the pixel grid, and its gradient passes straight through."""
    moved = paddle.nn.functional.sigmoid(inverse_sigmoid(boxes) + offsets)
    return (moved * problem.PIXELS + 0.5).trunc() / problem.PIXELS + (moved - moved.detach())


def area(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).clip(0)
    return sides[:, 0] * sides[:, 1]


def giou_loss(a: Tensor, b: Tensor) -> Tensor:
    overlap = area(paddle.maximum(a[:, :2], b[:, :2]), paddle.minimum(a[:, 2:], b[:, 2:]))
    hull = area(paddle.minimum(a[:, :2], b[:, :2]), paddle.maximum(a[:, 2:], b[:, 2:]))
    union = area(a[:, :2], a[:, 2:]) + area(b[:, :2], b[:, 2:]) - overlap
    return (2 - overlap / union - union / hull).mean()


class Head(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        for name, sizes in problem.LAYERS.items():
            self.add_sublayer(name, paddle.nn.Linear(*sizes))

    def forward(self, features: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(features.flatten(1)).tanh()
        boxes = refine(refine(anchors, self.coarse(hidden)), self.fine(hidden))
        heading = self.heading(hidden)
        return boxes, paddle.atan2(heading[:, 0], heading[:, 1])


def train() -> problem.History:
    paddle.set_default_dtype("float64")
    given = problem.make()
    features, anchors, true_boxes, true_yaws = map(
        paddle.to_tensor, (given.features, given.anchors, given.boxes, given.yaws)
    )
    head = Head()
    head.set_state_dict(given.weights)
    optimizer = paddle.optimizer.SGD(problem.LEARNING_RATE, head.parameters())
    average = paddle.ones([1])
    steps = []
    for _ in range(problem.STEPS):
        boxes, yaws = head(features, anchors)
        yaw_loss = (yaws - true_yaws).square().mean()
        average.lerp_(yaw_loss.detach(), 0.01)
        loss = giou_loss(boxes, true_boxes) + yaw_loss / average[0]
        optimizer.clear_grad()
        loss.backward()
        record = {
            "loss": loss,
            "average": average,
            **{n: p.grad for n, p in head.named_parameters()},
        }
        steps.append({name: np.array(value) for name, value in record.items()})
        optimizer.step()
    return problem.stacked(steps)


if __name__ == "__main__":
    np.savez_compressed(sys.argv[1], allow_pickle=False, **train())
