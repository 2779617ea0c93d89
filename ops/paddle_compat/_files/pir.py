"""Reads PIR, the JSON graph format of Paddle 3.

PIR numbers its values, and passes a list of tensors as one value. Here each tensor gets a name,
such as "matmul_3.out_0", and a list becomes the names of its items.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from paddle_compat._files import FormatError
from paddle_compat._files.blocks import Block, Operation, branch, loop
from paddle_compat._files.program import (
    MAX_ATTRIBUTES,
    MAX_NESTING,
    MAX_OPERATIONS,
    Format,
    Program,
    Variable,
    Weight,
    by_column,
    check_limit,
    checked_name,
)

# A file does not name its release, but the format's version tells it. Version 4 is left out, as
# several releases may share it. One reader serves all: between versions, attributes only got wider
# types, or were added with neutral defaults.
_RELEASES = {1: "3.0", 2: "3.1", 3: "3.2"}
_NEWEST_VERSION = 4
# The input that each of these operators overwrites. A later operator that reads the same input must
# get the new value.
_OVERWRITES = {
    "1.array_pop": 0,
    "1.array_write_": 0,
    "1.assign_out_": 1,
    "1.assign_value_": 0,
    "1.increment_": 0,
    "1.set_value_": 0,
    "1.set_value_with_tensor_": 0,
}
_DTYPES = {
    "0.t_bool": "bool",
    "0.t_ui8": "uint8",
    "0.t_bf16": "bfloat16",
    **{f"0.t_i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"0.t_f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"0.t_c{bits}": f"complex{bits}" for bits in (64, 128)},
}

_Object = dict[str, Any]  # a JSON object


def read(data: bytes) -> Program:
    try:
        document = json.loads(data)
    except RecursionError:
        raise FormatError("it nests far more deeply than a graph may") from None
    except ValueError as error:
        raise FormatError(f"it is cut short or is not JSON: {error}") from None
    if not isinstance(document, dict) or "base_code" not in document:
        raise FormatError("it is JSON, but no graph of a saved model")
    version = document["base_code"]["version"]
    if version > _NEWEST_VERSION:
        raise FormatError(f"it is PIR version {version}, and we read up to {_NEWEST_VERSION}")
    check_limit(sum(1 for _ in _inside(document["program"], 0)), "operators", MAX_OPERATIONS)
    reader = _Reader()
    for operation in document["program"]["regions"][0]["blocks"][0]["ops"]:
        reader.add(operation)
    flagged = (name for name, is_set in reader.stop_gradient.items() if is_set)
    return Program(
        Format.PIR,
        _RELEASES.get(version),
        reader.variables,
        reader.operations,
        by_column(reader.fed),
        by_column(reader.fetched),
        reader.weights,
        frozenset() if reader.is_translated else frozenset(flagged),
        reader.arrays,
    )


class _Reader:
    def __init__(self) -> None:
        self.names: dict[int, list[str]] = {0: []}  # by value; 0 is an absent input
        self.aliases: dict[int, int] = {}  # an in-place result is the same value as its input
        self.counts: Counter[str] = Counter()
        self.arrays: dict[str, Variable] = {}
        self.own: set[str] = set()  # the variables that the present block has declared
        self.variables: dict[str, Variable] = {}
        self.operations: list[Operation] = []  # of the present block
        self.fed: list[tuple[int, str]] = []
        self.fetched: list[tuple[int, str]] = []
        self.weights: dict[str, Weight] = {}
        self.stop_gradient: dict[str, bool] = {}
        # Paddle can translate ProgramDesc to PIR. The flags are lost by then, and the translator
        # sets them on the operators that it adds. Only it says that a result is not persistable.
        self.is_translated = False

    def add(self, operation: _Object) -> None:
        if operation["#"] == "p":
            _, is_parameter, _, name = operation["A"]
            if "__non_persistable" in checked_name(name):  # an RNN's random state, never saved
                self.names[operation["O"]["%"]] = []
                return
            trainable = bool(operation["OA"][2]) if "OA" in operation else None
            self.add_weight(operation["O"], Weight(checked_name(name), trainable, not is_parameter))
            self.stop_gradient[name] = trainable is False
            return
        inputs = self.inputs_of(operation)
        attributes, results = _attributes(operation["A"]), operation["O"]
        flags = _attributes(operation.get("OA", []))  # each is a list, with an item for each result
        match operation["#"]:
            case "1.data" if flags.get("persistable") == [True]:
                self.add_weight(results[0], Weight(checked_name(attributes["name"]), False, True))
            case "1.data" | "1.feed":
                (name,) = self.declare(results[0], checked_name(attributes["name"]))
                self.fed.append((attributes.get("col", len(self.fed)), name))
            case "1.fetch":
                (name,) = inputs[0]
                self.fetched.append((attributes["col"], name))
                return
            case "0.combine":
                self.bind(results[0], _singles(inputs))
                return  # each tensor in the list keeps its own flag
            case "0.split":
                for result, name in zip(results, inputs[0], strict=True):
                    self.bind(result, [name])
            case "0.slice":
                self.bind(results[0], [inputs[0][attributes["index"]]])
            case "1.if" | "1.while":
                self.add_control_flow(operation, inputs)
            case "1.select_input" if len(inputs) == 3:
                (mask,), *choices = inputs
                blocks = [Block([], [], each) for each in choices[::-1]]
                outputs = self.declare(results[0], f"{self.new_name(operation)}.out_0")
                self.operations.append(branch(mask, outputs, blocks, []))
            case _:
                self.add_operation(operation, inputs, attributes)
                self.is_translated |= flags.get("persistable") == [False]
        for result, is_set in zip(results, flags.get("stop_gradient", ()), strict=False):
            self.stop_gradient.update(dict.fromkeys(self.names_of(result), bool(is_set)))

    def names_of(self, value: _Object) -> list[str]:
        number: int = value["%"]
        return self.names[self.aliases.get(number, number)]

    def inputs_of(self, operation: _Object) -> list[list[str]]:
        return list(map(self.names_of, operation["I"]))

    def new_name(self, operation: _Object) -> str:
        base_name = _kind(operation).removesuffix("_")
        self.counts[base_name] += 1
        return f"{base_name}_{self.counts[base_name] - 1}"

    def declare_all(self, values: list[_Object], prefix: str) -> list[list[str]]:
        return [self.declare(each, f"{prefix}_{n}") for n, each in enumerate(values)]

    def add_weight(self, result: _Object, weight: Weight) -> None:
        if weight.name in self.weights:  # a graph may ask for one weight several times
            self.bind(result, [weight.name])
        else:
            self.weights[weight.name] = weight
            self.declare(result, weight.name)

    def add_operation(self, operation: _Object, inputs: list[list[str]], values: _Object) -> None:
        outputs = self.declare_all(operation["O"], f"{self.new_name(operation)}.out")
        if (position := _OVERWRITES.get(operation["#"])) is not None:
            given = operation["I"][position]["%"]
            number = self.aliases[operation["O"][0]["%"]] = self.aliases.get(given, given)
            is_counter = operation["#"] == "1.increment_" and inputs[0][0] in self.weights
            if self.own.issuperset(self.names[number]) and not is_counter:
                self.names[number] = outputs[0]
            else:  # it keeps its name, as the change outlasts the block or the call
                outputs[0] = self.names[number]
        self.operations.append(Operation(_kind(operation), _slots(inputs), _slots(outputs), values))

    def add_control_flow(self, operation: _Object, inputs: list[list[str]]) -> None:
        """See Note [Control flow in the neutral graph]."""
        name, (condition, *initial) = self.new_name(operation), _singles(inputs)
        overwritten: dict[str, None] = {}  # an ordered set
        blocks = []
        for region in operation["regions"]:
            (block,) = region["blocks"] or [{"args": [], "ops": []}]
            around = self.operations, self.own
            self.operations, self.own = [], set()
            blocks.append(self.read_block(block, name, initial))
            overwritten.update(dict.fromkeys(n for n in blocks[-1].writes if n not in self.own))
            self.operations, self.own = around
        outer = [each for each in overwritten if each not in self.weights]
        outputs = _singles(self.declare_all(operation["O"], f"{name}.out"))
        if operation["#"] == "1.if":
            self.operations.append(branch(condition, outputs, blocks, outer))
        else:
            (body,) = blocks
            self.operations.append(loop(condition, initial, outputs, body, outer))

    def read_block(self, block: _Object, name: str, initial: list[str]) -> Block:
        numbered = [{"%": each["#"], "TT": each["TT"]} for each in block["args"]]
        arguments = _singles(self.declare_all(numbered, f"{name}.argument"))
        # The file has no flags for them. Paddle gave each that of its initial value.
        for argument, value in zip(arguments, initial, strict=True):
            self.stop_gradient[argument] = self.stop_gradient.get(value, True)
        results = []
        for operation in block["ops"]:
            if operation["#"] == "2.yield":
                results = _singles(self.inputs_of(operation))
            else:
                self.add(operation)
        return Block(arguments, self.operations, results)

    def declare(self, result: _Object, name: str) -> list[str]:
        declared = result["TT"]
        if declared["#"] == "0.t_vec":
            types = {f"{name}_{index}": each for index, each in enumerate(declared["D"])}
        else:
            types = {} if declared["#"] == "NULL" else {name: declared}
        for item, each in types.items():
            if item in self.variables or item in self.arrays:
                raise FormatError(f"it has 2 values named {item!r}")
            if each["#"] == "0.t_dtensor":
                self.variables[item] = _variable(*each["D"][:2])
            elif each["#"] == "1.t_dense_tensor_array":
                self.arrays[item] = _variable(*each["D"][:2])
        self.own.update(types)
        self.bind(result, list(types))
        return list(types)

    def bind(self, result: _Object, names: list[str]) -> None:
        if result["%"] != 0 and self.names.setdefault(result["%"], names) is not names:
            raise FormatError("it is damaged: two values have the same number")


def _inside(holder: _Object, depth: int) -> Iterator[_Object]:
    """The operators in the program or in an operator of control flow, at any depth."""
    for region in holder.get("regions", ()):
        check_limit(depth, "levels of control flow", MAX_NESTING)
        for block in region["blocks"]:
            for operation in block["ops"]:
                yield operation
                yield from _inside(operation, depth + 1)


def _variable(element: _Object, dims: list[int]) -> Variable:
    dtype = checked_name(element["#"])
    if dtype not in _DTYPES:
        raise FormatError(f"it has a tensor of {dtype!r}, which is not supported")
    return Variable(_DTYPES[dtype], tuple(dims))


def _singles(values: list[list[str]]) -> list[str]:
    return [name for (name,) in values]


def _kind(operation: _Object) -> str:
    """Its type. Paddle's own dialects are 0 to 2; an operator of another keeps its prefix."""
    dialect, _, kind = checked_name(operation["#"]).partition(".")
    return kind if dialect in ("0", "1", "2") else operation["#"]


def _slots(values: list[list[str]]) -> dict[str, list[str]]:
    return {str(index): names for index, names in enumerate(values) if names}


def _attributes(attributes: list[_Object]) -> _Object:
    check_limit(len(attributes), "attributes in one operator", MAX_ATTRIBUTES)
    return {checked_name(each["N"]): _value(each["AT"], 0) for each in attributes}


def _value(attribute: _Object, depth: int) -> object:
    check_limit(depth, "levels of lists in one attribute", MAX_NESTING)
    if "VD" in attribute:  # JSON has no infinity or NaN
        return float(attribute["VD"])
    if attribute["#"] == "0.a_array":
        return [_value(each, depth + 1) for each in attribute["D"]]
    if attribute["#"] == "1.a_scalar":  # its dtype, then its value or its two parts
        _, *parts = attribute["D"]
        return parts[0] if len(parts) == 1 else complex(*parts)
    return attribute.get("D")
