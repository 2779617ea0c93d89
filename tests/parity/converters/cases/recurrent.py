"""LSTM, GRU and SimpleRNN."""

import paddle

from parity.converters.case import IS_FLUID, Input, layer

STEPS = Input([(2, 3), (3, 4), 2])
FIXED_STEPS = Input([(2, 3), 3, 2], "float32")  # onnxruntime has no float64 kernels
STATE = Input([2, (2, 3), 2])
RELU_BOTH_WAYS = {"activation": "relu", "direction": "bidirect"}


def lengths(*values):
    return Input([(2, 3)], "int64", values=lambda shape, _: values[-shape[0] :])


class Recurrent(object if IS_FLUID else paddle.nn.Layer):
    def __init__(self, kind, options):
        super().__init__()
        self.rnn = getattr(paddle.nn, kind)(2, 2, **options)

    def forward(self, x, length=None, h=None, c=None):
        return self.rnn(x, h if c is None else (h, c), length)


def case(name, *more_inputs, training=True, **options):
    """The name starts with the layer's. Paddle has gradients only in train mode."""
    exports = not training and not more_inputs
    cannot = {} if exports else {"export": "torch fixes the number of steps, as for its own"}
    if exports and name.startswith("LSTM"):
        cannot["compile"] = "torch fails in float32 if the weights need gradients and x does not"
    return layer(
        name,
        lambda: Recurrent(name.partition("_")[0], options),
        FIXED_STEPS if exports else STEPS,
        *more_inputs,
        training=training,
        gradients=training,
        data_dependent=bool(more_inputs),
        cannot=cannot,
    )


CASES = [
    case("LSTM", num_layers=2, direction="bidirect"),
    case("LSTM_eval", num_layers=2, dropout=0.5, training=False),
    case("GRU", time_major=True, direction="bidirect"),
    case("GRU_eval", training=False),
    case("GRU_dropped", num_layers=2, dropout=1.0),
    case("SimpleRNN", num_layers=2),
    case("SimpleRNN_relu", activation="relu"),
    case("SimpleRNN_eval", training=False),
    case("LSTM_lengths", lengths(4, 1, 2), direction="bidirect"),
    case("LSTM_lengths_states", lengths(4, 1, 2), STATE, STATE, num_layers=2),
    # Here Paddle's gradient for the backward direction's weight_hh is not the derivative.
    case("LSTM_lengths_eval", lengths(4, 1, 2), STATE, STATE, direction="bidirect", training=False),
    case("GRU_empty_sequence", lengths(1, 0, 3), STATE, num_layers=2),
    case("GRU_lengths_eval", lengths(1, 0, 3), STATE, direction="bidirect", training=False),
    case("SimpleRNN_lengths_eval", lengths(4, 1, 2), **RELU_BOTH_WAYS, training=False),
]
