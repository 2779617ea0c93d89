"""Attention and the Transformer. Sequences are ``[batch, step, feature]``.

A mask of floats is added to the scores. One of booleans or integers hides where it is **0**, which
is the opposite of torch's layers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from paddle_compat._defaults import current_device, current_dtype
from paddle_compat.nn import functional
from paddle_compat.nn._common import Dropout, Linear
from paddle_compat.nn._containers import LayerList
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._norm import LayerNorm
from paddle_compat.nn._parameters import ParamAttrLike, owner_name
from paddle_compat.nn._settings import count

Attrs = ParamAttrLike | list[ParamAttrLike] | tuple[ParamAttrLike, ...]


def _convert_attention_mask(attn_mask: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    """What to add to the scores. Paddle's toolkits import it by this name."""
    if attn_mask is None:
        return None
    return attn_mask.to(dtype) if attn_mask.is_floating_point() else (attn_mask.to(dtype) - 1) * 1e9


def _convert_param_attr_to_list(param_attr: Attrs, n: int) -> list[ParamAttrLike]:
    """An attr for each of n parts. Paddle's toolkits import it by this name."""
    if not isinstance(param_attr, list | tuple):
        return [param_attr] * n
    if len(param_attr) != n:
        raise ValueError(f"paddle_compat.nn: give {n} attrs or one, but not {len(param_attr)}")
    return list(param_attr)


class MultiHeadAttention(Layer):
    """Returns the result, and after it the weights and the new cache if they apply."""

    class Cache(NamedTuple):
        """The keys and values of earlier steps, to which a call adds its own."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values that stand in for a call's own."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        self.embed_dim = count(self, "embed_dim", embed_dim)
        self.num_heads = count(self, "num_heads", num_heads)
        self.head_dim, rest = divmod(self.embed_dim, self.num_heads)
        if rest:
            raise ValueError(
                f"{owner_name(self)}: num_heads must divide embed_dim ({embed_dim}), "
                f"but it is {num_heads}"
            )
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.num_heads, self.head_dim)).transpose(1, 2)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Both projected, as ``[batch, head, step, feature]``."""
        return self._by_head(self.k_proj(key)), self._by_head(self.v_proj(value))

    def gen_cache(self, key: Tensor, value: Any = None, type: Any = Cache) -> Any:
        """A StaticCache of the projections, or a Cache that is empty unless given a ``value``."""
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, value))
        if value is None:
            key = value = key.new_zeros(key.size(0), self.num_heads, 0, self.head_dim)
        return self.Cache(key, value)

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> Any:
        """The projections, and after them the new cache if there was one."""
        q = self._by_head(self.q_proj(query))
        k, v = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, self.Cache):
            k, v = cache = self.Cache(torch.cat([cache.k, k], 2), torch.cat([cache.v, v], 2))
        return (q, k, v) if cache is None else (q, k, v, cache)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        key, value = (query if each is None else each for each in (key, value))
        q, k, v, *extras = self._prepare_qkv(query, key, value, cache)
        mask = _convert_attention_mask(attn_mask, q.dtype)
        p = float(self.dropout or 0) if self.training else 0.0
        # Where a mask hides a whole row by -1e9, torch's fused attention has a wrong gradient.
        if self.need_weights or mask is not None:
            scores = (q * self.head_dim**-0.5) @ k.transpose(2, 3)
            weights = functional.dropout((scores if mask is None else scores + mask).softmax(-1), p)
            heads = weights @ v
            extras = [weights, *extras] if self.need_weights else extras
        else:
            heads = torch.nn.functional.scaled_dot_product_attention(q, k, v, None, p)
        out = self.out_proj(heads.transpose(1, 2).flatten(2))
        return (out, *extras) if extras else out


