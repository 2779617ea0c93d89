import ast
import functools
import hashlib
import inspect
import re
import shutil
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

from parity import sources
from parity.oracle import SECONDS_TO_EXPORT, cache_folder
from parity.sources import judge
from parity.suite import Suite, Verdict

BATCHES = 3


def _fingerprint(family, model):
    """Of all that Paddle's answers depend on, whatever its layout and comments."""
    texts = [model.build, model.inputs, model.call, repr(model.call_in_eval)]
    named = set()
    for text in texts:  # it grows, by the source of each function or class that is named
        for name in sorted(set(re.findall(r"\w+", text)) - named):
            named.add(name)
            value = vars(family).get(name)
            if inspect.isfunction(value) or inspect.isclass(value):
                if value.__module__.startswith(sources.__name__):
                    texts.append(ast.unparse(ast.parse(inspect.getsource(value))))
            elif isinstance(value, (int, float, str, tuple, list, dict)) and name != "MODELS":
                texts.append(repr(value))
    for name in ("run.py", "in_paddle.py"):
        texts.append(ast.unparse(ast.parse(Path(__file__).with_name(name).read_text())))
    return hashlib.sha256(repr(texts).encode()).hexdigest()


class Sources(Suite):
    families = tuple(f"sources/{name}" for name in sources.FAMILIES)
    is_recorded = False  # the answers are large, and stay in the cache
    releases = (sources.RELEASE,)
    measures = judge.MEASURES
    legend = f"""\
A model matches (Compared), raises as listed (Deviations), or fails: raises, or is silently wrong.
An error is a tensor's root mean square difference over Paddle's, averaged over the tensors.
Each tensor's must be within {judge.CLOSE:.0e}. Or else the average must be within
{judge.TIMES_NOISE} times, and each tensor's within {judge.TIMES_NOISE * judge.ONE_TENSOR} times,
the difference between the port's float32 and float64. Rounding may put one activation on the other
side of a kink, so after a miss the median of {BATCHES} batches decides."""
    seconds_to_answer = SECONDS_TO_EXPORT

    def cases(self, family):
        name = family.removeprefix("sources/")
        return [
            {"op": f"{name}.{each}", "family": name, "name": each}
            for each in sources.family(name).MODELS
        ]

    def folder(self, case):
        return cache_folder() / "sources" / case["family"] / case["name"]

    def ask(self, number, case, batch=0):
        family, folder = sources.family(case["family"]), self.folder(case)
        stamp = folder / _fingerprint(family, family.MODELS[case["name"]])
        if not stamp.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            stamp.touch()
        if (folder / f"{batch}.npz").exists():
            return {"status": "ok"}
        family.folders()  # Paddle's environment cannot install them
        return self.paddles[number].ask(case | {"folder": str(folder), "batch": batch})

    def figures(self, number, case, port, batch):
        answer = self.ask(number, case, batch)
        assert answer["status"] == "ok", answer["message"]
        ours, theirs = port.answers(batch), dict(np.load(self.folder(case) / f"{batch}.npz"))
        other = functools.cache(lambda: port.rounded_otherwise(batch))
        figures = {name: judge.measure(name, ours, theirs, other) for name in judge.MEASURES}
        return {name: figure for name, figure in figures.items() if figure is not None}

    def compared(self, number, case):
        from parity.sources.port import Port  # it needs libcst

        def excess(figures):
            return max(figure.excess for figure in figures.values())

        port = Port(case["family"], case["name"], self.folder(case) / "model.pdparams")
        figures = self.figures(number, case, port, 0)
        if 1 < excess(figures) < np.inf:
            others = [self.figures(number, case, port, batch) for batch in range(1, BATCHES)]
            figures = sorted([figures, *others], key=excess)[BATCHES // 2]
        errors = {name: figure.error for name, figure in figures.items()}
        if problems := [each.problem for each in figures.values() if each.excess > 1]:
            return Verdict("failed", f"SILENTLY WRONG: {'; '.join(problems)}", errors=errors)
        if port.model.raises:
            return Verdict("failed", "it is listed as raising, but it matches", errors=errors)
        return Verdict("compared", errors=errors)

    def judged(self, number, case, paddles):
        if paddles["status"] != "ok":
            return Verdict("failed", f"Paddle cannot run it: {paddles['message'][-1500:]}")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return self.compared(number, case)
        except Exception as error:
            expected = sources.family(case["family"]).MODELS[case["name"]].raises
            if expected and expected in str(error):
                return Verdict("deviation", notes=(f"raises: {expected}",))
            return Verdict("failed", f"raises:\n{traceback.format_exc(-4)}")

    def verdict(self, number, case, paddles):
        """A family takes minutes, so each verdict is also shown as it comes."""
        verdict = self.judged(number, case, paddles)
        print(f"{case['op']}: {verdict.problem or verdict.kind}", file=sys.stderr, flush=True)
        return verdict
