"""``load_model``: a saved Paddle model as a torch module."""

import difflib
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING

from torch import Tensor, fx

from paddle_compat._arguments import checked_version
from paddle_compat._arrays import to_tensor
from paddle_compat._files import FilePath, FormatError, explaining
from paddle_compat._files.program import Format, Program, Variable
from paddle_compat._models import edits
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.training import Options

if TYPE_CHECKING:
    from paddle_compat._files.saved_model import SavedModel

# For a file that does not name its release: the newest that writes the format by default.
_NEWEST_WRITERS = {Format.PROGRAM_DESC: "2.6", Format.PIR: "3.3"}


def load_model(
    path: FilePath,
    *,
    version: str | None = None,
    outputs: str | Sequence[str] | None = None,
    batch_norm: str = "auto",
    stop_gradient: str = "saved",
) -> LoadedModel:
    """Loads what ``paddle.jit.save`` or ``save_inference_model`` wrote, as a trainable module.

    The module starts in eval mode. It takes its inputs in Paddle's order or by name, and returns a
    tensor, or a tuple of several. Loading needs no Paddle, and runs no code from the files.

    Args:
        path: The graph's file, the prefix of the model's files, or a folder with one model.
        version: The Paddle release whose rules to follow. By default it is the one that wrote the
            file, or if the file does not say, 2.6 for ProgramDesc and 3.3 for PIR.
        outputs: Values to return in place of the saved outputs. ``inspect --values`` lists them.
        batch_norm: Which statistics ``train()`` updates: ``"auto"`` those that the original layers
            did, as far as the file shows; ``"saved"`` obeys each ``use_global_stats``, which an
            export in eval mode sets; ``"train"`` updates all, and ``"frozen"`` none.
        stop_gradient: ``"saved"`` stops gradients at the inner values that a PIR file flags, and
            ``"ignore"`` lets them pass.

    Raises:
        ValueError: If a file is damaged or of another kind, or holds what is not supported.
        RuntimeError: If a bug in paddle_compat keeps an operator from being converted.
    """
    from paddle_compat._models import rewrites

    model, graph = load_literal(
        path, version=version, outputs=outputs, batch_norm=batch_norm, stop_gradient=stop_gradient
    )
    rewrites.simplify(model, graph)
    model.graph = graph
    model._as_loaded = edits.snapshot(model)
    return model


def load_literal(
    path: FilePath,
    *,
    version: str | None = None,
    outputs: str | Sequence[str] | None = None,
    batch_norm: str = "auto",
    stop_gradient: str = "saved",
) -> tuple[LoadedModel, fx.Graph]:
    """A model that has only its weights, and a graph with a step for each of Paddle's operators."""
    # These bring in protobuf and the converters, which most programs never need.
    from paddle_compat._files.saved_model import SavedModel
    from paddle_compat._models import convert

    options = Options(batch_norm, stop_gradient)
    if version is not None:
        checked_version("load_model", version)
    saved = SavedModel("load_model", path)
    program = saved.program
    with explaining("load_model", "load", saved.graph_file):
        version = version or writers_rules(program)
        names = _output_names(program, outputs)
        convert.check_supported(program, names)
    weights = {name: to_tensor(array) for name, array in saved.read_weights().items()}
    with explaining("load_model", "load", saved.graph_file):
        model, graph = convert.to_module(program, names, weights, version, options)
    remember_original(model, saved, weights)
    return model, graph


def remember_original(
    model: LoadedModel, saved: "SavedModel", weights: Mapping[str, Tensor]
) -> None:
    """Keeps what `save_model` needs, as the files may not last. `weights` are by variable."""
    from paddle_compat._files.original import Original

    stored = {
        name: Variable(str(each.dtype).removeprefix("torch."), tuple(each.shape))
        for name, each in weights.items()
    }
    original = Original.of(saved, stored)
    model._original = SimpleNamespace(**vars(original))  # a pickle may name no private class
    model.paddle_variables = saved.variables


def writers_rules(program: Program) -> str:
    """The default `version`: the release that wrote the file."""
    try:
        return checked_version("load_model", program.release or _NEWEST_WRITERS[program.format])
    except RuntimeError:
        raise FormatError(
            f"it says that Paddle {program.release} wrote it, which is no release from 1.6 on; "
            "choose the rules with `version`"
        ) from None


def _output_names(program: Program, outputs: str | Sequence[str] | None) -> list[str]:
    if outputs is None:
        return program.outputs
    names = [outputs] if isinstance(outputs, str) else list(outputs)
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(f"outputs must be one name or more, but it is {outputs!r}")
    for name in names:
        if name not in program.variables:
            near = ", ".join(map(repr, difflib.get_close_matches(name, program.variables)))
            raise FormatError(f"it has no value {name!r}" + (f"; it has {near}" if near else ""))
    return names
