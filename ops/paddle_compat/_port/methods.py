"""Edits the uses of tensors' methods and properties. See Note [What the rewrite may assume].

A use stays as it is if torch's attribute means the same for these arguments. Otherwise it becomes
torch's own spelling, or Paddle's function if the receiver is a tensor for certain, or else goes
through `as_paddle`.
"""

from collections.abc import Callable

import libcst as cst
import torch

from paddle_compat import _attributes, _fields
from paddle_compat._port import kinds, names, syntax
from paddle_compat._port.edits import Edits
from paddle_compat._port.kinds import Kind
from paddle_compat._port.syntax import is_name, literal
from paddle_compat.ported._tensors import PaddleTensor

_FROM_SHAPES = Kind.NUMBER | Kind.SIZES  # in Paddle, `paddle.shape` gives tensors
_CASTS = {"float32": "float", "float64": "double", "int64": "long", "int32": "int", "bool": "bool"}
_ARRAY_PACKAGES = {"numpy", "cv2", "PIL", "scipy"}
_ARRAY_MAKERS = {
    f"numpy.{name}"
    for name in ("array", "asarray", "empty_like", "full_like", "ones_like", "zeros_like")
}
_LOOKUP_MAKERS = ("operator.attrgetter", "operator.methodcaller")
_STATE_METHODS = (
    *("parameters", "named_parameters", "buffers", "named_buffers", "named_children"),
    *("state_dict", "set_state_dict"),
)
_OPERATIONS = (cst.BinaryOperation, cst.Comparison, cst.ComparisonTarget)


def edit(edits: Edits, node: cst.CSTNode) -> None:
    if isinstance(node, cst.Attribute) and node in edits.facts.kinds:  # and not in an import
        _edit_attribute(edits, node)
    elif isinstance(node, cst.Call) and is_name(node.func, "getattr", "setattr", "hasattr"):
        _edit_lookup(edits, node)
    elif isinstance(node, cst.Call) and edits.facts.paths.get(node.func) in _ARRAY_MAKERS:
        _edit_array_maker(edits, node)
    elif isinstance(node, cst.Call) and edits.facts.paths.get(node.func) in _LOOKUP_MAKERS:
        name = edits.helper(edits.facts.paths[node.func].removeprefix("operator."))
        edits.change(node, lambda new: new.with_changes(func=cst.Name(name)))
    elif (function := _decay_function_in(node)) and not is_name(function, "None"):
        edits.wrap(function, "by_variable_name")


def _decay_function_in(node: cst.CSTNode) -> cst.CSTNode | None:
    """The value that is given by that keyword, or put into a dict of options under that key."""
    if isinstance(node, cst.Arg):
        key = syntax.dotted(node.keyword)
    elif isinstance(node, cst.DictElement):
        key = literal(node.key)
    elif isinstance(node, cst.Assign) and isinstance(item := node.targets[0].target, cst.Subscript):
        key = literal(getattr(item.slice[0].slice, "value", None))
    else:
        return None
    return node.value if key == "apply_decay_param_fun" else None


def _is_method(edits: Edits, name: str) -> bool:
    is_newer = name in _attributes.METHODS_SINCE_3 and not edits.is_paddle_2
    return is_newer or name in _attributes.METHODS


def _edit_lookup(edits: Edits, node: cst.Call) -> None:
    """`getattr(x, "split")`, and the same with a name that is computed."""
    given = syntax.positional(node)
    if len(given) < 2:
        return
    name, owner = literal(given[1]), edits.facts.kind(given[0])
    differs = name is None or name in _attributes.PROPERTIES or _is_method(edits, name)
    is_field = name is None or _fields.may_be_ours_alone(name)
    if (differs and owner.may_be(Kind.TENSOR)) or (is_field and _may_be_paddles(edits, given[0])):
        edits.wrap(given[0], "attributes_of")


