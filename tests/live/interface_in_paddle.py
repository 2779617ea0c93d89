"""Prints Paddle's signatures, and how its layers start, as JSON. Our side runs `describe` too."""

import inspect
import json
import operator
import re
import sys
import zlib  # noqa: F401 (Paddle 2.6 exports a zlib of its own, and crashes if that is bound first)

import numpy as np

WITHOUT_FORWARD = re.compile(r"nn\.(Layer$|\w+(List|Dict|Base)$|initializer)")
LAYERS = {
    "Linear": (300, 200),
    "Embedding": (300, 200, -1),
    "Conv2D": (60, 200, 5, 1, 0, 1, 4),
    "Conv2DTranspose": (60, 200, 5, 1, 0, 0, 1, 4),
    "BatchNorm": (3,),
    "BatchNorm2D": (3,),
    "SyncBatchNorm": (3,),
    "LayerNorm": ([2, 3],),
}


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    return [[p.name, _plain(p.default)] for p in parameters]


def _plain(default):
    """As JSON gives it back. The default of a required argument is a class too."""
    if isinstance(default, type):
        return default.__name__
    return list(default) if isinstance(default, tuple) else default


def _start(values):
    """The kurtosis tells a normal distribution from a uniform one."""
    power = (values**2).mean()
    kurtosis = (values**4).mean() / power**2 if power else 0
    return [list(values.shape), float(np.sqrt(power)), float(kurtosis), bool(values[-1].any())]


def describe(package, names):
    found = {name: operator.attrgetter(name)(package) for name in names}
    found.update(
        {
            f"{name}.forward": each.forward
            for name, each in found.items()
            if hasattr(each, "forward") and not WITHOUT_FORWARD.match(name)
        }
    )
    starts = {
        f"{name}.{key}": _start(tensor.numpy().astype("float64"))
        for name, arguments in LAYERS.items()
        for key, tensor in getattr(package.nn, name)(*arguments).state_dict().items()
    }
    return {
        "signatures": {name: _signature(each) for name, each in found.items()},
        "starts": starts,
    }


if __name__ == "__main__":
    import paddle

    paddle.seed(0)
    print(json.dumps(describe(paddle, sys.argv[1:])))
