"""Paddle's ``version``, which gives the release that the program follows, and not our own."""

import re

from paddle_compat._defaults import get_version

_FIELDS = ("major", "minor", "patch")


def __getattr__(name: str) -> str:
    numbers = [*re.findall(r"\d+", get_version()), "0"][:3]
    if name == "full_version":
        return ".".join(numbers)
    if name in _FIELDS:
        return numbers[_FIELDS.index(name)]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
