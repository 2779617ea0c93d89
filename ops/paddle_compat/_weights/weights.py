"""``load_weights`` and ``save_weights``: a module's tensors in Paddle's names and layouts."""

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from paddle_compat._arrays import copy_into
from paddle_compat._files import FilePath, pdparams
from paddle_compat._weights import checkpoints, layouts, matching, saving
from paddle_compat._weights.matching import Rename


class UnmatchedKeys(NamedTuple):
    """What ``strict=False`` let pass, in Paddle's names."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def load_weights(
    module: torch.nn.Module,
    source: FilePath | Mapping[str, object],
    rename: Mapping[str, str | None] | Rename | None = None,
    strict: bool = True,
) -> UnmatchedKeys:
    """Copies Paddle's weights into a module. After an error, the module is as it was.

    Each tensor is renamed and transposed by the type of the layer that owns it, and converted to
    the module's dtype and device.

    Args:
        module: A module of our layers, torch's, or both.
        source: A path that :func:`load` takes, or a dict of tensors or arrays in Paddle's names
            and layouts. A module from :func:`load_model` also takes its original's checkpoints.
        rename: A dict or a function, from Paddle's key to the port's, or to None to drop it.
        strict: Whether missing and unexpected keys are errors. A wrong shape always is.

    Raises:
        RuntimeError: With every key that is missing, unexpected or does not fit.
    """
    entries = layouts.entries("load_weights", module)
    renamer = as_function("load_weights", rename)
    origin, state = "the source", source
    if isinstance(source, (str, os.PathLike)):
        origin, state = repr(os.fspath(source)), saving.read("load_weights", source)
    if not isinstance(state, Mapping):
        raise TypeError(
            "paddle_compat.load_weights: source must be a dict of weights or a file of one, "
            f"but {origin} is a {type(state).__name__}"
        )

    plan, finish = prepare("load_weights", module, entries, state, origin, renamer, strict)
    finish()
    missing = [entry.key for group in plan.missing for entry in group]
    return UnmatchedKeys(missing, list(plan.unexpected))


def prepare(
    function: str,
    module: torch.nn.Module,
    entries: list[layouts.Entry],
    state: Mapping[Any, object],
    origin: str,
    renamer: Rename,
    strict: bool,
) -> tuple[matching.Plan, Callable[[], None]]:
    """Raises unless the state fits. Only the function that it returns changes the module."""
    targets = {key: renamer(key) for key in state if isinstance(key, str)}
    targets[pdparams.NAME_TABLE] = None
    export = checkpoints.export_in(module)
    if export is None:
        plan = matching.plan(entries, state, targets.get)
    else:
        paired = checkpoints.pair(export, entries, state, targets)
        plan = matching.plan(entries, state, paired.targets.get)
        plan.missing = [group for group in plan.missing if group[0].key not in paired.constants]
    # If no key matches at all, it is the wrong source. That is an error even without `strict`.
    keys_matter = strict or (plan.missing and plan.unexpected and not plan.copies)
    if plan.faults or (keys_matter and (plan.missing or plan.unexpected)):
        problems = plan.faults + (matching.key_problems(plan) if keys_matter else [])
        if export is not None and not (plan.faults or plan.missing):
            problems.append(checkpoints.LEFT_OUT)
        raise RuntimeError(
            f"paddle_compat.{function}: {origin} does not fit the module, which is unchanged:"
            + "".join(f"\n  {problem}" for problem in problems)
        )

    def finish() -> None:
        for key in plan.zeroed:
            warnings.warn(
                f"paddle_compat.{function}: the padding row of {key!r} is loaded as zeros, "
                "which is what Paddle's Embedding gives for it",
                stacklevel=3,
            )
        copy_into(plan.copies)
        layouts.remember_packing(module, list(plan.targets.values()))
        if export is not None:
            checkpoints.remember_keys(export, paired)
        else:
            checkpoints.remember_sources(module, state, plan)

    return plan, finish


def save_weights(module: torch.nn.Module, path: FilePath) -> None:
    """Writes a state dict that the same model in Paddle takes with ``set_state_dict``.

    This is the inverse of :func:`load_weights`. Where Paddle has two forms of a model's keys, it
    writes the form that was last loaded. If it fails, an existing file stays whole, and no file of
    a saved model is replaced: :func:`save_model` writes those.
    """
    entries = layouts.as_last_loaded(module, layouts.entries("save_weights", module))
    state = {entry.key: entry.view for entry in entries}
    if (export := checkpoints.export_in(module)) is not None:
        state = checkpoints.with_keys(export, state)
    saving.write("save_weights", state, path)


def as_function(function: str, rename: Mapping[str, str | None] | Rename | None) -> Rename:
    if not (rename is None or isinstance(rename, Mapping) or callable(rename)):
        raise TypeError(
            f"paddle_compat.{function}: rename must be a dict or a function, "
            f"but its type is {type(rename).__name__}"
        )

    def renamed(key: str) -> str | None:
        target = rename(key) if callable(rename) else (rename or {}).get(key, key)
        if not isinstance(target, str | None):
            raise TypeError(
                f"paddle_compat.{function}: rename must give a string or None, "
                f"but for {key!r} it gives {target!r}"
            )
        return target

    return renamed
