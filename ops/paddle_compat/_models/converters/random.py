"""Operators that draw random numbers.

They draw from torch's generator at every call, by the functions that randomness.py lists. But one
with a seed of its own gives the same numbers at every call, as in Paddle.
"""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from paddle_compat._models import formulas
from paddle_compat._models.builder import Builder
from paddle_compat._models.converters.creation import SHAPE
from paddle_compat._models.table import Names, Op, converts
from paddle_compat._models.values import Number, Size, UnsupportedError, Value, is_dynamic

ops = torch.ops.paddle_compat


def _standard(
    distribution: Literal["uniform", "normal"],
    shape: Sequence[Size],
    dtype: torch.dtype,
    build: Builder,
    seed: int = 0,
) -> Tensor:
    """Uniform on [0, 1), or normal with a mean of 0 and a deviation of 1."""
    if seed:
        like = build.full(shape, 0, dtype)
        return ops.seeded_draws(like, distribution, seed, version=build.version)
    function = torch.rand if distribution == "uniform" else torch.randn
    return build.call(function, shape, dtype=build.dtype(dtype), device=build.device)


def _fractions(shape: Sequence[Size], x: Value, build: Builder) -> Tensor:
    """Uniform draws to compare with `x`. A half type's would be too coarse."""
    dtype = torch.promote_types(x.saved_dtype, torch.float32)
    return build.call(torch.rand, shape, dtype=dtype, device=build.device)


def _gumbel_noise(x: Value, build: Builder) -> Tensor:
    fractions = _fractions(x.size(), x, build).clamp_min(torch.finfo(torch.float32).tiny)
    return -(-fractions.log()).log()


@converts(Op("gaussian_random", sources={"shape": SHAPE}), pir="gaussian")
def gaussian(
    shape: list[Size],
    *,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    build: Builder,
) -> Tensor:
    draws = _standard("normal", shape, dtype, build, seed)
    return draws if (mean, std) == (0, 1) else draws * std + mean


@converts(Op("gaussian_random_batch_size_like", sources={"x": "Input"}))
def gaussian_like_batch(
    x: Value,
    *,
    shape: list[Size],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    build: Builder,
) -> Tensor:
    shape[output_dim_idx] = x.size(input_dim_idx)
    return gaussian(shape, mean=mean, std=std, seed=seed, dtype=dtype, build=build)


@converts("truncated_gaussian_random", pir="truncated_gaussian_random")
def truncated_gaussian(
    *,
    shape: list[Size],
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    a: float | None,
    b: float | None,
    dtype: torch.dtype = torch.float32,
    build: Builder,
) -> Tensor:
    """The values lie from `a` to `b`, or without those within two deviations of the mean."""
    low, high = (mean - 2 * std, mean + 2 * std) if a is None or b is None else (a, b)
    start, end = (math.erf((bound - mean) / (std * math.sqrt(2))) for bound in (low, high))
    shares = _standard("uniform", shape, dtype, build, seed) * (end - start) + start
    return (shares.erfinv() * (std * math.sqrt(2)) + mean).clamp(low, high)


def _uniform_op(name: str, **sources: Names) -> Op:
    """With no diagonal to fill, its step and its value do nothing."""
    sources |= {"low": "min", "high": "max"}
    return Op(name, sources=sources, only={"diag_num": 0}, ignores=("diag_step", "diag_val"))


@converts(_uniform_op("uniform_random", shape=SHAPE), pir="uniform")
def uniform(
    shape: list[Size],
    low: Number = -1.0,
    high: Number = 1.0,
    *,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    build: Builder,
) -> Tensor:
    draws = _standard("uniform", shape, dtype, build, seed)
    low, high = (each.detach() if is_dynamic(each) else each for each in (low, high))
    return draws * (high - low) + low


@converts(
    _uniform_op("uniform_random_batch_size_like", x="Input"),
    pir=_uniform_op("uniform_random_batch_size_like"),
)
def uniform_like_batch(
    x: Value,
    *,
    shape: list[Size],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    low: float = -1.0,
    high: float = 1.0,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    build: Builder,
) -> Tensor:
    shape[output_dim_idx] = x.size(input_dim_idx)
    return uniform(shape, low, high, seed=seed, dtype=dtype, build=build)


