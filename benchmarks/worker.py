"""What every side's process does: it prepares one task, and then times it on request."""

import time
import traceback
from collections.abc import Callable
from typing import Any

from benchmarks import resident, timing
from parity import wire

Request = dict[str, Any]


def serve(
    release: str, prepare: Callable[[Request], timing.Task], clock: timing.Clock = time.perf_counter
) -> None:
    timer = timing.timer(lambda: None)

    def answer(request: Request) -> Request:
        nonlocal timer
        if "calls" in request:
            return {"status": "ok", "seconds": timer(request["calls"])}
        before = resident.restart_peak()
        try:
            task = prepare(request)
            resident.restart_peak()
            task()
        except Exception:
            return {"status": "refused", "message": traceback.format_exc()}
        timer = timing.timer(task, clock=clock)
        return {"status": "ok", "bytes": resident.peak() - before}

    wire.serve(release, answer)
