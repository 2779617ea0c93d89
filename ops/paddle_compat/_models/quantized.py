"""Brings every form of a quantised model to the one that trains, and its weights back again.

Note [Quantised models]
Paddle's tools save a quantised layer in three ways, where Q gives levels and D undoes the scaling:

    conv(D(Q(x)), D(Q(w)))      for training; D(Q(x)) may be one operator
    conv(D(Q(x)), D(levels))    the new form for inference
    D(conv(Q(x), levels))       the old form for inference, whose D has the scales of both

All three become conv(fake_quantize(x), fake_quantize(w)), which ONNX can state and float16 can
hold. Levels are up to 127 and a weight is about 0.1, so a learning rate would hardly move them.
The parameter is therefore w, in the float model's units, and each call rounds it to the file's
grid. `model._grids` has those grids by Paddle's names, so that `as_stored` can find the levels.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from torch import Tensor, fx, nn

from paddle_compat._files import FormatError
from paddle_compat._files.blocks import Operation, walk
from paddle_compat._files.program import Program
from paddle_compat._models import control_flow
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.rewrites.editor import arguments, is_call, ops
from paddle_compat._models.rewrites.quantizers import Joiner, have_equal_values
from paddle_compat._models.training import Training
from paddle_compat._models.values import UnsupportedError

_DEQUANTIZERS = ("dequantize_", "fake_dequantize_", "fake_channel_wise_dequantize_")
Use = tuple[Joiner, fx.Node]  # a node that reads a weight, and the editor of its graph


def simulate(model: LoadedModel, graph: fx.Graph, program: Program, training: Training) -> None:
    """Changes the graph that the converters made, its blocks, and the model's weights."""
    operations = list(walk(program.operations))
    variables = {weight.name: variable for variable, weight in program.weights.items()}
    keys = {variables[name]: key for key, name in model.paddle_names.items()}
    is_calibrated, steps = any(map(_is_post_training, operations)), _noted_steps(operations, keys)

    joiners, uses = _joiners(model, graph), dict[str, list[Use]]()
    for joiner in joiners:
        if is_calibrated:  # it borrows an observer's operator, for scales that are final
            joiner.remove_observers()
        joiner.dequantize_bare_weights(steps)
        joiner.dequantize_before_products()
        for node, key in joiner.keys.items():
            readers = (each for each in node.users if not control_flow.called(joiner.model, each))
            uses.setdefault(key, []).extend((joiner, each) for each in readers)

    for variable, key in keys.items():
        if uses.get(key):
            is_float = "float" in program.variables[variable].dtype
            if is_float:
                trains = training.why_untrained(variable) is None
            else:  # the analysis of gradients does not follow integers
                trains = program.weights[variable].trainable is not False
            if not _restore(model, key, uses[key], trains) and is_float:
                _check_needs_no_scale(model, key, uses[key])

    for joiner in joiners:
        joiner.join_pairs()
        if joiner.model is not model and joiner.has_changed:
            joiner.model.recompile()


def may_store_levels(program: Program) -> bool:
    return any(
        each.type.startswith(_DEQUANTIZERS) or "quantize_weight_bits" in each.attributes
        for each in walk(program.operations)
    )


