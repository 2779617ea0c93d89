"""Paddle's optimizers. Each is a ``torch.optim.Optimizer``."""

from paddle_compat import _public
from paddle_compat.optimizer import lr
from paddle_compat.optimizer._adam import Adam, Adamax, AdamW, Lamb
from paddle_compat.optimizer._adaptive import Adadelta, Adagrad, RMSProp
from paddle_compat.optimizer._base import Optimizer
from paddle_compat.optimizer._sgd import SGD, Momentum

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "Optimizer",
    "RMSProp",
    "lr",
]

_public.adopt_classes(__name__)
