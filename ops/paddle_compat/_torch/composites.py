"""Each out-of-place operator in terms of ATen's, for Inductor, ONNX, export and vmap.

The library derives them from its formulas. They rely on the Meta kernel for the checks.
"""

from collections.abc import Callable
from typing import Any

from paddle_compat._registry import ALL_OPERATORS, OPERATORS, Kind, Operator
from paddle_compat._torch import private


def composites() -> dict[Operator, Callable[..., Any]]:
    return {
        operator: private.composite_kernel(operator.composite)
        for operator in OPERATORS
        if operator.composite is not None
    }


def decompositions() -> dict[Any, Callable[..., Any]]:
    """Return a table for ``ExportedProgram.run_decompositions`` that leaves only ATen operators.

    The decomposed program runs where this package is not installed. The CTC loss, NMS, CRF
    decoding and seeded draws have no such form, and stay.
    """
    table = {operator.op: composite for operator, composite in composites().items()}
    for operator in ALL_OPERATORS:
        if operator.kind is Kind.COMPOSITE:
            table[operator.op] = private.composite_kernel(operator.op)
    return table
