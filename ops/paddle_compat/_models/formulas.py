"""Steps of a model's graph that take several of torch's operators. Pickles hold these names.

Each must suit TorchScript and ONNX, and stand alone, since `convert` copies its source.
"""

import torch
from torch import Tensor

from paddle_compat.nn.functional._recurrent import recurrent_layer as recurrent_layer
from paddle_compat.tensor._formulas import cross as cross
from paddle_compat.tensor._formulas import stable_sort as stable_sort
from paddle_compat.tensor._formulas import stable_topk as stable_topk
from paddle_compat.tensor._formulas import unique as unique
from paddle_compat.tensor._formulas import unique_consecutive as unique_consecutive


def new_array() -> list[Tensor]:
    return []


def array_write(array: list[Tensor], index: int, x: Tensor) -> list[Tensor]:
    """A new list with x at that index. Any gap before it is filled with empty tensors."""
    if index < 0:
        raise IndexError(f"a tensor array cannot be written at the index {index}")
    gap = [x.new_empty([0])] * (index - len(array)) if index > len(array) else array[:0]
    return array[:index] + gap + [x] + array[index + 1 :]


def array_without(array: list[Tensor], index: int) -> list[Tensor]:
    shorter = list(array)
    shorter.pop(index)
    return shorter


def array_sizes(array: list[Tensor], axis: int) -> Tensor:
    sizes = [x.size(axis) for x in array]
    return torch.tensor(sizes, dtype=torch.int32, device=array[0].device)


def window_sums(x: Tensor, axis: int, windows: Tensor) -> Tensor:
    """Adds up the elements of each window along an axis. `windows` is a mask, [element, window].

    The sums are the result's last axis. A product with the mask would spread one inf to every
    window, as 0 * inf is NaN.
    """
    size, count = windows.size(0), windows.size(1)
    steps = torch.arange(size // count + 2, device=x.device)  # no window is longer
    starts, lengths = windows.long().argmax(0), windows.long().sum(0)
    places = (starts.unsqueeze(1) + steps).clamp_max(size - 1)
    elements = x.index_select(axis, places.flatten()).movedim(axis, -1).unflatten(-1, (count, -1))
    return elements.masked_fill(steps >= lengths.unsqueeze(1), 0).sum(-1)
