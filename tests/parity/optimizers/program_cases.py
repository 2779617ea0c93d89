"""Seeded cases for `optimizer` and `optimizer.lr`, in the form that program.py describes."""

import zlib

from parity.optimizers import cases

L1, L2 = ([[kind, each] for each in (0.0, 0.01, 0.3)] for kind in ("L1Decay", "L2Decay"))
EPSILONS = [1e-10, 1e-3, 0.7]
OPTIONS = {  # the values that an option takes when it is not left out. A group may have these.
    "SGD": {},
    "Momentum": cases.OPTIONS["Momentum"],
    "Adam": cases.ADAM,
    "AdamW": cases.ADAM,
    "Adamax": cases.ADAM,
    "Adagrad": {"epsilon": EPSILONS, "initial_accumulator_value": [0.1, 2.0]},
    "Adadelta": {"epsilon": EPSILONS, "rho": [0.0, 0.3, 0.999]},
    "RMSProp": {**cases.OPTIONS["RMSProp"], "epsilon": EPSILONS},
    "Lamb": {**cases.ADAM, "lamb_weight_decay": [0.0, 0.3]},
}
FLAGS = {  # those that only the optimizer has
    "SGD": ["multi_precision"],
    "Momentum": ["multi_precision"],
    "Adam": ["amsgrad", "multi_precision"],
    "AdamW": ["amsgrad", "multi_precision"],
    "Lamb": ["always_adapt", "multi_precision"],
}
# Paddle's CPU obeys these only for sparse gradients.
FOR_SPARSE = {"Adam": {"lazy_mode": True}, "Momentum": {"rescale_grad": 0.3}}

RATES, GAMMAS, COUNTS = [0.1, 0.003, 1, 2.5], [0.1, 0.5, 0.97], [1, 2, 3, 7]
FLOORS, FUNCTIONS = [0, 1e-4, 0.002], [["function", 1, 0.3], ["function", 0.9, 0]]
RATE = {"learning_rate": RATES}
SCHEDULERS = {  # the required arguments, and then the optional ones
    "NoamDecay": ({"d_model": [1, 64, 500], "warmup_steps": COUNTS}, RATE),
    "PiecewiseDecay": (
        {"boundaries": [[3], [0, 4], [5, 2], [2, 2, 9]], "values": [[1, 0.3, 0.02, 0.0]]},
        {},
    ),
    "NaturalExpDecay": ({**RATE, "gamma": GAMMAS}, {}),
    "InverseTimeDecay": ({**RATE, "gamma": GAMMAS}, {}),
    "ExponentialDecay": ({**RATE, "gamma": GAMMAS}, {}),
    "StepDecay": ({**RATE, "step_size": COUNTS}, {"gamma": GAMMAS}),
    "MultiStepDecay": ({**RATE, "milestones": [[], [0], [3], [1, 2, 8]]}, {"gamma": GAMMAS}),
    "PolynomialDecay": (
        {**RATE, "decay_steps": COUNTS},
        {"end_lr": FLOORS, "power": [0.9, 2], "cycle": [True]},
    ),
    "LinearWarmup": ({**RATE, "warmup_steps": COUNTS, "start_lr": FLOORS, "end_lr": RATES}, {}),
    "LambdaDecay": ({**RATE, "lr_lambda": FUNCTIONS}, {}),
    "MultiplicativeDecay": ({**RATE, "lr_lambda": FUNCTIONS}, {}),
    "ReduceOnPlateau": (
        {**RATE, "patience": [0, 1, 2]},
        {
            "mode": ["max", "MIN"],
            "factor": GAMMAS,
            "threshold": [0, 0.3],
            "threshold_mode": ["abs"],
            "cooldown": [1, 3],
            "min_lr": FLOORS,
            "epsilon": [0.01],
        },
    ),
    "CosineAnnealingDecay": ({**RATE, "T_max": COUNTS}, {"eta_min": FLOORS}),
    "CosineAnnealingWarmRestarts": ({**RATE, "T_0": COUNTS}, {"T_mult": [2, 3], "eta_min": FLOORS}),
    "OneCycleLR": (
        {"max_learning_rate": RATES, "total_steps": [16, 17, 30]},
        {
            "divide_factor": [1, 10.0],
            "end_learning_rate": FLOORS,
            "phase_pct": [0.01, 0.25, 0.45],
            "anneal_strategy": ["linear"],
            "three_phase": [True],
        },
    ),
    "CyclicLR": (
        {"base_learning_rate": FLOORS, "max_learning_rate": RATES, "step_size_up": COUNTS},
        {
            "step_size_down": COUNTS,
            "mode": ["triangular2", "exp_range"],
            "exp_gamma": GAMMAS,
            "scale_fn": [None, *FUNCTIONS],
            "scale_mode": ["iterations"],
        },
    ),
    "LinearLR": ({**RATE, "total_steps": COUNTS}, {"start_factor": GAMMAS, "end_factor": FLOORS}),
}
AFTER_WARMUP = ["CosineAnnealingDecay", "PiecewiseDecay", "PolynomialDecay", "LinearLR"]
STEPS = 12


