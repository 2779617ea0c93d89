"""Measures one row: us, our peers and the floor."""

import functools
import statistics
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks import rows, timing
from benchmarks.cases import CASES, Case, Operator, aten_clamp
from benchmarks.processes import CannotRunError, Side
from benchmarks.rows import Row

PEERS = {
    "torch": "stock torch",
    "compile": "torch.compile",
    "paddle": "Paddle 3.3",
    "floor": "floor",
}


@dataclass(frozen=True)
class Result:
    row: Row
    seconds: dict[str, float]  # the median for each side
    ratios: dict[str, float]  # each peer's time over ours


def task(operator: Operator, tensors: list[Tensor], operands: int, backward: bool) -> timing.Task:
    if not backward:
        return lambda: operator(*tensors)
    leaves = [tensor.detach().requires_grad_() for tensor in tensors[:operands]]
    arguments = leaves + tensors[operands:]
    g = torch.randn_like(operator(*arguments))
    return lambda: torch.autograd.grad(operator(*arguments), leaves, g)


def inputs(row: Row, device: str) -> list[Tensor]:
    case, dtype = CASES[row.case], getattr(torch, row.setting.dtype)
    randn = functools.partial(torch.randn, dtype=dtype, device=device)
    tensors = [rows.make(recipe, randn) for recipe in row.recipes(case.operands)]
    if case.bounds:
        tensors += [torch.tensor(bound, dtype=dtype, device=device) for bound in (-1, 1)]
    if case.weight:
        tensors.append(torch.rand(tensors[-1].shape[-1], dtype=dtype, device=device))
    return tensors


def _elements_moved(case: Case, operands: list[Tensor], backward: bool) -> int:
    sizes = [operand.numel() for operand in operands]
    inputs, result = sum(sizes), max(sizes)
    moved = inputs + result
    if backward:
        moved += inputs  # their gradients
        if case.backward_reads_g:
            moved += result
        if case.backward_reads_operands:
            moved += inputs
    return moved


def _floor(case: Case, operands: list[Tensor], backward: bool, wait: timing.Task) -> timing.Timer:
    """The bytes that must move, at the rate of a copy of this size between existing tensors."""
    source = operands[0].new_ones(operands[-1].numel())
    target = torch.empty_like(source)
    copy = timing.timer(lambda: target.copy_(source), wait)
    copies = _elements_moved(case, operands, backward) / (2 * source.numel())
    return lambda calls: copies * copy(calls)


def _paddle(paddle: Side, row: Row) -> timing.Timer | None:
    case = CASES[row.case]
    if case.reduces and row.backward:  # its time grows with the square of a slice, to minutes
        return None
    request = {
        "function": row.function,
        "options": case.options,
        "bounds": case.bounds,
        "weight": case.weight,
        "backward": row.backward,
        "threads": row.threads,
        "dtype": row.setting.dtype,
        "recipes": row.recipes(case.operands),
    }
    try:
        paddle.prepare(request)
    except CannotRunError as error:
        if "not registered" not in str(error):
            raise
        return None  # it has no CPU kernel for the dtype
    return paddle.seconds_per_call


def measure(
    row: Row, peers: Collection[str], paddle: Side | None, device: str, rounds: int
) -> Result:
    torch.set_num_threads(row.threads)
    case, tensors = CASES[row.case], inputs(row, device)
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    operators = {"ours": case.ours, "torch": case.stock, **case.peers}
    if row.setting.log2_elements == rows.SIZES[0] and not row.backward:
        operators["aten.clamp"] = aten_clamp
    if "compile" in peers:
        torch.compiler.reset()
        operators["compile"] = torch.compile(case.stock, fullgraph=True, dynamic=False)
    timers = {
        name: timing.timer(task(operator, tensors, case.operands, row.backward), wait)
        for name, operator in operators.items()
    }
    if "floor" in peers and case.pointwise:
        timers["floor"] = _floor(case, tensors[: case.operands], row.backward, wait)
    if paddle and (timer := _paddle(paddle, row)):
        timers["paddle"] = timer
    times = timing.interleaved(timers, rounds)
    return Result(
        row,
        {name: statistics.median(values) for name, values in times.items()},
        timing.ratios(times),
    )
