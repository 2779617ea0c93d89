"""Follows a file's statements in order, to find the kind of each expression.

It sees one file, and one function at a time. An argument may be anything, an attribute of `self`
is whatever its class assigns to it, and a variable of an outer scope is known only if it is an
import, a function, a class or a constant number.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, field

import libcst as cst

from paddle_compat import _fields
from paddle_compat._port import kinds, syntax
from paddle_compat._port.kinds import Kind
from paddle_compat._port.syntax import children, dotted, is_name, literal

Variables = dict[str, Kind]
_ARRAY_PACKAGES = ("numpy", "cv2", "scipy")
_OWN_SCOPES = (*syntax.FUNCTIONS, cst.ClassDef)


@dataclass
class Scope:
    """What holds throughout a module, a class's body or a function."""

    node: cst.CSTNode
    outer: "Scope | None"
    imports: dict[str, str] = field(default_factory=dict)  # by name, the dotted path that it means
    modules: set[str] = field(default_factory=set)  # names that are certainly no tensors
    assigned: set[str] = field(default_factory=set)

    def holder(self, name: str) -> "Scope | None":
        """The scope that binds a name. A method does not see its class's variables."""
        scope: Scope | None = self
        while scope is not None:
            bound = scope.assigned, scope.modules, scope.imports
            is_visible = scope is self or not isinstance(scope.node, cst.ClassDef)
            if is_visible and any(name in each for each in bound):
                return scope
            scope = scope.outer
        return None


def bound_by(statement: cst.Import | cst.ImportFrom, alias: cst.ImportAlias) -> tuple[str, str]:
    """The name that one item of an import binds, and the path that it stands for."""
    path = alias.evaluated_name
    if isinstance(statement, cst.ImportFrom):
        start = "." * len(statement.relative) + (dotted(statement.module) or "")
        return alias.evaluated_alias or path, f"{start}.{path}"
    top = path.partition(".")[0]
    return (alias.evaluated_alias, path) if alias.evaluated_alias else (top, top)


def _target_names(target: cst.CSTNode | None) -> list[str]:
    if isinstance(target, cst.Name):
        return [target.value]
    if isinstance(target, syntax.DISPLAYS):
        return [name for each in target.elements for name in _target_names(each.value)]
    return []


def _survey(node: cst.CSTNode, outer: Scope | None) -> Scope:
    scope, defined = Scope(node, outer), set()
    for each in syntax.descendants(node, (*_OWN_SCOPES, cst.ImportAlias)):
        if isinstance(each, (cst.Import, cst.ImportFrom)):
            for alias in () if isinstance(each.names, cst.ImportStar) else each.names:
                name, path = bound_by(each, alias)
                if scope.imports.setdefault(name, path) != path:  # one of two, by `try` or `if`
                    scope.assigned.add(name)
                if isinstance(each, cst.Import):
                    scope.modules.add(name)
        elif isinstance(each, (cst.FunctionDef, cst.ClassDef)):
            defined.add(each.name.value)
        elif isinstance(each, (cst.Param, cst.AsName, cst.MatchAs, cst.MatchStar)):
            scope.assigned.update(_target_names(each.name))
        elif not isinstance(each, cst.CompFor):
            scope.assigned.update(_target_names(getattr(each, "target", None)))
    scope.assigned |= defined & scope.imports.keys()
    scope.modules |= defined
    return scope


