"""Reads ProgramDesc, the graph format of .pdmodel and __model__ files."""

from collections.abc import Iterator
from typing import Any

from paddle_compat._files import FormatError, conditionals, messages
from paddle_compat._files.blocks import Block, Operation, branch, loop
from paddle_compat._files.messages import Message
from paddle_compat._files.program import (
    DTYPES,
    MAX_ATTRIBUTES,
    MAX_BLOCKS,
    MAX_NESTING,
    MAX_OPERANDS,
    MAX_OPERATIONS,
    Format,
    Program,
    Variable,
    Weight,
    by_column,
    check_distinct,
    check_limit,
    checked_name,
)

_DENSE_TENSOR, _TENSOR_ARRAY = 7, 13
# For each kind of attribute, the field that holds its value.
_ATTRIBUTE_FIELDS = {
    0: "int", 1: "float", 2: "string", 3: "ints", 4: "floats", 5: "strings", 6: "bool", 7: "bools",
    8: "block", 9: "long", 10: "blocks", 11: "longs", 12: "doubles", 13: "variable",
    14: "variables", 15: "double", 16: "scalar", 17: "scalars",
}  # fmt: skip
_SCALAR_FIELDS = {1: "bool", 2: "long", 3: "double"}
_COMPLEX = 4

_Slots = dict[str, list[str]]


def read(data: bytes) -> Program:
    program = messages.parse("Program", data)
    if not program.blocks:
        raise FormatError("it is no graph of a saved model")
    check_limit(len(program.blocks), "blocks", MAX_BLOCKS)
    blocks = {n: messages.parse("Block", each) for n, each in enumerate(program.blocks)}
    check_limit(sum(len(each.operations) for each in blocks.values()), "operators", MAX_OPERATIONS)
    check_limit(sum(len(each.variables) for each in blocks.values()), "variables", MAX_OPERANDS)
    reader = _Reader(blocks)
    operations, _ = reader.block(0, depth=0)
    feeds = [(x.attributes["col"], x.outputs["Out"][0]) for x in operations if x.type == "feed"]
    fetches = [(x.attributes["col"], x.inputs["X"][0]) for x in operations if x.type == "fetch"]
    return Program(
        Format.PROGRAM_DESC,
        _release(program.version.number),
        reader.variables,
        [each for each in operations if each.type not in ("feed", "fetch")],
        by_column(feeds),
        by_column(fetches),
        reader.weights,
        arrays=reader.arrays,
    )


def variable(tensor: Message, lod_level: int = 0) -> Variable:
    """From a Tensor message."""
    if tensor.dtype not in DTYPES:
        raise FormatError(f"it has a tensor of dtype number {tensor.dtype}, which is not supported")
    return Variable(DTYPES[tensor.dtype], tuple(tensor.dims), lod_level)


def _release(number: int) -> str | None:
    """Development builds, and releases before 1.6, write 0."""
    return f"{number // 10**6}.{number // 1000 % 1000}.{number % 1000}" if number > 0 else None


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _name(data: bytes) -> str:
    return checked_name(_text(data))


