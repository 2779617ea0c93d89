"""What an expression may be, and what Paddle's functions and operators give."""

import enum

import libcst as cst

from paddle_compat import _attributes
from paddle_compat._attributes import words


class Kind(enum.Flag):
    """A set of possibilities, so `|` joins two branches."""

    NOTHING = 0
    FLOATS = enum.auto()  # a tensor of floats
    INTS = enum.auto()  # a tensor of integers
    BOOLS = enum.auto()
    UNLIKELY = enum.auto()  # any tensor, where the source declares a number
    INT = enum.auto()
    REAL = enum.auto()
    SIZES = enum.auto()  # a list of ints, such as a shape
    TENSORS = enum.auto()  # a list or a tuple of tensors
    ARRAY = enum.auto()  # NumPy's
    LAYER = enum.auto()  # one of Paddle's that gives a tensor of floats
    BLOCK = enum.auto()  # one of the file's own layers, whose result holds no integers
    OBJECT = enum.auto()  # anything else
    SHARED = enum.auto()  # not a type: other names may refer to the same object

    INTEGERS = INTS | BOOLS
    TENSOR = FLOATS | INTEGERS | UNLIKELY
    NUMBER = INT | REAL
    # What the source declares to be a number. See Note [What the rewrite may assume].
    SETTING = UNLIKELY | NUMBER | SIZES | LAYER | BLOCK | OBJECT | SHARED
    NO_INTEGERS = SETTING | FLOATS | TENSORS | ARRAY
    UNKNOWN = NO_INTEGERS | INTEGERS

    def may_be(self, other: "Kind") -> bool:
        return bool(self & other)

    def is_only(self, other: "Kind") -> bool:
        return self.may_be(other) and not self & ~other & ~Kind.SHARED


_GIVE_BOOLS = words("""
    all allclose any equal equal_all greater_equal greater_than isclose isfinite isin isinf isnan
    isneginf isposinf isreal less_equal less_than logical_and logical_not logical_or logical_xor
    not_equal signbit
""")
_GIVE_INTS = words("""
    argmax argmin argsort argwhere bucketize count_nonzero histogram multinomial nonzero numel
    randint randperm rank searchsorted sequence_mask tril_indices triu_indices
""")
_GIVE_FLOATS = words("""
    acos asin atan atan2 bmm cos empty erf exp eye full linspace log log10 log1p log2 mean norm
    normal ones rand randn rsqrt sigmoid sin sqrt std tan tanh uniform var zeros
""")
_GIVE_ANY_DTYPE = words("arange bincount einsum to_tensor view view_as where")
_GIVE_TENSORS = words("broadcast_tensors chunk meshgrid split topk unbind unstack")
# Functions and methods whose result is no tensor, or not always a new one.
_GIVE_OTHERS = words("""
    assign backward batch broadcast_shape clear_grad clear_gradient contiguous cpu create_parameter
    cuda cummax cummin dim element_size finfo flops frexp grad gradient iinfo item kthvalue load
    mode ndimension no_grad register_hook save seed summary to tolist unique unique_consecutive
""")
_NOT_TENSOR_PREFIXES = ("get_", "set_", "is_", "in_", "enable_", "disable_")
_NO_PLAIN_LAYER = ("RNN", "LSTM", "GRU", "Cell", "Attention", "Transformer", "List", "Dict")
_PASS_INTEGERS_ON = ("Sequential", "Identity", "Dropout", "latten", "Pad", "Upsampl")
DTYPES = {
    **dict.fromkeys(["float16", "bfloat16", "float32", "float64"], Kind.FLOATS),
    **dict.fromkeys(["uint8", "int8", "int16", "int32", "int64"], Kind.INTS),
    "bool": Kind.BOOLS,
}
BUILTINS = {
    **dict.fromkeys(["len", "int", "bool", "isinstance", "hasattr"], Kind.INT),
    **dict.fromkeys(["float", "round"], Kind.NUMBER),
    **dict.fromkeys(["str", "list", "tuple", "dict", "set", "sorted", "open"], Kind.OBJECT),
    **dict.fromkeys(["super", "type", "repr", "zip", "enumerate", "map"], Kind.OBJECT),
    "range": Kind.SIZES,
}


