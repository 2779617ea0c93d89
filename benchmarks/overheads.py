"""What the package costs code that does not call its operators."""

import os
import statistics
import subprocess
import sys

import torch

import paddle_compat
from benchmarks import timing


def import_seconds(runs: int = 3) -> float:
    """With the bytecode that pip compiles when it installs. The first run writes it."""
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    code = "import time, torch; t = time.time(); import paddle_compat; print(time.time() - t)"
    command = [sys.executable, "-c", code]
    times = [float(subprocess.check_output(command, env=variables)) for _ in range(runs + 1)]
    return statistics.median(times[1:])


def unrelated_operator_seconds(rounds: int) -> dict[str, float]:
    """For x + x on 16 elements."""
    x = torch.ones(16)
    plain = timing.timer(lambda: x + x)
    times = timing.interleaved(
        {"plain": plain, "under rules": paddle_compat.rules()(plain)}, rounds
    )
    return {name: statistics.median(values) for name, values in times.items()}


def summary(added: float, unrelated: dict[str, float]) -> str:
    each = " and ".join(f"{seconds * 1e6:.1f} µs {name}" for name, seconds in unrelated.items())
    return (
        f"`import paddle_compat` adds {added:.2f} s to `import torch`, with cached bytecode. "
        f"`x + x` on 16 elements takes {each}."
    )
