"""The graph and the module that converters add to."""

import builtins
import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, fx, nn

from paddle_compat._files.blocks import Block, Operation
from paddle_compat._files.program import MAX_RANK, Program, Variable
from paddle_compat._models import formulas, jagged
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.names import Namespace
from paddle_compat._models.ratios import Ratio
from paddle_compat._models.training import Training
from paddle_compat._models.tree import Tree
from paddle_compat._models.values import (
    Array,
    Known,
    Number,
    Size,
    UnsupportedError,
    Value,
    as_proxy,
    is_dynamic,
)

# The names that fx's generated source uses. An input with one of these names would hide it.
GLOBALS = (
    *dir(builtins),
    "self",
    "torch",
    "device",
    "inf",
    "nan",
    "NoneType",
    "pytree",
    "fx_pytree",
)


# Real models make about one node for each variable. A file that reuses long lists could make
# millions from a few.
_MAX_NODES_A_VARIABLE = 50
_SPARE_NODES = 2000


class _Tracer(fx.proxy.GraphAppendingTracer):
    def __init__(self, variables: int) -> None:
        super().__init__(fx.Graph())
        self.max_nodes = _SPARE_NODES + _MAX_NODES_A_VARIABLE * variables
        self.operation: Operation | None = None  # the one that is being converted
        self._nodes = 0  # in this graph and in those of blocks

    def count(self, nodes: int) -> None:
        self._nodes += nodes
        if self._nodes > self.max_nodes:
            raise UnsupportedError(f"the graph grows beyond its limit of {self.max_nodes:,} nodes")

    def create_node(self, *args: Any, **kwargs: Any) -> fx.Node:
        self.count(1)
        node = super().create_node(*args, **kwargs)
        node.meta["operation"] = self.operation
        return node

    def create_arg(self, a: Any) -> Any:
        if isinstance(a, float) and not math.isfinite(a):  # TorchScript has no literal for it
            return self.graph.call_function(float, (str(a),))
        return super().create_arg(a)


