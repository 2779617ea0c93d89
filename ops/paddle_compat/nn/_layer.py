"""The base class of every layer: a torch module that also has the methods of Paddle's Layer.

Note [Names with dots]
Paddle lets a sublayer be named "block.0", and torch takes every dot in a path for a step down. So
the module is registered as "block__dot__0", which is what torch's own methods and tools see. The
state dict and Paddle's methods have the name with the dot.
"""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.utils.hooks import RemovableHandle
from typing_extensions import Self

from paddle_compat._arguments import Dtype, Ints, torch_dtype
from paddle_compat._arrays import copy_into, to_tensor
from paddle_compat._param_attr import Initializer
from paddle_compat.device import Place, as_device
from paddle_compat.framework import get_default_dtype
from paddle_compat.nn import _parameters
from paddle_compat.nn._parameters import ParamAttrLike

M = TypeVar("M", bound=Module | None)

_DOT = "__dot__"
_WORD_STARTS = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
_PARAMETER_ATTRIBUTES = "_parameter_attributes"  # only in the state that is copied or pickled


def with_dots(path: str) -> str:
    """Paddle's name for one of torch's paths. See Note [Names with dots]."""
    return path.replace(_DOT, ".")


def without_dots(name: str) -> str:
    return name.replace(".", _DOT)


def in_declarative_mode() -> bool:
    """Whether `to_static` is tracing, which here it never is. PaddleNLP imports it from here."""
    return False


class ParametersOf(list[Parameter]):
    """What `Layer.parameters` returns: a list, as in Paddle, that `next` takes too, as in torch."""

    def __init__(self, parameters: Iterable[Parameter] = (), layer: Module | None = None) -> None:
        super().__init__(parameters)
        self.layer = layer
        self._taken = 0

    def __next__(self) -> Parameter:
        if self._taken >= len(self):
            raise StopIteration
        self._taken += 1
        return self[self._taken - 1]

    def __reduce__(self) -> tuple[type, tuple[list[Parameter]]]:
        return list, (list(self),)


def _written_back(change: Callable[..., Any]) -> Callable[..., Any]:
    def method(layers: "_ByDottedNames", *arguments: Any, **keywords: Any) -> Any:
        result = change(layers, *arguments, **keywords)
        layers.modules.clear()
        layers.modules.update({without_dots(name): each for name, each in layers.items()})
        return result

    return method


class _ByDottedNames(dict[str, Module | None]):
    """A layer's sublayers, to read and to change. See Note [Names with dots]."""

    def __init__(self, modules: dict[str, Module | None]) -> None:
        super().__init__({with_dots(name): each for name, each in modules.items()})
        self.modules = modules

    __setitem__, __delitem__ = _written_back(dict.__setitem__), _written_back(dict.__delitem__)
    pop, popitem = _written_back(dict.pop), _written_back(dict.popitem)
    clear = _written_back(dict.clear)
    update, setdefault = _written_back(dict.update), _written_back(dict.setdefault)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Module | None]]]:
        return dict, (dict(self),)


