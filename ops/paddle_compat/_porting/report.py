"""What an audit has found."""

import os
from dataclasses import dataclass, field


@dataclass
class Site:
    """The calls of one operator on one line. All but ``calls`` count elements of the results."""

    file: str
    line: int
    op: str
    replacement: str
    calls: int = 0
    elements: int = 0
    values_differ: int = 0
    gradients_differ: int = 0
    values_rounded: int = 0  # these differ only in the last bits, or in the sign of a zero
    gradients_rounded: int = 0
    _flags: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def flags(self) -> list[str]:
        """What else would change, in words."""
        return list(self._flags.values())

    @property
    def matters(self) -> bool:
        return bool(self.values_differ or self.gradients_differ or self._flags)

    def note(self, kind: str, text: str) -> None:
        """Only the first of each kind is kept, so that a site does not grow with its calls."""
        self._flags.setdefault(kind, text)

    def add(
        self, values_differ: int, values_rounded: int, gradients_differ: int, gradients_rounded: int
    ) -> None:
        self.values_differ += values_differ
        self.values_rounded += values_rounded
        self.gradients_differ += gradients_differ
        self.gradients_rounded += gradients_rounded


def _severity(site: Site) -> tuple[int, ...]:
    differ = site.values_differ + site.gradients_differ
    return differ, len(site.flags), site.values_rounded + site.gradients_rounded


def _place(site: Site) -> str:
    return f"{min(site.file, os.path.relpath(site.file), key=len)}:{site.line}"


class Report:
    """``sites`` has the findings, and ``print`` shows those that matter."""

    SHOWN = 20

    def __init__(self, version: str) -> None:
        self.version = version
        self._sites: dict[tuple[str, int, str], Site] = {}

    @property
    def sites(self) -> list[Site]:
        """Worst first."""
        return sorted(self._sites.values(), key=_severity, reverse=True)

    def site(self, file: str, line: int, op: str, replacement: str) -> Site:
        return self._sites.setdefault((file, line, op), Site(file, line, op, replacement))

    def __str__(self) -> str:
        sites = self.sites
        found = [site for site in sites if site.matters]
        rounded = sum(not s.matters and s.values_rounded + s.gradients_rounded > 0 for s in sites)
        lines = [
            f"Paddle {self.version}'s rules matter at {len(found)} of {len(sites)} call sites."
        ]
        if found:
            lines += _table(found[: self.SHOWN])
        if len(found) > self.SHOWN:
            lines.append(f"{len(found) - self.SHOWN} more are in report.sites.")
        if rounded:
            lines.append(f"At {rounded} of the others, only last bits differ.")
        return "\n".join(lines)


def _table(sites: list[Site]) -> list[str]:
    rows = [["site", "op", "calls", "elements", "values differ", "gradients differ", "write"]]
    for site in sites:
        counts = site.calls, site.elements, site.values_differ, site.gradients_differ
        rows.append([_place(site), site.op, *(f"{n:,}" for n in counts), site.replacement])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, flags in zip(rows, [[], *(site.flags for site in sites)], strict=True):
        cells = zip(row, "<<>>>><", widths, strict=True)
        lines.append("  ".join(f"{cell:{align}{width}}" for cell, align, width in cells).rstrip())
        lines += [f"    {flag}" for flag in flags]
    return lines
