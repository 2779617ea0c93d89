"""What an expression may be, and what Paddle's functions and operators give."""

import enum

import libcst as cst

from paddle_compat import _attributes
from paddle_compat._attributes import words


class Kind(enum.Flag):
    """A set of possibilities, so `|` joins two branches."""

    NOTHING = 0
    FLOATS = enum.auto()  # a tensor of floats
    INTEGERS = enum.auto()  # a tensor of integers or bools
    UNLIKELY = enum.auto()  # a tensor where a setting is usual, as in a constructor's argument
    INT = enum.auto()
    REAL = enum.auto()
    SIZES = enum.auto()  # a list of ints, such as a shape
    TENSORS = enum.auto()  # a list or a tuple of tensors
    ARRAY = enum.auto()  # NumPy's
    LAYER = enum.auto()  # one of Paddle's that gives a tensor of floats
    OBJECT = enum.auto()  # anything else
    SHARED = enum.auto()  # not a type: other names may refer to the same object

    TENSOR = FLOATS | INTEGERS | UNLIKELY
    NUMBER = INT | REAL
    # These two are assumed, and not proved. See Note [What the rewrite may assume].
    SETTING = UNLIKELY | NUMBER | SIZES | LAYER | OBJECT | SHARED
    NO_INTEGERS = SETTING | FLOATS | TENSORS | ARRAY
    UNKNOWN = NO_INTEGERS | INTEGERS

    def may_be(self, other: "Kind") -> bool:
        return bool(self & other)

    def is_only(self, other: "Kind") -> bool:
        return self.may_be(other) and not self & ~other & ~Kind.SHARED


_GIVE_INTEGERS = words("""
    all any argmax argmin argsort bincount bucketize count_nonzero equal equal_all greater_equal
    greater_than isclose isfinite isinf isnan less_equal less_than logical_and logical_not
    logical_or logical_xor multinomial nonzero not_equal numel randint randperm searchsorted
    sequence_mask
""")
_GIVE_FLOATS = words("""
    acos asin atan atan2 bmm cos einsum empty erf exp eye full linspace log log10 log1p log2 matmul
    mean mm norm normal ones rand randn rsqrt sigmoid sin sqrt std tan tanh uniform var zeros
""")
_GIVE_TENSORS = words("broadcast_tensors chunk meshgrid split topk unbind unstack")
# Functions and methods whose result is no tensor, or not always a new one.
_GIVE_OTHERS = words("""
    assign backward batch broadcast_shape clear_grad clear_gradient contiguous cpu create_parameter
    cuda cummax cummin dim element_size finfo flops frexp grad gradient iinfo item kthvalue load
    mode ndimension no_grad register_hook save seed summary to tolist unique unique_consecutive
""")
_NOT_TENSOR_PREFIXES = ("get_", "set_", "is_", "in_", "enable_", "disable_")
_NO_PLAIN_LAYER = ("RNN", "LSTM", "GRU", "Cell", "Attention", "Transformer", "List", "Dict")
_PASS_ANYTHING_ON = ("Sequential", "Identity", "Layer", "Flatten")
DTYPES = {
    **dict.fromkeys(["float16", "bfloat16", "float32", "float64"], Kind.FLOATS),
    **dict.fromkeys(["bool", "uint8", "int8", "int16", "int32", "int64"], Kind.INTEGERS),
}
BUILTINS = {
    **dict.fromkeys(["len", "int", "bool", "isinstance", "hasattr"], Kind.INT),
    **dict.fromkeys(["float", "round"], Kind.NUMBER),
    **dict.fromkeys(["str", "list", "tuple", "dict", "set", "sorted", "open"], Kind.OBJECT),
    **dict.fromkeys(["super", "type", "repr", "zip", "enumerate", "map"], Kind.OBJECT),
    "range": Kind.SIZES,
}


# Words in the name of a variable that is assumed to be no integer tensor.
FLOAT_WORDS = ("attn", "feat", "iou", "logit", "loss", "metric", "prob", "score")


def takes_floats(path: str) -> bool:
    """Whether a function of Paddle's refuses integers as its first argument."""
    module, _, name = path.rpartition(".")
    if module == "paddle.nn.functional":
        return name not in ("embedding", "interpolate", "one_hot", "pad", "sequence_mask")
    return module == "paddle" and name in ("bmm", "matmul", "mean", "norm", "sqrt", "tanh")


def of_function(name: str, first: Kind, dtype: Kind | None) -> Kind:
    """The result of `paddle.name` or of that method. `dtype` is that of an argument, if any."""
    if name == "shape":
        return Kind.SIZES
    if name in _GIVE_TENSORS:
        return Kind.TENSORS
    if name in _GIVE_OTHERS or name.startswith(_NOT_TENSOR_PREFIXES) or name.endswith("_"):
        return Kind.UNKNOWN
    if dtype is not None:
        return dtype
    if name in _GIVE_INTEGERS:
        return Kind.INTEGERS
    if name in _GIVE_FLOATS:
        return Kind.FLOATS
    if name in ("arange", "to_tensor", "where") or not first.may_be(Kind.TENSOR):
        return Kind.TENSOR
    return first & Kind.TENSOR | (Kind.FLOATS if first.may_be(Kind.UNLIKELY) else Kind.NOTHING)


