"""Paddle's part of each relay. Run it as `relay_in_paddle.py alone|last FOLDER`.

alone   runs all three legs, and saves RUN.first after one and RUN.alone after all
last    resumes from RUN.second, runs the last leg, and saves RUN.relay
"""

import sys
import zlib  # noqa: F401 (Paddle 2.6 crashes if its own copy is bound first)

import paddle
import relay
from paddle import nn


class Sequence(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm, self.attention = nn.LSTM(4, 4), nn.MultiHeadAttention(4, 2)
        self.out = nn.Linear(4, relay.CLASSES)

    def forward(self, x):
        return self.out(self.attention(self.lstm(x)[0]).mean(1))


def make_model(kind):
    if kind == "mobilenet":
        model = paddle.vision.models.mobilenet_v3_small(num_classes=relay.CLASSES)
        model.classifier[2].p = 0.0  # no two frameworks draw the same dropout mask
        return model
    if kind == "sequence":
        return Sequence()
    return nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, relay.CLASSES))


def take_part(role, prefix, run):
    kind = run.partition("-")[0]
    model = make_model(kind)
    optimizer, schedule = relay.make_optimizer(paddle, run, model)

    def train(leg):
        relay.train(paddle, paddle.to_tensor, run, model, optimizer, schedule, leg)

    def save(stage):
        paddle.save(model.state_dict(), f"{prefix}.{stage}.pdparams")
        paddle.save(optimizer.state_dict(), f"{prefix}.{stage}.pdopt")

    if role == "last":
        assert model.set_state_dict(paddle.load(f"{prefix}.second.pdparams")) == ([], [])
        optimizer.set_state_dict(paddle.load(f"{prefix}.second.pdopt"))
        train(2)
        save("relay")
        return
    train(0)
    save("first")
    train(1)
    train(2)
    save("alone")
    if kind == "export":
        paddle.jit.save(model, prefix, [paddle.static.InputSpec([None, 3], "float64")])


def main(role, folder):
    paddle.seed(0)
    paddle.set_default_dtype("float64")
    for run in relay.RUNS:
        with paddle.utils.unique_name.guard():  # as if each run had a process of its own
            take_part(role, f"{folder}/{run}", run)


if __name__ == "__main__":
    main(*sys.argv[1:])
