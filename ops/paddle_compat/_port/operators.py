"""Edits augmented assignments, arithmetic on integer tensors, and slices that step backward."""

from typing import Any

import libcst as cst

from paddle_compat._port import syntax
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
        if _may_cast(edits, node.left, node.right):
            edits.wrap(node.left, "keeps_dtype")
        if _is_float_remainder(edits, node.operator, node.left, node.right):
            edits.wrap(node, "detached")
    elif isinstance(node, cst.Comparison) and isinstance(node.comparisons[0].operator, _ORDERINGS):
        right = node.comparisons[0].comparator
        kinds = edits.facts.kind(node.left), edits.facts.kind(right)
        is_of_tensors = kinds[0].is_only(Kind.INTEGERS) or kinds[1].is_only(Kind.TENSOR)
        if is_of_tensors and _may_cast(edits, node.left, right):
            edits.wrap(node.left, "keeps_dtype")


def _may_cast(edits: Edits, left: cst.CSTNode, right: cst.CSTNode) -> bool:
    """Whether this may be an integer tensor with floats on its right, in code that has tensors."""
    facts = edits.facts
    function = facts.function(left)
    has_tensors = (function or edits.module) in facts.with_tensors
    floats = Kind.FLOATS | Kind.ARRAY
    if facts.kind(left).is_only(Kind.INTEGERS):
        floats |= Kind.UNLIKELY
    return (
        edits.is_paddle_2
        and facts.kind(left).may_be(Kind.INTEGERS)
        and facts.kind(right).may_be(floats)
        and (has_tensors or (function is not None and "paddle" in facts.imported))
    )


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
    parts = [each.slice for each in node.slice]
    steps = [each.step for each in parts if isinstance(each, cst.Slice)]
    # torch raises for a negative step, so one that is computed can wait for that.
    steps_back = any(isinstance(each, cst.UnaryOperation) for each in steps)
    only = parts[0].value if len(parts) == 1 and isinstance(parts[0], cst.Index) else None
    if steps_back or _may_be_nested_list(edits, only):
        edits.wrap(node.value, "as_paddle")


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
    may_cast = isinstance(operator, _ARITHMETIC) and _may_cast(edits, node.target, node.value)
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
