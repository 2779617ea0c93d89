"""Results as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from benchmarks.measure import PEERS, Result
from benchmarks.rows import Setting
from benchmarks.targets import Target, verdicts


def table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    every = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in every)


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}"


def by_setting(results: list[Result], peer: str) -> str:
    """A line for each operator and pass. A cell has a ratio for each number of threads."""
    cells: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if peer in result.ratios:
            row = result.row
            cells[row.case, row.passes][str(row.setting)].append(times(result.ratios[peer]))
    settings = list(dict.fromkeys(name for line in cells.values() for name in line))
    lines = [
        [*key, *(" / ".join(line[name]) or "-" for name in settings)] for key, line in cells.items()
    ]
    return table(["Operator", "Pass", *settings], lines)


def headline(results: list[Result]) -> str:
    """Both passes in the default setting, against each peer."""
    usual = [each for each in results if each.row.backward and each.row.setting == Setting()]
    peers = [peer for peer in PEERS if any(peer in each.ratios for each in usual)]

    def cell(case: str, peer: str) -> str:
        ratios = (each.ratios.get(peer) for each in usual if each.row.case == case)
        return " / ".join(times(ratio) for ratio in ratios if ratio) or "-"

    cases = dict.fromkeys(each.row.case for each in usual)
    lines = [[case, *(cell(case, peer) for peer in peers)] for case in cases]
    return table(["Operator", *(PEERS[peer] for peer in peers)], lines)


def by_target(results: list[Result], device: str) -> str:
    found: dict[Target, list[tuple[float, bool]]] = defaultdict(list)
    for result in results:
        for target, met in verdicts(result, device):
            found[target].append((result.ratios[target.peer], met))
    lines = []
    for target, outcomes in sorted(found.items(), key=lambda item: item[0].rows):
        ratios, mets = zip(*outcomes, strict=True)
        spread = f"{times(min(ratios))} to {times(max(ratios))}"
        lines.append(
            [target.rows, target.peer, target.ratio, spread, f"{sum(mets)} of {len(mets)}"]
        )
    return table(["Rows", "Peer", "Target", "Measured", "Met"], lines)


def misses(results: list[Result], device: str) -> str:
    lines = [
        [
            result.row,
            target.peer,
            target.ratio,
            times(result.ratios[target.peer]),
            f"{result.seconds['ours'] * 1e6:.1f}",
            times(result.ratios.get("floor")),
        ]
        for result in results
        for target, met in verdicts(result, device)
        if not met
    ]
    return table(["Row", "Peer", "Target", "Measured", "Ours, µs", "Floor / ours"], lines)


def everything(results: list[Result], device: str) -> str:
    measured = [peer for peer in PEERS if any(peer in result.ratios for result in results)]
    parts = [f"Time of {peer} over ours:\n\n{by_setting(results, peer)}" for peer in measured]
    parts += [f"Targets:\n\n{by_target(results, device)}", f"Missed:\n\n{misses(results, device)}"]
    return "\n\n".join(parts)
