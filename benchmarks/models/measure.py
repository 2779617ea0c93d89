"""Measures one model and task on every side."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from benchmarks import timing
from benchmarks.models import sides
from benchmarks.models.cases import CASES, CHANGING, INFERENCE, TRAINING
from benchmarks.models.sides import PADDLES, RUNTIMES, Job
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
    if job.task == CHANGING:
        return ["ours", *RUNTIMES]
    is_decoder = CASES[job.model].is_decoder
    names = ["ours", "load_model" if is_decoder else "literal"]
    if job.device == "cpu":
        names += PADDLES
        if job.task == INFERENCE and not is_decoder:
            names += RUNTIMES
    return names


def times(job: Job, rounds: int) -> Result:
    timers, cannot_run = {}, {}
    for side in _sides(job):  # one at a time, as two sides may share what is missing
        sides.all_files(side, job)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        starts = {
            side: pool.submit(stack.enter_context, sides.started(side, job)) for side in _sides(job)
        }
        for side, start in starts.items():
            try:
                running, _ = start.result()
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
    """Adds what loading and one pass of the task take, each side in a fresh process."""

    def peak(side: str, job: Job) -> int:
        with sides.started(side, job, **_EXACT_MEMORY) as (_, added):
            return added

    with ThreadPoolExecutor() as pool:
        started = {side: pool.submit(peak, side, result.job) for side in result.seconds}
    peaks = {side: each.result() for side, each in started.items()}
    if result.job.task == TRAINING:
        peaks[LARGE] = peak("ours", replace(result.job, growth=GROWTH))
    return replace(result, peak_bytes=peaks)
