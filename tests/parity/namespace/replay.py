"""Holds paddle_compat to the recordings."""

from parity import recording
from parity.namespace import cases
from parity.namespace.judge import judge
from parity.namespace.port import Port


def failures(family, number, device="cpu", keep=None):
    """A line for each case that fails, among those that `keep` accepts."""
    recorded = recording.read(f"namespace/{family}", number)
    if [case for case, _ in recorded] != cases.of(family):
        return [f"the recording of {family} is out of date"]
    port = Port(number, device)
    verdicts = [(c, judge(c, answer, port)) for c, answer in recorded if not keep or keep(c)]
    return [f"{case['source']}: {each.problem}" for case, each in verdicts if each.kind == "failed"]