def as_stored(model: LoadedModel, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The levels of each of the model's rounded weights. Both are by Paddle's names."""
    stored = {}
    for name, grid in (model._grids or {}).items():
        scale = weights[grid.scale] if isinstance(grid.scale, str) else grid.scale
        weight = weights[name].detach().cpu().float()
        if not weight.isfinite().all():
            raise FormatError(f"{name!r} is not finite, so it cannot be rounded to its levels")
        levels = ops.quantize(weight, scale.cpu(), grid.qmax, grid.round_type, grid.axis)
        stored[name] = levels.copysign(weight).to(grid.dtype)  # files of floats hold -0 too
    return stored


def _is_post_training(operation: Operation) -> bool:
    kind = operation.attributes.get("quantization_type")
    return isinstance(kind, str) and kind.startswith("post_")


def _noted_steps(operations: list[Operation], keys: dict[str, str]) -> dict[str, list[float]]:
    """Weight-only quantisation has no operators. It notes each weight's steps in an attribute."""
    steps = {}
    for operation in operations:
        for variable in keys.keys() & operation.reads:
            noted = operation.attributes.get(f"{variable}_quant_scale")
            if isinstance(noted, list) and {type(each) for each in noted} == {float}:
                steps[keys[variable]] = noted
    return steps


def _joiners(model: LoadedModel, graph: fx.Graph) -> list[Joiner]:
    """One for the model's graph, and one for each block."""
    fetches = graph.find_nodes(op="get_attr")
    keys = {node: node.target for node in fetches if node.target in model.paddle_names}
    joiners = [Joiner(model, graph, {}, keys)]
    for outer in joiners:
        for call in outer.graph.find_nodes(op="call_module"):
            module = control_flow.called(outer.model, call)
            for _, block, captured in module.captures(call) if module else ():
                given = {own: outer.weight(node) for own, node in captured.items()}
                keys = {own: outer.keys[n] for own, n in captured.items() if n in outer.keys}
                joiners.append(Joiner(block, block.graph, given, keys))
    return joiners


def _owner(model: LoadedModel, key: str) -> tuple[nn.Module, str]:
    path, _, name = key.rpartition(".")
    return model.get_submodule(path), name


def _grid(key: str, use: Use) -> SimpleNamespace | None:
    """If the node dequantises this weight by constant scales: how to round the weight again."""
    joiner, node = use
    if not is_call(node, ops.dequantize):
        return None
    given = arguments(node)
    scale, qmax = joiner.weight(given["scale"]), given["max_range"]
    if joiner.keys.get(given["x"]) != key or scale is None or given["second_scale"] is not None:
        return None
    if not (1 <= qmax < 2**31 and qmax.is_integer()):
        return None
    round_type = int(node in joiner.symmetric)
    return SimpleNamespace(scale=scale, qmax=int(qmax), round_type=round_type, axis=given["axis"])


def _are_alike(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return False
    return (one.qmax, one.axis) == (other.qmax, other.axis) and have_equal_values(
        one.scale, other.scale
    )


def _restore(model: LoadedModel, key: str, uses: list[Use], trains: bool) -> bool:
    """Puts a parameter in the place of a weight's levels, if they are levels of one grid."""
    grids = [_grid(key, each) for each in uses]
    if not any(grids):
        return False
    owner, name = _owner(model, key)
    levels, grid = getattr(owner, name).requires_grad_(False), grids[0]
    if grid is None or not all(_are_alike(grid, each) for each in grids):
        return False
    rounding = (grid.qmax, grid.round_type, grid.axis)
    weight = ops.dequantize(levels, grid.scale, grid.qmax, grid.axis)
    # Paddle's AdaRound leaves fractions, which rounding would change.
    if not have_equal_values(ops.quantize(weight, grid.scale, *rounding), levels.to(weight.dtype)):
        return False

    joiner, first = uses[0]
    scale_key = joiner.keys.get(arguments(first)["scale"])
    grid.scale = model.paddle_names[scale_key] if scale_key else grid.scale.clone()
    grid.dtype = levels.dtype
    vars(model).setdefault("_grids", {})[model.paddle_names[key]] = grid
    for joiner, node in uses:
        joiner.replace(node, joiner.call(node, ops.fake_quantize, *node.args[:2], *rounding))
    delattr(owner, name)
    owner.register_parameter(name, nn.Parameter(weight, trains))
    return True


def _check_needs_no_scale(model: LoadedModel, key: str, uses: list[Use]) -> None:
    """For a weight that the graph declares as floats."""
    is_dequantized = all(is_call(node, ops.dequantize) for _, node in uses)
    if not (getattr(*_owner(model, key)).is_floating_point() or is_dequantized):
        raise UnsupportedError(
            f"{model.paddle_names[key]!r} is stored as integers, "
            "and the graph has no scale for them"
        )
