"""NumPy arrays to and from tensors, and comparisons down to the bit."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import torch

bfloat16 = ml_dtypes.bfloat16
HALVES = ("float16", "bfloat16")
FLOATS = ("float32", "float64", *HALVES)
INTS = ("int32", "int64")


def to_tensor(array, device="cpu"):
    array = np.array(array, order="C")
    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(array).to(device)


def to_array(tensor):
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(bfloat16)
    return tensor.numpy()


def is_int(dtype):
    return np.dtype(dtype).kind in "iub"


def widened(array):
    """In the type that the operators compute in."""
    return array.astype(np.float32) if array.dtype.name in HALVES else array


def extended(array):
    return widened(np.asarray(array)).astype(np.longdouble)


def ulp(value, dtype):
    """The spacing of `dtype` at each extended-precision value."""
    info = ml_dtypes.finfo(dtype)
    exponent = np.where(value == 0, info.minexp, np.frexp(value)[1] - 1)
    return np.ldexp(np.longdouble(1), np.maximum(exponent, info.minexp) - info.nmant)


def special_values(dtype):
    """Values at which implementations tend to differ, with the bounds that the samples use."""
    if is_int(dtype):
        info = np.iinfo(dtype)
        return np.array([0, 1, -1, 2, -2, 3, info.min, info.max, info.max - 200], dtype)
    info = ml_dtypes.finfo(dtype)
    eps = float(info.eps)
    sizes = [0, 0.5, 1 - eps / 2, 1, 1 + eps, 2.5, 0.5 / eps + 0.5, 1 / eps + 1, np.inf]
    sizes += [float(size) for size in (info.smallest_subnormal, info.tiny, info.max)]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan]).astype(dtype)


@dataclass
class Approximate:
    """A result that may differ from `exact` by `error`. Signs of zero are checked if `signed`."""

    exact: np.ndarray
    error: np.ndarray
    dtype: np.dtype
    signed: bool = False


def assert_same_bits(actual, expected):
    """Any NaN equals any NaN."""
    actual, expected = (
        to_array(value) if isinstance(value, torch.Tensor) else np.asarray(value)
        for value in (actual, expected)
    )
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    same = (actual.view(bits) == expected.view(bits)) | (
        np.isnan(widened(actual)) & np.isnan(widened(expected))
    )
    assert same.all(), f"{actual[~same]!r} != {expected[~same]!r} at {np.argwhere(~same)[:5]}"


@np.errstate(all="ignore")
def assert_matches(actual, expected):
    if not isinstance(expected, Approximate):
        assert_same_bits(actual, expected)
        return
    actual = to_array(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.exact.shape)
    value, exact = extended(actual), expected.exact
    rounded = extended(exact.astype(np.float64).astype(expected.dtype))
    close = (abs(value - exact) <= expected.error) | (np.isinf(value) & (value == rounded))
    if expected.signed:
        close &= np.signbit(value) == np.signbit(exact)
    close |= np.isnan(value) & np.isnan(exact)
    assert close.all(), f"{value[~close]!r} != {exact[~close]!r} at {np.argwhere(~close)[:5]}"
