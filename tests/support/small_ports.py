"""Correct ports of tests/compare/small_originals.py, as arguments for compare."""

import random
from types import SimpleNamespace

import torch
from torch.nn import Module

import paddle_compat
from compare import generated
from paddle_compat import nn, optim
from paddle_compat.nn import functional as F
from support.process import ROOT

RECORDINGS = ROOT / "tests/data/recordings"


class Gate(Module):
    def __init__(self):
        super().__init__()
        self.fc = torch.nn.Conv2d(4, 4, 1)
        self.slope = 0.2

    def forward(self, x):
        return x * F.hardsigmoid(self.fc(x), self.slope)


class Vision(Module):
    """Of both kinds of layer."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2D(2, 4, 3, padding=1)
        self.norm = nn.BatchNorm2D(4)
        self.act = torch.nn.ReLU()
        self.gate = Gate()
        self.pool = nn.AvgPool2D(3, 2, 1)
        self.hidden = nn.Linear(16, 6)
        self.drop = nn.Dropout(0.25, mode="downscale_in_infer")
        self.square = torch.nn.Linear(6, 6)

    def forward(self, images):
        x = self.pool(self.gate(self.act(self.norm(self.conv(images)))))
        x = self.drop(self.hidden(x.flatten(1)))
        y = self.act(x)
        return {"logits": self.square(self.square(y) + x), "extra": [x, (y,)]}


def vision_loss(model, images, targets, maximum=paddle_compat.maximum):
    logits = model(images)["logits"]
    tied = maximum(logits * targets["mask"], logits.new_zeros(1)) + maximum(logits, logits.detach())
    return F.cross_entropy(logits, targets["labels"]) + tied.mean()


def vision(model=None, folder=RECORDINGS, decay=0.1, gamma=0.5, clip=0.5, **options):
    model = Vision() if model is None else model
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=decay, **options)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma)

    def update(model, optimizer):
        optim.clip_grad_by_global_norm_(model, clip)
        optimizer.step()
        schedule.step()

    update.schedule = schedule
    path = folder / "vision.rec"
    return SimpleNamespace(
        path=path, model=model, loss_fn=vision_loss, optimizer=optimizer, update=update
    )


def vision_with_our_optimizer(decay=0.1, gamma=0.5, clip=0.5):
    port, schedule = vision(), paddle_compat.optimizer.lr.StepDecay(0.01, 1, gamma)
    port.optimizer = paddle_compat.optimizer.AdamW(
        schedule,
        parameters=port.model.parameters(),
        weight_decay=decay,
        grad_clip=nn.ClipGradByGlobalNorm(clip),
    )

    def update(model, optimizer):
        optimizer.step()
        schedule.step()

    port.update = update
    return port


class Text(Module):
    """Of torch's layers only."""

    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(7, 4, padding_idx=0)
        self.lstm = torch.nn.LSTM(4, 4, batch_first=True)
        self.attention = torch.nn.MultiheadAttention(4, 2, dropout=0.3, batch_first=True)
        self.norm = torch.nn.LayerNorm(4, eps=1e-6)
        self.branch = torch.nn.Linear(4, 4)
        self.out = torch.nn.Linear(4, 3)

    def dropout(self, x):
        return torch.nn.functional.dropout(x, 0.5, self.training)

    def forward(self, words, use_branch):
        x, (last, _) = self.lstm(self.embed(words))
        x = self.norm(x + self.attention(x, x, x)[0])
        if use_branch:
            x = self.branch(x).relu_()
        return self.out(self.dropout(x)), last


def text(model=None, folder=RECORDINGS):
    model = model or Text()
    optimizer = torch.optim.SGD(model.parameters(), 0.5, momentum=0.9, weight_decay=0.01)
    return SimpleNamespace(path=folder / "text.rec", model=model, optimizer=optimizer)


def plain(model=None, folder=RECORDINGS):
    """Without Paddle's Identity, so that the later layers have other numbers."""
    model = model or torch.nn.Sequential(nn.Linear(3, 5), torch.nn.Tanh(), torch.nn.Linear(5, 2))
    rename = {"3.weight": "2.weight", "3.bias": "2.bias"}
    return SimpleNamespace(path=folder / "plain.rec", model=model, rename=rename)


def resumed(folder=RECORDINGS, velocity=1.0):
    model = torch.nn.Linear(3, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for parameter in model.parameters():
        optimizer.state[parameter]["momentum_buffer"] = torch.full_like(parameter, velocity)
    return SimpleNamespace(path=folder / "resumed.rec", model=model, optimizer=optimizer)


def number(_layer, value):
    return torch.nn.Parameter(torch.tensor([value]))


KIT = SimpleNamespace(
    name="torch",
    # Ours where we have one, and otherwise torch's.
    nn=SimpleNamespace(**vars(torch.nn) | vars(nn) | {"Layer": Module, "Silu": torch.nn.SiLU}),
    F=SimpleNamespace(**vars(torch.nn.functional) | vars(F)),
    number=number,
    permute=torch.permute,
    concat=torch.cat,
)


class Cancelled(Module):
    def __init__(self, channels=2, repeats=16):
        super().__init__()
        self.repeats = [1, 1, repeats, repeats]
        self.bias, self.norm = number(self, 0.0), nn.BatchNorm2D(channels)

    def forward(self, x):
        return self.norm(x.tile(self.repeats) + self.bias)[0].sum()


def cancelled(folder=RECORDINGS):
    model = Cancelled()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    path = folder / "cancelled.rec"
    return SimpleNamespace(path=path, model=model, loss_fn=Module.__call__, optimizer=optimizer)


def generated_port(seed, folder=RECORDINGS, small=False):
    recipe = generated.make(KIT, seed, small)
    optimizer = getattr(torch.optim, recipe.optimizer)(recipe.model.parameters(), 1e-4)
    path = folder / f"generated-{seed}.rec"
    return SimpleNamespace(
        path=path, model=recipe.model, loss_fn=recipe.loss_fn, optimizer=optimizer
    )


def compare(port):
    return paddle_compat.compare(**vars(port))


def check_generated(seed, **options):
    """The correct port passes, and a fault that is planted in one of its checks is found there."""
    report = compare(generated_port(seed, **options))
    assert report.ok, report
    agreed = [check for check in report.checks if check.verdict == "agrees" and check.limit < 5e-3]
    # All gradients but the last norm's may be mathematically 0, and so be nothing but rounding.
    others = [check for check in report.checks if check.stage != "gradient"]
    assert sum(check in agreed for check in others) > 0.85 * len(others), report

    port = generated_port(seed, **options)
    stage = ["forward", "gradient", "eval"][seed % 3]
    is_weight = stage == "gradient"
    names = dict(port.model.named_parameters() if is_weight else port.model.named_modules())
    step = report.steps if stage == "eval" else 0
    places = [c for c in agreed if (c.stage, c.step) == (stage, step) and c.name in names]
    name = random.Random(seed).choice(places).name

    def spoil_one_element(module, _inputs, output):
        error = torch.zeros(output.numel())
        if module.training == (stage == "forward"):
            error[seed * 7919 % len(error)] = 0.02 * output.detach().abs().max()
        return output + error.view(output.shape)

    if is_weight:
        names[name].register_hook(lambda gradient: 1.02 * gradient)
    else:
        names[name].register_forward_hook(spoil_one_element)
    report = compare(port)
    assert report.first is not None, (name, report)
    assert (report.first.name, report.first.stage, report.first.step) == (name, stage, step), report
