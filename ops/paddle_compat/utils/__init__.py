"""Paddle's ``utils``."""

import importlib
from types import ModuleType

from paddle_compat.utils import download, unique_name

__all__ = ["download", "try_import", "unique_name"]


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(err_msg or f"{module_name} is needed, but is not installed") from error
