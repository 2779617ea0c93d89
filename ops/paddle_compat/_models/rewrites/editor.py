"""What passes read and change a graph with. See Note [Rewrites]."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, fx, nn

from paddle_compat._models.control_flow import Block
from paddle_compat._models.names import Namespace
from paddle_compat._torch import private

ops = torch.ops.paddle_compat

_VIEWS = ("unsqueeze", "reshape")  # how a saved graph lines a bias up with the channels
_MAX_VIEWS = 4


def is_call(value: Any, *functions: Callable[..., Any]) -> bool:
    return isinstance(value, fx.Node) and value.op == "call_function" and value.target in functions


def is_inner_call(value: Any, *functions: Callable[..., Any]) -> bool:
    """Whether it is such a call, and only one node reads its result."""
    return is_call(value, *functions) and len(value.users) == 1


def either_order(node: fx.Node) -> tuple[tuple[Any, Any], ...]:
    """The operands of a sum or a product."""
    first, second = node.args
    return (first, second), (second, first)


def arguments(node: fx.Node) -> dict[str, Any]:
    """Those of a call of one of our operators, by name and with the defaults."""
    packet: Any = node.target
    declared = private.schema(packet.default).arguments
    defaults = {each.name: each.default_value for each in declared}
    return defaults | dict(zip(defaults, node.args, strict=False)) | node.kwargs


class Editor:
    """`given` has the weight that each of a block's arguments always is, as far as known."""

    def __init__(
        self, model: nn.Module, graph: fx.Graph, given: Mapping[fx.Node, Tensor | None]
    ) -> None:
        self.model, self.graph, self._given = model, graph, given
        self._names = Namespace(dir(model))

    def calls(self, *functions: Callable[..., Any]) -> Iterator[fx.Node]:
        """In order. The graph may change meanwhile."""
        return (node for node in self.graph.nodes if is_call(node, *functions))

    def weight(self, value: Any) -> Tensor | None:
        """The module's own tensor, if the value is one."""
        if not isinstance(value, fx.Node):
            return None
        if value.op != "get_attr":
            return self._given.get(value)
        try:
            found = operator.attrgetter(str(value.target))(self.model)
        except AttributeError:  # a part that refers back to the model may not be unpickled yet
            return None
        return found if isinstance(found, Tensor) else None

    def viewed_weight(self, value: Any) -> tuple[fx.Node, Tensor] | None:
        """If the value is a weight in another, fixed shape: the weight's node, and the value."""
        steps: list[fx.Node] = []
        while isinstance(value, fx.Node) and value.op == "call_method" and value.target in _VIEWS:
            if len(value.all_input_nodes) > 1 or len(steps) == _MAX_VIEWS:
                return None
            steps.append(value)
            value = value.args[0]
        if (tensor := self.weight(value)) is None:
            return None
        try:
            for step in reversed(steps):
                tensor = getattr(tensor.detach(), str(step.target))(*step.args[1:])
        except (IndexError, RuntimeError, TypeError):  # a damaged file's, which fails when it runs
            return None
        return value, tensor

    def constant(self, tensor: Tensor, stem: str, before: fx.Node) -> fx.Node:
        name = self._names.attribute(stem)
        self.model.register_buffer(name, tensor)
        with self.graph.inserting_before(before):
            return self.graph.get_attr(name)

    def release(self, weight: fx.Node) -> None:
        """Deletes a buffer that the graph no longer reads, so that its memory is freed at once."""
        if not any(each.target == weight.target for each in self.graph.find_nodes(op="get_attr")):
            delattr(self.model, str(weight.target))

    def call(self, before: fx.Node, function: Callable[..., Any], *args: Any) -> fx.Node:
        with self.graph.inserting_before(before):
            node = self.graph.call_function(function, args)
        node.meta["operation"] = before.meta.get("operation")
        return node

    def call_again(self, before: fx.Node, call: fx.Node, **changes: Any) -> fx.Node:
        """Repeats a call of one of our operators, with some arguments changed."""
        changed = arguments(call) | changes
        count = max(len(call.args), *(list(changed).index(name) + 1 for name in changes))
        positional = dict(list(changed.items())[:count])
        function: Any = call.target
        new = self.call(before, function, *positional.values())
        new.kwargs = {name: each for name, each in call.kwargs.items() if name not in positional}
        return new

    def end_with(self, method: str, is_chosen: Callable[[fx.Node], bool]) -> None:
        """Calls a method of each chosen output of a model. A block's results stay inside it."""
        if isinstance(self.model, Block):
            return
        output = self.graph.output_node()

        def ended(result: fx.Node) -> fx.Node:
            return self.graph.call_method(method, (result,)) if is_chosen(result) else result

        with self.graph.inserting_before(output):
            output.args = fx.map_arg(output.args, ended)

    def replace(self, node: fx.Node, new: fx.Node) -> None:
        """Also erases whatever only `node` needed."""
        node.replace_all_uses_with(new)
        if "shape" in node.meta:
            new.meta["shape"] = node.meta["shape"]
        unused = [node]
        while unused:
            inputs = unused[-1].all_input_nodes
            self.graph.erase_node(unused.pop())
            unused += [each for each in inputs if not each.users and each.op != "placeholder"]
