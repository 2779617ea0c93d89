"""Gives the ONNX exporter a form of each operator that has a kernel of our own.

Note [ONNX forms]
A form is a function that torch's exporter traces in an operator's place. It calls torch's
functions, `torch.onnx.ops.symbolic` for a node that torch has no function for, and
`private.while_loop` for a Loop. It keeps the operator's values on the CPU, but not its gradients
or its checks, and it must not branch on a size that may vary. Most operators need none, as their
composite serves. _models/export/forms/ has the forms of what only a loaded model calls.
"""

from collections.abc import Callable
from typing import Any

import torch

from paddle_compat._registry import OPERATORS, Kind, Operator
from paddle_compat._torch import private
from paddle_compat._torch.calls import Call
from paddle_compat._torch.composites import composites
from paddle_compat._torch.onnx import (
    atan2,
    decoding,
    matrix_nms,
    quantization,
    regions,
    suppression,
)

Function = Callable[..., Any]

# Each takes its operator's arguments by name.
FORMS: dict[str, Function] = {
    "atan2": atan2.atan2,
    "crf_decoding": decoding.crf_decoding,
    "greedy_survivors": suppression.greedy_survivors,
    "matrix_nms_survivors": matrix_nms.matrix_nms_survivors,
    "nms_survivors": suppression.nms_survivors,
    "psroi_pool": regions.psroi_pool,
    "roi_align": regions.roi_align,
}


def _decomposition(operator: Operator, form: Function, composite: Function | None) -> Function:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        if torch.onnx.is_in_onnx_export():  # other parts of torch read the same table
            return form(**Call.of(operator, args, kwargs).arguments)
        return NotImplemented if composite is None else composite(*args, **kwargs)

    return decompose


def _give_form_to_composite(name: str, form: Function) -> None:
    """The form may return None, to leave a call to the composite."""
    operator = Operator(name, kind=Kind.COMPOSITE)
    composite = private.composite_kernel(operator.op)

    def decompose(*args: Any, **kwargs: Any) -> Any:
        is_onnx = torch.onnx.is_in_onnx_export()
        result = form(**Call.of(operator, args, kwargs).arguments) if is_onnx else None
        return composite(*args, **kwargs) if result is None else result

    private.replace_composite(operator.op, decompose)


def register() -> None:
    _give_form_to_composite("fake_quantize", quantization.fake_quantize)
    table = composites()
    for operator in OPERATORS:
        if operator.name in FORMS:
            table[operator] = _decomposition(operator, FORMS[operator.name], table.get(operator))
    for operator, decomposition in table.items():
        private.add_global_decomposition(operator.op, decomposition)
