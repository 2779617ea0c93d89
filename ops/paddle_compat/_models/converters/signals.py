"""Fourier transforms, frames of a signal, and complex numbers."""

from typing import Literal

import torch
from torch import Tensor

from paddle_compat._models.builder import Builder
from paddle_compat._models.sizes import shape_of
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import UnsupportedError, Value

Normalization = Literal["backward", "ortho", "forward"]  # as in NumPy and torch


@converts("fft_c2c", pir="fft_c2c")
def fft_c2c(x: Value, *, axes: list[int], normalization: Normalization, forward: bool) -> Tensor:
    function = torch.fft.fftn if forward else torch.fft.ifftn
    return function(x, dim=axes, norm=normalization)


@converts("fft_r2c", pir="fft_r2c")
def fft_r2c(
    x: Value, *, axes: list[int], normalization: Normalization, forward: bool, onesided: bool
) -> Tensor:
    """torch may only mark an inverse transform's result as conjugated, which views refuse."""
    if onesided:
        function = torch.fft.rfftn if forward else torch.fft.ihfftn
    else:
        function = torch.fft.fftn if forward else torch.fft.ifftn
    out = function(x, dim=axes, norm=normalization)
    return out if forward else out.resolve_conj()


@converts("fft_c2r", pir="fft_c2r")
def fft_c2r(
    x: Value,
    *,
    axes: list[int],
    normalization: Normalization,
    forward: bool,
    last_dim_size: int = 0,
) -> Tensor:
    sizes = [-1] * (len(axes) - 1) + [last_dim_size] if last_dim_size else None
    function = torch.fft.hfftn if forward else torch.fft.irfftn
    return function(x, sizes, axes, normalization)


def _places(length: int, count: int, hop_length: int, build: Builder) -> Tensor:
    """Where each element of each frame is in the signal, as [element, frame]."""
    if hop_length < 1:
        raise UnsupportedError(f"its hop_length is {hop_length}, and not positive")
    elements, frames = (build.call(torch.arange, n, device=build.device) for n in (length, count))
    return elements.unsqueeze(1) + frames * hop_length


@converts("frame", pir="frame")
def frame(x: Value, *, frame_length: int, hop_length: int, axis: Literal[0, -1] = -1) -> Tensor:
    """The result is [..., element, frame], or along axis 0 [frame, element, ...]."""
    frames = x.unfold(axis, frame_length, hop_length)
    return frames.movedim(-1, 1) if axis == 0 else frames.transpose(-1, -2)


@converts("overlap_add", pir="overlap_add")
def overlap_add(x: Value, *, hop_length: int, axis: Literal[0, -1] = -1, build: Builder) -> Tensor:
    """Adds up frames that are laid out as `frame` gives them."""
    sizes = shape_of(x)
    *others, length, count = [*sizes[2:], sizes[1], sizes[0]] if axis == 0 else sizes
    frames = (x.movedim([0, 1], [-1, -2]) if axis == 0 else x).flatten(-2)
    places = _places(length, count, hop_length, build).flatten().expand_as(frames)
    out = x.new_zeros([*others, (count - 1) * hop_length + length]).scatter_add(-1, places, frames)
    return out.movedim(-1, 0) if axis == 0 else out


@converts("stft", pir="stft")
def stft(
    x: Value, window: Value, *, n_fft: int, hop_length: int, normalized: bool, onesided: bool
) -> Tensor:
    """As in Paddle, the window gets no gradient."""
    frames = frame(x, frame_length=n_fft, hop_length=hop_length) * window.detach().unsqueeze(-1)
    function = torch.fft.rfftn if onesided else torch.fft.fftn
    return function(frames, dim=[-2], norm="ortho" if normalized else "backward")


@converts("real", pir="real")
def real(x: Value) -> Tensor:
    return torch.real(x)


@converts("imag", pir="imag")
def imag(x: Value) -> Tensor:
    return torch.imag(x)


@converts("angle", pir="angle")
def angle(x: Value) -> Tensor:
    return torch.angle(x)


@converts("conj", pir="conj")
def conj(x: Value) -> Tensor:
    return torch.conj(x).resolve_conj()


@converts(Op("complex", sources={"real": "X", "imag": "Y"}), pir="complex")
def complex_(real: Value, imag: Value) -> Tensor:
    return torch.complex(real, imag)


@converts("as_real", pir="as_real")
def as_real(x: Value) -> Tensor:
    return torch.view_as_real(x)


@converts("as_complex", pir="as_complex")
def as_complex(x: Value) -> Tensor:
    """A view would need x's pairs to be adjacent and aligned."""
    return torch.complex(x.select(-1, 0), x.select(-1, 1))