def _edit_array_maker(edits: Edits, node: cst.Call) -> None:
    """`np.array(x)` takes any of Paddle's tensors, but not torch's on a GPU or with a gradient."""
    facts = edits.facts
    for source in syntax.positional(node)[:1]:
        kind, has_tensors = facts.kind(source), facts.function(node) in facts.with_tensors
        would_share = facts.paths[node.func] == "numpy.asarray"
        if kind.is_only(Kind.TENSOR) or (kind.may_be(Kind.TENSOR) and (has_tensors or would_share)):
            edits.wrap(source, "for_numpy")


def _edit_attribute(edits: Edits, node: cst.Attribute) -> None:
    facts, name = edits.facts, node.attr.value
    receiver, call = facts.kind(node.value), facts.call_of(node)
    if call and name in _STATE_METHODS:
        _edit_state(edits, node, call)
    elif node in facts.stores and name in _fields.names() and _may_be_paddles(edits, node.value):
        if name in _fields.OF_OPTIMIZERS and _is_optimizer(node.value):
            edits.report(node, f"lacks the optimizer's field {name}")
        edits.wrap(node.value, "as_paddle")
    elif receiver.is_only(_FROM_SHAPES):
        if call and (_is_method(edits, name) or name in _attributes.SAME):
            edits.wrap(node.value, "as_paddle")
    elif not receiver.may_be(Kind.TENSOR):
        return
    elif name == "dtype":
        if _becomes_text(edits, node):
            edits.wrap(node, "for_text")
    elif name in _attributes.PROPERTIES:
        if not call:
            _edit_property(edits, node)
    elif _is_method(edits, name):
        _edit_method(edits, node, call)
    elif receiver.is_only(Kind.TENSOR):
        is_private = name.startswith("_") and not name.endswith("__") and call
        if is_private or name in _attributes.INTERNALS:
            edits.report(node, f"lacks the tensor attribute {name}")
            if node not in facts.stores:
                edits.wrap(node.value, "as_paddle")


def _may_be_paddles(edits: Edits, node: cst.CSTNode) -> bool:
    """Whether it may be one of Paddle's own layers or optimizers, or of a subclass of one."""
    facts = edits.facts
    if not is_name(node, "self"):
        return node not in facts.paths and facts.kind(node).may_be(Kind.LAYER | Kind.OBJECT)
    owners = [each for each in facts.ancestors(node) if isinstance(each, cst.ClassDef)]
    return bool(owners) and _extends_paddles(edits, owners[0])


def _extends_paddles(edits: Edits, owner: cst.ClassDef) -> bool:
    """Directly, or through the classes before it in the file."""
    body = edits.module.body
    earlier = body[: body.index(owner)] if owner in body else body
    classes = {each.name.value: each for each in earlier if isinstance(each, cst.ClassDef)}
    for base in owner.bases:
        path, name = edits.facts.paddle_path(base.value) or "", syntax.dotted(base.value) or ""
        is_plain = path.endswith((".Layer", ".Sequential", "LRScheduler", ".Optimizer"))
        if path.startswith(("paddle.nn.", "paddle.optimizer.")) and not is_plain:
            return True
        if name in classes and _extends_paddles(edits, classes[name]):
            return True
    return False


def _becomes_text(edits: Edits, node: cst.CSTNode) -> bool:
    call = edits.facts.call_taking(node)
    if call is None:
        return isinstance(edits.facts.parents[node], cst.FormattedStringExpression)
    return is_name(call.func, "str") or is_name(getattr(call.func, "attr", None), "format")


def _edit_state(edits: Edits, node: cst.Attribute, call: cst.Call) -> None:
    """An optimizer's state has another form here, and a layer's parameters lack its statistics."""
    facts = edits.facts
    if isinstance(node.value, cst.Call) and is_name(node.value.func, "super"):
        return
    name, taker = node.attr.value, facts.call_taking(call)
    path = (facts.paddle_path(taker.func) or "") if taker else ""
    if name == "parameters":  # an optimizer has no use for statistics
        keyword = getattr(facts.parents[call], "keyword", None)
        is_same = path.startswith("paddle.optimizer.") or is_name(keyword, "parameters")
    else:
        is_copied = name == "set_state_dict" or (name == "state_dict" and path == "paddle.save")
        is_same = is_copied and _is_model(node.value)
    if not is_same:
        edits.wrap(node.value, "as_paddle")


