"""The neutral graph: a saved program as plain data, whichever format it came from."""

import enum
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from paddle_compat._files import FormatError
from paddle_compat._files.blocks import Operation, needed, walk

# The largest real models have some thousands of operators, in some megabytes.
MAX_GRAPH_BYTES = 128 << 20
MAX_OPERATIONS = 100_000  # this and the next two count what is inside control flow too
MAX_BLOCKS = 10_000
MAX_OPERANDS = 1_000_000  # the inputs and outputs of all operators, or the variables
MAX_ATTRIBUTES = 1000  # of one operator
MAX_NESTING = 32  # of control flow, and of an attribute's lists
MAX_NAME_LENGTH = 1000
MAX_RANK = 32

# Paddle's numbers for the dtypes, under the names that torch has for them.
DTYPES = {
    0: "bool",
    1: "int16",
    2: "int32",
    3: "int64",
    4: "float16",
    5: "float32",
    6: "float64",
    20: "uint8",
    21: "int8",
    22: "bfloat16",
    23: "complex64",
    24: "complex128",
}


class Format(enum.Enum):
    PROGRAM_DESC = "ProgramDesc"
    PIR = "PIR"


@dataclass(frozen=True)
class Variable:
    """What a file declares of a tensor. A size of -1 is not known until the model runs."""

    dtype: str
    dims: tuple[int, ...]
    lod_level: int = 0

    def __post_init__(self) -> None:
        check_limit(len(self.dims), "axes in one tensor", MAX_RANK)
        if not all(type(size) is int and abs(size) < 2**63 for size in self.dims):
            raise FormatError("it is damaged: a tensor's size is no 64-bit integer")


@dataclass(frozen=True)
class Weight:
    """A variable whose value is saved: a parameter or a buffer."""

    name: str  # the structured name, such as "head.fc.weight", if a file has it
    trainable: bool | None  # None if no file says
    is_buffer: bool = False


@dataclass(frozen=True)
class Program:
    format: Format
    release: str | None  # of the Paddle that wrote it, if the file says
    variables: dict[str, Variable]  # the dense tensors only, of all blocks
    operations: list[Operation]  # in order; a later one may write a variable again
    inputs: list[str]
    outputs: list[str]
    weights: dict[str, Weight]  # by variable
    stop_gradient: frozenset[str] = frozenset()  # the variables with that flag; only PIR keeps it
    arrays: dict[str, Variable] = field(default_factory=dict)  # each tensor array's elements

    def __post_init__(self) -> None:
        operations = list(walk(self.operations))
        check_limit(sum(len(each.blocks) for each in operations), "blocks", MAX_BLOCKS)
        slots = (slot for each in operations for slot in (each.inputs, each.outputs))
        operands = sum(len(names) for slot in slots for names in slot.values())
        check_limit(operands + len(self.outputs), "uses of values", MAX_OPERANDS)
        if not self.outputs:
            raise FormatError(
                "it has no outputs, so it is a program for training; "
                "export the model with paddle.jit.save or save_inference_model"
            )
        if others := self.weights.keys() - self.variables.keys():
            raise FormatError(f"its weight {min(others)!r} is not a dense tensor")
        check_distinct([*self.inputs, *self.weights], "inputs or weights")

    def needed_for(self, outputs: list[str]) -> list[Operation]:
        """The operations that `outputs` depend on, in order."""
        return needed(self.operations, outputs)

    def before(self, outputs: list[str], is_excluded: Callable[[Operation], bool]) -> list[str]:
        """The outputs for the part of the model that needs no excluded operation.

        They are the values that the rest of the model takes from that part. Those that do not
        depend on the values of the model's inputs, such as constants and shapes, are left out.
        """
        from_inputs, lost, steps = set(self.inputs), set[str](), []
        for operation in self.needed_for(outputs):
            inside = list(walk([operation]))
            reads = [name for each in inside for name in each.reads]
            steps.append((operation, reads))
            if any(map(is_excluded, inside)) or not lost.isdisjoint(reads):
                lost.update(operation.writes)
            elif operation.type not in ("shape", "shape64") and not from_inputs.isdisjoint(reads):
                from_inputs.update(operation.writes)
        # A name gives only a variable's last value, so go further back than one that changes.
        writes = Counter(name for each in self.operations for name in each.writes)
        lost.update(name for name, count in writes.items() if count > 1)
        wanted, found = set(outputs), []
        for operation, reads in reversed(steps):
            taken = [name for name in operation.writes if name in wanted]
            if lost.isdisjoint(taken):
                found += taken
            else:
                wanted.update(reads)
        return [name for name in reversed(found) if name in from_inputs and name in self.variables]


def count_types(operations: list[Operation]) -> Counter[str]:
    """Counts the operators of each type, including those inside control flow."""
    return Counter(each.type for each in walk(operations))


def check_limit(count: int, what: str, limit: int) -> None:
    if count > limit:
        raise FormatError(f"it has {count:,} {what}; the limit is {limit:,}")


def check_distinct(names: list[str], what: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise FormatError(f"it has {count} {what} named {name!r}")


def checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise FormatError("it is damaged: a name in it is not text")
    check_limit(len(name), "characters in one name", MAX_NAME_LENGTH)
    return name


def by_column(columns: list[tuple[int, str]]) -> list[str]:
    """Orders inputs or outputs by their numbers, as files may store them in reverse."""
    if len(dict(columns)) < len(columns):
        raise FormatError("it is damaged: two inputs or two outputs have the same position")
    return [name for _, name in sorted(columns)]