class _TransformerLayer(Layer):
    """Attentions and then a feed-forward step, each with a dropout, a residual sum and a norm."""

    _attentions: tuple[str, ...]
    self_attn: MultiHeadAttention
    cross_attn: MultiHeadAttention

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
    ) -> None:
        arguments = {k: v for k, v in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        self._config = arguments  # a stack builds its other layers from these
        self.normalize_before = normalize_before
        steps = len(self._attentions) + 1
        weights, biases = (_convert_param_attr_to_list(a, steps) for a in (weight_attr, bias_attr))
        p = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            attention = MultiHeadAttention(d_model, nhead, p, weight_attr=weight, bias_attr=bias)
            self.add_sublayer(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for number in range(1, steps + 1):
            self.add_sublayer(f"norm{number}", LayerNorm(d_model))
        for number in range(1, steps + 1):
            self.add_sublayer(f"dropout{number}", Dropout(dropout))
        self.activation: Callable[[Tensor], Tensor] = getattr(functional, activation)

    def _step(self, number: int, x: Tensor, branch: Callable[[Tensor], Any]) -> tuple[Tensor, Any]:
        """The sum of x and its branch, and the last of any other results that the branch gives."""
        norm, dropout = getattr(self, f"norm{number}"), getattr(self, f"dropout{number}")
        results = branch(norm(x) if self.normalize_before else x)
        out, cache = (results[0], results[-1]) if isinstance(results, tuple) else (results, None)
        total = x + dropout(out)
        return total if self.normalize_before else norm(total), cache

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_TransformerLayer):
    """An attr may be a list of two: for the attention, and for the feed-forward step."""

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        out, new_cache = self._step(1, src, lambda x: self.self_attn(x, x, x, src_mask, cache))
        out, _ = self._step(2, out, self._feed_forward)
        return out if cache is None else (out, new_cache)

    def gen_cache(self, src: Tensor) -> Any:
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_TransformerLayer):
    """An attr may be a list of three: for each attention, and for the feed-forward step."""

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        own, static = (None, None) if cache is None else cache
        out, new_cache = self._step(1, tgt, lambda x: self.self_attn(x, x, x, tgt_mask, own))
        out, _ = self._step(
            2, out, lambda x: self.cross_attn(x, memory, memory, memory_mask, static)
        )
        out, _ = self._step(3, out, self._feed_forward)
        return out if cache is None else (out, (new_cache, static))

    def gen_cache(self, memory: Tensor) -> Any:
        static = self.cross_attn.gen_cache(memory, memory, MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), static


class _Stack(Layer):
    def __init__(self, layer: Any, num_layers: int, norm: Module | None) -> None:
        """The other layers are built from the first one's arguments, so they start differently."""
        super().__init__()
        others = (type(layer)(**layer._config) for _ in range(num_layers - 1))
        self.layers = LayerList([layer, *others][:num_layers])
        self.num_layers = num_layers
        self.norm = norm

    def _run(self, x: Tensor, cache: Any, *inputs: Tensor, **masks: Tensor | None) -> Any:
        new_caches = []
        for number, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *inputs, **masks)
            else:
                x, new_cache = layer(x, *inputs, **masks, cache=cache[number])
                new_caches.append(new_cache)
        out = x if self.norm is None else self.norm(x)
        return out if cache is None else (out, new_caches)

    def _caches(self, x: Tensor) -> list[Any]:
        layers: Any = self.layers
        return [layer.gen_cache(x) for layer in layers]


class TransformerEncoder(_Stack):
    def __init__(self, encoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        return self._run(src, cache, src_mask=_convert_attention_mask(src_mask, src.dtype))

    def gen_cache(self, src: Tensor) -> list[Any]:
        return self._caches(src)


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        own, other = (_convert_attention_mask(mask, tgt.dtype) for mask in (tgt_mask, memory_mask))
        return self._run(tgt, cache, memory, tgt_mask=own, memory_mask=other)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        caches = self._caches(memory)
        return list(zip(*caches, strict=True)) if do_zip else caches


def _for_encoder_and_decoder(attrs: Attrs) -> tuple[Attrs, Attrs]:
    """The first of a list is for self-attention, and the last for the feed-forward step."""
    if not isinstance(attrs, list | tuple):
        return attrs, attrs
    for_decoder = [attrs[0]] * (3 - len(attrs)) + list(attrs)
    return [attrs[0], attrs[-1]], for_decoder


class Transformer(Layer):
    """An encoder and a decoder, each of which ends with a LayerNorm."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead = d_model, nhead
        sizes = d_model, nhead, dim_feedforward
        options = *sizes, dropout, activation, attn_dropout, act_dropout, normalize_before
        weights, biases = map(_for_encoder_and_decoder, (weight_attr, bias_attr))
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*options, weights[0], biases[0])
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*options, weights[1], biases[1])
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        masks = (src_mask, tgt_mask, memory_mask)
        src_mask, tgt_mask, memory_mask = (_convert_attention_mask(m, src.dtype) for m in masks)
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int) -> Tensor:
        """The mask that hides later steps."""
        options: Any = {"dtype": current_dtype(), "device": current_device()}
        return torch.full((length, length), -torch.inf, **options).triu(1)
