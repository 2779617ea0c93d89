"""Writes tests/data/models/samples again, for the releases given or for all."""

import shutil
import sys
import tempfile
from pathlib import Path

from parity.oracle import ROOT, Paddle

FOLDER = ROOT / "tests/data/models/samples"
_EXPORTS = ["eval_export", "no_grad_export"]
SAMPLES = {
    "1.8.5": ["separate", "combined"],
    "2.6.2": ["classifier", "two_ends", "control_flow", *_EXPORTS],
    "3.0.0": ["classifier"],
    "3.1.1": ["classifier"],
    "3.2.2": ["classifier"],
    "3.3.1": ["classifier", "two_ends", "control_flow", *_EXPORTS, "guided"],
}


def write(release):
    with tempfile.TemporaryDirectory() as scratch, Paddle(release, "samples") as paddle:
        answer = paddle.ask({"folder": scratch, "names": SAMPLES[release]})
        assert answer["status"] == "ok", answer["message"]
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            assert b".py" not in file.read_bytes(), f"{file} holds a call stack, with local paths"
        for name in SAMPLES[release]:
            shutil.rmtree(FOLDER / f"{name}-{release}", ignore_errors=True)
            shutil.copytree(Path(scratch, name), FOLDER / f"{name}-{release}")


if __name__ == "__main__":
    for release in sys.argv[1:] or SAMPLES:
        write(release)
