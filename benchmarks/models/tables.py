"""The models' targets, and the results as Markdown."""

from collections.abc import Callable, Iterator

from benchmarks.models.cases import CASES, INFERENCE, TRAINING
from benchmarks.models.measure import GROWTH, LARGE, Result
from benchmarks.models.sides import PADDLES
from benchmarks.tables import table, times

_PEERS = {
    TRAINING: {"Paddle": "Paddle", "literal": "literal graph"},
    INFERENCE: {
        "Paddle": "paddle.inference",
        "onnxruntime": "onnxruntime",
        "literal": "literal graph",
    },
}


def targets(result: Result) -> dict[str, float]:
    """The least ratio for each peer, on the CPU."""
    if result.job.task == INFERENCE:
        return {"Paddle": 1, "onnxruntime": 0.8}
    has_chains = CASES[result.job.model].has_chains
    return {"Paddle": 5, "literal": 1.3} if has_chains else {"Paddle": 1.5, "literal": 1}


def _misses(result: Result) -> Iterator[str]:
    for peer, target in targets(result).items():
        if result.job.device == "cpu" and result.ratios.get(peer, 0) < target:
            name = _PEERS[result.job.task][peer]
            yield f"{times(result.ratios.get(peer))} of {name}, for a target of {target}"
    peaks = result.peak_bytes
    if LARGE in peaks and peaks["ours"] > peaks["literal"]:
        yield f"{peaks['ours'] / peaks['literal']:.3f} of the literal graph's memory"
    if LARGE in peaks and peaks[LARGE] > GROWTH * peaks["ours"]:
        yield f"{peaks[LARGE] / peaks['ours']:.1f} times the memory at {GROWTH} times the batch"


def misses(results: list[Result]) -> str:
    lines = [
        f"- {CASES[r.job.model].title}, {r.job.task}, {r.job.threads} thread(s): {miss}"
        for r in results
        for miss in _misses(r)
    ]
    return "\n".join(["Missed:\n", *lines]) if lines else "Every row meets its targets."


def _by_model(results: list[Result], task: str) -> dict[str, list[Result]]:
    found = {
        name: [r for r in results if (r.job.model, r.job.task) == (name, task)] for name in CASES
    }
    return {name: each for name, each in found.items() if each}


def speed(results: list[Result], task: str) -> str:
    """A cell has a figure for each number of threads."""
    peers = {k: v for k, v in _PEERS[task].items() if any(k in each.ratios for each in results)}
    columns: dict[str, Callable[[Result], str]] = {
        "Ours, ms": lambda r: times(r.seconds["ours"] * 1e3)
    }
    for peer, title in peers.items():
        columns[title] = lambda r, peer=peer: times(r.ratios.get(peer))  # type: ignore[misc]
    lines = [
        [
            CASES[name].title,
            "x".join(map(str, CASES[name].image)),
            *(" / ".join(map(cell, rows)) for cell in columns.values()),
        ]
        for name, rows in _by_model(results, task).items()
    ]
    return table(["Model", "Input", *columns], lines)


def memory(results: list[Result]) -> str:
    """In MiB. Paddle's is the smaller of its releases'."""
    columns = [
        *((TRAINING, side) for side in ("ours", LARGE, "literal", "Paddle")),
        *((INFERENCE, side) for side in ("ours", "literal", "Paddle", "onnxruntime")),
    ]
    peaks = {(r.job.model, r.job.task): r.peak_bytes for r in results if r.peak_bytes}

    def cell(model: str, task: str, side: str) -> str:
        known = peaks.get((model, task), {})
        found = [known[each] for each in (PADDLES if side == "Paddle" else [side]) if each in known]
        return f"{min(found) / 2**20:.0f}" if found else "-"

    models = dict.fromkeys(model for model, _ in peaks)
    lines = [[CASES[name].title, *(cell(name, *each) for each in columns)] for name in models]
    titles = [f"{task.title()}: ours" if side == "ours" else side for task, side in columns]
    return table(["Model", *titles], lines)
