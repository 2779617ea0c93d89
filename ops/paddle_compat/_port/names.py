"""Finds Paddle's dotted names in our namespace."""

import importlib
import inspect
import re
import types
from collections.abc import Iterable

import paddle_compat

# Paddle's inner modules, from which code often imports what is public elsewhere.
_PUBLIC_HOMES = {
    r"paddle\.nn\.layer(\.\w+)?": "paddle.nn",
    r"paddle\.nn\.(functional|initializer)\.\w+": r"paddle.nn.\1",
    r"paddle\.tensor(\.\w+)?": "paddle",
    r"paddle\.(base|fluid)\.param_attr": "paddle",
    r"paddle\.(base\.|fluid\.)?framework": "paddle",
    r"paddle\.optimizer\.\w+": "paddle.optimizer",
}
_ABSENT = object()


def ours(path: str) -> str:
    return "paddle_compat" + path.removeprefix("paddle")


def _find(path: str) -> object:
    """Only modules and classes are looked into, as other values may get attributes later."""
    found: object = paddle_compat
    for name in path.split(".")[1:]:
        if not isinstance(found, (types.ModuleType, type)):
            return None
        # Our private modules are not Paddle's, but for these.
        if found is paddle_compat and name.startswith("_") and not name.endswith(("__", "C_ops")):
            return _ABSENT
        parent, found = found, getattr(found, name, _ABSENT)
        if found is _ABSENT and isinstance(parent, types.ModuleType):
            found = _imported(f"{parent.__name__}.{name}")
        if found is _ABSENT:
            break
    return found


def _imported(module: str) -> object:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        return _ABSENT


def exists(path: str) -> bool:
    return _find(path) is not _ABSENT


def is_importable(path: str) -> bool:
    """Whether `import` finds it, and not only a look at its parent's attributes."""
    return exists(path) and _imported(ours(path)) is not _ABSENT


def located(path: str) -> str | None:
    """Where we have what Paddle has at this path."""
    if path == "paddle.__version__":  # ours is this package's own
        return "paddle.version.full_version"
    if exists(path):
        return path
    module, _, name = path.rpartition(".")
    for pattern, home in _PUBLIC_HOMES.items():
        match = re.fullmatch(pattern, module)
        if match and exists(public := f"{match.expand(home)}.{name}"):
            return public
    return None


def unknown_keywords(path: str, given: Iterable[str]) -> list[str]:
    """Those that our function or class of this name does not take."""
    try:
        parameters = inspect.signature(_find(path)).parameters  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return []
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return []
    return [name for name in given if name not in parameters]
