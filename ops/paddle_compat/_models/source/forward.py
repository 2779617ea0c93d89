"""Writes a loaded model's graph as the `forward` that a person would have written.

A size or a weight is written where it is used, and each other node is a statement. A variable is
used again once its value is dead, which also frees that tensor as the model runs. Control flow is
written in place, as `if` and `while`.
"""

import builtins
import itertools
import operator
from collections.abc import Container, Iterator, Sequence

from torch import fx

from paddle_compat._models import control_flow
from paddle_compat._models.generated import placeholders, results_of
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.names import Namespace
from paddle_compat._models.source import expressions
from paddle_compat._models.source.expressions import OPERATORS, Expressions
from paddle_compat._models.source.printer import WIDTH, Brackets, Code, lines, prefixed

_GLOBALS = ("self", "layer", "nn", "ops", "torch", "Tensor", *dir(builtins))
_MAX_INLINED = 6  # nodes in one expression


def forward(model: LoadedModel) -> list[str]:
    arguments = Namespace([*_GLOBALS, *expressions.helpers(model)])
    inputs = {node: arguments.identifier(str(node.target)) for node in placeholders(model.graph)}
    signature = ["self", *(f"{name}: Tensor" for name in inputs.values())]
    body = _Body(Expressions(model), model.graph, inputs, set(), depth=2)
    result = prefixed("return ", body.writer.argument(model.graph.output_node().args[0]))
    return [*lines(Brackets("def forward(", [*signature], "):"), 1), *body.lines, *lines(result, 2)]


class _Body:
    """The statements of `forward`, or of a block in it.

    Args:
        inputs: The variable for each placeholder.
        reserved: The variables of the code around it, which it must not assign.
    """

    def __init__(
        self,
        writer: Expressions,
        graph: fx.Graph,
        inputs: dict[fx.Node, str],
        reserved: set[str],
        depth: int,
    ) -> None:
        self.writer, self._model = writer, writer.model
        self._reserved, self._depth = reserved, depth
        calls = {node for node in graph.nodes if control_flow.called(self._model, node)}
        self._numbers = _numbers(graph)
        self._inlined = _inlined(graph, self._numbers, calls)
        writer.inlined.update(self._inlined)
        writer.names.update(inputs)
        writer.alias = None  # a loop may have changed it
        self.lines: list[str] = []
        self._live = reserved | set(inputs.values())
        nodes = [node for node in graph.nodes if node not in self._inlined]
        self._last_use = {leaf: node for node in nodes for leaf in _leaves(node, self._inlined)}
        for node in nodes:
            if node in calls:
                self._add_control_flow(node)
            elif node not in self.writer.names and node.op != "output":
                self._add_statement(node)

    def _dead(self, node: fx.Node) -> list[str]:
        """The variables that it is the last to read."""
        read = (each for each in _leaves(node, self._inlined) if each not in self._inlined)
        names = (self.writer.names[each] for each in read if self._last_use[each] is node)
        return [name for name in names if name not in self._reserved]

    def _new_name(self, is_number: bool = False, dead: Sequence[str] = ()) -> str:
        name = next(each for each in _names(is_number, dead) if each not in self._live)
        self._live.add(name)
        return name

    def _add_statement(self, node: fx.Node) -> None:
        """Where the path to a layer would make the line too long, it gets a line of its own."""
        writer, dead = self.writer, self._dead(node)
        self._live.difference_update(dead)
        name = self._new_name(node in self._numbers, dead)
        paths = (str(x.target) for x in _leaves(node, self._inlined) if x.op == "get_attr")
        owner = next((path.rpartition(".")[0] for path in paths if "." in path), None)
        line = f"{'    ' * self._depth}{name} = {writer.of(node)}"
        if owner and owner != writer.alias and len(line) > WIDTH:
            self._add(f"layer = {writer.attribute(owner)}")
            writer.alias = owner
        self._add(prefixed(f"{name} = ", writer.of(node)))
        writer.names[node] = name

    def _add_control_flow(self, call: fx.Node) -> None:
        module, dead = control_flow.called(self._model, call), self._dead(call)
        assert module is not None
        given = module.by_name(call.args)
        graphs = list(control_flow.inner_graphs(self._model, call).values())
        names = {key: self.writer.names.get(node, "") for key, node in given.items()}
        if isinstance(module, control_flow.If):
            results = assigned = [self._new_name() for _ in results_of(graphs[0])]
            headers = [f"if {self.writer.argument(call.args[0])}:", "else:"]
        else:
            changing = list(given)[: 1 + module.carried_count()]
            for key in changing:  # a loop may go on with a variable that nothing else needs
                if names[key] not in dead or call.args.count(given[key]) > 1:
                    names[key] = self._new_name()
                    self._add(prefixed(f"{names[key]} = ", self.writer.argument(given[key])))
            assigned = [names[key] for key in changing]
            results, headers = assigned[1:], [f"while {assigned[0]}:"]
        for header, graph in zip(headers, graphs, strict=True):
            inputs = {node: names[str(node.target)] for node in placeholders(graph)}
            body = _Body(self.writer, graph, inputs, self._live, self._depth + 1)
            body.assign(assigned, results_of(graph))
            self._add(header)
            self.lines += body.lines
        self.writer.alias = None  # a block may have changed it
        self._live.difference_update(dead, assigned)
        for item in call.users:
            self.writer.names[item] = results[item.args[1]]  # type: ignore[index]
            self._live.add(self.writer.names[item])

    def assign(self, names: list[str], values: Sequence[fx.Node]) -> None:
        """All at once, as one of the values may be another of the variables."""
        codes = list(map(self.writer.argument, values))
        start = f"{', '.join(names)} = "
        if len(codes) == 1:
            self._add(prefixed(start, codes[0]))
        else:
            self._add(Brackets(f"{start}(", codes))

    def _add(self, code: Code) -> None:
        self.lines += lines(code, self._depth)


