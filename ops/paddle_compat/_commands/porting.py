"""`port`: writes a copy of a file or a folder, with its Python rewritten, whole or not at all."""

import importlib.util
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from paddle_compat import _console
from paddle_compat._arguments import checked_version
from paddle_compat._commands import CommandError
from paddle_compat._files import explaining

_PROGRESS_LINES = 20  # where the output is no terminal


def port(given_source: str, given_out: str, version: str) -> list[str]:
    """Returns the lines of the report."""
    checked_version("port", version)
    if importlib.util.find_spec("libcst") is None:
        raise CommandError("port needs libcst, which `pip install libcst` brings")
    if not (given_source and given_out):
        raise CommandError("a path is empty")
    source, out = Path(os.path.realpath(given_source)), Path(os.path.realpath(given_out))
    _check(source, out, given_source, given_out)
    job = _Job(source, Path(given_source), version)
    nearest = out if out.is_dir() else next(each for each in out.parents if each.exists())
    with explaining("port", "write", given_out):
        scratch = tempfile.TemporaryDirectory(".partial", ".", nearest)
    with scratch as folder:
        draft = Path(folder, "draft")
        job.write(draft)
        with explaining("port", "write", given_out):
            _publish(draft, out)
    return job.report(given_out)


def _check(source: Path, out: Path, given_source: str, given_out: str) -> None:
    if not (source.is_file() or source.is_dir()):
        raise CommandError(f"there is no file or folder at {given_source!r}")
    if source.is_file() and source.suffix and not _is_python(source):
        raise CommandError(f"{given_source!r} is not a Python file")
    if any(each.exists() and each.samefile(source) for each in (out, *out.parents)):
        raise CommandError(f"{given_out!r} must be outside {given_source!r}, which never changes")
    if os.path.lexists(out) and not (source.is_dir() and out.is_dir() and not any(out.iterdir())):
        wanted = "a new or empty folder" if source.is_dir() else "a new file"
        raise CommandError(f"{given_out!r} exists, and port replaces nothing; name {wanted}")


def _publish(draft: Path, out: Path) -> None:
    if not out.is_dir():
        out.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(out)
        return
    # It stays the same folder, as a shell may be in it.
    names = [each.name for each in draft.iterdir()]
    try:
        for name in names:
            (draft / name).rename(out / name)
    except BaseException:
        for name in names:
            if not os.path.lexists(draft / name):
                (out / name).rename(draft / name)
        raise


def _is_python(path: Path) -> bool:
    if path.suffix:
        return path.suffix == ".py"
    with path.open("rb") as file:
        first = file.readline(200)
    return first.startswith(b"#!") and b"python" in first


def _walk(folder: Path) -> Iterator[Path]:
    """It follows no link, and leaves out bytecode, which Python might prefer to the new source."""
    for path in sorted(folder.iterdir()):
        if path.name != "__pycache__":
            yield path
            if path.is_dir() and not path.is_symlink():
                yield from _walk(path)


class _Job:
    def __init__(self, source: Path, shown: Path, version: str) -> None:
        self.source, self.shown, self.version = source, shown, version
        self.findings: list[str] = []
        self.failures: list[str] = []
        self.python_files = self.changed_files = self.other_files = 0

    def name(self, path: Path) -> str:
        return str(self.shown / path.relative_to(self.source))

    def write(self, draft: Path) -> None:
        with explaining("port", "read", self.shown):
            paths = [self.source, *(_walk(self.source) if self.source.is_dir() else ())]
        for count, path in enumerate(paths, 1):
            _show_progress(count, len(paths), self.name(path))
            with explaining("port", "copy", self.name(path)):
                self.write_one(path, draft / path.relative_to(self.source))
        if self.failures:
            _console.show(self.failures, sys.stderr)
            count = len(self.failures)
            subject = "1 file does" if count == 1 else f"{count} files do"
            raise CommandError(f"{subject} not parse, so nothing was written")

    def write_one(self, path: Path, new: Path) -> None:
        if path.is_symlink() and self.write_link(path, new):
            return
        if path.is_dir():
            new.mkdir()
        elif not path.is_file():
            self.findings.append(f"{self.name(path)}: is no regular file, and was left out")
        elif path == self.source or _is_python(path):
            self.write_python(path, new)
        else:
            shutil.copy2(path, new)
            self.other_files += 1
            if path.suffix == ".ipynb":
                self.findings.append(f"{self.name(path)}: a notebook is copied, and not ported")

    def write_link(self, path: Path, new: Path) -> bool:
        """False for a link to Python elsewhere, which is ported as a file of its own."""
        target = Path(os.path.realpath(path))
        if target.is_relative_to(self.source):
            new.symlink_to(os.path.relpath(target, path.parent))
            return True
        if target.is_file() and _is_python(path):
            return False
        new.symlink_to(target)
        if target.is_dir() and any(target.glob("*.py")):
            self.findings.append(
                f"{self.name(path)}: links to Python elsewhere, which is not ported"
            )
        return True

    def write_python(self, path: Path, new: Path) -> None:
        from paddle_compat._port.source import port_source

        before = path.read_bytes()
        try:
            after, findings = port_source(before, self.version)
        except SyntaxError as error:
            line = f":{error.lineno}" if error.lineno else ""
            self.failures.append(f"{self.name(path)}{line}: {error.msg}")
            return
        new.write_bytes(after)
        shutil.copymode(path, new)
        self.python_files += 1
        self.changed_files += after != before
        self.findings += [f"{self.name(path)}:{each.line}: {each.text}" for each in findings]

    def report(self, out: str) -> list[str]:
        summary = (
            f"Wrote {out}. Python files: {self.python_files}, of which {self.changed_files} "
            f"changed. Other files: {self.other_files}."
        )
        if not self.findings:
            return [summary, "Nothing is missing."]
        return [
            *self.findings,
            "",
            summary,
            f"Places listed: {len(self.findings)}. What is lacking raises when it is reached.",
        ]


def _show_progress(count: int, total: int, name: str) -> None:
    """A terminal has one line that changes, and is cleared at the end."""
    text = f"[{count}/{total}] {_console.printable(name)}".encode(
        "ascii", "backslashreplace"
    ).decode()
    if sys.stderr.isatty():
        text = text[: shutil.get_terminal_size().columns - 1] if count < total else ""
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
    elif count % max(1, total // _PROGRESS_LINES) == 0:
        print(text, file=sys.stderr, flush=True)
