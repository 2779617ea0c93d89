"""Operators on batches of sequences. Only ProgramDesc can declare one with LoD."""

from typing import Literal

import torch
from torch import Tensor

from paddle_compat._data_format import DataFormat, for_ops
from paddle_compat._models import jagged
from paddle_compat._models.builder import Builder
from paddle_compat._models.table import Op, converts
from paddle_compat._models.values import Size, UnsupportedError, Value, is_dynamic, with_offsets

ops = torch.ops.paddle_compat


def offsets_of(x: Value) -> Tensor:
    if x.offsets is None:
        raise UnsupportedError("its input is not a batch of sequences")
    return x.offsets


@converts(Op("gru", outputs="Hidden", sources={"x": "Input"}))
def gru(
    x: Value,
    h0: Value | None,
    weight: Value,
    bias: Value | None,
    *,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    activation: str = "tanh",
    origin_mode: bool = False,
) -> Tensor:
    options = (is_reverse, gate_activation, activation, origin_mode)
    return ops.gru(x, offsets_of(x), weight, bias, h0, *options)


@converts(Op("lstm", outputs=("Hidden", "Cell"), sources={"x": "Input"}))
def lstm(
    x: Value,
    h0: Value | None,
    c0: Value | None,
    weight: Value,
    bias: Value,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Tensor, Tensor]:
    options = (use_peepholes, is_reverse, gate_activation, cell_activation, candidate_activation)
    results = ops.lstm(x, offsets_of(x), weight, bias, h0, c0, *options)
    return results[0], results[1]


@converts(Op("crf_decoding", outputs="ViterbiPath"), pir="crf_decoding")
def crf_decoding(
    emission: Value, transition: Value, label: Value | None, length: Value | None
) -> Tensor:
    """With labels it gives 1 where they are the best tags, and else 0."""
    if length is None:
        path = ops.crf_decoding(emission, transition, offsets_of(emission))
    else:
        path = ops.crf_decoding(emission, transition, None, length.flatten())
    if label is None:
        return path
    is_right = path == label.reshape_as(path)
    if length is not None:
        is_right = is_right & (torch.ones_like(path).cumsum(1) <= length.reshape([-1, 1]))
    return is_right.long()


@converts(
    Op("viterbi_decode", outputs=("Scores", "Path"), sources={"x": "Input"}), pir="viterbi_decode"
)
def viterbi_decode(
    x: Value, transition: Value, length: Value, *, include_bos_eos_tag: bool = True, build: Builder
) -> tuple[Tensor, Tensor]:
    """The best paths' scores, and the paths, up to the longest length.

    With `include_bos_eos_tag`, the last row of `transition` scores the first tag, and the row
    before it the last tag. An empty sequence has the best score for a first tag, as in Paddle.
    """
    emission, moves, lengths = x.detach(), transition.detach(), length.reshape([-1, 1])
    ends = moves[-2:].flip([0]) if include_bos_eos_tag else torch.zeros_like(moves[:1]).repeat(2, 1)
    path = ops.crf_decoding(emission, torch.cat([ends, moves]), None, lengths.flatten())
    steps = build.call(torch.arange, x.size(1), device=build.device)
    terms = emission.gather(2, path.unsqueeze(2)).squeeze(2)
    terms = terms + torch.where(steps == 0, ends[0][path], moves[path.roll(1, 1), path])
    terms = terms + torch.where(steps == lengths - 1, ends[1][path], 0.0)
    scores = torch.where(steps < lengths, terms, 0.0).sum([1])
    scores = torch.where(lengths.flatten() == 0, (emission[:, 0] + ends[0]).amax([1]), scores)
    return scores, path[:, : build.call(int, lengths.max())]


@converts("gather_tree", pir="gather_tree")
def gather_tree(ids: Value, parents: Value) -> Tensor:
    return ops.gather_tree(ids, parents)


@converts("temporal_shift", pir="temporal_shift")
def temporal_shift(
    x: Value, *, seg_num: int, shift_ratio: float = 0.25, data_format: DataFormat = "NCHW"
) -> Tensor:
    return ops.temporal_shift(x, seg_num, shift_ratio, for_ops(data_format))


@converts(
    Op("sequence_mask", outputs="Y", sources={"width": ("MaxLenTensor", "maxlen")}),
    pir="sequence_mask",
)
def sequence_mask(x: Value, width: Size = -1, *, out_dtype: torch.dtype, build: Builder) -> Tensor:
    """A negative width stands for the longest of the lengths in x."""
    if not is_dynamic(width) and width < 0:
        width = build.call(int, x.max())
    steps = build.call(torch.arange, width, device=build.device)
    return (steps < x.unsqueeze(-1)).to(build.dtype(out_dtype))


@converts("sequence_expand")
def sequence_expand(x: Value, y: Value, *, ref_level: Literal[-1, 0] = -1) -> Tensor:
    """Repeats each sequence of x, or else each row, as often as y's sequence has rows."""
    counts = offsets_of(y).diff()
    if x.offsets is None:
        return with_offsets(x.repeat_interleave(counts, 0), None)
    starts, lengths = (
        each.repeat_interleave(counts) for each in (x.offsets[:-1], x.offsets.diff())
    )
    offsets = torch.cat([x.offsets[:1], lengths.cumsum(0)])
    shifts = (starts - offsets[:-1]).repeat_interleave(lengths)
    return with_offsets(x[shifts + torch.ones_like(shifts).cumsum(0) - 1], offsets)


@converts(Op("lod_reset", only={"append": False}))
def lod_reset(
    x: Value, y: Value | None, *, target_lod: list[int] | None = None, build: Builder
) -> Tensor:
    """The new offsets are y's own, or else y's elements, or else target_lod."""
    if y is None:
        offsets = build.constant(torch.tensor(target_lod or [], dtype=torch.int64), "offsets")
    else:
        offsets = y if y.offsets is None else y.offsets
    return with_offsets(x, build.call(jagged.checked_offsets, offsets, x))
