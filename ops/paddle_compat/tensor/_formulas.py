"""Rules that a loaded model's graph calls whole, under their names in _models/formulas.py.

Each must suit TorchScript and ONNX, and stand alone, since `convert` copies its source.
"""

import torch
from torch import Tensor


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
