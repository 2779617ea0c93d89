"""Imports a toolkit's models without the rest of the toolkit, or the packages that it needs."""

import sys
import tempfile
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from unittest import mock


class Imports:
    """Changes how some modules are imported, for the rest of the process.

    mocked  modules that the models never call; their submodules are mocked too
    bare    packages whose `__init__` is skipped
    edits   by module, a dict from a piece of its source to what replaces it. The result is
            written to a file, because `to_static` reads a function's source.
    """

    def __init__(self, mocked="", bare="", edits=None):
        self.mocked, self.bare, self.edits = mocked.split(), bare.split(), edits or {}
        self.folder = tempfile.TemporaryDirectory()

    def install(self):
        sys.meta_path.insert(0, self)

    def find_spec(self, name, path, target=None):
        if any(f"{name}.".startswith(f"{each}.") for each in self.mocked):
            return ModuleSpec(name, self, is_package=True)
        if name in self.bare:
            spec = ModuleSpec(name, None, is_package=True)
            found = PathFinder.find_spec(name, path)
            spec.submodule_search_locations = found.submodule_search_locations
            return spec
        if name not in self.edits:
            return None
        source = Path(PathFinder.find_spec(name, path).origin).read_text("utf-8")
        for old, new in self.edits[name].items():
            assert old in source, f"{name} has no {old!r}"
            source = source.replace(old, new)
        edited = Path(self.folder.name) / f"{name}.py"
        edited.write_text(source, "utf-8")
        return spec_from_file_location(name, edited)

    def create_module(self, spec):
        return mock.MagicMock(__all__=[])

    def exec_module(self, module):
        """A mock has no code to run."""
