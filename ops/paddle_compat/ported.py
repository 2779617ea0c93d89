"""What the source that ``paddle-compat port`` writes calls at run time.

Ported code computes with plain torch tensors. These helpers stand where the rewrite could not tell
whether a value is one, or where torch has no way to say what Paddle's source says. Each leaves any
other value, such as a list or a NumPy array, to behave as it always does.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from paddle_compat import _attributes, _defaults, _fields, device, tensor
from paddle_compat._arguments import torch_dtype
from paddle_compat._defaults import use_paddle_defaults
from paddle_compat._torch import private
from paddle_compat._weights import pdopt
from paddle_compat._weights.layouts import Entry
from paddle_compat.framework.io import EagerParamBase
from paddle_compat.nn import Layer, _parameters
from paddle_compat.nn._layer import with_dots
from paddle_compat.optimizer import Optimizer
from paddle_compat.optimizer._adam import TAKES_VARIABLE_NAMES
from paddle_compat.optimizer._base import SCHEDULE
from paddle_compat.tensor import to_tensor

__all__ = [
    "as_paddle",
    "attributes_of",
    "by_variable_name",
    "detached",
    "for_numpy",
    "for_text",
    "keeps_dtype",
    "missing",
    "to_tensor",
    "updated",
    "use_paddle_defaults",
]

# Attributes that this module gives a tensor.
_BEFORE_STOP = "_paddle_compat_before_stop"  # the tensor as it was before its gradient was stopped
_IS_STATISTIC = "_paddle_compat_is_statistic"
_REQUIRES_GRAD = "_paddle_compat_requires_grad"
_STATE_METHODS = ("state_dict", "set_state_dict")
_LISTING_METHODS = ("parameters", "named_parameters", "buffers", "named_buffers", "named_children")
_OF_NUMBERS = frozenset([*dir(int), *dir(float)])
_STATISTICS = ("_mean", "_variance")


def as_paddle(value: Any) -> Any:
    """A view of a tensor with Paddle's attributes, as in ``as_paddle(x).max(axis=1)``.

    What its methods return are plain tensors again. A number gets the methods too, because
    ``paddle.shape`` gives ints where Paddle gives tensors. A layer or an optimizer gives its
    parameters and its state in Paddle's form. Anything else is returned as it is.
    """
    if type(value) in (int, float, torch.SymInt, torch.SymFloat):
        return _Number(value)
    return attributes_of(value)


def attributes_of(value: Any) -> Any:
    """The same for ``hasattr``, ``getattr`` and ``setattr``, to which a number stays a number."""
    if isinstance(value, Tensor):
        return PaddleTensor(value)
    if isinstance(value, Layer) and _inherits(value, Layer, *_LISTING_METHODS):
        return _PaddleLayer(value)
    is_ours = isinstance(value, Optimizer) and _inherits(value, Optimizer, *_STATE_METHODS)
    return _PaddleOptimizer(value) if is_ours else value


def _inherits(value: object, base: type, *methods: str) -> bool:
    """Whether the source's own class has left these methods as they were."""
    return all(getattr(type(value), name) is getattr(base, name) for name in methods)


def for_numpy(value: Any) -> Any:
    """The argument in ``np.array(for_numpy(x))``: a tensor becomes an array, from any device."""
    return PaddleTensor(value).numpy() if isinstance(value, Tensor) else value


def for_text(value: Any) -> Any:
    """The argument in ``str(for_text(x.dtype))``, which gives "paddle.float32"."""
    return str(value).replace("torch", "paddle") if isinstance(value, torch.dtype) else value