@converts(Op("randint", sources={"shape": SHAPE}), pir="randint")
def randint(
    shape: list[Size],
    *,
    low: int,
    high: int,
    seed: int = 0,
    dtype: torch.dtype = torch.int64,
    build: Builder,
) -> Tensor:
    if low >= high:
        raise UnsupportedError(f"its range from {low} to {high} is empty")
    if seed:
        fractions = _standard("uniform", shape, torch.float64, build, seed)
        return ((fractions * (high - low)).long() + low).clamp_max(high - 1).to(dtype)
    return build.call(torch.randint, low, high, shape, dtype=dtype, device=build.device)


@converts("randperm", pir="randperm")
def randperm(*, n: int, seed: int = 0, dtype: torch.dtype = torch.int64, build: Builder) -> Tensor:
    """It sorts random keys, since ONNX has no permutation."""
    keys = _standard("uniform", [n], torch.float64, build, seed)
    return keys.sort()[1].to(build.dtype(dtype))


@converts("bernoulli", pir="bernoulli")
def bernoulli(x: Value, *, build: Builder) -> Tensor:
    return (_fractions(x.size(), x, build) < x).to(x.dtype)


@converts("poisson", pir="poisson")
def poisson(x: Value) -> Tensor:
    return torch.poisson(x.detach())


@converts("multinomial", pir="multinomial")
def multinomial(
    x: Value, num_samples: Size = 1, *, replacement: bool = False, build: Builder
) -> Tensor:
    """torch's draws without replacement would go to ONNX as draws with it."""
    if replacement or (not is_dynamic(num_samples) and num_samples == 1):
        return torch.multinomial(x.detach(), num_samples, True)
    return (x.detach().log() + _gumbel_noise(x, build)).topk(num_samples)[1]


@converts("gumbel_softmax", pir="gumbel_softmax")
def gumbel_softmax(
    x: Value, *, temperature: float = 1.0, hard: bool = False, axis: int = -1, build: Builder
) -> Tensor:
    """Paddle's gradient is that of a softmax which gave the result, with no `temperature` in it."""
    logits = (x.detach() + _gumbel_noise(x, build)) / temperature
    out = logits.softmax(axis).to(x.dtype)
    if hard:
        out = torch.zeros_like(out).scatter(axis, logits.argmax(axis, True), 1.0)
    return ops.straight_through(out * (x - (out * x).sum([axis], True)), out)


@converts(
    Op("top_p_sampling", outputs=("out", "ids")),
    pir=Op("top_p_sampling", inputs=("x", "ps", "threshold", "topp_seed"), only={"k": 0}),
)
def top_p_sampling(
    x: Value,
    ps: Value,
    threshold: Value | None,
    *,
    seed: int = -1,
    mode: Literal["truncated", "non-truncated"] = "truncated",
    build: Builder,
) -> tuple[Tensor, Tensor]:
    """Draws a token from the likeliest of each row, whose probabilities add up to `ps`.

    In "truncated" mode the last of them counts only for its part that is within `ps`. Tokens below
    `threshold` are left out, and if none remains the likeliest is taken.
    """
    ranked = build.call(formulas.stable_sort, x.detach(), -1, True)
    shares, limit = ranked[0].float(), ps.detach().float().reshape([-1, 1])
    room = (limit - (shares.cumsum(-1) - shares)).clamp_min(0)
    weights = shares.minimum(room) if mode == "truncated" else shares * (room > 0)
    if threshold is not None:
        weights = weights * (shares >= threshold.reshape([-1, 1]))
    sums = weights.cumsum(-1)
    # Here -1 is no seed. With one, Paddle draws the same number for every row.
    rows = x.size(0) if seed == -1 else 1
    fractions = _standard("uniform", [rows, 1], torch.float64, build, seed + 1)
    place = (sums < fractions * sums[:, -1:]).long().sum([-1], True)
    return ranked[0].gather(-1, place), ranked[1].gather(-1, place)
