"""Random tensors. They come from torch's generator, so they are not Paddle's numbers."""

import torch
from torch import Tensor

from paddle_compat import _direct
from paddle_compat._arguments import as_dtype, flattened
from paddle_compat._defaults import release, since
from paddle_compat.tensor._operands import DtypeLike, Sizes, number, options

__all__ = [
    "bernoulli", "multinomial", "normal", "poisson", "rand", "randint", "randint_like", "randn",
    "randperm", "standard_normal", "uniform",
]  # fmt: skip


def rand(shape: Sizes, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.rand(flattened(shape), **options(dtype))


def randn(shape: Sizes, dtype: DtypeLike = None, name: str | None = None) -> Tensor:
    return torch.randn(flattened(shape), **options(dtype))


standard_normal = randn


def uniform(
    shape: Sizes,
    dtype: DtypeLike = None,
    min: float | None = None,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """``min`` is -1 by default, and 0 from 3.3. With a seed, each call gives the same numbers."""
    if min is None:
        min = 0.0 if since(3, 3) else -1.0
    out, low, high = torch.empty(flattened(shape), **options(dtype)), number(min), number(max)
    if seed:
        return _direct.seeded_draws(out, "uniform", seed, version=release()) * (high - low) + low
    return out.uniform_(low, high)


def normal(
    mean: float | Tensor = 0.0,
    std: float | Tensor = 1.0,
    shape: Sizes = None,
    name: str | None = None,
) -> Tensor:
    """A tensor ``mean`` or ``std`` gives the shape, and gets a gradient."""
    if isinstance(mean, Tensor):
        spread = std.reshape(mean.shape).to(mean.dtype) if isinstance(std, Tensor) else std
        return torch.randn_like(mean) * spread + mean
    if isinstance(std, Tensor):
        return torch.randn_like(std) * std + mean
    if shape is None:
        raise ValueError("paddle_compat.normal: shape is needed unless mean or std is a tensor")
    return torch.empty(flattened(shape), **options(None)).normal_(mean, std)


def randint(
    low: int = 0,
    high: int | None = None,
    shape: Sizes = (1,),
    dtype: DtypeLike = None,
    name: str | None = None,
) -> Tensor:
    low, high = (0, low) if high is None else (low, high)
    made = options(torch.int64 if dtype is None else dtype)
    return torch.randint(number(low), number(high), flattened(shape), **made)


def randint_like(
    x: Tensor,
    low: int = 0,
    high: int | None = None,
    dtype: DtypeLike = None,
    name: str | None = None,
) -> Tensor:
    return randint(low, high, x.shape).to(x.device, as_dtype(dtype) or x.dtype)


def randperm(n: int, dtype: DtypeLike = "int64", name: str | None = None) -> Tensor:
    return torch.randperm(number(n), **options(dtype))


def bernoulli(x: Tensor, name: str | None = None) -> Tensor:
    return torch.bernoulli(x.detach())


def poisson(x: Tensor, name: str | None = None) -> Tensor:
    return torch.poisson(x)


def multinomial(
    x: Tensor, num_samples: int = 1, replacement: bool = False, name: str | None = None
) -> Tensor:
    return torch.multinomial(x, number(num_samples), replacement)
