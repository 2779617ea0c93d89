"""`rnn`, the one operator of Paddle's LSTM, GRU and SimpleRNN. Its gates are in torch's order."""

from typing import Literal, cast

import torch
from torch import Tensor

from paddle_compat._models import formulas
from paddle_compat._models.builder import Builder
from paddle_compat._models.converters.normalization import dropout
from paddle_compat._models.table import UNUSED, Op, converts
from paddle_compat._models.values import UnsupportedError, Value

_IGNORED = ("input_size", "hidden_size", "seed")  # the weights tell the sizes


@converts(
    Op("rnn", outputs=("Out", "DropoutState", "State"), sources={"x": "Input"}, ignores=_IGNORED),
    pir=Op(
        "rnn", inputs=("x", "pre_state", "weight_list", "sequence_length", UNUSED), ignores=_IGNORED
    ),
)
def rnn(
    x: Value,
    pre_state: list[Value],
    weight_list: list[Value],
    sequence_length: Value | None,
    *,
    mode: Literal["LSTM", "GRU", "RNN_TANH", "RNN_RELU"] = "RNN_TANH",
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    build: Builder,
) -> tuple[Tensor, None, list[Tensor]]:
    """`x` is [time, batch, features], and a state [layers * directions, batch, features]."""
    directions = 2 if is_bidirec else 1
    state_count = 2 if mode == "LSTM" else 1
    cells = num_layers * directions
    if cells < 1 or len(weight_list) != 4 * cells or len(pre_state) != state_count:
        counts = f"{len(weight_list)} weights and {len(pre_state)} states"
        raise UnsupportedError(f"its {counts} do not fit {cells} cells of {mode}")
    # Paddle lists every cell's two matrices and then every cell's two biases; torch goes by cell.
    order = (0, 1, 2 * cells, 2 * cells + 1)
    weights = [weight_list[2 * cell + each] for cell in range(cells) for each in order]

    # Layer by layer, so that the dropout between them is a submodule like any other.
    out: Tensor = x
    ends = []
    for cell in range(0, cells, directions):
        if cell and dropout_prob:
            out = dropout(cast(Value, out), dropout_prob, mode="upscale_in_train", build=build)
        states = [each.narrow(0, cell, directions) for each in pre_state]
        own = weights[4 * cell : 4 * (cell + directions)]
        results = build.call(formulas.recurrent_layer, out, states, own, sequence_length, mode)
        out = results[0]
        ends.append(results[1])
    return out, None, [torch.cat([each[n] for each in ends]) for n in range(state_count)]
