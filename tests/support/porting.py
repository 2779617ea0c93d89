"""Ports source for a test, and keeps real Paddle's answers for the originals that the tests use.

`PYTHONPATH=ops:tests python -m support.porting` records those again.
"""

import functools
import itertools
import json
import re
import sys
import tempfile
import textwrap
import types

import pytest

import paddle_compat
from paddle_compat._port.source import port_source
from parity import oracle
from support import process

TRAPS = process.ROOT / "tests/port/traps.py"
EXAMPLE = process.ROOT / "examples/port/train.py"
RECORDING = process.ROOT / "tests/data/port.json"
STEPS = process.ROOT / "tests/data/recordings/ported.rec"  # of the example, for `compare`
RELEASES = ("2.6.2", "3.3.1")
_MODULE_NUMBERS = itertools.count()


def ported(text, version="2.6"):
    """The new text, and the findings as (line, text)."""
    code, findings = port_source(textwrap.dedent(text).encode(), version)
    return code.decode(), [(each.line, each.text) for each in findings]


@functools.cache
def _code(text, version):
    return compile(ported(text, version)[0], "<ported>", "exec")


def run_ported(text, version="2.6"):
    """The ported module. Call it inside `program_defaults`, as its import sets those."""
    name = f"ported_{next(_MODULE_NUMBERS)}"  # Dynamo remembers a module by its name
    module = sys.modules[name] = types.ModuleType(name)
    exec(_code(text, version), vars(module))
    return module


def losses_in(output):
    return [float(each) for each in re.findall(r"loss (\S+)", output)]


def in_paddle(release, script, *arguments):
    python = oracle.interpreter(oracle.RELEASES[release])
    return process.run(python, script, *arguments, OMP_NUM_THREADS="1").stdout


def paddles_traps(release):
    return json.loads(in_paddle(release, TRAPS).splitlines()[-1])


def assert_same(ours, theirs, place="the answer"):
    assert type(ours) is type(theirs), f"{place} is {ours}, not {theirs}"
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), place
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{place}'s {key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), f"{place} is {ours}, not {theirs}"
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{place}[{number}]")
    else:
        assert ours == (pytest.approx(theirs, 1e-5) if type(theirs) is float else theirs), place


def recorded():
    return json.loads(RECORDING.read_text())


RECORD_STEPS = f"""
import runpy, sys
example, recorder = map(runpy.run_path, [{str(EXAMPLE)!r}, {paddle_compat.recorder_path()!r}])
model, optimizer, _ = example["build"]()
batches = list(example["DataLoader"](example["Patches"](), batch_size=2))[:2]
recorder["record"](sys.argv[1], model, list(map(tuple, batches)), example["loss_fn"], optimizer)
"""

if __name__ == "__main__":
    in_paddle(RELEASES[0], "-c", RECORD_STEPS, STEPS)
    with tempfile.TemporaryDirectory() as folder:
        losses = losses_in(in_paddle(RELEASES[0], EXAMPLE, folder))
    answers = {"losses": losses, **{release: paddles_traps(release) for release in RELEASES}}
    RECORDING.write_text(json.dumps(answers, separators=(",", ":")) + "\n")
