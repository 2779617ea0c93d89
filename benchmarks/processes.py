"""Runs a side in a process of its own, so that it inherits no other's heap or threads."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from parity import oracle

SECONDS_TO_ANSWER = 600


class CannotRunError(Exception):
    """A side failed. The text is its traceback, or how its process ended."""


class Side:
    """It is stopped between its turns, or its idle threads would spin on the others' cores."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if self._worker.process is not None:
            self._worker.process.send_signal(signal.SIGCONT)
        answer = self._worker.ask(request)
        if self._worker.process is not None:
            self._worker.process.send_signal(signal.SIGSTOP)
        if answer["status"] != "ok":
            raise CannotRunError(answer["message"])
        return answer

    def prepare(self, request: dict[str, Any]) -> int:
        """Sets a task up and runs it once. Returns the peak of the bytes that it added."""
        return self._ask(request)["bytes"]

    def seconds_per_call(self, calls: int) -> float:
        return self._ask({"calls": calls})["seconds"]


@contextmanager
def started(
    module: str, variables: dict[str, str], paddle: str | None = None, release: str | None = None
) -> Iterator[Side]:
    """Runs a module that calls `worker.serve`, in our environment or in that Paddle release's.

    `release` is what the module says that it runs, by default Paddle's release or else torch's.
    """
    python = oracle.interpreter(oracle.RELEASES[paddle]) if paddle else sys.executable
    release = release or paddle or str(torch.__version__)
    with oracle.Oracle([python, "-m", module], release, SECONDS_TO_ANSWER, variables) as worker:
        yield Side(worker)
