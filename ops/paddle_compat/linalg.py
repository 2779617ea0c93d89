"""Paddle's ``linalg``."""

from paddle_compat.tensor.linalg import cholesky, det, matrix_power, multi_dot, norm, solve
from paddle_compat.tensor.linalg import inverse as inv

__all__ = ["cholesky", "det", "inv", "matrix_power", "multi_dot", "norm", "solve"]
