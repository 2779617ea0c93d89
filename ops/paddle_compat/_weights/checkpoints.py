"""Pairs the keys of a training checkpoint with the weights of the same model's export.

A checkpoint's keys are structured names, such as "head.fc.weight", and it lists the variable of
each, such as "linear_0.w_0". An export may have only the variables, or the structured names of a
wrapper that it was made through.
"""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from paddle_compat._files import pdparams
from paddle_compat._models.module import LoadedModel
from paddle_compat._weights import layouts, matching, saving
from paddle_compat._weights.layouts import Entry

LEFT_OUT = (
    "The source has all the export's weights. If the others belong to parts that only training "
    "uses, pass strict=False; but they may also show that it is a larger model's."
)
# The attribute in which a port keeps the key and the variable that each tensor was loaded from.
_SOURCES = "_paddle_compat_sources"
# Paddle's name for a tensor that is no parameter. The number counts all that the process has made.
_UNNAMED = re.compile(r"(generated_tensor|eager_tmp)_\d+(_deepcopy_\d+)*")


@dataclass(frozen=True)
class Paired:
    targets: dict[str, str | None]  # for each key of the source, the export's name if there is one
    keys: dict[str, tuple[str, str]]  # as LoadedModel.checkpoint_keys
    constants: set[str]  # the export's names for tensors that a checkpoint need not have


def export_in(root: nn.Module) -> LoadedModel | None:
    """The module itself, or what its wrappers hold, if that came from `load_model`."""
    tops = (module for prefix, module in layouts.unwrapped_modules(root) if not prefix)
    return next((module for module in tops if isinstance(module, LoadedModel)), None)


def pair(
    export: LoadedModel,
    entries: list[Entry],
    state: Mapping[Any, object],
    keys: dict[str, str | None],
) -> Paired:
    """`keys` has each key of `state` as the user renamed it, or None to drop it."""
    kept = {key: name for key, name in keys.items() if name is not None}
    table = pdparams.variables_in(state)
    variables = {key: table.get(key) or saving.variable_of(state[key]) or kept[key] for key in kept}
    known, present = _variables(export), {entry.key: entry for entry in entries}
    owners = _owners(known, {name: variables[key] for key, name in kept.items()})
    names = {*known, *present, *(entry.torch_key for entry in entries)}
    found = {key: n if n in names else owners.get(variables[key]) for key, n in kept.items()}

    taken = set(found.values())
    ours = {known.get(name, name): entry for name, entry in present.items() if name not in taken}
    theirs = {variables[key]: state[key] for key, name in found.items() if name is None}
    buffers, constants = _pair_unnamed(ours, theirs)

    left_out = known.keys() - export.paddle_names.values()
    targets, paired = dict(keys), {}
    for key, name in kept.items():
        target = found[key] or buffers.get(variables[key])
        if target in present:
            targets[key], paired[name] = target, (target, variables[key])
        elif target in left_out:
            targets[key] = None
    return Paired(targets, paired, constants)


def remember_keys(export: LoadedModel, paired: Paired) -> None:
    """Each weight keeps the keys of the last source that had it."""
    loaded = {name for name, _ in paired.keys.values()}
    earlier = {key: row for key, row in _checkpoint_keys(export).items() if row[0] not in loaded}
    export.checkpoint_keys = earlier | paired.keys


