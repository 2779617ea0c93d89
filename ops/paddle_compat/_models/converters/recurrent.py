"""`rnn`, the one operator of Paddle's LSTM, GRU and SimpleRNN."""

from functools import partial
from typing import Literal

from torch import Tensor

from paddle_compat._models.builder import Builder
from paddle_compat._models.converters.normalization import dropout
from paddle_compat._models.table import UNUSED, Op, converts
from paddle_compat._models.values import UnsupportedError, Value
from paddle_compat.nn.functional._recurrent import recurrent_layer, recurrent_layers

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
    weights: list[Tensor] = [
        weight_list[2 * cell + each] for cell in range(cells) for each in order
    ]

    # Each dropout between two layers is a submodule like any other.
    drop = partial(dropout, p=dropout_prob, mode="upscale_in_train", build=build)
    out, states = recurrent_layers(
        x,
        pre_state,
        weights,
        sequence_length,
        mode,
        directions=directions,
        dropout=drop if dropout_prob else None,
        layer=partial(build.call, recurrent_layer),
    )
    return out, None, states
