"""ONNX's opsets, and the way down to those that torch does not write."""

from collections.abc import Callable

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

from paddle_compat._files.program import MAX_RANK
from paddle_compat._models.export.onnx_nodes import add, number_names

LOWEST = 7  # that onnxruntime runs
LOWEST_OF_TORCH = 18
DEFAULT = 20
HIGHEST = 23
_NO_END = 2**31 - 1
_HIDDEN = "unchanged"  # a domain for nodes that every opset has, but that the converter refuses


def lowered(model: ir.Model, opset: int) -> ir.Model:
    """The model in its own opset or a lower one. Raises an error if that lacks what it needs."""
    if model.opset_imports[""] == opset:
        return model
    model = model.clone()
    for node in list(model.graph.all_nodes()):
        since, older_form = _OLDER_FORMS.get(node.op_type, (0, None))
        if older_form and opset < since:
            _replace(node, older_form)
        elif node.graph is not model.graph:
            _bring_in_constants(node)
    number_names(model.graph)
    passes.LiftConstantsToInitializersPass(size_limit=0)(model)  # no Constant node goes to opset 11
    model.opset_imports[_HIDDEN] = 1
    model = ir.from_proto(onnx.version_converter.convert_version(ir.to_proto(model), opset))
    del model.opset_imports[_HIDDEN]
    for node in model.graph.all_nodes():
        node.domain = ""
    onnx.checker.check_model(ir.to_proto(model))
    return model


def _bring_in_constants(node: ir.Node) -> None:
    """The converter turns an input such as `axes` into an attribute, if it is in the same graph."""
    for position, value in enumerate(node.inputs):
        held = None if value is None else value.const_value
        if held is not None and held.dtype == ir.DataType.INT64 and held.size <= MAX_RANK:
            constant = ir.node("Constant", [], {"value": held})
            node.prepend(constant)
            node.replace_input_with(position, constant.outputs[0])


def _replace(node: ir.Node, older_form: Callable[[ir.Graph, ir.Node], ir.Value]) -> None:
    scratch = ir.Graph([], [], nodes=[])
    result, added = older_form(scratch, node), list(scratch)
    scratch.remove(added)
    assert node.graph is not None
    ir.convenience.replace_nodes_and_values(
        node.graph, node, [node], added, node.outputs[:1], [result]
    )


def _shape(graph: ir.Graph, node: ir.Node) -> ir.Value:
    bounds = (node.attributes.get_int("start", 0), node.attributes.get_int("end", _NO_END))
    constants = (add(graph, "Constant", value=ir.tensor([each])) for each in bounds)
    whole = add(graph, "Shape", *node.inputs)
    graph[-1].domain = _HIDDEN
    return add(graph, "Slice", whole, *constants)


def _reshape(graph: ir.Graph, node: ir.Node) -> ir.Value:
    """Without `allowzero`, which matters only for a tensor that has no elements."""
    return add(graph, "Reshape", *node.inputs)


def _layer_norm(graph: ir.Graph, node: ir.Node) -> ir.Value:
    x, scale, *bias = node.inputs
    assert x is not None
    first = node.attributes.get_int("axis", -1)
    axes = list(range(first, 0 if first < 0 else len(x.shape or ())))

    def mean(value: ir.Value) -> ir.Value:
        return add(graph, "ReduceMean", value, add(graph, "Constant", value=ir.tensor(axes)))

    epsilon = ir.tensor(node.attributes.get_float("epsilon", 1e-5), x.dtype)
    centred = add(graph, "Sub", x, mean(x))
    variance = mean(add(graph, "Mul", centred, centred))
    deviation = add(
        graph, "Sqrt", add(graph, "Add", variance, add(graph, "Constant", value=epsilon))
    )
    out = add(graph, "Mul", add(graph, "Div", centred, deviation), scale)
    return add(graph, "Add", out, *bias) if bias else out


# The common nodes that ONNX's converter cannot take below an opset.
_OLDER_FORMS = {
    "LayerNormalization": (17, _layer_norm),
    "Reshape": (14, _reshape),
    "Shape": (15, _shape),
}