def with_keys(export: LoadedModel, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The state under the keys that it was loaded from, each tensor with its variable's name."""
    rows = {key: row for key, row in _checkpoint_keys(export).items() if row[0] in state}
    loaded, known = {name for name, _ in rows.values()}, _variables(export)
    rows |= {name: (name, known.get(name, name)) for name in state if name not in loaded}
    return {key: saving.with_variable(state[name], rows[key][1]) for key, (name, _) in rows.items()}


def remember_sources(port: nn.Module, state: Mapping[Any, object], plan: matching.Plan) -> None:
    """Notes each loaded tensor's variable, which is the only name that it has in a PIR export."""
    table, top = pdparams.variables_in(state), _unwrapped(port)
    sources = {
        entry.key: (key, table.get(key) or saving.variable_of(state[key]) or key)
        for key, entry in plan.targets.items()
    }
    # A source that names no variables, such as a file of `save_weights`, has nothing to add.
    if named := {own: row for own, row in sources.items() if row != (own, own)}:
        setattr(top, _SOURCES, vars(top).get(_SOURCES, {}) | named)


def with_sources(
    port: nn.Module, state: dict[str, Tensor], names: Container[str]
) -> dict[str, Tensor]:
    """Gives each tensor its variable, and the key that it came from if that is among `names`."""
    sources = vars(_unwrapped(port)).get(_SOURCES, {})
    rows = {own: sources.get(own, (own, own)) for own in state}
    keys = {own: key if key in names else own for own, (key, _) in rows.items()}
    if len(set(keys.values())) < len(keys):  # such as two layers that started from the same weights
        keys = {own: own for own in state}
    return {keys[own]: saving.with_variable(state[own], rows[own][1]) for own in state}


def _unwrapped(root: nn.Module) -> nn.Module:
    return [module for prefix, module in layouts.unwrapped_modules(root) if not prefix][-1]


def _variables(export: LoadedModel) -> dict[str, str]:
    """A model that an older release pickled has only its names."""
    names = {name: name for name in export.paddle_names.values()}
    return vars(export).get("paddle_variables", names)


def _checkpoint_keys(export: LoadedModel) -> dict[str, tuple[str, str]]:
    return vars(export).get("checkpoint_keys", {})


def _owners(export: dict[str, str], checkpoint: dict[str, str]) -> dict[str, str]:
    """The export's name for each of the checkpoint's variables that has one.

    Both arguments give the variable of each name.
    """
    shared = {variable: name for name, variable in checkpoint.items() if name in export}
    as_saved = {variable: name for name, variable in export.items() if not _is_unnamed(variable)}
    uncopied = {_original(variable): name for variable, name in as_saved.items()}
    variables = set(checkpoint.values())
    owners = max(as_saved, uncopied, key=lambda each: len(each.keys() & variables))
    # Paddle numbers layers in the order in which a process makes them. If the names that both
    # sides have show that the numbers differ, a variable says only which keys are one tensor.
    agree = (owners.get(each) == name or _is_unnamed(each) for each, name in shared.items())
    return owners | shared if all(agree) else shared


def _pair_unnamed(
    export: dict[str, Entry], checkpoint: dict[str, object]
) -> tuple[dict[str, str], set[str]]:
    """The export's name for each unnamed variable of the checkpoint, and the export's constants.

    Both arguments are by variable. An export also holds the tensors that no state dict has, and two
    processes seldom agree on these variables' numbers. So a number counts only if both sides have
    the same ones for a shape. Otherwise a buffer is known by its values, which rarely train.
    """
    by_shape: dict[object, dict[str, Entry]] = defaultdict(dict)
    for variable in filter(_is_unnamed, export):
        by_shape[export[variable].view.shape][variable] = export[variable]
    paired: dict[str, str] = {}
    constants: set[str] = set()
    for shape, ours in by_shape.items():
        theirs = {
            variable: value
            for variable, value in checkpoint.items()
            if _is_unnamed(variable) and getattr(value, "shape", None) == shape
        }
        if sorted(map(_original, ours)) == sorted(theirs):
            paired |= {_original(variable): entry.key for variable, entry in ours.items()}
            continue
        for variable, value in theirs.items():
            if same := next((each for each in ours if _holds(ours[each], value)), None):
                paired[variable] = ours.pop(same).key
        if theirs.keys() <= paired.keys():
            constants |= {entry.key for entry in ours.values()}
    return paired, constants


def _holds(entry: Entry, value: object) -> bool:
    try:
        return torch.equal(matching.converted(value, entry).to(entry.view.device), entry.view)
    except ValueError:
        return False


def _is_unnamed(variable: str) -> bool:
    return _UNNAMED.fullmatch(variable) is not None


def _original(variable: str) -> str:
    """Paddle adds an ending to the variables of a deep copy, which is what PaddleOCR exports."""
    return variable.rsplit("_deepcopy_", 1)[0]
