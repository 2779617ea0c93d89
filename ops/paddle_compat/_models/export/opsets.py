"""ONNX's opsets, and the way down to those that torch does not write."""

import onnx_ir as ir
from onnxscript import version_converter

LOWEST = 7  # that onnxruntime runs
LOWEST_OF_TORCH = 18
DEFAULT = 20
HIGHEST = 23


def lowered(model: ir.Model, opset: int) -> ir.Model:
    """The model in its own opset or a lower one. Raises an error if that lacks what it needs."""
    if model.opset_imports[""] == opset:
        return model
    model = model.clone()
    version_converter.convert_version(model, opset, fallback=True)
    if model.opset_imports[""] != opset:  # it only logs a failure
        raise ValueError(f"the model cannot be converted to opset {opset}")
    return model
