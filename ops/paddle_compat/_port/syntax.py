"""Small questions about libcst's nodes, and small ways to build them."""

import ast
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst

_LAYOUT = ("whitespace", "lpar", "rpar", "comma", "dot", "semicolon", "equal", "colon", "bracket")
_LINES = ("leading_lines", "lines_after_decorators", "header", "footer", "operator")
FUNCTIONS = (cst.FunctionDef, cst.Lambda)
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
DISPLAYS = (cst.List, cst.Tuple)


@functools.cache
def _fields(kind: type) -> list[str]:
    names = [field.name for field in dataclasses.fields(kind)]
    return [n for n in names if n not in _LINES and not any(word in n for word in _LAYOUT)]


def children(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Those that are not layout. libcst's own `children` builds the node anew, which is slow."""
    for name in _fields(type(node)):
        value = getattr(node, name)
        for each in value if isinstance(value, (list, tuple)) else (value,):
            if isinstance(each, cst.CSTNode):
                yield each


def descendants(node: cst.CSTNode, stop_at: tuple[type, ...] = ()) -> Iterator[cst.CSTNode]:
    """In no set order. A node of a type in `stop_at` is given, but not what it holds."""
    waiting = list(children(node))
    while waiting:
        yield (each := waiting.pop())
        if not isinstance(each, stop_at):
            waiting += children(each)


def code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def dotted(node: cst.CSTNode | None) -> str | None:
    """`a.b.c`, if that is all that the node is."""
    if isinstance(node, cst.Attribute):
        start = dotted(node.value)
        return start and f"{start}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else None


def literal(node: cst.CSTNode | None) -> Any:
    """The value of a plain string or a signed number, or else None."""
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Minus):
        value = literal(node.expression)
        return -value if isinstance(value, (int, float)) else None
    if isinstance(node, (cst.Integer, cst.Float)):
        return ast.literal_eval(node.value)
    return node.raw_value if isinstance(node, cst.SimpleString) else None


def is_name(node: cst.CSTNode | None, *names: str) -> bool:
    return isinstance(node, cst.Name) and node.value in names


def makes_list(node: cst.CSTNode | None) -> bool:
    is_call = isinstance(node, cst.Call) and is_name(node.func, "list", "sorted")
    return is_call or isinstance(node, (cst.List, cst.ListComp))


def positional(call: cst.Call) -> list[cst.BaseExpression]:
    return [each.value for each in call.args if each.keyword is None and not each.star]


def keywords(call: cst.Call) -> dict[str, cst.BaseExpression]:
    return {each.keyword.value: each.value for each in call.args if each.keyword}


def has_stars(call: cst.Call) -> bool:
    return any(each.star for each in call.args)


def expression(text: str) -> cst.BaseExpression:
    return cst.parse_expression(text)


def call_on(function: str, first: cst.BaseExpression, rest: Sequence[cst.Arg] = ()) -> cst.Call:
    """`function(first, *rest)`. Parentheses around `first` become the call's, with their layout."""
    before: cst.BaseParenthesizableWhitespace = cst.SimpleWhitespace("")
    after = before
    if len(first.lpar) == 1 and not isinstance(first, (cst.Tuple, cst.GeneratorExp, cst.Yield)):
        inside = first.rpar[0].whitespace_before
        if not rest or inside.empty:
            before, after = first.lpar[0].whitespace_after, inside
            first = bare(first)
    arguments = [cst.Arg(first, whitespace_after_arg=after), *rest]
    return cst.Call(expression(function), arguments, whitespace_before_args=before)


def in_place_of(old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
    """`new`, in the parentheses that `old` had."""
    return new.with_changes(lpar=old.lpar, rpar=old.rpar)


def bare(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.with_changes(lpar=(), rpar=())


def parenthesized(node: cst.BaseExpression) -> cst.BaseExpression:
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
