"""Paddle's properties and methods for a torch tensor, and for a size that stands for one."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from paddle_compat import _attributes, _defaults, device, tensor
from paddle_compat._arguments import torch_dtype
from paddle_compat.framework.io import EagerParamBase
from paddle_compat.nn import _parameters
from paddle_compat.ported import _gradients
from paddle_compat.ported._indexing import select
from paddle_compat.tensor import to_tensor

_REQUIRES_GRAD = "_paddle_compat_requires_grad"  # an attribute that we give a tensor
_OF_NUMBERS = frozenset([*dir(int), *dir(float)])


def for_numpy(value: Any) -> Any:
    """The argument in ``np.array(for_numpy(x))``: a tensor becomes an array, from any device."""
    return PaddleTensor(value).numpy() if isinstance(value, Tensor) else value


def for_text(value: Any) -> Any:
    """The argument in ``str(for_text(x.dtype))``, which gives "paddle.float32"."""
    return str(value).replace("torch", "paddle") if isinstance(value, torch.dtype) else value


class _Sizes(list[int]):
    """From Paddle 3.3, a shape also equals a tuple."""

    def __eq__(self, other: object) -> bool:
        return list(self) == (list(other) if isinstance(other, (list, tuple)) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _Sizes(item) if isinstance(index, slice) else item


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
            _gradients.stop(self._x)
        else:
            _gradients.let_pass(self._x)

    def __getattr__(self, name: str) -> Any:
        function = None if name.startswith("_") else getattr(tensor, name, None)
        if callable(function):
            return lambda *arguments, **keywords: function(self._x, *arguments, **keywords)
        if _attributes.differs(name):
            raise AttributeError(f"paddle_compat lacks the tensor attribute {name!r}")
        return getattr(self._x, name)

    def __getitem__(self, index: Any) -> Tensor:
        return select(self._x, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        x = self._x
        positions = torch.arange(x.numel(), device=x.device).view(x.shape)
        x[torch.unravel_index(select(positions, index), x.shape)] = value

    @property
    def shape(self) -> list[int]:
        return _Sizes(self._x.shape) if _defaults.since(3, 3) else list(self._x.shape)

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


class PaddleNumber:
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
    _gradients.stop(x)
    x.data = source
