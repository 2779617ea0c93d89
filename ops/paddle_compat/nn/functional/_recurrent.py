"""The rule of Paddle's LSTM, GRU and SimpleRNN, for layers and for loaded models.

A cell is one direction of one layer. It has four weights: the input's matrix, the state's matrix,
and their two biases. Paddle's gates are in torch's order.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from paddle_compat._torch import private


# A loaded model's graph calls this, so it must keep to the rules of _models/formulas.py.
def recurrent_layer(
    x: Tensor, states: list[Tensor], weights: list[Tensor], lengths: Tensor | None, mode: str
) -> tuple[Tensor, list[Tensor]]:
    """One layer of an LSTM, a GRU or a simple RNN: its output at every step, and its last states.

    `x` is [time, batch, features], and a state [directions, batch, features]. Each direction has
    four weights. Beyond a sequence's length the output is 0, and the state stays as it is.
    """
    # With no dropout, torch's `train` only makes cuDNN keep what the backward pass needs.
    options = (weights, True, 1, 0.0, torch.is_grad_enabled(), len(weights) == 8)
    if lengths is None:
        if mode == "LSTM":
            out, h, c = torch.lstm(x, states, *options, False)
            return out, [h, c]
        if mode == "GRU":
            out, h = torch.gru(x, states[0], *options, False)
        elif mode == "RNN_TANH":
            out, h = torch.rnn_tanh(x, states[0], *options, False)
        else:
            out, h = torch.rnn_relu(x, states[0], *options, False)
        return out, [h]

    # torch packs sequences from the longest down, and takes no empty one.
    order = lengths.argsort(descending=True)
    packed = torch.nn.utils.rnn.pack_padded_sequence(
        x.index_select(1, order), lengths[order].clamp_min(1).cpu()
    )
    first = [each.index_select(1, order) for each in states]
    if mode == "LSTM":
        rows, h, c = torch.lstm(packed.data, packed.batch_sizes, first, *options)
        last = [h, c]
    else:
        if mode == "GRU":
            rows, h = torch.gru(packed.data, packed.batch_sizes, first[0], *options)
        elif mode == "RNN_TANH":
            rows, h = torch.rnn_tanh(packed.data, packed.batch_sizes, first[0], *options)
        else:
            rows, h = torch.rnn_relu(packed.data, packed.batch_sizes, first[0], *options)
        last = [h]
    packed = torch.nn.utils.rnn.PackedSequence(rows, packed.batch_sizes, None, None)
    out = torch.nn.utils.rnn.pad_packed_sequence(packed, False, 0.0, x.size(0))[0]
    back, is_empty = order.argsort(), lengths.unsqueeze(1) < 1
    last = [
        torch.where(is_empty, states[n], last[n].index_select(1, back)) for n in range(len(last))
    ]
    return out.index_select(1, back).masked_fill(is_empty, 0), last


def recurrent_layers(
    x: Tensor,
    states: Sequence[Tensor],
    weights: list[Tensor],
    lengths: Tensor | None,
    mode: str,
    *,
    directions: int,
    dropout: Callable[[Any], Tensor] | None = None,
    layer: Callable[..., Any] = recurrent_layer,
) -> tuple[Tensor, list[Tensor]]:
    """The last layer's output at every step, and every cell's last states.

    Args:
        x: [time, batch, features].
        states: Each is [cells, batch, features]. An LSTM has two, and the others one.
        weights: Those of each cell in turn.
        mode: "LSTM", "GRU", "RNN_TANH" or "RNN_RELU".
        dropout: Applies between the layers.
        layer: Stands in for `recurrent_layer`, in order to record its calls.
    """
    ends = []
    for cell in range(0, len(weights) // 4, directions):
        if cell and dropout is not None:
            x = dropout(x)
        first = [each.narrow(0, cell, directions) for each in states]
        results = layer(x, first, weights[4 * cell : 4 * (cell + directions)], lengths, mode)
        x = results[0]
        ends.append(results[1])
    return x, [torch.cat([each[n] for each in ends]) for n in range(len(states))]


def flatten_weights(weights: Sequence[Tensor]) -> None:
    """Moves one layer's weights, if they are on a GPU, into one buffer that cuDNN can use as it is.

    Otherwise torch warns, and copies them into such a buffer in every call. Each weight stays the
    same object, with the same values. Call it again after a move, a cast, a copy or unpickling.
    """
    # cuDNN wants every cell's matrices, and then every cell's biases.
    ordered = sorted(weights, key=lambda weight: weight.dim() == 1)
    if not _can_share_a_buffer(ordered) or _fill_a_buffer(ordered):
        return
    with torch.inference_mode(ordered[0].is_inference()), torch.no_grad():
        buffer = torch.cat([weight.flatten() for weight in ordered])
        parts = buffer.split([weight.numel() for weight in ordered])
        for weight, part in zip(ordered, parts, strict=True):
            weight.data = part.view_as(weight)


def _can_share_a_buffer(weights: list[Tensor]) -> bool:
    if not all(each.is_cuda and each.is_leaf and private.has_plain_data(each) for each in weights):
        return False
    kinds = {(each.device, each.dtype, each.is_inference()) for each in weights}
    are_tied = len({each.data_ptr() for each in weights}) < len(weights)
    return len(kinds) == 1 and not are_tied


def _fill_a_buffer(weights: list[Tensor]) -> bool:
    """Whether they lie end to end from the start of one storage."""
    storage = weights[0].untyped_storage()
    starts = itertools.accumulate((each.numel() for each in weights[:-1]), initial=0)
    return all(
        each.untyped_storage() is storage and each.storage_offset() == at and each.is_contiguous()
        for each, at in zip(weights, starts, strict=True)
    )
