"""Builds and runs a toolkit's model in real Paddle, and writes into the cache."""

import functools
from pathlib import Path

import numpy as np
import paddle

from parity import sources
from parity.sources import run
from parity.sources.importing import ToolkitImports


@functools.cache
def _family(name):
    family = sources.family(name)
    ToolkitImports(family).install()
    return family


def _randomise(layer):
    """Fresh statistics, biases and scales are zeros and ones, which would hide mistakes."""
    random = np.random.default_rng(0)
    for key, parameter in layer.named_parameters():
        values = parameter.numpy()
        if key.endswith("_variance"):
            values = random.uniform(0.5, 1.5, values.shape)
        elif values.dtype.kind == "f" and (values.ndim <= 1 or values.min() == values.max()):
            values = values + random.normal(0, 0.1 if values.ndim <= 1 else 0.02, values.shape)
        else:
            continue
        parameter.set_value(np.asarray(values, parameter.numpy().dtype))


def answer(request):
    family, folder = _family(request["family"]), Path(request["folder"])
    model, weights = family.MODELS[request["name"]], folder / "model.pdparams"
    dtype, batch = request["dtype"], request["batch"]

    def cast(array):
        return array.astype(dtype) if array.dtype == np.float32 else array

    paddle.seed(0)
    np.random.seed(0)
    paddle.set_default_dtype(dtype)
    with run.without_chance(paddle), paddle.utils.unique_name.guard():
        layer = run.evaluate(family, model.build)
        if (dtype, batch) == ("float32", 0):
            _randomise(layer)
            paddle.save(layer.state_dict(), str(weights))
        else:
            if dtype == "float64":  # some layers, such as nn.BatchNorm, ignore the default
                layer._to_impl(dtype=dtype, floating_only=True)
            saved = paddle.load(str(weights))
            for key, value in layer.state_dict().items():
                value.set_value(saved[key].astype(value.dtype))
        found = run.answers(paddle, family, model, layer, batch, cast)
    np.savez(folder / "draft.npz", **found)
    (folder / "draft.npz").replace(folder / request["file"])
    return {"status": "ok"}