class Facts:
    """What the inference found. A node inside a loop has every kind that it takes there."""

    def __init__(self, module: cst.Module, is_paddle_2: bool) -> None:
        self.is_paddle_2 = is_paddle_2
        self.kinds: dict[cst.CSTNode, Kind] = defaultdict(lambda: Kind.NOTHING)
        self.paths: dict[cst.CSTNode, str] = {}  # of the names and attributes that are imports
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self.nodes: list[cst.CSTNode] = [module]
        for node in self.nodes:  # it grows, so parents come before their children
            for child in children(node):
                self.parents[child] = node
                self.nodes.append(child)
        self.results: dict[cst.CSTNode, Kind] = {}  # of each function
        self.stores: set[cst.CSTNode] = set()  # the attributes and subscripts that are assigned
        # The functions in which some value is certainly a tensor.
        self.with_tensors: set[cst.CSTNode] = set()
        self.lists: set[str | None] = set()  # the dotted names that are ever assigned a new list
        self.imported: set[str] = set()  # the top-level packages
        self.module_imports: dict[str, str] = {}
        _Inference(self).run(module)

    def kind(self, node: cst.CSTNode) -> Kind:
        return self.kinds.get(node) or Kind.UNKNOWN

    def paddle_path(self, node: cst.CSTNode) -> str | None:
        path = self.paths.get(node, "")
        return path if path.partition(".")[0] == "paddle" else None

    def ancestors(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """From the parent outward."""
        found = []
        while node in self.parents:
            found.append(node := self.parents[node])
        return found

    def function(self, node: cst.CSTNode) -> cst.CSTNode | None:
        """The innermost one whose body holds the node. None means that it runs on import."""
        for outer in self.ancestors(node):
            if isinstance(outer, syntax.FUNCTIONS) and node is outer.body:
                return outer
            node = outer
        return None

    def call_of(self, node: cst.CSTNode) -> cst.Call | None:
        """The call in which the node is the function."""
        parent = self.parents[node]
        return parent if isinstance(parent, cst.Call) and parent.func is node else None

    def call_taking(self, node: cst.CSTNode) -> cst.Call | None:
        """The call in which the node is an argument."""
        parent = self.parents[node]
        call = self.parents[parent] if isinstance(parent, cst.Arg) else None
        return call if isinstance(call, cst.Call) else None

    def dtype_name(self, node: cst.CSTNode | None) -> str | None:
        """For "float32", paddle.float32 or np.float32."""
        path = self.paths.get(node, "") if node else ""
        name = path.rpartition(".")[2] if path.startswith(("paddle.", "numpy.")) else literal(node)
        return name if name in kinds.DTYPES else None


class _Inference:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.variables: Variables = {}
        # For each open loop or `try`, every kind that each variable has had in it.
        self.histories: list[Variables] = []
        self.attributes: Variables | None = {}  # of `self`
        self.new_attributes: Variables = {}
        self.blocks: set[str] = set()  # the classes so far that are a Kind.BLOCK
        self.returned = Kind.NOTHING  # by the present function
        self.scopes: dict[cst.CSTNode, Scope] = {}
        declarations = [n for n in facts.nodes if isinstance(n, (cst.Global, cst.Nonlocal))]
        self.volatile = {item.name.value for each in declarations for item in each.names}

    def run(self, module: cst.Module) -> None:
        self.scope = _survey(module, None)
        self.constants = _constants(module) - self.volatile
        self.facts.module_imports = self.scope.imports
        self.visit_all(module)

    def visit(self, node: cst.CSTNode) -> Kind:
        method = getattr(self, f"on_{type(node).__name__}", self.visit_all)
        kind = method(node) or Kind.UNKNOWN
        if isinstance(node, cst.BaseExpression):
            self.facts.kinds[node] |= kind
            if kind.is_only(Kind.TENSOR):
                self.facts.with_tensors.add(self.scope.node)
        return kind

    def visit_all(self, node: cst.CSTNode) -> None:
        for child in children(node):
            self.escape(child)

    def escape(self, node: cst.CSTNode) -> Kind:
        """Visits a value that something else may keep."""
        kind = self.visit(node)
        if isinstance(node, cst.Name) and node.value in self.variables:
            self.bind(node.value, kind | Kind.SHARED)
            return kind | Kind.SHARED
        return kind

    def bind(self, name: str, kind: Kind) -> None:
        self.variables[name] = Kind.UNKNOWN if name in self.volatile else kind
        for history in self.histories:
            history[name] = history.get(name, Kind.NOTHING) | self.variables[name]

    def assign(self, target: cst.CSTNode, kind: Kind, value: cst.CSTNode | None = None) -> None:
        if syntax.makes_list(value):
            self.facts.lists.add(dotted(target))
        if isinstance(target, cst.Name):
            self.bind(target.value, kind)
        elif isinstance(target, syntax.DISPLAYS):
            items = value.elements if isinstance(value, syntax.DISPLAYS) else ()
            pairs = len(items) == len(target.elements) and not any(
                isinstance(each, cst.StarredElement) for each in (*items, *target.elements)
            )
            for place, each in enumerate(target.elements):
                if isinstance(each, cst.StarredElement):
                    self.assign(each.value, Kind.OBJECT)
                elif pairs:
                    item = items[place].value
                    self.assign(each.value, self.facts.kind(item) | Kind.SHARED, item)
                else:
                    self.assign(each.value, kinds.of_element(kind) | Kind.SHARED)
        else:
            self.facts.stores.add(target)
            self.visit(target)
            if isinstance(target, cst.Attribute) and is_name(target.value, "self"):
                # What starts as None is often set from outside.
                kind = Kind.UNKNOWN if is_name(value, "None") else kind | Kind.SHARED
                name = target.attr.value
                self.new_attributes[name] = self.new_attributes.get(name, Kind.NOTHING) | kind

    # Statements

    def on_Import(self, node: cst.Import) -> None:
        self.facts.imported.update(each.evaluated_name.partition(".")[0] for each in node.names)

    def on_ImportFrom(self, node: cst.ImportFrom) -> None:
        if not node.relative:
            self.facts.imported.add((dotted(node.module) or "").partition(".")[0])

    def on_Assign(self, node: cst.Assign) -> None:
        kind = self.escape(node.value) | (Kind.SHARED if len(node.targets) > 1 else Kind.NOTHING)
        for each in node.targets:
            self.assign(each.target, kind, node.value)

    def on_AnnAssign(self, node: cst.AnnAssign) -> None:
        self.visit(node.annotation)
        if node.value is not None:
            self.assign(node.target, self.escape(node.value), node.value)

    def on_AugAssign(self, node: cst.AugAssign) -> None:
        before = self.visit(node.target)
        kind = kinds.of_operation(node.operator, before, self.visit(node.value))
        self.assign(node.target, kind)

    def on_NamedExpr(self, node: cst.NamedExpr) -> Kind:
        kind = self.escape(node.value) | Kind.SHARED
        self.assign(node.target, kind)
        return kind

    def on_AsName(self, node: cst.AsName) -> None:
        self.assign(node.name, Kind.UNKNOWN)

    def on_MatchAs(self, node: cst.MatchAs | cst.MatchStar) -> None:
        self.visit_all(node)
        if node.name is not None:
            self.assign(node.name, Kind.UNKNOWN)

    on_MatchStar = on_MatchAs

    def on_If(self, node: cst.If) -> None:
        self.visit(node.test)
        before = dict(self.variables)
        self.visit(node.body)
        after, self.variables = self.variables, before
        if node.orelse is not None:
            self.visit(node.orelse)
        for name, kind in after.items():
            self.variables[name] = self.variables.get(name, Kind.NOTHING) | kind

    def in_any_order(self, parts: list[cst.CSTNode], loop: cst.For | None = None) -> None:
        """For parts that may repeat, be skipped or be left half way, as by `break` or `raise`."""
        history = dict(self.variables)
        self.histories.append(history)
        before = None
        while before != history:
            before = dict(history)
            for part in parts:
                self.variables = dict(history)
                if loop is not None and part is loop.body:
                    self.assign_item(loop.target, loop.iter)
                self.visit(part)
        self.variables = self.histories.pop()

    def assign_item(self, target: cst.CSTNode, source: cst.CSTNode) -> None:
        is_pair = isinstance(target, syntax.DISPLAYS) and len(target.elements) == 2
        if is_pair and isinstance(source, cst.Call) and is_name(source.func, "enumerate"):
            assert isinstance(target, syntax.DISPLAYS)
            self.assign(target.elements[0].value, Kind.INT)
            self.assign_item(target.elements[1].value, source.args[0].value)
        else:
            self.assign(target, kinds.of_element(self.facts.kind(source)) | Kind.SHARED)

    def on_For(self, node: cst.For) -> None:
        self.visit(node.iter)
        self.in_any_order([node.body, *filter(None, [node.orelse])], node)

    def on_While(self, node: cst.CSTNode) -> None:
        self.in_any_order(list(children(node)))

    on_Try = on_TryStar = on_Match = on_While

    def enter(self, node: cst.CSTNode, body: cst.CSTNode, variables: Variables) -> None:
        if node not in self.scopes:
            self.scopes[node] = _survey(node, self.scope)
        outer = self.scope, self.variables, self.histories
        self.scope, self.variables, self.histories = self.scopes[node], variables, []
        self.visit(body)
        self.scope, self.variables, self.histories = outer

    def on_ClassDef(self, node: cst.ClassDef) -> None:
        for each in (*node.decorators, *node.bases, *node.keywords):
            self.visit(each)
        outer = self.attributes, self.new_attributes
        # A first pass, whose other findings are dropped, collects the attributes.
        found, self.facts.kinds = self.facts.kinds, defaultdict(lambda: Kind.NOTHING)
        self.attributes, self.new_attributes = None, {}
        self.enter(node, node.body, {})
        self.facts.kinds, self.attributes = found, dict(self.new_attributes)
        self.enter(node, node.body, {})
        self.attributes, self.new_attributes = outer
        methods = [each for each in node.body.body if isinstance(each, cst.FunctionDef)]
        results = [self.facts.results[each] for each in methods if each.name.value == "forward"]
        self.blocks.discard(node.name.value)
        if results and results[-1].is_only(Kind.FLOATS):
            self.blocks.add(node.name.value)

    def on_FunctionDef(self, node: cst.FunctionDef | cst.Lambda) -> Kind:
        for each in children(node):
            if each is not node.body and each is not node.params:
                self.visit(each)
        uses = self.kinds_by_use(node)
        variables = {}
        for parameter in (n for n in children(node.params) if isinstance(n, cst.Param)):
            name = parameter.name.value
            for each in filter(None, [parameter.default, parameter.annotation]):
                self.visit(each)
            annotation = parameter.annotation and parameter.annotation.annotation
            is_number = is_name(annotation, "int", "float") or _holds_numbers(parameter.default)
            if parameter.star or name in ("self", "cls"):
                variables[name] = Kind.OBJECT
            else:
                variables[name] = Kind.SETTING if is_number else uses.get(name, Kind.UNKNOWN)
        outer, self.returned = self.returned, Kind.NOTHING
        self.enter(node, node.body, variables)
        self.facts.results[node], self.returned = self.returned, outer
        if is_name(getattr(node, "name", None), "forward"):
            self.facts.with_tensors.add(node)
        return Kind.OBJECT

    on_Lambda = on_FunctionDef

    def on_Return(self, node: cst.Return) -> None:
        self.returned |= Kind.OBJECT if node.value is None else self.escape(node.value)

    def kinds_by_use(self, function: cst.CSTNode) -> Variables:
        """What a function's calls show of its arguments, unless it casts them."""
        found: Variables = {}
        cast: set[str] = set()
        for call in (n for n in syntax.descendants(function) if isinstance(n, cst.Call) and n.args):
            first, name = call.args[0].value, dotted(call.func) or ""
            method = call.func.attr.value if isinstance(call.func, cst.Attribute) else name
            if method in ("astype", "cast", "one_hot"):
                operands = first, getattr(call.func, "value", None)
                cast.update(n.value for n in operands if isinstance(n, cst.Name))
            if method == "reshape" and isinstance(shape := call.args[-1].value, syntax.DISPLAYS):
                found.update(dict.fromkeys(_target_names(shape), Kind.SETTING))
            start, _, rest = name.partition(".")
            holder = self.scope.holder(start)
            path = f"{holder.imports.get(start)}.{rest}" if holder else ""
            makes_layer = path.startswith("paddle.nn.") and method[:1].isupper()
            if makes_layer or name == "range":
                found.update(dict.fromkeys(_target_names(first), Kind.SETTING))
            callee = (self.attributes or {}).get(rest, Kind.UNKNOWN)
            is_layer = start == "self" and callee.is_only(Kind.LAYER)
            if isinstance(first, cst.Name) and (is_layer or kinds.takes_floats(path)):
                found[first.value] = Kind.NO_INTEGERS
        return {name: kind for name, kind in found.items() if name not in cast}

    # Expressions

    def on_Integer(self, node: cst.CSTNode) -> Kind:
        return Kind.INT

    def on_Float(self, node: cst.CSTNode) -> Kind:
        return Kind.REAL

    def on_SimpleString(self, node: cst.CSTNode) -> Kind:
        self.visit_all(node)
        return Kind.OBJECT

    on_ConcatenatedString = on_FormattedString = on_Dict = on_Set = on_SimpleString

    def on_List(self, node: cst.List | cst.Tuple) -> Kind:
        self.visit_all(node)
        return Kind.OBJECT

    on_Tuple = on_List

    def on_ListComp(self, node: cst.BaseComp) -> Kind:
        before = dict(self.variables)
        names = []
        clause: cst.CompFor | None = node.for_in
        while clause is not None:
            self.visit(clause.iter)
            self.assign_item(clause.target, clause.iter)
            names += _target_names(clause.target)
            for condition in clause.ifs:
                self.visit(condition)
            clause = clause.inner_for_in
        for each in children(node):
            if each is not node.for_in:
                self.escape(each)
        for name in names:
            self.variables.pop(name, None)
        self.variables.update({name: before[name] for name in names if name in before})
        return Kind.OBJECT

    on_SetComp = on_DictComp = on_GeneratorExp = on_ListComp

    def on_Name(self, node: cst.Name) -> Kind:
        name = node.value
        if name in ("True", "False", "None"):
            return Kind.OBJECT if name == "None" else Kind.INT
        if name in self.variables:
            return self.variables[name]
        holder = self.scope.holder(name)
        if holder is not None and holder.outer is None and name in self.constants:
            return Kind.SETTING
        if holder is None or name in holder.assigned:
            return Kind.OBJECT if name in ("self", "cls") else Kind.UNKNOWN
        if name not in holder.imports:
            return Kind.OBJECT
        self.facts.paths[node] = holder.imports[name]
        return Kind.OBJECT if name in holder.modules else _of_import(holder.imports[name])

    def on_Attribute(self, node: cst.Attribute) -> Kind:
        name = node.attr.value
        receiver = self.escape(node.value) if name.endswith("_") else self.visit(node.value)
        if start := self.facts.paths.get(node.value):
            self.facts.paths[node] = f"{start}.{name}"
            return _of_import(f"{start}.{name}")
        if is_name(node.value, "self"):
            if self.attributes is None:  # the first pass
                return self.new_attributes.get(name, Kind.SETTING)
            if name in self.attributes:
                return self.attributes[name]
        if name.startswith("_") and name in _fields.names():  # as in `conv._kernel_size`
            return Kind.SETTING
        if name in ("shape", "ndim"):
            return Kind.SIZES if name == "shape" else Kind.INT
        if name == "size" and kinds.is_array(receiver):
            return Kind.INT
        if name == "T" or (name == "data" and receiver.is_only(Kind.TENSOR)):
            return receiver | Kind.SHARED
        is_parameter = name in ("weight", "bias") and receiver.is_only(Kind.LAYER)
        return Kind.NO_INTEGERS if is_parameter or name == "grad" else Kind.UNKNOWN

    def on_Subscript(self, node: cst.Subscript) -> Kind:
        container = self.visit(node.value)
        for each in node.slice:
            self.visit(each)
        if any(isinstance(each.slice, cst.Slice) for each in node.slice):
            # Only a tensor or an array takes a slice among several indices.
            several = (container & (Kind.TENSOR | Kind.ARRAY)) if len(node.slice) > 1 else None
            return several or container & ~Kind.SHARED
        return kinds.of_element(container)

    def on_BinaryOperation(self, node: cst.BinaryOperation) -> Kind:
        return kinds.of_operation(node.operator, self.visit(node.left), self.visit(node.right))

    def on_UnaryOperation(self, node: cst.UnaryOperation) -> Kind:
        kind = self.visit(node.expression)
        return Kind.INT if isinstance(node.operator, cst.Not) else kind & ~Kind.SHARED

    def on_Comparison(self, node: cst.Comparison) -> Kind:
        left = self.visit(node.left)
        right = [self.visit(each.comparator) for each in node.comparisons][-1]
        if isinstance(node.comparisons[-1].operator, (cst.Is, cst.IsNot, cst.In, cst.NotIn)):
            return Kind.INT
        return kinds.of_comparison(left, right)

    def on_BooleanOperation(self, node: cst.BooleanOperation) -> Kind:
        return self.escape(node.left) | self.escape(node.right)

    def on_IfExp(self, node: cst.IfExp) -> Kind:
        self.visit(node.test)
        return self.escape(node.body) | self.escape(node.orelse)

    def on_Call(self, node: cst.Call) -> Kind:
        callee = self.visit(node.func)
        path = self.facts.paths.get(node.func, "")
        package = path.partition(".")[0]
        keeps_nothing = package == "paddle" and not path.endswith("_")
        given = [(self.visit if keeps_nothing else self.escape)(each.value) for each in node.args]
        name = (path or dotted(node.func) or "").rpartition(".")[2]
        if path == "paddle.nn.Sequential" and any(
            each.is_only(Kind.LAYER | Kind.BLOCK) for each in given[-1:]
        ):
            return Kind.BLOCK
        if package == "paddle":
            first = node.args[0].value if node.args else None
            return kinds.of_paddle_call(path, self.of_contents(first), self.dtype_given(node, name))
        if package in _ARRAY_PACKAGES:
            return Kind.ARRAY | Kind.NUMBER
        if package in ("math", "time"):
            return Kind.NUMBER
        if callee.is_only(Kind.LAYER | Kind.BLOCK):
            return Kind.FLOATS | Kind.SHARED
        if dotted(node.func) in self.blocks:
            return Kind.BLOCK
        if name[:1].isupper() and not any(word in name for word in ("Tensor", "Parameter")):
            # Most likely a class, though a function may have such a name too.
            return Kind.OBJECT if package in sys.stdlib_module_names else Kind.SETTING
        if isinstance(node.func, cst.Attribute):
            return self.of_method(node, node.func)
        if self.scope.holder(name) is None and name not in self.variables:
            if name in ("min", "max", "abs") and all(each.is_only(Kind.NUMBER) for each in given):
                return Kind.NUMBER
            return kinds.BUILTINS.get(name, Kind.UNKNOWN)
        return Kind.UNKNOWN

    def of_method(self, node: cst.Call, method: cst.Attribute) -> Kind:
        name = method.attr.value
        if is_name(method.value, "self"):
            return Kind.UNKNOWN
        if name == "split" and all(isinstance(literal(each.value), str) for each in node.args):
            return Kind.OBJECT
        is_paddles = (
            name in kinds.TENSOR_METHODS
            or bool({"keepdim", "perm", "start_axis"} & syntax.keywords(node).keys())
            or (name == "flatten" and bool(node.args) and literal(node.args[0].value) in range(9))
        )
        receiver = self.facts.kind(method.value)
        kind = kinds.of_method(name, receiver, self.dtype_given(node, name), is_paddles)
        may_be_itself = name == "astype" and not self.facts.is_paddle_2
        return kind | Kind.SHARED if may_be_itself else kind

    def of_contents(self, node: cst.CSTNode | None) -> Kind:
        """Of a value, or of the items of a list that is written out, as for `concat`."""
        if not isinstance(node, syntax.DISPLAYS):
            kind = Kind.UNKNOWN if node is None else self.facts.kind(node)
            return kind if kind.may_be(Kind.TENSOR) else Kind.UNKNOWN
        found = Kind.NOTHING
        for each in node.elements:
            found |= self.facts.kind(each.value)
        return found

    def dtype_given(self, call: cst.Call, name: str) -> Kind | None:
        """The kind of tensor that an argument asks for."""
        for each in call.args:
            value = each.value
            if dtype := self.facts.dtype_name(value):
                return kinds.DTYPES[dtype]
            if isinstance(value, cst.Attribute) and value.attr.value == "dtype":
                return (self.facts.kind(value.value) & Kind.TENSOR) or Kind.TENSOR
        is_cast = name in ("astype", "cast")
        return Kind.TENSOR if is_cast or "dtype" in syntax.keywords(call) else None


def _constants(module: cst.Module) -> set[str]:
    """The upper-case names to which the module's plain assignments give only numbers."""
    numbers, others = set[str](), set[str]()
    for each in syntax.descendants(module, _OWN_SCOPES):
        for target in each.targets if isinstance(each, cst.Assign) else ():
            is_number = _holds_numbers(cst.ensure_type(each, cst.Assign).value)
            (numbers if is_number else others).update(_target_names(target.target))
    return {name for name in numbers - others if name.isupper()}


def _holds_numbers(node: cst.CSTNode | None) -> bool:
    if isinstance(node, syntax.DISPLAYS):
        return bool(node.elements) and all(_holds_numbers(each.value) for each in node.elements)
    return isinstance(literal(node), (int, float))


def _of_import(path: str) -> Kind:
    """Another package's variable may be a tensor."""
    package, name = path.partition(".")[0], path.rpartition(".")[2]
    if package in ("math", "numpy") and name in ("pi", "e", "inf"):
        return Kind.REAL
    is_known = package in ("paddle", *_ARRAY_PACKAGES) or package in sys.stdlib_module_names
    return Kind.OBJECT if is_known or (name[0].isupper() and not name.isupper()) else Kind.UNKNOWN
