"""Sets the operators up for fake tensors and Inductor."""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from paddle_compat._library import library_path
from paddle_compat._registry import FASTER_THAN_INDUCTOR, MORE_ACCURATE_ON_CPU, OPERATORS, Operator
from paddle_compat._torch import onnx, private
from paddle_compat._torch.calls import Call
from paddle_compat._torch.composites import composites


def _with_scalar_bounds(
    operator: Operator,
    mode: Any,
    op: object,
    types: Sequence[type],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """Makes a bound on another device 0-D, as only then do fake tensors accept the mixture."""
    call = Call.of(operator, args, kwargs)
    args = list(args)
    for position, (name, value) in enumerate(zip(call.arguments, args, strict=False)):
        is_bound = name in call.bounds and value is not None
        if is_bound and value.dim() > 0 and value.device != args[0].device and value.numel() == 1:
            with mode:
                args[position] = value.reshape(())
    return mode.__torch_dispatch__(op, types, tuple(args), kwargs)


def register_for_fake_tensors() -> None:
    for operator in OPERATORS:
        if Call.of(operator).bounds:
            rule = functools.partial(_with_scalar_bounds, operator)
            torch.library.register_torch_dispatch(operator.op, private.fake_mode_type(), rule)


def _needs_kernel(call: Call) -> bool:
    tensors = call.tensors.values()
    if call.operator.name in FASTER_THAN_INDUCTOR:
        return True
    if call.operator.name in MORE_ACCURATE_ON_CPU:
        return all(tensor.is_cpu for tensor in tensors)
    # Inductor skips roundings to a half type, which would move a bound off the values on it.
    dtypes = {tensor.dtype for tensor in tensors}
    symbolic = any(isinstance(a, torch.SymInt | torch.SymFloat) for a in call.arguments.values())
    return (len(dtypes) > 1 or symbolic) and not dtypes.isdisjoint([torch.float16, torch.bfloat16])


def _for_inductor(operator: Operator, composite: Callable[..., Any]) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        if _needs_kernel(Call.of(operator, args, kwargs)):
            return NotImplemented
        return composite(*args, **kwargs)

    return decompose


def _fingerprint() -> str:
    """Changes whenever the composites or the kernels do."""
    digest = hashlib.sha256()
    for path in [*sorted(Path(__file__).parent.glob("*.py")), Path(library_path())]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def register_for_inductor() -> None:
    table = {each.op: _for_inductor(each, composite) for each, composite in composites().items()}
    # With CI set, Inductor fails on an operator that has only an ONNX form, unless it is listed.
    for operator in OPERATORS:
        if operator.name in onnx.FORMS:
            table.setdefault(operator.op, lambda *_args, **_kwargs: NotImplemented)
    private.add_inductor_decompositions(table, _fingerprint())
