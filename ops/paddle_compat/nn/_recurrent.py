"""Recurrent layers. Sequences are ``[batch, step, feature]`` unless ``time_major``."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from typing_extensions import Self

from paddle_compat._arguments import Dtype, as_dtype
from paddle_compat._defaults import current_dtype
from paddle_compat._param_attr import ParamAttr
from paddle_compat.nn import functional
from paddle_compat.nn._containers import LayerList
from paddle_compat.nn._layer import Layer
from paddle_compat.nn._parameters import ParamAttrLike, add_parameter, initialize
from paddle_compat.nn._settings import count, one_of, show
from paddle_compat.nn.functional._recurrent import flatten_weights, recurrent_layers
from paddle_compat.nn.initializer import Constant, Uniform

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def _map(function: Callable[..., Any], *trees: Any) -> Any:
    """Applies the function to the tensors at each place in nested lists, tuples or dicts."""
    first = trees[0]
    if isinstance(first, dict):
        return {key: _map(function, *(tree[key] for tree in trees)) for key in first}
    if not isinstance(first, list | tuple):
        return function(*trees)
    results = [_map(function, *items) for items in zip(*trees, strict=True)]
    return type(first)(*results) if hasattr(first, "_fields") else type(first)(results)


def _first_tensor(tree: Any) -> Tensor:
    while not isinstance(tree, Tensor):
        tree = next(iter(tree.values() if isinstance(tree, dict) else tree))
    return tree


class RNNCellBase(Layer):
    """A subclass has a ``state_shape``, and its ``forward`` gives an output and the new states."""

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Dtype | None = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """A filled tensor for each of the nested shapes, with the batch size of ``batch_ref``."""
        example = _first_tensor(batch_ref)
        kind = as_dtype(dtype or getattr(self, "state_dtype", None))
        if kind is None:
            kind = example.dtype if example.is_floating_point() else current_dtype()

        def filled(sizes: Any) -> Any:
            if not isinstance(sizes[0], int):
                return type(sizes)([filled(each) for each in sizes])
            own = sizes[1:] if sizes[0] == -1 else sizes
            return example.new_full([example.size(batch_dim_idx), *own], init_value, dtype=kind)

        return filled(self.state_shape if shape is None else shape)


class _Cell(RNNCellBase):
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        """As in Paddle, an attr of False makes a frozen weight of ones, or bias of zeros."""
        super().__init__()
        self.input_size = count(self, "input_size", input_size)
        self.hidden_size = count(self, "hidden_size", hidden_size)
        rows = self._gates * hidden_size
        shapes = [(rows, input_size), (rows, hidden_size), (rows,), (rows,)]
        attrs = (weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        for key, shape, attr in zip(_WEIGHTS, shapes, attrs, strict=True):
            if attr is False:
                attr = ParamAttr(initializer=Constant(len(shape) - 1), trainable=False)
            add_parameter(self, key, shape, attr)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.hidden_size)
        initialize(self, **dict.fromkeys(_WEIGHTS, Uniform(-bound, bound)))

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    def _weights(self) -> list[Any]:
        return [getattr(self, key) for key in _WEIGHTS]

    def _states(self, inputs: Tensor, states: Any) -> Any:
        return self.get_initial_states(inputs) if states is None else states

    def extra_repr(self) -> str:
        return show(self, "input_size", "hidden_size")


class SimpleRNNCell(_Cell):
    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, *attrs)
        self.activation = one_of(self, "activation", activation, ["tanh", "relu"])

    def forward(self, inputs: Tensor, states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        step = torch.rnn_tanh_cell if self.activation == "tanh" else torch.rnn_relu_cell
        h = step(inputs, self._states(inputs, states), *self._weights())
        return h, h


class GRUCell(_Cell):
    _gates = 3

    def forward(self, inputs: Tensor, states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        h = torch.gru_cell(inputs, self._states(inputs, states), *self._weights())
        return h, h


class LSTMCell(_Cell):
    _gates = 4

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,), (self.hidden_size,)

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        h, c = torch.lstm_cell(inputs, self._states(inputs, states), *self._weights())
        return h, (h, c)


def _where_running(is_running: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return torch.where(is_running.reshape([-1] + [1] * (new.dim() - 1)), new, old)


def _unroll(
    cell: Any,
    inputs: Any,
    states: Any,
    lengths: Tensor | None,
    time_major: bool,
    is_reverse: bool,
    options: dict[str, Any],
) -> tuple[Any, Any]:
    time = 0 if time_major else 1
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - time)
    steps = range(_first_tensor(inputs).size(time))
    outputs = []
    for step in reversed(steps) if is_reverse else steps:
        given = _map(functools.partial(torch.select, dim=time, index=step), inputs)
        output, new = cell(given, states, **options)
        if lengths is not None:
            new = _map(functools.partial(_where_running, lengths > step), new, states)
        states = new
        outputs.append(output)
    in_order = outputs[::-1] if is_reverse else outputs
    return _map(lambda *each: torch.stack(each, time), *in_order), states


class RNN(Layer):
    """Runs any cell over a sequence. Beyond a length the states stay, but the outputs are not 0."""

    def __init__(self, cell: Module, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        order = self.time_major, self.is_reverse
        return _unroll(self.cell, inputs, initial_states, sequence_length, *order, kwargs)


class BiRNN(Layer):
    """An :class:`RNN` in each direction, whose outputs lie side by side."""

    def __init__(self, cell_fw: Module, cell_bw: Module, time_major: bool = False) -> None:
        super().__init__()
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        first_fw, first_bw = (None, None) if initial_states is None else initial_states
        options = sequence_length, self.time_major
        out_fw, last_fw = _unroll(self.cell_fw, inputs, first_fw, *options, False, kwargs)
        out_bw, last_bw = _unroll(self.cell_bw, inputs, first_bw, *options, True, kwargs)
        return _map(lambda *both: torch.cat(both, -1), out_fw, out_bw), (last_fw, last_bw)


class _Recurrent(LayerList):
    """As in Paddle, a weight has two keys, such as "weight_ih_l0" and "0.cell.weight_ih"."""

    mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        one_of(self, "direction", direction, ["forward", "bidirect", "bidirectional"])
        self.input_size, self.hidden_size = input_size, hidden_size
        self.num_layers = count(self, "num_layers", num_layers)
        self.num_directions = 1 if direction == "forward" else 2
        self.time_major, self.dropout = time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        for number in range(num_layers):
            size = self.num_directions * hidden_size if number else input_size
            cells = [self._new_cell(size, *attrs) for _ in range(self.num_directions)]
            is_one_way = len(cells) == 1
            self.append(
                RNN(cells[0], False, time_major)
                if is_one_way
                else BiRNN(cells[0], cells[1], time_major)
            )
        # Paddle leaves out the flat name of a bias that is False, so that the later names shift.
        keys = [
            k for k, attr in zip(_WEIGHTS, attrs, strict=True) if attr is not False or "weight" in k
        ]
        suffixes = ["", "_reverse"][: self.num_directions]
        places = itertools.product(range(num_layers), suffixes, keys)
        for (number, suffix, key), weight in zip(places, self._weights(), strict=False):
            self.register_parameter(f"{key}_l{number}{suffix}", weight)
        self.flatten_parameters()

    def _new_cell(self, input_size: int, *attrs: Any) -> _Cell:
        raise NotImplementedError

    def _weights(self) -> list[Any]:
        cells: Any = [cell for layer in self for cell in layer.children()]
        return [weight for cell in cells for weight in cell._weights()]

    def flatten_parameters(self) -> None:
        """Puts each layer's weights into one buffer, for cuDNN. It happens by itself."""
        weights, per_layer = self._weights(), 4 * self.num_directions
        for start in range(0, len(weights), per_layer):
            flatten_weights(weights[start : start + per_layer])

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        # Some conversions replace a Parameter once for each of its names, which would untie them.
        for key, weight in zip(list(self._parameters), self._weights(), strict=False):
            self._parameters[key] = weight
        self.flatten_parameters()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.flatten_parameters()

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """A state is ``[layers * directions, batch, hidden]``. Beyond a length the output is 0."""
        x = inputs if self.time_major else inputs.transpose(0, 1)
        if initial_states is None:
            zeros = x.new_zeros(self.num_layers * self.num_directions, x.size(1), self.hidden_size)
            initial_states = [zeros, zeros] if self.mode == "LSTM" else zeros
        out, states = recurrent_layers(
            x,
            [initial_states] if isinstance(initial_states, Tensor) else initial_states,
            self._weights(),
            sequence_length,
            self.mode,
            directions=self.num_directions,
            dropout=functools.partial(functional.dropout, p=self.dropout, training=self.training),
        )
        out = out if self.time_major else out.transpose(0, 1)
        return out, tuple(states) if self.mode == "LSTM" else states[0]


class LSTM(_Recurrent):
    """Returns the outputs, and the last hidden and cell states."""

    mode = "LSTM"

    def _new_cell(self, input_size: int, *attrs: Any) -> _Cell:
        return LSTMCell(input_size, self.hidden_size, *attrs)


class GRU(_Recurrent):
    """Returns the outputs and the last states."""

    mode = "GRU"

    def _new_cell(self, input_size: int, *attrs: Any) -> _Cell:
        return GRUCell(input_size, self.hidden_size, *attrs)


class SimpleRNN(_Recurrent):
    """Returns the outputs and the last states."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        self.activation, self.mode = activation, f"RNN_{activation.upper()}"
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        options = num_layers, direction, time_major, dropout
        super().__init__(input_size, hidden_size, *options, *attrs)

    def _new_cell(self, input_size: int, *attrs: Any) -> _Cell:
        return SimpleRNNCell(input_size, self.hidden_size, self.activation, *attrs)