class Builder:
    """Holds what each of Paddle's variables is, as conversion goes through the operations.

    Each node's `meta` has the "operation" that it came from, and if the node is a variable's value,
    what the file has "declared" for that.

    Attributes:
        version: The Paddle release to follow.
        training: Which statistics move, and where gradients stop.
        buffers: The weights that a converter has taken as a Buffer.
        types: The Python type of each variable's node that is no tensor.
    """

    def __init__(self, program: Program, version: str, training: Training) -> None:
        self.program, self.version, self.training = program, version, training
        self.buffers: set[str] = set()
        self.types: dict[fx.Node, object] = {}
        self.tracer = _Tracer(len(program.variables) + len(program.arrays))
        self.tree = Tree()
        self._keys = {name: self.tree.key_for(w.name) for name, w in program.weights.items()}
        self._used: set[str] = set()
        self._outer_operations = set(map(id, program.operations))
        self._variables: dict[str, Value | Known | Array] = {}
        self._add_inputs()
        self._float = self._usual_float()
        # An empty buffer follows `model.to()`. New tensors take their device and dtype from it.
        self._template = self.constant(torch.empty(0, dtype=self._float), "template")
        self.device, self._present_float = self._template.device, self._template.dtype

    @contextlib.contextmanager
    def scope(self, block: Block) -> Iterator[None]:
        """For the conversion of a block, whose nodes must not be used after it."""
        around = self.device, self._present_float
        # fx makes the node for an attribute where it is first used, so a block needs its own.
        self.device, self._present_float = self._template.device, self._template.dtype
        with block.scope(self._variables):
            yield
        self.device, self._present_float = around

    def call(self, function: Callable[..., object], *args: object, **kwargs: object) -> Any:
        """Adds a call that fx would not record by itself, such as one with no tensor argument."""
        return self.tracer.create_proxy("call_function", function, args, kwargs)

    def dtype(self, saved: torch.dtype) -> torch.dtype:
        """The dtype to compute in. The model's usual float type changes with `model.to()`."""
        return self._present_float if saved == self._float else saved

    def constant(self, tensor: Tensor, base_name: str = "constant") -> Tensor:
        return self._attribute(self.tree.add_own(base_name, tensor))

    def layer(self, base_name: str, layer: nn.Module, *args: object) -> Tensor:
        """Calls a new submodule."""
        path = self.tree.add_own(base_name, layer)
        return cast(Tensor, self.tracer.create_proxy("call_module", path, args, {}))

    def is_training(self, weight: Value) -> bool:
        """The mode, when the model runs, of the module that holds a weight."""
        node = as_proxy(weight).node
        path = str(node.target).split(".")[:-1] if node.op == "get_attr" else []
        mode = self._attribute(".".join([*path, "training"]))
        self.types[mode.node] = bool
        return mode

    def full(self, shape: Sequence[Size], number: Number, saved: torch.dtype) -> Tensor:
        number = int(number) if type(number) is bool else number  # jit.trace cannot record a bool
        return self.call(torch.full, shape, number, dtype=self.dtype(saved), device=self.device)

    def tensor(self, known: Known) -> Tensor:
        """Makes a real tensor of one that has been followed at load time."""
        items, shape = known.tolist(), list(known.items.shape)
        if len(items) == 1:
            return self.full(shape, items[0], known.dtype)
        if known.is_constant:
            return self.constant(torch.tensor(items, dtype=known.dtype).reshape(shape))
        parts = [self.full([1], item, known.dtype) for item in items]
        return torch.cat(parts).reshape(shape)

    def sizes(self, value: Value) -> list[Size]:
        """Reads integers from a tensor when the model runs, which not every compiler can follow."""
        if min(value.dims, default=0) < 0 or math.prod(value.dims) > MAX_RANK:
            raise UnsupportedError("is a list of unknown length, which is not supported")
        flat = value.reshape([-1])
        return [self.call(int, flat[index]) for index in range(math.prod(value.dims))]

    def variable(self, name: str) -> Variable:
        if name not in self.program.variables:
            raise UnsupportedError(f"uses {name!r}, which is not a dense tensor")
        return self.program.variables[name]

    def has_value(self, name: str) -> bool:
        return name in self._variables or name in self._keys

    def read(self, name: str) -> Value | Known | Array:
        if name not in self._variables:
            if name in self.program.arrays:  # ProgramDesc has no operator that makes one
                return self.new_array(name)
            if name not in self._keys:
                raise UnsupportedError(f"needs {name!r}, which nothing supported computes")
            self._used.add(name)
            self.write(name, self._attribute(self._keys[name]))
        return self._variables[name]

    def can_overwrite(self, weight: str) -> bool:
        """Whether every call writes it here before any read, as weight_norm does in Paddle 2.

        Then nothing passes from one call to the next, and it is a variable like any other.
        """
        return weight not in self._used and id(self.tracer.operation) in self._outer_operations

    def value(self, name: str) -> Value:
        held = self.read(name)
        if isinstance(held, Array):
            raise UnsupportedError(f"uses {name!r}, which is not a dense tensor")
        return self._declared(name, self.tensor(held)) if isinstance(held, Known) else held

    def new_array(self, name: str) -> Array:
        return self._declared_array(name, self.call(formulas.new_array))

    def array(self, name: str) -> Array:
        held = self.read(name)
        if not isinstance(held, Array):
            raise UnsupportedError(f"uses {name!r}, which is not a tensor array")
        return held

    def write(
        self, name: str, result: Tensor | Known | Array, offsets: Tensor | None = None
    ) -> None:
        if isinstance(result, Array):
            self._variables[name] = self._declared_array(name, result)
        elif name in self.program.arrays:  # Paddle's filler for a variable that has no value yet
            self._variables.pop(name, None)
        elif isinstance(result, Known):
            self._variables[name] = result
            self._note_types(result)
        else:
            self._variables[name] = self._declared(name, result, offsets)

    def finish(
        self, outputs: list[str], weights: dict[str, Tensor]
    ) -> tuple[LoadedModel, fx.Graph]:
        graph, model = self.tracer.graph, self.tree.root
        results = tuple(map(self._result, outputs))
        graph.output(self.tracer.create_arg(results[0] if len(results) == 1 else results))
        for node in reversed(graph.nodes):  # such as the sizes that no shape has taken
            if not node.users and node.op not in ("placeholder", "output"):
                graph.erase_node(node)
        for name, key in self._keys.items():
            self.tree.add_weight(key, self._as_weight(name, weights[name]))
        model.output_names = outputs
        return model.eval(), graph

    def _as_weight(self, name: str, tensor: Tensor) -> Tensor:
        saved = self.program.weights[name]
        if saved.is_buffer or name in self.buffers or not tensor.is_floating_point():
            return tensor
        # One that no gradient can reach is frozen, or DDP would wait for its gradient.
        return nn.Parameter(tensor, name in self._used and not self.training.why_untrained(name))

    def _attribute(self, path: str) -> Any:
        name = "self_" if path.lower() == "self" else None  # fx would let it hide `self`
        return self.tracer.create_proxy("get_attr", path, (), {}, name)

    def _declared(self, name: str, tensor: Tensor, offsets: Tensor | None = None) -> Value:
        """The tensor with the shape and the dtype that the file declares for `name`."""
        variable = self.variable(name)
        value = Value(as_proxy(tensor).node, self.tracer)
        value.dims, value.saved_dtype = variable.dims, getattr(torch, variable.dtype)
        value.offsets = offsets
        as_proxy(value).node.meta["declared"] = variable
        return value

    def _declared_array(self, name: str, result: object) -> Array:
        if name not in self.program.arrays:
            raise UnsupportedError(f"it writes an array to {name!r}, which is not one")
        array = Array.of(result)
        array.node.meta["declared"] = self.program.arrays[name]
        self.types[array.node] = list[Tensor]
        return array

    def _note_types(self, known: Known) -> None:
        for item in filter(is_dynamic, known.tolist()):
            self.types[item.node] = float if isinstance(item, Ratio) else int
            if isinstance(item, Ratio) and is_dynamic(item.numerator):
                self.types[as_proxy(item.numerator).node] = int

    def _add_inputs(self) -> None:
        names = Namespace(GLOBALS)
        arguments = {name: names.identifier(name) for name in self.program.inputs}
        self.tree.root.input_names = arguments
        proxies: dict[str, Any] = {
            name: self.tracer.create_proxy("placeholder", each, (), {}, each, Tensor)
            for name, each in arguments.items()
        }
        for name, proxy in proxies.items():
            self.write(name, proxy)
            variable = self.program.variables[name]
            if variable.lod_level > 1:
                raise UnsupportedError(
                    f"{name!r} has sequences of sequences, which is not supported"
                )
            if variable.lod_level:
                parts = self.call(jagged.unpack, proxy, arguments[name], len(variable.dims))
                self.write(name, parts[0], parts[1])

    def _result(self, name: str) -> Tensor:
        value = self.value(name)
        if value.offsets is None:
            return value
        return self.call(torch.nested.nested_tensor_from_jagged, value, value.offsets)

    def _usual_float(self) -> torch.dtype:
        names = (*self.program.weights, *self.program.inputs)
        dtypes = (getattr(torch, self.program.variables[name].dtype) for name in names)
        counts = Counter(each for each in dtypes if each.is_floating_point)
        return max(counts, key=counts.__getitem__, default=torch.float32)


@dataclass(frozen=True)
class Context:
    """The operation that is being converted, for a converter that needs more than its arguments."""

    build: Builder
    operation: Operation
    outputs: list[list[str]]  # the variables of each output; none if the file leaves it out

    @property
    def output_count(self) -> int:
        """How many tensors the first output has, where that is a list."""
        return len(self.outputs[0])

    @property
    def declared(self) -> Variable:
        """The dtype and the shape that the file declares for the first output."""
        if not self.outputs[0]:
            raise UnsupportedError("its output is missing")
        return self.build.variable(self.outputs[0][0])
