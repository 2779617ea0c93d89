"""What both sides of a relay share. `package` is paddle or paddle_compat.

A relay has three legs of equal length: in Paddle, here, and in Paddle again.
"""

import numpy as np

OPTIMIZERS = {
    "SGD": {},
    "Momentum": {"name": "named"},
    "Adam": {},
    "AdamW": {},
    "Adamax": {},
    "Adagrad": {"initial_accumulator_value": 0.1},
    "Adadelta": {},
    "RMSProp": {"momentum": 0.5, "centered": True},
    "Lamb": {},
}
SHAPES = {"mlp": (4, 3), "export": (4, 3), "sequence": (2, 3, 4), "mobilenet": (4, 3, 32, 32)}
RUNS = [f"mlp-{name}" for name in OPTIMIZERS] + ["export-Adam", "sequence-Adam"]
RUNS += ["mobilenet-Momentum"]
CLASSES = 3


def leg_length(run):
    return 10 if run.startswith("mobilenet") else 2


def batch(run, step):
    shape, random = SHAPES[run.partition("-")[0]], np.random.default_rng(step)
    return random.normal(size=shape), random.integers(CLASSES, size=shape[0])


def make_optimizer(package, run, model):
    """With warm-up, cosine decay, L2 decay and clipping. Returns it and its scheduler."""
    kind, name = run.split("-")
    lr, steps = package.optimizer.lr, leg_length(run)
    rate, clip_norm = (0.01, 2.0) if kind == "mobilenet" else (0.1, 0.3)
    cosine = lr.CosineAnnealingDecay(rate, 2 * steps, rate / 100)
    schedule = lr.LinearWarmup(cosine, steps + steps // 2, rate / 10, rate)
    options = {**OPTIMIZERS[name], "grad_clip": package.nn.ClipGradByGlobalNorm(clip_norm)}
    if name != "Lamb":
        options["weight_decay"] = 1e-3
    if kind == "sequence":  # the keys' bias has only rounding for a gradient, which Adam magnifies
        options["epsilon"] = 1e-4
    make = getattr(package.optimizer, name)
    return make(schedule, parameters=model.parameters(), **options), schedule


def train(package, to_tensor, run, model, optimizer, schedule, leg):
    for step in range(leg * leg_length(run), (leg + 1) * leg_length(run)):
        inputs, labels = map(to_tensor, batch(run, step))
        package.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
        schedule.step()
