"""The exports and Paddle's answers, kept in the cache until the code that makes them changes."""

import ast
import hashlib
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from parity import oracle, packages
from parity.models import RELEASES, TRAINING_BATCHES, Model

OUR_FILES = ("answers.npz", "complete")  # in an export's folder, beside Paddle's


class PaddleError(Exception):
    """Paddle could not do what it was asked."""


def perform(paddle, model, **request):
    answer = paddle.ask({"model": model.name, **request})
    if answer["status"] != "ok":
        raise PaddleError(answer["message"])
    return answer["arrays"]


@dataclass(frozen=True)
class Export:
    model: Model
    release: str
    dtype: str = "float32"

    @property
    def folder(self):
        return oracle.cache_folder() / "models" / f"{self.model.name}-{self.release}-{self.dtype}"

    @property
    def path(self):
        """What `load_model` is given."""
        as_published = self.model.is_published and self.release == RELEASES[0]
        return self.model.published_folder if as_published else self.folder

    @property
    def digest(self):
        """Of all that decides the export. Comments and layout do not count."""
        modules = ["originals", "exporting", "networks", self.model.group]
        if self.model.is_deployed:
            modules += ["deployed.exporting", "deployed.imports", "deployed.runtime"]
        paths = [Path(__file__).parent / f"{name.replace('.', '/')}.py" for name in modules]
        sources = [path.read_text("utf-8") for path in paths]
        facts = [self.model.sizes, TRAINING_BATCHES, packages.PACKAGES.get(self.model.package)]
        facts += [ast.dump(ast.parse(source)) for source in sources]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    @property
    def is_made(self):
        stamp = self.folder / "complete"
        return stamp.exists() and stamp.read_text() == self.digest

    def make(self, paddles):
        """Has Paddle write the folder, unless it is up to date."""
        if self.is_made:
            return
        if self.model.package:
            packages.folder(self.model.package)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        folder = str(self.folder)
        if self.model.is_deployed:
            # In a process of its own, since importing a toolkit changes Paddle's own layers.
            with oracle.Paddle(self.release, "models") as paddle:
                perform(paddle, self.model, deployed=asdict(self.model), folder=folder)
        else:
            perform(paddles[self.release], self.model, dtype=self.dtype, folder=folder)
        (self.folder / "complete").write_text(self.digest)

    def answers(self, paddles):
        """A published model has one set of answers: those of the first release, for its files."""
        source = replace(self, release=RELEASES[0]) if self.model.is_published else self
        self.make(paddles)
        source.make(paddles)
        with np.load(source.folder / "answers.npz") as arrays:
            return dict(arrays)
