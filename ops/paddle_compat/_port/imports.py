"""Points Paddle's imports at paddle_compat, and puts stand-ins where it lacks a name."""

import re
from typing import Any

import libcst as cst

from paddle_compat._port import names, syntax
from paddle_compat._port.edits import Edits
from paddle_compat._port.inference import bound_by
from paddle_compat._port.syntax import dotted, is_name

_BUILTINS = ("abs", "all", "any", "bool", "complex", "max", "min", "pow", "round", "slice", "sum")
_CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def _is_paddles(path: str | None) -> bool:
    return (path or "").partition(".")[0] == "paddle"


def edit(edits: Edits, node: cst.CSTNode) -> None:
    if isinstance(node, cst.Import):
        _edit_import(edits, node)
    elif isinstance(node, cst.ImportFrom):
        if not node.relative and _is_paddles(dotted(node.module)):
            _edit_import_from(edits, node)
    elif isinstance(node, cst.Call):
        _edit_call(edits, node)
    elif path := edits.facts.paddle_path(node):
        is_whole = edits.facts.parents[node] not in edits.facts.paths  # of a dotted name
        if is_whole:
            _edit_use(edits, node, path)
    elif edits.facts.paths.get(node, "").startswith("torch.") and edits.facts.call_of(node):
        _refuse_torch(edits, node)


def _refuse_torch(edits: Edits, node: cst.CSTNode) -> None:
    """Its tensors could not be told from Paddle's, so their methods would get Paddle's meanings."""
    path = edits.facts.paths[node]
    edits.report(node, f"{path} is refused beside Paddle; move it to a file without Paddle")
    text = edits.stand_in(node, f"{path} beside Paddle", _calls_on_import(edits, node))
    edits.change(node, lambda new: syntax.in_place_of(new, syntax.expression(text)))


def _statement(text: str) -> cst.BaseSmallStatement:
    return cst.ensure_type(cst.parse_statement(text), cst.SimpleStatementLine).body[0]


def _replace(edits: Edits, node: cst.CSTNode, statements: list[str]) -> None:
    """By several statements, each on its own line unless the import shares one."""
    new = [_statement(text) for text in dict.fromkeys(statements)]
    line = edits.facts.parents[node]
    if not isinstance(line, cst.SimpleStatementLine) or len(line.body) > 1:
        edits.change(node, lambda _: cst.FlattenSentinel(new))
        return
    first, *rest = new
    # An import holds no string, so each # in it starts a comment.
    comments = re.findall(r"#[^\r\n]*", syntax.code(node))
    above = [*line.leading_lines, *(cst.EmptyLine(comment=cst.Comment(each)) for each in comments)]
    lines = [
        line.with_changes(body=[first], leading_lines=above),
        *(cst.SimpleStatementLine([each]) for each in rest),
    ]
    edits.change(line, lambda _: cst.FlattenSentinel(lines))


def _has_fallback(edits: Edits, node: cst.CSTNode) -> bool:
    """Whether the source itself handles a failure of this import."""
    for outer in edits.facts.ancestors(node):
        if isinstance(outer, cst.Try) and node is outer.body:
            return any(map(_catches_import_errors, outer.handlers))
        if isinstance(outer, syntax.FUNCTIONS):
            break
        node = outer
    return False


