"""Paddle's layers."""

from paddle_compat import _public
from paddle_compat.nn import functional as functional
from paddle_compat.nn._activation import Hardsigmoid, Hardswish, LeakyReLU, Softmax
from paddle_compat.nn._clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from paddle_compat.nn._common import Dropout, Embedding, Linear, Upsample
from paddle_compat.nn._conv import Conv2D, Conv2DTranspose
from paddle_compat.nn._elementwise import Atan2, Clip, Lerp, Maximum, Minimum, Trunc
from paddle_compat.nn._elementwise import _either as _either  # for fx graphs of 0.1.0 and 0.2.0
from paddle_compat.nn._linear import FC, Mul
from paddle_compat.nn._loss import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    CTCLoss,
    SmoothL1Loss,
)
from paddle_compat.nn._norm import BatchNorm, BatchNorm1D, BatchNorm2D, BatchNorm3D, LayerNorm
from paddle_compat.nn._pooling import AvgPool2D, MaxPool2D
from paddle_compat.nn._sync_norm import SyncBatchNorm

__all__ = [
    "FC",
    "Atan2",
    "AvgPool2D",
    "BCELoss",
    "BCEWithLogitsLoss",
    "BatchNorm",
    "BatchNorm1D",
    "BatchNorm2D",
    "BatchNorm3D",
    "CTCLoss",
    "Clip",
    "ClipGradByGlobalNorm",
    "ClipGradByNorm",
    "ClipGradByValue",
    "Conv2D",
    "Conv2DTranspose",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Hardsigmoid",
    "Hardswish",
    "LayerNorm",
    "LeakyReLU",
    "Lerp",
    "Linear",
    "MaxPool2D",
    "Maximum",
    "Minimum",
    "Mul",
    "SmoothL1Loss",
    "Softmax",
    "SyncBatchNorm",
    "Trunc",
    "Upsample",
]

_public.adopt_classes(__name__)
