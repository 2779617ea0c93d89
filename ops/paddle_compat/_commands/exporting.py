"""`convert`: writes a loaded model in another form, and checks that by reading it back."""

import contextlib
import importlib.util
import io
import logging
import os
import runpy
import shlex
import shutil
import tempfile
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from paddle_compat._commands import CommandError, checking, trials
from paddle_compat._commands.job import Job, Runner
from paddle_compat._commands.trials import Trial
from paddle_compat._console import one_line
from paddle_compat._files import FormatError, atomic, explaining, model_files, signatures
from paddle_compat._files.program import Program
from paddle_compat._models import source
from paddle_compat._models.export import pieces
from paddle_compat._models.export.examples import Examples
from paddle_compat._models.module import LoadedModel

# Each of these writes a file or a folder, and returns what it reads back from there.


def _torchscript(job: Job, path: Path) -> Runner:
    with path.open("w+b") as file:  # torch cannot open every name that the system can
        torch.jit.save(torch.jit.script(job.model), file)
        file.seek(0)
        return torch.jit.load(file)


def _exported_program(job: Job, path: Path) -> Runner:
    dynamic_shapes = tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in job.axes)
    try:
        program = torch.export.export(job.model, job.example, dynamic_shapes=dynamic_shapes)
        for inputs in job.calls:  # it refuses a size other than one that it has fixed
            program.module()(*inputs)
    except Exception:
        pieces.find_unexportable(job.model, Examples(job.model, job.calls), job.axes)
        raise
    program.example_inputs = None  # they may be large, or private
    with path.open("w+b") as file:
        torch.export.save(program, file)
        file.seek(0)
        return torch.export.load(file).module()


def _onnx(job: Job, path: Path) -> Runner:
    from paddle_compat._commands import onnx_files  # it needs packages that are optional

    return onnx_files.write(job, path)


def _source(job: Job, path: Path) -> Runner:
    source.write(job.model, path)
    return runpy.run_path(str(path / "model.py"))["load"]()


@dataclass(frozen=True)
class Form:
    name: str
    write: Callable[[Job, Path], Runner]


SOURCE = Form("PyTorch source", _source)
FORMS = {
    ".pt": Form("TorchScript", _torchscript),
    ".pt2": Form("an exported program", _exported_program),
    ".onnx": Form("ONNX", _onnx),
}


def form_of(out: str) -> Form:
    """Refuses what can be seen to fail before any work is done."""
    path, suffix = Path(out), Path(out).suffix
    if not out or (suffix not in ("", *FORMS) and not out.endswith(os.sep) and not path.is_dir()):
        endings = ", ".join([*FORMS, ".pdmodel", ".json"])
        raise CommandError(f"{out!r} must end in {endings}, or in / if it is a folder")
    _check_replaceable(path)
    if suffix not in FORMS or out.endswith(os.sep):
        # An existing folder may hold source that someone has edited.
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise CommandError(f"{out!r} exists already; source goes into a new or empty folder")
        return SOURCE
    if path.exists() and not path.is_file():
        raise CommandError(f"{out!r} exists already, and is not a file")
    if suffix == ".pt" and not hasattr(torch.jit, "script"):
        raise CommandError(
            f"torch {torch.__version__} has no TorchScript, which ended with 2.15; write a .pt2"
        )
    needs = ("onnxscript", "onnxruntime") if suffix == ".onnx" else ()
    if missing := [name for name in needs if importlib.util.find_spec(name) is None]:
        raise CommandError(f"ONNX needs more packages: pip install {' '.join(missing)}")
    return FORMS[suffix]