def of_paddle_call(path: str, first: Kind, dtype: Kind | None) -> Kind:
    module, _, name = path.rpartition(".")
    if name[0].isupper() and name != "Tensor":
        is_plain = name not in _PASS_ANYTHING_ON and not any(w in name for w in _NO_PLAIN_LAYER)
        return Kind.LAYER if module == "paddle.nn" and is_plain else Kind.OBJECT
    if path == "paddle.linalg.norm":
        return Kind.FLOATS
    if module == "paddle.nn.functional":
        if "max_pool" in name or name.endswith("_") or name.startswith("dropout"):
            return Kind.NO_INTEGERS  # a pair, or its own input
        return of_function(name, Kind.FLOATS, dtype) | (first & Kind.INTEGERS & _keeps(name))
    return of_function(name, first, dtype) if module == "paddle" else Kind.UNKNOWN


def _keeps(function: str) -> Kind:
    """Integers pass through a few of nn.functional's functions."""
    return Kind.INTEGERS if function in ("pad", "interpolate") else Kind.NOTHING


def is_array(kind: Kind) -> bool:
    """Or one of NumPy's scalars."""
    return kind.may_be(Kind.ARRAY) and kind.is_only(Kind.ARRAY | Kind.NUMBER)


def of_method(name: str, receiver: Kind, dtype: Kind | None, is_paddles: bool) -> Kind:
    """`is_paddles` says that the name or the arguments rule out an array."""
    if name == "numpy":
        return Kind.ARRAY
    if name == "item":
        return Kind.NUMBER
    if name in ("format", "join", "tolist", "keys", "items", "strip", "lower", "upper"):
        return Kind.OBJECT
    if is_array(receiver):
        return Kind.ARRAY | Kind.NUMBER
    if name not in _attributes.METHODS and name not in _attributes.SAME:
        return Kind.UNKNOWN
    if not receiver.may_be(Kind.TENSOR | Kind.NUMBER | Kind.SIZES):
        return Kind.NO_INTEGERS
    result = of_function(name, receiver, dtype)
    if is_paddles or receiver.is_only(Kind.TENSOR):
        return result
    if name in _ARRAY_METHODS:
        return result | Kind.ARRAY | (Kind.NUMBER if name in _REDUCTIONS else Kind.NOTHING)
    return result | Kind.NO_INTEGERS  # it may be any object's method, or a sublayer


_REDUCTIONS = words("all any argmax argmin dot max mean min prod std sum trace var")
_ARRAY_METHODS = _REDUCTIONS | words("""
    argsort astype clip cumprod cumsum diagonal flatten nonzero reshape round squeeze take transpose
""")
# No array, string or container has these, and they are unlikely names for a sublayer.
TENSOR_METHODS = words("""
    abs cast chunk clone cos detach exp expand_as flip gather_nd matmul numel pow rsqrt sin sqrt
    tile topk unbind unsqueeze
""")


def of_element(container: Kind) -> Kind:
    """Of one item, by an index or by iteration."""
    found = container & (Kind.TENSOR | Kind.ARRAY)
    if container.may_be(Kind.SIZES):
        found |= Kind.INT
    if container.may_be(Kind.ARRAY):
        found |= Kind.NUMBER
    if container.may_be(Kind.OBJECT | Kind.LAYER):
        # What is assumed of a value, such as of a sublayer's result, is assumed of its items.
        found |= container | Kind.SHARED if container.may_be(Kind.UNLIKELY) else Kind.UNKNOWN
    elif container.may_be(Kind.TENSORS):
        found |= Kind.TENSOR | Kind.SHARED
    return found or Kind.UNKNOWN


def of_operation(operator: cst.CSTNode, left: Kind, right: Kind) -> Kind:
    """Of arithmetic, which always makes a new object."""
    either = (left | right) & ~Kind.SHARED
    divides = isinstance(operator, (cst.Divide, cst.DivideAssign))
    found = Kind.NOTHING
    if either.may_be(Kind.TENSOR):
        found |= either & (Kind.FLOATS | Kind.UNLIKELY)
        if either.may_be(Kind.INTEGERS) and (divides or either.may_be(Kind.REAL)):
            found |= Kind.FLOATS
        stays = left.may_be(Kind.INTEGERS) and not right.is_only(Kind.REAL)
        if not divides and (stays or (left.may_be(Kind.INT) and right.may_be(Kind.INTEGERS))):
            found |= Kind.INTEGERS
    if left.is_only(Kind.TENSOR) or right.is_only(Kind.TENSOR):
        return found or Kind.TENSOR
    if left.is_only(Kind.OBJECT) or right.is_only(Kind.OBJECT):  # a list or a string
        return Kind.OBJECT
    return found | (either & ~Kind.TENSOR) | (Kind.REAL if divides else Kind.NOTHING)


def of_comparison(left: Kind, right: Kind) -> Kind:
    if left.is_only(Kind.TENSOR) or right.is_only(Kind.TENSOR):
        return Kind.INTEGERS
    either = left | right
    tensor = Kind.INTEGERS if either.may_be(Kind.TENSOR) else Kind.NOTHING
    return Kind.INT | tensor | (either & Kind.ARRAY)
