"""Pairs a source's values with a module's entries, and finds all that is wrong before any copy."""

import contextlib
import difflib
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paddle_compat._arrays import is_dense, to_tensor
from paddle_compat._weights.layouts import Entry, with_packing

Rename = Callable[[str], str | None]

# Limits on the search for a key with a similar name, which is slow.
_MOST_SUGGESTIONS = 20
_MOST_CANDIDATES = 500
_LONGEST_CANDIDATE = 200


@dataclass
class Plan:
    copies: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # a view, and its value
    targets: dict[str, Entry] = field(default_factory=dict)  # where each of the source's keys goes
    missing: list[list[Entry]] = field(default_factory=list)  # each tensor under all its keys
    unexpected: dict[Any, object] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # errors even when not strict
    zeroed: list[str] = field(default_factory=list)  # the embeddings whose padding row was not zero


@dataclass
class _Given:
    """One of the source's values, and the entry that it is for."""

    label: str  # its key, for a message
    entry: Entry
    value: Tensor


def plan(entries: list[Entry], source: Mapping[Any, object], rename: Rename) -> Plan:
    result = Plan()
    targets = {key: rename(key) if isinstance(key, str) else key for key in source}
    entries = with_packing(entries, set(targets.values()))
    by_key = {entry.key: entry for entry in entries}
    by_torch_key: dict[str | None, list[Entry]] = defaultdict(list)
    tied: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_torch_key[entry.torch_key].append(entry)
        tied[memory_of(entry.view)].append(entry)

    given: dict[Hashable, list[_Given]] = {}
    for key, value in source.items():
        target = targets[key]
        if target is None:
            continue
        match = by_key.get(target)
        # torch's name for a tensor, such as running_var, counts only if `rename` chose it. Without
        # that, a state dict of torch's would load as if it had Paddle's layouts.
        if match is None and _last(target) != _last(key) and len(by_torch_key[target]) == 1:
            match = by_torch_key[target][0]
        if match is None:
            result.unexpected[target] = value
            continue
        result.targets[key] = match
        label = repr(key) if target == key else f"{key!r} (renamed {target!r})"
        values = given.setdefault(memory_of(match.view), [])
        try:
            values.append(_Given(label, match, converted(value, match)))
        except ValueError as error:
            result.faults.append(f"{label} {error}")

    for memory, group in tied.items():
        if memory not in given and group[0].torch_key is not None:
            result.missing.append(group)
        elif given.get(memory):
            _plan_copy(result, group, given[memory])
    return result


def _last(key: object) -> str:
    return str(key).rpartition(".")[2]


def memory_of(view: Tensor) -> Hashable:
    """Equal for views of the same elements, as those of tied parameters are."""
    axes = sorted(axis for axis in zip(view.stride(), view.shape, strict=True) if axis[1] != 1)
    return view.device, view.data_ptr() or id(view), view.dtype, tuple(axes)


def _kind(tensor: Tensor) -> tuple[bool, bool]:
    return tensor.is_floating_point(), tensor.is_complex()


def converted(value: object, entry: Entry) -> Tensor:
    """The value in the entry's dtype, or a ValueError that says why it does not fit."""
    view = entry.view
    if isinstance(value, (np.ndarray, np.generic)):
        with contextlib.suppress(TypeError):  # torch has no such dtype
            value = to_tensor(np.asarray(value))
    if not isinstance(value, Tensor) or not is_dense(value):
        raise ValueError(f"is a {type(value).__name__}, not a dense tensor or array of numbers")
    if value.shape != view.shape:
        is_transpose = value.dim() == 2 and value.shape[::-1] == view.shape
        advice = "is it in torch's layout?" if is_transpose else entry.advice
        hint = f"; {advice}" if advice else ""
        raise ValueError(f"has shape {list(value.shape)}, but must have {list(view.shape)}{hint}")
    if value.dtype == torch.uint16 and view.is_floating_point():  # as Paddle stores bfloat16
        value = value.view(torch.bfloat16)
    if _kind(value) != _kind(view):
        raise ValueError(f"is {value.dtype}, but the tensor that it goes into is {view.dtype}")
    if any(size > 1 and step == 0 for size, step in zip(view.shape, view.stride(), strict=True)):
        raise ValueError("belongs in an expanded tensor, which cannot be written; clone that")
    result = value.detach().to(view.dtype)
    if value.dtype != view.dtype:
        if any(_kind(value)):
            fits = torch.equal(result.isfinite(), value.isfinite())
        else:
            fits = torch.equal(result.long(), value.long())
        if not fits:
            raise ValueError(f"has values outside the range of {view.dtype}")
    return result


def _seen_as(given: _Given, entry: Entry) -> Tensor:
    """The value that `entry` would have, once `given` was copied to the memory that they share."""
    written, read = given.entry.view, entry.view
    if (written.shape, written.stride()) == (read.shape, read.stride()):
        return given.value
    memory = given.value.new_empty_strided(written.shape, written.stride()).copy_(given.value)
    return memory.as_strided(read.shape, read.stride())


def _plan_copy(result: Plan, group: list[Entry], given: list[_Given]) -> None:
    """Plans the copy into one tensor. `group` has all its keys, whose values must agree."""
    first, *others = given
    for other in others:
        a, b = _seen_as(first, other.entry), other.value.to(first.value.device)
        if not (torch.equal(a, b) or torch.allclose(a, b, rtol=0, atol=0, equal_nan=True)):
            result.faults.append(
                f"{first.label} and {other.label} differ, but are one tensor in the module"
            )
    if first.entry.torch_key is None:
        if first.value.any():
            result.faults.append(f"{first.label} is not zero, but the module has no such bias")
        return
    result.copies.append(_with_padding_zeroed(result, group, first))


def _with_padding_zeroed(result: Plan, group: list[Entry], given: _Given) -> tuple[Tensor, Tensor]:
    """The view to write and its value, with zeros in an Embedding's padding row.

    Paddle's Embedding gives zeros for padding_idx whatever that row holds. torch's gives the row.
    """
    for padded in group:
        row = padded.padding_row
        if row is None or not _seen_as(given, padded)[row].any():
            continue
        if any(other.padding_row != row for other in group):
            result.faults.append(
                f"{padded.key!r} needs zeros in its padding row {row}, but a tied layer uses that "
                "row; make the Embedding without padding_idx, and mask its output"
            )
            break
        value = _seen_as(given, padded).clone()
        value[row] = 0
        result.zeroed.append(padded.key)
        return padded.view, value
    return given.entry.view, given.value


def key_problems(result: Plan) -> list[str]:
    """A line for each missing and each unexpected key."""
    lines = []
    for number, group in enumerate(result.missing):
        line = "missing " + " or ".join(repr(entry.key) for entry in group)
        if number < _MOST_SUGGESTIONS and (near := _near_match(group[0], result.unexpected)):
            line += f"; the source has {near!r}"
        lines.append(line)
    for key, value in result.unexpected.items():
        line = f"unexpected {key!r}"
        if isinstance(value, Mapping):
            line += ", a dict; if it holds the weights, pass it as the source"
        lines.append(line)
    return lines


def _near_match(entry: Entry, unexpected: dict[Any, object]) -> str | None:
    """The unexpected key most like the entry's, of the right shape if there is one."""
    keys = [key for key in unexpected if isinstance(key, str) and len(key) <= _LONGEST_CANDIDATE]
    fitting = [key for key in keys if getattr(unexpected[key], "shape", None) == entry.view.shape]
    for candidates in (fitting, keys):
        if near := difflib.get_close_matches(entry.key, candidates[:_MOST_CANDIDATES], 1, 0.5):
            return near[0]
    return None
