"""Brings every form of a quantised model to the one that trains, and its weights back again.

Note [Quantised models]
Paddle's tools save a quantised layer in three ways, where Q gives levels and D undoes the scaling:

    conv(D(Q(x)), D(Q(w)))      for training; D(Q(x)) may be one operator
    conv(D(Q(x)), D(levels))    the new form for inference
    D(conv(Q(x), levels))       the old form for inference, whose D has the scales of both

All three become conv(fake_quantize(x), fake_quantize(w)), which ONNX can state and float16 can
hold. Levels are up to 127 and a weight is about 0.1, so a learning rate would hardly move them.
The parameter is therefore w, in the float model's units, and each call rounds it to the file's
grid. `model._grids` has those grids by Paddle's names, so that `as_stored` can find the levels.
"""

import operator
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, fx, nn

from paddle_compat._files import FormatError
from paddle_compat._files.program import Program
from paddle_compat._models.converters.quantization import largest_level
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.names import Namespace
from paddle_compat._models.rewrites.editor import Editor, arguments, is_call, is_inner_call, ops
from paddle_compat._models.training import Training
from paddle_compat._models.values import UnsupportedError

_PRODUCTS = (ops.conv2d, ops.conv2d_transpose, ops.mul, torch.matmul)


def simulate(model: LoadedModel, graph: fx.Graph, program: Program, training: Training) -> None:
    """Changes the graph that the converters made, and the model's weights."""
    joiner = _Joiner(model, graph, program, training)
    joiner.keep_calibrated_scales()
    joiner.dequantize_bare_weights()
    for node in joiner.calls(ops.dequantize):
        joiner.dequantize_before_product(node)
    for node in graph.find_nodes(op="get_attr"):
        joiner.restore_weight(node)
    for node in joiner.calls(ops.quantize):
        joiner.join_pairs(node)
    if joiner.grids:
        model._grids = joiner.grids


def may_store_levels(program: Program) -> bool:
    return any(
        each.type.startswith(("dequantize_", "fake_dequantize_", "fake_channel_wise_dequantize_"))
        or "quantize_weight_bits" in each.attributes
        for each in program.operations
    )


