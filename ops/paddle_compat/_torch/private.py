"""Every private torch API that the package calls. Each feature's tests fail if one of them moves.

Apart from the base classes, none is looked up before it is needed, so one that has moved costs
only its own integration.
"""

import contextlib
import functools
import importlib
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

DYNAMO = "torch._dynamo"  # the module that torch.compile traces with
OPS_MODULE = "torch._ops.paddle_compat"  # the `__module__` of each of our operators
# The attributes in which torch.compile and activation checkpointing keep the module that they wrap.
WRAPPED_MODULES = ("_orig_mod", "_checkpoint_wrapped_module")
EXTRA_STATE = "_extra_state"  # ends a state dict's key for what `get_extra_state` returns

# The starts of the paths of torch's files that only pass a call on: torch.ops, and the functions
# that may be given an operator itself, such as vmap.
RELAYING_FILES = tuple(
    str(Path(torch.__file__).parent / name)
    for name in (
        "_ops.py",
        "_tensor.py",
        "_jit_internal.py",
        "_functorch/vmap",
        "_functorch/apis",
        "_functorch/eager_transforms",
        "utils/checkpoint",
        "utils/_contextlib",
    )
)

# What torch's tools, such as `update_bn`, know a BatchNorm by.
AnyBatchNorm = _BatchNorm
DispatchMode = TorchDispatchMode

# The names of the classes that torch.nn.utils.parametrizations installs.
WEIGHT_NORM, SPECTRAL_NORM = "_WeightNorm", "_SpectralNorm"

_AOT_RUNTIME = "torch._functorch._aot_autograd.runtime_wrappers"
_lost: set[str] = set()  # the integrations that have warned


@contextlib.contextmanager
def integration(name: str) -> Iterator[None]:
    """Turns a failure to set up the named integration into a warning.

    The set-up may run inside an import of torch, which an error would break.
    """
    try:
        yield
    except Exception as error:
        if name not in _lost:
            _lost.add(name)
            warnings.warn(
                f"paddle_compat: support for {name} is off, because torch {torch.__version__} has "
                f"changed something that it relies on: {error!r}",
                stacklevel=3,
            )


class GraphModuleAlone(torch.fx.GraphModule):
    """Recompiles only itself. torch's also does each GraphModule inside, which is quadratic."""

    def _recompile_submodules(self) -> list[Any]:
        return []


class EagerDispatchMode(TorchDispatchMode):
    """For code that is never compiled. Any other mode imports Dynamo, which takes seconds."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


def schema(op: Any) -> torch.FunctionSchema:
    return op._schema


def overload_schemas(packet: Any) -> list[torch.FunctionSchema]:
    return list(packet._schemas.values())


def is_in_dispatcher(schema: torch.FunctionSchema) -> bool:
    """Some operators, such as the sum of two integers, are only TorchScript's."""
    name = ".".join(filter(None, [schema.name, schema.overload_name]))
    return torch._C._dispatch_has_kernel(name)


def traced_graph() -> Any:
    """The graph that `torch.jit.trace` is recording."""
    return torch._C._get_tracing_state().graph()


def traced_value(tensor: Tensor) -> Any:
    """What stands for the tensor in the graph that `torch.jit.trace` is recording."""
    return torch._C._get_value_trace(tensor)  # type: ignore[attr-defined]


def composite_kernel(op: Any) -> Function:
    """Runs the body of a composite operator, so that a tracer records what that calls."""
    # Not op.decompose, which export switches off.
    return functools.partial(op._op_dk, torch._C.DispatchKey.CompositeImplicitAutograd)


def script_as_operator(function: Function, qualified_name: str) -> None:
    """Makes TorchScript compile a call of `function` to that operator."""
    torch.jit._builtins._register_builtin(function, qualified_name)


def forget_scripted_functions(package: str) -> None:
    """Makes TorchScript compile that package's functions afresh, with their present constants."""
    cache: Any = torch.jit._state._jit_caching_layer
    for function in list(cache):
        if str(getattr(function, "__module__", "")).startswith(f"{package}."):
            del cache[function]


def script_by_flag(function: Function, flag: str, if_false: Function, if_true: Function) -> None:
    """Makes TorchScript call one of two functions by a constant flag, as their types differ."""
    table: Any = torch._jit_internal.boolean_dispatched
    table[function] = {
        "if_true": if_true,
        "if_false": if_false,
        "index": list(inspect.signature(function).parameters).index(flag),
        "default": False,
        "arg_name": flag,
    }


def untraced() -> AbstractContextManager[None]:
    """Inside, operators run on real tensors, and no compiler records them."""
    return torch.utils._python_dispatch._disable_current_modes()


def call_past_modes(op: Function, *args: object) -> None:
    """Runs an operator that takes no tensor, and keeps export from recording the call."""
    with no_torch_function(), torch._C._DisableTorchDispatch():
        op(*args)


def add_global_decomposition(op: Any, composite: Function) -> None:
    torch._decomp.decomposition_table[op] = composite
    # Fake tensors would otherwise prefer the composite to the Meta kernel, and skip its checks.
    torch._decomp.meta_table[op] = op


