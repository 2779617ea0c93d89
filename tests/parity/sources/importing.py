"""Imports a toolkit from its folder, without the packages that its models do not need."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path

from parity.models.deployed.imports import Imports


class ToolkitImports(Imports):
    """`translate` gives the file to run in place of one of the toolkit's."""

    def __init__(self, family, translate=lambda name, path: path):
        super().__init__(family.MOCKED)
        self.skipped, self.translate = family.BARE.split(), translate
        self.roots = {name: Path(folder) for name, folder in family.folders().items()}

    def install(self):
        super().install()
        for root in self.roots.values():  # what the toolkit needs is installed beside it
            if (root.parent / "complete").exists():
                sys.path.append(str(root.parent))

    def find_spec(self, name, path, target=None):
        if mocked := super().find_spec(name, path):
            return mocked
        if name.partition(".")[0] not in self.roots:
            return None
        if name in self.roots:
            file, inside = self.roots[name] / "__init__.py", [str(self.roots[name])]
        elif (found := PathFinder.find_spec(name, path)) and found.origin:
            file, inside = Path(found.origin), found.submodule_search_locations
        else:
            return None
        if name in self.skipped or not file.exists():
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = inside
            return spec
        file = self.translate(name, file)
        return spec_from_file_location(name, file, submodule_search_locations=inside)
