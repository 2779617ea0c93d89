"""The neutral graph's operations, and the blocks of its branches and loops.

Note [Control flow in the neutral graph]
Both readers turn their format's control flow into two operators:

    if      input "condition"; a true and a false block, with one result for each output
    while   inputs "condition" and "initial"; one block, with one argument for each initial value.
            Its results are the next condition, and then the next value of each argument.

A block may read any variable around it, but what it writes is forgotten when it ends. Only the
operator's outputs come out. So where a file's block overwrites an outer variable, the reader makes
that variable one more result and output, and in a loop one more argument.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

_Held = TypeVar("_Held")
# Where a value comes from: an operation's id, and for control flow the position of the output.
# With None for the position, control flow's site stands for its condition.
_Site = tuple[int, int | None]


@dataclass(frozen=True)
class Operation:
    """One use of an operator. Each slot lists variables; PIR's slots are "0", "1" and so on."""

    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attributes: dict[str, Any]  # as the file has them; their types are not yet checked
    blocks: tuple["Block", ...] = ()

    @property
    def reads(self) -> list[str]:
        """Its inputs, and the results of its blocks."""
        inputs = [name for names in self.inputs.values() for name in names]
        return inputs + [name for block in self.blocks for name in block.results]

    @property
    def writes(self) -> list[str]:
        return [name for names in self.outputs.values() for name in names]


@dataclass(frozen=True)
class Block:
    arguments: list[str]
    operations: list[Operation]
    results: list[str]

    @property
    def writes(self) -> list[str]:
        """Each variable once."""
        written = (name for each in self.operations for name in each.writes)
        return list(dict.fromkeys([*self.arguments, *written]))

    @contextlib.contextmanager
    def scope(self, variables: dict[str, _Held]) -> Iterator[None]:
        """Afterwards, puts back what `variables` held for those that the block writes."""
        written = self.writes
        before = {name: variables[name] for name in written if name in variables}
        yield
        for name in written:
            variables.pop(name, None)
        variables.update(before)


def branch(
    condition: str, outputs: list[str], blocks: Sequence[Block], overwritten: list[str]
) -> Operation:
    """An `if`, from its true and its false block, and the outer variables that they write."""
    if len(blocks) != 2 or any(b.arguments or len(b.results) != len(outputs) for b in blocks):
        raise ValueError("its blocks do not fit its outputs")
    widened = tuple(Block([], each.operations, each.results + overwritten) for each in blocks)
    return Operation(
        "if", {"condition": [condition]}, {"results": outputs + overwritten}, {}, widened
    )


def loop(
    condition: str, initial: list[str], outputs: list[str], body: Block, overwritten: list[str]
) -> Operation:
    """A `while`, from its body and the outer variables that it writes."""
    if not len(initial) == len(outputs) == len(body.arguments) == len(body.results) - 1:
        raise ValueError("its block does not fit its inputs and outputs")
    inputs = {"condition": [condition], "initial": initial + overwritten}
    widened = Block(body.arguments + overwritten, body.operations, body.results + overwritten)
    return Operation("while", inputs, {"results": outputs + overwritten}, {}, (widened,))


def origins(operation: Operation) -> list[tuple[str, ...]]:
    """For each output of control flow, the two variables whose value it can get."""
    if operation.type == "if":
        return list(zip(*(block.results for block in operation.blocks), strict=True))
    return list(zip(operation.inputs["initial"], operation.blocks[0].results[1:], strict=True))


def walk(operations: Iterable[Operation]) -> Iterator[Operation]:
    """The operations, each after those inside it, at any depth."""
    for operation in operations:
        for block in operation.blocks:
            yield from walk(block.operations)
        yield operation


def needed(operations: list[Operation], outputs: list[str]) -> list[Operation]:
    """The operations that `outputs` depend on, in order. Control flow loses its unused parts."""
    links = _Links()
    links.add(operations)
    pending = links.sites_of(outputs)
    live = set(pending)
    while pending:
        for site in links.sources[pending.pop()]:
            if site not in live:
                live.add(site)
                pending.append(site)
    return _pruned(operations, live)


class _Links:
    """Links each read to the write that it sees, so that a loop needs no second pass."""

    def __init__(self) -> None:
        self.sources: dict[_Site, list[_Site]] = {}
        self._latest: dict[str, _Site] = {}

    def sites_of(self, names: list[str]) -> list[_Site]:
        return [self._latest[name] for name in names if name in self._latest]

    def add(self, operations: list[Operation]) -> None:
        for operation in operations:
            if operation.blocks:
                self._add_control_flow(operation)
            else:
                site = (id(operation), None)
                self.sources[site] = self.sites_of(operation.reads)
                self._latest.update(dict.fromkeys(operation.writes, site))

    def _add_control_flow(self, operation: Operation) -> None:
        condition = (id(operation), None)
        outputs = [(id(operation), position) for position in range(len(operation.writes))]
        self.sources[condition] = self.sites_of(operation.inputs["condition"])
        self.sources.update({site: [condition] for site in outputs})
        for site, name in zip(outputs, operation.inputs.get("initial", ()), strict=False):
            self.sources[site] += self.sites_of([name])
        decided = outputs if operation.type == "if" else [condition, *outputs]
        for block in operation.blocks:
            with block.scope(self._latest):
                self._latest.update(zip(block.arguments, outputs, strict=False))
                self.add(block.operations)
                for site, name in zip(decided, block.results, strict=True):
                    self.sources[site] += self.sites_of([name])
        self._latest.update(zip(operation.writes, outputs, strict=True))


def _pruned(operations: list[Operation], live: set[_Site]) -> list[Operation]:
    kept = (each for each in operations if (id(each), None) in live)
    return [_narrowed(each, live) if each.blocks else each for each in kept]


def _narrowed(operation: Operation, live: set[_Site]) -> Operation:
    def used(names: list[str]) -> list[str]:
        return [name for n, name in enumerate(names) if (id(operation), n) in live]

    def pruned(block: Block) -> Block:
        start = len(block.results) - len(operation.writes)  # a loop's first is its condition
        results = block.results[:start] + used(block.results[start:])
        return Block(used(block.arguments), _pruned(block.operations, live), results)

    inputs = {slot: used(x) if slot == "initial" else x for slot, x in operation.inputs.items()}
    return dataclasses.replace(
        operation,
        inputs=inputs,
        outputs={"results": used(operation.writes)},
        blocks=tuple(map(pruned, operation.blocks)),
    )