def replace_composite(op: Any, function: Function) -> None:
    """Makes tracers run `function` for a composite operator. No table can override one."""
    op.py_impl(torch._C.DispatchKey.CompositeImplicitAutograd)(function)


def while_loop(
    goes_on: Function, step: Function, state: tuple[Tensor, ...], constants: tuple[Tensor, ...]
) -> tuple[Tensor, ...]:
    """`torch.while_loop` without Dynamo. Both functions take the state and then the constants."""
    return torch.ops.higher_order.while_loop(goes_on, step, state, constants)


def assume(condition: bool) -> None:
    """Tells a tracer that a condition on sizes is always true."""
    torch._check(condition)


def keeping_small_sizes_dynamic() -> AbstractContextManager[None]:
    """Inside, torch.export does not take an example's size of 0 or 1 for a constant."""
    config: Any = importlib.import_module("torch.fx.experimental._config")
    return config.patch(backed_size_oblivious=True)


def add_inductor_decompositions(table: dict[Any, Function], key: str) -> None:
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


def jagged_like(model: Tensor, values: Tensor) -> Tensor:
    """A jagged tensor of these packed values, with the offsets of `model`."""
    from torch.nested._internal.ops import extract_kwargs

    return jagged_type()(values, **extract_kwargs(model))


def is_ragged(size: int | torch.SymInt) -> bool:
    return isinstance(size, torch.SymInt) and size.node.is_nested_int()


def function_modes() -> list[object]:
    """The torch function modes that are on in this thread, outermost first."""
    return torch.overrides._get_current_function_mode_stack()


def has_modes() -> bool:
    """Whether a mode watches this thread's calls, other than that of `torch.set_default_device`."""
    others = [each for each in function_modes() if type(each).__name__ != "DeviceContext"]
    return bool(others) or torch._C._len_torch_dispatch_stack() > 0


def tensors_in(values: object) -> list[Tensor]:
    """At any depth of lists, tuples and dicts."""
    return [each for each in _pytree.tree_leaves(values) if isinstance(each, Tensor)]


def map_tensors(function: Callable[[Tensor], Tensor], values: Any) -> Any:
    """Each container keeps its type, also the named tuples that torch's operators return."""
    return _pytree.tree_map_only(Tensor, function, values)


def is_replica(module: torch.nn.Module) -> bool:
    """Whether `DataParallel` has made it for one call."""
    return "_is_replica" in vars(module)


def cuda_library_settings() -> tuple[object, ...]:
    """Those that change what cuBLAS and cuDNN compute."""
    backends: Any = torch.backends
    matmul, cudnn = backends.cuda.matmul, backends.cudnn
    precisions = (matmul.fp32_precision, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision)
    return (*precisions, cudnn.enabled, cudnn.deterministic)


def is_higher_order(function: object) -> bool:
    return isinstance(function, torch._ops.HigherOrderOperator)


def no_torch_function() -> AbstractContextManager[None]:
    return torch._C.DisableTorchFunction()


def decorated(make_context: Callable[[], AbstractContextManager[Any]], function: F) -> F:
    """Runs `function` in a new context. Unlike contextlib's, it covers a generator's steps too."""
    return torch.utils._contextlib.context_decorator(make_context, function)


def is_compiled_graph(frame: FrameType) -> bool:
    """Whether the frame runs what torch.compile made, to which the modes have applied already."""
    if is_generated(frame) and hasattr(frame.f_locals.get("self"), "compile_subgraph_reason"):
        return True
    if torch.compiler.is_compiling():  # export runs the user's own code beneath AOTAutograd
        return False
    outer: FrameType | None = frame
    while outer is not None and outer.f_globals.get("__name__") != _AOT_RUNTIME:
        outer = outer.f_back
    return outer is not None


def is_generated(frame: FrameType) -> bool:
    """Whether the frame runs the code that torch.fx wrote for a graph."""
    return frame.f_code.co_filename.startswith(("<eval_with_key>", "fx_generated_"))


def run_while_tracing(function: F) -> F:
    """`torch.compiler.assume_constant_result`, without its import of Dynamo."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def in_custom_function() -> bool:
    """Whether the forward of a custom autograd.Function is running.

    torch turns forward-mode gradients off there, and otherwise only in inference mode.
    """
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def is_transforming() -> bool:
    """Whether a transform of torch.func, or `torch.jit.trace`, is running."""
    return torch._C._are_functorch_transforms_active() or bool(torch._C._get_tracing_state())


def is_readable(tensor: Tensor) -> bool:
    """Whether its elements can be read here without disturbing anything."""
    is_capturing = tensor.is_cuda and torch.cuda.is_current_stream_capturing()
    return not (is_transforming() or is_capturing) and has_plain_data(tensor)


def forward_pre_hooks(module: torch.nn.Module) -> list[object]:
    return list(module._forward_pre_hooks.values())


def has_plain_data(tensor: Tensor) -> bool:
    dispatches = torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)
    return not (dispatches or tensor.is_meta or tensor.is_nested)


def swap_contents(first: Tensor, second: Tensor) -> None:
    """Each Python object becomes the other tensor. torch.utils.swap_tensors refuses one in use."""
    torch._C._swap_tensor_impl(first, second)
