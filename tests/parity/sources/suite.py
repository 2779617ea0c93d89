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


def _arrays(reply):
    assert reply["status"] == "ok", reply["message"]
    return dict(np.load(reply["file"]))


def _figures(ours, theirs, *allowance):
    figures = {name: judge.measure(name, ours, theirs, *allowance) for name in judge.MEASURES}
    return {name: figure for name, figure in figures.items() if figure is not None}


def _excess(figures):
    return max(figure.excess for figure in figures.values())


class Sources(Suite):
    families = tuple(f"sources/{name}" for name in sources.FAMILIES)
    is_recorded = False  # the answers are large, and stay in the cache
    releases = (sources.RELEASE,)
    measures = (*judge.MEASURES, "float64")
    legend = f"""\
A model matches (Compared), raises as listed (Deviations), or fails: raises, or is silently wrong.
An error is a tensor's root mean square difference over Paddle's; the table has their average.
Each tensor's must be within {judge.CLOSE:.0e}. But in a deep model, rounding often puts an
activation on the other side of a kink, which moves float32 gradients by a hundredth. Then every
tensor must meet that bound in float64, and the float32 outputs and statistics must be within
{judge.TIMES_NOISE} times Paddle's own difference between float32 and float64.
If Paddle cannot run the source in float64, the median of {BATCHES} batches must be within
{judge.TIMES_NOISE} times what moving the weights and inputs by an ulp does."""
    seconds_to_answer = SECONDS_TO_EXPORT

    def cases(self, family):
        name = family.removeprefix("sources/")
        return [
            {"op": f"{name}.{each}", "family": name, "name": each}
            for each in sources.family(name).MODELS
        ]

    def folder(self, case):
        return cache_folder() / "sources" / case["family"] / case["name"]

    def ask(self, number, case, batch=0, dtype="float32"):
        """Paddle's answer is in the file that the reply names."""
        family, folder = sources.family(case["family"]), self.folder(case)
        stamp = folder / _fingerprint(family, family.MODELS[case["name"]])
        if not stamp.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            stamp.touch()
        file = folder / (f"{batch}.npz" if dtype == "float32" else f"{batch}-{dtype}.npz")
        reply = {"status": "ok"}
        if not file.exists():
            family.folders()  # Paddle's environment cannot install them
            request = {"folder": str(folder), "file": file.name, "batch": batch, "dtype": dtype}
            reply = self.paddles[number].ask(case | request)
        return reply | {"file": file}

    def port(self, case, dtype="float32"):
        from parity.sources.port import Port  # it needs libcst

        return Port(case["family"], case["name"], self.folder(case) / "model.pdparams", dtype)

    def against_jitter(self, number, case, port, batch):
        ours, theirs = port.answers(batch), _arrays(self.ask(number, case, batch))
        return _figures(ours, theirs, functools.cache(lambda: port.answers(batch, jitter=2**-23)))

    def compared(self, number, case, paddles):
        port = self.port(case)
        ours, theirs = port.answers(0), _arrays(paddles)
        figures, notes = _figures(ours, theirs), ()
        errors = {name: figure.error for name, figure in figures.items()}
        if 1 < _excess(figures) < np.inf:
            reply = self.ask(number, case, dtype="float64")
            if reply["status"] == "ok":
                double = _arrays(reply)
                exact = _figures(self.port(case, "float64").answers(0), double)
                errors["float64"] = max(figure.error for figure in exact.values())
                figures = _figures(theirs, ours, lambda: double, np.inf)
                figures.pop("gradients", None)
                figures |= {f"float64 {name}": figure for name, figure in exact.items()}
                notes = ("judged in float64",)
            else:
                figures = self.against_jitter(number, case, port, 0)
                if 1 < _excess(figures) < np.inf:
                    others = [self.against_jitter(number, case, port, n) for n in range(1, BATCHES)]
                    figures = sorted([figures, *others], key=_excess)[BATCHES // 2]
                notes = ("judged against float32 noise, as Paddle cannot run it in float64",)
        if problems := [f"{name}: {f.problem}" for name, f in figures.items() if f.excess > 1]:
            return Verdict("failed", f"SILENTLY WRONG: {'; '.join(problems)}", notes, errors)
        if port.model.raises:
            return Verdict("failed", "it is listed as raising, but it matches", notes, errors)
        return Verdict("compared", "", notes, errors)

    def judged(self, number, case, paddles):
        if paddles["status"] != "ok":
            return Verdict("failed", f"Paddle cannot run it: {paddles['message'][-1500:]}")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return self.compared(number, case, paddles)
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
