"""The command line: python -m paddle_compat audit, recorder, inspect, convert or port."""

import argparse
import os
import sys
from pathlib import Path

from paddle_compat import _console, audit, load_model, recorder_path
from paddle_compat._arguments import checked_version
from paddle_compat._audit.report import Report
from paddle_compat._commands import CommandError, running
from paddle_compat._files.program import MAX_RANK
from paddle_compat._models.loading import load_literal
from paddle_compat._models.training import BATCH_NORM_MODES, STOP_GRADIENT_MODES, Options

_MODEL_HELP = "the graph's file, the prefix of the model's files, or their folder"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m paddle_compat")
    commands = parser.add_subparsers(required=True, dest="command")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    auditing = add(
        "audit", "Run a script, then show where Paddle's rules differ from torch's on its data."
    )
    auditing.add_argument("--version", default="2.6", help="Paddle's release")
    auditing.add_argument(
        "-m", action="store_true", dest="is_module", help="run a module, as python -m does"
    )
    auditing.add_argument("script", help="a Python file, or with -m a module's name")
    auditing.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the script")

    add("recorder", "Print the Python file that records a model in Paddle, for `compare`.")

    command = add("inspect", "Show a saved model's inputs, outputs, parameters and operators.")
    command.add_argument("model", type=Path, help=_MODEL_HELP)
    command.add_argument("--values", action="store_true", help="list what `outputs` can name")

    command = add("convert", "Write a saved model in another form, and check the result.")
    command.add_argument("model", type=Path, help=_MODEL_HELP)
    command.add_argument(
        "out",
        type=os.path.expanduser,
        help="a .pt, .pt2 or .onnx file, a new folder for source, or Paddle's .pdmodel or .json",
    )
    command.add_argument("--version", help="the Paddle release to follow; by default the writer's")
    command.add_argument(
        "--outputs", nargs="+", action="extend", metavar="NAME", help="inner values to return"
    )
    command.add_argument(
        "--batch-norm",
        choices=BATCH_NORM_MODES,
        default=Options.batch_norm,
        help="which statistics train() updates",
    )
    command.add_argument(
        "--stop-gradient",
        choices=STOP_GRADIENT_MODES,
        default=Options.stop_gradient,
        help="whether gradients stop at the inner values that the file flags",
    )
    command.add_argument("--weights", metavar="FILE", help="a .pdparams, such as of tuned weights")
    command.add_argument(
        "--drop-extra-weights",
        action="store_true",
        help="let that file have weights that the export left out, such as a head for training",
    )
    command.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME=EXAMPLE",
        help="an input's sizes, such as x=2,3,48,320, or its values in a .npy file; one for each",
    )
    command.add_argument(
        "--static", nargs="*", type=int, metavar="AXIS", help="fix these axes' sizes, or else all"
    )
    command.add_argument("--opset", type=int, help="ONNX's version of its operators; by default 20")

    command = add("port", "Rewrite Paddle source so that it runs on paddle_compat.")
    command.add_argument("source", type=os.path.expanduser, help="a Python file, or a folder")
    command.add_argument(
        "out", type=os.path.expanduser, help="a new file, or a new or empty folder"
    )
    command.add_argument("--version", default="2.6", help="the Paddle release that it was run with")

    options = parser.parse_args()
    if options.command == "audit":
        _audit(auditing, options)
    elif options.command == "recorder":
        sys.stdout.write(Path(recorder_path()).read_text())
    else:
        _run(options)


def _audit(command: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    try:
        checked_version("audit", options.version)
    except RuntimeError as error:
        command.error(str(error))

    # argparse drops a "--" that follows the script, so its arguments are taken from sys.argv.
    sys.argv = sys.argv[sys.argv.index(options.script, 2) :]
    run = running.module if options.is_module else running.script
    with audit(options.version) as report:
        try:
            run(os.path.expanduser(options.script))  # noqa: PTH111
        except CommandError as error:
            command.error(str(error))
        except BaseException:  # a run that fails or is interrupted has findings too
            _show(report)
            raise
    _show(report)


def _show(report: Report) -> None:
    if report.is_local():  # and not a child that the script has forked
        print(report, flush=True)


def _run(options: argparse.Namespace) -> None:
    try:
        command = {"inspect": _inspect, "convert": _convert, "port": _port}[options.command]
        _console.show(command(options), sys.stdout)
    except BrokenPipeError:  # as with `| head`; silence stdout, which Python flushes as it ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        _console.show([f"error: {_console.one_line(error)}"], sys.stderr)
        sys.exit(1)


# These import protobuf, the converters or libcst, which a script under audit should not find.


def _port(options: argparse.Namespace) -> list[str]:
    from paddle_compat._commands import porting

    return porting.port(options.source, options.out, options.version)


def _inspect(options: argparse.Namespace) -> list[str]:
    from paddle_compat._commands import inspection

    return inspection.describe(options.model, options.values)


def _convert(options: argparse.Namespace) -> list[str]:
    from paddle_compat._commands import exporting, to_paddle
    from paddle_compat._files.saved_model import SavedModel

    if options.out.endswith(to_paddle.SUFFIXES):
        return to_paddle.convert(options)
    form = exporting.form_of(options.out)
    names = ("version", "outputs", "batch_norm", "stop_gradient")
    settings = {name: getattr(options, name) for name in names}
    if form is exporting.SOURCE:  # for reading, so it keeps a line for each of Paddle's operators
        model, graph = load_literal(options.model, **settings)
        model.graph = graph
    else:
        model = load_model(options.model, **settings)
    to_paddle.take_weights(model, options)
    program = SavedModel("convert", options.model).program
    static = range(MAX_RANK) if options.static == [] else options.static or ()
    out = Path(options.out)
    return exporting.convert(model, program, form, out, options.input, static, options.opset)


if __name__ == "__main__":
    main()