def _numbers(graph: fx.Graph) -> set[fx.Node]:
    """The nodes whose values are not tensors, such as sizes."""
    found = {node for node in placeholders(graph) if node.type in (bool, int, float)}
    for node in graph.nodes:
        is_query = node.op == "call_method" and node.target in ("size", "dim", "numel")
        is_formula = node.target in OPERATORS or node.target is operator.getitem
        of_numbers = is_formula and found.issuperset(node.all_input_nodes)
        if is_query or of_numbers or node.target in (getattr, int, float, len):
            found.add(node)
    return found


def _inlined(graph: fx.Graph, numbers: set[fx.Node], calls: set[fx.Node]) -> dict[fx.Node, int]:
    """The nodes to write where they are used, each with the number of nodes in its expression.

    Inlining moves a computation, so one that draws random numbers or updates statistics stays. What
    goes into the `calls` of control flow, or comes out, needs a variable.
    """
    sizes: dict[fx.Node, int] = {}
    for node in graph.nodes:
        inputs = node.all_input_nodes
        size = 1 + sum(sizes.get(each, 0) for each in inputs)
        # Such as a weight's reshape, or one of an operator's several results.
        is_light = (node.op == "call_method" and sizes.keys() >= set(inputs)) or (
            node.target is operator.getitem and isinstance(node.args[1], int)
        )
        if node.op == "get_attr":
            sizes[node] = 0
        elif node.op == "placeholder" or not calls.isdisjoint([*inputs, *node.users]):
            continue
        elif node.target is getattr and inputs[0].op == "get_attr":
            sizes[node] = 0
        elif (node in numbers or is_light) and len(node.users) == 1 and size <= _MAX_INLINED:
            sizes[node] = size
    return sizes


def _leaves(node: fx.Node, inlined: Container[fx.Node]) -> Iterator[fx.Node]:
    """The variables and the attributes that its expression mentions."""
    for each in node.all_input_nodes:
        yield from _leaves(each, inlined) if each in inlined and each.op != "get_attr" else [each]


def _names(is_number: bool, dead: Sequence[str]) -> Iterator[str]:
    """Names for a result, the best first. A tensor takes that of an operand that is now dead."""
    if is_number:
        return (f"size{n or ''}" for n in itertools.count())
    inherited = [name for name in dead if name.rstrip("0123456789") in ("x", "y", "z")]
    inherited.sort(key=lambda name: (len(name), name))
    return itertools.chain(inherited, "xyz", (f"x{n}" for n in itertools.count(1)))
