"""``save_model``: a module's weights, put back into the saved model that they belong to."""

from pathlib import Path

import torch
from torch import Tensor, nn

from paddle_compat._arrays import to_tensor
from paddle_compat._files import FilePath, FormatError, explaining
from paddle_compat._models import edits, loading
from paddle_compat._models.module import LoadedModel, OptimizedModel
from paddle_compat._models.tree import Tree
from paddle_compat._weights import checkpoints, layouts, matching, saving
from paddle_compat._weights.layouts import Entry

_OPTIMIZED = (
    "the model is optimized, which has folded Paddle's weights together; "
    "save the model that was given to optimize"
)
_EXTRA = (
    "If the unexpected weights belong to parts that only training uses, give the rest to the "
    "original with load_weights(load_model(like), ..., strict=False), and save that."
)


def save_model(model: nn.Module, path: FilePath, *, like: FilePath | None = None) -> Path:
    """Writes Paddle's inference files: the original's graph and format, with the present weights.

    Any model at `path` is replaced as a whole. If the call fails, that model stays as it was.

    Args:
        model: A module from :func:`load_model`, on any device and in any floating-point dtype.
            With `like`, it may also be that model as source or TorchScript, or a port by hand.
        path: The prefix of the files, as in ``paddle.jit.save``, or the graph's file. In a folder
            that exists or ends in ``/``, the files get the original's names. Paddle 1's formats
            have no prefix, so for them it is the folder.
        like: The original, as :func:`load_model` takes it, if the module does not know its own.

    Returns:
        The graph's file.

    Raises:
        ValueError: If the model is optimized, has been edited, or does not fit the original.
    """
    from paddle_compat._files.original import Original  # it brings in protobuf
    from paddle_compat._models import quantized

    if not isinstance(model, nn.Module):
        raise TypeError(
            "paddle_compat.save_model: model must be a torch.nn.Module, "
            f"but its type is {type(model).__name__}"
        )
    with explaining("save_model", "write", path):
        export = checkpoints.export_in(model)
        if export is not None:
            _check_as_loaded(export)
        holder = export if like is None else weights_of("save_model", like)
        if holder is None or holder._original is None:
            raise FormatError(
                "the module does not know which saved model it came from; "
                "name that with `like`, or if the module holds a loaded model, save that part"
            )
        original = Original(**vars(holder._original))
        graph = original.graph_file(path)
        values = _own_values(model, holder) if like is None else _values_for(holder, model)
        values |= quantized.as_stored(holder, values)
        weights = original.weights.items()
        original.write(graph, {each: saving.to_array(values[row[0]]) for each, row in weights})
    return graph


def weights_of(function: str, path: FilePath) -> LoadedModel:
    """A saved model's weights, in a module that has no graph. So any operators will do."""
    from paddle_compat._files.saved_model import SavedModel
    from paddle_compat._models import quantized

    saved, tree = SavedModel(function, path), Tree()
    if quantized.may_store_levels(saved.program):  # only its graph tells what they stand for
        return loading.load_model(path)
    tensors = {variable: to_tensor(array) for variable, array in saved.read_weights().items()}
    keys = {variable: tree.key_for(each.name) for variable, each in saved.program.weights.items()}
    for variable, key in keys.items():
        tree.add_weight(key, tensors[variable])
    loading.remember_original(tree.root, saved, tensors)
    return tree.root


def _check_as_loaded(export: LoadedModel) -> None:
    if isinstance(export, OptimizedModel):
        raise FormatError(_OPTIMIZED)
    if export._as_loaded is not None and (edit := edits.find(export, export._as_loaded)):
        raise FormatError(
            f"the model is not as it was loaded: {edit}, and only weights can go back to Paddle; "
            "to save those alone, load the original again and give it this model's state dict"
        )


def _own_values(model: nn.Module, export: LoadedModel) -> dict[str, Tensor]:
    """The value of each weight by its name, from a model that is or wraps `export`."""
    assert export._original is not None
    wanted = []
    for name, stored, shape in export._original.weights.values():
        dtype = torch.float32 if name in (export._grids or {}) else getattr(torch, stored)
        wanted.append(Entry(name, name, torch.empty(shape, dtype=dtype, device="meta")))
    state = {entry.key: entry.view for entry in layouts.entries("save_model", model)}
    return _checked_values(matching.plan(wanted, state, lambda key: key), wanted)


def _values_for(export: LoadedModel, model: nn.Module) -> dict[str, Tensor]:
    """The same from any module, whose keys are paired as those of a checkpoint would be."""
    wanted, state = layouts.entries("save_model", export), _state_for(export, model)
    paired = checkpoints.pair(export, wanted, state, {key: key for key in state})
    plan = matching.plan(wanted, state, paired.targets.get)
    plan.missing = [group for group in plan.missing if group[0].key not in paired.constants]
    # A tensor may have several keys, as an LSTM's have, of which an export keeps one.
    taken = {matching.memory_of(state[key]) for key in plan.targets}
    plan.unexpected = {
        key: value
        for key, value in plan.unexpected.items()
        if not (isinstance(value, Tensor) and matching.memory_of(value) in taken)
    }
    return _checked_values(plan, wanted, _EXTRA)


def _state_for(export: LoadedModel, model: nn.Module) -> dict[str, Tensor]:
    """The model's tensors in Paddle's layouts, under the keys most likely to be the export's."""
    if _is_scripted_export(model):
        has_weights = getattr(model, "paddle_names", None) or list(model.parameters())
        if export.paddle_names and not has_weights:
            raise FormatError(_OPTIMIZED)
        # TorchScript puts the graph's constants in the state dict, as buffers at the top.
        constants = dict(model.named_buffers(recurse=False)).keys() - export.paddle_names.keys()
        state = {key: each for key, each in model.state_dict().items() if key not in constants}
    else:
        entries = layouts.as_last_loaded(model, layouts.entries("save_model", model))
        entries = layouts.with_packing(entries, export.paddle_variables)
        state = {entry.key: entry.view for entry in entries}
    if (own := checkpoints.export_in(model)) is not None:
        return checkpoints.with_keys(own, state)
    if export.paddle_names.keys() <= state.keys():  # as in source, whose names suit Python
        return {export.paddle_names.get(key, key): each for key, each in state.items()}
    return checkpoints.with_sources(model, state, export.paddle_variables)


def _is_scripted_export(model: nn.Module) -> bool:
    """Any other TorchScript module may hide layers of torch's, whose layouts are not Paddle's."""
    is_scripted = isinstance(model, getattr(torch.jit, "ScriptModule", ()))
    return is_scripted and model.original_name in (LoadedModel.__name__, OptimizedModel.__name__)


def _checked_values(
    plan: matching.Plan, wanted: list[Entry], advice_on_extras: str | None = None
) -> dict[str, Tensor]:
    if problems := plan.faults + matching.key_problems(plan):
        if advice_on_extras and not (plan.faults or plan.missing):
            problems.append(advice_on_extras)
        lines = "".join(f"\n  {problem}" for problem in problems)
        raise FormatError(f"the module's weights do not fit the original:{lines}")
    copies = {id(view): value for view, value in plan.copies}
    return {entry.key: copies.get(id(entry.view), entry.view) for entry in wanted}
