"""Finds the operator in torch's dispatcher that a node calls, where that is certain."""

import inspect
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.nn import functional

from paddle_compat._models.rewrites.editor import Editor, is_call
from paddle_compat._torch import private

aten = torch.ops.aten

_ARITHMETIC: dict[Any, Any] = {
    operator.add: aten.add,
    operator.sub: aten.sub,
    operator.mul: aten.mul,
    operator.truediv: aten.div,
}
# The Python types that each type in a schema takes.
_ACCEPTED: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor,),
    "int": (int,),
    "float": (float,),
    "number": (int, float, bool),
    "bool": (bool,),
    "str": (str,),
}


class Lowered(NamedTuple):
    """A call with one result, a tensor or an int."""

    name: str  # such as "aten::add.Tensor"
    arguments: list[Any]  # one for each of the schema's


class Lowering:
    """Takes the nodes in order, and notes which of them give a tensor or an int."""

    def __init__(self, editor: Editor) -> None:
        self.types: dict[fx.Node, type] = {}
        self.calls: dict[fx.Node, Lowered] = {}
        for node in editor.graph.nodes:
            if editor.weight(node) is not None or node.type is Tensor:
                self.types[node] = Tensor
            else:
                self._lower(node)

    def _lower(self, node: fx.Node) -> None:
        packet, args, kwargs = self._as_operator(node)
        schemas = [] if packet is None else private.overload_schemas(packet)
        self._note_tensors(schemas, args)
        for schema in schemas:
            result = {"Tensor": Tensor, "int": int}.get(_result_type(schema))
            if result is None or schema.is_mutable or not private.is_in_dispatcher(schema):
                continue
            if (arguments := self._bound(schema, args, kwargs)) is not None:
                name = ".".join(filter(None, [schema.name, schema.overload_name]))
                self.types[node], self.calls[node] = result, Lowered(name, arguments)
                return
        operands = set(map(self._type_of, node.args))
        if is_call(node, *_ARITHMETIC) and Tensor in operands:
            self.types[node] = Tensor
        elif is_call(node, operator.add, operator.sub, operator.mul) and operands == {int}:
            self.types[node] = int

    def _as_operator(self, node: fx.Node) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        """The operator's overloads and the arguments. A function written in Python gives None."""
        target: Any = node.target
        args, kwargs = node.args, dict(node.kwargs)
        name = target if node.op == "call_method" else getattr(target, "__name__", "")
        if node.op == "call_method":
            is_native = inspect.ismethoddescriptor(getattr(Tensor, name, None))
        elif node.op != "call_function":
            is_native = False
        elif target.__module__ == private.OPS_MODULE:
            return getattr(target, "overloadpacket", target), args, kwargs
        elif target in _ARITHMETIC:
            return _ARITHMETIC[target] if self._type_of(args[0]) is Tensor else None, args, kwargs
        elif target is operator.getitem and self._type_of(args[0]) is Tensor:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            return aten.select, (args[0], 0, *index), kwargs
        elif target is functional.silu:
            is_native = not kwargs.pop("inplace", False)
        else:
            is_native = inspect.isbuiltin(target) and getattr(torch, name, None) is target
        return getattr(aten, name, None) if is_native else None, args, kwargs

    def _note_tensors(self, schemas: list[torch.FunctionSchema], args: tuple[Any, ...]) -> None:
        """Where every overload wants a tensor, the argument can be nothing else."""
        for position, value in enumerate(args):
            wanted = {
                str(each.arguments[position].type)
                for each in schemas
                if position < len(each.arguments)
            }
            if wanted in ({"Tensor"}, {"List[Tensor]"}):
                is_list = wanted != {"Tensor"}
                for each in _nodes_in(value) if isinstance(value, list | tuple) == is_list else ():
                    self.types.setdefault(each, Tensor)

    def _bound(
        self, schema: torch.FunctionSchema, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> list[Any] | None:
        """None unless the schema takes exactly these arguments."""
        positional = [each.name for each in schema.arguments if not each.kwarg_only]
        given = dict(zip(positional, args, strict=False)) | kwargs
        if len(given) != len(args) + len(kwargs):
            return None
        bound = []
        for each in schema.arguments:
            if each.name not in given and each.has_default_value():
                bound.append(each.default_value)
            elif each.name in given and self._fits(given[each.name], each.real_type):
                bound.append(given.pop(each.name))
            else:
                return None
        return None if given else bound

    def _fits(self, value: Any, declared: Any) -> bool:
        if isinstance(declared, torch.OptionalType):
            return value is None or self._fits(value, declared.getElementType())
        if isinstance(declared, torch.ListType):
            element = declared.getElementType()
            is_simple = isinstance(value, list | tuple) and None not in value
            return is_simple and all(self._fits(each, element) for each in value)
        if type(value) is int and abs(value) >= 2**63:
            return False
        return self._type_of(value) in _ACCEPTED.get(str(declared), ())

    def _type_of(self, value: Any) -> type | None:
        return self.types.get(value) if isinstance(value, fx.Node) else type(value)


def _result_type(schema: torch.FunctionSchema) -> str:
    return str(schema.returns[0].type) if len(schema.returns) == 1 else ""


def _nodes_in(value: Any) -> Iterator[fx.Node]:
    parts = value if isinstance(value, list | tuple) else [value]
    return (each for each in parts if isinstance(each, fx.Node))
