"""Comparisons, logic, bits, and choosing by a condition."""

from collections.abc import Callable

import torch
from torch import Tensor

from paddle_compat._models import sizes
from paddle_compat._models.builder import Builder
from paddle_compat._models.converters.arithmetic import aligned
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import FloatOrText, Value
from paddle_compat.tensor import _rules

_BINARY: dict[str, Callable[..., Tensor]] = {
    "less_than": torch.lt,
    "less_equal": torch.le,
    "greater_than": torch.gt,
    "greater_equal": torch.ge,
    "logical_and": torch.logical_and,
    "logical_or": torch.logical_or,
    "logical_xor": torch.logical_xor,
    "bitwise_and": torch.bitwise_and,
    "bitwise_or": torch.bitwise_or,
    "bitwise_xor": torch.bitwise_xor,
}


def _calling(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def converter(x: Value, y: Value, *, axis: int = -1) -> Tensor:
        return function(*aligned(x, y, axis))

    return converter


for _name, _function in _BINARY.items():
    converts(_name, pir=_name)(_calling(_function))


@converts("equal", pir="equal")
def equal(x: Value, y: Value, *, axis: int = -1, version: str) -> Tensor:
    return _rules.are_equal(*aligned(x, y, axis), x.saved_dtype, version)


@converts("not_equal", pir="not_equal")
def not_equal(x: Value, y: Value, *, axis: int = -1, version: str) -> Tensor:
    return torch.logical_not(equal(x, y, axis=axis, version=version))


@converts(
    Op("isclose", sources={"x": "Input", "y": "Other"}),
    Op("allclose", sources={"x": "Input", "y": "Other"}, given={"of_whole": True}),
    pir=["isclose", Op("allclose", given={"of_whole": True})],
)
def isclose(
    x: Value,
    y: Value,
    rtol: FloatOrText,
    atol: FloatOrText,
    *,
    equal_nan: bool = False,
    of_whole: bool = False,
) -> Tensor:
    is_close = torch.isclose(x, y, rtol, atol, equal_nan)
    return is_close.all() if of_whole else is_close


@converts("equal_all", pir="equal_all")
def equal_all(x: Value, y: Value, *, version: str, build: Builder) -> Tensor:
    """Tensors of different shapes are not equal."""
    if x.rank != y.rank:
        return build.full([], False, torch.bool)
    # The part that both have is compared, so that no step depends on whether the shapes differ.
    pairs = list(zip(sizes.shape_of(x), sizes.shape_of(y), strict=True))
    shared = tuple(slice(sizes.minimum(a, b)) for a, b in pairs)
    mismatch = build.full([], sum((a - b) * (a - b) for a, b in pairs), torch.int64)
    left, right = (x[shared], y[shared]) if pairs else (x, y)
    return _rules.are_equal(left, right, x.saved_dtype, version).all() & (mismatch == 0)


@converts("logical_not", pir="logical_not")
def logical_not(x: Value) -> Tensor:
    return torch.logical_not(x)


@converts("bitwise_not", pir="bitwise_not")
def bitwise_not(x: Value) -> Tensor:
    return torch.bitwise_not(x)


# Without "_v2", ProgramDesc's operators give one answer for the whole tensor.
@converts("isnan_v2", Op("isnan", given={"of_whole": True}), pir="isnan")
def isnan(x: Value, *, of_whole: bool = False) -> Tensor:
    return x.isnan().any() if of_whole else x.isnan()


@converts("isinf_v2", Op("isinf", given={"of_whole": True}), pir="isinf")
def isinf(x: Value, *, of_whole: bool = False) -> Tensor:
    return x.isinf().any() if of_whole else x.isinf()


@converts("isfinite_v2", Op("isfinite", given={"of_whole": True}), pir="isfinite")
def isfinite(x: Value, *, of_whole: bool = False) -> Tensor:
    return x.isfinite().all() if of_whole else x.isfinite()


@converts("where", pir="where")
def where(condition: Value, x: Value, y: Value) -> Tensor:
    return torch.where(condition, x, y)
