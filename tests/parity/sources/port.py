"""Our answers: the toolkit's source is ported as it is imported, and given Paddle's weights."""

import contextlib
import functools
import hashlib
import re
from pathlib import Path

import numpy as np
import torch

import paddle_compat
from paddle_compat._files import atomic
from paddle_compat._port import names
from paddle_compat._port.source import port_source
from parity import sources
from parity.oracle import cache_folder
from parity.sources import run
from parity.sources.importing import ToolkitImports

_PACKAGE = Path(paddle_compat.__file__).parent
_REWRITE_FILES = [*sorted(_PACKAGE.glob("_port/*.py")), _PACKAGE / "_attributes.py"]
_REWRITE = b"".join(each.read_bytes() for each in _REWRITE_FILES)


def _ported(module, path):
    """The port of a file, from the cache unless it or the rewrite has changed.

    The findings lie beside it. It is also ported again if we now have a name that it lacked.
    """
    content = path.read_bytes() + _REWRITE
    new = cache_folder() / "ported" / f"{module}-{hashlib.sha256(content).hexdigest()[:12]}.py"
    report = new.with_suffix(".txt")
    if report.exists():
        lacked = re.findall(r"lacks (paddle[\w.]+)", report.read_text())
        if not any(map(names.located, lacked)):
            return new
    code, findings = port_source(path.read_bytes(), sources.RELEASE)
    lines = "".join(f"{path}:{each.line}: {each.text}\n" for each in findings)
    atomic.replace_together({new: code, report: lines.encode()})
    return new


@functools.cache
def imported(name):
    family = sources.family(name)
    ToolkitImports(family, _ported).install()
    return family


class Port:
    def __init__(self, family, name, weights, dtype="float32"):
        self.family, self.dtype = imported(family), dtype
        self.model, self.state = self.family.MODELS[name], paddle_compat.load(weights)
        np.random.seed(0)
        with self.running():
            self.layer = run.evaluate(self.family, self.model.build)
        if dtype == "float64":
            self.layer.double()

    @contextlib.contextmanager
    def running(self):
        paddle_compat.set_default_dtype(self.dtype)
        try:
            with run.without_chance(paddle_compat):
                yield
        finally:
            paddle_compat.set_default_dtype("float32")

    def answers(self, batch, jitter=0.0):
        """`jitter` moves each weight and input by about that share of itself."""
        random = np.random.default_rng(1)

        def change(array):
            if array.dtype != np.float32:
                return array
            return np.asarray(array * (1 + jitter * random.normal(size=array.shape)), self.dtype)

        self.layer.zero_grad()
        paddle_compat.load_weights(self.layer, self.state)
        generator = torch.Generator().manual_seed(0)
        for each in self.layer.parameters() if jitter else ():
            if each.is_floating_point():
                each.data *= 1 + jitter * torch.randn(each.shape, generator=generator)
        with self.running():
            return run.answers(paddle_compat, self.family, self.model, self.layer, batch, change)
