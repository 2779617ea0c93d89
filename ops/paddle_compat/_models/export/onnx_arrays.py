"""Tensor arrays as ONNX's sequences."""

import operator
from collections.abc import Callable, Sequence

import numpy as np
import onnx_ir as ir
import torch

from paddle_compat._models import formulas
from paddle_compat._models.export.onnx_nodes import add, loop

Index = ir.Value | int


def is_array(held: object) -> bool:
    return isinstance(held, ir.Value) and isinstance(held.type, ir.SequenceType)


class Arrays:
    """Has a method for each call that makes or reads an array.

    ONNX wants a dtype for an empty sequence, and the one that Paddle declares is often a mere
    default. So the values that stem from one array share one type, which a write fills in.
    """

    def __init__(self) -> None:
        self._empty: list[ir.Node] = []
        self._joined: list[tuple[ir.Value, ir.Value]] = []
        self.methods: dict[object, Callable[..., ir.Value]] = {
            formulas.new_array: self._new,
            formulas.array_write: self._write,
            formulas.array_without: _without,
            formulas.array_sizes: _sizes,
            len: _length,
            operator.getitem: self._read,
            torch.cat: lambda graph, array, axis: _join(graph, array, axis, new_axis=0),
            torch.stack: lambda graph, array, axis: _join(graph, array, axis, new_axis=1),
        }

    def join(self, a: ir.Value, b: ir.Value) -> None:
        """Notes that control flow can give one variable either of these arrays."""
        self._joined += [(a, b), (b, a)]

    def settle_dtypes(self) -> None:
        """Call it last. An array that is never written holds floats."""
        while found := [(a.dtype, b) for a, b in self._joined if a.dtype and not b.dtype]:
            for dtype, array in found:
                array.dtype = dtype
        for node in self._empty:
            (array,) = node.outputs
            array.dtype = dtype = array.dtype or ir.DataType.FLOAT
            node.attributes["dtype"] = ir.AttrInt64("dtype", dtype)

    def _new(self, graph: ir.Graph) -> ir.Value:
        array = add(graph, "SequenceEmpty")
        array.type = ir.SequenceType(ir.TensorType(ir.DataType.UNDEFINED))
        self._empty.append(graph[-1])
        return array

    def _write(self, graph: ir.Graph, array: ir.Value, index: Index, x: ir.Value) -> ir.Value:
        assert x.dtype is not None
        array.dtype = x.dtype
        source = index.producer() if isinstance(index, ir.Value) else None
        if source and source.op_type == "SequenceLength" and source.inputs[0] is array:
            return _changed(graph, "SequenceInsert", array, x)
        filler = add(graph, "Constant", value=ir.tensor(np.zeros(0, x.dtype.numpy())))
        missing = add(graph, "Sub", add(graph, "Add", index, 1), _length(graph, array))
        padded = _extended(graph, array, missing, lambda _body, _step: filler)
        return _changed(graph, "SequenceInsert", _without(graph, padded, index), x, index)

    def _read(self, graph: ir.Graph, array: ir.Value, index: Index | slice) -> ir.Value:
        if not isinstance(index, slice):
            return add(graph, "SequenceAt", array, index)
        bounds = (index.start or 0, _length(graph, array) if index.stop is None else index.stop)
        axes = add(graph, "Constant", value_ints=[0])
        everything = add(graph, "Range", 0, _length(graph, array), 1)
        places = add(
            graph, "Slice", everything, *(add(graph, "Unsqueeze", n, axes) for n in bounds)
        )

        def item(body: ir.Graph, step: ir.Value) -> ir.Value:
            return add(body, "SequenceAt", array, add(body, "Gather", places, step))

        empty = self._new(graph)
        self.join(array, empty)
        return _extended(graph, empty, add(graph, "Size", places), item)


def _changed(graph: ir.Graph, change: str, array: ir.Value, *arguments: Index) -> ir.Value:
    result = add(graph, change, array, *arguments)
    result.type = array.type
    return result


def _extended(
    graph: ir.Graph,
    array: ir.Value,
    count: ir.Value,
    item: Callable[[ir.Graph, ir.Value], ir.Value],
) -> ir.Value:
    def step(body: ir.Graph, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        number, goes_on, so_far = inputs
        return [goes_on, _changed(body, "SequenceInsert", so_far, item(body, number))]

    return loop(graph, (count, None), [array], step)[0]


def _length(graph: ir.Graph, array: ir.Value) -> ir.Value:
    return add(graph, "SequenceLength", array)


def _without(graph: ir.Graph, array: ir.Value, index: Index) -> ir.Value:
    return _changed(graph, "SequenceErase", array, index)


def _join(graph: ir.Graph, array: ir.Value, axis: int, new_axis: int) -> ir.Value:
    return add(graph, "ConcatFromSequence", array, axis=axis, new_axis=new_axis)


def _sizes(graph: ir.Graph, array: ir.Value, axis: int) -> ir.Value:
    def step(body: ir.Graph, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        shape = add(body, "Shape", add(body, "SequenceAt", array, inputs[0]))
        return [inputs[1], add(body, "Gather", shape, axis)]

    (sizes,) = loop(graph, (_length(graph, array), None), [], step)
    return add(graph, "Cast", sizes, to=ir.DataType.INT32)
