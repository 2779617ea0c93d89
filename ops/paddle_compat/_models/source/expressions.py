"""Writes a node of a loaded model's graph as a Python expression."""

import builtins
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from paddle_compat._models.control_flow import all_graphs
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.source.printer import Brackets, Code, call, literal
from paddle_compat._torch import private

_Args = tuple[fx.node.Argument, ...]
_Kwargs = dict[str, fx.node.Argument]

OPERATORS: dict[object, str] = {
    operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/",
    operator.floordiv: "//", operator.mod: "%", operator.pow: "**", operator.matmul: "@",
    operator.and_: "&", operator.or_: "|", operator.xor: "^", operator.lshift: "<<",
    operator.rshift: ">>", operator.neg: "-", operator.invert: "~", operator.eq: "==",
    operator.ne: "!=", operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">=",
}  # fmt: skip
_NAMESPACES = {
    "torch.": torch,
    "nn.functional.": nn.functional,
    "nn.utils.rnn.": nn.utils.rnn,
    "torch.fft.": torch.fft,
    "torch.linalg.": torch.linalg,
    "torch.nested.": torch.nested,
    "torch.special.": torch.special,
    "": builtins,
}
# Files hold these as float32, so 0.9 comes back as 0.8999999761581421. Other numbers are written
# in full: the last bit of a scale, for one, can change a size.
_SHORTENED = ("epsilon", "momentum", "slope", "negative_slope")


def is_numbered(module: nn.Module) -> bool:
    """Whether it holds only layers with numbers for names, as a Sequential does."""
    tensors = [*module.parameters(recurse=False), *module.buffers(recurse=False)]
    names = [name for name, _ in module.named_children()]
    return bool(names) and not tensors and all(map(str.isdigit, names))


def helpers(model: LoadedModel) -> dict[str, Callable[..., object]]:
    """The private functions that the graph calls, whose source must go with it."""
    nodes = (node for graph in all_graphs(model, model.graph) for node in graph.nodes)
    functions = (node.target for node in nodes if inspect.isfunction(node.target))
    return {f.__name__: f for f in functions if f.__module__.startswith("paddle_compat.")}


class Expressions:
    """Writes an `inlined` node where it is used, and any other as its variable.

    Attributes:
        inlined: The nodes of all graphs that have no variable.
        names: The variable for each node.
        alias: The path for which the variable `layer` stands.
    """

    def __init__(self, model: LoadedModel) -> None:
        self.model = model
        self.inlined: set[fx.Node] = set()
        self.names: dict[fx.Node, str] = {}
        self.alias: str | None = None
        self._functions = {function: name for name, function in helpers(model).items()}
        self._is_float64 = any(each.dtype == torch.float64 for each in model.parameters())

    def attribute(self, path: str) -> str:
        text, holder, parts = "self", self.model, path.split(".")
        for depth, part in enumerate(parts):
            if depth == len(parts) - 1 and self.alias == path.rpartition(".")[0]:
                text = "layer"
            if not part.isidentifier():
                key = literal(part)
                is_dict = depth and is_numbered(holder)
                text = f"{text}[{key}]" if is_dict else f"getattr({text}, {key})"
            else:
                text = f"{text}.{part}"
            holder = getattr(holder, part)
        return text

    def of(self, node: fx.Node) -> Code:
        target, args, kwargs = node.target, node.args, node.kwargs
        if node.op == "get_attr":
            return self.attribute(str(target))
        if target in OPERATORS:
            sign, operands = OPERATORS[target], list(map(self._operand, args))
            return sign + operands[0] if len(args) == 1 else f" {sign} ".join(operands)
        if target is getattr:
            return f"{self._operand(args[0])}.{args[1]}"
        if target is operator.getitem:
            indices = args[1] if isinstance(args[1], tuple) and args[1] else [args[1]]
            return Brackets(f"{self._operand(args[0])}[", list(map(self.argument, indices)), "]")

        if isinstance(target, str) and node.op == "call_module":
            function = self.attribute(target)
        elif isinstance(target, str):
            function, args = f"{self._operand(args[0])}.{target}", args[1:]
        elif target.__module__.startswith("torch._ops"):
            function = f"torch.ops.{target}".replace("torch.ops.paddle_compat.", "ops.")
            args, kwargs = self._by_schema(target, args, kwargs)
        else:
            function = self._function(target)
            if inspect.isfunction(target):
                parameters = inspect.signature(target).parameters.items()
                kwargs = _without(kwargs, {name: each.default for name, each in parameters})
        named = {name: self.argument(value) for name, value in kwargs.items()}
        return call(function, map(self.argument, args), named)

    def argument(self, value: object) -> Code:
        if isinstance(value, fx.Node):
            return self.of(value) if value in self.inlined else self.names[value]
        if isinstance(value, list):
            return Brackets("[", list(map(self.argument, value)), "]")
        if isinstance(value, tuple):
            items = list(map(self.argument, value))
            return f"({items[0]},)" if len(items) == 1 else Brackets("(", items)
        if isinstance(value, slice):
            ends = [value.start, value.stop]
            if value.step not in (None, 1):
                ends.append(value.step)
            return ":".join("" if each is None else str(self.argument(each)) for each in ends)
        return literal(value)

    def _operand(self, value: object) -> str:
        text = str(self.argument(value))
        is_formula = (
            isinstance(value, fx.Node) and value in self.inlined and value.target in OPERATORS
        )
        return f"({text})" if is_formula or text.startswith("-") else text

    def _function(self, function: Callable[..., object]) -> str:
        if function not in self._functions:
            found = (
                prefix + name
                for prefix, namespace in _NAMESPACES.items()
                for name in (function.__name__, *vars(namespace))
                if not name.startswith("_") and vars(namespace).get(name) is function
            )
            if (name := next(found, None)) is None:
                raise NotImplementedError(f"{function.__name__} has no public name")
            self._functions[function] = name
        return self._functions[function]

    def _by_schema(self, op: Any, args: _Args, kwargs: _Kwargs) -> tuple[_Args, _Kwargs]:
        """Passes an operator's optional arguments by name, unless they are the default."""
        overloads = [getattr(op, n) for n in op.overloads()] if hasattr(op, "overloads") else [op]
        if len(overloads) > 1:
            return args, kwargs
        parameters = private.schema(overloads[0]).arguments
        defaults = {
            each.name: each.default_value for each in parameters if each.has_default_value()
        }
        names = [each.name for each in parameters]
        count = next((n for n, name in enumerate(names) if name in defaults), len(args))
        named = dict(zip(names[count:], args[count:], strict=False)) | kwargs
        for name in _SHORTENED:
            value = named.get(name)
            if isinstance(value, float) and not self._is_float64:
                named[name] = float(str(np.float32(value)))
        return args[:count], _without(named, defaults)


def _without(kwargs: _Kwargs, defaults: Mapping[str, object]) -> _Kwargs:
    """Leaves out the arguments that have their default value."""

    def is_default(value: object, default: object) -> bool:
        if isinstance(value, list) and isinstance(default, list) and len(default) == 1:
            default = default * (len(value) or 1)  # one number stands for every axis
        return repr(value) == repr(default)  # 0 is not False, nor 0.0

    return {k: v for k, v in kwargs.items() if k not in defaults or not is_default(v, defaults[k])}
