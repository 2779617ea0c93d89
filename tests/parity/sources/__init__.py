"""Toolkits' own source, ported with no hand edit, against the same source in real Paddle.

Each module of `toolkits` is a family, and defines:
    MODELS     a `Model` for each name
    folders()  for each top-level package to import, its folder. Our side ports it as it imports.
    MOCKED     modules that the models never call, and BARE, packages whose `__init__` is skipped
Both sides import that module, so it imports the toolkit only inside its functions.

Paddle builds each model, randomises it, and leaves its .pdparams and its answers in the cache. They
stay until the `Model`, a function that it names, or the code that ran it changes.
"""

import importlib
import pkgutil
from dataclasses import dataclass

from parity.sources import toolkits

FAMILIES = tuple(module.name for module in pkgutil.iter_modules(toolkits.__path__))
RELEASE = "2.6.2"


@dataclass(frozen=True)
class Model:
    """`build` and `inputs` are expressions, evaluated among the names of the family's module."""

    build: str  # gives the layer
    # Gives a list of forward's arguments, with NumPy arrays for tensors. `random` is a generator.
    inputs: str
    # Gives what to compare, from `layer` and `inputs`: tensors, nested in lists and dicts.
    call: str = "layer(*inputs)"
    call_in_eval: str | None = None  # in place of `call`; an empty one skips eval mode
    raises: str = ""  # part of the message of a refusal that is expected


def family(name):
    return importlib.import_module(f"{toolkits.__name__}.{name}")


def images(random, batch, side, channels=3):
    """Noise, with a colour for each image so that pooled features differ too."""
    sides = (side, side) if isinstance(side, int) else side
    noise = random.normal(size=(batch, channels, *sides))
    return [(noise + random.uniform(-1, 1, (batch, channels, 1, 1))).astype("float32")]
