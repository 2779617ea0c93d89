"""A pass that hands a graph's nodes to C++. See Note [Plans], in csrc/fused/plan/plan.cpp.

Most models become one plan. A node that only Python can run, such as a loop, stays in the graph,
with a plan before it and another after it.
"""

import itertools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, fx

from paddle_compat._models.rewrites.convolutions import CONVOLUTIONS
from paddle_compat._models.rewrites.editor import Editor, is_call, ops
from paddle_compat._models.rewrites.lowering import Lowering


def run_in_plans(editor: Editor) -> None:
    """Only runs of nodes with a convolution gain by it."""
    for conv in list(editor.calls(*CONVOLUTIONS)):
        users = list(conv.users)
        if len(users) == 1 and is_call(users[0], ops._epilogue):
            users[0].prepend(conv)  # a plan joins a step only with the next one
    lowering = Lowering(editor)
    steps = [node for node in editor.graph.nodes if node.op not in ("placeholder", "get_attr")]
    for is_lowered, group in itertools.groupby(steps, lowering.calls.__contains__):
        run = list(group)
        if is_lowered and any(is_call(node, *CONVOLUTIONS) for node in run):
            _replace_run(editor, lowering, run)


def _replace_run(editor: Editor, lowering: Lowering, run: list[fx.Node]) -> None:
    graph, inside = editor.graph, set(run)
    inputs = dict.fromkeys(
        each for node in run for each in node.all_input_nodes if each not in inside
    )
    buffers = editor.model._buffers
    weights = [each for each in inputs if each.op == "get_attr" and each.target in buffers]
    tensors, integers = _by_type(lowering, [each for each in inputs if each not in weights])
    results = _by_type(lowering, [node for node in run if not inside.issuperset(node.users)])

    plan = _new_plan(lowering, [*weights, *tensors, *integers], run, [*results[0], *results[1]])
    function = _runner(plan, [str(each.target) for each in weights])
    with graph.inserting_before(run[-1]):
        all_weights = graph.create_node("get_attr", "_buffers")
        call = graph.call_function(function, (all_weights, tensors, integers))
        for position, old in enumerate([*results[0], *results[1]]):
            new = graph.call_function(operator.getitem, (call, position))
            old.replace_all_uses_with(new, lambda user: user not in inside)
            _rename(lowering, old, new)
    for node in [*reversed(run), *weights]:
        if not node.users:
            graph.erase_node(node)


def _by_type(lowering: Lowering, nodes: list[fx.Node]) -> tuple[list[fx.Node], list[fx.Node]]:
    """The tensors, and the integers."""
    tensors = [each for each in nodes if lowering.types[each] is Tensor]
    return tensors, [each for each in nodes if lowering.types[each] is int]


def _rename(lowering: Lowering, old: fx.Node, new: fx.Node) -> None:
    """For the later runs, which now read `new`."""
    lowering.types[new] = lowering.types[old]
    for user in new.users:
        if call := lowering.calls.get(user):
            call.arguments[:] = fx.map_arg(call.arguments, lambda x: new if x is old else x)


def _new_plan(
    lowering: Lowering, inputs: list[fx.Node], run: list[fx.Node], results: list[fx.Node]
) -> Tensor:
    calls = [lowering.calls[node] for node in run]
    parts = [[_as_list(each) for each in call.arguments] for call in calls]
    values = [value for call in parts for argument in call for value in argument]
    constants = [each for each in values if not isinstance(each, fx.Node)]

    slots = dict(zip(inputs, itertools.count()))
    constant_slots = itertools.count(len(inputs))
    slots |= zip(run, itertools.count(len(inputs) + len(constants)))

    def slot_of(value: Any) -> int:
        return slots[value] if isinstance(value, fx.Node) else next(constant_slots)

    arguments = [[list(map(slot_of, argument)) for argument in call] for call in parts]
    names = [call.name for call in calls]
    return ops._new_plan(len(inputs), constants, names, arguments, list(map(slot_of, results)))


def _as_list(argument: Any) -> list[Any]:
    return list(argument) if isinstance(argument, list | tuple) else [argument]


def _runner(plan: Tensor, weight_names: list[str]) -> Callable[..., list[Any]]:
    run = ops._run_plan.default

    def run_plan(
        buffers: Mapping[str, Tensor], tensors: list[Tensor], integers: list[int]
    ) -> list[Any]:
        tensors, integers = run(plan, [*map(buffers.get, weight_names), *tensors], integers)
        return [*tensors, *integers]

    return run_plan