class _Size(list[int]):
    """From Paddle 3.3, a shape also equals a tuple."""

    def __eq__(self, other: object) -> bool:
        return list(self) == (list(other) if isinstance(other, (list, tuple)) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _Size(item) if isinstance(index, slice) else item


class PaddleTensor:
    """Paddle's properties, and the methods that are not functions of ``paddle_compat.tensor``."""

    _x: Tensor

    def __init__(self, x: Tensor) -> None:
        object.__setattr__(self, "_x", x)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "requires_grad" and not _defaults.since(3, 2):
            setattr(self._x, _REQUIRES_GRAD, value)
        elif name == "data" and not _defaults.since(3, 0):
            _take_data(self._x, value)
        elif name not in ("stop_gradient", "trainable", "requires_grad"):
            setattr(self._x, "paddle_variable" if name == "name" else name, value)
        elif bool(value) == (name == "stop_gradient"):
            _stop_gradient(self._x)
        else:
            _pass_gradient(self._x)

    def __getattr__(self, name: str) -> Any:
        function = None if name.startswith("_") else getattr(tensor, name, None)
        if callable(function):
            return lambda *arguments, **keywords: function(self._x, *arguments, **keywords)
        if _attributes.differs(name):
            raise AttributeError(f"paddle_compat lacks the tensor attribute {name!r}")
        return getattr(self._x, name)

    def __getitem__(self, index: Any) -> Tensor:
        return _select(self._x, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        x = self._x
        positions = torch.arange(x.numel(), device=x.device).view(x.shape)
        x[torch.unravel_index(_select(positions, index), x.shape)] = value

    @property
    def shape(self) -> list[int]:
        return _Size(self._x.shape) if _defaults.since(3, 3) else list(self._x.shape)

    @property
    def size(self) -> int:
        return self._x.numel()

    @property
    def name(self) -> str:
        return _parameters.variable_name(self._x)

    @property
    def place(self) -> Any:
        return device.place_of(self._x)

    @property
    def data(self) -> Tensor:
        """Paddle 2 gives the tensor itself, so gradients pass through."""
        return self._x.data if _defaults.since(3, 0) else self._x

    @property
    def stop_gradient(self) -> bool:
        return not self._x.requires_grad

    @property
    def trainable(self) -> bool:
        return self._x.requires_grad

    @property
    def requires_grad(self) -> bool:
        """Before 3.2 it is only an attribute that the source has set, and freezes nothing."""
        return self._x.requires_grad if _defaults.since(3, 2) else getattr(self._x, _REQUIRES_GRAD)

    def astype(self, dtype: Any) -> Tensor:
        """Paddle 2 always copies."""
        is_same = _defaults.since(3, 0) and torch_dtype(dtype) == self._x.dtype
        return self._x if is_same else tensor.cast(self._x, dtype)

    def numpy(self) -> NDArray[Any]:
        """A copy. Paddle gives bfloat16 as its bits, in uint16."""
        x = self._x.detach().to("cpu", copy=True).resolve_conj()
        return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy()

    def item(self, *index: int) -> Any:
        """One number counts through the flattened tensor."""
        return (self._x.flatten() if len(index) == 1 else self._x)[index].item()

    def to(self, *arguments: Any, **keywords: Any) -> Tensor:
        """Takes a device, a dtype or a tensor that has both, in any order."""
        x = self._x
        if EagerParamBase.to is not None and isinstance(x, torch.nn.Parameter):
            return EagerParamBase.to(x, *arguments, **keywords)
        for each in (*arguments, *keywords.values()):
            if isinstance(each, Tensor):
                x = x.to(each)
            elif isinstance(each, (torch.dtype, np.dtype, type)) or _names_a_dtype(each):
                x = x.to(torch_dtype(each))
            elif not (each is None or isinstance(each, bool)):  # a bool is `blocking`
                x = x.to(device.as_device(each))
        return x

    def cuda(self, device_id: int | None = None, blocking: bool = True) -> Tensor:
        return self._x.cuda(device_id, non_blocking=not blocking)

    def set_value(self, value: Tensor | NDArray[Any]) -> None:
        """Overwrites the elements, unseen by autograd."""
        source = value if isinstance(value, Tensor) else to_tensor(value)
        if source.shape != self._x.shape:
            raise ValueError(
                f"paddle_compat: set_value needs the shape {self.shape}, "
                f"but the value has {list(source.shape)}"
            )
        self._x.data.copy_(source.detach())

    def copy_(self, source: Tensor, blocking: bool = True) -> None:
        self.set_value(source)

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        """Paddle also starts from a tensor of many elements, with a gradient of ones."""
        gradient = torch.ones_like(self._x) if grad_tensor is None else grad_tensor
        self._x.backward(gradient, retain_graph)

    def gradient(self) -> NDArray[Any] | None:
        return None if self._x.grad is None else PaddleTensor(self._x.grad).numpy()

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        if set_to_zero and self._x.grad is not None:
            self._x.grad.zero_()
        else:
            self._x.grad = None

    def clear_grad(self) -> None:
        self.clear_gradient()

    def retain_grads(self) -> None:
        self._x.retain_grad()


class _Number:
    """A size from ``paddle.shape``, or what was computed from one."""

    def __init__(self, number: Any) -> None:
        self._number = number

    def __getattr__(self, name: str) -> Any:
        if name in _OF_NUMBERS:
            return getattr(self._number, name)
        dtype = "int32" if isinstance(self._number, (int, torch.SymInt)) else "float32"
        return getattr(PaddleTensor(tensor.full([], self._number, dtype)), name)


def _names_a_dtype(value: object) -> bool:
    return isinstance(value, str) and isinstance(getattr(torch, value, None), torch.dtype)


def _take_data(x: Tensor, source: Tensor) -> None:
    """In Paddle 2, `x.data = source` also gives `x` the history of `source`, or its lack of one."""
    if source.requires_grad:
        raise NotImplementedError(
            "paddle_compat: assigning data that has a gradient would tie the two tensors in "
            "Paddle 2; use set_value"
        )
    _stop_gradient(x)
    x.data = source


def _stop_gradient(x: Tensor) -> None:
    """Later uses of `x`, by any of its names, pass no gradient. Earlier uses still do."""
    if not x.requires_grad:
        return
    if x.is_leaf and isinstance(x, torch.nn.Parameter):
        x.requires_grad_(False)
    elif torch.compiler.is_exporting() or torch.jit.is_tracing():
        x.detach_()
    elif torch.compiler.is_compiling():
        torch.compiler.disable(_cut)(x)
    else:
        _cut(x)


def _cut(x: Tensor) -> None:
    """`detach_` would refuse a view, and would spoil the backward of what has used `x` already."""
    if x.is_leaf:
        x.requires_grad_(False)
        return
    other = x.detach()
    private.swap_contents(x, other)
    setattr(x, _BEFORE_STOP, other)


def _pass_gradient(x: Tensor) -> None:
    if x.requires_grad or hasattr(x, _IS_STATISTIC):
        return
    if hasattr(x, _BEFORE_STOP):
        private.swap_contents(x, vars(x).pop(_BEFORE_STOP))
    elif x.is_floating_point() or x.is_complex():
        x.requires_grad_(True)


def _select(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, where a slice may step backward, and a list is always one axis's indices."""
    parts = list(index) if isinstance(index, tuple) else [index]
    axis = 0
    for place, part in enumerate(parts):
        if part is Ellipsis:
            axis = x.dim() - sum(_axes_taken(later) for later in parts[place + 1 :])
        elif isinstance(part, slice) and part.step is not None and part.step < 0:
            x, parts[place] = x.flip(axis), _mirrored(part, x.shape[axis])
        elif isinstance(part, list) and part and all(isinstance(each, Tensor) for each in part):
            parts[place] = torch.stack(part)
        axis += _axes_taken(part)
    return x[tuple(parts)]


def _mirrored(backward: slice, size: int) -> slice:
    """The same elements of an axis that has been flipped."""
    start, stop = backward.start, backward.stop
    if stop is not None and not _defaults.since(3, 0):
        # In Paddle 2, an end of -1 is open, and no other end includes the first element.
        stop = None if stop == -1 else max(stop, -size)
    first, end = (None if each is None else -1 - each for each in (start, stop))
    return slice(first, end, -backward.step)


def _axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis or isinstance(part, bool):
        return 0
    is_mask = isinstance(part, (Tensor, np.ndarray)) and part.dtype in (torch.bool, np.bool_)
    return part.ndim if is_mask else 1


def keeps_dtype(value: Any) -> Any:
    """The left operand in ``keeps_dtype(labels) * weights``.

    Paddle 2 casts the right operand to the dtype of an integer tensor on the left, so that product
    is made of integers. torch would give floats, and Paddle 3 refuses it.
    """
    if isinstance(value, Tensor) and not (value.is_floating_point() or value.is_complex()):
        return _Integers(value)
    return value


def _casting(operation: Callable[[Any, Any], Any]) -> Callable[["_Integers", Any], Any]:
    def method(left: "_Integers", right: Any) -> Any:
        x = left.x
        if isinstance(right, (np.ndarray, np.generic)) and not isinstance(right, float):
            right = torch.as_tensor(right, device=x.device)
        return operation(x, right.to(x.dtype) if isinstance(right, Tensor) else right)

    return method


class _Integers:
    def __init__(self, x: Tensor) -> None:
        self.x = x

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        """torch.compile takes an operator that has a tensor on its right this way."""
        dtype = next(each.x.dtype for each in arguments if isinstance(each, cls))
        return function(
            *(each.x if isinstance(each, cls) else each.to(dtype) for each in arguments)
        )

    __add__ = _casting(operator.add)
    __sub__ = _casting(operator.sub)
    __mul__ = _casting(operator.mul)
    __truediv__ = _casting(operator.truediv)
    __floordiv__ = _casting(operator.floordiv)
    __mod__ = _casting(operator.mod)
    __pow__ = _casting(operator.pow)
    __lt__ = _casting(operator.lt)
    __le__ = _casting(operator.le)
    __gt__ = _casting(operator.gt)
    __ge__ = _casting(operator.ge)
    __eq__ = _casting(operator.eq)
    __ne__ = _casting(operator.ne)


_OPERATIONS: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]] = {
    "+=": (operator.add, operator.iadd),
    "-=": (operator.sub, operator.isub),
    "*=": (operator.mul, operator.imul),
    "/=": (operator.truediv, operator.itruediv),
    "//=": (operator.floordiv, operator.ifloordiv),
    "%=": (operator.mod, operator.imod),
    "**=": (operator.pow, operator.ipow),
    "@=": (operator.matmul, operator.imatmul),
    "&=": (operator.and_, operator.iand),
    "|=": (operator.or_, operator.ior),
    "^=": (operator.xor, operator.ixor),
}


def updated(target: Any, symbol: str, value: Any) -> Any:
    """``x = updated(x, "+=", y)`` makes a new tensor, as Paddle does, but extends a list."""
    out_of_place, in_place = _OPERATIONS[symbol]
    if not isinstance(target, Tensor):
        return in_place(target, value)
    casts = symbol[0] in "+-*/%" and not _defaults.since(3, 0)
    result = out_of_place(keeps_dtype(target) if casts else target, value)
    return detached(result) if casts and symbol == "%=" else result


def detached(value: Any) -> Any:
    """The result in ``detached(x % y)``, through which Paddle 2 passes no gradient."""
    return value.detach() if isinstance(value, Tensor) else value


class _View:
    """Passes on whatever a subclass does not define."""

    def __init__(self, viewed: Any) -> None:
        object.__setattr__(self, "_viewed", viewed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._viewed, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._viewed, name, value)

    def __getitem__(self, index: Any) -> Any:
        return self._viewed[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._viewed[index] = value


def _parameters_of(layer: torch.nn.Module) -> dict[str, Tensor]:
    statistics = {name: x for name, x in layer.named_buffers(recurse=False) if name in _STATISTICS}
    for statistic in statistics.values():
        setattr(statistic, _IS_STATISTIC, True)
    return {**dict(layer.named_parameters(recurse=False)), **statistics}


def _buffers_of(layer: torch.nn.Module) -> dict[str, Tensor]:
    found = {name: x for name, x in vars(layer).items() if isinstance(x, Tensor)}
    found.update(layer.named_buffers(recurse=False))
    return {name: x for name, x in found.items() if name not in _parameters_of(layer)}


class _PaddleLayer(_View):
    """Lists BatchNorm's mean and variance among the parameters, which to torch are buffers."""

    def __setattr__(self, name: str, value: Any) -> None:
        _fields.assign_to_layer(self._viewed, name, value)

    def _named(
        self, own: Callable[[Any], dict[str, Tensor]], prefix: str, include_sublayers: bool
    ) -> Iterator[tuple[str, Tensor]]:
        layer, seen = self._viewed, set()
        layers = layer.named_sublayers(prefix, True) if include_sublayers else [(prefix, layer)]
        for path, each in layers:
            for name, x in own(each).items():
                if id(x) not in seen:
                    seen.add(id(x))
                    yield f"{path}.{name}" if path else name, x

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named(_parameters_of, prefix, include_sublayers)

    def parameters(self, include_sublayers: bool = True) -> list[Tensor]:
        return [x for _, x in self.named_parameters("", include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """A tensor that is only an attribute is a buffer too."""
        return self._named(_buffers_of, prefix, include_sublayers)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [x for _, x in self.named_buffers("", include_sublayers)]

    def named_children(self) -> Iterator[tuple[str, Any]]:
        return ((with_dots(name), layer) for name, layer in self._viewed.named_children())

    def state_dict(self, *arguments: Any, **keywords: Any) -> dict[str, Any]:
        """With the parameters themselves, where torch has detached aliases."""
        if _inherits(self._viewed, Layer, "state_dict"):
            keywords["keep_vars"] = True
        return self._viewed.state_dict(*arguments, **keywords)


class _PaddleOptimizer(_View):
    """Gives and takes the state as a .pdopt file has it."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _fields.OF_OPTIMIZERS:
            raise NotImplementedError(
                f"paddle_compat lacks the optimizer's field {name}; give it to the constructor"
            )
        super().__setattr__(name, value)

    def state_dict(self) -> dict[str, Any]:
        return pdopt.written(self._viewed, self._variables())

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        optimizer = self._viewed
        if "param_groups" in state_dict:  # torch's form
            optimizer.load_state_dict(state_dict)
            return
        reading = pdopt.read(optimizer, self._variables(), state_dict)
        # Paddle keeps no state for a parameter without a gradient, and ignores what it cannot use.
        problems = reading.faults + [
            each for each in reading.leftovers if each.startswith(f"missing {SCHEDULE!r}")
        ]
        if problems or len({each.split()[0] for each in reading.leftovers}) > 1:
            lines = "".join(f"\n  {each}" for each in (problems or reading.leftovers)[:10])
            raise RuntimeError(f"paddle_compat: the state dict does not fit the optimizer:{lines}")
        if optimizer.scheduler is not None:
            optimizer.scheduler.set_state_dict(state_dict[SCHEDULE])
            optimizer.set_lr_scheduler(optimizer.scheduler)
        optimizer.state.clear()
        optimizer.state.update(reading.state)

    def _variables(self) -> list[pdopt.Variable]:
        found = []
        for group in self._viewed.param_groups:
            for parameter in group["params"]:
                name = _parameters.variable_name(parameter)
                entry, start = (
                    Entry(name, None, parameter.detach()),
                    self._viewed._initial_state(group),
                )
                found.append(pdopt.Variable(name, entry, parameter, start))
        return found


def by_variable_name(decays: Callable[[str], bool] | None) -> Any:
    """An ``apply_decay_param_fun`` that is given each parameter's Paddle ``name``, not its path."""
    if decays is None:
        return None
    marked = functools.partial(decays)
    setattr(marked, TAKES_VARIABLE_NAMES, True)
    return marked


class missing:
    """Stands for something that we lack, and raises NotImplementedError when that is used.

    It can be imported, passed on, and named in ``isinstance`` or as a base class. The first
    ``waits`` calls in a row give another stand-in, so that a decorator does not fail the import.
    """

    def __init__(self, name: str, waits: int = 0) -> None:
        vars(self).update(_name=name, _waits=waits)

    def _fail(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(f"paddle_compat lacks {self._name}, which this ported code uses")

    __bool__ = __iter__ = __len__ = __str__ = _fail
    __getitem__ = __setattr__ = __enter__ = __exit__ = __array__ = _fail
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        """`typing` compares the parts of an annotation, which must not fail the import."""
        if not (isinstance(other, (type, missing)) or type(other).__module__ == "typing"):
            self._fail()
        return self is other

    def __or__(self, other: object) -> "missing":
        return self

    __ror__ = __or__

    def __call__(self, *arguments: Any, **keywords: Any) -> "missing":
        if not self._waits:
            self._fail()
        return missing(self._name, self._waits - 1)

    def __getattr__(self, name: str) -> "missing":
        if name.startswith("__"):
            raise AttributeError(name)
        return missing(f"{self._name}.{name}")

    def __repr__(self) -> str:
        return f"missing({self._name!r})"

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        members = {"__new__": self._fail, "apply": self._fail}  # a PyLayer is used through `apply`
        return (type(self._name.rpartition(".")[2], (), members),)
