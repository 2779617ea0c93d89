"""`convert` to Paddle's own files, and the option `--weights`."""

import argparse
from pathlib import Path

from paddle_compat._commands import CommandError
from paddle_compat._models.module import LoadedModel
from paddle_compat._models.training import Options
from paddle_compat._weights import exports
from paddle_compat._weights.weights import load_weights

SUFFIXES = (".pdmodel", ".json")
# The options that shape a torch module or an exporter's graph, with their defaults.
_OTHER_OPTIONS = {
    **dict.fromkeys(("version", "outputs", "static", "opset")),
    **vars(Options()),
    "input": [],
}
_NAMES_SHOWN = 3


def convert(options: argparse.Namespace) -> list[str]:
    """Returns the lines to print. The graph is copied, so its operators need not be supported."""
    for name, default in _OTHER_OPTIONS.items():
        if getattr(options, name, default) != default:
            raise CommandError(
                f"--{name.replace('_', '-')} does not apply to Paddle's files, "
                "which keep the original's graph"
            )
    if Path(options.out).is_dir():
        raise CommandError(f"{options.out!r} exists already, and is not a file")
    model = exports.weights_of("convert", options.model)
    take_weights(model, options)
    graph = exports.save_model(model, options.out)
    weights = "its own weights" if options.weights is None else f"the weights of {options.weights}"
    return [f"Wrote {graph} and the files beside it: the original's graph, with {weights}"]


def take_weights(model: LoadedModel, options: argparse.Namespace) -> None:
    """Loads the file of `--weights`, if there is one."""
    if options.weights is None:
        if options.drop_extra_weights:
            raise CommandError("--drop-extra-weights needs --weights")
        return
    missing, extra = load_weights(model, options.weights, strict=False)
    if missing:
        load_weights(model, options.weights)  # its error lists them, with near matches
    if extra and not options.drop_extra_weights:
        names = ", ".join(map(repr, extra[:_NAMES_SHOWN]))
        found = f"{len(extra)} of the weights in {options.weights}, such as {names}"
        raise CommandError(
            f"the model has no place for {found}. If they belong to parts that only training "
            "uses, add --drop-extra-weights; but they may also show that it is a larger model's"
        )
