"""Measures one model and task on every side."""

import statistics
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from benchmarks import timing
from benchmarks.models import sides
from benchmarks.models.cases import CASES, INFERENCE, TRAINING
from benchmarks.models.sides import PADDLES, Job
from benchmarks.processes import CannotRunError

GROWTH = 10
LARGE = f"ours at {GROWTH}x"
SECONDS_PER_TURN = 0.25
# Every tensor then has pages of its own, so the peak is that of what is alive.
_EXACT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "32768", "PADDLE_COMPAT_HUGE_PAGES": "0"}


@dataclass(frozen=True)
class Result:
    job: Job
    seconds: dict[str, float]  # the median for each side
    ratios: dict[str, float]  # each peer's time over ours; "Paddle" is the faster release's
    cannot_run: dict[str, str]  # the error of each Paddle that failed
    peak_bytes: dict[str, int] = field(default_factory=dict)


def _sides(job: Job) -> list[str]:
    is_decoder = CASES[job.model].is_decoder
    names = ["ours", "load_model" if is_decoder else "literal"]
    if job.device == "cpu":
        names += PADDLES
        if job.task == INFERENCE and not is_decoder:
            names.append("onnxruntime")
    return names


def times(job: Job, rounds: int) -> Result:
    timers, cannot_run = {}, {}
    with ExitStack() as stack:
        for side in _sides(job):
            try:
                running, _ = stack.enter_context(sides.started(side, job))
                timers[side] = running.seconds_per_call
            except CannotRunError as error:
                if side not in PADDLES:
                    raise
                cannot_run[side] = str(error)
        measured = timing.interleaved(timers, rounds, SECONDS_PER_TURN, seconds=float("inf"))
    seconds = {side: statistics.median(each) for side, each in measured.items()}
    ratios = timing.ratios(measured)
    if paddles := [ratios[side] for side in PADDLES if side in ratios]:
        ratios["Paddle"] = min(paddles)
    return Result(job, seconds, ratios, cannot_run)


def with_memory(result: Result) -> Result:
    """Adds what loading and one call take, each side in a fresh process."""

    def peak(side: str, job: Job) -> int:
        with sides.started(side, job, **_EXACT_MEMORY) as (_, added):
            return added

    peaks = {side: peak(side, result.job) for side in result.seconds}
    if result.job.task == TRAINING:
        peaks[LARGE] = peak("ours", replace(result.job, growth=GROWTH))
    return replace(result, peak_bytes=peaks)