class Generator(cases.Generator):
    def decay(self, name):
        return self.pick(cases.DECAYS if name == "AdamW" else [None, None, 0.3, *L1, *L2])

    def clip(self, dtype, exponent):
        limit = self.pick([0.3, 2]) * 2.0**exponent
        clips = [None, None, ["ClipGradByGlobalNorm", limit], ["ClipGradByValue", limit]]
        clips += [
            ["ClipGradByGlobalNorm", limit, "g", True],
            ["ClipGradByValue", limit, -limit / 4],
        ]
        if dtype == "float32":  # Paddle has no other
            clips += [["ClipGradByNorm", limit], ["ClipGradByNorm", limit]]
        return self.pick(clips)

    def group(self, name, dtype, exponent):
        own = {
            "learning_rate": [0.0, 0.1, 3.3],
            "weight_decay": [self.decay(name)],
            "grad_clip": [self.clip(dtype, exponent)],
        }
        return self.some_of({**OPTIONS[name], **own}, 0.4)

    def member(self, dtype, steps, exponent):
        found = self.parameter(dtype, steps, exponent, 0.3, may_be_sparse=True)
        if "regularizer" in found["attr"]:
            found["attr"]["regularizer"] = self.pick(L1 + L2)
        return {**found, "drifts": True, "decays": self.chance(0.8)}

    def sparse_member(self, dtype, steps, exponent):
        return {
            "value": self.array((4, 2), dtype),
            "attr": self.some_of({"learning_rate": [0.1]}, 0.3),
            "rows": self.rng.integers(4, size=3).tolist(),
            "gradients": [self.array((3, 2), dtype, exponent) for _ in range(steps)],
            "drifts": True,
            "decays": True,
        }

    def program(self, name):
        dtype, steps = self.pick(["float32", "float64"]), self.pick([1, 2, 4, 6])
        exponent = self.pick([0, 0, -3, -10, -20, 6])
        flags = self.some_of({flag: [True] for flag in FLAGS.get(name, [])}, 0.25)
        case = {
            "op": f"optimizer.{name}",
            "parameters": [self.member(dtype, steps, exponent) for _ in range(self.pick([2, 3]))],
            "clip": self.clip(dtype, exponent),
            "optimizer": name,
            "options": self.some_of(OPTIONS[name], 0.5) | flags,
            "lr": self.pick([1e-3, 0.03, 0.1, 0.7]),
            "weight_decay": self.decay(name),
            "schedule": self.pick(cases.SCHEDULES),
            "groups": None,
        }
        if name in FOR_SPARSE and self.chance(0.15):
            case["options"] |= FOR_SPARSE[name]
            case["parameters"] = [self.sparse_member(dtype, steps, exponent) for _ in range(2)]
            case |= {"clip": None, "weight_decay": 0.3 if name == "Momentum" else None}
        elif self.chance(0.4):
            case["groups"] = [self.group(name, dtype, exponent) for _ in range(2)]
            for place, spec in enumerate(case["parameters"]):
                spec["group"] = place % 2
        return case

    def scheduler(self, name):
        required, optional = SCHEDULERS[name]
        arguments = self.some_of(required, 1) | self.some_of(optional, 0.5)
        if name == "LinearWarmup" and self.chance(0.7):
            arguments["learning_rate"] = self.scheduler(self.pick(AFTER_WARMUP))
        if name != "ReduceOnPlateau" and self.chance(0.2):
            arguments["last_epoch"] = self.pick([0, 2])
        return {"op": f"lr.{name}", "arguments": arguments}

    def schedule(self, name):
        if name == "ReduceOnPlateau":
            steps = [[self.pick([-1.0, 0.5, 0.9, 1.0, 1.25, 2])] for _ in range(STEPS)]
        else:
            jumps = self.chance(0.3)
            steps = [
                [self.pick([0, 1, 3, 4])] if jumps and self.chance(0.3) else []
                for _ in range(STEPS)
            ]
        return {**self.scheduler(name), "steps": steps, "saved_at": self.pick([0, 1, 4, 9])}


def _seeded(names, make, each, seed):
    """Each name has its own stream, so that a change to one leaves the others' cases alone."""
    generators = {name: Generator([seed, zlib.crc32(name.encode())]) for name in names}
    return [make(generators[name], name) for name in names for _ in range(each)]


def optimizers(each, seed):
    return _seeded(OPTIONS, Generator.program, each, seed)


def schedulers(each, seed):
    return _seeded(SCHEDULERS, Generator.schedule, each, seed)
