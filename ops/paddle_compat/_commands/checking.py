"""Judges the results of a converted model against those of the loaded one.

Most are within a fixed tolerance. But some models magnify rounding, as one does that samples an
image at computed positions, and some turn it into a jump, as argmax does at a near tie. So a result
outside the tolerance is then judged by how much rounding changes the model's own results.
"""

import contextlib
import copy
import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from paddle_compat._commands import CommandError
from paddle_compat._commands.trials import Trial, as_tuple
from paddle_compat._models import control_flow
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.randomness import drawn_outputs

_TOLERANCE = 1e-4  # of an output's largest value
_FAINT = 1e-3  # an output below this, such as a text detector's on noise, shows little
# The multiple of the model's difference from float64 that is allowed. That difference is taken at
# a quantile, so that a few jumps do not excuse every other element.
_MARGIN, _QUANTILE = 16, 0.99
# The size of the changes to weights and inputs that reveal jumps, in epsilons. A half type's is
# less, as its sums are made in float32.
_NUDGE, _HALF_NUDGE = 16, 2
_NUDGED_PAIRS = 4
_FLIP_MARGIN = 2  # the multiple of what those changes do to a quantised model that is allowed
_ROWS_SOUGHT = 64  # of an output whose size rounding decides


def check(model: LoadedModel, trial: Trial, results: Sequence[Tensor], failure: str) -> list[str]:
    """Returns the lines to print, or raises an error whose text starts with `failure`."""
    rounding, worst, notes = _Rounding(model, trial), 0.0, []
    outputs = zip(model.output_names, _dense(results), _dense(trial.results), strict=True)
    is_drawn = drawn_outputs(model, model.graph)
    for index, (name, result, expected) in enumerate(outputs):
        if is_drawn[index] and (result.dtype, result.dim()) == (expected.dtype, expected.dim()):
            notes.append(f"    {name!r} is random, so only its dtype and its rank are checked")
            continue
        if result.dtype == expected.dtype and result.shape == expected.shape:
            error = _distance(result, expected)
            worst = max(worst, _largest(error))
            if (error <= _tolerance(expected)).all():
                continue
            allowed = rounding.allowance(index).clamp(min=_tolerance(expected))
            wrong = error if rounding.is_quantized else error[~(error <= allowed)]
            scale = f"in values of up to {_largest(expected):.2g}"
            fault = f"off by {wrong.max():.2g}, {scale}" if wrong.numel() else None
        else:
            fault = " in place of ".join(f"{x.dtype} {list(x.shape)}" for x in (result, expected))
        explains = rounding.explains_flips if rounding.is_quantized else rounding.explains_selection
        if fault and not explains(index, result):
            raise CommandError(f"{failure} its {name!r} is {fault}")
        notes.append(f"    {name!r} is sensitive to rounding, which explains its difference")
    largest = max(map(_largest, _dense(trial.results)))
    found = f"the largest difference is {worst:.2g}, in values of up to {largest:.2g}"
    return [f"  on {trial} {found}", *notes]


def shows_little(trial: Trial) -> bool:
    return any(x.is_floating_point() and _largest(x) < _FAINT for x in _dense(trial.results))


