"""The changes that the rules ask for in one file, and the findings for the report."""

import keyword
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import libcst as cst

from paddle_compat._port import syntax
from paddle_compat._port.inference import Facts

# It is given the node with its children already changed, and gives a node or several.
Change = Callable[[Any], Any]
_KEYWORD = rf"\b({'|'.join(keyword.kwlist)})"


class Edits:
    def __init__(self, module: cst.Module, is_paddle_2: bool) -> None:
        self.module, self.is_paddle_2 = module, is_paddle_2
        self.facts = Facts(module, is_paddle_2)
        self.changes: dict[cst.CSTNode, list[Change]] = defaultdict(list)
        self.findings: list[tuple[cst.CSTNode, str]] = []
        self.helpers: dict[str, str] = {}  # those to import, each with its name in this file
        variables = [node for node in self.facts.nodes if self._is_variable(node)]
        self.variables = {node.value for node in variables}  # type: ignore[attr-defined]
        self._taken = set(self.variables)
        # Whether the name `paddle` means the package throughout the file.
        self.has_paddle = self.facts.module_imports.get("paddle") == "paddle" and all(
            self.facts.paths.get(node) == "paddle"
            for node in variables
            if syntax.is_name(node, "paddle") and node in self.facts.kinds
        )

    def _is_variable(self, node: cst.CSTNode) -> bool:
        parent = self.facts.parents.get(node)
        is_attribute = isinstance(parent, cst.Attribute) and parent.attr is node
        return isinstance(node, cst.Name) and not is_attribute

    def new_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def helper(self, name: str) -> str:
        """This file's name for a function of `paddle_compat.ported`."""
        if name not in self.helpers:
            self.helpers[name] = self.new_name(name)
        return self.helpers[name]

    def change(self, node: cst.CSTNode, change: Change) -> None:
        self.changes[node].append(change)

    def wrap(self, node: cst.CSTNode, helper: str) -> None:
        """Makes an expression the argument of a helper."""
        name = self.helper(helper)
        self.change(node, lambda new: syntax.call_on(name, new))

    def stand_in(self, node: cst.CSTNode, path: str, waits: int = 0) -> str:
        """The code of a `missing`, for that place."""
        strings = [n for n in self.facts.ancestors(node) if isinstance(n, cst.FormattedString)]
        quote = "'" if strings and strings[0].end == '"' else '"'
        option = f", waits={waits}" if waits else ""
        return f"{self.helper('missing')}({quote}{path}{quote}{option})"

    def report(self, node: cst.CSTNode, text: str) -> None:
        self.findings.append((node, text))

    def applied(self) -> cst.Module:
        return self.module.visit(_Applier(self))


class _Applier(cst.CSTTransformer):
    """Enters only the nodes that hold a change, since libcst's visits are slow."""

    def __init__(self, edits: Edits) -> None:
        self.changes = edits.changes
        self.text = edits.module.code
        self.has_glue = re.search(_KEYWORD + r"[(\[]", self.text) is not None
        self.on_the_way = {each for node in edits.changes for each in edits.facts.ancestors(node)}

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node in self.on_the_way

    def on_leave(self, original_node: cst.CSTNode, updated_node: Any) -> Any:
        for change in self.changes.get(original_node, ()):
            updated_node = change(updated_node)
        if original_node in self.changes and self.follows_keyword(original_node):
            return syntax.parenthesized(updated_node)
        return updated_node

    def follows_keyword(self, node: cst.CSTNode) -> bool:
        """With no space between them, as in `return(a + b).max()`, where no name can go."""
        if not (self.has_glue and isinstance(node, cst.BaseExpression)):
            return False
        code = syntax.code(node).splitlines()[0]
        return code[0] in "([" and re.search(_KEYWORD + re.escape(code), self.text) is not None
