"""Ports source for a test, and keeps real Paddle's answers for the originals that the tests use.

`PYTHONPATH=ops:tests python -m support.porting` records those again.
"""

import functools
import json
import re
import sys
import tempfile
import textwrap
import types

from paddle_compat._port.source import port_source
from parity import oracle
from support import process

TRAPS = process.ROOT / "tests/port/traps.py"
EXAMPLE = process.ROOT / "examples/port/train.py"
RECORDING = process.ROOT / "tests/data/port.json"
RELEASES = ("2.6.2", "3.3.1")


def ported(text, version="2.6"):
    """The new text, and the findings as (line, text)."""
    code, findings = port_source(textwrap.dedent(text).encode(), version)
    return code.decode(), [(each.line, each.text) for each in findings]


@functools.cache
def _code(text, version):
    return compile(ported(text, version)[0], "<ported>", "exec")


def run_ported(text, version="2.6"):
    """The ported module. Call it inside `program_defaults`, as its import sets those."""
    module = sys.modules["ported"] = types.ModuleType("ported")
    exec(_code(text, version), vars(module))
    return module


def losses_in(output):
    return [float(each) for each in re.findall(r"loss (\S+)", output)]


def in_paddle(release, script, *arguments):
    python = oracle.interpreter(oracle.RELEASES[release])
    return process.run(python, script, *arguments, OMP_NUM_THREADS="1").stdout


def paddles_traps(release):
    return json.loads(in_paddle(release, TRAPS).splitlines()[-1])


def recorded():
    return json.loads(RECORDING.read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        losses = losses_in(in_paddle(RELEASES[0], EXAMPLE, folder))
    answers = {"losses": losses, **{release: paddles_traps(release) for release in RELEASES}}
    RECORDING.write_text(json.dumps(answers, separators=(",", ":")) + "\n")
