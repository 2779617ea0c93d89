"""Ports the text of one file."""

import ast
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from paddle_compat import _defaults
from paddle_compat._port import imports, methods, operators
from paddle_compat._port.edits import Edits
from paddle_compat._port.syntax import children, code, descendants, is_name


@dataclass(frozen=True, order=True)
class Finding:
    """A name that we lack, or a place that is refused. Either raises when it is reached."""

    line: int  # in the source
    text: str


def port_source(source: bytes, version: str) -> tuple[bytes, list[Finding]]:
    """The new file, in the same encoding and with the same line ends.

    Raises:
        SyntaxError: If it does not parse.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of such things as unknown escapes in strings
            ast.parse(source)  # its messages are better than libcst's
        return _ported(cst.parse_module(source), source, version)
    except cst.ParserSyntaxError as error:
        raise SyntaxError(error.message, ("", error.editor_line, 0, "")) from None
    except (RecursionError, MemoryError):
        raise SyntaxError("an expression is nested too deeply") from None
    except ValueError as error:  # a null byte, or one that the encoding lacks
        raise SyntaxError(str(error)) from None


def _ported(module: cst.Module, source: bytes, version: str) -> tuple[bytes, list[Finding]]:
    edits = Edits(module, is_paddle_2=not _defaults.is_since(version, 3, 0))
    if "torch" in edits.facts.imported and "paddle" not in edits.facts.imported:
        return source, [Finding(1, "imports torch and not Paddle, so it is copied, and not ported")]
    # Children come first, so that a node's own change is made before its parent wraps it.
    for node in reversed(edits.facts.nodes):
        for rules in (imports, methods, operators):
            rules.edit(edits, node)
    if not edits.changes:
        return source, _located(edits)
    return _with_header(edits.applied(), edits, version).bytes, _located(edits)


def _located(edits: Edits) -> list[Finding]:
    if not edits.findings:
        return []
    places = MetadataWrapper(edits.module, unsafe_skip_copy=True).resolve(PositionProvider)
    return sorted({Finding(places[node].start.line, text) for node, text in edits.findings})


def _with_header(module: cst.Module, edits: Edits, version: str) -> cst.Module:
    """Imports the helpers and sets Paddle's defaults, after the imports among which Paddle's is."""
    body = list(module.body)
    ours = (n for n, each in enumerate(body) if _is_import(each) and "paddle_compat" in code(each))
    start = end = next(ours, 0 if module.get_docstring() is None else 1)
    while end < len(body) and (_is_import(body[end]) or _is_stand_in(body[end], edits)):
        end += 1
    if "paddle" in edits.facts.imported:
        has_name = any("import paddle_compat as paddle" in code(each) for each in body[start:end])
        function = "paddle.use_paddle_defaults" if has_name else edits.helper("use_paddle_defaults")
        call = cst.parse_statement(f'{function}("{version}")')
        body.insert(end, call.with_changes(leading_lines=[cst.EmptyLine()]))
    if edits.helpers:
        items = [name if name == own else f"{name} as {own}" for name, own in edits.helpers.items()]
        line = cst.parse_statement(f"from paddle_compat.ported import {', '.join(sorted(items))}")
        users = (n for n, each in enumerate(body[:end]) if _names_any(each, edits.helpers.values()))
        body.insert(next(users, end), line)
    return module.with_changes(body=body)


def _is_import(statement: cst.CSTNode) -> bool:
    is_simple = isinstance(statement, cst.SimpleStatementLine)
    return is_simple and all(
        isinstance(n, (cst.Import, cst.ImportFrom))
        for n in children(statement)
        if isinstance(n, cst.BaseSmallStatement)
    )


def _is_stand_in(statement: cst.CSTNode, edits: Edits) -> bool:
    """Whether it is what an import of a missing name has become."""
    if "missing" not in edits.helpers or not isinstance(statement, cst.SimpleStatementLine):
        return False
    value = getattr(statement.body[0], "value", None)
    return isinstance(value, cst.Call) and is_name(value.func, edits.helpers["missing"])


def _names_any(statement: cst.CSTNode, names: Iterable[str]) -> bool:
    return any(is_name(each, *names) for each in descendants(statement))
