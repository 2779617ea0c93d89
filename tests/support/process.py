"""Runs commands in a process of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import paddle_compat

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = Path(paddle_compat.__file__).parent


def run(*command, check=True, cwd=ROOT, **environment):
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent), **environment}
    result = subprocess.run(
        [str(word) for word in command], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert not check or result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)


def copy_of_package(folder, with_library=True):
    copy = folder / "paddle_compat"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    if with_library:
        library = Path(paddle_compat.library_path())
        (copy / library.name).symlink_to(library)
    return copy
