"""Runs a model, and notes what each node gives, so that any part of it can be exported alone."""

import contextlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from paddle_compat._models.control_flow import ControlFlow, If, called
from paddle_compat._models.generated import placeholders

_Run = dict[fx.Node, Any]
_ENOUGH_RUNS = 4  # of a block, to see its sizes change
_MORE_ROWS = (1, 2, 32, 512, 8192)
_MAX_GUESSED_ELEMENTS = 2**26
_MAX_GUESSED_STEPS = 64  # of a loop, which in a guess may have no end
_NO_VALUE_YET = (0,)  # the shape of a variable that control flow has yet to write


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A node gives one value, or a tuple or list of them. Those values are its leaves."""
    if isinstance(tree, list | tuple):
        parts = [map_leaves(function, each) for each in tree]
        return parts if isinstance(tree, list) else tuple(parts)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


class Examples:
    """What the nodes of a model and of its blocks gave. Tensors are kept without their elements."""

    def __init__(self, model: fx.GraphModule, calls: Iterable[Sequence[Tensor]]) -> None:
        self._runs: dict[fx.Graph, list[_Run]] = defaultdict(list)
        self._counts = Counter[fx.Graph]()
        self._is_guessing = False
        with torch.no_grad():
            for arguments in calls:
                self._run(model, arguments)
        # Of equally good runs the last wins, as a loop's state has by then taken its final form.
        self._best = {
            graph: min(reversed(runs), key=_small_sizes) for graph, runs in self._runs.items()
        }

    def __contains__(self, graph: fx.Graph) -> bool:
        return graph in self._best

    def __getitem__(self, node: fx.Node) -> Any:
        """All nodes of a graph answer from the same run."""
        return self._best[node.graph][node]

    def varying_axes(self, node: fx.Node, leaf: int) -> list[int]:
        """The axes of one of a node's tensors whose size was seen to change."""
        rank = leaves(self[node])[leaf].dim()
        shapes = {leaves(run[node])[leaf].shape for run in self._runs[node.graph]}
        alike = [each for each in shapes if len(each) == rank and each != _NO_VALUE_YET]
        return [axis for axis in range(rank) if len({each[axis] for each in alike}) > 1]

    def _run(self, module: fx.GraphModule, arguments: Sequence[Any]) -> Any:
        count = self._counts[module.graph] + 1
        is_kept = count <= _ENOUGH_RUNS or count.bit_count() == 1  # a loop may run very often
        interpreter = fx.Interpreter(module)
        values = interpreter.env = dict(zip(placeholders(module.graph), arguments, strict=True))
        seen = {node: map_leaves(_without_elements, value) for node, value in values.items()}
        readers = {node: len(node.users) for node in module.graph.nodes}
        *steps, output = (node for node in module.graph.nodes if node not in values)
        for node in steps:
            if flow := called(module, node):
                run_flow = self._run_if if isinstance(flow, If) else self._run_while
                values[node] = run_flow(flow, fx.node.map_arg(node.args, values.__getitem__))
            else:
                values[node] = interpreter.run_node(node)
            if is_kept:
                seen[node] = map_leaves(_without_elements, values[node])
            for each in node.all_input_nodes:
                readers[each] -= 1
                if not readers[each]:
                    del values[each]
        self._counts[module.graph] = count
        if is_kept:
            self._runs[module.graph].append(seen)
        return interpreter.run_node(output)

    def _run_if(self, flow: Any, given: Sequence[Any]) -> Any:
        taken, other = flow.true_branch, flow.false_branch
        if not given[0]:
            taken, other = other, taken
        if self._counts[other.graph] < _ENOUGH_RUNS:
            self._guess(other, arguments_of(flow, other, given))
        return self._run(taken, arguments_of(flow, taken, given))

    def _run_while(self, flow: Any, given: Sequence[Any]) -> Any:
        end = 1 + flow.carried_count()
        state, fixed = given[:end], given[end:]
        for _ in range(_MAX_GUESSED_STEPS) if self._is_guessing else itertools.count():
            if not state[0]:
                break
            state = self._run(flow.body, arguments_of(flow, flow.body, [*state, *fixed]))
        results = state[1:]
        while self._counts[flow.body.graph] < _ENOUGH_RUNS:
            state = self._guess(flow.body, arguments_of(flow, flow.body, [*state, *fixed]))
            if state is None:
                break
        return results

    def _guess(self, block: fx.GraphModule, arguments: Sequence[Any]) -> Any:
        """Runs a block where the model would not, and returns None if that fails.

        A block is often skipped because there are too few rows, so it is also tried with more.
        """
        before, self._is_guessing, results = self._is_guessing, True, None
        for factor in (1,) if self._counts[block.graph] else _MORE_ROWS:
            pairs = zip(placeholders(block.graph), arguments, strict=True)
            with contextlib.suppress(ArithmeticError, IndexError, RuntimeError, ValueError):
                results = self._run(block, [_with_more_rows(*each, factor) for each in pairs])
                break
        self._is_guessing = before
        return results


def arguments_of(flow: ControlFlow, block: fx.GraphModule, given: Sequence[Any]) -> list[Any]:
    """Those of an If's or a While's arguments that one of its blocks takes."""
    by_name = flow.by_name(given)
    return [by_name[str(node.target)] for node in placeholders(block.graph)]


def _with_more_rows(argument: fx.Node, value: Any, factor: int) -> Any:
    """Repeats a tensor along the first axis whose size the file leaves open."""
    dims = argument.meta["declared"].dims if "declared" in argument.meta else ()
    if factor == 1 or not isinstance(value, Tensor) or -1 not in dims[: value.dim()]:
        return value
    axis = dims.index(-1)
    if not value.size(axis):
        return value.new_zeros([*value.shape[:axis], factor, *value.shape[axis + 1 :]])
    if value.numel() * factor > _MAX_GUESSED_ELEMENTS:
        raise ValueError("too large for a guess")
    return torch.cat([value] * factor, axis)


def _without_elements(value: object) -> object:
    if isinstance(value, Tensor):
        dense = value.values() if value.is_nested else value
        return torch.empty(dense.shape, dtype=dense.dtype, device="meta")
    return value


def _small_sizes(run: _Run) -> tuple[int, int]:
    """A size of 0 or 1 makes a poor example, as torch has special cases for both."""
    tensors = (each for each in leaves(list(run.values())) if isinstance(each, Tensor))
    sizes = [size for each in tensors for size in each.shape]
    return sizes.count(0), sizes.count(1)
