"""Watches torch's operators, and reports where Paddle's rules would give something else."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from paddle_compat import _defaults
from paddle_compat._audit import differences
from paddle_compat._audit.call_site import PACKAGE, TORCH, caller, outside_torch, warn
from paddle_compat._audit.mode import Function, PortingMode, is_compiled
from paddle_compat._audit.namesakes import CHECKS
from paddle_compat._audit.report import Report
from paddle_compat._audit.torch_calls import PER_ELEMENT_BOUNDS, TorchCall
from paddle_compat._audit.traps import TRAPS

# A call in one of torch's layers counts as the user's, who chose the layer. Its other calls do not.
_TORCHS_LAYERS = str(Path(TORCH, "nn", "modules"))


def _replacement(call: TorchCall, version: str) -> str:
    """The call of ours to write instead, or "" if none takes these arguments."""
    is_needed = call.counterpart.versioned and version != _defaults.release()
    option = f', version="{version}"' if is_needed else ""
    x, *others = call.arguments
    bounds = {name: b for name, b in zip(("min", "max"), others, strict=False) if b is not None}
    obstacle = call.obstacle()
    if obstacle == PER_ELEMENT_BOUNDS:
        text = "x"
        for name, bound in bounds.items():
            op = "maximum" if name == "min" else "minimum"
            if not torch.is_tensor(bound) or TorchCall(op, [x, bound], False, None).obstacle():
                return ""
            text = f"paddle_compat.{op}({text}, {name}{option})"
        return f"x = {text}" if call.inplace else text
    if obstacle is not None:
        return ""
    words = ["x", "y", "weight"][: len(call.arguments)]
    if call.op == "clip":
        words = ["x", *(f"{name}=..." for name in bounds)]
    text = f"paddle_compat.{call.op}{call.suffix}({', '.join(words)}{option})"
    return f"x = {text}" if call.inplace and not call.suffix else text


class _Auditor(PortingMode):
    name = "audit"

    def __init__(self, report: Report) -> None:
        super().__init__(report.version)
        self.report = report

    def clone(self) -> "_Auditor":
        return _Auditor(self.report)

    def handle(self, call: TorchCall) -> None:
        if torch.compiler.is_compiling():
            warn(self.name, "cannot see the data in compiled code; audit the eager model")
        elif self._is_wanted():
            frame = caller()
            place = frame.f_code.co_filename, frame.f_lineno
            site = self.report.site(*place, call.op, _replacement(call, self.version))
            differences.add(call, self.version, site)

    def notice(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if function not in CHECKS or torch.compiler.is_compiling() or not self._is_wanted():
            return
        frame = caller()
        if frame.f_code.co_filename == torch.nn.functional.__file__:  # go on to its caller
            frame = caller(frame.f_back)
        file = frame.f_code.co_filename
        if is_compiled() or (file.startswith(TORCH) and not file.startswith(_TORCHS_LAYERS)):
            return
        # If the arguments are bad, the real call is about to say why.
        with differences.unobserved(), contextlib.suppress(*differences.BAD_ARGUMENTS):
            if (trap := CHECKS[function](self.version, *args, **kwargs)) is not None:
                frame = outside_torch(frame)
                place = frame.f_code.co_filename, frame.f_lineno
                self.report.namesake(*place, function.__name__, TRAPS[trap]).calls += 1

    def _is_wanted(self) -> bool:
        """Not in our own layers, which are right, nor in a forked process, whose report is lost."""
        is_ours = outside_torch(caller()).f_code.co_filename.startswith(PACKAGE)
        return not is_ours and self.report.is_local()


@contextlib.contextmanager
def audit(version: str | None = None) -> Iterator[Report]:
    """Compare torch's rule with Paddle's at each call that ``rules`` would change.

    Calls of other functions that Paddle defines differently are flagged, but not compared. No
    result changes. The report is filled as the code runs on this thread::

        with paddle_compat.audit() as report:
            train_for_a_few_steps()
        print(report)

    Args:
        version: The Paddle release to compare with: any from "1.6" on. By default, the program's.
    """
    with _Auditor(Report(_defaults.release(version))) as auditor:
        yield auditor.report
