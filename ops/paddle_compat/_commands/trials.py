"""Inputs on which to export a model and to check the export, with the model's own results."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from paddle_compat._commands import CommandError
from paddle_compat._console import shape_text
from paddle_compat._files import expanded
from paddle_compat._files.program import Program, Variable
from paddle_compat._models.control_flow import Block

# Sizes to try for the axes that the file leaves open. 48 is the height of PP-OCR's lines of text.
_GUESSES = (64, 48, 32, 28, 224, 320, 640)
_TOKENS = 8  # few, to leave a decoder room below its limit
# torch.export takes a batch of 1 for a constant. A video model's is whole clips, often of 8 frames.
_BATCHES = (2, 8)
# What to add to the first, middle and last axes for a second trial, in order of preference.
# 32 is the largest stride of most image models.
_GROWTH = ((1, 32, 64), (1, 32, 32), (1, 0, 32), (1, 0, 0), (8, 32, 32), (8, 0, 0), (0, 32, 32))
# PaddleDetection's inputs that describe the image: its height, width and scale, or only its scale.
_IMAGE_FACTS = ("im_shape", "im_size", "im_info", "scale_factor")
_ADVICE = "give sizes that suit it with --input, or values with --input NAME=FILE.npy"


@dataclass(frozen=True)
class Trial:
    inputs: tuple[Tensor, ...]
    results: tuple[Tensor, ...]
    skipped: frozenset[str] = frozenset()  # the branches and loop bodies that did not run

    def __str__(self) -> str:
        shapes = (each.values().shape if each.is_nested else each.shape for each in self.inputs)
        return " ".join(map(shape_text, shapes)) or "no input"


def as_tuple(results: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    return (results,) if isinstance(results, Tensor) else tuple(results)


def find(
    model: torch.nn.Module, program: Program, given: Sequence[str], axes: list[list[int]]
) -> list[Trial]:
    """One trial, and a second with other sizes if the model takes any.

    Args:
        given: The words of `--input`.
        axes: For each input, the axes whose size may change.
    """
    variables = {name: program.variables[name] for name in program.inputs}
    chosen = dict(_parse(word, variables) for word in given)
    batches = [
        x.size(0) for name, x in chosen.items() if min(variables[name].dims[:1], default=0) < 0
    ]
    is_text = not any("float" in each.dtype for each in variables.values())
    sizes, failures = (_TOKENS, *_GUESSES) if is_text else _GUESSES, []
    guesses = (
        [
            _shape(chosen[name]) if name in chosen else _guess(each, batch, size)
            for name, each in variables.items()
        ]
        for batch, size in itertools.product(batches[:1] or _BATCHES, sizes)
    )
    for inputs in _candidates(variables, guesses, chosen):
        try:
            first = _run(model, inputs)
            break
        except (IndexError, RuntimeError, ValueError) as error:
            failures.append(f"{Trial(tuple(inputs), ())}; {_ADVICE}: {error}")
    else:
        raise CommandError(f"the model does not run on {failures[0]}")

    # A setting such as a decoder's number of steps keeps the value that the user has given it.
    settings = {
        name: x for name, x in chosen.items() if x.numel() == 1 and -1 not in variables[name].dims
    }
    for inputs in _candidates(variables, _resized(first.inputs, axes), settings):
        with contextlib.suppress(IndexError, RuntimeError, ValueError):
            return [first, _run(model, inputs)]
    return [first]


def _candidates(
    variables: dict[str, Variable],
    guesses: Iterable[Sequence[Sequence[int]]],
    given: dict[str, Tensor],
) -> Iterator[list[Tensor]]:
    """Inputs to try for each guess of the shapes: random ones, and then with every integer 1.

    The second suit counts that must add up to a first axis, such as each image's number of boxes.
    """
    integers = [
        name for name, each in variables.items() if "int" in each.dtype and name not in given
    ]
    for shapes in guesses:
        inputs = _made_up(variables, shapes) | given
        yield list(inputs.values())
        if integers:
            yield [torch.ones_like(x) if name in integers else x for name, x in inputs.items()]


def _run(model: torch.nn.Module, inputs: list[Tensor]) -> Trial:
    names = {each: name for name, each in model.named_modules() if isinstance(each, Block)}
    skipped = set(names.values())
    with torch.no_grad(), contextlib.ExitStack() as hooks:
        for block in names:
            hooks.enter_context(
                block.register_forward_pre_hook(lambda x, _: skipped.discard(names[x]))
            )
        results = as_tuple(model(*inputs))
    return Trial(tuple(inputs), results, frozenset(skipped))


def _guess(variable: Variable, batch: int, size: int) -> list[int]:
    """The variable's shape, with `batch` for an open first axis and `size` for any other."""
    guesses = [batch if axis == 0 else size for axis in range(len(variable.dims))]
    return [n if n >= 0 else guess for n, guess in zip(variable.dims, guesses, strict=True)]