class Layer(Module):
    """A ``torch.nn.Module`` with Paddle's methods. One that both have takes either's arguments.

    Args:
        name_scope: Starts :meth:`full_name`, in place of the class's name.
        dtype: Kept as ``_dtype``. As in Paddle, it does not choose the parameters' dtype.
    """

    _dtype = "float32"

    def __init__(self, name_scope: str | None = None, dtype: Any = "float32") -> None:
        super().__init__()
        if dtype != "float32":
            self._dtype = dtype
        if not torch.compiler.is_compiling():  # counting layers would recompile every call
            self._full_name = self._new_name(name_scope)

    @property
    @torch.jit.unused
    def _helper(self) -> Any:
        """Layers written after Paddle's own ask it for `get_default_dtype()`."""
        return SimpleNamespace(get_default_dtype=get_default_dtype)

    def _new_name(self, name_scope: str | None = None) -> str:
        base_name = name_scope or _WORD_STARTS.sub("_", type(self).__name__).lower()
        return _parameters.unique_name(base_name)

    def full_name(self) -> str:
        """A name that no other layer was built with, such as "conv2d_3"."""
        if "_full_name" not in vars(self):
            self._full_name = self._new_name()
        return self._full_name

    def create_parameter(
        self,
        shape: Ints,
        attr: ParamAttrLike = None,
        dtype: Dtype | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Parameter | None:
        """A new parameter, or None if ``attr`` is False. Assign it to an attribute.

        Without an initializer, a bias starts at zero and any other parameter Xavier-uniform.
        """
        return _parameters.create_for(self, shape, attr, dtype, is_bias, default_initializer)

    def add_parameter(self, name: str, parameter: Parameter | None) -> Parameter | None:
        self.register_parameter(name, parameter)
        return parameter

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        super().register_parameter(name, param)
        _parameters.keep_settings(self, name, param)

    def add_sublayer(self, name: str, sublayer: M) -> M:
        """Registers the sublayer and returns it. The name may have dots, or be an attribute's."""
        if not isinstance(name, str) or not isinstance(sublayer, Module | None):
            raise TypeError(
                f"{_parameters.owner_name(self)}: add_sublayer takes a name and a layer, but was "
                f"given {name!r} and a {type(sublayer).__name__}"
            )
        self._modules[without_dots(name)] = sublayer
        return sublayer

    def register_buffer(  # type: ignore[override]
        self,
        name: str,
        tensor: Tensor | None,
        persistable: bool = True,
        *,
        persistent: bool = True,
    ) -> None:
        """The buffer is in the state dict unless either flag is False."""
        if isinstance(vars(self).get(name), Tensor):  # in Paddle, it is a buffer already
            del vars(self)[name]
        super().register_buffer(name, tensor, persistable and persistent)

    def register_forward_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Calls ``hook(layer, inputs, output)``, whose result replaces the output unless None."""
        return self.register_forward_hook(hook)

    @property
    @torch.jit.unused
    def _sub_layers(self) -> dict[str, Module | None]:
        has_dots = any(_DOT in name for name in self._modules)
        return _ByDottedNames(self._modules) if has_dots else self._modules

    def sublayers(self, include_self: bool = False) -> list[Module]:
        """The layers at every depth, each once."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False, layers_set: set[Module] | None = None
    ) -> Iterator[tuple[str, Module]]:
        for path, layer in self.named_modules(layers_set, prefix):
            if include_self or layer is not self:
                yield with_dots(path), layer

    def parameters(self, include_sublayers: bool = True, *, recurse: bool = True) -> Any:  # type: ignore[override]
        """A list. Unlike Paddle's, it leaves out BatchNorm's statistics, which are buffers."""
        found = super().parameters(include_sublayers and recurse)
        return found if torch.compiler.is_compiling() else ParametersOf(found, self)

    def named_parameters(  # type: ignore[override]
        self,
        prefix: str = "",
        include_sublayers: bool = True,
        remove_duplicate: bool = True,
        *,
        recurse: bool = True,
    ) -> Iterator[tuple[str, Parameter]]:
        return super().named_parameters(prefix, include_sublayers and recurse, remove_duplicate)

    def buffers(self, include_sublayers: bool = True, *, recurse: bool = True) -> Any:  # type: ignore[override]
        found = super().buffers(include_sublayers and recurse)
        return found if torch.compiler.is_compiling() else ParametersOf(found)  # type: ignore[arg-type]

    def named_buffers(  # type: ignore[override]
        self,
        prefix: str = "",
        include_sublayers: bool = True,
        remove_duplicate: bool = True,
        *,
        recurse: bool = True,
    ) -> Iterator[tuple[str, Tensor]]:
        return super().named_buffers(prefix, include_sublayers and recurse, remove_duplicate)

    def clear_gradients(self) -> None:
        """Fills the gradients with zeros, except those of frozen parameters."""
        for parameter in self.parameters():
            if parameter.requires_grad and parameter.grad is not None:
                parameter.grad = parameter.grad.detach().zero_()

    def train(self, mode: bool = True) -> Self:
        """As in Paddle, this sets each sublayer's ``training`` without calling its ``train``."""
        if not isinstance(mode, bool):
            raise ValueError(f"{_parameters.owner_name(self)}: mode must be a bool, not {mode!r}")
        _set_mode(self, mode)
        return self

    def eval(self) -> Self:
        _set_mode(self, False)  # not by `train`, since Paddle code overrides that to call `eval`
        return self

    def to(self, *args: Any, blocking: bool | None = None, **kwargs: Any) -> Self:
        """Also takes Paddle's names, such as ``to("gpu:0", "float16")``."""
        if blocking is not None:
            kwargs["non_blocking"] = not blocking
        return super().to(*map(_for_torch, args), **{k: _for_torch(v) for k, v in kwargs.items()})

    def astype(self, dtype: Dtype) -> Self:
        return self.to(torch_dtype(dtype))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """As in Paddle, a tensor that is only an attribute moves and changes dtype too."""
        tensors = {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}
        vars(self).update({name: fn(each) for name, each in tensors.items()})
        attributes = _parameters.attributes_in(self)
        super()._apply(fn, recurse)
        _parameters.restore_attributes(self, attributes)
        return self

    def state_dict(  # type: ignore[override]
        self,
        destination: dict[str, Any] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        *,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """The parameters and persistable buffers, under Paddle's keys."""
        prefix += structured_name_prefix
        if not include_sublayers:
            own = {} if destination is None else destination
            self._save_to_state_dict(own, prefix, keep_vars)
            return own
        state = super().state_dict(destination=destination, prefix=prefix, keep_vars=keep_vars)  # type: ignore[type-var]
        assert state is not None
        if any(_DOT in name for name in self._modules):  # see Note [Names with dots]
            for key in [key for key in state if key.startswith(prefix)]:
                state[prefix + with_dots(key.removeprefix(prefix))] = state.pop(key)
        return state

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        for name, layer in self._modules.items():
            for key in layer.state_dict() if _DOT in name and layer is not None else ():
                if (dotted := f"{prefix}{with_dots(name)}.{key}") in state_dict:
                    state_dict[f"{prefix}{name}.{key}"] = state_dict.pop(dotted)
        attributes = _parameters.attributes_in(self)
        super()._load_from_state_dict(state_dict, prefix, *rest)
        _parameters.restore_attributes(self, attributes)

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copies in tensors or arrays. As in Paddle, it warns of each that is missing or misshapen.

        :func:`paddle_compat.load_weights` is strict, and also knows the layouts of torch's layers.

        Returns:
            The keys that were not loaded, and those of ``state_dict`` that were not used.
        """
        owner = _parameters.owner_name(self)
        own = self.state_dict(keep_vars=True)
        copies, missing = {}, []
        for key, tensor in own.items():
            name = key if use_structured_name else _parameters.variable_name(tensor)
            value = _as_tensor(owner, name, state_dict.get(name))
            if value is not None and value.shape == tensor.shape:
                copies[name] = tensor, value
                continue
            missing.append(name)
            fault = "is missing" if value is None else f"has the shape {list(value.shape)}"
            message = f"{owner}: {name!r} {fault}, so its {list(tensor.shape)} tensor is not loaded"
            warnings.warn(message, stacklevel=2)
        copy_into(list(copies.values()))
        return missing, [key for key in state_dict if key not in copies]

    set_dict = load_dict = set_state_dict

    def __getstate__(self) -> dict[str, Any]:
        """Lets deepcopy keep the parameters' attributes, and copy a tensor that has a history."""
        state = super().__getstate__()
        computed = {k: v for k, v in state.items() if isinstance(v, Tensor) and not v.is_leaf}
        state.update({name: tensor.detach() for name, tensor in computed.items()})
        state[_PARAMETER_ATTRIBUTES] = _parameters.attributes_in(self)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        _parameters.restore_attributes(self, vars(self).pop(_PARAMETER_ATTRIBUTES, {}))


def _set_mode(layer: Layer, training: bool) -> None:
    layer.training = training
    for child in layer.children():
        if isinstance(child, Layer):
            _set_mode(child, training)
        else:
            child.train(training)


def _for_torch(argument: Any) -> Any:
    """A device or a dtype, in the form that torch's `to` takes."""
    if isinstance(argument, str) and isinstance(getattr(torch, argument, None), torch.dtype):
        return torch_dtype(argument)
    is_paddles = isinstance(argument, Place) or (isinstance(argument, str) and "gpu" in argument)
    return as_device(argument) if is_paddles else argument


def _as_tensor(owner: str, key: str, value: object) -> Tensor | None:
    if isinstance(value, np.ndarray | np.generic):
        return to_tensor(np.asarray(value))
    if not isinstance(value, Tensor | None):
        raise TypeError(
            f"{owner}: {key!r} must be a tensor or an array, not {type(value).__name__}"
        )
    return value