def _catches_import_errors(handler: cst.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    named = [handler.type, *syntax.descendants(handler.type)]
    return any(is_name(each, *_CATCH_IMPORT_ERRORS) for each in named)


def _binding(edits: Edits, node: cst.CSTNode, name: str, path: str) -> str:
    """A statement that binds a name to what Paddle has at a path."""
    found = names.located(path)
    if found is None:
        if not _has_fallback(edits, node):
            edits.report(node, f"lacks {path}")
            return f"{name} = {edits.stand_in(node, path)}"
        edits.report(node, f"lacks {path}, so this import fails and its `except` runs")
    module, _, last = names.ours(found or path).rpartition(".")
    return f"from {module} import {last}" + ("" if name == last else f" as {name}")


def _edit_import(edits: Edits, node: cst.Import) -> None:
    if not any(_is_paddles(alias.evaluated_name) for alias in node.names):
        return
    statements = []
    for alias in node.names:
        name, path = bound_by(node, alias)
        if not _is_paddles(path):
            statements.append(
                f"import {path} as {name}" if alias.asname else f"import {alias.evaluated_name}"
            )
        elif path == "paddle" or names.is_importable(path):
            statements.append(f"import {names.ours(path)} as {name}")
        else:
            statements.append(_binding(edits, node, name, path))
    _replace(edits, node, statements)


def _edit_import_from(edits: Edits, node: cst.ImportFrom) -> None:
    module = dotted(node.module) or ""
    items = (
        [] if isinstance(node.names, cst.ImportStar) else [bound_by(node, n) for n in node.names]
    )
    if module == "paddle" and not items:  # our star import hides no builtin, and Paddle's does
        used = [name for name in _BUILTINS if name in edits.variables]
        imported = [_binding(edits, node, name, f"paddle.{name}") for name in used]
        _replace(edits, node, ["from paddle_compat import *", *_joined(imported)])
    elif names.is_importable(module) and all(names.located(path) == path for _, path in items):
        edits.change(
            node, lambda new: new.with_changes(module=syntax.expression(names.ours(module)))
        )
    elif items:
        _replace(edits, node, _joined([_binding(edits, node, *item) for item in items]))
    else:
        edits.report(node, f"lacks {module}, so the names that this would import raise NameError")
        _replace(edits, node, [edits.stand_in(node, f"{module}.*")])


def _joined(statements: list[str]) -> list[str]:
    """Makes one statement of those that import from the same module."""
    groups: dict[str, list[str]] = {}
    for statement in statements:
        start, word, item = statement.partition(" import ")
        groups.setdefault(start + word, []).append(item)
    return [start + ", ".join(items) for start, items in groups.items()]


def _edit_use(edits: Edits, node: cst.CSTNode, path: str) -> None:
    facts = edits.facts
    if path.startswith("paddle.Tensor.") and isinstance(node, cst.Attribute):  # it is torch's class
        edits.report(node, f"{path} would be torch's, and is refused; write a function")
        _refuse_attribute(edits, node, "attributes of paddle.Tensor")
        return
    root = node
    while isinstance(root, cst.Attribute):
        root = root.value
    start = facts.paths[root]
    home = names.located(start)
    if path.startswith("paddle.__version__") and start == "paddle":
        version = node
        while facts.paths[version] != "paddle.__version__":
            version = cst.ensure_type(version, cst.Attribute).value
        new_code = syntax.expression(f"{syntax.code(root)}.version.full_version")
        edits.change(version, lambda new: syntax.in_place_of(new, new_code))
        return
    if home is not None and names.exists(here := home + path.removeprefix(start)):
        call = facts.call_of(node)
        for keyword in names.unknown_keywords(here, syntax.keywords(call)) if call else ():
            edits.report(node, f"lacks the argument {keyword} of {path}")
        return
    if node in facts.stores and isinstance(node, cst.Attribute):
        edits.report(node, f"assigns to {path}, which nothing in paddle_compat reads")
        _refuse_attribute(edits, node, path)
        return
    if start == "paddle" and (public := names.located(path)):
        new_text = syntax.code(root) + public.removeprefix("paddle")
    else:
        edits.report(node, f"lacks {path}")
        waits = _calls_on_import(edits, node)
        if home is None and not waits:  # the import has bound a stand-in
            return
        new_text = edits.stand_in(node, path, waits)
    edits.change(node, lambda new: syntax.in_place_of(new, syntax.expression(new_text)))


def _refuse_attribute(edits: Edits, node: cst.CSTNode, what: str) -> None:
    stand_in = syntax.expression(edits.stand_in(node, what))
    edits.change(node, lambda new: new.with_changes(value=stand_in))


def _calls_on_import(edits: Edits, node: cst.CSTNode) -> int:
    """How often in a row the import calls this, only to keep the result."""
    facts = edits.facts
    call = facts.call_of(node)
    user = facts.parents[call or node]
    if isinstance(user, cst.Decorator):
        return 2 if call else 1
    is_kept = isinstance(user, (cst.Assign, cst.AnnAssign, cst.Param))
    return 1 if call and is_kept and facts.function(node) is None else 0


def _looks_up_version(call: cst.Call) -> bool:
    names = [syntax.literal(each.value) for each in call.args[1:2]]
    return is_name(call.func, "getattr") and names == ["__version__"]


def _edit_call(edits: Edits, node: cst.Call) -> None:
    facts = edits.facts
    first: Any = node.args[0].value if node.args else None
    path = facts.paths.get(node.func)
    imports_by_name = (path or "").startswith("importlib.") or is_name(node.func, "__import__")
    if path == "paddle.Tensor":  # torch's constructor would make floats of anything
        function = syntax.expression(edits.helper("to_tensor"))
        edits.change(node, lambda new: new.with_changes(func=function))
    elif is_name(node.func, "setattr") and facts.paths.get(first) == "paddle.Tensor":
        edits.report(node, "this would change torch's Tensor, and is refused; write a function")
        stand_in = syntax.expression(edits.stand_in(node, "attributes of paddle.Tensor"))
        edits.change(first, lambda _: stand_in)
    elif facts.paths.get(first) == "paddle" and _looks_up_version(node):
        version = syntax.expression(f"{syntax.code(first)}.version")
        edits.change(first, lambda _: version)
        edits.change(node.args[1].value, lambda _: syntax.expression("'full_version'"))
    elif imports_by_name and isinstance(first, cst.SimpleString) and _is_paddles(first.raw_value):
        text = first.value.replace("paddle", "paddle_compat", 1)
        edits.change(first, lambda new: new.with_changes(value=text))
