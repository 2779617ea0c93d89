"""Writes a file, or a set of files, whole or not at all."""

import contextlib
import fcntl
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

Content = bytes | Callable[[BinaryIO], None]  # a file's bytes, or a function that writes them


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` once it is complete and on the disk."""
    path = Path(os.path.realpath(path))  # a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _hidden_beside(path, "partial")
    try:
        with _drafting(partial, path) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_together(changes: Mapping[Path, Content | None]) -> None:
    """Writes files, and removes those whose content is None.

    After an exception, all the files are old or all are new. The old files leave in reverse order
    before the new ones arrive in order. So even if the process is killed, the last file is never
    there with a mixture of the others.

    A link is replaced and not followed, as its target may belong to another set of files too.
    """
    different = [path for path, content in changes.items() if not holds(path, content)]
    paths = different if len(different) <= 1 else list(changes)
    drafts = {path: _hidden_beside(path, "partial") for path in paths if changes[path] is not None}
    with _making_folders(path.parent for path in drafts):
        try:
            for path, draft in drafts.items():
                with _drafting(draft, path) as file:
                    _write(file, changes[path])
            _swap(paths, drafts)
        except BaseException:
            _remove(drafts.values())
            raise


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes writers take turns in a folder, as a distributed job's ranks must. It may be new."""
    with _making_folders([folder]):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # some network file systems have no locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            # Closing is not enough if a child, such as a DataLoader's worker, was forked meanwhile.
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


def holds(path: Path, content: Content | None) -> bool:
    """Whether a file is known to have this content already."""
    if not (isinstance(content, bytes) and path.is_file()):
        return False
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _write(file: BinaryIO, content: Content | None) -> None:
    if isinstance(content, bytes):
        file.write(content)
    elif content is not None:
        content(file)


def _swap(paths: list[Path], drafts: dict[Path, Path]) -> None:
    """Puts each draft in its place. An undo goes by what is on the disk, wherever this stopped."""
    # A lone file is replaced in one step, so a reader never finds it missing.
    leaving = [] if len(paths) == len(drafts) == 1 else list(filter(os.path.lexists, paths))
    backups = {path: _hidden_beside(path, "old") for path in leaving}
    try:
        for path, backup in reversed(backups.items()):
            path.replace(backup)
        for path, draft in drafts.items():
            draft.replace(path)
    except BaseException:
        if len(paths) > 1:
            _remove(path for path, draft in reversed(drafts.items()) if not draft.exists())
        for path, backup in backups.items():
            if os.path.lexists(backup):
                backup.replace(path)
        raise
    try:
        _remove(backups.values())
    except BaseException:  # an interrupt comes too late to keep the old files
        _remove(backups.values())
        raise


def _remove(paths: Iterable[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        path.unlink()


def _hidden_beside(path: Path, ending: str) -> Path:
    """It has the start of the file's name, for whoever finds it after a crash."""
    return path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex}.{ending}")


@contextlib.contextmanager
def _drafting(draft: Path, path: Path) -> Iterator[BinaryIO]:
    """A new file with the permissions of `path`. It is on the disk when the block ends."""
    with draft.open("xb") as file:
        if path.exists():
            shutil.copymode(path, draft)
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _making_folders(folders: Iterable[Path]) -> Iterator[None]:
    """Makes them and their parents, and removes the new ones again if the block fails."""
    needed = {each for folder in set(folders) for each in (folder, *folder.parents)}
    new = sorted((each for each in needed if not each.exists()), key=lambda each: len(each.parts))
    try:
        for each in new:
            each.mkdir(exist_ok=True)
        yield
    except BaseException:
        for each in reversed(new):
            with contextlib.suppress(OSError):  # it is not empty, or was never made
                each.rmdir()
        raise
