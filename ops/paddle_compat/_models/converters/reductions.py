"""Reductions, norms and running sums."""

from collections.abc import Callable

import torch
from torch import Tensor

from paddle_compat._models.builder import Builder, Context
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import UnsupportedError, Value
from paddle_compat.tensor import _rules
from paddle_compat.tensor._rules import reduced_axes

ops = torch.ops.paddle_compat


def _reduction(name: str) -> Op:
    """in_dtype repeats that of x. Only a sum has a use for out_dtype."""
    return Op(name, sources={"axis": "dim"}, ignores="in_dtype", only={"out_dtype": -1})


@converts(
    Op("reduce_sum", sources={"axis": "dim"}, ignores=("in_dtype", "out_dtype")),
    pir=Op("sum", ignores="dtype"),
)
def sum_(
    x: Value,
    axis: list[int] | None,
    *,
    keepdim: bool = False,
    reduce_all: bool = False,
    build: Builder,
    context: Context,
) -> Tensor:
    """The file declares the dtype. Releases differ in whether a sum of int32 is int64."""
    axes, dtype = reduced_axes(x.rank, axis, reduce_all), getattr(torch, context.declared.dtype)
    if dtype == x.saved_dtype and not x.holds_integers:
        return x.sum(axes, keepdim)
    return x.sum(axes, keepdim, dtype=build.dtype(dtype))


@converts(_reduction("reduce_mean"), "mean", pir="mean")
def mean(
    x: Value, axis: list[int] | None, *, keepdim: bool = False, reduce_all: bool = False
) -> Tensor:
    axes = reduced_axes(x.rank, axis, reduce_all)
    if not x.holds_integers:
        return x.mean(axes, keepdim)
    return _rules.integer_mean(x, axes, keepdim, x.saved_dtype)


@converts(_reduction("reduce_prod"), pir="prod")
def prod(
    x: Value, axis: list[int] | None, *, keepdim: bool = False, reduce_all: bool = False
) -> Tensor:
    return _rules.prod(x, reduced_axes(x.rank, axis, reduce_all), keepdim)


@converts(_reduction("reduce_max"), pir="max")
def max_(
    x: Value,
    axis: list[int] | None,
    *,
    keepdim: bool = False,
    reduce_all: bool = False,
    version: str,
) -> Tensor:
    return ops.max(x, reduced_axes(x.rank, axis, reduce_all), keepdim, version=version)


@converts(_reduction("reduce_min"), pir="min")
def min_(
    x: Value,
    axis: list[int] | None,
    *,
    keepdim: bool = False,
    reduce_all: bool = False,
    version: str,
) -> Tensor:
    return ops.min(x, reduced_axes(x.rank, axis, reduce_all), keepdim, version=version)


def _calling(method: str) -> Callable[..., Tensor]:
    def converter(
        x: Value, *, axis: list[int] | None, keepdim: bool = False, reduce_all: bool = False
    ) -> Tensor:
        return getattr(x, method)(reduced_axes(x.rank, axis, reduce_all), keepdim)

    return converter


for _name in ("amax", "amin", "any", "all"):
    converts(_reduction(f"reduce_{_name}"), pir=_name)(_calling(_name))
converts("logsumexp", pir="logsumexp")(_calling("logsumexp"))


@converts(
    Op("arg_max", given={"method": "argmax"}),
    Op("arg_min", given={"method": "argmin"}),
    pir=[Op(name, given={"method": name}) for name in ("argmax", "argmin")],
)
def arg_extreme(
    x: Value,
    axis: int,
    *,
    method: str,
    keepdims: bool = False,
    flatten: bool = False,
    dtype: torch.dtype | None,
) -> Tensor:
    index = getattr(x, method)() if flatten else getattr(x, method)(axis, keepdims)
    if flatten and keepdims:  # with keepdim, the ONNX exporter would keep only one axis
        index = index.reshape([1] * x.rank)
    return index if dtype in (None, torch.int64) else index.to(dtype)


@converts(pir=Op("median", only={"mode": "avg"}))
def median(x: Value, *, axis: list[int], keepdim: bool = False, version: str) -> Tensor:
    if len(axis) > 1:
        raise UnsupportedError(f"'axis' = {axis} is not supported")
    return ops.median(x, axis[0] if axis else None, keepdim, version=version)


@converts(Op("p_norm", ignores="epsilon"), pir=Op("p_norm", ignores="epsilon"))
def p_norm(
    x: Value, *, porder: float = 2.0, axis: int = -1, keepdim: bool = False, asvector: bool = False
) -> Tensor:
    return _rules.vector_norm(x, porder, reduced_axes(x.rank, [axis], asvector), keepdim)


@converts("dist", pir="dist")
def dist(x: Value, y: Value, *, p: float = 2.0) -> Tensor:
    return _rules.vector_norm((x - y).flatten(), p, [0], False)


@converts(_reduction("frobenius_norm"), pir="frobenius_norm")
def frobenius_norm(
    x: Value, axis: list[int] | None, *, keepdim: bool = False, reduce_all: bool = False
) -> Tensor:
    return torch.linalg.vector_norm(x, 2.0, reduced_axes(x.rank, axis, reduce_all), keepdim)


@converts(Op("norm", outputs=("Out", "Norm")), pir="norm")
def l2_normalize(x: Value, *, axis: int, epsilon: float = 1e-10) -> tuple[Tensor, Tensor]:
    """As in Paddle, no gradient comes back through the second output."""
    norm = torch.sqrt((x * x).sum([axis], True) + epsilon)
    return x / norm, norm.detach()


def _running(x: Tensor, method: str, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    """With `exclusive`, each result leaves out its own element."""
    out = x.flip([axis]) if reverse else x
    if exclusive:
        first = out.narrow(axis, 0, 1)
        start = torch.zeros_like(first) if method == "cumsum" else torch.ones_like(first)
        out = torch.cat([start, out], axis).narrow(axis, 0, out.size(axis))
    out = getattr(out, method)(axis, dtype=x.dtype)
    return out.flip([axis]) if reverse else out


@converts("cumsum", pir="cumsum")
def cumsum(
    x: Value,
    axis: int = -1,
    *,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    if flatten:
        return _running(x.flatten(), "cumsum", 0, exclusive, reverse)
    return _running(x, "cumsum", axis, exclusive, reverse)


@converts("cumprod", pir="cumprod")
def cumprod(x: Value, *, dim: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _running(x, "cumprod", dim, exclusive, reverse)


# Paddle's function sets neither of these.
_LOGCUMSUMEXP = Op("logcumsumexp", only={"exclusive": False, "reverse": False})


@converts(_LOGCUMSUMEXP, pir=_LOGCUMSUMEXP)
def logcumsumexp(x: Value, *, axis: int = -1, flatten: bool = False) -> Tensor:
    return x.flatten().logcumsumexp(0) if flatten else x.logcumsumexp(axis)
