"""Times several implementations side by side."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

import torch

Task = Callable[[], object]
SECONDS_PER_TURN = 0.02


def _seconds_per_call(task: Task, calls: int, device: str) -> float:
    def wait() -> None:
        if device == "cuda":
            torch.cuda.synchronize()

    wait()
    start = time.perf_counter()
    for _ in range(calls):
        task()
    wait()
    return (time.perf_counter() - start) / calls


def interleaved(tasks: Mapping[str, Task], rounds: int, device: str) -> dict[str, list[float]]:
    """Seconds per call in each round. Tasks take turns, so a slow spell of the machine hits all."""
    calls = {}
    for name, task in tasks.items():
        task()
        calls[name] = max(1, round(SECONDS_PER_TURN / _seconds_per_call(task, 3, device)))
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for turn in range(rounds):
        for name in list(tasks)[:: -1 if turn % 2 else 1]:
            times[name].append(_seconds_per_call(tasks[name], calls[name], device))
    return times


def ratio(peer: list[float], ours: list[float]) -> float:
    """The median over the rounds of the peer's time over ours."""
    return statistics.median(a / b for a, b in zip(peer, ours, strict=True))


def import_seconds(runs: int = 3) -> float:
    code = "import time, torch; t = time.time(); import paddle_compat; print(time.time() - t)"
    command = [sys.executable, "-c", code]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(runs))