def _is_optimizer(node: cst.CSTNode) -> bool:
    """By its name, so only where one that is missed gets a helper."""
    return "opt" in syntax.code(node).lower()


def _is_model(node: cst.CSTNode) -> bool:
    """The same."""
    return syntax.code(node).lower().endswith(("model", "net", "network", "layer"))


def _rename(edits: Edits, node: cst.Attribute, name: str) -> None:
    edits.change(node, lambda new: new.with_changes(attr=cst.Name(name)))


def _edit_property(edits: Edits, node: cst.Attribute) -> None:
    facts, name = edits.facts, node.attr.value
    is_tensor = facts.kind(node.value).is_only(Kind.TENSOR)
    if node in facts.stores:
        is_same = name in ("shape", "size", "place") or (name == "data" and not edits.is_paddle_2)
        if is_same or _rebinds(edits, node):
            return
    elif name == "shape":
        if _takes_any_sequence(edits, node):
            return
        if is_tensor and edits.is_paddle_2:
            edits.change(node, lambda new: syntax.call_on("list", new))
            return
    elif name == "size" and is_tensor:
        _rename(edits, node, "numel")
        edits.change(node, lambda new: syntax.in_place_of(new, cst.Call(syntax.bare(new))))
        return
    elif name == "data" and not edits.is_paddle_2:
        return
    edits.wrap(node.value, "as_paddle")


def _takes_any_sequence(edits: Edits, node: cst.CSTNode) -> bool:
    """Whether a shape is used so that torch's tuple serves as well as Paddle's list."""
    facts = edits.facts
    user = facts.parents[node]
    if isinstance(user, cst.Subscript):
        is_slice = isinstance(user.slice[0].slice, cst.Slice)
        return user not in facts.stores and (not is_slice or _takes_any_sequence(edits, user))
    if isinstance(user, cst.Assign):
        return all(isinstance(each.target, syntax.DISPLAYS) for each in user.targets)
    if isinstance(user, (cst.For, cst.CompFor, cst.StarredElement)):
        return True
    if isinstance(user, cst.Comparison | cst.ComparisonTarget):
        return False
    call = facts.call_taking(node)
    if call is None:
        return False
    path = facts.paths.get(call.func, "")
    method = call.func.attr.value if isinstance(call.func, cst.Attribute) else ""
    return (
        bool(getattr(user, "star", ""))
        or path.startswith(("paddle.", "numpy.", "math."))
        or is_name(call.func, "len", "list", "tuple", "zip", "enumerate", "min", "max")
        or method in ("reshape", "expand", "broadcast_to", "tile")
    )


def _rebinds(edits: Edits, node: cst.Attribute) -> bool:
    """Writes `x = x.detach()` for `x.stop_gradient = True`, if no other name can see `x`."""
    facts = edits.facts
    statement = facts.parents[facts.parents[node]]
    if not (
        isinstance(node.value, cst.Name)
        and _stops_gradient(statement, node)
        and not facts.kind(node.value).may_be(Kind.SHARED)
    ):
        return False
    name = node.value.value
    if any(syntax.dotted(each) in (f"{name}.grad", f"{name}.gradient") for each in facts.kinds):
        return False
    # If the gradient is ever let through again, the tensor has to remember where it came from.
    for other in facts.stores:
        is_same = syntax.dotted(other) == syntax.dotted(node)
        is_same = is_same and facts.function(other) is facts.function(node)
        if is_same and not _stops_gradient(facts.parents[facts.parents[other]], other):
            return False
    target, value = cst.AssignTarget(cst.Name(name)), syntax.expression(f"{name}.detach()")
    edits.change(statement, lambda new: new.with_changes(targets=[target], value=value))
    return True


def _stops_gradient(statement: cst.CSTNode, target: cst.CSTNode) -> bool:
    if not (isinstance(statement, cst.Assign) and len(statement.targets) == 1):
        return False
    is_flag = isinstance(target, cst.Attribute) and target.attr.value == "stop_gradient"
    return is_flag and statement.targets[0].target is target and is_name(statement.value, "True")


