"""The pickles that ``paddle.save`` writes: .pdparams, .pdopt and any other saved object.

Paddle stores a state dict as bare arrays beside a table of their variables' names. In any other
object, a tensor is the pair (variable name, array).
"""

import itertools
import os
import pickle
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from paddle_compat._files import FormatError, model_files, signatures
from paddle_compat._files.allowed import EMPTY_ARRAY, checked_key
from paddle_compat._files.atomic import replacing
from paddle_compat._files.unpickle import unpickle

MAX_DEPTH = 100

NAME_TABLE = "StructuredToParameterName@@"
_SPLIT_TABLE = "UnpackBigParamInfor@@"
_PROTOCOL = 4  # Paddle's default, in which no array needs splitting
_SCALARS = (type(None), bool, int, float, complex, str)
_ADVICE = "write a .pdparams file, or put weights into a saved model with paddle_compat.save_model"


def read(
    path: Path, from_array: Callable[[NDArray[Any], str | None], Any], keeps_arrays: bool = False
) -> Any:
    """The saved object, with `from_array(array, variable name)` for each of its tensors.

    Any array counts as a tensor, unless `keeps_arrays` is set. Then, as in Paddle, that holds only
    in a file that marks no tensors.
    """
    check_regular(path)
    with path.open("rb") as file:
        if other := signatures.other_format(file.read(signatures.HEAD_BYTES)):
            raise FormatError(f"it is {other}")
        file.seek(0)
        saved = unpickle(file, os.fstat(file.fileno()).st_size)
    has_table = isinstance(saved, dict) and NAME_TABLE in saved
    keeps_arrays = keeps_arrays and (has_table or _holds_tensors(saved))
    variables: dict[int, str] = {}  # by the id of each array
    if isinstance(saved, dict):
        table = variables_in(saved)
        saved.pop(NAME_TABLE, None)
        _join_split_arrays(saved)
        variables = {id(saved[key]): name for key, name in table.items() if key in saved}

    def leaf(value: Any) -> Any:
        if _is_named_array(value):
            return from_array(value[1], value[0])
        if isinstance(value, np.ndarray):
            variable = variables.get(id(value))
            return value if keeps_arrays and variable is None else from_array(value, variable)
        if not isinstance(value, (*_SCALARS, np.generic, bytes, bytearray, set)):
            raise FormatError("it holds a class, a function or a dtype where data belongs")
        return value

    return _map_leaves(saved, leaf, _is_named_array)


def variables_in(state: Mapping[Any, object]) -> dict[Any, str]:
    """The variable for each key, from a state dict's own table if it has one."""
    table = state.get(NAME_TABLE)
    rows = table.items() if isinstance(table, Mapping) else ()
    return {key: name for key, name in rows if isinstance(name, str)}


def write(
    obj: Any,
    path: Path,
    to_array: Callable[[Any], NDArray[Any]],
    variable_of: Callable[[Any], str | None],
    keeps_arrays: bool = False,
) -> None:
    """Saves `obj`. The two functions are given each value in it that is not plain data.

    An array is marked as a tensor, unless `keeps_arrays` is set.
    """
    dump = writer(obj, path, to_array, variable_of, keeps_arrays)
    with replacing(path) as file:
        dump(file)


def writer(
    obj: Any,
    path: Path,
    to_array: Callable[[Any], NDArray[Any]],
    variable_of: Callable[[Any], str | None],
    keeps_arrays: bool = False,
) -> Callable[[BinaryIO], None]:
    """Makes all the checks of `write`, and returns a function that writes the bytes."""
    check_regular(path)
    model_files.check_no_part(path, _ADVICE)
    numbers = itertools.count()

    def leaf(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if type(value) is set:
            return set(map(checked_key, value))
        if type(value) in _SCALARS:
            return value
        if isinstance(value, int):  # such as a size from `shape`
            return int(value)
        if keeps_arrays and isinstance(value, np.ndarray):
            return to_array(value)
        return variable_of(value) or f"tensor_{next(numbers)}", to_array(value)

    saved = _map_leaves(obj, leaf)
    if isinstance(saved, dict):
        if reserved := saved.keys() & {NAME_TABLE, _SPLIT_TABLE}:
            raise FormatError(f"it has the key {min(reserved)!r}, which Paddle keeps for itself")
        # Paddle takes a dict for a state dict if all its tensors are at the top level.
        others = [value for value in saved.values() if not _is_named_array(value)]
        is_mixed = keeps_arrays and not all(isinstance(each, dict) for each in others)
        if not (is_mixed or _holds_tensors(others)):
            arrays = {key: value[1] for key, value in saved.items() if _is_named_array(value)}
            table = {key: variable_of(obj[key]) or str(key) for key in arrays}
            saved = {**saved, **arrays, NAME_TABLE: table}
    return lambda file: _Pickler(file, _PROTOCOL).dump(saved)


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: object) -> Any:
        """Pickles an array without naming `numpy._core`, which NumPy 1 cannot import."""
        if not isinstance(obj, np.ndarray):
            return NotImplemented
        return np.ndarray, EMPTY_ARRAY, (1, obj.shape, obj.dtype, False, obj.tobytes())


def check_regular(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise FormatError(f"it is {'a folder' if path.is_dir() else 'a pipe or a device'}")


def _is_named_array(value: object) -> bool:
    return type(value) is tuple and len(value) == 2 and list(map(type, value)) == [str, np.ndarray]


def _holds_tensors(root: object) -> bool:
    leaves: list[object] = []
    _map_leaves(root, leaves.append, _is_named_array)
    return any(map(_is_named_array, leaves))


def _map_leaves(
    root: Any, leaf: Callable[[Any], Any], is_leaf: Callable[[Any], bool] = lambda _: False
) -> Any:
    """Rebuilds nested dicts, lists and tuples. What appears in several places is visited once."""
    done: dict[int, tuple[Any, Any]] = {}  # each value is kept, so that its id is not reused

    def visit(value: Any, depth: int) -> Any:
        if id(value) in done:
            return done[id(value)][1]
        result: Any
        if is_leaf(value) or not isinstance(value, (Mapping, list, tuple)):
            result = leaf(value)
        elif depth == MAX_DEPTH:
            raise FormatError(f"it nests more than {MAX_DEPTH} levels deep, or contains itself")
        elif isinstance(value, Mapping):
            pairs = [(checked_key(key), visit(item, depth + 1)) for key, item in value.items()]
            result = OrderedDict(pairs) if isinstance(value, OrderedDict) else dict(pairs)
        else:
            items = [visit(item, depth + 1) for item in value]
            result = items if isinstance(value, list) else tuple(items)
        done[id(value)] = value, result
        return result

    return visit(root, 0)


def _join_split_arrays(saved: dict[Any, Any]) -> None:
    """With protocols 2 and 3, Paddle cuts an array of 1 GiB or more into flat pieces."""
    used: set[int] = set()
    try:
        for key, split in saved.pop(_SPLIT_TABLE, {}).items():
            pieces = [saved.pop(checked_key(name)) for name in split["slices"]]
            for piece in pieces:
                if id(piece) in used or piece.ndim != 1 or piece.dtype != pieces[0].dtype:
                    raise ValueError
                used.add(id(piece))
            saved[key] = np.concatenate(pieces).reshape(split["OriginShape"])
    except (AttributeError, LookupError, TypeError, ValueError):
        raise FormatError(f"its pieces of large arrays do not match {_SPLIT_TABLE!r}") from None