def convert(
    model: LoadedModel,
    program: Program,
    form: Form,
    out: Path,
    given: Sequence[str],
    static: Container[int],
    opset: int | None,
) -> list[str]:
    """Returns the lines to print. `out` changes only once the check has passed.

    Args:
        given: The words of `--input`.
        static: The axes whose size need not vary in the result.
        opset: ONNX's, if the user has chosen one.
    """
    if opset is not None and form is not FORMS[".onnx"]:
        raise CommandError(f"--opset is for ONNX, and not for {form.name}")
    variables = [program.variables[name] for name in program.inputs]
    if form is not SOURCE and any(each.lod_level for each in variables):
        raise CommandError(f"{form.name} cannot take jagged inputs; write a folder of source")
    axes = [[n for n, size in enumerate(v.dims) if size < 0 and n not in static] for v in variables]
    with _quietly("cannot run the model"):
        checks = trials.find(model, program, given, axes)
    # torch.export takes a size of 1 for a constant, and the second trial's sizes are larger.
    has_ones = any(x.size(n) == 1 for x, ns in zip(checks[0].inputs, axes, strict=True) for n in ns)
    example = checks[-1 if has_ones else 0].inputs
    job = Job(model, example, [each.inputs for each in checks], axes, opset)

    target = Path(os.path.realpath(out))
    nearest = target if target.is_dir() else next(p for p in target.parents if p.exists())
    with (
        explaining("convert", "write", out),
        tempfile.TemporaryDirectory(".partial", ".", nearest) as folder,
    ):
        draft = Path(folder, target.name)
        with _quietly(f"cannot write {form.name}"):
            try:
                written = form.write(job, draft)
            except pieces.ExportError as error:
                raise CommandError(_refusal(error, form, program, model.output_names)) from error
        reports = [line for each in checks for line in _check(written, job, each)]
        _publish(draft, target)
    if checking.shows_little(checks[0]):
        reports.append("An output is empty or near 0, so check on real data: --input NAME=FILE.npy")
    if skipped := checks[0].skipped & checks[-1].skipped:
        names = ", ".join(sorted(skipped))
        reports.append(f"These inputs skip {names}, so check on others too: --input NAME=FILE.npy")
    return [f"Wrote {out} ({form.name}), and compared it with the loaded model:", *reports]


def _refusal(error: pieces.ExportError, form: Form, program: Program, outputs: list[str]) -> str:
    """Names Paddle's operator, and the outputs that give the part of the model before it."""
    operation = error.node.meta["operation"]
    reason = one_line(_first_cause(error)).rstrip(".")
    message = (
        f"the {operation.type!r} that computes {operation.writes[0]!r} "
        f"cannot be written as {form.name}: {reason}"
    )
    if names := program.before(outputs, lambda each: each.writes == operation.writes):
        message += f"; for the part of the model before that, pass --outputs {shlex.join(names)}"
    return message


def _check(written: Runner, job: Job, trial: Trial) -> list[str]:
    failure = f"the result was not kept, as on {trial}"
    if trial.inputs is not job.example:
        failure += " (--static gives up other sizes)"
    with _quietly(f"{failure} it does not run"), torch.no_grad():
        results = trials.as_tuple(written(*trial.inputs))
    return checking.check(job.model, trial, results, failure)


def _check_replaceable(path: Path) -> None:
    """Paddle's files may have any name, and the result must not take the place of its source."""
    with explaining("convert", "write", path):
        advice = "choose another name. paddle_compat.save_model writes Paddle's own files"
        model_files.check_no_part(path, advice)
        head = signatures.head_of(path)
        if signatures.starts(head, signatures.PICKLE_START) and not signatures.other_format(head):
            raise FormatError("it is a pickle, as Paddle's weight files are; choose another name")


def _publish(draft: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir():  # it stays the same folder, as a shell may be in it
        for path in sorted(draft.iterdir(), key=lambda each: each.suffix == ".py"):
            path.rename(target / path.name)
    elif draft.is_dir():
        draft.rename(target)
    else:  # ONNX keeps weights of over 2 GB in a second file
        written = sorted(draft.parent.iterdir(), key=lambda each: each == draft)
        for path in written:
            _check_replaceable(target.with_name(path.name))
        for path in written:
            with path.open("rb") as file, atomic.replacing(target.with_name(path.name)) as copy:
                shutil.copyfileobj(file, copy)


@contextlib.contextmanager
def _quietly(failure: str) -> Iterator[None]:
    """torch's exporters log pages about themselves, and wrap an error's cause in several more."""
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    except (CommandError, OSError):
        raise
    except Exception as error:
        cause = _first_cause(error)
        raise CommandError(f"{failure}: {str(cause).strip() or type(cause).__name__}") from error
    finally:
        logging.disable(logging.NOTSET)


def _first_cause(error: BaseException) -> BaseException:
    while error.__cause__ is not None:
        error = error.__cause__
    return error
