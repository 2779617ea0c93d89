"""Writes a loaded model as a folder of PyTorch source and weights, for a person to edit."""

import inspect
import itertools
import math
from pathlib import Path

import torch
from torch import Tensor, nn

import paddle_compat.nn
from paddle_compat._models.control_flow import all_graphs
from paddle_compat._models.generated import STAND_IN, Generated
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.source.expressions import helpers, is_numbered
from paddle_compat._models.source.forward import forward
from paddle_compat._models.source.printer import Brackets, Code, call, lines, literal, prefixed

_MAX_LITERAL = 8  # a constant with more elements goes into constants.pt
_TEMPLATE = '''\
"""A Paddle model in PyTorch, as `paddle-compat convert` wrote it. Call `load()` to use it."""

from pathlib import Path

import torch
from torch import Tensor, nn

import paddle_compat  # it registers the operators

ops = torch.ops.paddle_compat
FOLDER = Path(__file__).parent


def load():
    """The model with its weights, in eval mode."""
    model = Model()
    model.load_state_dict(torch.load(FOLDER / "weights.pt", weights_only=True))
    return model.eval()


def parameter(*shape, dtype=torch.float32, trainable=True):
    return nn.Parameter(torch.zeros(shape, dtype=dtype), trainable)


def buffer(*shape, dtype=torch.float32):
    return nn.Buffer(torch.zeros(shape, dtype=dtype))


class Group(nn.Module):
    """Holds weights and other groups, so that the state dict has Paddle's names."""

    def __init__(self, /, **members):
        super().__init__()
        for name, member in members.items():
            setattr(self, name, member)


{helpers}class Model(nn.Module):
    def __init__(self):
        super().__init__()
{members}

{forward}
'''


def write(model: LoadedModel, folder: Path) -> None:
    weights = model.state_dict()
    constants = {
        name: tensor
        for name, tensor in model.named_buffers(recurse=False)
        if name not in weights and tensor.numel() > _MAX_LITERAL
    }
    members, order = [], _order_of_use(model)
    if constants:
        members += lines('constants = torch.load(FOLDER / "constants.pt", weights_only=True)', 2)
    for name, member in _members(model, order):
        if isinstance(member, Tensor) and name not in weights:
            value = f"constants[{literal(name)}]" if name in constants else _constant(member)
            code: Code = call("nn.Buffer", [value], {"persistent": "False"})
        else:
            code = _member(member, order)
        if name.isidentifier():
            members += lines(prefixed(f"self.{name} = ", code), 2)
        else:
            members += lines(call("setattr", ["self", literal(name), code], {}), 2)

    text = _TEMPLATE.format(
        helpers="".join(f"{inspect.getsource(each)}\n\n" for each in helpers(model).values()),
        members="\n".join(members),
        forward="\n".join(forward(model)),
    )
    folder.mkdir()
    (folder / "model.py").write_text(text, "utf-8")
    for name, tensors in {"weights.pt": weights, "constants.pt": constants}.items():
        if tensors or name == "weights.pt":
            with (folder / name).open("wb") as file:
                torch.save(dict(tensors), file)


def _order_of_use(model: LoadedModel) -> dict[int, int]:
    """When the graph first uses each tensor and module, by its id. Files sort them by name."""
    order: dict[int, int] = {}
    for node in (node for graph in all_graphs(model, model.graph) for node in graph.nodes):
        if node.op in ("get_attr", "call_module"):
            for each in itertools.accumulate(node.target.split("."), getattr, initial=model):
                order.setdefault(id(each), len(order))
    return order


def _members(module: nn.Module, order: dict[int, int]) -> list[tuple[str, Tensor | nn.Module]]:
    tensors = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
    layers = [(name, each) for name, each in module.named_children() if name != STAND_IN]
    layers = [(name, each) for name, each in layers if not _is_only_code(each)]
    members: list[tuple[str, Tensor | nn.Module]] = [*tensors, *layers]
    return sorted(members, key=lambda item: order.get(id(item[1]), math.inf))


def _is_only_code(module: nn.Module) -> bool:
    """Control flow is written into `forward`, so only the layers inside it need a place."""
    return all(isinstance(each, Generated) for each in module.modules())


def _member(member: Tensor | nn.Module, order: dict[int, int]) -> Code:
    if isinstance(member, Tensor):
        options: dict[str, Code] = {}
        if member.dtype != torch.float32:
            options["dtype"] = literal(member.dtype)
        is_parameter = isinstance(member, nn.Parameter)
        if is_parameter and not member.requires_grad:
            options["trainable"] = "False"
        return call("parameter" if is_parameter else "buffer", map(literal, member.shape), options)
    if type(member) is not nn.Module and not isinstance(member, Generated):
        return _layer(member)
    members = {name: _member(each, order) for name, each in _members(member, order)}
    if all(map(str.isidentifier, members)):
        return call("Group", [], members)
    items = [prefixed(f"{literal(name)}: ", code) for name, code in members.items()]
    return Brackets("nn.ModuleDict({" if is_numbered(member) else "Group(**{", items, "})")


def _constant(tensor: Tensor) -> Code:
    dtype: dict[str, Code] = {"dtype": literal(tensor.dtype)}
    if tensor.numel() == 0:
        return call("torch.empty", [literal(tensor.shape)], dtype)
    return call("torch.tensor", [literal(tensor.tolist())], dtype)


def _layer(layer: nn.Module) -> Code:
    """The call that makes a layer with no weights. Its attributes give the arguments."""
    name = type(layer).__name__
    for prefix, namespace in {"paddle_compat.nn": paddle_compat.nn, "nn": nn}.items():
        if getattr(namespace, name, None) is type(layer):
            parameters = inspect.signature(type(layer)).parameters.values()
            values = {each: getattr(layer, each.name, each.default) for each in parameters}
            given = {each.name: value for each, value in values.items() if value != each.default}
            return call(f"{prefix}.{name}", [], {key: literal(v) for key, v in given.items()})
    raise NotImplementedError(f"{name} has no public name")
