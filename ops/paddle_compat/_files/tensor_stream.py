"""Reads and writes the values of a saved model's weights: unnamed tensors, one after another."""

import math
import os
import struct
import sys
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from paddle_compat._files import FormatError, messages, program_desc
from paddle_compat._files.program import DTYPES, Variable

# Each tensor starts with 16 zero bytes (two versions and a count of LoD levels), and then the
# length of the message that describes it.
_HEADER = struct.Struct("<16sI")
_MAX_DESCRIPTION_BYTES = 512
_MISMATCH = "it does not belong to this graph"


def read(file: BinaryIO, variables: Mapping[str, Variable]) -> dict[str, NDArray[np.generic]]:
    """The array of each of `variables`. Paddle stores them in the order of their names."""
    size = os.fstat(file.fileno()).st_size
    arrays: dict[str, NDArray[np.generic]] = {}
    for name in sorted(variables):
        if file.tell() == size:
            raise FormatError(
                f"it has {len(arrays)} of the graph's {len(variables)} tensors, "
                "so it is cut short or belongs to another graph"
            )
        arrays[name] = _tensor(file, size, name, variables[name])
    if file.tell() < size:
        raise FormatError(f"{_MISMATCH}: it goes on after the graph's {len(variables)} tensors")
    return arrays


def read_one(file: BinaryIO, name: str) -> NDArray[np.generic]:
    """The array in a file that holds one variable, of which no graph says anything."""
    size = os.fstat(file.fileno()).st_size
    array = _tensor(file, size, name, None)
    if file.tell() < size:
        raise FormatError("it holds more than one tensor, and only their graph has their names")
    return array


def write(file: BinaryIO, tensors: Mapping[str, tuple[Variable, NDArray[np.generic]]]) -> None:
    """The inverse of `read`. Each array has its variable's dtype and shape."""
    numbers = {dtype: number for number, dtype in DTYPES.items()}
    for name in sorted(tensors):
        variable, array = tensors[name]
        message = messages.parse("Tensor", b"")
        message.dtype = numbers[variable.dtype]
        message.dims.extend(variable.dims)
        description = message.SerializeToString()
        file.write(_HEADER.pack(b"", len(description)) + description)
        values = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        file.write(values.reshape(-1).view(np.uint8).data)


def _tensor(file: BinaryIO, size: int, name: str, declared: Variable | None) -> NDArray[np.generic]:
    def available(count: int) -> int:
        if count > size - file.tell():
            raise FormatError(f"it is cut short after {size:,} bytes, in {name!r}")
        return count

    damaged = FormatError(f"it is damaged at {name!r}, or is no file of a saved model's weights")
    zeros, length = _HEADER.unpack(file.read(available(_HEADER.size)))
    if any(zeros) or not 0 < length <= _MAX_DESCRIPTION_BYTES:
        raise damaged
    description = file.read(available(length))
    try:
        stored = program_desc.variable(messages.parse("Tensor", description))
    except FormatError:
        raise damaged from None
    if min(stored.dims, default=0) < 0:
        raise damaged
    if declared is not None and not _fits(stored, declared):
        raise FormatError(
            f"{_MISMATCH}: {name!r} is {_show(stored)} in it, and {_show(declared)} in the graph"
        )
    dtype = np.dtype("uint16" if stored.dtype == "bfloat16" else stored.dtype).newbyteorder("<")
    count = available(math.prod(stored.dims) * dtype.itemsize)
    # NumPy refuses such a shape even if another size is 0, which makes the array empty.
    if math.prod(filter(None, stored.dims)) * dtype.itemsize > sys.maxsize:
        raise damaged
    return np.fromfile(file, dtype, count // dtype.itemsize).reshape(stored.dims)


def _fits(stored: Variable, declared: Variable) -> bool:
    # Paddle's quantisers store a weight's levels as integers, and a vector of scales as a 0-D
    # tensor or a row, and leave the graph's declarations as they were.
    is_vector = len(declared.dims) == 1 and stored.dims[:-1] in ((), (1,))
    dims = (math.prod(stored.dims),) if is_vector else stored.dims
    holds_levels = stored.dtype in ("int8", "int16") and declared.dtype == "float32"
    dtype = declared.dtype if holds_levels else stored.dtype
    return (dtype, len(dims)) == (declared.dtype, len(declared.dims)) and all(
        wanted in (size, -1) for size, wanted in zip(dims, declared.dims, strict=True)
    )


def _show(variable: Variable) -> str:
    return f"{variable.dtype}{list(variable.dims)}"
