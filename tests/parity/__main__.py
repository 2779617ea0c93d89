"""Sends cases through real Paddle and through paddle_compat, and prints how they compare."""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import torch

from parity import oracle, recording
from parity.converters.suite import Converters
from parity.layers.suite import Layers
from parity.models.suite import Models
from parity.namespace.suite import Namespace
from parity.operators.port import SUBJECTS
from parity.operators.suite import Operators
from parity.optimizers.suite import Optimizers
from parity.report import Report
from parity.sources.suite import Sources

SUITES = {
    "operators": Operators,
    "layers": Layers,
    "namespace": Namespace,
    "optimizers": Optimizers,
    "converters": Converters,
    "models": Models,
    "sources": Sources,
}


def parse_options(arguments):
    parser = argparse.ArgumentParser(prog="python -m parity", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="+", choices=SUITES, metavar="SUITE", help=", ".join(SUITES))
    add("--only", nargs="+", metavar="NAME", help="families, operators or cases; * is a wildcard")
    add("--releases", nargs="+", choices=oracle.RELEASES, help="in place of the suite's own")
    add("--cases", type=int, help="seeded cases for each operator; converters and models have none")
    add("--seed", type=int, default=0, help="of the seeded cases")
    add("--record", action="store_true", help="rewrite the recordings of whole families")
    add("--replay", action="store_true", help="take the cases and answers from the recordings")
    add("--version", help="operators, layers: follow these rules, whichever release answers")
    add("--subject", choices=SUBJECTS, default="paddle_compat", help="operators: whose to judge")
    add("--torch", action="store_true", help="converters: trace, compile, export and ONNX too")
    add("--keep", type=Path, metavar="FOLDER", help="converters: leave the saved models here")
    options = parser.parse_args(arguments)
    if options.record and (options.replay or options.releases):
        parser.error("--record asks the suite's own releases: it takes no --replay or --releases")
    if options.record or options.replay:
        if options.seed or options.cases is not None:
            parser.error("a recording has the default cases, so it takes no --seed or --cases")
        if unrecorded := [name for name in options.suites if not SUITES[name].is_recorded]:
            parser.error(f"there are no recordings of {', '.join(unrecorded)}")
    return options


class Selection:
    """The cases that --only names. A recording is rewritten whole, so only a family selects it."""

    def __init__(self, options):
        self.patterns, self.whole_families = options.only, options.record
        self.unused = set(options.only or ())

    def has(self, family, case):
        if self.patterns is None:
            return True
        names = [family.rpartition("/")[2]]
        if not self.whole_families:
            names += [case["op"], case["op"].rpartition(".")[2], case.get("name", "")]
        used = {each for each in self.patterns for name in names if fnmatchcase(name, each)}
        self.unused -= used
        return bool(used)


def paddles_answers(suite, family, numbers, selection):
    """For each release, a list of the selected cases with its answers."""
    if suite.options.replay:
        recorded = {number: recording.read(family, number) for number in numbers}
        return {
            number: [(case, answer) for case, answer in pairs if selection.has(family, case)]
            for number, pairs in recorded.items()
        }
    cases = [case for case in suite.cases(family) if selection.has(family, case)]
    answers = {number: [suite.ask(number, case) for case in cases] for number in numbers}
    if suite.options.record and cases:
        recording.write(family, cases, answers)
    return {number: list(zip(cases, answers[number], strict=True)) for number in numbers}


def run(name, options, selection):
    """Prints one suite's report, and returns whether it passed."""
    kind = SUITES[name]
    askable = kind.releases if options.replay else kind.releases + kind.other_releases
    numbers = [number for number in options.releases or kind.releases if number in askable]
    print(f"\n{name}, on torch {torch.__version__}, against Paddle {', '.join(numbers)}")
    with oracle.paddles(name, kind.seconds_to_answer) as paddles:
        suite = kind(options, paddles)
        report = Report(suite)
        report.print_header()
        for family in suite.families:
            for number, pairs in paddles_answers(suite, family, numbers, selection).items():
                verdicts = [(case, suite.verdict(number, case, answer)) for case, answer in pairs]
                report.add(number, verdicts)
    report.print_summary()
    return report.passed


def main(arguments=None):
    options = parse_options(arguments)
    selection = Selection(options)
    passed = [run(name, options, selection) for name in options.suites]
    if selection.unused:
        what = "family" if options.record else "case"
        print(f"\nNo {what} is called {', '.join(sorted(selection.unused))}")
    return int(not all(passed) or bool(selection.unused))


if __name__ == "__main__":
    sys.exit(main())
