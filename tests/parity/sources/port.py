"""Our answers: the toolkit's source is ported as it is imported, and given Paddle's weights."""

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
_REWRITE = [*sorted(_PACKAGE.glob("_port/*.py")), _PACKAGE / "_attributes.py"]


def _ported(module, path):
    """The port of a file, from the cache unless it or the rewrite has changed.

    The findings lie beside it. It is also ported again if we now have a name that it lacked.
    """
    content = b"".join(each.read_bytes() for each in (path, *_REWRITE))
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
def _family(name):
    family = sources.family(name)
    ToolkitImports(family, _ported).install()
    return family


class Port:
    def __init__(self, family, name, weights):
        self.family = _family(family)
        self.model, self.state = self.family.MODELS[name], paddle_compat.load(weights)
        np.random.seed(0)
        with run.without_chance(paddle_compat):
            self.layer = run.evaluate(self.family, self.model.build)

    def answers(self, batch, dtype=torch.float32, jitter=0.0):
        """`jitter` moves each weight and input by about that share of itself."""
        random = np.random.default_rng(1)

        def change(array):
            if array.dtype != np.float32:
                return array
            moved = array * (1 + jitter * random.normal(size=array.shape))
            return np.asarray(moved, "float64" if dtype == torch.float64 else "float32")

        torch.nn.Module.to(self.layer, dtype).zero_grad()
        paddle_compat.load_weights(self.layer, self.state)
        generator = torch.Generator().manual_seed(0)
        for each in self.layer.parameters() if jitter else ():
            if each.is_floating_point():
                each.data *= 1 + jitter * torch.randn(each.shape, generator=generator)
        with run.without_chance(paddle_compat):
            return run.answers(paddle_compat, self.family, self.model, self.layer, batch, change)

    def rounded_otherwise(self, batch):
        """Answers that differ only by rounding: in float64, unless the source needs float32."""
        try:
            return self.answers(batch, torch.float64)
        except (RuntimeError, TypeError):
            return self.answers(batch, jitter=2**-23)
