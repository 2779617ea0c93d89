"""Every private torch API that the package uses. Each feature's tests fail if one of them moves."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import _disable_current_modes

__all__ = ["OpOverload"]


def schemas() -> list[torch.FunctionSchema]:
    """Those of the public operators."""
    names = torch._C._dispatch_get_all_op_names()
    ours = [name.partition(".") for name in names if name.startswith("paddle_compat::")]
    return [torch._C._get_schema(name, overload) for name, _, overload in ours if "::_" not in name]


def schema(op: OpOverload) -> torch.FunctionSchema:
    return op._schema


def untraced() -> AbstractContextManager[None]:
    """Inside, operators run on real tensors, and no compiler records them."""
    return _disable_current_modes()


def assert_in_graph(condition: Tensor, message: str) -> None:
    torch.ops.aten._assert_async.msg(condition, message)


def add_global_decomposition(op: OpOverload, composite: Callable[..., Any]) -> None:
    torch._decomp.decomposition_table[op] = composite
    # Fake tensors would otherwise prefer the composite to the Meta kernel, and skip its checks.
    torch._decomp.meta_table[op] = op


def add_inductor_decompositions(table: dict[OpOverload, Callable[..., Any]], key: str) -> None:
    """`key` goes into the keys of the compiler's caches, which do not look at decompositions."""
    inductor = sys.modules["torch._inductor.decomposition"]
    inductor.decompositions.update(table)
    inductor.fast_random_decomps.cache_clear()
    lowering = sys.modules["torch._inductor.lowering"]
    for op in table:  # for the calls that a decomposition declines
        lowering.make_fallback(op, lowering.constrain_to_fake_tensors, False, override_decomp=True)
    config = inductor.config
    config.unsafe_marked_cacheable_functions = {
        **config.unsafe_marked_cacheable_functions,
        "paddle_compat": key,
    }


def fake_mode_type() -> type:
    return torch._subclasses.FakeTensorMode


def jagged_type() -> type:
    return sys.modules["torch.nested._internal.nested_tensor"].NestedTensor


def jagged_parts(tensor: Any) -> tuple[Tensor, int]:
    """The packed values and the ragged axis."""
    return tensor._values, tensor._ragged_idx


def jagged_like(model: Any, values: Tensor) -> Tensor:
    from torch.nested._internal.ops import extract_kwargs

    return jagged_type()(values, **extract_kwargs(model))


def is_ragged(size: int | torch.SymInt) -> bool:
    return isinstance(size, torch.SymInt) and size.node.is_nested_int()
