"""Draws each peer's time over ours against the number of elements."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.cases import CASES
from benchmarks.measure import PEERS, Result
from benchmarks.rows import Setting


def draw(results: list[Result], path: Path) -> None:
    threads = min(result.row.threads for result in results)
    shown = [
        result
        for result in results
        if result.row.backward
        and result.row.threads == threads
        and result.row.setting == Setting(result.row.setting.log2_elements)
    ]
    figure = Figure(figsize=(11, 7), layout="constrained")
    grid = figure.subplots(3, (len(CASES) + 2) // 3, sharex=True, sharey=True)
    for spare in grid.flat[len(CASES) :]:
        spare.remove()
    for case, axes in zip(CASES, grid.flat, strict=False):
        for peer in (peer for peer in PEERS if peer != "floor" and peer in shown[0].ratios):
            points = [r for r in shown if r.row.case == case and peer in r.ratios]
            sizes = [r.row.setting.log2_elements for r in points]
            axes.plot(sizes, [r.ratios[peer] for r in points], "o-", ms=4, label=PEERS[peer])
        axes.axhline(1, color="grey", linewidth=0.8)
        axes.set(
            title=case, yscale="log", xticks=sorted({r.row.setting.log2_elements for r in shown})
        )
        axes.yaxis.set_major_formatter("{x:g}x")
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel(f"log2 of elements; float32, forward and backward, {threads} thread(s)")
    figure.supylabel("their time over ours")
    figure.savefig(path, dpi=90)
