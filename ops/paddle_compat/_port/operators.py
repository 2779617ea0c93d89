"""Edits augmented assignments, arithmetic on integer tensors, and slices that step backward."""

from typing import Any

import libcst as cst

from paddle_compat._port import kinds, syntax
from paddle_compat._port.edits import Edits
from paddle_compat._port.kinds import Kind

_SUMS = (cst.Add, cst.Subtract)
_PRODUCTS = (cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo)
_ARITHMETIC = (*_SUMS, *_PRODUCTS, cst.Power)
_ORDERINGS = (
    *(cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual),
    *(cst.Equal, cst.NotEqual),
)
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BaseNumber, cst.UnaryOperation)


def edit(edits: Edits, node: cst.CSTNode) -> None:
    if isinstance(node, cst.AugAssign):
        _edit_assignment(edits, node)
    elif isinstance(node, cst.Subscript):
        _edit_subscript(edits, node)
    elif isinstance(node, cst.BinaryOperation) and isinstance(node.operator, _ARITHMETIC):
        _edit_operands(edits, node.left, node.operator, node.right)
        if _is_float_remainder(edits, node.operator, node.left, node.right):
            edits.wrap(node, "detached")
    elif isinstance(node, cst.Comparison) and isinstance(node.comparisons[0].operator, _ORDERINGS):
        _edit_operands(
            edits, node.left, node.comparisons[0].operator, node.comparisons[0].comparator
        )


def _edit_operands(
    edits: Edits, left: cst.CSTNode, operator: cst.CSTNode, right: cst.CSTNode
) -> None:
    if _is_size(edits, left):
        return
    is_no_tensor = syntax.literal(left) is not None or kinds.is_array(edits.facts.kind(left))
    if _may_cast(edits, left, operator, right):
        edits.wrap(left, "keeps_dtype")
    elif is_no_tensor and _may_cast_other(edits, right, operator, left):
        edits.wrap(right, "keeps_dtype")


def _may_cast(edits: Edits, left: cst.CSTNode, operator: cst.CSTNode, right: cst.CSTNode) -> bool:
    """Whether this may be an integer tensor, to whose dtype Paddle casts the right operand."""
    first, second = edits.facts.kind(left), edits.facts.kind(right)
    others = Kind.FLOATS | Kind.INTS | Kind.ARRAY
    if first.is_only(Kind.INTEGERS):
        others |= Kind.UNLIKELY
    casts_tensor = edits.is_paddle_2 and first.may_be(Kind.INTEGERS) and second.may_be(others)
    return casts_tensor or _may_cast_other(edits, left, operator, right)


def _may_cast_other(
    edits: Edits, tensor: cst.CSTNode, operator: cst.CSTNode, other: cst.CSTNode
) -> bool:
    """The same for a number beside a mask, and for NumPy's values, which may be on either side."""
    own, others = edits.facts.kind(tensor), edits.facts.kind(other)
    if kinds.is_array(others):
        return own.may_be(Kind.INTEGERS) and (edits.is_paddle_2 or own.is_only(Kind.TENSOR))
    is_mask = not own.may_be(Kind.FLOATS | Kind.INTS) or "mask" in syntax.code(tensor).lower()
    if not (own.may_be(Kind.BOOLS) and is_mask and others.may_be(Kind.NUMBER)):
        return False
    if isinstance(operator, cst.Subtract):  # torch refuses it
        return True
    is_same = isinstance(operator, _ORDERINGS) and syntax.literal(other) in (0, 1)
    return edits.is_paddle_2 and others.may_be(Kind.INT) and not is_same


def _is_size(edits: Edits, operand: cst.CSTNode) -> bool:
    """Whether the operation's result is used as a size, for which torch refuses floats."""
    facts = edits.facts
    node = facts.parents[operand]
    if isinstance(node, cst.Comparison):
        return False
    while isinstance(facts.parents[node], cst.BinaryOperation):
        node = facts.parents[node]
    if isinstance(facts.parents[node], cst.Slice):
        return True
    if is_element := isinstance(facts.parents[node], cst.Element):
        node = facts.parents[facts.parents[node]]
    if (call := facts.call_taking(node)) is None:
        return False
    name = getattr(call.func, "attr", call.func)
    if is_element and syntax.is_name(name, "reshape", "zeros", "ones", "expand", "tile"):
        return True
    path = facts.paddle_path(call.func) or ""
    is_layer = path.startswith("paddle.nn.") and path.rpartition(".")[2][0].isupper()
    return is_layer or syntax.is_name(call.func, "range")


def _is_float_remainder(
    edits: Edits, operator: cst.CSTNode, left: cst.CSTNode, right: cst.CSTNode
) -> bool:
    """Paddle 2 passes no gradient through one. With a string on the left, it is a format."""
    facts = edits.facts
    if not (edits.is_paddle_2 and isinstance(operator, cst.Modulo)):
        return False
    first, second = facts.kind(left), facts.kind(right)
    is_tested = isinstance(facts.parents[facts.parents[left]], (cst.Comparison, cst.If))
    if is_tested or first.is_only(Kind.OBJECT) or second.is_only(Kind.OBJECT):
        return False
    return first.may_be(Kind.FLOATS) or second.is_only(Kind.FLOATS)