class _Rounding:
    """The model's results on a trial when it rounds otherwise. They are computed on demand."""

    def __init__(self, model: LoadedModel, trial: Trial) -> None:
        self.model, self.trial, self.results = model, trial, _dense(trial.results)

    def allowance(self, index: int) -> Tensor:
        """For each element of an output, the difference that rounding can explain."""
        expected = self.results[index]
        allowed = torch.zeros(expected.shape, dtype=torch.float64)
        for other in (run[index] for run in self._in_float64 + self._nudged):
            if other.shape == expected.shape:
                allowed = allowed.maximum(_distance(other, expected).nan_to_num(torch.inf))
        if not expected.is_floating_point():  # an index that rounding decides may be any
            return allowed.masked_fill(allowed > 0, torch.inf)
        for exact in (run[index] for run in self._in_float64):
            if exact.shape == expected.shape:
                noise = _distance(exact, expected).nan_to_num(0, 0).flatten()
                usual = noise.kthvalue(max(1, int(_QUANTILE * len(noise)))).values
                allowed = allowed + _MARGIN * usual
        return allowed

    @functools.cached_property
    def is_quantized(self) -> bool:
        graphs = control_flow.all_graphs(self.model, self.model.graph)
        roundings = (torch.ops.paddle_compat.fake_quantize, torch.ops.paddle_compat.quantize)
        return any(node.target in roundings for graph in graphs for node in graph.nodes)

    def explains_flips(self, index: int, result: Tensor) -> bool:
        """Whether a quantised model's own runs differ about as much, on average and at most.

        A last bit can flip a level, which flips others in later layers. No two runs flip the same
        ones, so only the size of the difference can be judged, and not its place.
        """
        expected = self.results[index]
        own = [run[index] for run in (*self._in_float64, *self._nudged)]
        if (result.dtype, result.dim()) != (expected.dtype, expected.dim()):
            return False
        if result.shape != expected.shape:  # as when a flip decides whether a box is kept
            return any(each.shape != expected.shape for each in own)

        def spread(other: Tensor) -> Tensor:
            distance = _distance(other, expected)
            distance = distance if expected.is_floating_point() else distance.clamp(max=1)
            return torch.stack([distance.mean(), distance.max()])

        usual = [spread(each).nan_to_num(0, 0) for each in own if each.shape == expected.shape]
        return any(bool((spread(result) <= _FLIP_MARGIN * each).all()) for each in usual)

    def explains_selection(self, index: int, result: Tensor) -> bool:
        """Whether rounding decides how many rows an output has, and the result is one such choice.

        It is if the model gives as few and as many, and gives each row in some run.
        """
        own = [run[index] for run in (self.results, *self._in_float64, *self._nudged)]
        if result.dtype != own[0].dtype or any(each.dim() != result.dim() for each in own):
            return False
        sizes = [{each.size(axis) for each in own} for axis in range(result.dim())]
        axes = [axis for axis, seen in enumerate(sizes) if len(seen) > 1]
        fits = (min(seen) <= n <= max(seen) for n, seen in zip(result.shape, sizes, strict=True))
        if len(axes) != 1 or not all(fits):
            return False
        rows, *tables = (x.movedim(axes[0], 0).unsqueeze(-1).flatten(1) for x in (result, *own))
        tolerance = max(_tolerance(table.to(result.dtype)) for table in tables)
        return all(
            any((_distance(row, table) <= tolerance).all(1).any() for table in tables)
            for row in rows[:: 1 + len(rows) // _ROWS_SOUGHT]
        )

    @functools.cached_property
    def _in_float64(self) -> list[list[Tensor]]:
        inputs = [x.double() if x.is_floating_point() else x for x in self.trial.inputs]
        return _run(copy.deepcopy(self.model).double(), inputs)

    @functools.cached_property
    def _nudged(self) -> list[list[Tensor]]:
        """Each change is also made with the opposite sign, so one of the two crosses a near tie."""
        twin, state, runs = copy.deepcopy(self.model), self.model.state_dict(), []
        for seed in range(_NUDGED_PAIRS):
            for sign in (1, -1):
                generator = torch.Generator().manual_seed(seed)
                twin.load_state_dict({key: _nudge(x, sign, generator) for key, x in state.items()})
                runs += _run(twin, [_nudge(x, sign, generator) for x in self.trial.inputs])
        return runs


def _run(model: LoadedModel, inputs: list[Tensor]) -> list[list[Tensor]]:
    """One run's results, or no run if the model refuses, as one of mixed dtypes may in float64."""
    with contextlib.suppress(IndexError, RuntimeError, ValueError), torch.no_grad():
        return [_dense(as_tuple(model(*inputs)))]
    return []


def _nudge(tensor: Tensor, sign: int, generator: torch.Generator) -> Tensor:
    """Whole numbers stay, as they are exact, and may be sizes that the model truncates."""
    if not tensor.is_floating_point() or tensor.is_nested:
        return tensor
    size = torch.finfo(tensor.dtype).eps * (_NUDGE if tensor.element_size() > 2 else _HALF_NUDGE)
    change = sign * size * torch.randn(tensor.shape, generator=generator, dtype=tensor.dtype)
    return torch.where(tensor == tensor.round(), tensor, tensor + tensor * change)


def _dense(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [each.values() if each.is_nested else each for each in tensors]


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """For each element. It is 0 between equal infinities and between NaNs, and never otherwise."""
    wide = torch.complex128 if a.is_complex() else torch.float64
    distance = (a.to(wide) - b.to(wide)).abs()
    if not (a.is_floating_point() or a.is_complex()):  # float64 cannot tell large integers apart
        distance = distance.clamp(min=1)
    return distance.masked_fill((a == b) | (a.isnan() & b.isnan()), 0)


def _largest(tensor: Tensor) -> float:
    """The largest magnitude among its finite values."""
    values = (tensor.abs() if tensor.is_complex() else tensor).double().nan_to_num(0, 0, 0)
    return values.abs().max().item() if values.numel() else 0.0


def _tolerance(expected: Tensor) -> float:
    """Some runtimes compute a tiny probability no better than to eps."""
    if not (expected.is_floating_point() or expected.is_complex()):
        return 0.0
    largest = _largest(expected)
    return max(_TOLERANCE * largest, 4 * torch.finfo(expected.dtype).eps * max(largest, 1))
