"""The precision in which our kernels compute, which their ONNX forms must keep."""

import numpy as np
import torch
from torch import Tensor


def float32(attribute: float) -> float:
    """Paddle holds a float attribute in 32 bits."""
    return float(np.float32(attribute))


def compute_dtype(*tensors: Tensor) -> torch.dtype:
    """Never a half type."""
    return torch.float64 if any(x.dtype == torch.float64 for x in tensors) else torch.float32
