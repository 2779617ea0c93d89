"""The models' results as Markdown."""

from benchmarks.models.cases import CASES, CHANGING, INFERENCE, TRAINING, WORKLOADS
from benchmarks.models.measure import LARGE, Result
from benchmarks.models.sides import PADDLES, RUNTIMES
from benchmarks.tables import table, times

_PEERS = {
    TRAINING: {"Paddle": "Paddle", "literal": "literal graph"},
    INFERENCE: {
        "Paddle": "paddle.inference",
        **{name: name for name in RUNTIMES},
        "literal": "literal graph",
    },
}


def _by_model(results: list[Result], task: str) -> dict[str, list[Result]]:
    found = {
        name: [r for r in results if (r.job.model, r.job.task) == (name, task)]
        for name in CASES | WORKLOADS
    }
    return {name: each for name, each in found.items() if each}


def speed(results: list[Result], task: str) -> str:
    """A cell has a figure for each number of threads."""
    peers = [peer for peer in _PEERS[task] if any(peer in each.ratios for each in results)]
    lines = []
    for name, rows in _by_model(results, task).items():
        milliseconds = " / ".join(times(row.seconds["ours"] * 1e3) for row in rows)
        ratios = [" / ".join(times(row.ratios.get(peer)) for row in rows) for peer in peers]
        case = CASES[name]
        lines.append([case.title, "x".join(map(str, case.image)), milliseconds, *ratios])
    return table(["Model", "Input", "Ours, ms", *(_PEERS[task][peer] for peer in peers)], lines)


def changing_sizes(results: list[Result]) -> str:
    """The time of one pass through the sizes, the peers' ratios, and each side's memory."""
    lines = []
    for name, rows in _by_model(results, CHANGING).items():
        milliseconds = " / ".join(times(row.seconds["ours"] * 1e3) for row in rows)
        ratios = [" / ".join(times(row.ratios[peer]) for row in rows) for peer in RUNTIMES]
        peaks = rows[0].peak_bytes
        sizes = [f"{peaks[side] / 2**20:.0f}" if peaks else "-" for side in ("ours", *RUNTIMES)]
        lines.append([WORKLOADS[name].title, milliseconds, *ratios, *sizes])
    return table(["Model", "Ours, ms", *RUNTIMES, "MiB: ours", *RUNTIMES], lines)


def memory(results: list[Result]) -> str:
    """In MiB. Paddle's is the smaller of its releases'."""
    columns = [
        *((TRAINING, side) for side in ("ours", LARGE, "literal", "Paddle")),
        *((INFERENCE, side) for side in ("ours", "literal", "Paddle", *RUNTIMES)),
    ]
    measured = [each for each in results if each.peak_bytes and each.job.task != CHANGING]
    peaks = {(each.job.model, each.job.task): each.peak_bytes for each in measured}

    def cell(model: str, task: str, side: str) -> str:
        known = peaks.get((model, task), {})
        found = [known[each] for each in (PADDLES if side == "Paddle" else [side]) if each in known]
        return f"{min(found) / 2**20:.0f}" if found else "-"

    models = dict.fromkeys(model for model, _ in peaks)
    lines = [[CASES[name].title, *(cell(name, *each) for each in columns)] for name in models]
    titles = [f"{task.title()}: ours" if side == "ours" else side for task, side in columns]
    return table(["Model", *titles], lines)