def _edit_subscript(edits: Edits, node: cst.Subscript) -> None:
    if not edits.facts.kind(node.value).may_be(Kind.TENSOR):
        return
    if node in edits.facts.stores and _may_be_view(edits, node.value):
        edits.wrap(cst.ensure_type(node.value, cst.Subscript).value, "detached")
    parts = [each.slice for each in node.slice]
    steps = [each.step for each in parts if isinstance(each, cst.Slice)]
    # torch raises for a negative step, so one that is computed can wait for that.
    steps_back = any(isinstance(each, cst.UnaryOperation) for each in steps)
    only = parts[0].value if len(parts) == 1 and isinstance(parts[0], cst.Index) else None
    if steps_back or _may_be_nested_list(edits, only):
        edits.wrap(node.value, "as_paddle")


def _may_be_view(edits: Edits, node: cst.CSTNode) -> bool:
    """Whether it may be part of a float tensor, as `x[0]` in `x[0][1] = y`."""
    if not isinstance(node, cst.Subscript):
        return False
    index = getattr(node.slice[0].slice, "value", None)
    is_key = index is not None and edits.facts.kind(index).is_only(Kind.OBJECT)
    return edits.facts.kind(node.value).may_be(Kind.FLOATS) and not is_key


def _may_be_nested_list(edits: Edits, index: cst.CSTNode | None) -> bool:
    """torch takes a list of tensors or of lists for one index on each axis."""
    facts = edits.facts
    if isinstance(index, cst.List):
        return not all(facts.kind(each.value).is_only(Kind.INT) for each in index.elements)
    if index is not None and (name := syntax.dotted(index)):
        return name in facts.lists and facts.kind(index).may_be(Kind.OBJECT | Kind.TENSORS)
    return syntax.makes_list(index)


def _edit_assignment(edits: Edits, node: cst.AugAssign) -> None:
    """Paddle's tensors have no operators that work in place, so `x += y` leaves aliases alone."""
    facts = edits.facts
    target, value = facts.kind(node.target), facts.kind(node.value)
    is_shift = isinstance(node.operator, (cst.LeftShiftAssign, cst.RightShiftAssign))
    if is_shift or not target.may_be(Kind.TENSOR) or value.is_only(Kind.OBJECT | Kind.TENSORS):
        return
    symbol = syntax.code(node.operator).strip(" \t\\\r\n")
    operator = getattr(cst, type(node.operator).__name__.removesuffix("Assign"))()
    # A list would take a tensor's rows, and an array refuses one.
    is_plain = target.is_only(Kind.TENSOR | Kind.NUMBER) or value.is_only(Kind.TENSOR)
    may_cast = isinstance(operator, _ARITHMETIC) and _may_cast(
        edits, node.target, operator, node.value
    )
    # Part of a tensor is overwritten in Paddle too, but torch would refuse floats for integers.
    is_part = _is_part_of_array(node.target)
    stays_whole = value.is_only(Kind.INT) and not isinstance(operator, cst.Divide)
    detaches = _is_float_remainder(edits, operator, node.target, node.value)
    if is_part and not detaches and (stays_whole or not target.may_be(Kind.INTEGERS)):
        return
    helper = None if is_plain and not (may_cast or detaches) else edits.helper("updated")
    before = _evaluate_once(edits, node.target)

    def change(new: Any) -> Any:
        if helper is None:
            right = (
                new.value
                if _binds_tighter(new.value, operator)
                else syntax.parenthesized(new.value)
            )
            result: cst.BaseExpression = cst.BinaryOperation(new.target, operator, right)
        else:
            right = new.value
            if isinstance(right, (cst.Yield, cst.Tuple)):
                right = syntax.parenthesized(right)
            arguments = [new.target, cst.SimpleString(f'"{symbol}"'), right]
            result = cst.Call(cst.Name(helper), [cst.Arg(each) for each in arguments])
        spacing = new.operator.whitespace_before, new.operator.whitespace_after
        assignment = cst.Assign([cst.AssignTarget(new.target, *spacing)], result, new.semicolon)
        return cst.FlattenSentinel([*before, assignment])

    edits.change(node, change)


def _is_part_of_array(target: cst.CSTNode) -> bool:
    """As in `x[:, 0]`. Without a slice, several indices may be a dict's key."""
    parts = target.slice if isinstance(target, cst.Subscript) else ()
    return len(parts) > 1 and any(isinstance(each.slice, cst.Slice) for each in parts)


def _binds_tighter(value: cst.CSTNode, operator: cst.CSTNode) -> bool:
    if isinstance(value, cst.BinaryOperation):
        return isinstance(operator, _SUMS) and isinstance(value.operator, (*_PRODUCTS, cst.Power))
    return isinstance(value, _ATOMS) and not isinstance(getattr(value, "operator", None), cst.Not)


def _evaluate_once(edits: Edits, target: cst.CSTNode) -> list[cst.Assign]:
    """The target is about to be written twice, so each call in it moves into a variable.

    The list is filled while the edits are applied.
    """
    assignments: list[cst.Assign] = []
    effects = (cst.Call, cst.NamedExpr, cst.Await, cst.Yield)
    for each in syntax.descendants(target, effects):
        is_pure = isinstance(each, cst.Call) and syntax.is_name(each.func, "len", "int", "str")
        if isinstance(each, effects) and not (is_pure and _is_simple(each)):
            name = edits.new_name("_part")

            def move(new: cst.BaseExpression, name: str = name) -> cst.Name:
                assignments.append(
                    cst.Assign(
                        [cst.AssignTarget(cst.Name(name))],
                        syntax.parenthesized(new) if "\n" in syntax.code(new) else new,
                    )
                )
                return cst.Name(name)

            edits.change(each, move)
    return assignments


def _is_simple(call: cst.CSTNode) -> bool:
    return not any(isinstance(each, cst.Call) for each in syntax.descendants(call))
