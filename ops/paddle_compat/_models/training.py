"""What `train()` changes in a loaded model: which statistics move, and where gradients stop.

A file made for inference keeps only traces of how its layers trained, so this reads those traces.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from paddle_compat._files.blocks import Operation, origins, walk
from paddle_compat._files.program import Program

BATCH_NORM_MODES = ("auto", "saved", "train", "frozen")
STOP_GRADIENT_MODES = ("saved", "ignore")

_BATCH_NORMS = {"batch_norm", "batch_norm_", "sync_batch_norm", "sync_batch_norm_"}
# These read a float and give a float, with no gradient between the two. The first is `detach`.
_WITHOUT_GRADIENT = {
    "share_data", "share_data_", "full_like", "empty_like", "fill_any_like", "fill_zeros_like",
    "full_batch_size_like", "fill_constant_batch_size_like", "bernoulli", "poisson",
    "gaussian_random_batch_size_like", "uniform_random_batch_size_like", "top_p_sampling", "unique",
    "unique_consecutive", "unique_with_counts", "bincount", "viterbi_decode",
}  # fmt: skip
_CHOICE = "one of two"  # see `_flattened`


@dataclass(frozen=True)
class Options:
    """The arguments of `load_model` of the same names."""

    batch_norm: str = "auto"
    stop_gradient: str = "saved"

    def __post_init__(self) -> None:
        allowed = {"batch_norm": BATCH_NORM_MODES, "stop_gradient": STOP_GRADIENT_MODES}
        for name, modes in allowed.items():
            if getattr(self, name) not in modes:
                raise ValueError(
                    f"paddle_compat.load_model: {name} must be one of {', '.join(modes)}, "
                    f"but it is {getattr(self, name)!r}"
                )


class Training:
    """How a program trains when it returns `outputs`. Each reason is a clause, for `inspect`.

    Attributes:
        detached: The values that must pass no gradient back.
    """

    def __init__(self, program: Program, outputs: list[str], options: Options) -> None:
        self._program, self._options = program, options
        self._operations = list(walk(program.needed_for(outputs)))
        self._needed = {*outputs, *(name for op in self._operations for name in op.reads)}
        self._is_saved_in_train_mode = any(map(_shows_train_mode, walk(program.operations)))
        steps = list(_flattened(program.operations))
        floats = _floats(program)
        # Paddle's linear quantisers have no gradient, so their layers flag all that they touch.
        is_quantized = any(each.type == "dequantize_linear" for each in steps)
        obeys_flags = (
            options.stop_gradient == "saved" and program.stop_gradient and not is_quantized
        )
        stopped = _stopped_values(program, steps, floats) if obeys_flags else set()
        reached = _reached_by_gradients(steps, floats, outputs, stopped)
        self.detached = reached & stopped
        self._reached = reached
        self._reached_without_flags = _reached_by_gradients(steps, floats, outputs, set())

    def why_untrained(self, weight: str) -> str | None:
        """For a parameter's variable. None if it trains."""
        if self._program.weights[weight].trainable is False:
            return "the file marks them as not trainable"
        if weight not in self._needed:
            return "the outputs do not need them"
        # With only labels for outputs there is no loss to go by, so the file's flags stand.
        if weight in self._reached or not self._reached:
            return None
        if weight in self._reached_without_flags:
            return 'a stop_gradient lies between them and the outputs; see stop_gradient="ignore"'
        return "they reach the outputs only through detach() or integers"

    def why_frozen(self, norm: Operation) -> str | None:
        """For a batch normalisation's running statistics. None if they move."""
        mode = self._options.batch_norm
        if mode == "frozen":
            return 'batch_norm is "frozen"'
        if mode == "train" or not norm.attributes.get("use_global_stats"):
            return None
        # Paddle 1 has no layer whose flag follows the mode.
        is_paddle_1 = (self._program.release or "").startswith("1.")
        if mode == "saved" or self._is_saved_in_train_mode or is_paddle_1 or _is_older_layer(norm):
            return 'their layers were saved with use_global_stats; see batch_norm="train"'
        scale = self._program.weights.get(_input(norm, "Scale", "3"))
        if scale is not None and scale.trainable is False:
            return 'their layers\' scales are not trainable; see batch_norm="train"'
        return None

    def frozen_statistics(self) -> dict[str, str]:
        """The reason for each running mean and variance that does not move, by its variable."""
        frozen = {}
        for norm in self._operations:
            if norm.type in _BATCH_NORMS and (reason := self.why_frozen(norm)):
                frozen[_input(norm, "Mean", "1")] = frozen[_input(norm, "Variance", "2")] = reason
        return frozen


