"""Times several implementations side by side."""

import statistics
import time
from collections.abc import Callable, Mapping

Task = Callable[[], object]
Clock = Callable[[], float]
Timer = Callable[[int], float]  # from a number of calls to the seconds that each took

SECONDS_PER_TURN = 0.01
SECONDS_PER_ROW = 3.0  # slow rows get fewer rounds
FEWEST_ROUNDS = 5


def timer(task: Task, wait: Task = lambda: None, clock: Clock = time.perf_counter) -> Timer:
    def seconds_per_call(calls: int) -> float:
        if calls > 1:
            task()  # untimed, as the caches still hold the previous side's data
        wait()
        start = clock()
        for _ in range(calls):
            task()
        wait()
        return (clock() - start) / calls

    return seconds_per_call


def interleaved(
    timers: Mapping[str, Timer],
    rounds: int,
    per_turn: float = SECONDS_PER_TURN,
    seconds: float = SECONDS_PER_ROW,
) -> dict[str, list[float]]:
    """Seconds per call in each round. Sides take turns, so a slow spell of the machine hits all."""
    calls, round_seconds = {}, 0.0
    for name, run in timers.items():
        run(1)
        each = run(1)
        if each < per_turn / 10:
            each = run(10)
        calls[name] = max(1, round(per_turn / each))
        round_seconds += calls[name] * each
    times: dict[str, list[float]] = {name: [] for name in timers}
    affordable = max(FEWEST_ROUNDS, seconds / round_seconds)
    for turn in range(int(min(rounds, affordable))):
        order = reversed(list(timers)) if turn % 2 else iter(timers)
        for name in order:
            times[name].append(timers[name](calls[name]))
    return times


def ratio(peer: list[float], ours: list[float]) -> float:
    """The median over the rounds of the peer's time over ours."""
    return statistics.median(a / b for a, b in zip(peer, ours, strict=True))


def ratios(times: Mapping[str, list[float]]) -> dict[str, float]:
    """The `ratio` of each side other than "ours"."""
    return {name: ratio(each, times["ours"]) for name, each in times.items() if name != "ours"}
