"""``load_checkpoint`` and ``save_checkpoint``: the pair of files from which training resumes."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from paddle_compat._files import FilePath, FormatError, atomic, expanded, explaining, pdparams
from paddle_compat._weights import checkpoints, layouts, matching, pdopt, saving, weights
from paddle_compat._weights.layouts import Entry
from paddle_compat.optimizer import Optimizer
from paddle_compat.optimizer._base import SCHEDULE

_SUFFIXES = (".pdparams", ".pdopt")
_MOST_PROBLEMS = 40
_NOT_STRICT = (
    "Paddle keeps no state for a parameter that has had no gradient. If that explains this, or if "
    "the optimizers are meant to differ, pass strict=False."
)


def load_checkpoint(
    model: nn.Module, optimizer: Optimizer, prefix: FilePath, *, strict: bool = True
) -> None:
    """Resumes from ``prefix.pdparams`` and ``prefix.pdopt``. After an error, nothing has changed.

    It loads the weights as :func:`load_weights` does, and the optimizer's moments, step counts,
    master weights and schedule. The files do not hold options such as ``beta1``, or a fixed rate.

    Args:
        model: A port, or a module from :func:`load_model`.
        optimizer: One from ``paddle_compat.optimizer``, over parameters of the model.
        prefix: The path of the files without their endings, or with either one.
        strict: Whether it is an error that only one side has a weight, a parameter's state or a
            schedule. Without it, a parameter that has no state in the file starts afresh.

    Raises:
        RuntimeError: With what is missing, is unexpected or does not fit.
    """
    function = "load_checkpoint"
    entries = _entries(function, model, optimizer)
    weights_path, state_path = _paths(function, "read", prefix)
    source, saved = _read_dict(function, weights_path), _read_dict(function, state_path)
    names = {key: saving.variable_of(value) or key for key, value in source.items()}
    # A master copy has the digits that its half-precision weight has lost.
    for key, name in names.items():
        if isinstance(master := pdopt.masters_in(saved).get(name), Tensor):
            source[key] = saving.with_variable(master, name)
    plan, load_weights = weights.prepare(
        function, model, entries, source, repr(weights_path), lambda key: key, strict
    )
    named = [(names[key], entry) for key, entry in plan.targets.items()]
    reading = pdopt.read(optimizer, pdopt.variables(function, model, optimizer, named), saved)
    if reading.faults or (strict and reading.leftovers):
        problems = reading.faults + reading.leftovers
        if len(problems) > _MOST_PROBLEMS:
            problems[_MOST_PROBLEMS:] = [f"and {len(problems) - _MOST_PROBLEMS} more"]
        if not reading.faults:
            problems.append(_NOT_STRICT)
        raise RuntimeError(
            f"paddle_compat.{function}: {state_path!r} does not fit the optimizer, and nothing was "
            "loaded:" + "".join(f"\n  {problem}" for problem in problems)
        )
    _load_schedule_and_weights(optimizer, saved, load_weights)
    optimizer.state.clear()
    optimizer.state.update(reading.state)


def save_checkpoint(
    model: nn.Module, optimizer: Optimizer, prefix: FilePath, *, like: FilePath | None = None
) -> None:
    """Writes ``prefix.pdparams`` and ``prefix.pdopt``, for Paddle or for :func:`load_checkpoint`.

    If it fails, both files stay as they were. Paddle finds an optimizer's state by the names of its
    variables, such as "linear_0.w_0". The model knows those if it came from :func:`load_model`, or
    was filled from one of Paddle's files.

    Args:
        model: A port, or a module from :func:`load_model`.
        optimizer: One from ``paddle_compat.optimizer``, over parameters of the model.
        prefix: The path of the files without their endings, or with either one.
        like: A ``.pdparams`` file from the Paddle program that will resume, to take the names from.
    """
    function = "save_checkpoint"
    entries = layouts.as_last_loaded(model, _entries(function, model, optimizer))
    paths = _paths(function, "write", prefix)
    state = _named_state(model, entries, like)
    by_view = {_place(entry.view): entry for entry in entries}
    named = [(str(saving.variable_of(each)), by_view[_place(each)]) for each in state.values()]
    saved = pdopt.written(optimizer, pdopt.variables(function, model, optimizer, named))
    with explaining(function, "write", prefix):
        files = {
            path: pdparams.writer(content, path, saving.to_array, saving.variable_of)
            for path, content in zip(map(expanded, paths), (state, saved), strict=True)
        }
        with atomic.locked(expanded(paths[0]).parent):
            atomic.replace_together(files)


def _entries(function: str, model: nn.Module, optimizer: object) -> list[Entry]:
    if not isinstance(optimizer, Optimizer):
        kind = f"{type(optimizer).__module__}.{type(optimizer).__name__}"
        raise TypeError(
            f"paddle_compat.{function}: optimizer must be one from paddle_compat.optimizer, "
            f"but its type is {kind}"
        )
    return layouts.entries(function, model)


def _paths(function: str, verb: str, prefix: FilePath) -> list[str]:
    with explaining(function, verb, prefix):
        text = os.fspath(prefix)
        if text.endswith(os.sep) or not expanded(prefix).name:
            raise FormatError("it is a folder, and not the start of a file's name")
    stem = text.rpartition(".")[0] if text.endswith(_SUFFIXES) else text
    return [stem + suffix for suffix in _SUFFIXES]


def _read_dict(function: str, path: FilePath) -> dict[Any, Any]:
    content = saving.read(function, path)
    with explaining(function, "read", path):
        if not isinstance(content, Mapping):
            raise FormatError(f"it holds a {type(content).__name__}, and not a state dict")
    return dict(content)


def _load_schedule_and_weights(
    optimizer: Optimizer, saved: dict[Any, Any], finish: Callable[[], None]
) -> None:
    """A user's own scheduler may still raise, and so may a warning that is set to be an error."""
    scheduler = optimizer.scheduler if SCHEDULE in saved else None
    if scheduler is None:
        finish()
        return
    before = scheduler.state_dict()
    try:
        scheduler.set_state_dict(saved[SCHEDULE])
        finish()
    except BaseException:
        scheduler.set_state_dict(before)
        raise
    optimizer.set_lr_scheduler(scheduler)


def _named_state(
    model: nn.Module, entries: list[Entry], like: FilePath | None
) -> dict[str, Tensor]:
    """What `save_weights` would write, with a variable for each tensor that no other one has."""
    state = {entry.key: entry.view for entry in entries}
    export = checkpoints.export_in(model)
    if export is not None:
        state = checkpoints.with_keys(export, state)
    else:
        state = checkpoints.with_sources(model, state, names=())
    if like is not None:
        return _named_like(state, like)
    # Parts of a port may have been filled from different files, whose variables' names collide.
    places = {(saving.variable_of(each), matching.memory_of(each)) for each in state.values()}
    if len({name for name, _ in places}) < len(places):
        return {key: saving.with_variable(each, key) for key, each in state.items()}
    return state


def _named_like(state: dict[str, Tensor], like: FilePath) -> dict[str, Tensor]:
    source = _read_dict("save_checkpoint", like)
    names = {key: name for key in state if (name := saving.variable_of(source.get(key)))}
    with explaining("save_checkpoint", "take names from", like):
        if missing := [key for key in state if key not in names]:
            raise FormatError(f"it has no variable for {', '.join(map(repr, missing))}")
    return {key: saving.with_variable(each, names[key]) for key, each in state.items()}


def _place(view: Tensor) -> object:
    """Equal for views that have the same elements in the same layout."""
    return view.device, view.data_ptr(), view.shape, view.stride()