# Paddle's BatchNorm1D, 2D and 3D save `use_global_stats` as true in eval mode, whether or not they
# are frozen. The older BatchNorm, and the static graph's function, save the flag that they were
# given. So one flag that is false does not show that a file was made in train mode.


def _input(norm: Operation, program_desc_slot: str, pir_slot: str) -> str:
    return (norm.inputs.get(program_desc_slot) or norm.inputs.get(pir_slot) or [""])[0]


def _layer_class(norm: Operation) -> str:
    """In lower case, without underscores. It is in PIR's path of layers, or in a default name."""
    path = re.search(r"([A-Za-z0-9]+)(_\d+)?/$", str(norm.attributes.get("struct_name"))[-100:])
    default_name = re.fullmatch(r"(\w+)_\d+\.w_\d+", _input(norm, "Mean", "1"))
    found = path or default_name
    return found[1].replace("_", "").lower() if found else ""


def _is_older_layer(norm: Operation) -> bool:
    return _layer_class(norm) == "batchnorm"


def _shows_train_mode(operation: Operation) -> bool:
    if operation.type not in ("batch_norm", "batch_norm_"):
        return False
    flags = (operation.attributes.get(n) for n in ("use_global_stats", "trainable_statistics"))
    follows_the_mode = _layer_class(operation) in ("batchnorm1d", "batchnorm2d", "batchnorm3d")
    return follows_the_mode and not any(flags)


def _flattened(operations: list[Operation]) -> Iterator[Operation]:
    """Without control flow. Each of its outputs and arguments is a choice between two values."""
    for operation in walk(operations):
        if not operation.blocks:
            yield operation
            continue
        for names in (operation.writes, operation.blocks[0].arguments):
            for name, choices in zip(names, origins(operation), strict=False):
                yield Operation(_CHOICE, {"choices": list(choices)}, {"chosen": [name]}, {})


def _floats(program: Program) -> set[str]:
    """The variables that can have a gradient."""
    declared = (program.variables | program.arrays).items()
    return {name for name, each in declared if "float" in each.dtype or "complex" in each.dtype}


def _is_saved_under_no_grad(program: Program, steps: list[Operation], floats: set[str]) -> bool:
    """Whether the flags would leave nothing to train, as they do after such an export.

    Results that only the backward pass reads keep no flag, so only each operator's first counts.
    """
    trained = program.weights.keys() - program.stop_gradient
    readers = (each for each in steps if not trained.isdisjoint(each.reads))
    results = [name for each in readers if each.type != _CHOICE for name in each.writes[:1]]
    return floats.intersection([*program.outputs, *results]) <= program.stop_gradient


def _stopped_values(program: Program, steps: list[Operation], floats: set[str]) -> set[str]:
    """The values where the model's code stopped the gradient, and those computed from them alone.

    Paddle also flags whatever it computes from flagged inputs and frozen weights. Those values
    must pass gradients, for a caller who tracks an input or unfreezes a weight. So must what it
    computes from a variable that changes in place, such as an array, whose flag stays as it was.
    """
    stopped = set[str]()
    if _is_saved_under_no_grad(program, steps, floats):
        return stopped
    writes = Counter(name for each in steps for name in each.writes)
    changing = program.arrays.keys() | {name for name, count in writes.items() if count > 1}
    flagged, can_stop = (
        program.stop_gradient | changing,
        (floats & program.stop_gradient) - changing,
    )
    for operation in steps:
        inputs = floats.intersection(operation.reads)
        if operation.type in _WITHOUT_GRADIENT or not inputs:
            continue
        if operation.type == _CHOICE:  # Paddle may have copied the flag of either value
            is_stopped = flagged.isdisjoint(inputs)
        else:
            is_stopped = bool(inputs - flagged) or inputs <= stopped
        if is_stopped:
            stopped |= can_stop.intersection(operation.writes)
    return stopped


def _reached_by_gradients(
    steps: list[Operation], floats: set[str], outputs: list[str], stopped: set[str]
) -> set[str]:
    """Going back from the outputs. A stopped value is reached, and passes nothing on."""
    writers: dict[str, list[int]] = {}
    for position, operation in enumerate(steps):
        if operation.type not in _WITHOUT_GRADIENT:
            for name in operation.writes:
                writers.setdefault(name, []).append(position)
    reached, passed = floats.intersection(outputs), set[int]()
    pending = list(reached - stopped)
    while pending:
        for position in set(writers.get(pending.pop(), ())) - passed:
            passed.add(position)
            found = floats.intersection(steps[position].reads) - reached
            reached |= found
            pending += found - stopped
    return reached