def as_stored(model: LoadedModel, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The levels of each of the model's rounded weights. Both are by Paddle's names."""
    stored = {}
    for name, grid in (model._grids or {}).items():
        scale = weights[grid.scale] if isinstance(grid.scale, str) else grid.scale
        weight = weights[name].detach().cpu()
        if not weight.isfinite().all():
            raise FormatError(f"{name!r} is not finite, so it cannot be rounded to its levels")
        levels = ops.quantize(weight.float(), scale.cpu(), grid.qmax, grid.round_type, grid.axis)
        stored[name] = levels.copysign(weight).to(grid.dtype)  # files of floats hold -0 too
    return stored


def _unwrapped(scale: Any) -> Any:
    """A scale in an old file is reshaped, and a weight may be fetched more than once."""
    while scale.op == "call_method" and scale.target == "reshape":
        scale = scale.args[0]
    return scale.target if scale.op == "get_attr" else scale


class _Joiner(Editor):
    model: LoadedModel

    def __init__(
        self, model: LoadedModel, graph: fx.Graph, program: Program, training: Training
    ) -> None:
        super().__init__(model, graph)
        self._program, self._training = program, training
        variables = {weight.name: variable for variable, weight in program.weights.items()}
        self._variables = {key: variables[name] for key, name in model.paddle_names.items()}
        self.grids: dict[str, SimpleNamespace] = {}
        self._own_names = Namespace(dir(model))
        self._symmetric: set[fx.Node] = set()  # the weights whose grid ends at -qmax
        self._fetches: dict[object, list[fx.Node]] = {}
        for node in graph.find_nodes(op="get_attr"):
            self._fetches.setdefault(node.target, []).append(node)

    def keep_calibrated_scales(self) -> None:
        """Post-training quantisation borrows an observer's operator, for scales that are final."""
        marks = (each.attributes.get("quantization_type") for each in self._program.operations)
        if any(isinstance(mark, str) and mark.startswith("post_") for mark in marks):
            for node in self.calls(ops.observe_scale):
                self._remove_observer(node)

    def dequantize_bare_weights(self) -> None:
        """Weight-only quantisation stores integers, and notes their step on the operator."""
        keys = {variable: key for key, variable in self._variables.items()}
        for operation in self._program.operations:
            for variable in operation.reads:
                steps = operation.attributes.get(f"{variable}_quant_scale")
                if not isinstance(steps, list) or {type(each) for each in steps} != {float}:
                    continue
                for node in self._fetches.get(keys.get(variable), []):
                    self._dequantize_bare(node, steps, is_matrix=operation.type == "mul")

    def _dequantize_bare(self, node: fx.Node, steps: list[float], is_matrix: bool) -> None:
        levels, readers = self.weight(node), list(node.users)
        if levels is None or levels.is_floating_point() or is_call(readers[0], ops.dequantize):
            return
        qmax = torch.iinfo(levels.dtype).max
        axis = None if len(steps) == 1 else -1 if is_matrix else 0
        scale = self._scale(torch.tensor(steps, dtype=torch.float64) * qmax, node.next)
        value = self.call(scale.next, ops.dequantize, node, scale, float(qmax), axis)
        for reader in readers:
            reader.replace_input_with(node, value)
        self._symmetric.add(node)

    def dequantize_before_product(self, node: fx.Node) -> None:
        """Turns the old form for inference into the new one."""
        after = arguments(node)
        product = after["x"]
        if not is_inner_call(product, *_PRODUCTS) or not is_call(product.args[0], ops.quantize):
            return
        quantizer, operand = product.args[:2]
        before, fetch = arguments(quantizer), _untransposed(operand)
        levels, is_per_channel = self.weight(fetch), after["second_scale"] is not None
        input_scale = after["second_scale" if is_per_channel else "scale"]
        if levels is None or _unwrapped(input_scale) != _unwrapped(before["scale"]):
            return
        if before["axis"] is not None or (after["axis"] is not None) != is_per_channel:
            return
        rest = after["max_range"] / before["qmax"]  # the weight's share of the divisor
        if is_per_channel:
            axis = _weights_axis(product, levels, after["axis"])
            if axis is None or self.weight(after["scale"]) is None:
                return
            with self.graph.inserting_before(product):
                scale, qmax = self.graph.get_attr(after["scale"].target), rest
        else:
            # The file has neither the scale nor the bits, but the largest weight has the top level.
            largest = int(levels.abs().nan_to_num(0).max()) if levels.numel() else 0
            axis, qmax = None, float(largest_level(largest.bit_length() + 1 if largest else 8))
            scale = self._scale(torch.tensor([qmax / rest], dtype=torch.float64), product)
        x = self.call(product, ops.dequantize, quantizer, before["scale"], float(before["qmax"]))
        weight = self.call(product, ops.dequantize, fetch, scale, qmax, axis)
        if operand is not fetch:
            with self.graph.inserting_before(product):
                weight = self.graph.call_method("transpose", (weight, -1, -2))
        product.args = (x, weight, *product.args[2:])
        if not operand.users:
            self.graph.erase_node(operand)
        self.replace(node, product)
        self._symmetric.add(fetch)

    def restore_weight(self, node: fx.Node) -> None:
        """Puts a parameter in the place of a weight's levels."""
        key, levels = str(node.target), self.weight(node)
        if levels is None or key not in self._variables or node not in self._fetches[key][:1]:
            return
        readers = [each for fetch in self._fetches[key] for each in fetch.users]
        if not any(
            is_call(each, ops.dequantize) and each.args[0].target == key for each in readers
        ):
            self._check_needs_no_scale(key, levels, readers)
            return
        levels.requires_grad_(False)  # as they stay, unless they lie on one grid
        first = readers[0]
        if not all(self._dequantize_alike(key, each, first) for each in readers):
            return
        given = arguments(first)
        scale, qmax, axis = self.weight(given["scale"]), given["max_range"], given["axis"]
        if scale is None or not (1 <= qmax < 2**31 and qmax.is_integer()):
            return
        grid = (int(qmax), int(node in self._symmetric), axis)
        weight = ops.dequantize(levels, scale, qmax, axis)
        # Paddle's AdaRound leaves fractions, which rounding would change.
        if not torch.equal(ops.quantize(weight, scale, *grid), levels.to(weight.dtype)):
            return
        for each in readers:
            self.replace(each, self.call(each, ops.fake_quantize, *each.args[:2], *grid))
        self._make_parameter(key, weight)
        names = self.model.paddle_names
        self.grids[names[key]] = SimpleNamespace(
            scale=names.get(given["scale"].target) or scale.clone(),
            **dict(zip(("qmax", "round_type", "axis"), grid, strict=True)),
            dtype=levels.dtype,
        )

    def _check_needs_no_scale(self, key: str, weight: Tensor, readers: list[fx.Node]) -> None:
        variable = self._variables[key]
        is_float = "float" in self._program.variables[variable].dtype
        if is_float and not weight.is_floating_point():
            if any(each.op != "call_module" for each in readers):
                raise UnsupportedError(
                    f"{variable!r} is stored as integers, and the graph has no scale for them"
                )

    def _dequantize_alike(self, key: str, node: fx.Node, first: fx.Node) -> bool:
        if not (is_call(node, ops.dequantize) and is_call(first, ops.dequantize)):
            return False
        own, other = arguments(node), arguments(first)
        return (
            own["x"].target == key
            and own["second_scale"] is None
            and (own["max_range"], own["axis"]) == (other["max_range"], other["axis"])
            and self._are_equal(own["scale"], other["scale"])
        )

    def _make_parameter(self, key: str, weight: Tensor) -> None:
        variable = self._variables[key]
        if "float" in self._program.variables[variable].dtype:
            trains = self._training.why_untrained(variable) is None
        else:  # the analysis of gradients does not follow integers
            trains = self._program.weights[variable].trainable is not False
        path, _, name = key.rpartition(".")
        owner = self.model.get_submodule(path)
        delattr(owner, name)
        owner.register_parameter(name, nn.Parameter(weight, trains))

    def join_pairs(self, node: fx.Node) -> None:
        """Makes one step of a quantiser and each dequantiser that has its scale."""
        before, joined = arguments(node), None
        observed = {_unwrapped(before["scale"])}
        for reader in list(node.users):
            if not is_call(reader, ops.dequantize):
                self._freeze_levels(reader)
                continue
            after = arguments(reader)
            grids = (after["max_range"], after["axis"]), (before["qmax"], before["axis"])
            if not self._are_equal(after["scale"], before["scale"]):
                # The ratio of the two scales is a gain, which moving the first would change.
                self._remove_observer(node.args[0])
                continue
            if _unwrapped(after["scale"]) not in observed:
                observed.add(_unwrapped(after["scale"]))
                self._observe_too(node, after["scale"])
            if operator.eq(*grids) and after["second_scale"] is None:
                joined = joined or self.call(node, ops.fake_quantize, *node.args)
                self.replace(reader, joined)

    def _freeze_levels(self, reader: fx.Node) -> None:
        """A product that still takes levels has a weight of levels, which must stay whole."""
        if is_call(reader, *_PRODUCTS):
            weight = self.weight(_untransposed(reader.args[1]))
            if weight is not None:
                weight.requires_grad_(False)

    def _observe_too(self, quantizer: fx.Node, copy: fx.Node) -> None:
        """Some tools give the dequantiser a copy of the scale, which must move with it."""
        observer: Any = quantizer.args[0]
        if not is_call(observer, ops.observe_scale):
            return
        for name in ("accum", "state"):  # the two updates cannot share them
            state = observer.kwargs.get(name)
            observer.update_kwarg(name, None)
            if state is not None and not state.users:
                self.graph.erase_node(state)
        with self.graph.inserting_before(observer):
            scale = self.graph.get_attr(str(copy.target))
        observer.update_arg(0, self.call_again(observer, observer, scale=scale))

    def _remove_observer(self, node: Any) -> None:
        if is_call(node, ops.observe_scale):
            self.replace(node, node.args[0])

    def _are_equal(self, first: fx.Node, second: fx.Node) -> bool:
        if _unwrapped(first) == _unwrapped(second):
            return True
        one, other = self.weight(first), self.weight(second)
        return one is not None and other is not None and torch.equal(one, other)

    def _scale(self, scale: Tensor, before: fx.Node) -> fx.Node:
        """A scale that the file has only in an attribute, so it stays out of the state dict."""
        name = self._own_names.attribute("weight_scale")
        self.model.register_buffer(name, scale.float(), persistent=False)
        with self.graph.inserting_before(before):
            return self.graph.get_attr(name)


def _untransposed(operand: Any) -> Any:
    is_transposed = operand.target == "transpose" and operand.args[1:] == (-1, -2)
    return operand.args[0] if is_transposed else operand


def _weights_axis(product: fx.Node, weight: Tensor, axis: int) -> int | None:
    """The axis of a product's weight that gives this axis of its result, if one does."""
    if is_call(product, ops.mul, torch.matmul):
        is_transposed = _untransposed(product.args[1]) is not product.args[1]
        if axis != -1 or weight.dim() != 2:
            return None
        return 0 if is_transposed else 1
    given = arguments(product)
    if axis != (1 if given["data_format"] == "NCHW" else -1):
        return None
    if is_call(product, ops.conv2d):
        return 0
    return 1 if given["groups"] == 1 else None