def _resized(inputs: Sequence[Tensor], axes: list[list[int]]) -> Iterator[list[list[int]]]:
    shapes = [list(_shape(each)) for each in inputs]
    for batch, middle, last in _GROWTH:
        others = []
        for shape, varying in zip(shapes, axes, strict=True):
            steps = [batch, *[middle] * (len(shape) - 2), last]
            others.append(
                [size + steps[n] if n in varying else size for n, size in enumerate(shape)]
            )
        if others != shapes:
            yield others


def _shape(tensor: Tensor) -> Sequence[int]:
    return (tensor.size(0), *tensor.shape[2:]) if tensor.is_nested else tensor.shape


def _made_up(variables: dict[str, Variable], shapes: Sequence[Sequence[int]]) -> dict[str, Tensor]:
    """Random inputs. But a detector is told its image's true size, or it would find nothing."""
    inputs = dict(zip(variables, map(_random, variables.values(), shapes), strict=True))
    images = [shape for shape in shapes if len(shape) == 4]
    for name, x in inputs.items():
        if images and name in _IMAGE_FACTS and x.dim() == 2 and x.size(1) <= 3:
            facts = (1, 1, 1) if name == "scale_factor" else (*images[0][2:], 1)
            x[:] = x.new_tensor(facts[: x.size(1)])
    return inputs


def _random(variable: Variable, shape: Sequence[int]) -> Tensor:
    """Floats are positive and integers are 0 or 1, which suits a scale, a mask and an index.

    The first integer is 1, as it may be a count.
    For sequences, the first size is how many there are.
    """
    if variable.lod_level:
        row = Variable(variable.dtype, variable.dims)
        sequences = [_random(row, [3 + n, *shape[1:]]) for n in range(shape[0])]
        return torch.nested.as_nested_tensor(sequences, layout=torch.jagged)
    dtype = getattr(torch, variable.dtype)
    values = torch.rand(list(shape), generator=torch.Generator().manual_seed(sum(shape)))
    if not dtype.is_floating_point:
        values = values.round()
        values.view(-1)[:1] = 1
    return values.to(dtype)


def _parse(word: str, variables: dict[str, Variable]) -> tuple[str, Tensor]:
    """NAME=2,3,48,320 or NAME=FILE.npy. A model's only input needs no name."""
    name = max((each for each in variables if word.startswith(f"{each}=")), key=len, default=None)
    if name is not None:
        text = word[len(name) + 1 :]
    elif len(variables) == 1 and "=" not in word:
        (name,), text = variables, word
    else:
        names = ", ".join(map(repr, variables))
        raise CommandError(f"--input {word!r} must start with NAME=, and the inputs are {names}")

    variable = variables[name]
    if re.fullmatch(r"[1-9][0-9]*(,[1-9][0-9]*)*", text):
        tensor = _random(variable, list(map(int, text.split(","))))
    elif text.endswith(".npy") and not variable.lod_level:
        try:
            tensor = torch.from_numpy(np.load(expanded(text))).to(getattr(torch, variable.dtype))
        except (EOFError, OSError, TypeError, ValueError) as error:
            raise CommandError(f"--input cannot read {text!r}: {error}") from None
    else:
        raise CommandError(f"--input {word!r} must give sizes, such as 2,3,48,320, or a .npy file")
    shape, dims = _shape(tensor), variable.dims
    if len(shape) != len(dims) or any(0 <= a != b for a, b in zip(dims, shape, strict=True)):
        raise CommandError(
            f"--input gives {shape_text(shape)} for {name!r}, whose shape is {shape_text(dims)}"
        )
    return name, tensor
