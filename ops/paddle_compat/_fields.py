"""The fields of Paddle's layers and optimizers, which we keep under other names.

Most of Paddle's layers keep an argument `axis` as `_axis`, and ours keep it as `axis`. So assigning
the first would change nothing here, and assigning the second would change what Paddle leaves alone.
"""

import functools
import inspect
import re
from typing import Any

from paddle_compat import _defaults, nn
from paddle_compat._attributes import words

# Paddle's optimizers read these at each step. We have only `_learning_rate`.
OF_OPTIMIZERS = frozenset([
    "_apply_decay_param_fun", "_beta1", "_beta2", "_centered", "_epsilon", "_grad_clip",
    "_lamb_weight_decay", "_lr_ratio", "_momentum", "_param_groups", "_parameter_list",
    "_regularization_coeff", "_rescale_grad", "_rho", "_use_nesterov", "_weight_decay",
    "regularization",
])  # fmt: skip

# The layers that keep their arguments under the plain names in Paddle too.
_PLAIN = re.compile(
    r"^(Avg|Max)Pool|Pool1D|(?<!NLL)Loss|Dropout|Upsampl|RNN|LSTM|GRU|Transformer|Attention"
    r"|[Ff]latten|[Ff]old|Distance|LocalResponse"
)
# Paddle's fields that are not an argument's name with an underscore, and which its layers read.
_OTHERS = frozenset(["_data_layout", "_is_test", "_pad", "_updated_padding", "divisor"])
_TORCHS = frozenset(["eps"])  # our normalizations also answer to this name
# The settings that Paddle has under both names, and those that it has so from 3.3.
_ALSO_PLAIN = re.compile(r"Transpose\.output_padding")
_ALSO_PLAIN_LATER = re.compile(r"Pad\dD\.(padding|value)|AvgPool\dD\.output_size|\.padding_idx")
# What torch's modules and our layers have, and Paddle's layers lack. 3.3 lacks only the last two.
_NOT_PADDLES = words("""
    _modules add_module cpu cuda double get_buffer get_parameter
    get_submodule half load_state_dict modules named_modules register_forward_hook register_module
    register_parameter requires_grad_ zero_grad compile reset_parameters
""")
_ASSIGNED = "_paddle_compat_assigned"  # a layer's attribute: the fields that the source has set
_ABSENT = object()


@functools.cache
def _arguments(layer_class: type) -> frozenset[str]:
    return frozenset(inspect.signature(layer_class).parameters) - {"name", "weight", "dtype"}


@functools.cache
def names() -> frozenset[str]:
    """Every field whose assignment may need `assign_to_layer`, or be refused."""
    classes = [each for each in vars(nn).values() if isinstance(each, type)]
    layers: list[type] = [each for each in classes if issubclass(each, nn.Layer)]
    plain = {name for each in layers for name in _arguments(each)}
    return OF_OPTIMIZERS | _OTHERS | _TORCHS | plain | {f"_{name}" for name in plain}


def may_be_ours_alone(name: str) -> bool:
    return name in _NOT_PADDLES or (name in names() and not name.startswith("_"))


def _our_class(layer: nn.Layer) -> type:
    return next(each for each in type(layer).__mro__ if each.__module__.startswith("paddle_compat"))


def _is_setting(layer: nn.Layer, name: str) -> bool:
    """Whether it names an argument that we keep under one name, and Paddle under another."""
    ours, argument = _our_class(layer), name.removeprefix("_")
    value = getattr(layer, argument, _ABSENT)
    is_known = argument in _arguments(ours) or name in _TORCHS
    has_ksize = name == "kernel_size" and re.search("Pool[23]D", ours.__name__)
    is_plain = _PLAIN.search(ours.__name__) and not has_ksize
    return is_known and value is not _ABSENT and not callable(value) and not is_plain


def is_ours_alone(layer: nn.Layer, name: str) -> bool:
    """Whether `hasattr` would find the name here, and not in Paddle.

    A setting counts only in our own classes, as a subclass may have assigned it.
    """
    ours, is_later = _our_class(layer), _defaults.since(3, 3)
    if name in vars(layer).get(_ASSIGNED, ()):
        return False
    if name not in _NOT_PADDLES:
        field = f"{ours.__name__}.{name}"
        has_both = _ALSO_PLAIN.search(field) or (is_later and _ALSO_PLAIN_LATER.search(field))
        is_exact = type(layer) is ours and not name.startswith("_")
        return is_exact and _is_setting(layer, name) and not has_both
    members = (layer._modules, layer._parameters, layer._buffers, vars(layer).keys() - {"_modules"})
    is_inherited = getattr(type(layer), name, None) is getattr(ours, name, None)
    is_lacking = name in ("compile", "reset_parameters") or not is_later
    return is_lacking and is_inherited and not any(name in each for each in members)


def assign_to_layer(layer: nn.Layer, name: str, value: Any) -> None:
    """With the effect that it has in Paddle, or else it raises NotImplementedError."""
    ours, argument = _our_class(layer), name.removeprefix("_")
    is_unread = name == "_padding" and ours.__name__ in ("Conv2D", "Conv3D")
    if name in _OTHERS and _arguments(ours) & {"data_format", "data_layout"}:
        raise NotImplementedError(f"paddle_compat lacks the field {name} of nn.{ours.__name__}")
    if _is_setting(layer, name):
        if name != argument and not is_unread:
            setattr(layer, argument, value)
        elif not _is_same(getattr(layer, argument), value):
            raise NotImplementedError(
                f"paddle_compat: assigning {name} would change this nn.{ours.__name__}, and in "
                "Paddle it does not; remove the assignment, or use another name"
            )
        vars(layer)[_ASSIGNED] = tuple({name, *vars(layer).get(_ASSIGNED, ())})
    setattr(layer, name, value)


def _is_same(old: Any, new: Any) -> bool:
    """One number stands for a list of it."""
    olds, news = (list(each) if isinstance(each, (list, tuple)) else [each] for each in (old, new))
    return olds == news or all(first == second for first in olds for second in news)
