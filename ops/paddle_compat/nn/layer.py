"""The modules of ``paddle.nn.layer``, from which Paddle code also imports layers."""

import sys

from paddle_compat.nn import _activation as activation
from paddle_compat.nn import _common as common
from paddle_compat.nn import _containers as container
from paddle_compat.nn import _conv as conv
from paddle_compat.nn import _layer as layers
from paddle_compat.nn import _loss as loss
from paddle_compat.nn import _norm as norm
from paddle_compat.nn import _pooling as pooling
from paddle_compat.nn import _recurrent as rnn
from paddle_compat.nn import _transformer as transformer
from paddle_compat.nn._layer import Layer as Layer

__all__ = [
    "activation",
    "common",
    "container",
    "conv",
    "layers",
    "loss",
    "norm",
    "pooling",
    "rnn",
    "transformer",
]

sys.modules.update({f"{__name__}.{name}": globals()[name] for name in __all__})
