"""A Paddle training script, which finds a bright patch in a noisy image and names its colour.

    python train.py FOLDER [--steps 20]

It prints each step's loss, saves a checkpoint in FOLDER after each epoch, and resumes from the one
that it finds there. Nothing here knows of torch: `paddle-compat port` writes the version that does.
"""

import argparse
import json
import zlib  # noqa: F401 (Paddle 2.6 crashes if its own copy is bound first)
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.io import DataLoader, Dataset, DistributedBatchSampler

SIDE, COLOURS, WIDTH = 16, 3, 16


class Patches(Dataset):
    def __len__(self):
        return 40

    def __getitem__(self, index):
        random = np.random.default_rng(index)
        image = random.normal(0, 0.3, (SIDE, SIDE, COLOURS))
        left, top = random.integers(0, SIDE - 6, 2)
        colour = random.integers(COLOURS)
        image[top : top + 6, left : left + 6, colour] += 1
        box = np.array([left, top, left + 6, top + 6]) / SIDE
        return image.transpose([2, 0, 1]).astype("float32"), colour, box.astype("float32")


class Block(nn.Layer):
    def __init__(self, width):
        super().__init__()
        self.conv = nn.Conv2D(width, width, 3, padding="SAME", bias_attr=False)
        self.norm = nn.BatchNorm2D(width, weight_attr=paddle.ParamAttr(learning_rate=0.5))

    def forward(self, x):
        out = x
        out += self.norm(self.conv(x))  # a new tensor in Paddle, so x stays as it was
        return F.hardswish(out) - 0.1 * x


class Finder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2D(COLOURS, WIDTH, 3, stride=2, padding=1)
        self.blocks = [self.add_sublayer(f"block.{n}", Block(WIDTH)) for n in range(2)]
        self.query = self.create_parameter([WIDTH, 1])
        self.head = nn.Linear(WIDTH, COLOURS + 4)

    def forward(self, images):
        x = self.stem(images)
        for block in self.blocks:
            x = block(x)
        tokens = x.flatten(2).transpose([0, 2, 1])
        attention = F.softmax(paddle.matmul(tokens, self.query), axis=1)
        pooled = (attention * tokens).sum(axis=1) + tokens.max(axis=1)
        logits, corners = self.head(pooled).split([COLOURS, -1], axis=1)
        return logits, F.sigmoid(corners)


def overlap(boxes, truth):
    low = paddle.maximum(boxes[:, :2], truth[:, :2])
    high = paddle.minimum(boxes[:, 2:], truth[:, 2:])
    return (high - low).clip(min=0).prod(axis=1)


def loss_fn(model, images, colours, truth):
    logits, boxes = model(images)
    weights = 1 - overlap(boxes, truth)
    weights.stop_gradient = True
    distances = F.smooth_l1_loss(boxes, truth, reduction="none", delta=0.1).sum(1)
    return F.cross_entropy(logits, colours) + 10 * (weights * distances).mean()


def build():
    model = Finder()
    random = np.random.default_rng(0)  # NumPy's, because no two frameworks draw the same numbers
    matrices = [p for p in model.parameters() if p.ndim > 1]
    for matrix in matrices:
        matrix.set_value(random.normal(0, 0.1, matrix.shape).astype("float32"))
    decayed = [p.name for p in matrices]
    cosine = paddle.optimizer.lr.CosineAnnealingDecay(0.01, T_max=20)
    schedule = paddle.optimizer.lr.LinearWarmup(cosine, warmup_steps=4, start_lr=0.001, end_lr=0.01)
    optimizer = paddle.optimizer.AdamW(
        schedule,
        epsilon=1e-6,
        parameters=model.parameters(),
        weight_decay=0.5,
        apply_decay_param_fun=lambda name: name in decayed,
        grad_clip=nn.ClipGradByGlobalNorm(2.0),
    )
    return model, optimizer, schedule


def train(folder, steps):
    model, optimizer, schedule = build()
    sampler = DistributedBatchSampler(Patches(), batch_size=8, shuffle=True)
    loader = DataLoader(sampler.dataset, batch_sampler=sampler)
    step = 0
    if (folder / "step.json").exists():
        model.set_state_dict(paddle.load(str(folder / "model.pdparams")))
        optimizer.set_state_dict(paddle.load(str(folder / "model.pdopt")))
        step = json.loads((folder / "step.json").read_text())
    while step < steps:
        sampler.set_epoch(step // len(sampler))
        for batch in loader:
            loss = loss_fn(model, *batch)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
            step += 1
            print(f"step {step}: loss {loss.item():.7f}")
        paddle.save(model.state_dict(), str(folder / "model.pdparams"))
        paddle.save(optimizer.state_dict(), str(folder / "model.pdopt"))
        (folder / "step.json").write_text(json.dumps(step))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the checkpoint")
    parser.add_argument("--steps", type=int, default=20, help="it finishes the epoch")
    options = parser.parse_args()
    train(options.folder, options.steps)
