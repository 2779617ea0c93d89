"""Normalisation and dropout."""

from typing import Literal

import torch
from torch import Tensor

from paddle_compat import nn
from paddle_compat._data_format import DataFormat, for_ops, from_torch, to_torch
from paddle_compat._models.builder import Builder, Context
from paddle_compat._models.table import UNUSED, Op, converts
from paddle_compat._models.values import Buffer, UnsupportedError, Value
from paddle_compat.nn.functional._norm import normalize_instances

ops = torch.ops.paddle_compat


_SOURCES = {
    "data_format": ("data_format", "data_layout"),
    "momentum": ("MomentumTensor", "momentum"),
}
_BATCH_NORMS = (
    Op("batch_norm", outputs="Y", sources=_SOURCES, given={"is_sync": False}),
    Op("sync_batch_norm", outputs="Y", sources=_SOURCES, given={"is_sync": True}),
)


@converts(*_BATCH_NORMS, pir=_BATCH_NORMS)
def batch_norm(
    x: Value,
    mean: Buffer,
    variance: Buffer,
    scale: Value | None,
    bias: Value | None,
    *,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: DataFormat = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
    is_sync: bool,
    build: Builder,
    context: Context,
) -> Tensor:
    """`trainable_statistics` takes the batch's statistics in eval mode too."""
    is_frozen = build.training.why_frozen(context.operation) is not None
    # Paddle's kernel for sync_batch_norm keeps the biased variance, though it runs on a GPU.
    variance_rule = {"running_variance": "biased"} if is_sync else {}
    options = (scale, bias, momentum, epsilon, for_ops(data_format))
    if trainable_statistics and not use_global_stats:
        # Freezing must not change the results, so it leaves the updates to copies.
        state = (mean.clone(), variance.clone()) if is_frozen else (mean, variance)
        return ops.batch_norm(x, *state, *options, build.is_training(mean), False, **variance_rule)
    training = False if is_frozen else build.is_training(mean)
    return ops.batch_norm(x, mean, variance, *options, training, **variance_rule)


@converts(Op("layer_norm", outputs="Y"), pir="layer_norm")
def layer_norm(
    x: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Tensor:
    shape = [x.size(axis) for axis in range(x.rank)[begin_norm_axis:]]
    if len(shape) == 1 and scale is not None:
        shape = list(scale.dims)  # a constant, which the ONNX exporter needs
    return ops.layer_norm(x, shape, scale, bias, epsilon)


@converts(
    Op("group_norm", outputs="Y", sources={"data_format": "data_layout"}),
    pir=Op("group_norm", sources={"data_format": ("data_format", "data_layout")}),
)
def group_norm(
    x: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    epsilon: float = 1e-5,
    groups: int,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    return nn.functional.group_norm(x, groups, epsilon, scale, bias, data_format)


@converts(Op("instance_norm", outputs="Y"), pir="instance_norm")
def instance_norm(
    x: Value, scale: Value | None, bias: Value | None, *, epsilon: float = 1e-5
) -> Tensor:
    return normalize_instances(x, x.rank, scale, bias, epsilon)


@converts(
    Op("affine_channel", sources={"data_format": "data_layout"}),
    pir=Op("affine_channel", sources={"data_format": "data_layout"}),
)
def affine_channel(x: Value, scale: Value, bias: Value, *, data_format: DataFormat) -> Tensor:
    """What Paddle 1's detectors have for a frozen batch norm. Here AnyLayout is channels last."""
    shape = [-1] + [1] * (x.rank - 2 if data_format == "NCHW" else 0)
    return x * scale.reshape(shape) + bias.reshape(shape)


@converts(pir="rms_norm")
def rms_norm(
    x: Value, scale: Value | None, *, normalized_shape: list[int], epsilon: float = 1e-5
) -> Tensor:
    return torch.rms_norm(x, normalized_shape, scale, epsilon)


@converts("spectral_norm", pir="spectral_norm")
def spectral_norm(
    weight: Value, u: Buffer, v: Buffer, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Tensor:
    """As in Paddle, u and v never change: each call iterates from the saved ones."""
    return ops.spectral_norm(weight, u.flatten(), v.flatten(), dim, power_iters, eps)


@converts("lrn")
def lrn(
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """Unlike torch's, `alpha` multiplies the sum over n channels, and not their mean."""
    if n < 1 or n % 2 == 0:
        raise UnsupportedError(f"its n is {n}, and not a positive odd number")
    image = to_torch(x, data_format)
    squares = torch.constant_pad_nd(image * image, [0, 0, 0, 0, n // 2, n // 2])
    sums = squares.unfold(1, n, 1).sum([-1])
    return from_torch(image * (sums * alpha + k).pow(-beta), data_format)


# The ignored attributes only say how training updates the sums.
@converts(
    Op(
        "data_norm",
        outputs="Y",
        only={"slot_dim": -1},
        ignores=("epsilon", "data_layout", "summary_decay_rate", "sync_stats"),
    )
)
def data_norm(
    x: Value,
    batch_size: Buffer,
    batch_sum: Buffer,
    batch_square_sum: Buffer,
    scale_w: Value | None,
    bias: Value | None,
    *,
    enable_scale_and_shift: bool = False,
) -> Tensor:
    """The sums stay as they were saved. Paddle's trainers update them on parameter servers."""
    out = (x - batch_sum / batch_size) * (batch_size / batch_square_sum).sqrt()
    if not enable_scale_and_shift:
        return out
    if scale_w is None or bias is None:
        raise UnsupportedError("its scale or its bias is missing")
    return out * scale_w + bias


@converts(
    Op(
        "dropout",
        sources={"p": "dropout_prob", "mode": "dropout_implementation"},
        ignores=("Seed", "seed", "fix_seed"),
    ),
    pir=Op("dropout", inputs=("x", UNUSED, "p"), ignores=("seed", "fix_seed")),
)
def dropout(
    x: Value,
    p: float = 0.5,
    *,
    mode: Literal["upscale_in_train", "downgrade_in_infer"] = "downgrade_in_infer",
    build: Builder,
) -> Tensor:
    if not 0 <= p <= 1:
        raise UnsupportedError(f"its probability is {p}, and not from 0 to 1")
    layer = nn.Dropout(p, mode="downscale_in_infer" if mode == "downgrade_in_infer" else mode)
    return build.layer("dropout", layer, x)
