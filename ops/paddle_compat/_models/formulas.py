"""Steps of a model's graph that take several of torch's operators. Pickles hold these names.

Each must suit TorchScript and ONNX, and stand alone, since `convert` copies its source.
"""

import torch
from torch import Tensor

from paddle_compat.nn.functional._recurrent import recurrent_layer as recurrent_layer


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


def stable_sort(x: Tensor, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    """Equal elements keep their order."""
    if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips only a whole branch
        if torch.compiler.is_exporting():  # torch cannot translate a stable sort to ONNX
            values, indices = x.sort(axis, descending)
            run = (values != values.roll(1, axis)).long().cumsum(axis)  # numbers equal values
            indices = indices.gather(axis, (run * x.size(axis) + indices).sort(axis)[1])
            return x.gather(axis, indices), indices
    values, indices = x.sort(stable=True, dim=axis, descending=descending)
    return values, indices


def stable_topk(x: Tensor, k: int, axis: int, largest: bool) -> tuple[Tensor, Tensor]:
    """Of equal elements, those with the lowest indices come first. It sorts only k elements."""
    rows = x.detach().transpose(axis, -1)
    values, indices = rows.topk(k, -1, largest)
    # torch may have chosen any of the elements that equal the last value. Take the first ones.
    last = values[..., -1:].sum(-1, keepdim=True)  # the sum keeps the shape when k is 0
    countdown = torch.arange(rows.size(-1), 0, -1, dtype=torch.int32, device=x.device)
    first_ties = ((rows == last) * countdown).topk(k)[1]
    is_tie = values == last
    place = (is_tie.long().cumsum(-1) - 1).clamp_min(0)
    indices = torch.where(is_tie, first_ties.gather(-1, place), indices)
    # Then put each run of equal values in the order of its indices.
    run = (values != values.roll(1, -1)).long().cumsum(-1)
    order = (run * rows.size(-1) + indices).sort(-1)[1]
    indices = indices.gather(-1, order).transpose(axis, -1).contiguous()
    return x.gather(axis, indices), indices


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


def unique(x: Tensor, axis: int | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The sorted distinct elements, or slices along an axis, as NumPy's `unique` returns them."""
    values, places, counts = torch.unique(x, True, True, True, axis)
    places = places.flatten()
    positions = torch.arange(places.size(0), device=x.device)
    firsts = torch.full_like(counts, places.size(0)).scatter_reduce(0, places, positions, "amin")
    return values, firsts, places, counts


def unique_consecutive(x: Tensor, axis: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """One of each run of equal elements or slices, the run of each, and the runs' lengths."""
    values, places, counts = torch.unique_consecutive(x, True, True, axis)
    return values, places.flatten(), counts


def cross(x: Tensor, y: Tensor) -> Tensor:
    """The cross product along the first axis of size 3."""
    return torch.linalg.cross(x, y, dim=list(x.shape).index(3))
