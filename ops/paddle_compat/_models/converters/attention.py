"""Fused attention, which Paddle's GPU builds save. Its CPU builds save the steps."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat import nn
from paddle_compat._models.builder import Builder
from paddle_compat._models.table import UNUSED, Op, converts
from paddle_compat._models.values import UnsupportedError, Value

_SEEDING = ("fixed_seed_offset", "rng_name")  # they choose dropout's random numbers


@converts(
    Op("flash_attn", outputs="out", only={"return_softmax": False}, ignores=_SEEDING),
    pir=Op(
        "flash_attn",
        inputs=("q", "k", "v", UNUSED, "attn_mask"),
        only={"return_softmax": False},
        ignores=_SEEDING,
    ),
)
def flash_attention(
    q: Value,
    k: Value,
    v: Value,
    attn_mask: Value | None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    build: Builder,
) -> Tensor:
    """The operands are [batch, step, head, feature], and several heads of q may share one of k.

    Unlike torch's, a causal mask lines up the last query with the last key, as a cache needs.
    """
    if not 0 <= dropout <= 1:
        raise UnsupportedError(f"its dropout is {dropout}, and not from 0 to 1")
    query, key, value = (each.transpose(1, 2) for each in (q, k, v))
    if not 0 < q.dims[2] == k.dims[2]:
        heads = build.call(torch.arange, q.size(2), device=build.device) * k.size(2) // q.size(2)
        key, value = key.index_select(1, heads), value.index_select(1, heads)
    mask = None if attn_mask is None else attn_mask.detach()
    if causal:
        rows, columns = (build.call(torch.arange, x.size(1), device=build.device) for x in (q, k))
        is_hidden = columns - k.size(1) > rows.unsqueeze(1) - q.size(1)
        mask = torch.where(is_hidden, -math.inf, q.new_zeros([]) if mask is None else mask)
    if not dropout:
        return functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)
    # A dropout layer follows train() and eval(), which an argument of torch's function would not.
    scores = torch.matmul(query, key.transpose(2, 3)) * q.size(3) ** -0.5
    weights = (scores if mask is None else scores + mask).softmax(-1)
    return torch.matmul(build.layer("dropout", nn.Dropout(dropout), weights), value).transpose(1, 2)
