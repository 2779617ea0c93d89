"""Joins the pieces in which ProgramDesc saves one if-else.

It has a `conditional_block` for the true branch, another on the negated condition for the false
one, and then a `select_input` for each result. Each piece is a valid `if` by itself, but the result
of a branch that did not run would then need a value.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from paddle_compat._files.blocks import Block, Operation, branch, walk


class _Truth(NamedTuple):
    """A condition, in terms of the variable that it was computed from."""

    variable: str
    writes: int  # how often that variable had been written by then
    is_negated: bool


class _OpenBranch:
    """An `if` that later pieces can still join."""

    def __init__(self, truth: _Truth) -> None:
        self.truth = truth
        self.arms: tuple[list[Operation], list[Operation]] = ([], [])
        self.written: dict[str, None] = {}  # an ordered set
        self.mentioned: set[str] = set()

    def add(self, piece: Operation, truth: _Truth) -> None:
        blocks = piece.blocks[::-1] if truth.is_negated else piece.blocks
        for arm, block in zip(self.arms, blocks, strict=True):
            arm += block.operations
        self.written.update(dict.fromkeys(piece.writes))
        self.mentioned.update(name for each in walk([piece]) for name in each.reads + each.writes)

    def can_follow(self, operation: Operation) -> bool:
        """Whether the results are the same if that operation runs first."""
        is_written = not self.written.keys().isdisjoint(operation.reads)
        return not is_written and self.mentioned.isdisjoint(operation.writes)

    def closed(self) -> Operation:
        blocks = [Block([], arm, []) for arm in self.arms]
        return branch(self.truth.variable, [], blocks, list(self.written))


def joined(operations: Iterable[Operation], booleans: set[str]) -> list[Operation]:
    """`booleans` are the variables of that dtype, which keep their truth in a cast."""
    result: list[Operation] = []
    truths: dict[str, _Truth] = {}
    writes: Counter[str] = Counter()
    current: _OpenBranch | None = None

    def truth_of(name: str) -> _Truth:
        truth = truths.get(name)
        is_current = truth is not None and truth.writes == writes[truth.variable]
        return truth if truth and is_current else _Truth(name, writes[name], False)

    for operation in operations:
        reads, derived = operation.reads, None
        if len(reads) == 1 and reads[0] in booleans and operation.type in ("cast", "logical_not"):
            derived = truth_of(reads[0])
            if operation.type == "logical_not":
                derived = derived._replace(is_negated=not derived.is_negated)
        if operation.type == "if" and operation.blocks:
            truth = truth_of(operation.inputs["condition"][0])
            if current and current.truth[:2] != truth[:2]:
                result.append(current.closed())
                current = None
            current = current or _OpenBranch(truth)
            current.add(operation, truth)
        else:
            # Between the pieces stand constants, and the other forms of the condition.
            is_between = derived or operation.type in ("fill_constant", "assign_value")
            if current and not (is_between and current.can_follow(operation)):
                result.append(current.closed())
                current = None
            result.append(operation)
        for name in operation.writes:
            writes[name] += 1
            truths.pop(name, None)
            if derived:
                truths[name] = derived
    return [*result, current.closed()] if current else result
