"""Runs saved models in real Paddle, and compares its outputs with a module's."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from parity.oracle import RELEASES, interpreter
from support import process

SCRIPT = process.ROOT / "tests/live/serving_in_paddle.py"


@dataclass
class Job:
    graph: Path
    model: torch.nn.Module
    inputs: list
    runtimes: tuple = ("inference", "jit")


def assert_same_outputs(release, jobs, folder):
    """One process runs them all. Their files are written in `folder`."""
    rows = []
    for number, job in enumerate(jobs):
        np.savez(folder / f"{number}.npz", *(each.numpy() for each in job.inputs))
        rows.append([str(job.graph), list(job.model.input_names), job.runtimes])
    (folder / "jobs.json").write_text(json.dumps(rows))
    process.run(interpreter(RELEASES[release]), SCRIPT, folder)
    for number, job in enumerate(jobs):
        ours = job.model(*job.inputs)
        ours = [ours] if isinstance(ours, torch.Tensor) else list(ours)
        for runtime in job.runtimes:
            with np.load(folder / f"{number}-{runtime}.npz") as arrays:
                paddles = list(map(torch.from_numpy, arrays.values()))
            where = f"{job.graph} in {runtime}"
            torch.testing.assert_close({where: ours}, {where: paddles}, rtol=0, atol=1e-4)
