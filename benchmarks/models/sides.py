"""Gives each side its form of a model, and starts it."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from benchmarks import processes
from benchmarks.models import runtime_worker
from benchmarks.models.cases import CASES, SOURCES, TRAINING, models_of
from parity import oracle, packages
from parity.models import RELEASES
from parity.models.exports import Export

PADDLES = {f"Paddle {release}": release for release in RELEASES}
RUNTIMES = ("onnxruntime", "OpenVINO")
WRITER = RELEASES[0]  # every side can read the files of this release


@dataclass(frozen=True)
class Job:
    model: str
    task: str
    threads: int = 1
    device: str = "cpu"
    growth: int = 1  # how many times the case's batch


def _onnx_file(prefix: Path, name: str) -> Path:
    """Made by Paddle's own converter, as onnxruntime's users would."""
    path = oracle.cache_folder() / "models" / f"{name}.onnx"
    if not path.exists() or path.stat().st_mtime < prefix.with_suffix(".pdmodel").stat().st_mtime:
        script = "import sys, zlib, paddle2onnx; paddle2onnx.export(*sys.argv[1:], 16)"
        files = [f"{prefix}.pdmodel", f"{prefix}.pdiparams", path.with_suffix(".partial")]
        command = [oracle.interpreter(oracle.RELEASES[WRITER]), "-c", script, *files]
        variables = {**os.environ, "PYTHONPATH": str(packages.folder("paddle2onnx"))}
        subprocess.run(command, check=True, env=variables, stdout=subprocess.DEVNULL)
        path.with_suffix(".partial").replace(path)
    return path


def files(side: str, job: Job) -> Path:
    """The prefix of the model's files, or its ONNX file. They are made if the cache lacks them."""
    # A detector's float64 export is the one without NMS. The worker makes it float32.
    ends_at_head = job.task == TRAINING and CASES[job.model].is_detector
    export = Export(SOURCES[job.model], WRITER, "float64" if ends_at_head else "float32")
    if not export.is_made:  # so that a machine with a full cache needs no Paddle
        with oracle.Paddle(WRITER, "models") as paddle:
            export.make({WRITER: paddle})
    prefix = next(export.path.glob("*.pdiparams")).with_suffix("")
    return _onnx_file(prefix, job.model) if side == "onnxruntime" else prefix


def all_files(side: str, job: Job) -> dict[str, str]:
    """Those of each model that the job runs. It also installs OpenVINO, if that is the side."""
    if side == "OpenVINO":
        packages.folder("openvino")
    names = models_of(job.model, job.task)
    return {name: str(files(side, replace(job, model=name))) for name in names}


@contextmanager
def started(side: str, job: Job, **variables: str) -> Iterator[tuple[processes.Side, int]]:
    """A side that has run its task once, and its peak bytes. `variables` go to its environment."""
    variables["OMP_NUM_THREADS"] = str(job.threads)
    if job.task == TRAINING and SOURCES[job.model].is_published:
        variables["FLAGS_enable_pir_api"] = "0"  # without it Paddle 3 cannot load their files
    request = {**asdict(job), "side": side, "files": all_files(side, job)}
    if side in RUNTIMES:
        process = processes.started(
            runtime_worker.__name__, variables, release=runtime_worker.RELEASE
        )
    else:
        module = f"benchmarks.models.{'paddle' if side in PADDLES else 'torch'}_worker"
        process = processes.started(module, variables, PADDLES.get(side))
    with process as running:
        yield running, running.prepare(request)
