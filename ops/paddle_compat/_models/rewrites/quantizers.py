"""Joins a graph's quantisers to their dequantisers. See Note [Quantised models]."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, fx

from paddle_compat._models.rewrites.editor import Editor, arguments, is_call, is_inner_call, ops

_PRODUCTS = (ops.conv2d, ops.conv2d_transpose, ops.mul, torch.matmul)


class Joiner(Editor):
    """Edits the model's graph or a block's.

    Attributes:
        keys: The key in the state dict of each node that is one of the file's weights.
        symmetric: The dequantisers that it has made for weights, whose lowest level is -qmax.
    """

    model: fx.GraphModule

    def __init__(
        self,
        model: fx.GraphModule,
        graph: fx.Graph,
        given: Mapping[fx.Node, Tensor | None],
        keys: dict[fx.Node, str],
    ) -> None:
        super().__init__(model, graph, given)
        self.keys, self.symmetric = keys, set[fx.Node]()
        self._nodes_at_first = list(graph.nodes)

    @property
    def has_changed(self) -> bool:
        return list(self.graph.nodes) != self._nodes_at_first

    def remove_observers(self) -> None:
        for node in self.calls(ops.observe_scale):
            self._remove_observer(node)

    def dequantize_bare_weights(self, steps: Mapping[str, list[float]]) -> None:
        """`steps` are those between the levels of weights that a product reads as they are."""
        for node, key in self.keys.items():
            levels = self.weight(node)
            if key not in steps or levels is None or levels.dtype not in (torch.int8, torch.int16):
                continue
            qmax = torch.iinfo(levels.dtype).max
            for product in [each for each in node.users if is_call(each, *_PRODUCTS)]:
                scale = self._new_scale([step * qmax for step in steps[key]], product)
                channels = -1 if is_call(product, ops.mul) else 0
                axis = channels if len(steps[key]) > 1 else None
                product.replace_input_with(node, self._weight_for(product, node, scale, qmax, axis))

    def dequantize_before_products(self) -> None:
        """Turns the old form for inference into the new one."""
        for node in self.calls(ops.dequantize):
            product = arguments(node)["x"]
            if is_inner_call(product, *_PRODUCTS) and is_call(product.args[0], ops.quantize):
                self._dequantize_before(product, node)

    def _dequantize_before(self, product: Any, dequantizer: fx.Node) -> None:
        quantizer, operand = product.args[:2]
        before, after, stored = arguments(quantizer), arguments(dequantizer), _untransposed(operand)
        levels, is_per_channel = self.weight(stored), after["second_scale"] is not None
        input_scale = after["second_scale" if is_per_channel else "scale"]
        if levels is None or _source(input_scale) != _source(before["scale"]):
            return
        axis = _weights_axis(product, levels, after["axis"])
        has_known_scales = axis is not None if is_per_channel else after["axis"] is None
        if before["axis"] is not None or not has_known_scales:
            return
        dequantizer.prepend(product)  # the weight's scale may be fetched only there
        scale, qmax = after["scale"], after["max_range"] / before["qmax"]
        if not is_per_channel:  # max_range has the weight's scale in it
            top = _top_level(levels)
            scale, qmax = self._new_scale([top / qmax], product), top
        x = self.call(product, ops.dequantize, quantizer, before["scale"], float(before["qmax"]))
        weight = self._weight_for(product, stored, scale, qmax, axis)
        if operand is not stored:
            with self.graph.inserting_before(product):
                weight = self.graph.call_method("transpose", (weight, -1, -2))
        product.args = (x, weight, *product.args[2:])
        if not operand.users:
            self.graph.erase_node(operand)
        self.replace(dequantizer, product)

    def join_pairs(self) -> None:
        """Makes one step of a quantiser and each dequantiser that has its scale."""
        for node in self.calls(ops.quantize):
            self._join(node)

    def _join(self, quantizer: fx.Node) -> None:
        before, joined = arguments(quantizer), None
        observed = {_source(before["scale"])}
        for reader in list(quantizer.users):
            if not is_call(reader, ops.dequantize):
                self._freeze_levels(reader)
                continue
            after = arguments(reader)
            if not self._are_equal(after["scale"], before["scale"]):
                # The ratio of the two scales is a gain, which moving the first would change.
                self._remove_observer(quantizer.args[0])
                continue
            if _source(after["scale"]) not in observed:
                observed.add(_source(after["scale"]))
                self._observe_too(quantizer.args[0], after["scale"])
            is_inverse = (after["max_range"], after["axis"]) == (before["qmax"], before["axis"])
            if is_inverse and after["second_scale"] is None:
                joined = joined or self.call(quantizer, ops.fake_quantize, *quantizer.args)
                self.replace(reader, joined)

    def _freeze_levels(self, reader: fx.Node) -> None:
        """A product that still takes levels has a weight of levels, which must stay whole."""
        if is_call(reader, *_PRODUCTS):
            weight = self.weight(_untransposed(reader.args[1]))
            if weight is not None:
                weight.requires_grad_(False)

    def _observe_too(self, observer: Any, copy: fx.Node) -> None:
        """Some tools give the dequantiser a copy of the scale, which must move with it."""
        if not is_call(observer, ops.observe_scale):
            return
        for name in ("accum", "state"):  # the two updates cannot share them
            state = observer.kwargs.get(name)
            observer.update_kwarg(name, None)
            if state is not None and state.op == "get_attr" and not state.users:
                self.graph.erase_node(state)
        if copy.op == "get_attr":  # it may come later in the graph
            with self.graph.inserting_before(observer):
                copy = self.graph.node_copy(copy)
        observer.update_arg(0, self.call_again(observer, observer, scale=copy))

    def _remove_observer(self, node: Any) -> None:
        if is_call(node, ops.observe_scale):
            self.replace(node, node.args[0])

    def _are_equal(self, first: fx.Node, second: fx.Node) -> bool:
        if _source(first) == _source(second):
            return True
        one, other = self.weight(first), self.weight(second)
        return one is not None and other is not None and have_equal_values(one, other)

    def _weight_for(
        self, product: fx.Node, levels: fx.Node, scale: fx.Node, qmax: float, axis: int | None
    ) -> fx.Node:
        weight = self.call(product, ops.dequantize, levels, scale, float(qmax), axis)
        self.symmetric.add(weight)
        return weight

    def _new_scale(self, scales: list[float], before: fx.Node) -> fx.Node:
        """The file has it only in an attribute, so it stays out of the state dict."""
        name = self._names.attribute("weight_scale")
        tensor = torch.tensor(scales, dtype=torch.float32)
        self.model.register_buffer(name, tensor, persistent=False)
        with self.graph.inserting_before(before):
            return self.graph.get_attr(name)


def have_equal_values(one: Tensor, other: Tensor) -> bool:
    """`inspect` reads no weights, and takes them to be as Paddle's tools write them."""
    return one.is_meta or other.is_meta or torch.equal(one, other)


