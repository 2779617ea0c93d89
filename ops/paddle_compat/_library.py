"""Finds the shared library that was built for the running torch, and loads it."""

import importlib.util
from pathlib import Path
from types import ModuleType

import torch

from paddle_compat._abi import BINDING_PREFIX, LIBRARY_PREFIX, describe, torch_tag

_FOLDER = Path(__file__).resolve().parent
_REBUILD = "pip install --force-reinstall --no-deps --no-cache-dir --no-build-isolation ."


def library_path() -> str:
    """Return the path of the shared library, which C++ programs link or ``dlopen``."""
    return str(_FOLDER / f"{LIBRARY_PREFIX}{torch_tag()}.so")


def cmake_prefix_path() -> str:
    """Return the ``CMAKE_PREFIX_PATH`` under which ``find_package(paddle_compat)`` succeeds."""
    return f"{_FOLDER};{Path(torch.__file__).parent}"


def load() -> None:
    """Register the operators. A build for another torch is refused before the linker sees it."""
    if Path(library_path()).exists():
        torch.ops.load_library(library_path())
        return
    others = [
        describe(path.stem.removeprefix(LIBRARY_PREFIX))
        for path in sorted(_FOLDER.glob(f"{LIBRARY_PREFIX}*.so"))
    ]
    state = f"was built for torch {' and '.join(others)}" if others else "has not been built"
    raise ImportError(
        f"paddle_compat {state}, but torch {torch.__version__} is running. "
        f"In paddle_compat's source folder, run: {_REBUILD}"
    )


def binding() -> ModuleType | None:
    """The module for direct calls. A build leaves it out where Python has no C headers."""
    name = f"paddle_compat.{BINDING_PREFIX}{torch_tag()}"
    return importlib.import_module(name) if importlib.util.find_spec(name) else None