def takes_floats(path: str) -> bool:
    """Whether a function of Paddle's refuses integers as its first argument."""
    module, _, name = path.rpartition(".")
    if module == "paddle.nn.functional":
        return name not in ("embedding", "one_hot", "sequence_mask") and not _passes_on(name)
    return module == "paddle" and name in ("bmm", "norm", "sqrt", "tanh")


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
    if name in _GIVE_BOOLS or name in _GIVE_INTS:
        return Kind.BOOLS if name in _GIVE_BOOLS else Kind.INTS
    if name in _GIVE_FLOATS:
        return Kind.FLOATS
    if name in _GIVE_ANY_DTYPE or not first.may_be(Kind.TENSOR):
        return Kind.TENSOR
    sums_bools = name == "sum" and first.may_be(Kind.BOOLS)
    found = first & Kind.TENSOR & ~Kind.BOOLS | Kind.INTS if sums_bools else first & Kind.TENSOR
    return found | (Kind.FLOATS if first.may_be(Kind.UNLIKELY) else Kind.NOTHING)


def of_paddle_call(path: str, first: Kind, dtype: Kind | None) -> Kind:
    module, _, name = path.rpartition(".")
    if name[0].isupper() and name != "Tensor":
        is_plain = name != "Layer" and not any(
            w in name for w in _NO_PLAIN_LAYER + _PASS_INTEGERS_ON
        )
        return Kind.LAYER if module == "paddle.nn" and is_plain else Kind.OBJECT
    if path == "paddle.linalg.norm":
        return Kind.FLOATS
    if module == "paddle.nn.functional":
        passed_on = first & Kind.INTEGERS if _passes_on(name) else Kind.NOTHING
        if "max_pool" in name or name.endswith("_") or name.startswith("dropout"):
            return Kind.NO_INTEGERS | passed_on  # a pair, or its own input
        return of_function(name, Kind.FLOATS, dtype) | passed_on
    return of_function(name, first, dtype) if module == "paddle" else Kind.UNKNOWN


def _passes_on(function: str) -> bool:
    """Integers pass through a few of nn.functional's functions."""
    return function in ("pad", "interpolate", "upsample") or function.startswith("dropout")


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
        return Kind.UNKNOWN
    result = of_function(name, receiver, dtype)
    if is_paddles or receiver.is_only(Kind.TENSOR):
        return result
    if name in _ARRAY_METHODS:
        return result | Kind.ARRAY | (Kind.NUMBER if name in _REDUCTIONS else Kind.NOTHING)
    return result | Kind.UNKNOWN  # it may be any object's method, or a sublayer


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
    if container.may_be(Kind.OBJECT | Kind.LAYER):  # the items of a setting are settings
        is_setting = container.may_be(Kind.UNLIKELY) and container.is_only(Kind.SETTING)
        found |= container | Kind.SHARED if is_setting else Kind.UNKNOWN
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
        if not divides and not right.is_only(Kind.REAL):
            found |= left & Kind.INTEGERS
        if not divides and left.may_be(Kind.INT | Kind.ARRAY):
            found |= right & Kind.INTEGERS
    if left.is_only(Kind.TENSOR) or right.is_only(Kind.TENSOR):
        return found or Kind.TENSOR
    if left.is_only(Kind.OBJECT) or right.is_only(Kind.OBJECT):  # a list or a string
        return Kind.OBJECT
    return found | (either & ~Kind.TENSOR) | (Kind.REAL if divides else Kind.NOTHING)


def of_comparison(left: Kind, right: Kind) -> Kind:
    if left.is_only(Kind.TENSOR) or right.is_only(Kind.TENSOR):
        return Kind.BOOLS
    either = left | right
    tensor = Kind.BOOLS if either.may_be(Kind.TENSOR) else Kind.NOTHING
    return Kind.INT | tensor | (either & Kind.ARRAY)