def _source(scale: Any) -> object:
    """What identifies a scale. An old file reshapes it, and a weight may be fetched twice."""
    while scale.op == "call_method" and scale.target == "reshape":
        scale = scale.args[0]
    return scale.target if scale.op == "get_attr" else scale


def _untransposed(operand: Any) -> Any:
    is_transposed = operand.target == "transpose" and operand.args[1:] == (-1, -2)
    return operand.args[0] if is_transposed else operand


def _top_level(levels: Tensor) -> int:
    """qmax, for a file that does not give the bits. Paddle puts the largest weight there."""
    has_values = levels.numel() > 0 and not levels.is_meta
    largest = int(levels.float().nan_to_num(0, 0, 0).abs().max()) if has_values else 0
    return 2 ** largest.bit_length() - 1 if largest else 127


def _weights_axis(product: fx.Node, weight: Tensor, axis: int | None) -> int | None:
    """The axis of a product's weight that gives this axis of its result, if one does."""
    if is_call(product, ops.mul, torch.matmul):
        if axis != -1 or weight.dim() != 2:
            return None
        return 1 if _untransposed(product.args[1]) is product.args[1] else 0
    given = arguments(product)
    if axis != (1 if given["data_format"] == "NCHW" else -1):
        return None
    if is_call(product, ops.conv2d):
        return 0
    return 1 if given["groups"] == 1 else None
