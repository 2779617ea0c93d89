"""Gives public classes the address at which users import them."""

import sys


def adopt_classes(package: str) -> None:
    """Pickles then name the package, and not the private file that a class happens to be in."""
    module = sys.modules[package]
    for name in module.__all__:
        member = getattr(module, name)
        if isinstance(member, type) and member.__module__.startswith("paddle_compat."):
            member.__module__ = package