class _Reader:
    def __init__(self, blocks: dict[int, Message]) -> None:
        self.variables: dict[str, Variable] = {}
        self.arrays: dict[str, Variable] = {}
        self.weights: dict[str, Weight] = {}
        self._unread = blocks
        self._booleans: set[str] = set()
        self._renamed: dict[str, str] = {}  # the variables that hide another block's

    def block(self, index: int, depth: int) -> tuple[list[Operation], list[str]]:
        """Its operations, and the outer variables that they write. A block is read only once."""
        check_limit(depth, "levels of control flow", MAX_NESTING)
        block = self._unread.pop(index)
        own = self._declare(block, index)
        hidden = {name: self._renamed.get(name, name) for name in own}
        self._renamed.update(own)
        operations = conditionals.joined(self._operations(block, depth), self._booleans)
        self._renamed.update(hidden)
        inner, written = set(own.values()), Block([], operations, []).writes
        return operations, [name for name in written if name not in inner and self._varies(name)]

    def _varies(self, name: str) -> bool:
        return (name in self.variables or name in self.arrays) and name not in self.weights

    def _declare(self, block: Message, index: int) -> dict[str, str]:
        """Returns a name, unique in the program, for each variable that is the block's own."""
        own, names = {}, []
        for data in block.variables:
            message = messages.parse("Var", data)
            if message.type.kind not in (_DENSE_TENSOR, _TENSOR_ARRAY):
                continue
            name = unique = _name(message.name)
            names.append(name)
            is_known = name in self.variables or name in self.arrays
            if message.persistable and is_known:  # any block may declare a weight again
                continue
            if is_known:
                unique = f"{name}@block_{index}"
                if unique in self.variables or unique in self.arrays:
                    raise FormatError(f"it has 2 values named {unique!r}")
            own[name] = unique
            if message.type.kind == _TENSOR_ARRAY:
                self.arrays[unique] = variable(message.type.array.tensor)
                continue
            dense = message.type.dense
            self.variables[unique] = variable(dense.tensor, dense.lod_level)
            if self.variables[unique].dtype == "bool":
                self._booleans.add(unique)
            if message.persistable:
                self.weights[name] = Weight(name, None)
        check_distinct(names, "values")
        return own

    def _operations(self, block: Message, depth: int) -> Iterator[Operation]:
        for data in block.operations:
            kind, inputs, outputs, attributes = self._parts(messages.parse("Op", data))
            if kind == "while":
                (condition,) = inputs["Condition"]
                inside, written = self.block(attributes["sub_block"], depth + 1)
                yield loop(condition, [], [], Block([], inside, [condition]), written)
            elif kind == "conditional_block" and attributes.get("is_scalar_condition"):
                (condition,) = inputs["Cond"]
                inside, written = self.block(attributes["sub_block"], depth + 1)
                yield branch(condition, [], [Block([], inside, []), Block([], [], [])], written)
            elif kind == "select_input" and len(inputs["X"]) == 2:
                (mask,) = inputs["Mask"]
                copies = [self._plain("assign", {"X": [x]}, outputs, {}) for x in inputs["X"][::-1]]
                yield branch(mask, [], [Block([], [each], []) for each in copies], outputs["Out"])
            else:
                yield self._plain(kind, inputs, outputs, attributes)

    def _plain(
        self, kind: str, inputs: _Slots, outputs: _Slots, attributes: dict[str, Any]
    ) -> Operation:
        """Makes the operators on arrays look as they do in PIR."""
        first = inputs.get({"assign": "X", "slice": "Input"}.get(kind, ""), [""])[0]
        if first in self.arrays:
            kind = f"{kind}_array"
        elif kind == "write_to_array":  # it keeps the other elements of its output
            inputs["Array"] = outputs["Out"]
        return Operation(kind, inputs, outputs, attributes)

    def _parts(self, message: Message) -> tuple[str, _Slots, _Slots, dict[str, Any]]:
        parts = len(message.inputs) + len(message.outputs) + len(message.attributes)
        check_limit(parts, "slots and attributes in one operator", MAX_ATTRIBUTES)
        inputs, attributes = self._slots(message.inputs), {}
        for each in message.attributes:
            attribute = messages.parse("Attribute", each)
            name, field = _name(attribute.name), _ATTRIBUTE_FIELDS[attribute.kind]
            if field == "variable":  # an attribute that the model computes is an input
                inputs[name] = self._names([attribute.variable])
            elif field == "variables":
                inputs[name] = self._names(attribute.variables)
            else:
                attributes[name] = _value(attribute, field)
        return _name(message.type), inputs, self._slots(message.outputs), attributes

    def _slots(self, slots: list[bytes]) -> _Slots:
        parsed = (messages.parse("Slot", data) for data in slots)
        return {_name(slot.name): self._names(slot.variables) for slot in parsed if slot.variables}

    def _names(self, variables: list[bytes]) -> list[str]:
        return [self._renamed.get(name, name) for name in map(_name, variables)]


def _value(message: Message, field: str) -> object:
    """An attribute's value as plain data."""
    value = getattr(message, field)
    match field:
        case "string":
            return _text(value)
        case "strings":
            return list(map(_text, value))
        case "scalar":
            return _scalar(value)
        case "scalars":
            return list(map(_scalar, value))
        case _:  # a number, or protobuf's container of them
            return value if isinstance(value, (int, float)) else list(value)


def _scalar(data: bytes) -> complex:
    message = messages.parse("Scalar", data)
    if message.kind == _COMPLEX:
        return complex(message.complex.real, message.complex.imaginary)
    return getattr(message, _SCALAR_FIELDS[message.kind])
