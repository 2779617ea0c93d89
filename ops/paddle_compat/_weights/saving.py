"""``load`` and ``save``: Paddle's files, with torch's tensors for their arrays."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from paddle_compat import _defaults
from paddle_compat._arrays import is_dense, to_tensor
from paddle_compat._files import FilePath, expanded, explaining, model_files, pdparams

# The attribute in which a tensor keeps its variable's name, so that the name stays with it when a
# user takes part of a checkpoint.
_VARIABLE = "paddle_variable"
# The dtypes that paddle.load gives back as they were saved.
_SAVED_DTYPES = {
    torch.bool,
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.bfloat16, torch.float16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
}


def load(path: FilePath) -> Any:
    """Reads what ``paddle.save`` wrote, with CPU tensors for its arrays. It runs no code.

    Names and layouts stay Paddle's. A tensor whose variable the file names has that name as its
    attribute ``paddle_variable``. To fill a module, use :func:`load_weights`. In a ported program,
    what was saved as an array comes back as one wherever it does in Paddle.

    Args:
        path: The file. A folder with a file for each parameter, or the folder or the prefix of a
            saved model, gives a dict of its weights.
    """
    return read("load", path, _defaults.is_paddle_program)


def save(obj: object, path: FilePath) -> None:
    """Writes a file that ``paddle.load`` reads. If that fails, an existing file stays whole.

    Args:
        obj: Tensors, NumPy arrays, numbers, strings and None, nested in dicts, lists and tuples.
            Names and layouts stay as they are. To save a module, use :func:`save_weights`.
        path: The file, whose folders are made if need be. No file of a saved model is replaced.
    """
    write("save", obj, path, _defaults.is_paddle_program)


def read(function: str, given: FilePath, keeps_arrays: bool = False) -> Any:
    with explaining(function, "read", given):
        path = expanded(given)
        if not path.is_dir() and (path.exists() or not model_files.graphs_at(path)):
            return pdparams.read(path, _to_tensor, keeps_arrays)
    from paddle_compat._files import folders  # it brings in protobuf

    return {key: _to_tensor(array, name) for key, name, array in folders.read(function, path)}


def write(function: str, obj: object, path: FilePath, keeps_arrays: bool = False) -> None:
    with explaining(function, "write", path):
        pdparams.write(obj, expanded(path), to_array, variable_of, keeps_arrays)


def variable_of(value: object) -> str | None:
    """The name of the Paddle variable that a tensor was read from, if that is known."""
    name = getattr(value, _VARIABLE, None)
    return name if isinstance(name, str) else None


def with_variable(tensor: Tensor, name: str) -> Tensor:
    """The same values, in a tensor that has the name."""
    named = tensor.detach()
    setattr(named, _VARIABLE, name)
    return named


def _to_tensor(array: NDArray[Any], variable: str | None) -> Tensor:
    return to_tensor(array) if variable is None else with_variable(to_tensor(array), variable)


def to_array(value: object) -> NDArray[Any]:
    if isinstance(value, torch.nn.Module):
        raise TypeError("it holds a module; save that with save_weights")
    if not isinstance(value, (Tensor, np.ndarray)):
        raise TypeError(f"it holds a {type(value).__name__}, which is not a tensor or plain data")
    tensor = value if isinstance(value, Tensor) else to_tensor(value)
    if not is_dense(tensor):
        raise TypeError("it holds a meta, lazy, sparse, quantized, nested or distributed tensor")
    if tensor.dtype not in _SAVED_DTYPES:
        raise TypeError(f"it holds a tensor of {tensor.dtype}, which Paddle's files cannot hold")
    tensor = tensor.detach().resolve_neg().contiguous()
    stored = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
    return stored.numpy(force=True)
