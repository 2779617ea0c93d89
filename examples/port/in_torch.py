"""in_paddle.py, ported line by line to stock torch. Nothing here knows of paddle_compat."""

from collections.abc import Callable

import problem
import torch
from torch import Tensor

Layer = Callable[[int, int], torch.nn.Module]


def inverse_sigmoid(x: Tensor, eps: float = 1e-2) -> Tensor:
    x = x.clip(0, 1)
    return torch.log(x.clip(eps) / (1 - x).clip(eps))


def refine(boxes: Tensor, offsets: Tensor) -> Tensor:
    """The result lies on the pixel grid, and its gradient passes straight through."""
    moved = torch.sigmoid(inverse_sigmoid(boxes) + offsets)
    return (moved * problem.PIXELS + 0.5).trunc() / problem.PIXELS + (moved - moved.detach())


def area(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).clip(0)
    return sides[:, 0] * sides[:, 1]


def giou_loss(a: Tensor, b: Tensor) -> Tensor:
    overlap = area(torch.maximum(a[:, :2], b[:, :2]), torch.minimum(a[:, 2:], b[:, 2:]))
    hull = area(torch.minimum(a[:, :2], b[:, :2]), torch.maximum(a[:, 2:], b[:, 2:]))
    union = area(a[:, :2], a[:, 2:]) + area(b[:, :2], b[:, 2:]) - overlap
    return (2 - overlap / union - union / hull).mean()


class StockFC(torch.nn.Module):
    """With the weight as Paddle saves it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(inputs, outputs))
        self.bias = torch.nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1) @ self.weight + self.bias


class Head(torch.nn.Module):
    def __init__(self, fc: Layer) -> None:
        super().__init__()
        self.hidden, self.coarse, self.fine, self.heading = (
            fc(*n) for n in problem.LAYERS.values()
        )

    def forward(self, features: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(features).tanh()
        boxes = refine(refine(anchors, self.coarse(hidden)), self.fine(hidden))
        heading = self.heading(hidden)
        return boxes, torch.atan2(heading[:, 0], heading[:, 1])


def train(fc: Layer = StockFC) -> problem.History:
    given = problem.make()
    features, anchors, true_boxes, true_yaws = map(
        torch.from_numpy, (given.features, given.anchors, given.boxes, given.yaws)
    )
    head = Head(fc).double()
    head.load_state_dict({name: torch.from_numpy(w) for name, w in given.weights.items()})
    optimizer = torch.optim.SGD(head.parameters(), problem.LEARNING_RATE)
    average = torch.ones(1, dtype=torch.float64)
    steps = []
    for _ in range(problem.STEPS):
        boxes, yaws = head(features, anchors)
        yaw_loss = (yaws - true_yaws).square().mean()
        average.lerp_(yaw_loss.detach(), 0.01)
        loss = giou_loss(boxes, true_boxes) + yaw_loss / average[0]
        optimizer.zero_grad()
        loss.backward()
        gradients = {name: p.grad for name, p in head.named_parameters() if p.grad is not None}
        record = {"loss": loss, "average": average, **gradients}
        steps.append({name: value.detach().numpy().copy() for name, value in record.items()})
        optimizer.step()
    return problem.stacked(steps)


if __name__ == "__main__":
    losses = train()["loss"]
    print(f"loss {losses[0]:.4f}, and {losses[-1]:.4f} after {problem.STEPS} steps")
