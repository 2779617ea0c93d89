"""The everyday parts of a model that belong to no larger family."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from paddle_compat import _defaults, _direct
from paddle_compat._arguments import (
    Dtype,
    Ints,
    Widths,
    as_float,
    as_int,
    as_ints,
    flattened,
    torch_dtype,
    unsupported,
)
from paddle_compat._data_format import is_channels_last
from paddle_compat._torch import private


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """``x @ weight + bias``. ``weight`` is ``[in, out]``, the transpose of torch's, or ``[in]``."""
    return _direct.linear(x, weight, bias)


def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The rows of ``weight`` at ``x``. Row ``padding_idx`` reads as zeros, whatever it holds."""
    return _direct.embedding(x, weight, padding_idx, sparse)


def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Ints | None = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero each element with probability ``p``. With ``axis``, the draws vary only along it.

    ``"upscale_in_train"`` divides by ``1 - p`` in training. ``"downscale_in_infer"`` multiplies by
    it outside training.
    """
    out = _direct.dropout(x, as_float(p), as_ints(axis), training, mode)
    # Paddle's kernel makes a new tensor even here, and ported code may then write into it.
    passes_on = not training and mode == "upscale_in_train" and p != 0 and axis is None
    return out.clone() if passes_on and _defaults.is_paddle_program else out


def pad(
    x: Tensor,
    pad: Widths,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Pad ``x``, in mode ``"constant"``, ``"reflect"``, ``"replicate"`` or ``"circular"``.

    Two numbers for each spatial axis start at the last one, as in torch. Two for **every** axis
    start at the first.
    """
    if not torch.jit.is_scripting():
        pad = flattened(pad)
    return _direct.pad(x, pad, mode, as_float(value), data_format.upper())


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
    running_variance: str = "auto",
) -> Tensor:
    """Normalise each channel, and update the running statistics if the batch's are used.

    Args:
        momentum: The weight of the **old** running value, so 0.9 is torch's 0.1.
        use_global_stats: True always takes the running statistics, and False the batch's. By
            default ``training`` decides.
        running_variance: ``"auto"`` follows Paddle's kernel for x's device, so it is
            ``"biased"`` on the CPU and ``"unbiased"`` on a GPU.
    """
    return _direct.batch_norm(
        x,
        running_mean,
        running_var,
        weight,
        bias,
        as_float(momentum),
        as_float(epsilon),
        data_format,
        training,
        use_global_stats,
        running_variance,
    )


def zeropad2d(
    x: Tensor, padding: Widths, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """``padding`` is ``[left, right, top, bottom]``."""
    return pad(x, padding, "constant", 0.0, data_format)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zero whole channels of each image."""
    return dropout(x, p, [0, 3 if is_channels_last(data_format) else 1], training)


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Zero whole channels of each volume."""
    return dropout(x, p, [0, 4 if is_channels_last(data_format) else 1], training)


def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """``weight`` is ``[out, in1, in2]``, and ``bias`` is ``[1, out]``."""
    return torch.bilinear(x1, x2, weight, None if bias is None else bias.flatten())


def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """``eps`` is the least product of the two norms, whereas torch limits each."""
    squares = x1.square().sum(axis) * x2.square().sum(axis)
    return (x1 * x2).sum(axis) / squares.clamp_min(eps * eps).sqrt()


def one_hot(x: Tensor, num_classes: int, name: str | None = None) -> Tensor:
    """The result is float32. A label that is no class raises."""
    return functional.one_hot(x.long(), as_int(num_classes)).float()


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Mixes in ``epsilon`` of the prior, by default a uniform one. Both factors are float32."""
    kept = label * _float32_complement(epsilon)
    if prior_dist is not None:
        return kept + prior_dist.detach().flatten() * epsilon
    return kept + label.new_full([], epsilon, dtype=torch.float32) / label.size(-1)


@private.run_while_tracing
def _float32_complement(share: float) -> float:
    return float(1 - np.float32(share))


def sequence_mask(
    x: Tensor, maxlen: int | None = None, dtype: Dtype = "int64", name: str | None = None
) -> Tensor:
    """A new last axis that is 1 before each length in ``x``, and 0 from there on."""
    steps = torch.arange(int(x.max()) if maxlen is None else as_int(maxlen), device=x.device)
    return (steps < x.unsqueeze(-1)).to(torch_dtype(dtype))


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """The operands and the result are ``[batch, step, head, feature]``, unlike torch's."""
    if is_causal and query.size(1) != key.size(1):  # Paddle's kernels disagree on the diagonal
        raise unsupported("nn.functional.scaled_dot_product_attention", "is_causal", is_causal)
    q, k, v = (each.transpose(1, 2) for each in (query, key, value))
    if attn_mask is not None and attn_mask.is_floating_point():
        # A shift changes no softmax. Without it, torch's gradient is wrong for a row of -1e9.
        attn_mask = attn_mask - attn_mask.detach().amax(-1, keepdim=True).nan_to_num()
    p = dropout_p if training else 0.0
    return functional.scaled_dot_product_attention(q, k, v, attn_mask, p, is_causal).transpose(1, 2)