def _edit_method(edits: Edits, node: cst.Attribute, call: cst.Call | None) -> None:
    facts, name = edits.facts, node.attr.value
    is_tensor = facts.kind(node.value).is_only(Kind.TENSOR)
    if node in facts.stores:
        return
    if call is None:  # as in `map(x.clip, bounds)`, but more often some other object's field
        is_field = isinstance(facts.parents[node], (cst.Attribute, cst.Subscript, *_OPERATIONS))
        if is_tensor or (hasattr(torch.Tensor, name) and not is_field):
            edits.wrap(node.value, "as_paddle")
        return
    if not is_tensor and _is_another_types(edits, node, call):
        return
    if not syntax.has_stars(call) and name in _NATIVE and _NATIVE[name](edits, node, call):
        return
    name = "cast" if name == "astype" and edits.is_paddle_2 else name
    is_ours = hasattr(PaddleTensor, name)
    if not (is_ours or names.exists(f"paddle.tensor.{name}")):
        condition = "" if is_tensor else ", which matters if this is a tensor"
        edits.report(node, f"lacks the tensor method {name}{condition}")
    elif (
        is_tensor
        and edits.has_paddle
        and _is_one_line(node)
        and not is_ours
        and names.exists(f"paddle.{name}")
    ):
        edits.change(call, lambda new: _as_function(new, f"paddle.{name}"))
        return
    edits.wrap(node.value, "as_paddle")


def _is_one_line(node: cst.CSTNode) -> bool:
    return "\n" not in syntax.code(node)


def _as_function(call: cst.Call, function: str) -> cst.BaseExpression:
    assert isinstance(call.func, cst.Attribute)
    new = syntax.call_on(function, call.func.value, call.args)
    if call.args and not call.whitespace_before_args.empty:  # the arguments start on the next line
        comma = cst.Comma(whitespace_after=call.whitespace_before_args)
        new = new.with_changes(args=[new.args[0].with_changes(comma=comma), *new.args[1:]])
    return syntax.in_place_of(call, new)


