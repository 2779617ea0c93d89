"""The original source. Runs in Paddle's own environment."""

import time
import zlib  # noqa: F401 (Paddle 2.6 crashes if its own copy is bound first)

import paddle

from benchmarks import timing, worker
from benchmarks.ported import steps
from parity import sources
from parity.sources import run
from parity.sources.importing import ToolkitImports


def prepare(request: worker.Request) -> timing.Task:
    case = steps.CASES[request["model"]]
    family = sources.family(case.family)
    ToolkitImports(family).install()
    model = run.evaluate(family, case.build)
    return steps.step(paddle, model, steps.source_loss(paddle, request["model"], model))


if __name__ == "__main__":
    worker.serve(paddle.__version__, prepare, time.process_time)