def _is_another_types(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    """Whether the call would make no sense on a tensor, or would raise on one of torch's."""
    name, given = node.attr.value, syntax.positional(call)
    if name == "split":
        return not call.args or (bool(given) and isinstance(literal(given[0]), str))
    if name == "sort":
        return isinstance(edits.facts.parents[call], cst.Expr)
    if name == "clear_grad":
        return _is_optimizer(node.value)
    if name == "scale":
        return "scaler" in syntax.code(node.value).lower()
    return name in ("values", "indices") or (
        name == "add" and isinstance(edits.facts.parents[call], cst.Expr)
    )


# Each of these says whether torch's own method serves, and edits its spelling if need be.
_Rule = Callable[[Edits, cst.Attribute, cst.Call], bool]


def _only(call: cst.Call, keyword: str = "") -> cst.BaseExpression | None:
    """The argument of a call that has one, by position or with this keyword."""
    if len(call.args) == 1 and (
        call.args[0].keyword is None or is_name(call.args[0].keyword, keyword)
    ):
        return call.args[0].value
    return None


def _drop_keyword(edits: Edits, call: cst.Call) -> None:
    default = cst.MaybeSentinel.DEFAULT
    edits.change(call.args[0], lambda new: new.with_changes(keyword=None, equal=default))


def _reshape(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    """In Paddle a 0 copies a size. One that is computed makes torch raise."""
    shape = _only(call, "shape")
    if isinstance(shape, syntax.DISPLAYS):
        return all(literal(each.value) != 0 for each in shape.elements)
    is_shape = isinstance(shape, cst.Attribute) and shape.attr.value == "shape"
    return is_shape or len(syntax.positional(call)) > 1


def _transpose(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    if len(syntax.positional(call)) > 1 or not call.args:
        return True
    order = _only(call, "perm")
    if not (isinstance(order, syntax.DISPLAYS) and order.elements):
        return False
    if not (call.args[0].keyword or _is_likely_a_tensor(edits, node.value)):
        return False
    _rename(edits, node, "permute")
    if not _is_one_line(order) or any(isinstance(n, cst.StarredElement) for n in order.elements):
        _drop_keyword(edits, call)
        return True

    def spread(new: cst.Call) -> cst.Call:
        last = new.args[0]
        *axes, end = [each.value for each in last.value.elements]  # type: ignore[attr-defined]
        final = cst.Arg(end, comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
        return new.with_changes(args=[*map(cst.Arg, axes), final])

    edits.change(call, spread)
    return True


def _is_likely_a_tensor(edits: Edits, node: cst.CSTNode) -> bool:
    """For a method that an array has too. A layer's `forward` is not given arrays."""
    facts = edits.facts
    if not facts.kind(node).may_be(Kind.ARRAY):
        return True
    function = facts.function(node)
    if function not in facts.with_tensors:
        return False
    makes_arrays = any(kinds.is_array(facts.kind(each)) for each in syntax.descendants(function))
    is_forward = is_name(getattr(function, "name", None), "forward")
    return not makes_arrays and (is_forward or not facts.imported & _ARRAY_PACKAGES)


def _flatten(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    def renamed(argument: cst.Arg) -> cst.Arg:
        name = "start_dim" if is_name(argument.keyword, "start_axis") else "end_dim"
        return argument.with_changes(keyword=cst.Name(name))

    for each in call.args:
        if is_name(each.keyword, "start_axis", "stop_axis"):
            edits.change(each, renamed)
    return True


def _reduction(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    """torch takes `axis` for `dim`. It has no `keepdim` without one, and no dtypes by name."""
    given, named = syntax.positional(call), syntax.keywords(call)
    axis = given[0] if given else named.get("axis")
    if not call.args:
        return True
    return len(given) <= 1 and named.keys() <= {"axis", "keepdim"} and _is_plain_axis(edits, axis)


def _is_plain_axis(edits: Edits, axis: cst.CSTNode | None) -> bool:
    if isinstance(axis, syntax.DISPLAYS):
        return bool(axis.elements)
    return axis is not None and edits.facts.kind(axis).is_only(Kind.INT)


def _one_axis(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    axis = _only(call, "axis")
    if axis is None:
        return not call.args
    return edits.facts.kind(axis).is_only(Kind.INT)


def _tile(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    return isinstance(_only(call), syntax.DISPLAYS)


def _one_operand(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    return _only(call) is not None


def _no_arguments(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    return not call.args


def _pow(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    """Paddle casts the exponent of an integer tensor to an integer."""
    exponent = _only(call)
    is_whole = isinstance(literal(exponent), int)
    return is_whole or (
        exponent is not None and not edits.facts.kind(node.value).may_be(Kind.INTEGERS)
    )


def _cast(edits: Edits, node: cst.Attribute, call: cst.Call) -> bool:
    """Paddle copies even if the dtype stays. That cannot show if either tensor is never kept."""
    facts, dtype = edits.facts, _only(call, "dtype")
    taker = facts.call_taking(call)
    is_unseen = (
        isinstance(node.value, _OPERATIONS)
        or isinstance(facts.parents[call], _OPERATIONS)
        or (taker is not None and (facts.paddle_path(taker.func) or "_")[-1] != "_")
    )
    if not (is_unseen and facts.kind(node.value).is_only(Kind.TENSOR)):
        return False
    if isinstance(dtype, cst.Attribute) and dtype.attr.value == "dtype":
        _rename(edits, node, "to")
        return True
    method = _CASTS.get(facts.dtype_name(dtype) or "")
    if method is None or "#" in syntax.code(call):
        return False
    _rename(edits, node, method)
    nothing = cst.SimpleWhitespace("")
    edits.change(call, lambda new: new.with_changes(args=(), whitespace_before_args=nothing))
    return True


_NATIVE: dict[str, _Rule] = {
    "reshape": _reshape,
    "transpose": _transpose,
    "flatten": _flatten,
    "tile": _tile,
    "pow": _pow,
    "matmul": _one_operand,
    **dict.fromkeys(["sum", "mean"], _reduction),
    **dict.fromkeys(["squeeze", "unsqueeze", "argmax", "argmin"], _one_axis),
    **dict.fromkeys(["item", "all", "any", "cuda"], _no_arguments),
    **dict.fromkeys(["astype", "cast"], _cast),
}
